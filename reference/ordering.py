"""What the operators that compare values share."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from .case import Case
from .definition import Operator, axis_of, require, switches, tensor_of_rank
from .dtypes import comparable, family, has_nan

NAN_ORDER = "ONNX does not say how a NaN compares; onnx.reference takes it for the largest value."
_ZERO_ORDER = "ONNX does not say that 0 and -0 tie; onnx.reference lets them."


def open_order(case: Case, choose: Callable[[np.ndarray], np.ndarray]) -> str | None:
    """Say why ONNX does not settle which places `choose` takes from the first input."""
    if family(case.dtype) != "float":
        return None
    if has_nan(case.data):
        return NAN_ORDER
    keys = comparable(case.data)
    if not np.signbit(keys[keys == 0]).any():
        return None
    bits = keys.view(f"i{keys.itemsize}")
    with_signed_zeros = np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
    return None if np.array_equal(choose(keys), choose(with_signed_zeros)) else _ZERO_ORDER


class Extreme(Operator):
    """Finds the place of the largest or the smallest value along an axis."""

    versions = (11, 12, 13)
    choices: ClassVar = switches(11, "keepdims") | switches(12, "select_last_index")
    find: ClassVar[Callable[..., np.ndarray]]

    def check(self, case: Case) -> None:
        length = tensor_of_rank(case, "data", 1).shape[axis_of(case)]
        require(length > 0, "there is no element along the axis")

    def settled_from(self, case: Case) -> int:
        return 0 if case.data.size else 12

    def forbidden(self, case: Case) -> str | None:
        if case.opset < self.settled_from(case):
            return "At opset 11, the input must not be empty."
        return open_order(case, lambda keys: self._places(case, keys))

    def compute(self, case: Case) -> np.ndarray:
        places = self._places(case, comparable(case.data))
        return places if case.attribute("keepdims") else places.squeeze(axis_of(case))

    def _places(self, case: Case, keys: np.ndarray) -> np.ndarray:
        axis, find = axis_of(case), type(self).find
        if not case.attribute("select_last_index"):
            return find(keys, axis, keepdims=True).astype(np.int64)
        from_the_end = find(np.flip(keys, axis), axis, keepdims=True)
        return (keys.shape[axis] - 1 - from_the_end).astype(np.int64)
