"""Concat and Split."""

from math import prod

import numpy as np

from ..steps import Kernel, step


class Parts(Kernel):
    """A whole tensor is rows, each of which holds a run of every part."""

    @step
    def sizes(self) -> list[int]:
        """Of the parts, along the axis."""
        raise NotImplementedError

    @step
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *self.sizes[:-1]])

    @step
    def places(self) -> list[np.ndarray]:
        """For each part, where its elements lie in the whole."""
        rows, inner = np.arange(prod(self.shape[: self.axis])), prod(self.shape[self.axis + 1 :])
        return [
            np.add.outer((rows * sum(self.sizes) + start) * inner, np.arange(size * inner)).ravel()
            for start, size in zip(self.starts, self.sizes, strict=True)
        ]

    def shape_of(self, length: int) -> tuple[int, ...]:
        return (*self.shape[: self.axis], length, *self.shape[self.axis + 1 :])


class Concat(Parts):
    @step
    def parts(self) -> list[np.ndarray]:
        return list(self.case.inputs.values())

    @step
    def sizes(self) -> list[int]:
        return [part.shape[self.axis] for part in self.parts]

    @step
    def output_shape(self) -> tuple[int, ...]:
        return self.shape_of(sum(self.sizes))

    @step
    def flat(self) -> np.ndarray:
        whole = np.full(prod(self.output_shape), self.zero)
        for part, places in zip(self.parts, self.places, strict=True):
            if part.size:
                whole.put(places, part, mode="clip")
        return whole


class Split(Parts):
    @step
    def sizes(self) -> list[int]:
        given = self.case.inputs.get("split", self.case.attribute("split"))
        if given is not None:
            return list(map(int, given))
        length, count = self.shape[self.axis], len(self.case.outputs)
        ends = np.minimum(np.arange(count + 1) * -(-length // count), length)
        return np.diff(ends).tolist()

    def outputs(self) -> list[np.ndarray]:
        return [
            self.data.take(places, mode="clip").reshape(self.shape_of(size))
            for places, size in zip(self.places, self.sizes, strict=True)
        ]
