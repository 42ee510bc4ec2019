"""Trilu: keep one triangle of each matrix."""

import numpy as np

from ..case import Case
from ..definition import Leeway, Operator, require_shape, tensor_of_rank
from ..dtypes import family

_STRING_ZERO = "ONNX does not say what zero is for a string; opconform expects the empty one."


class Trilu(Operator):
    name = "Trilu"
    versions = (14,)
    rule = (
        "An element is kept where column - row >= k (upper) or <= k (lower), and is zero elsewhere."
    )

    def check(self, case: Case) -> None:
        if "k" in case.inputs:
            require_shape(case, "k", (), "a scalar")
        tensor_of_rank(case, "input", 2)

    def compute(self, case: Case) -> np.ndarray:
        zero = np.array("" if case.dtype == "string" else 0, case.data.dtype)
        return np.where(_kept(case), case.data, zero)

    def for_reference(self, case: Case) -> Case | None:
        if case.dtype == "string":  # it writes the integer 0 among the strings
            return None
        if "k" in case.inputs and case.inputs["k"] != _offset(case):  # it overflows on a large k
            return case.with_inputs(k=np.array(_offset(case), np.int64))
        return case

    def leeway(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Leeway:
        kept = _kept(case)
        zeroed = ~kept.take(places % kept.size)
        if case.dtype == "string":
            return Leeway(unspecified={_STRING_ZERO: zeroed})
        return Leeway(zeroed & (got == 0) & (family(case.dtype) in ("float", "complex")))


def _offset(case: Case) -> int:
    """`k`, held just outside the matrix, where going further changes nothing."""
    rows, columns = case.data.shape[-2:]
    return min(max(int(case.inputs.get("k", 0)), -rows), columns)


def _kept(case: Case) -> np.ndarray:
    rows, columns = case.data.shape[-2:]
    compare = np.less_equal if case.attribute("upper") else np.greater_equal
    return compare.outer(np.arange(rows) + _offset(case), np.arange(columns))


OPERATOR = Trilu()
