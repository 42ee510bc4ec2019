"""Tile's cases and coverage plan."""

from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import edits, invalid
from ..generate.axes import Axis, Entry
from ..generate.common import RANK
from ..generate.draft import Draft
from .families.plain import flag
from .families.shaped import COLUMNS, COPIES, ROWS, Shaped


def _repeats(case: Case, axes: slice) -> bool:
    return bool((case.inputs["repeats"][axes] > 1).any())


TILES_LAST = flag("repeats_last", "the last axis repeated", lambda c: _repeats(c, np.s_[-1:]))
TILES_OTHERS = flag("repeats_others", "an earlier axis repeated", lambda c: _repeats(c, np.s_[:-1]))


class Tile(Shaped):
    name = "Tile"
    extents = (ROWS, COLUMNS, COPIES)
    modest = (ROWS,)
    per_axis = ("repeats",)
    own_features: ClassVar = (TILES_LAST, TILES_OTHERS)
    own_corruptions: ClassVar = {
        **invalid.of_a_list("repeats"),
        **invalid.miscounted("repeats"),
        **invalid.at_limits("repeats"),
        "negative repeats": edits.set_element("repeats", -1, -2),
        "repeats that wrap": invalid.relisted("repeats", lambda _: [2**32, 2**32]),
    }
    corruptible: ClassVar = {RANK: 2}

    def build(self, draft: Draft) -> Case:
        count = draft.choices.pick((1, 1, 2, 2, 3))
        shape, found = self.shapes(draft, draft.least(COPIES), {COPIES: count})
        repeats, axes = np.ones(len(shape), np.int64), draft.choices.shuffled(range(len(shape)))
        for turn, copies in enumerate(found[COPIES] if axes else ()):
            repeats[axes[turn % len(axes)]] *= copies
        return draft.finish({"input": draft.tensor(shape), "repeats": repeats})

    def axes(self, case: Case) -> list[Axis]:
        return [
            *super().axes(case),
            *(Entry(COPIES, {"repeats": at}) for at in range(case.data.ndim)),
        ]


SUBJECT = Tile()
