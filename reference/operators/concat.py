"""Concat: join tensors along one axis."""

import numpy as np

from ..case import Case
from ..definition import Mover, axis_of, require_shape, tensor_of_rank


class Concat(Mover):
    name = "Concat"
    versions = (11, 13)
    rule = "The output holds the inputs in their order, one after another along axis."

    def check(self, case: Case) -> None:
        shape, axis = case.data.shape, axis_of(case)
        for name in case.inputs:
            length = tensor_of_rank(case, name, len(shape)).shape[axis]
            wanted = (*shape[:axis], length, *shape[axis + 1 :])
            require_shape(case, name, wanted, "the first input's, except along axis")

    def compute(self, case: Case) -> np.ndarray:
        return np.concatenate(list(case.inputs.values()), axis_of(case))


OPERATOR = Concat()
