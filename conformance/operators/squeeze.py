"""Squeeze's cases and coverage plan."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from ...reference.case import Case
from ...reference.operators import operator_of
from ..generate import invalid
from ..generate.common import BLANK_INPUT, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, cross
from ..generate.outline import OpsetsWith, from_opset
from .families.axis_lists import AxisList
from .families.plain import flag, some
from .families.shaped import COLUMNS, ROWS, Shaped, with_ones

AXES = AxisList(("input", "attribute", "absent"))
KEEPS_A_ONE = flag(
    "keeps_a_one", "an axis of 1 that stays", lambda c: 1 in (operator_of(c).output_shape(c) or ())
)


class Squeeze(Shaped):
    name = "Squeeze"
    modest = (ROWS,)
    own_features: ClassVar = (*AXES.features, KEEPS_A_ONE)
    own_corruptions: ClassVar = {
        **AXES.corruptions(),
        **{
            f"an axis of length 3 ({form})": invalid.Corruption(
                invalid.relisted("axes", lambda axes: [*axes, -1]), {AXES.form: form, COLUMNS: 3}
            )
            for form in AXES.form.values[:2]
        },
    }
    with_every_input: ClassVar = {AXES.form: "input"}
    corruptible: ClassVar = {RANK: 2}

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        forms = {"input": from_opset(13), "attribute": range(11, 13)}
        return {AXES.form: forms, BLANK_INPUT: {True: from_opset(13)}}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross((AXES.form, AXES.form.values[:2]), AXES.negative, AXES.unsorted)
        yield cross(BLANK_INPUT, given={AXES.form: "absent"})

    def build(self, draft: Draft) -> Case:
        shape, ones = with_ones(draft, self.shape(draft), 4)
        form = AXES.pick_form(
            draft, ("input", "input", "attribute", "absent") if ones else ["absent"]
        )
        listed = ones if draft.choices.one_in(2) else some(draft, ones, 3)
        if draft.is_free and draft.choices.one_in(30):
            listed = []
        inputs, attributes = AXES.spell(draft, form, listed, len(shape))
        return draft.finish({"data": draft.tensor(tuple(shape)), **inputs}, **attributes)


SUBJECT = Squeeze()
