"""Gather: read whole slices along one axis."""

import numpy as np

from ..case import Case
from ..definition import IndexRange, Mover, axis_of, tensor_of_rank


class Gather(Mover):
    name = "Gather"
    versions = (11, 13)
    rule = (
        "The output holds the slice of data at each index along axis; the axes of indices take "
        "the place of that axis."
    )

    def check(self, case: Case) -> None:
        tensor_of_rank(case, "data", 1)
        axis_of(case)

    def index_range(self, case: Case) -> IndexRange:
        return IndexRange.signed(case.data.shape[axis_of(case)])

    def compute(self, case: Case) -> np.ndarray:
        indices, shape, axis = case.inputs["indices"], case.data.shape, axis_of(case)
        slices = case.data.take(indices.ravel(), axis)
        return slices.reshape(shape[:axis] + indices.shape + shape[axis + 1 :])


OPERATOR = Gather()
