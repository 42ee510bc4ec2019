"""The start or the end of a run of positions, which counts from the back and is clamped."""

from collections.abc import Callable

from ....reference.case import Case
from ...generate.choices import Choices
from ...generate.features import Feature

# Where a bound lies on an axis, ever further from zero.
_ABOVE = ("inside", "length", "past", "2^31", "highest")
_BELOW = ("from the back", "-length", "before", "-2^31", "lowest")
PLACES = ("0", *_ABOVE, "-1", *_BELOW)
AT_OR_PAST_THE_END, BEFORE_THE_START = _ABOVE[1:], _BELOW[2:]


def place_of(bound: int, length: int) -> str:
    if bound in (0, -1):
        return str(bound)
    distance = sum(abs(bound) >= edge for edge in (length, length + 1, 2**30, 2**62))
    return _ABOVE[distance] if bound > 0 else _BELOW[distance]


def bound_at(choices: Choices, place: str, length: int) -> int:
    if place in ("0", "-1"):
        return int(place)
    inside = choices.between(1, max(1, length - 1))
    # A runtime that cuts a bound to fewer bits finds some of the far ones inside the axis.
    by_distance = (
        [inside],
        [length],
        [length + 1, length + 1, length + inside + 1, 2 * length + 3, length + 2**16],
        [2**31 - 1, 2**31 - 1, 2**31, 2**31 + inside, 2**32, 2**32 + inside],
        [2**63, 2**63, 2**63 - 1, 2**63 - inside],
    )
    if place in _BELOW:
        return -choices.pick(by_distance[_BELOW.index(place)])
    return min(choices.pick(by_distance[_ABOVE.index(place)]), 2**63 - 1)


def bound_feature(name: str, find: Callable[[Case], tuple[int, int]]) -> Feature[str]:
    """`find` gives a case's bound, and the length that it counts in."""
    return Feature(name, PLACES, lambda case: place_of(*find(case)))
