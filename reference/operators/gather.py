"""Gather: read whole slices along one axis."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..definition import IndexRange, Operator, Shape, axis_of, tensor_of_rank

if TYPE_CHECKING:
    from ..case import Case


class Gather(Operator):
    name = "Gather"
    versions = (11, 13)
    rule = (
        "The output holds the slice of data at each index along axis; the axes of indices take "
        "the place of that axis. A negative index i means i + size."
    )

    def output_shape(self, case: Case) -> Shape:
        shape, axis = tensor_of_rank(case, "data", 1).shape, axis_of(case)
        return shape[:axis] + case.inputs["indices"].shape + shape[axis + 1 :]

    def index_range(self, case: Case) -> IndexRange:
        return IndexRange.signed(case.data.shape[axis_of(case)])

    def compute(self, case: Case) -> np.ndarray:
        slices = case.data.take(case.inputs["indices"].ravel(), axis_of(case))
        return slices.reshape(self.output_shape(case))


OPERATOR = Gather()
