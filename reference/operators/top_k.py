"""TopK: find the largest or the smallest values along an axis."""

from typing import ClassVar

import numpy as np

from ..case import Case
from ..definition import Operator, axis_of, require, require_shape, switches, tensor_of_rank
from ..dtypes import comparable
from ..ordering import open_order

_UNSORTED_TIE = "Under sorted=0, ONNX does not clearly say which of some tied values are kept."
_MOST_FOR_REFERENCE = 2**16


class TopK(Operator):
    name = "TopK"
    versions = (11, 24)
    rule = (
        "The outputs hold the K largest or smallest values along axis and their indices, the lower "
        "index first in a tie. Under sorted=0 any order will do, and the oracle's is shown."
    )
    choices: ClassVar = switches(11, "largest", "sorted")

    def check(self, case: Case) -> None:
        length = tensor_of_rank(case, "X", 1).shape[axis_of(case)]
        require_shape(case, "K", (1,), "a single value")
        require(0 < count_of(case) <= length, f"K = {count_of(case)} is outside [1, {length}]")

    def compute(self, case: Case) -> list[np.ndarray]:
        indices = _best(case, comparable(case.data), count_of(case))
        return [np.take_along_axis(case.data, indices, axis_of(case)), indices]

    def unordered_axis(self, case: Case) -> int | None:
        return None if case.attribute("sorted") or count_of(case) == 1 else axis_of(case)

    def forbidden(self, case: Case) -> str | None:
        count, axis, keys = count_of(case), axis_of(case), comparable(case.data)
        if reason := open_order(case, lambda keys: _best(case, keys, count)):
            return reason
        if case.attribute("sorted") or count == keys.shape[axis]:
            return None
        cut = keys.shape[axis] - count if case.attribute("largest") else count
        ranked = np.sort(keys, axis)
        is_tied = ranked.take(cut - 1, axis) == ranked.take(cut, axis)
        return _UNSORTED_TIE if is_tied.any() else None

    def for_reference(self, case: Case) -> Case | None:
        # It sorts twice, and cannot sort a bfloat16 NaN.
        return None if case.size > _MOST_FOR_REFERENCE or case.dtype == "bfloat16" else case


def count_of(case: Case) -> int:
    return case.inputs["K"].item()


def _best(case: Case, keys: np.ndarray, count: int) -> np.ndarray:
    axis, first = axis_of(case), np.arange(count)
    if not case.attribute("largest"):
        return keys.argsort(axis, kind="stable").take(first, axis).astype(np.int64)
    # Sorted from the far end and read backward, ties keep the lower index first.
    from_the_end = np.flip(keys, axis).argsort(axis, kind="stable").take(-1 - first, axis)
    return (keys.shape[axis] - 1 - from_the_end).astype(np.int64)


OPERATOR = TopK()
