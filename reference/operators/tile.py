"""Tile: repeat a tensor along each axis."""

import numpy as np

from ..case import Case
from ..definition import Mover, Shape, require, require_shape


class Tile(Mover):
    name = "Tile"
    versions = (11, 13)
    rule = "Along each axis, the output holds the whole input as many times as repeats says."

    def output_shape(self, case: Case) -> Shape:
        require_shape(case, "repeats", (case.data.ndim,), "a count for each axis")
        repeats = case.inputs["repeats"].tolist()
        require(min(repeats, default=0) >= 0, f"repeats cannot be negative: {repeats}")
        return tuple(side * count for side, count in zip(case.data.shape, repeats, strict=True))

    def compute(self, case: Case) -> np.ndarray:
        output = case.data
        if 0 in (shape := self.output_shape(case)):  # though another side may be vast
            return np.empty(shape, output.dtype)
        for axis, side in enumerate(shape):
            output = output.take(np.arange(side) % output.shape[axis], axis)
        return output


OPERATOR = Tile()
