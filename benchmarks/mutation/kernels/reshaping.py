"""The operators that change only the shape."""

from math import prod

import numpy as np

from ..steps import Kernel, step


class Relabel(Kernel):
    @step
    def flat(self) -> np.ndarray:
        return self.data.flatten()


class Reshape(Relabel):
    @step
    def asked(self) -> list[int]:
        return self.integers("shape")

    @step
    def allowzero(self) -> bool:
        return bool(self.case.attributes.get("allowzero", 0))

    @step
    def copied(self) -> list[int]:
        """The shape once each zero has taken the data's size."""
        if self.allowzero:
            return self.asked
        return [size or self.shape[axis] for axis, size in enumerate(self.asked)]

    @step
    def inferred(self) -> int:
        return self.size // prod(size for size in self.copied if size != -1)

    @step
    def output_shape(self) -> tuple[int, ...]:
        return tuple(self.inferred if size == -1 else size for size in self.copied)


class Flatten(Relabel):
    @step
    def axis(self) -> int:
        given = self.case.attribute("axis")
        return given + self.rank if given < 0 else given

    @step
    def output_shape(self) -> tuple[int, ...]:
        return prod(self.shape[: self.axis]), prod(self.shape[self.axis :])


class Squeeze(Relabel):
    @step
    def given(self) -> list[int] | None:
        return self.integers("axes")

    @step
    def axes(self) -> list[int]:
        if self.given is None:
            return [axis for axis, size in enumerate(self.shape) if size == 1]
        return [axis % self.rank for axis in self.given]

    @step
    def output_shape(self) -> tuple[int, ...]:
        return tuple(size for axis, size in enumerate(self.shape) if axis not in self.axes)


class Unsqueeze(Relabel):
    @step
    def given(self) -> list[int]:
        return self.integers("axes")

    @step
    def axes(self) -> list[int]:
        """In the order of insertion."""
        return sorted(axis % (self.rank + len(self.given)) for axis in self.given)

    @step
    def output_shape(self) -> tuple[int, ...]:
        shape = list(self.shape)
        for axis in self.axes:
            shape.insert(axis, 1)
        return tuple(shape)
