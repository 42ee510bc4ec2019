"""ScatterND: write slices of updates at k-tuples."""

from math import prod

import numpy as np

from ..addressing import tuple_slots
from ..case import Case
from ..definition import IndexRange, Shape, require, require_shape, tensor_of_rank
from ..scatter import Scatter


class ScatterND(Scatter):
    name = "ScatterND"
    rule = "Each index tuple addresses a slice of data, with one update for each of its elements."

    def check(self, case: Case) -> None:
        data, indices = tensor_of_rank(case, "data", 1), tensor_of_rank(case, "indices", 1)
        depth = indices.shape[-1]
        require(
            depth <= data.ndim, f"index tuples of length {depth} exceed data's rank {data.ndim}"
        )
        shape = indices.shape[:-1] + data.shape[depth:]
        require_shape(case, "updates", shape, "indices.shape[:-1] + data.shape[k:]")

    def index_range(self, case: Case) -> IndexRange:
        return IndexRange.signed(_indexed(case))

    def slots(self, case: Case) -> np.ndarray:
        return tuple_slots(case.inputs["indices"], _indexed(case))

    def reference_steps(self, case: Case) -> int:
        tuples = prod(case.inputs["indices"].shape[:-1])
        return tuples + (case.size if case.attribute("reduction") == "mean" else 0)


def _indexed(case: Case) -> Shape:
    return case.data.shape[: case.inputs["indices"].shape[-1]]


OPERATOR = ScatterND()
