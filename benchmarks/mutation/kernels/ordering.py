"""The operators that compare or add up the elements along an axis."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from ..steps import AxisOrFlat, Kernel, step

# Gives the running sums along the last axis, in the type of its argument.
Scan = Callable[[np.ndarray], np.ndarray]


def comparable(values: np.ndarray) -> np.ndarray:
    """NumPy sorts the 16-bit floats slowly, and bfloat16's NaNs anywhere."""
    return values.astype(np.float32) if values.dtype.name in ("float16", "bfloat16") else values


def ranking(keys: np.ndarray, largest: bool) -> np.ndarray:
    """The places along the last axis, best first. Of equals, the earlier comes first."""
    if not largest:
        return keys.argsort(kind="stable")
    return keys.shape[-1] - 1 - keys[..., ::-1].argsort(kind="stable")[..., ::-1]


def in_sequence(terms: np.ndarray) -> np.ndarray:
    return np.add.accumulate(terms, -1, terms.dtype)


class AlongAxis(Kernel):
    @step
    def length(self) -> int:
        return self.shape[self.axis]

    @step
    def lines(self) -> np.ndarray:
        """The data with the axis last."""
        return np.moveaxis(self.data, self.axis, -1)

    @step
    def keys(self) -> np.ndarray:
        return comparable(self.lines)


class TopK(AlongAxis):
    @step
    def k(self) -> int:
        return self.case.inputs["K"].item()

    @step
    def largest(self) -> bool:
        return bool(self.case.attribute("largest"))

    @step
    def is_sorted(self) -> bool:
        return bool(self.case.attribute("sorted"))

    @step
    def ranked(self) -> np.ndarray:
        return ranking(self.keys, self.largest)

    @step
    def winners(self) -> np.ndarray:
        return self.ranked[..., : self.k]

    @step
    def values(self) -> np.ndarray:
        return np.moveaxis(np.take_along_axis(self.lines, self.winners, -1), -1, self.axis)

    @step
    def indices(self) -> np.ndarray:
        return np.moveaxis(self.winners, -1, self.axis)

    def outputs(self) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return [self.values.copy(), self.indices.copy()]


class Extreme(AlongAxis):
    largest: bool

    @step
    def last(self) -> bool:
        return bool(self.case.attributes.get("select_last_index", 0))

    @step
    def keepdims(self) -> bool:
        return bool(self.case.attribute("keepdims"))

    @step
    def flat(self) -> np.ndarray:
        find = np.argmax if self.largest else np.argmin
        if self.last:
            return np.ravel(self.keys.shape[-1] - 1 - find(self.keys[..., ::-1], -1))
        return np.ravel(find(self.keys, -1))

    @step
    def output_shape(self) -> tuple[int, ...]:
        before, after = self.shape[: self.axis], self.shape[self.axis + 1 :]
        return (*before, 1, *after) if self.keepdims else before + after


class ArgMax(Extreme):
    largest = True


class ArgMin(Extreme):
    largest = False


class Unique(AxisOrFlat):
    @step
    def is_sorted(self) -> bool:
        return bool(self.case.attribute("sorted"))

    @step
    def keys(self) -> np.ndarray:
        """A row for each slice."""
        slices = np.moveaxis(comparable(self.source), self.axis, 0)
        return slices.reshape(len(slices), prod(slices.shape[1:]))

    @step
    def codes(self) -> np.ndarray:
        """Each key's position among the distinct keys."""
        return np.unique(self.keys.ravel(), return_inverse=True)[1].reshape(self.keys.shape)

    @step
    def labels(self) -> np.ndarray:
        """Each slice's position among the distinct slices."""
        width = self.codes.shape[1]
        if width <= 1:
            return self.codes.sum(1)
        # Big-endian bytes sort as the rows do.
        rows = np.ascontiguousarray(self.codes, ">u4").view(f"V{4 * width}").ravel()
        return np.unique(rows, return_inverse=True)[1]

    @step
    def firsts(self) -> np.ndarray:
        """Where each label first occurs."""
        firsts = np.full(self.labels.max(initial=-1) + 1, self.labels.size)
        np.minimum.at(firsts, self.labels, np.arange(self.labels.size))
        return firsts

    @step
    def order(self) -> np.ndarray:
        """The labels as the outputs list them."""
        return np.arange(self.firsts.size) if self.is_sorted else self.firsts.argsort()

    @step
    def distinct(self) -> np.ndarray:
        return self.source.take(self.firsts[self.order], self.axis)

    @step
    def indices(self) -> np.ndarray:
        return self.firsts[self.order]

    @step
    def inverse(self) -> np.ndarray:
        return self.order.argsort()[self.labels]

    @step
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels)[self.order]

    @step
    def wanted(self) -> list[str]:
        """The steps that give the node's outputs."""
        steps = zip(
            ("distinct", "indices", "inverse", "counts"), self.case.node.outputs, strict=False
        )
        return [name for name, output in steps if output]

    def outputs(self) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return [getattr(self, name) for name in self.wanted]


class CumSum(AlongAxis):
    @step
    def axis(self) -> int:
        return self.case.inputs["axis"].item() % self.rank

    @step
    def exclusive(self) -> bool:
        return bool(self.case.attribute("exclusive"))

    @step
    def reverse(self) -> bool:
        return bool(self.case.attribute("reverse"))

    @step
    def sum_type(self) -> Any:
        return self.data.dtype

    @step
    def terms(self) -> np.ndarray:
        """In the order in which they are added."""
        return (self.lines[..., ::-1] if self.reverse else self.lines).astype(self.sum_type)

    @step
    def scan(self) -> Scan:
        return in_sequence

    @step
    def sums(self) -> np.ndarray:
        return self.scan(self.terms)

    @step
    def shifted(self) -> np.ndarray:
        if not self.exclusive:
            return self.sums
        return np.concatenate([np.zeros_like(self.sums[..., :1]), self.sums[..., :-1]], -1)

    @step
    def flat(self) -> np.ndarray:
        lines = self.shifted[..., ::-1] if self.reverse else self.shifted
        return np.moveaxis(lines, -1, self.axis).astype(self.data.dtype).ravel()
