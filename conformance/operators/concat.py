"""Concat's cases and coverage plan."""

from typing import ClassVar

from ...reference.case import Case
from ...reference.definition import axis_of
from ..generate import invalid
from ..generate.axes import Axis
from ..generate.common import AXIS_PLACE, EVERY_AXIS, INNER, OUTER, PARTS, RANK, axes_around
from ..generate.draft import Draft
from ..generate.features import BOTH, Crossing, Extent, Feature, cross
from ..generate.subject import Subject


def _lengths(case: Case) -> dict[str, int]:
    return {name: tensor.shape[axis_of(case)] for name, tensor in case.inputs.items()}


LENGTH = Extent("length")  # of the longest input, along the axis
EMPTY_PART = Feature(
    "empty_part", BOTH, lambda case: 0 in _lengths(case).values(), "an empty part", odd=[True]
)


class Concat(Subject):
    name = "Concat"
    extents = (LENGTH, OUTER, INNER)
    own_features: ClassVar = (EMPTY_PART,)
    own_corruptions: ClassVar = {
        "inputs of two types": invalid.retyped("inputs_1"),
        "last input too wide": invalid.widened("inputs_1"),
        "last input too narrow": invalid.widened("inputs_0"),
        "last input of a higher rank": invalid.with_extra_axis("inputs_1"),
        "last input of a lower rank": invalid.without_an_axis("inputs_1"),
    }
    corruptible: ClassVar = {RANK: 2, AXIS_PLACE: "first", PARTS: 2, EMPTY_PART: False}
    with_every_input: ClassVar = {PARTS: 3}

    def crossings(self) -> list[Crossing]:
        return [EVERY_AXIS, cross((PARTS, PARTS.values[1:]), EMPTY_PART, AXIS_PLACE)]

    def build(self, draft: Draft) -> Case:
        rank, axis, spelt = draft.axis()
        shapes = draft.extents({LENGTH: 1, OUTER: axis, INNER: rank - axis - 1})
        has_empty = draft.pick(EMPTY_PART, (False, False, True) if draft.is_free else [False])
        count = draft.parts(2 if has_empty else 1)
        lengths = draft.part_lengths(shapes[LENGTH][0], count, has_empty=has_empty)
        tensors = draft.tensors(*((*shapes[OUTER], length, *shapes[INNER]) for length in lengths))
        return draft.finish({f"inputs_{n}": each for n, each in enumerate(tensors)}, axis=spelt)

    def axes(self, case: Case) -> list[Axis]:
        lengths, axis = _lengths(case), axis_of(case)
        longest = max(lengths, key=lengths.__getitem__)
        along = [Axis(LENGTH if name == longest else None, {name: axis}) for name in lengths]
        return [*axes_around(case, lengths), *along]


SUBJECT = Concat()
