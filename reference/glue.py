"""The operators that join the others in a graph. They are in scope only where they are exact."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from onnx import helper

from .case import Case
from .definition import Operator, Shape, broadcast, require
from .dtypes import DTYPES, dtype_name, family, has_nan, is_below_normal

_OF_A_CONSTANT = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}


class _Elementwise(Operator):
    versions = (11,)
    rule = "Each element is computed from those at its place in the inputs, which are broadcast."

    def __init__(self, name: str, function: np.ufunc | Callable[..., np.ndarray]) -> None:
        self.name, self._function = name, function  # pyright: ignore[reportAttributeAccessIssue]

    def output_shape(self, case: Case) -> Shape:
        return broadcast(*(tensor.shape for tensor in case.inputs.values()))

    def compute(self, case: Case) -> np.ndarray:
        return self._function(*case.inputs.values())


class _Arithmetic(_Elementwise):
    def forbidden(self, case: Case) -> str | None:
        if family(case.dtype) != "integer":
            return "Arithmetic is in scope only on integers."
        exact = np.asarray(self._function(*(x.astype(object) for x in case.inputs.values())))
        held = np.iinfo(case.data.dtype)
        if exact.size and not held.min <= exact.min() <= exact.max() <= held.max:
            return "ONNX does not say what an integer overflow gives."
        return None


class _Division(_Arithmetic):
    def forbidden(self, case: Case) -> str | None:
        dividend, divisor = case.inputs.values()
        if family(case.dtype) == "integer" and ((dividend < 0).any() or (divisor <= 0).any()):
            return "Division is in scope only where every way to round it gives the same."
        return super().forbidden(case)

    def for_reference(self, case: Case) -> Case | None:
        # Div passes integers through float64.
        return None if family(case.dtype) == "integer" else case


class _Comparison(_Elementwise):
    def forbidden(self, case: Case) -> str | None:
        if any(map(_has_odd_floats, case.inputs.values())):
            return "Comparisons are in scope only without NaN and subnormals."
        return None


class _Cast(Operator):
    name = "Cast"
    versions = (11,)
    rule = "A value that the new type can hold stays the same, and any but zero is true."

    def compute(self, case: Case) -> np.ndarray:
        return case.data.astype(helper.tensor_dtype_to_np_dtype(case.attribute("to")))

    def forbidden(self, case: Case) -> str | None:
        target = helper.tensor_dtype_to_np_dtype(case.attribute("to"))
        names = {dtype_name(case.data.dtype), dtype_name(target)}
        if not names <= DTYPES.keys() - {"string"} or _has_odd_floats(case.data):
            return "A cast is in scope only between plain numbers."
        (cast,) = self.outputs(case)
        # Python compares any two numbers exactly.
        is_exact = cast.dtype == bool or cast.tolist() == case.data.tolist()
        if not is_exact or _has_odd_floats(cast):
            return "A cast is in scope only where the new type holds every value."
        return None


class _Identity(Operator):
    name = "Identity"
    versions = (11,)
    rule = "The output is the input."

    def compute(self, case: Case) -> np.ndarray:
        return case.data


class _Constant(Operator):
    name = "Constant"
    versions = (11,)
    rule = "The output is the tensor that the node holds."

    def check(self, case: Case) -> None:
        require(len(case.attributes) == 1, "a Constant has exactly one attribute")

    def compute(self, case: Case) -> np.ndarray:
        ((name, value),) = case.attributes.items()
        return np.asarray(value, _OF_A_CONSTANT.get(name))


def _quotient(dividend: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    return dividend // divisor if dividend.dtype.kind in "iuO" else dividend / divisor


def _has_odd_floats(tensor: np.ndarray) -> bool:
    if family(dtype_name(tensor.dtype)) != "float":
        return False
    return has_nan(tensor) or bool((is_below_normal(tensor) & (tensor != 0)).any())


_EVERY = (
    _Arithmetic("Add", np.add),
    _Arithmetic("Sub", np.subtract),
    _Arithmetic("Mul", np.multiply),
    _Arithmetic("Neg", np.negative),
    _Arithmetic("Abs", np.absolute),
    _Arithmetic("Min", lambda *inputs: reduce(np.minimum, inputs)),
    _Arithmetic("Max", lambda *inputs: reduce(np.maximum, inputs)),
    _Division("Div", _quotient),
    _Division("Mod", np.mod),
    _Comparison("Equal", np.equal),
    _Comparison("Less", np.less),
    _Comparison("LessOrEqual", np.less_equal),
    _Comparison("Greater", np.greater),
    _Comparison("GreaterOrEqual", np.greater_equal),
    _Elementwise("Not", np.logical_not),
    _Elementwise("And", np.logical_and),
    _Elementwise("Or", np.logical_or),
    _Elementwise("Xor", np.logical_xor),
    _Cast(),
    _Identity(),
    _Constant(),
)
GLUE: dict[str, Operator] = {operator.name: operator for operator in _EVERY}
