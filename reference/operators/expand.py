"""Expand: broadcast a tensor against a shape."""

import numpy as np

from ..case import Case
from ..definition import Mover, Shape, broadcast, integers
from ..dtypes import family


class Expand(Mover):
    name = "Expand"
    versions = (11, 13)
    rule = "The input and shape are aligned at their last axes; where either is 1, the other holds."

    def output_shape(self, case: Case) -> Shape:
        return broadcast(case.data.shape, tuple(integers(case, "shape") or ()))

    def compute(self, case: Case) -> np.ndarray:
        return np.broadcast_to(case.data, self.output_shape(case)).copy()

    def for_reference(self, case: Case) -> Case | None:
        # It multiplies by ones, which turns a complex infinity into NaN.
        return None if family(case.dtype) == "complex" else case


OPERATOR = Expand()
