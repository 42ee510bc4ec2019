"""What the scatter operators share: their reductions, and which results of them are right."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from . import bounds
from .case import Case
from .definition import Leeway, Operator
from .dtypes import differences, family
from .schema import Attribute

_UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
_MEANINGLESS = {
    "bool": ("mean",),
    "complex": ("max", "min", "mean"),
    "string": ("add", "mul", "max", "min", "mean"),
}


class Scatter(Operator):
    versions = (11, 13, 16, 18, 29)
    choices: ClassVar = {
        "reduction": {"none": 16, "add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}
    }
    silence = "ONNX is silent on NaN under max and min; onnx.reference lets it spread."

    @abstractmethod
    def slots(self, case: Case) -> np.ndarray:
        """With `data` and `updates` seen as rows of one width: the row that each update hits."""

    def targets(self, case: Case) -> np.ndarray:
        """The flat place in the output of each element of `updates`."""
        slots = self.slots(case).ravel()
        width = case.inputs["updates"].size // max(slots.size, 1)
        return slots if width == 1 else (slots[:, None] * width + np.arange(width)).ravel()

    def most_hits(self, case: Case) -> int:
        """The largest number of updates that one element receives."""
        return most_repeats(self.slots(case).ravel()) if case.inputs["updates"].size else 0

    def meaningful(self, dtype: str, attributes: Mapping[str, Attribute]) -> bool:
        return attributes.get("reduction") not in _MEANINGLESS.get(family(dtype), ())

    def forbidden(self, case: Case) -> str | None:
        if case.attribute("reduction") == "none" and self.most_hits(case) > 1:
            return (
                "ONNX forbids duplicate indices without a reduction. A runtime should refuse "
                "them, or give each element one of the updates aimed at it."
            )
        return None

    def compute(self, case: Case) -> np.ndarray:
        output, updates = case.data.flatten(), case.inputs["updates"].ravel()
        targets, reduction = self.targets(case), case.attribute("reduction")
        if reduction == "none":
            output[targets] = updates
        elif reduction == "mean":
            _average(output, targets, updates)
        else:
            _UFUNCS[reduction].at(output, targets, updates)
        return output.reshape(case.data.shape)

    def leeway(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Leeway:
        reduction, kind = case.attribute("reduction"), family(case.dtype)
        if reduction != "none" and kind not in ("float", "complex"):
            return Leeway()
        owners, updates = self._updates_at(case, places)
        if reduction == "none":
            return Leeway(np.bincount(owners, _same(updates, got[owners]), places.size) > 0)
        # An element that no update reaches was only moved, and must keep its bits.
        touched = np.bincount(owners, minlength=places.size) > 0
        if reduction in ("max", "min"):
            return Leeway(touched & (got == expected), touched & np.isnan(expected))
        terms = bounds.Terms(
            np.concatenate([case.data.take(places), updates]),
            np.concatenate([np.arange(places.size), owners]),
            places.size,
        )
        if kind == "complex":
            return Leeway(touched & bounds.admits_complex(reduction, terms, expected, got))
        reach = bounds.reach(reduction, terms, expected)
        low, high = (np.where(touched, end, expected) for end in (reach.low, reach.high))
        return Leeway(touched & reach.admits(got), low=low, high=high)

    def _updates_at(self, case: Case, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The updates aimed at `places`, after the position in `places` of each one's target."""
        positions = np.full(case.data.size, -1, np.int32)
        positions[places] = np.arange(places.size)
        owners = positions[self.targets(case)]
        aimed = owners >= 0
        return owners[aimed], case.inputs["updates"].ravel()[aimed]


def most_repeats(slots: np.ndarray) -> int:
    """How often the commonest of some slots occurs."""
    if slots.max() > 16 * slots.size + 4096:  # a table of counts would be mostly zeros
        return int(np.unique_counts(slots).counts.max())
    return int(np.bincount(slots).max())


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    same = np.ones(a.size, bool)
    same[differences(a, b)] = False
    return same


def _average(output: np.ndarray, targets: np.ndarray, updates: np.ndarray) -> None:
    """Replace each addressed element by the mean of itself and its updates."""
    counts = np.bincount(targets, minlength=output.size)
    touched = counts > 0
    counts = counts[touched] + 1
    integer = output.dtype.kind in "iu"
    # Sums of 64-bit integers need Python's unbounded ones.
    exact = object if output.itemsize == 8 else np.int64
    sums = output.astype(exact if integer else np.result_type(output.dtype, np.float32))
    np.add.at(sums, targets, updates.astype(sums.dtype))
    divide = np.floor_divide if integer else np.divide
    output[touched] = divide(sums[touched], counts.astype(sums.dtype))
