"""The functions that expressions and templates can call."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, zip_longest
from typing import Any

from .dtypes import words

Integers = Sequence[int]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def strides(shape: Integers) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def broadcast(*shapes: Integers) -> list[int] | None:
    """The shape that all these stretch to, if there is one."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        wanted = set(sizes) - {1}
        if len(wanted) > 1:
            return None
        result.append(wanted.pop() if wanted else 1)
    return result[::-1]


def broadcast_strides(shape: Integers, target: Integers) -> list[int]:
    """The strides of a tensor along the axes of a shape that it stretches to."""
    padded = [1] * (len(target) - len(shape)) + list(shape)
    pairs = zip(padded, strides(padded), strict=True)
    return [0 if size == 1 else stride for size, stride in pairs]


def merged(sizes: Integers, *tensors: Integers) -> list[list[int]]:
    """The fewest axes that visit the same elements in the same order, the innermost first.

    Each tensor is given by its strides. Each axis is its size, and then its stride in each tensor.
    """
    axes: list[list[int]] = []
    for size, *steps in reversed(list(zip(sizes, *tensors, strict=True))):
        if size == 1:
            continue
        if axes and steps == [axes[-1][0] * step for step in axes[-1][1:]]:
            axes[-1][0] *= size
        else:
            axes.append([size, *steps])
    return axes or [[1] * (1 + len(tensors))]


def placed(values: Integers, places: Integers, defaults: Integers) -> list[int]:
    """The defaults, with each value in its place."""
    result = list(defaults)
    for place, value in zip(places, values, strict=True):
        result[place] = value
    return result


_FIRST: dict[str, Callable[..., Any]] = {
    "all_at_most": lambda values, bounds: all(a <= b for a, b in zip(values, bounds, strict=True)),
    "ceil_div": ceil_div,
    "max": max,
    "min": min,
    "negated": lambda values: [-value for value in values],
    "product": math.prod,
    "range": lambda *bounds: list(range(*bounds)[:4096]),
    "strides": strides,
    "words": words,
    "zip": lambda *lists: list(zip(*lists, strict=True)),
}
_SECOND: dict[str, Callable[..., Any]] = {
    "broadcast": broadcast,
    "broadcast_strides": broadcast_strides,
    "clamp": lambda value, low, high: min(max(value, low), high),
    "distinct": lambda values: len(set(values)) == len(values),
    "dot": lambda left, right: sum(a * b for a, b in zip(left, right, strict=True)),
    "merged": merged,
    "multiples": lambda values, factor: all(value % factor == 0 for value in values),
    "offsets": lambda sizes: [0, *accumulate(sizes)][:-1],
    "picked": lambda values, places: [values[place] for place in places],
    "placed": placed,
    "within": lambda values, low, high: all(low <= value < high for value in values),
}
# By format version, since an older package may have given one of the newer names its own meaning.
FUNCTIONS = {1: _FIRST, 2: _FIRST | _SECOND}
