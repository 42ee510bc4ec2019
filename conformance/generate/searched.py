"""Choices that Hypothesis makes, laid out so that its shrinker can undo them one by one.

Values, sides and indices vary in number with the shapes. Drawn as they are needed, each would land
in another's place whenever a shape shrank. So they are drawn first, as lists of their own, and the
tensors take what they need from those.
"""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import cycle
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from ...reference.dtypes import DTYPES, family
from . import values
from .choices import Choices, split

_STYLES = ("counting", "counting", "rough", "rough", "any-bits", "special", "special")
_SIDES = st.tuples(*[st.sampled_from((1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 16, 17))] * 7)
_SLOTS = st.lists(st.integers(0, 96), max_size=16)
_FLAG_BITS = 12
# Past this many, slots and signs come from NumPy, by a seed that Hypothesis chooses.
_MOST_LISTED = 256


class Searched(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        self._elements: list[list[Any]] = []

    def below(self, count: int) -> int:
        return self._draw(_below(count)) if count != 1 else 0

    @cached_property
    def rng(self) -> Generator:  # pyright: ignore[reportIncompatibleMethodOverride]
        return np.random.default_rng(self.below(2**32))

    def begin(self, dtype: str, style: str | None) -> str:
        self._sides = cycle(self._draw(_SIDES))
        self._slots = self._draw(_SLOTS) or [0]
        style = style or self.pick(_STYLES)
        # "exact" is a promise about whole reductions, which single elements cannot keep.
        if style not in ("counting", "exact"):
            self._elements = [self._draw(_lists(dtype, style)) for _ in range(2)]
            self._repeats = self.below(3) > 0
        return style

    def side(self, most: int) -> int:
        side = next(self._sides)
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
        """Each tensor starts with its drawn elements. The rest repeats them, or counts on."""
        if not self._elements:
            return super().values(dtype, style, counts, reduction, terms)
        tensors = split(values.counting(dtype, sum(counts)), counts)
        for tensor, elements in zip(tensors, cycle(self._elements)):
            if elements:
                with np.errstate(all="ignore"):
                    drawn = np.array(elements, _carrier(dtype)).astype(tensor.dtype)
                reach = tensor.size if self._repeats else min(tensor.size, drawn.size)
                tensor[:reach] = drawn.take(np.arange(reach), mode="wrap")
        return tensors


@lru_cache(4096)
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


def _carrier(dtype: str) -> np.dtype:
    """A type that holds any drawn element, and that Python's numbers convert to."""
    return np.dtype(np.float64) if family(dtype) == "float" else DTYPES[dtype]


@cache
def _lists(dtype: str, style: str) -> st.SearchStrategy[list[Any]]:
    return st.lists(_elements(dtype, style), max_size=24)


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
    return st.floats(width={"float16": 16, "float64": 64}.get(dtype, 32))  # pyright: ignore
