"""Gather's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

from ...reference.case import Case
from ...reference.definition import axis_of
from ..generate.axes import Axis
from ..generate.common import AXIS_PLACE, EVERY_AXIS, FIRST_AXIS, INNER, OUTER, RANK, axes_around
from ..generate.draft import Draft
from ..generate.features import Crossing, cross
from .families.indexed import (
    DIMENSION,
    INDEX_RANK,
    NEGATIVE_INDEX,
    PATTERN,
    PATTERN_WEIGHTS,
    Addressed,
    Indexed,
)
from .families.lanes import ENTRIES


class Gather(Indexed):
    name = "Gather"
    extents = (DIMENSION, ENTRIES, OUTER, INNER)
    apart = (DIMENSION, ENTRIES)
    corruptible: ClassVar = {RANK: 2, INDEX_RANK: 1}
    with_a_default = FIRST_AXIS

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield EVERY_AXIS
        yield cross(INDEX_RANK, AXIS_PLACE)
        yield cross((INDEX_RANK, [0]), (RANK, [1, 2]), NEGATIVE_INDEX)

    def build(self, draft: Draft) -> Case:
        rank, axis, spelt = draft.axis()
        index_ranks = (0, 1, 1, 1, 2, 2, 3) if draft.is_free else (1, 1, 1, 2, 2, 3)
        own = draft.pick(INDEX_RANK, index_ranks)
        shapes = draft.extents({DIMENSION: 1, ENTRIES: own, OUTER: axis, INNER: rank - axis - 1})
        pattern = draft.pick(PATTERN, PATTERN_WEIGHTS)
        (size,), entries, chosen = self.line(draft, pattern, shapes[DIMENSION], shapes[ENTRIES])
        inputs = {
            "data": draft.tensor((*shapes[OUTER], size, *shapes[INNER])),
            "indices": self.spell(draft, chosen.reshape(entries), size, pattern),
        }
        return draft.finish(inputs, axis=spelt)

    def axes(self, case: Case) -> list[Axis]:
        return [
            *(Axis(ENTRIES, {"indices": at}) for at in range(case.inputs["indices"].ndim)),
            *axes_around(case, ["data"]),
            Addressed(DIMENSION, {"data": axis_of(case)}),
        ]


SUBJECT = Gather()
