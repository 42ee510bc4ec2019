"""Compress's cases and coverage plan."""

from math import prod
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.definition import axis_of
from ..generate import invalid
from ..generate.axes import Axis
from ..generate.draft import Draft
from .families.along import FLATTENED, LENGTH, Along, Lengthwise
from .families.plain import MASK, flag, mask


def _room(case: Case) -> int:
    return case.data.shape[axis_of(case)] if "axis" in case.attributes else case.data.size


SHORT = flag(
    "short_condition", "a short condition", lambda c: c.inputs["condition"].size < _room(c)
)


class Compress(Along):
    name = "Compress"
    has_giants = False
    own_features: ClassVar = (FLATTENED, SHORT, MASK)
    paths: ClassVar = (FLATTENED, SHORT)
    own_corruptions: ClassVar = {
        **invalid.of_a_list("condition"),
        "condition too long": lambda case: case.with_inputs(
            condition=np.ones(_room(case) + 3, bool)
        ),
        "input of rank 0": invalid.scalar("input"),
    }
    corruptible: ClassVar = {SHORT: False}
    revealing: ClassVar = {SHORT: False}

    def build(self, draft: Draft) -> Case:
        lanes = self.lanes(draft)
        length = prod(lanes.shape) if lanes.spelt is None else lanes.length
        if length and draft.pick(SHORT, (False, False, length > 1)):
            length -= draft.choices.between(1, min(max(length - 1, 1), 9))
        inputs = {"input": draft.tensor(lanes.shape), "condition": mask(draft, (length,))}
        return draft.finish(inputs, axis=lanes.spelt)

    def axes(self, case: Case) -> list[Axis]:
        *others, along = super().axes(case)
        if "axis" in case.attributes or case.data.ndim == 1:
            along = Lengthwise(LENGTH, {**along.members, "condition": 0})
        return [Lengthwise(None, {"condition": 0}), *others, along]


SUBJECT = Compress()
