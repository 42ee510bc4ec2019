"""Where the choices that make a case come from: a seed for the plan, Hypothesis for the search."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from random import Random
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from . import values

T = TypeVar("T")


class Choices(ABC):
    """The first option is always the plainest. Choices in bulk come from NumPy."""

    @abstractmethod
    def below(self, count: int) -> int:
        """One of 0 to `count` - 1."""

    @property
    @abstractmethod
    def rng(self) -> Generator: ...

    def pick(self, options: Sequence[T]) -> T:
        """One of the options, in which a repeat adds weight."""
        return options[self.below(len(options))]

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def one_in(self, count: int) -> bool:
        return self.below(count) == count - 1

    def shuffled(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in items]

    def begin(self, dtype: str, style: str | None) -> str | None:
        """Start on a case. Return the style of its values, unless the draft is to choose it."""
        return style

    def sides(self, rank: int, longest: int, budget: int) -> tuple[int, ...]:
        """Unequal sides, none over `longest`, whose product keeps to the budget."""
        sides = []
        for left in reversed(range(rank)):
            # Keep room for the other axes to be 2 long: an axis of 1 hides a wrong stride.
            sides.append(self.side(min(longest, max(budget >> left, min(budget, 2)))))
            budget //= sides[-1]
        return self.arranged(sides)

    def longest(self) -> int:
        """A limit on all the sides of a small case."""
        return self.pick((2, 3, 3, 4, 5, 5, 7, 9, 17))

    def side(self, most: int) -> int:
        return 1 if most < 2 or self.one_in(8) else self.between(2, most)

    def arranged(self, sides: list[int]) -> tuple[int, ...]:
        return tuple(self.shuffled(sides) if len(sides) > 1 else sides)

    def slots(self, count: int, space: int, *, unique: bool = False) -> np.ndarray:
        """`count` numbers below `space`."""
        if unique:
            return self.rng.choice(space, count, replace=False)
        return self.rng.integers(space, size=count)

    def flags(self, count: int) -> np.ndarray:
        """`count` booleans: one, about half or all of them true."""
        chosen = self.rng.random(count, np.float32) < self.pick((0, 0.5, 0.5, 1))
        chosen[self.below(count)] = True
        return chosen

    def values(
        self, dtype: str, style: str, counts: Sequence[int], reduction: str, terms: int
    ) -> list[np.ndarray]:
        """Flat tensors filled in one go, so that they differ and share a scale."""
        return split(values.fill(self.rng, dtype, style, sum(counts), reduction, terms), counts)


class Seeded(Choices):
    """Every option as likely as the next, and the same ones for the same seed."""

    def __init__(self, seed: str) -> None:
        self._random = Random(seed)
        self._rng = np.random.default_rng(self._random.getrandbits(64))

    def below(self, count: int) -> int:
        return int(self._random.random() * count)

    @property
    def rng(self) -> Generator:
        return self._rng


def split(flat: np.ndarray, counts: Sequence[int]) -> list[np.ndarray]:
    parts, start = [], 0
    for count in counts:
        parts.append(flat[start : start + count])
        start += count
    return parts


def weights(counts: Mapping[T, int]) -> tuple[T, ...]:
    """Options for `pick`, each as many times as its count."""
    return tuple(option for option, count in counts.items() for _ in range(count))
