"""GatherND: read slices at k-tuples, within each batch."""

from math import prod

import numpy as np

from ..addressing import tuple_slots
from ..case import Case
from ..definition import IndexRange, Mover, Shape, require, tensor_of_rank


class GatherND(Mover):
    name = "GatherND"
    versions = (11, 12, 13, 29)
    rule = (
        "The output holds the slice of data at each index tuple, which addresses the axes after "
        "the first batch_dims, within its own batch."
    )

    def check(self, case: Case) -> None:
        data, indices = tensor_of_rank(case, "data", 1), tensor_of_rank(case, "indices", 1)
        batch, depth = case.attribute("batch_dims"), indices.shape[-1]
        limit = min(data.ndim, indices.ndim)
        require(0 <= batch < limit, f"batch_dims {batch} is outside [0, {limit - 1}]")
        require(
            data.shape[:batch] == indices.shape[:batch],
            f"data and indices differ in their first {batch} dimensions",
        )
        require(
            1 <= depth <= data.ndim - batch,
            f"index tuples of length {depth} are outside [1, {data.ndim - batch}]",
        )

    def index_range(self, case: Case) -> IndexRange:
        return IndexRange.signed(_indexed(case))

    def compute(self, case: Case) -> np.ndarray:
        shape, indices, indexed = case.data.shape, case.inputs["indices"], _indexed(case)
        batch = case.attribute("batch_dims")
        batches = prod(shape[:batch])
        slots = tuple_slots(indices, indexed).reshape(batches, prod(indices.shape[batch:-1]))
        width = shape[batch + len(indexed) :]
        rows = case.data.reshape(batches, prod(indexed), prod(width))
        return rows[np.arange(batches)[:, None], slots].reshape(indices.shape[:-1] + width)

    def reference_steps(self, case: Case) -> int:
        return prod(max(size, 1) for size in case.inputs["indices"].shape[:-1])


def _indexed(case: Case) -> Shape:
    return case.data.shape[case.attribute("batch_dims") :][: case.inputs["indices"].shape[-1]]


OPERATOR = GatherND()
