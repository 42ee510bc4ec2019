"""TopK's cases and coverage plan."""

from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.definition import axis_of
from ..generate import edits, invalid
from ..generate.axes import Axis
from ..generate.draft import Draft
from ..generate.features import Feature
from ..generate.outline import mode_feature
from ..generate.shapes import HUGE
from .families.along import LENGTH, Lengthwise
from .families.ordered import ARRANGEMENT, TIES, Ordered
from .families.plain import attribute

SORTED = attribute("sorted", (1, 0))
COUNT = Feature[str]("k", ("few", "one", "any", "all but one", "all"))


class _Candidates(Lengthwise):
    def keep(self, case: Case, kept: np.ndarray) -> Case:
        return super().keep(case, kept).with_inputs(K=case.inputs["K"].clip(max=kept.size))


class TopK(Ordered):
    name = "TopK"
    mode = mode_feature("largest", (1, 0))
    never_empty = (LENGTH,)
    own_features: ClassVar = (SORTED, COUNT, ARRANGEMENT, TIES)
    paths: ClassVar = (SORTED, COUNT, ARRANGEMENT)
    own_corruptions: ClassVar = {
        **invalid.of_a_list("K"),
        **invalid.miscounted("K"),
        **invalid.at_limits("K"),
        **{f"K of {n}": edits.set_element("K", 0, n) for n in (-1, 0, 4, 2**32 + 1)},
    }
    corruptible: ClassVar = {LENGTH: 3}
    permitted: ClassVar = {**Ordered.permitted, SORTED: 1}

    def build(self, draft: Draft) -> Case:
        lanes, choices = self.lanes(draft), draft.choices
        counts = {
            "few": choices.between(2, 5),
            "one": 1,
            "any": choices.between(1, lanes.length),
            "all but one": lanes.length - 1,
            "all": lanes.length,
        }
        kinds = ("few", "one") if draft.cliff >= HUGE else ("few", "any", *counts)
        count = counts[draft.pick(COUNT, kinds)]
        inputs = {
            "X": self.arranged(draft, lanes, "rising" if draft.mode else "falling"),
            "K": np.array([np.clip(count, 1, lanes.length)], np.int64),
        }
        is_sorted = draft.pick(SORTED, (1, 1, 0))
        return draft.finish(
            inputs, outputs=2, axis=lanes.spelt, largest=draft.mode, sorted=is_sorted
        )

    def axes(self, case: Case) -> list[Axis]:
        return [*super().axes(case)[:-1], _Candidates(LENGTH, {"X": axis_of(case)})]


SUBJECT = TopK()
