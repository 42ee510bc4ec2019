"""Slice: keep evenly spaced positions along some axes."""

from typing import NamedTuple

import numpy as np

from ..case import Case
from ..definition import Mover, distinct_axes, integers, require


class Slice(Mover):
    name = "Slice"
    versions = (11, 13)
    rule = (
        "A negative start or end has the axis's length added. Both are then clamped to [0, length] "
        "or, under a negative step, start to [0, length - 1] and end to [-1, length - 1]."
    )

    def check(self, case: Case) -> None:
        cuts_of(case)

    def compute(self, case: Case) -> np.ndarray:
        window = [slice(None)] * case.data.ndim
        for cut in cuts_of(case):
            kept = cut.positions
            window[cut.axis] = slice(kept.start, kept.stop if kept.stop >= 0 else None, kept.step)
        return case.data[tuple(window)]

    def settled_from(self, case: Case) -> int:
        return 13 if _starts_before_going_back(case) else 0

    def forbidden(self, case: Case) -> str | None:
        if not case.inputs["starts"].size:
            return "ONNX does not say that the list of axes can be empty."
        if "axes" not in case.inputs and case.inputs["starts"].size < case.data.ndim:
            return (
                "Without axes, ONNX expects a start for every axis; onnx.reference cuts the first."
            )
        if case.opset < self.settled_from(case):
            return "Before opset 13, ONNX does not say how a start before the axis is clamped."
        return None

    def for_reference(self, case: Case) -> Case | None:
        return None if _starts_before_going_back(case) else case  # it keeps nothing, as NumPy does


class Cut(NamedTuple):
    axis: int
    length: int
    start: int
    end: int
    step: int

    @property
    def positions(self) -> range:
        start, end = (n + self.length if n < 0 else n for n in (self.start, self.end))
        low, high = (0, self.length) if self.step > 0 else (-1, self.length - 1)
        return range(min(max(start, 0), high), min(max(end, low), high), self.step)


def cuts_of(case: Case) -> list[Cut]:
    count, shape = case.inputs["starts"].size, case.data.shape
    lists = {"starts": [], "ends": [], "axes": list(range(count)), "steps": [1] * count}
    for name in lists:
        if (given := integers(case, name)) is not None:
            require(len(given) == count, f"{name} has {len(given)} entries for {count} starts")
            lists[name] = given
    require(0 not in lists["steps"], "a step cannot be 0")
    axes = distinct_axes(lists.pop("axes"), len(shape))
    return [
        Cut(axis, shape[axis], *rest) for axis, *rest in zip(axes, *lists.values(), strict=True)
    ]


def _starts_before_going_back(case: Case) -> bool:
    return any(cut.step < 0 and cut.start < -cut.length < 0 for cut in cuts_of(case))


OPERATOR = Slice()
