"""Unique: find the distinct elements, or slices, of a tensor."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..case import Case
from ..definition import Leeway, Operator, axis_of, switches
from ..dtypes import comparable, family, has_nan
from ..schema import Attribute


class Unique(Operator):
    name = "Unique"
    versions = (11, 28)
    rule = (
        "Y holds the distinct elements, or slices along axis, ascending or as they first occur. "
        "The other outputs say where each first occurs, which each of X's is, and how often."
    )
    choices: ClassVar = switches(11, "sorted")

    def check(self, case: Case) -> None:
        if "axis" in case.attributes:
            axis_of(case)

    def meaningful(self, dtype: str, attributes: Mapping[str, Attribute]) -> bool:
        return family(dtype) != "complex" or attributes.get("sorted") == 0

    def compute(self, case: Case) -> list[np.ndarray]:
        source = case.data if "axis" in case.attributes else case.data.ravel()
        axis = axis_of(case) if "axis" in case.attributes else 0
        _, firsts, inverse, counts = np.unique(_keys(source, axis), True, True, True)
        if not case.attribute("sorted"):
            order = firsts.argsort()
            firsts, inverse, counts = firsts[order], order.argsort()[inverse], counts[order]
        numbers = (each.astype(np.int64) for each in (firsts, inverse, counts))
        outputs = zip((source.take(firsts, axis), *numbers), case.node.outputs, strict=False)
        return [output for output, name in outputs if name]

    def forbidden(self, case: Case) -> str | None:
        if has_nan(case.data):
            return "ONNX does not say whether two NaNs are the same; opconform takes them to be."
        if "axis" in case.attributes and not case.data.size and case.data.shape[axis_of(case)]:
            return "ONNX does not say whether two empty slices are the same; NumPy says so."
        return None

    def leeway(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Leeway:
        """Where the input has both 0 and -0, either may stand for them."""
        if family(case.dtype) not in ("float", "complex"):
            return Leeway()
        parts = case.data.ravel().view(np.real(case.data).dtype)
        return Leeway((got == expected) & (np.unique(np.signbit(parts[parts == 0])).size == 2))

    def reference_steps(self, case: Case) -> int:
        return case.size

    def for_reference(self, case: Case) -> Case | None:
        # It cannot compare slices of strings, and takes a slice with a NaN for unlike any other.
        return None if case.dtype in ("string", "bfloat16") or self.forbidden(case) else case


def _keys(source: np.ndarray, axis: int) -> np.ndarray:
    """For each slice, something that sorts as it does: by its first element, then by its next."""
    count = source.shape[axis]
    if source.size == count:
        return comparable(source).ravel()
    if not source.size:
        return np.zeros(count)
    ranks = np.unique(comparable(source), return_inverse=True)[1].reshape(source.shape)
    rows = np.moveaxis(ranks, axis, 0).reshape(count, -1).astype(">u4", order="C")
    return rows.view(f"V{rows[0].nbytes}").ravel()


OPERATOR = Unique()
