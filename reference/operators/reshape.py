"""Reshape: give the same elements another shape."""

from math import prod
from typing import ClassVar

from ..case import Case
from ..definition import Reshaper, Shape, integers, require, switches


class Reshape(Reshaper):
    name = "Reshape"
    versions = (11, 13, 14, 19, 21, 23, 24, 25)
    choices: ClassVar = switches(14, "allowzero")

    def output_shape(self, case: Case) -> Shape:
        data, shape = case.data, integers(case, "shape") or []
        require(min(shape, default=0) >= -1, f"shape {shape} has a side below -1")
        require(shape.count(-1) <= 1, f"shape {shape} has more than one -1")
        if not case.attribute("allowzero"):
            require(0 not in shape[data.ndim :], f"shape {shape} copies an axis that data lacks")
            shape = [side or data.shape[at] for at, side in enumerate(shape)]
        if -1 in shape:
            require(0 not in shape, "beside a side of 0, a -1 could be any length")
            shape[shape.index(-1)] = data.size // -prod(shape)
        require(prod(shape) == data.size, f"shape does not hold data's {data.size} elements")
        return tuple(shape)


OPERATOR = Reshape()
