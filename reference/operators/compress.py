"""Compress: keep the slices, or the elements, for which a condition holds."""

import numpy as np

from ..case import Case
from ..definition import Mover, axis_of, require, tensor_of_rank


class Compress(Mover):
    name = "Compress"
    versions = (11, 28)
    rule = (
        "The output holds the slices along axis, or without one the elements, whose condition is "
        "true. Those past the end of condition are dropped."
    )

    def check(self, case: Case) -> None:
        tensor_of_rank(case, "input", 1)
        condition, length = case.inputs["condition"], _source(case).shape[axis_of(case)]
        require(condition.ndim == 1, f"condition must have rank 1, not {condition.ndim}")
        require(condition.size <= length, f"condition has {condition.size} entries for {length}")

    def compute(self, case: Case) -> np.ndarray:
        return _source(case).take(np.flatnonzero(case.inputs["condition"]), axis_of(case))


def _source(case: Case) -> np.ndarray:
    return case.data if "axis" in case.attributes else case.data.reshape(-1)


OPERATOR = Compress()
