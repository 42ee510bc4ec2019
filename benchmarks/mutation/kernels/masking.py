"""The operators that select by a mask, or make one."""

from math import prod

import numpy as np

from ..steps import AxisOrFlat, Kernel, step


class Where(Kernel):
    @step
    def output_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(each.shape for each in self.case.inputs.values()))

    @step
    def condition(self) -> np.ndarray:
        return self._spread("condition")

    @step
    def x(self) -> np.ndarray:
        return self._spread("X")

    @step
    def y(self) -> np.ndarray:
        return self._spread("Y")

    @step
    def flat(self) -> np.ndarray:
        return np.where(self.condition, self.x, self.y)

    def _spread(self, name: str) -> np.ndarray:
        return np.broadcast_to(self.case.inputs[name], self.output_shape).ravel()


class OneHot(Kernel):
    @step
    def given(self) -> np.ndarray:
        return self.case.inputs["indices"]

    @step
    def indices(self) -> np.ndarray:
        given = self.given.ravel()
        if given.dtype == np.uint64:  # its upper half must not turn negative
            given = np.minimum(given, 2**63 - 1)
        return given.astype(np.int64)

    @step
    def depth(self) -> int:
        return int(self.case.inputs["depth"].item())

    @step
    def axis(self) -> int:
        return self.case.attribute("axis") % (self.given.ndim + 1)

    @step
    def classes(self) -> np.ndarray:
        return np.where(self.indices < 0, self.indices + self.depth, self.indices)

    @step
    def hot(self) -> np.ndarray:
        shape = self.given.shape
        if not self.given.size:
            return np.zeros(0, bool)
        classes = self.classes.reshape(prod(shape[: self.axis]), 1, prod(shape[self.axis :]))
        return (classes == np.arange(self.depth)[:, None]).ravel()

    @step
    def output_shape(self) -> tuple[int, ...]:
        return *self.given.shape[: self.axis], self.depth, *self.given.shape[self.axis :]

    @step
    def flat(self) -> np.ndarray:
        return np.where(self.hot, self.data[1:], self.data[:1])


class Compress(AxisOrFlat):
    @step
    def condition(self) -> np.ndarray:
        return self.case.inputs["condition"]

    @step
    def chosen(self) -> np.ndarray:
        return np.flatnonzero(self.condition)

    @step
    def output_shape(self) -> tuple[int, ...]:
        shape = self.source.shape
        return *shape[: self.axis], self.chosen.size, *shape[self.axis + 1 :]

    @step
    def flat(self) -> np.ndarray:
        return self.source.take(self.chosen, self.axis, mode="clip").ravel()


class NonZero(Kernel):
    @step
    def mask(self) -> np.ndarray:
        return self.data.ravel() != self.zero

    @step
    def places(self) -> np.ndarray:
        return np.flatnonzero(self.mask)

    @step
    def coordinates(self) -> np.ndarray:
        if not self.rank or not self.places.size:
            return np.zeros((self.rank, self.places.size), np.int64)
        return np.array(np.unravel_index(self.places, self.shape), np.int64)

    @step
    def output(self) -> np.ndarray:
        return self.coordinates
