"""The start or the end of a run of positions, which counts from the back and is clamped."""

from collections.abc import Callable

from ....reference.case import Case
from ...generate.choices import Choices
from ...generate.features import Feature

# Where a bound lies on an axis of some length, and its mirror image below zero.
PLACES = (
    *("0", "inside", "length", "past", "2^31", "highest"),
    *("-1", "from the back", "-length", "before", "-2^31", "lowest"),
)


def place_of(bound: int, length: int) -> str:
    if bound in (0, -1):
        return str(bound)
    size, names = abs(bound), PLACES[1:6] if bound > 0 else PLACES[7:]
    return names[sum(size >= edge for edge in (length, length + 1, 2**30, 2**62))]


def bound_at(choices: Choices, place: str, length: int) -> int:
    """A runtime that cuts a bound to fewer bits finds the far ones inside the axis."""
    inside = choices.between(1, max(1, length - 1))
    sizes = (
        [1] if place == "-1" else [0],
        [inside],
        [length],
        [length + 1, length + 1, length + inside + 1, 2 * length + 3, length + 2**16],
        [2**31 - 1, 2**31 - 1, 2**31, 2**31 + inside, 2**32, 2**32 + inside],
        [2**63, 2**63, 2**63 - 1, 2**63 - inside],
    )
    is_negative, at = divmod(PLACES.index(place), len(sizes))
    size = choices.pick(sizes[at])
    return -size if is_negative else min(size, 2**63 - 1)


def bound_feature(name: str, find: Callable[[Case], tuple[int, int]]) -> Feature[str]:
    """`find` gives a case's bound, and the length that it counts in."""
    return Feature(name, PLACES, lambda case: place_of(*find(case)))
