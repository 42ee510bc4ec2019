"""ScatterElements' cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

from ...reference.case import Case
from ..generate import invalid
from ..generate.axes import Axis
from ..generate.common import EVERY_AXIS, FIRST_AXIS, INNER, OUTER, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, cross
from .families import lanes
from .families.indexed import DIMENSION
from .families.lanes import ENTRIES, LONGER, NARROWER
from .families.scatters import DUPLICATES, REDUCTION, Scatters


class ScatterElements(Scatters):
    name = "ScatterElements"
    extents = (DIMENSION, ENTRIES, OUTER, INNER)
    apart = (DIMENSION, ENTRIES)
    own_features: ClassVar = (*Scatters.own_features, NARROWER, LONGER)
    own_corruptions: ClassVar = {
        **Scatters.own_corruptions,
        **lanes.corruptions("indices", "updates"),
        "updates unlike indices": invalid.widened("updates", axis=0),
        "too few updates": invalid.widened("indices", axis=0),
        "updates of a higher rank": invalid.with_extra_axis("updates"),
        "updates of a lower rank": invalid.without_an_axis("updates"),
    }
    corruptible = lanes.CORRUPTIBLE
    with_a_default = FIRST_AXIS
    hot_spots: ClassVar = {
        "one row": {DIMENSION: 4, ENTRIES: 2**12, INNER: 64, RANK: 2},
        "one element": {DIMENSION: 4, ENTRIES: 2**18 + 3, RANK: 1},
    }

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield EVERY_AXIS
        yield cross(NARROWER, REDUCTION)
        yield cross((LONGER, [True]), (REDUCTION, REDUCTION.values[1:]), given={DUPLICATES: True})

    def build(self, draft: Draft) -> Case:
        pattern, duplicates = self.pattern(draft)
        axis, shapes = lanes.lane_shapes(draft)
        (size,), _, chosen = self.hits(
            draft, pattern, duplicates, shapes[DIMENSION], shapes[ENTRIES]
        )
        shape, positions = lanes.lanes(draft, shapes, size, pattern, chosen)
        data, updates = self.operands(draft, chosen, shape, positions.shape)
        indices = self.spell(draft, positions, size, pattern)
        inputs = {"data": data, "indices": indices, "updates": updates}
        return draft.finish(inputs, axis=axis, reduction=draft.mode)

    def axes(self, case: Case) -> list[Axis]:
        return lanes.lane_axes(case, "updates")


SUBJECT = ScatterElements()
