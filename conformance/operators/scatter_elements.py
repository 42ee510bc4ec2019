"""ScatterElements' cases and coverage plan."""

from typing import Any, ClassVar

from ...reference.case import Case
from .. import scatters
from ..draft import Draft
from ..indexed import AXIS_CROSSING, lane_axes, lane_shapes, lanes, measure_lanes
from ..invalid import widened, with_extra_axis
from ..subject import BOTH, Axis, Crossing


class ScatterElements(scatters.Scatters):
    name = "ScatterElements"
    extents = ("dimension", "entries", "outer", "inner")
    apart = ("dimension", "entries")
    features: ClassVar = {"narrower": BOTH, "longer": BOTH}
    crossings = (
        *scatters.CROSSINGS,
        AXIS_CROSSING,
        Crossing({"narrower": BOTH, "reduction": scatters.REDUCTIONS}),
        Crossing(
            {"longer": (True,), "reduction": scatters.REDUCTIONS[1:]},
            given={"dimension": 3, "entries": 7, "duplicates": True},
        ),
    )
    contention: ClassVar = {
        "one row": {"dimension": 4, "entries": 2**12, "inner": 64, "rank": 2},
        "one element": {"dimension": 4, "entries": 2**18 + 3, "rank": 1},
        **scatters.crowds("entries"),
    }
    corruptible: ClassVar = {"rank": 2, "axis_place": "first", "narrower": False}
    corruptions: ClassVar = {
        "updates unlike indices": widened("updates", 0),
        "indices wider than data": lambda case: widened("updates")(widened("indices")(case)),
        "indices of a higher rank": lambda case: with_extra_axis("updates")(
            with_extra_axis("indices")(case)
        ),
    }

    def draw(self, draft: Draft) -> Case:
        pattern, duplicates = self.pattern(draft)
        axis, shapes = lane_shapes(draft)
        shapes["dimension"], _, chosen = self.line(
            draft, pattern, duplicates, shapes["dimension"], shapes["entries"]
        )
        shape, indices = lanes(draft, shapes, pattern, chosen)
        data, updates = self.operands(draft, chosen, shape, indices.shape)
        inputs = {"data": data, "indices": indices, "updates": updates}
        return draft.finish(inputs, axis=axis, reduction=draft.mode)

    def measure(self, case: Case) -> dict[str, Any]:
        return super().measure(case) | measure_lanes(case)

    def axes(self, case: Case) -> list[Axis]:
        return lane_axes(case, "updates")


SUBJECT = ScatterElements()
