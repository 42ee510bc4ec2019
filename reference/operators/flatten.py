"""Flatten: join the axes before `axis` into one, and the rest into another."""

from math import prod

from ..case import Case
from ..definition import Reshaper, Shape, require


class Flatten(Reshaper):
    name = "Flatten"
    versions = (11, 13, 21, 23, 24, 25)

    def output_shape(self, case: Case) -> Shape:
        shape, axis = case.data.shape, case.attribute("axis")
        require(abs(axis) <= len(shape), f"axis {axis} is outside [{-len(shape)}, {len(shape)}]")
        return prod(shape[:axis]), prod(shape[axis:])

    def for_reference(self, case: Case) -> Case | None:
        return case if case.data.size else None  # it cannot infer a side of an empty tensor


OPERATOR = Flatten()
