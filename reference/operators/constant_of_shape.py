"""ConstantOfShape: a tensor that holds one value everywhere."""

import numpy as np

from ..case import Case
from ..definition import Mover, Shape, integers, require


class ConstantOfShape(Mover):
    name = "ConstantOfShape"
    versions = (11, 20, 21, 23, 24, 25)
    rule = "The output has the shape that input holds, and is value everywhere, or else float32 0."

    def output_shape(self, case: Case) -> Shape:
        require(_value(case).size == 1, f"value must have one element, not {_value(case).size}")
        return tuple(integers(case, "input") or ())

    def rank(self, case: Case) -> int:
        return case.data.size

    def compute(self, case: Case) -> np.ndarray:
        return np.full(self.output_shape(case), _value(case).reshape(()))


def _value(case: Case) -> np.ndarray:
    return case.values.get("value", np.zeros(1, np.float32))


OPERATOR = ConstantOfShape()
