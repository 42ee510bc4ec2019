"""A feature: something that can be said of a case, declared once with all that is known of it.

Pins, coverage bins, causes and known-failure rules are all made of features.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ...reference.case import Case

Value = str | int | bool
T = TypeVar("T", bound=Value)
Edit = Callable[[Case], Case]
BOTH = (False, True)
_POWERS = (1, 4, 8, 10, 12, 16, 20, 24, 31)
# An extent is worded as the largest of these lengths that it reaches.
LENGTHS = ("0", "1", "2+", *(f"2^{power}+" for power in _POWERS[1:]))
_MOST_AXES = 64


@dataclass(frozen=True, eq=False, repr=False)
class Feature(Generic[T]):
    name: str
    values: Sequence[T]  # those that are drawn, the plainest first
    # Without one, a case has the feature only by being drawn with it as a pin.
    measure: Callable[[Case], T] | None = None
    # For a feature that is true or false: a case "with" this has it.
    phrase: str = ""
    # Edits that make a case plainer in this feature, for the shrinker.
    simplify: Callable[[Case], Iterable[Edit]] | None = None
    # Whether those edits leave the right answer as it is.
    is_spelling: bool = False
    # Values that shrinking must not bring about, since it could slip to another fault there.
    odd: Sequence[T] = ()
    # For a value that names a kind of case: the pins that make one.
    implies: Mapping[T, "Pins"] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.name

    def word(self, value: T) -> str:
        """A value as reports and rules spell it."""
        if isinstance(value, bool):
            return "yes" if value else "no"
        return str(value)

    def words(self) -> Sequence[str]:
        """Every word that a rule may use for it."""
        return [self.word(value) for value in self.values]

    def accepts(self, value: object) -> bool:
        """Whether it can be pinned to a value."""
        return type(value) is type(self.values[0]) and value in self.values


class Count(Feature[int]):
    """A small number, such as a rank. A case may have others than those that a plan draws."""

    def words(self) -> Sequence[str]:
        return [str(number) for number in range(_MOST_AXES + 1)]

    def accepts(self, value: object) -> bool:
        return type(value) is int and 0 <= value <= _MOST_AXES


class Extent(Feature[int]):
    """A named group of axes, such as the tuples or the slice width. Its value is their product."""

    def __init__(self, name: str) -> None:
        super().__init__(name, range(1, 2**31))

    def word(self, value: int) -> str:
        return length_word(value)

    def words(self) -> Sequence[str]:
        return LENGTHS


class Power(Feature[int]):
    """A power of two."""

    def word(self, value: int) -> str:
        return f"2^{value.bit_length() - 1}"


# The features that a case must be drawn with.
Pins = Mapping[Feature[Any], Value]


def pinned(pins: Pins, feature: Feature[T], default: T) -> T:
    return pins.get(feature, default)  # pyright: ignore[reportReturnType]


def kinds_of_case(name: str, kinds: Mapping[str, Pins]) -> Feature[str]:
    """A feature each of whose values names a set of pins."""
    return Feature(name, tuple(kinds), implies=kinds)


def length_word(length: int) -> str:
    return LENGTHS[min(length, 1) + sum(length >= 2**power for power in _POWERS)]


@dataclass(frozen=True)
class Crossing:
    """A table of the coverage plan: a bin for each mix of values that `where` allows."""

    axes: Mapping[Feature[Any], Sequence[Value]]
    where: Callable[..., bool] | None = None  # takes one value for each axis
    given: Pins = field(default_factory=dict)  # further pins for the cases that fill it
    group: str = "small"  # the tests that fill it


def cross(
    *axes: Feature[Any] | tuple[Feature[Any], Sequence[Value]],
    where: Callable[..., bool] | None = None,
    given: Pins | None = None,
    group: str = "small",
) -> Crossing:
    """Cross features, each with all its values or, in a pair, with some."""
    pairs = (axis if isinstance(axis, tuple) else (axis, axis.values) for axis in axes)
    return Crossing(dict(pairs), where, given or {}, group)
