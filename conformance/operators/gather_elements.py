"""GatherElements' cases and coverage plan."""

from typing import Any, ClassVar

from ...reference.case import Case
from ..draft import Draft
from ..indexed import AXIS_CROSSING, Gathers, lane_axes, lane_shapes, lanes, measure_lanes
from ..invalid import widened, with_extra_axis
from ..subject import BOTH, Axis, Crossing


class GatherElements(Gathers):
    name = "GatherElements"
    extents = ("dimension", "entries", "outer", "inner")
    apart = ("dimension", "entries")
    features: ClassVar = {"narrower": BOTH, "longer": BOTH}
    crossings = (
        *Gathers.crossings,
        AXIS_CROSSING,
        Crossing(
            {"longer": (True,), "narrower": BOTH},
            given={"dimension": 3, "entries": 7, "pattern": "uniform"},
        ),
    )
    corruptible: ClassVar = {"rank": 2, "axis_place": "first", "narrower": False}
    corruptions: ClassVar = {
        "indices wider than data": widened("indices"),
        "indices of a higher rank": with_extra_axis("indices"),
    }

    def draw(self, draft: Draft) -> Case:
        axis, shapes = lane_shapes(draft)
        pattern, shapes["dimension"], _, chosen = self.line(
            draft, shapes["dimension"], shapes["entries"]
        )
        shape, indices = lanes(draft, shapes, pattern, chosen)
        return draft.finish({"data": draft.tensor(shape), "indices": indices}, axis=axis)

    def measure(self, case: Case) -> dict[str, Any]:
        return super().measure(case) | measure_lanes(case)

    def axes(self, case: Case) -> list[Axis]:
        return lane_axes(case)


SUBJECT = GatherElements()
