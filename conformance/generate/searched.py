"""Choices that Hypothesis makes, laid out so that its shrinker can undo them one by one.

Values, sides and indices vary in number with the shapes. Drawn as they are needed, each would land
in another's place whenever a shape shrank. So they are drawn first, as lists of their own, and the
tensors take what they need from those.
"""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import cycle
from typing import Any, NamedTuple, TypeVar

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from ...reference.dtypes import DTYPES, family
from . import values
from .choices import Choices, split

T = TypeVar("T")
_MIXED = "mixed"  # the style of values where none is pinned: all the others in one tensor
_SIDE = st.sampled_from((1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 16, 17))
_SIDES = st.tuples(*[_SIDE] * 8)
_SLOTS = st.lists(st.integers(0, 96), max_size=16)
_FLAG_BITS = 12
# Past this many, slots and signs come from NumPy, by a seed that Hypothesis chooses.
_MOST_LISTED = 256
_STOCK = 2048


class _Filler(NamedTuple):
    """A tensor's values: some drawn one by one, then a stretch of the stock, then 1, 2, 3…

    The stretch is read backward, so that a lower `start` moves a telling value to the front.
    """

    elements: list[Any]
    start: int


def afresh(strategy: st.SearchStrategy[T]) -> st.SearchStrategy[T]:
    """Keep Hypothesis from following each example with five that differ in one choice.

    Those would leave most dtypes and modes with no case. It varies nothing inside a unique list.
    """
    return st.lists(strategy, min_size=1, max_size=1, unique_by=id).map(lambda one: one[0])


class Searched(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        self._fillers: Sequence[_Filler] = ()
        self._next_side = self._extents = 0

    def below(self, count: int) -> int:
        return self._draw(_below(count)) if count != 1 else 0

    @cached_property
    def rng(self) -> Generator:  # pyright: ignore[reportIncompatibleMethodOverride]
        return np.random.default_rng(self.below(2**32))

    def begin(self, dtype: str, style: str | None) -> str:
        self._sides = self._draw(_SIDES)
        self._slots = self._draw(_SLOTS) or [0]
        style = style or _MIXED
        # "exact" is a promise about whole reductions, which single elements cannot keep.
        if style not in ("counting", "exact"):
            lists = _lists(dtype, style)
            self._fillers = [_Filler(self._draw(lists), self.below(_STOCK)) for _ in range(2)]
        return style

    def sides(self, rank: int, longest: int, budget: int) -> tuple[int, ...]:
        """Each extent has its own place among the sides, whatever the ranks of the others."""
        self._next_side, self._extents = 2 * self._extents, self._extents + 1
        return super().sides(rank, longest, budget)

    def longest(self) -> int:
        return 17  # a limit of its own would have to shrink in step with the sides

    def side(self, most: int) -> int:
        side = self._sides[self._next_side % len(self._sides)]
        self._next_side += 1
        return side if side <= most else max(min(2, most), most - side % 2)

    def arranged(self, sides: list[int]) -> tuple[int, ...]:
        return tuple(sides)

    def slots(self, count: int, space: int, *, unique: bool = False) -> np.ndarray:
        if count > _MOST_LISTED or space > 4 * _MOST_LISTED:
            return super().slots(count, space, unique=unique)
        listed = self._slots
        self._slots = listed[1:] + listed[:1]  # so that a second call gets others
        numbers = [listed[at % len(listed)] + at // len(listed) for at in range(count)]
        if unique:
            free = list(range(space))
            numbers = [free.pop(number % len(free)) for number in numbers]
        return np.array(numbers, np.int64) % space

    def flags(self, count: int) -> np.ndarray:
        bits = self.between(1, 2**_FLAG_BITS - 1)
        chosen = np.resize(bits >> np.arange(_FLAG_BITS) & 1, count).astype(bool)
        chosen[0] |= not chosen.any()
        return chosen

    def values(
        self, dtype: str, style: str, counts: Sequence[int], reduction: str, terms: int
    ) -> list[np.ndarray]:
        # Right ways to multiply complex numbers agree only on the tame ones that `fill` makes.
        if not self._fillers or (family(dtype) == "complex" and reduction == "mul"):
            return super().values(dtype, style.replace(_MIXED, "rough"), counts, reduction, terms)
        tensors, stock = split(values.counting(dtype, sum(counts)), counts), _stock(dtype, style)
        for turn, (tensor, filler) in enumerate(zip(tensors, cycle(self._fillers))):
            with np.errstate(all="ignore"):
                drawn = np.array(filler.elements, _carrier(dtype)).astype(tensor.dtype)
            stretch = stock[: filler.start][::-1]
            if turn >= len(self._fillers):  # so that no two tensors are alike
                drawn, stretch = drawn[:0], stretch[sum(counts[:turn]) :]
            head = np.concatenate([drawn, stretch[: tensor.size]])[: tensor.size]
            tensor[: head.size] = head
        return tensors


@lru_cache(4096)
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


def _carrier(dtype: str) -> np.dtype:
    """A type that holds any drawn element, and that Python's numbers convert to."""
    return np.dtype(np.float64) if family(dtype) == "float" else DTYPES[dtype]


@cache
def _stock(dtype: str, style: str) -> np.ndarray:
    """Values by the thousand, for the price of one choice."""
    rng = np.random.default_rng(0)
    if style != _MIXED:
        return values.fill(rng, dtype, style, _STOCK)
    kinds = [values.fill(rng, dtype, each, _STOCK // 6) for each in ("exact", "rough", "any-bits")]
    odd = values.fill(rng, dtype, "special", _STOCK // 2 + 1)
    if family(dtype) in ("float", "integer", "string"):
        specials = values.specials(dtype)
        # Zeros and infinities go wrong in pairs, so they must be common enough to meet.
        common = specials[np.isin(specials, (0, np.inf, -np.inf))] if "float" in dtype else specials
        odd = np.resize(np.concatenate([specials, *[common] * 3]), odd.size)
    return rng.permutation(np.concatenate([*kinds, odd]))


@cache
def _lists(dtype: str, style: str) -> st.SearchStrategy[list[Any]]:
    return st.lists(_elements(dtype, style), max_size=4 if style == _MIXED else 24)


def _elements(dtype: str, style: str) -> st.SearchStrategy[Any]:
    kind = family(dtype)
    if kind == "bool":
        return st.booleans()
    if kind == "complex":
        part = _elements(str(np.finfo(DTYPES[dtype]).dtype), style)
        return st.builds(complex, part, part)
    if style == "special" or kind == "string":
        plain = values.counting(dtype, 3)
        return st.sampled_from([*plain.tolist(), *values.specials(dtype).tolist()])
    if kind == "integer":
        info = np.iinfo(DTYPES[dtype])
        if style == "rough":
            return st.integers(max(-5, info.min), 5)
        return st.integers(info.min, info.max)
    if style == "rough":  # fractions in thousandths need every bit of the significand
        return st.integers(-(10**4), 10**4).map(lambda number: number / 1000)
    return st.floats()  # rounded to the type later: with a `width`, Hypothesis rejects many
