"""GatherElements' cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

from ...reference.case import Case
from ..generate.axes import Axis
from ..generate.common import EVERY_AXIS, FIRST_AXIS, INNER, OUTER
from ..generate.draft import Draft
from ..generate.features import Crossing, cross
from .families import lanes
from .families.indexed import DIMENSION, PATTERN, PATTERN_WEIGHTS, Indexed
from .families.lanes import ENTRIES, LONGER, NARROWER


class GatherElements(Indexed):
    name = "GatherElements"
    extents = (DIMENSION, ENTRIES, OUTER, INNER)
    apart = (DIMENSION, ENTRIES)
    own_features: ClassVar = (*Indexed.own_features, NARROWER, LONGER)
    own_corruptions: ClassVar = {**Indexed.own_corruptions, **lanes.corruptions("indices")}
    corruptible = lanes.CORRUPTIBLE
    with_a_default = FIRST_AXIS

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield EVERY_AXIS
        yield cross(LONGER, NARROWER, given={PATTERN: "uniform"})

    def build(self, draft: Draft) -> Case:
        axis, shapes = lanes.lane_shapes(draft)
        pattern = draft.pick(PATTERN, PATTERN_WEIGHTS)
        (size,), _, chosen = self.line(draft, pattern, shapes[DIMENSION], shapes[ENTRIES])
        shape, positions = lanes.lanes(draft, shapes, size, pattern, chosen)
        indices = self.spell(draft, positions, size, pattern)
        return draft.finish({"data": draft.tensor(shape), "indices": indices}, axis=axis)

    def axes(self, case: Case) -> list[Axis]:
        return lanes.lane_axes(case)


SUBJECT = GatherElements()
