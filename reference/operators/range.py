"""Range: evenly spaced numbers."""

from dataclasses import replace
from fractions import Fraction
from math import ceil
from typing import ClassVar

import numpy as np
from onnx import TensorProto, helper

from .. import reductions
from ..bounds import Liberties, Prefixes, reach
from ..case import Case
from ..definition import Leeway, Operator, Shape, require, require_shape
from ..dtypes import family, is_below_normal


class Range(Operator):
    name = "Range"
    versions = (11, 27)
    rule = "The output has max(ceil((limit - start) / delta), 0) elements: start + i * delta."
    choices: ClassVar = {"stash_type": {TensorProto.FLOAT: 27, TensorProto.DOUBLE: 27}}

    def output_shape(self, case: Case) -> Shape:
        for name, number in case.inputs.items():
            require_shape(case, name, (), "a scalar")
            require(bool(np.isfinite(number)), f"{name} must be finite, not {number}")
        start, limit, delta = (Fraction(number.item()) for number in case.inputs.values())
        require(delta != 0, "delta cannot be 0")
        return (max(ceil((limit - start) / delta), 0),)

    def compute(self, case: Case) -> np.ndarray:
        working = _working_type(case)
        start, _, delta = (number.astype(working) for number in case.inputs.values())
        steps = np.arange(*self.output_shape(case)).astype(working)
        return (start + steps * delta).astype(case.data.dtype)

    def forbidden(self, case: Case) -> str | None:
        if family(case.dtype) != "float":
            return None
        with np.errstate(all="ignore"):
            for dtype in (_working_type(case), np.float64):
                start, limit, delta = (number.astype(dtype) for number in case.inputs.values())
                count = max(np.ceil((limit - start) / delta), 0)
                if (float(count),) != self.output_shape(case) or is_below_normal(np.array(delta)):
                    return "ONNX does not say how precisely the number of elements is worked out."
        return None

    def leeway(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Leeway:
        """ONNX's text multiplies, and its function body adds delta again and again."""
        if family(case.dtype) != "float":
            return Leeway()
        terms = np.full((1, places.max() + 1), case.inputs["delta"], _working_type(case))
        terms[0, 0] = case.data
        prefixes = Prefixes(terms, places, places.size)
        if terms.dtype == got.dtype:
            return reductions.leeway("add", prefixes, expected, got)
        wide = reach("add", prefixes, expected, Liberties())
        narrow = replace(wide, low=wide.low.astype(got.dtype), high=wide.high.astype(got.dtype))
        return Leeway(narrow.admits(got), low=narrow.low, high=narrow.high)

    def for_reference(self, case: Case) -> Case | None:
        # It works in float64, which miscounts large integers and rounds other floats twice.
        is_plain = all(abs(number.item()) < 2**31 for number in case.inputs.values())
        return case if family(case.dtype) == "integer" and is_plain else None


def _working_type(case: Case) -> np.dtype:
    if case.dtype.endswith("float16"):
        return helper.tensor_dtype_to_np_dtype(case.attribute("stash_type"))
    return case.data.dtype


OPERATOR = Range()
