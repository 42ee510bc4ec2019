"""ReverseSequence's cases and coverage plan."""

from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import edits, invalid
from ..generate.axes import Axis
from ..generate.choices import weights
from ..generate.common import INNER, RANK
from ..generate.draft import Draft
from ..generate.features import Extent, Feature
from ..generate.shapes import TOTAL
from .families.along import LENGTH
from .families.plain import Plain, attribute

BATCHES = Extent("batches")
TIME_AXIS = attribute("time_axis", (0, 1))
LENGTHS = Feature[str]("lengths", ("any", "whole", "nearly whole", "all alike", "some 0", "all 1"))


class _Time(Axis):
    def keep(self, case: Case, kept: np.ndarray) -> Case:
        lengths = np.searchsorted(kept, case.inputs["sequence_lens"]).astype(np.int64)
        return super().keep(case, kept).with_inputs(sequence_lens=lengths)

    def resize(self, case: Case, length: int) -> Case:
        lengths = case.inputs["sequence_lens"].clip(max=length)
        return super().resize(case, length).with_inputs(sequence_lens=lengths)


class ReverseSequence(Plain):
    name = "ReverseSequence"
    has_giants = False
    extents = (BATCHES, LENGTH, INNER)
    modest = (BATCHES, INNER)
    ranks = RANK.values[1:]
    own_features: ClassVar = (TIME_AXIS, LENGTHS)
    paths: ClassVar = (TIME_AXIS,)
    own_corruptions: ClassVar = {
        **invalid.of_a_list("sequence_lens"),
        **invalid.miscounted("sequence_lens"),
        **invalid.at_limits("sequence_lens"),
        **{
            f"a length of {n}": edits.set_element("sequence_lens", -1, n)
            for n in (-1, 4, 2**32 + 1)
        },
        "one axis for both": lambda case: case.with_attributes(time_axis=0, batch_axis=0),
        "time_axis of 2": edits.set_attribute("time_axis", 2),
        "batch_axis of -1": edits.set_attribute("batch_axis", -1),
        "input of rank 1": invalid.without_an_axis("input"),
    }
    corruptible: ClassVar = {RANK: 2, LENGTH: 3}
    with_a_default: ClassVar = {TIME_AXIS: 0}

    def build(self, draft: Draft) -> Case:
        rank = draft.rank(2 if draft.size == TOTAL else 2 + draft.least(INNER))
        found = draft.extents({BATCHES: 1, LENGTH: 1, INNER: rank - 2})
        (count,), (length,), time = found[BATCHES], found[LENGTH], draft.pick(TIME_AXIS)
        lengths = _lengths(draft, count, length)
        data = draft.tensor((*((count, length) if time else (length, count)), *found[INNER]))
        return draft.finish(
            {"input": data, "sequence_lens": lengths}, time_axis=time, batch_axis=1 - time
        )

    def axes(self, case: Case) -> list[Axis]:
        time = case.attribute("time_axis")
        return [
            Axis(BATCHES, {"input": 1 - time, "sequence_lens": 0}),
            _Time(LENGTH, {"input": time}),
            *(Axis(INNER, {"input": at}) for at in range(2, case.data.ndim)),
        ]


def _lengths(draft: Draft, count: int, longest: int) -> np.ndarray:
    kinds = LENGTHS.values[:3] if draft.cliff else (*weights({"any": 6}), *LENGTHS.values)
    kind = draft.pick(LENGTHS, kinds)
    spread = {"whole": 1, "nearly whole": min(longest, 3)}.get(kind, longest)
    lengths = longest - draft.choices.slots(count, max(spread, 1))
    if kind in ("all alike", "all 1"):
        lengths[:] = lengths[:1] if kind == "all alike" else min(longest, 1)
    elif kind == "some 0" and count:
        lengths[draft.choices.flags(count)] = 0
    return lengths


SUBJECT = ReverseSequence()
