"""The operators that make a tensor from a few numbers."""

from math import ceil, prod
from typing import Any

import numpy as np
from onnx import helper

from ..steps import Kernel, step
from .strided import clamp


class Shape(Kernel):
    @step
    def start(self) -> int:
        return self._clamped(self.case.attributes.get("start", 0))

    @step
    def end(self) -> int:
        return self._clamped(self.case.attributes.get("end", self.rank))

    @step
    def sizes(self) -> tuple[int, ...]:
        return self.shape

    @step
    def output(self) -> np.ndarray:
        return np.array(self.sizes[self.start : self.end], np.int64)

    def _clamped(self, axis: Any) -> int:
        return clamp(axis + self.rank if axis < 0 else axis, 0, self.rank)


class Range(Kernel):
    @step
    def start(self) -> int | float:
        return self.case.inputs["start"].item()

    @step
    def limit(self) -> int | float:
        return self.case.inputs["limit"].item()

    @step
    def delta(self) -> int | float:
        return self.case.inputs["delta"].item()

    @step
    def span(self) -> int | float:
        return self.limit - self.start

    @step
    def count(self) -> int:
        return max(-(-self.span // self.delta) if self.integer else ceil(self.span / self.delta), 0)

    @step
    def work_type(self) -> Any:
        if self.integer:
            return np.int64  # a product may wrap, and the sum then wraps back
        if self.data.itemsize == 2:
            return helper.tensor_dtype_to_np_dtype(self.case.attribute("stash_type"))
        return self.data.dtype

    @step
    def counter(self) -> np.ndarray:
        return np.arange(self.count)

    @step
    def progression(self) -> np.ndarray:
        start, delta = np.array([self.start, self.delta], self.work_type)
        return start + self.counter.astype(self.work_type) * delta

    @step
    def output(self) -> np.ndarray:
        return self.progression.astype(self.data.dtype)


class ConstantOfShape(Kernel):
    @step
    def output_shape(self) -> tuple[int, ...]:
        return tuple(self.integers("input"))

    @step
    def flat(self) -> np.ndarray:
        return self.data.repeat(prod(self.output_shape))
