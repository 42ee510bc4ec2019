"""Unsqueeze's cases and coverage plan."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from ...reference.case import Case
from ...reference.definition import integers
from ..generate import edits
from ..generate.draft import Draft
from ..generate.features import Crossing, cross
from ..generate.outline import OpsetsWith, from_opset
from .families.axis_lists import AxisList
from .families.shaped import ROWS, Shaped, renumbered

AXES = AxisList(("input", "attribute"), adds=True)


class Unsqueeze(Shaped):
    name = "Unsqueeze"
    modest = (ROWS,)
    own_features: ClassVar = AXES.features
    own_corruptions: ClassVar = AXES.corruptions()
    with_every_input: ClassVar = {AXES.form: "input"}

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        return {AXES.form: {"input": from_opset(13), "attribute": range(11, 13)}}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(*AXES.features)

    def build(self, draft: Draft) -> Case:
        shape, counts = self.shape(draft), (1, 1, 2, 2, 3, 4)
        rank = len(shape) + draft.choices.pick((*counts * 4, 0) if draft.is_free else counts)
        listed = draft.choices.shuffled(range(rank))[: rank - len(shape)]
        form = AXES.pick_form(draft, ("input", "input", "attribute"))
        inputs, attributes = AXES.spell(draft, form, listed, rank)
        return draft.finish({"data": draft.tensor(shape), **inputs}, **attributes)

    def without_axis(self, case: Case, at: int) -> Case:
        listed = integers(case, "axes") or []
        rank = case.data.ndim + len(listed)
        old = [axis for axis in range(rank) if axis not in listed and axis - rank not in listed]
        return edits.with_integers(case, "axes", renumbered(listed, old[at], rank))


SUBJECT = Unsqueeze()
