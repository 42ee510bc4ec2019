"""Shape: the lengths of some of a tensor's axes."""

import numpy as np

from ..case import Case
from ..definition import Operator


class Shape(Operator):
    name = "Shape"
    versions = (11, 13, 15, 19, 21, 23, 24, 25)
    rule = (
        "The output holds the lengths of the axes from start up to end. A negative one has the "
        "rank added, and both are then clamped to [0, rank]."
    )

    def compute(self, case: Case) -> np.ndarray:
        return np.array(case.data.shape[case.attribute("start") : case.attribute("end")], np.int64)


OPERATOR = Shape()
