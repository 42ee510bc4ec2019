"""Trilu: keep one triangle of each matrix."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ..case import Case
from ..definition import Leeway, Mover, require_shape, tensor_of_rank
from ..dtypes import family, zero_of
from ..precision import equal

_STRING_ZERO = "ONNX does not say what zero is for a string; opconform expects the empty one."
_NOT_ZEROED = "not zeroed"
_WRONG_TRIANGLE = "wrong triangle"


class Trilu(Mover):
    name = "Trilu"
    versions = (14,)
    rule = (
        "An element is kept where column - row >= k (upper) or <= k (lower), and is zero elsewhere."
    )
    effect_titles: ClassVar = {
        _NOT_ZEROED: "Elements outside the triangle are kept",
        _WRONG_TRIANGLE: "The wrong elements are kept or zeroed",
    }

    def check(self, case: Case) -> None:
        if "k" in case.inputs:
            require_shape(case, "k", (), "a scalar")
        tensor_of_rank(case, "input", 2)

    def compute(self, case: Case) -> np.ndarray:
        return np.where(_kept(case), case.data, zero_of(case.data.dtype))

    def for_reference(self, case: Case) -> Case | None:
        if case.dtype == "string":  # it writes the integer 0 among the strings
            return None
        if "k" in case.inputs and case.inputs["k"] != _offset(case):  # it overflows on a large k
            return case.with_inputs(k=np.array(_offset(case), np.int64))
        return case

    def leeway(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Leeway:
        zeroed = _is_zeroed(case, places)
        if case.dtype == "string":
            return Leeway(unspecified={_STRING_ZERO: zeroed})
        return Leeway(zeroed & (got == 0) & (family(case.dtype) in ("float", "complex")))

    def effects(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Iterator[str]:
        zeroed = _is_zeroed(case, places)
        if equal(got, np.where(zeroed, case.data.take(places), zero_of(got.dtype))).all():
            yield _WRONG_TRIANGLE
            if zeroed.all():
                yield _NOT_ZEROED


def _is_zeroed(case: Case, places: np.ndarray) -> np.ndarray:
    kept = _kept(case)
    return ~kept.take(places % kept.size)


def _offset(case: Case) -> int:
    """`k`, held just outside the matrix, where going further changes nothing."""
    rows, columns = case.data.shape[-2:]
    return min(max(int(case.inputs.get("k", 0)), -rows), columns)


def _kept(case: Case) -> np.ndarray:
    rows, columns = case.data.shape[-2:]
    compare = np.less_equal if case.attribute("upper") else np.greater_equal
    return compare.outer(np.arange(rows) + _offset(case), np.arange(columns))


OPERATOR = Trilu()
