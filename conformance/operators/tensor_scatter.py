"""TensorScatter's cases and coverage plan."""

from typing import Any, ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.definition import axis_of
from ...reference.dtypes import DTYPES, differences
from ...reference.operators import operator_of
from .. import values
from ..draft import Draft
from ..invalid import widened
from ..subject import BOTH, RANKS, Axis, Crossing, Law, Run, Subject

MODES = ("linear", "circular")
# How far the furthest write goes. The last three need mode=circular.
REACHES = ("absent", "inside", "to the end", "wraps", "past the cache", "past 2^31")


def _writing_twice_changes_nothing(case: Case, run: Run) -> bool:
    once = run(case)
    return not differences(once, run(case.with_inputs(past_cache=once))).size


def _starts(draft: Draft, reach: str, batches: int, capacity: int, length: int) -> np.ndarray:
    room = capacity - length
    far = draft.random.choice([2**31, 2**32, 2**53, 2**62])
    low, high = {
        "inside": (0, room - 1),
        "to the end": (room, room),
        "wraps": (room + 1, capacity - 1),
        "past the cache": (capacity, 4 * capacity),
        "past 2^31": (far, far + capacity),
    }[reach]
    high = max(low, high)
    # Some samples stay near the start, so that they differ.
    starts = draft.rng.integers(low, high + 1, batches)
    starts[draft.rng.random(batches) < 0.5] //= 3
    starts[-1:] = draft.random.randint(low, high)
    return starts


class TensorScatter(Subject):
    name = "TensorScatter"
    extents = ("capacity", "batches", "heads", "length", "width")
    apart = ("capacity", "length")
    mode = "mode"
    features: ClassVar = {"reach": REACHES, "crowded": BOTH}
    crossings = (
        Crossing({"dtype": tuple(DTYPES), "mode": MODES, "values": values.STYLES}),
        Crossing(
            {"reach": REACHES, "mode": MODES, "constants": ("none", "all")},
            where=lambda reach, mode, _: mode == "circular" or reach in REACHES[:3],
        ),
        Crossing(
            {"rank": RANKS[1:], "axis_place": ("middle", "last"), "negative_axis": BOTH},
            where=lambda rank, place, _: rank > 2 or place == "last",
        ),
        # More samples than positions: a runtime that wraps every coordinate shows here.
        Crossing(
            {"crowded": (True,), "mode": MODES}, given={"batches": 7, "capacity": 3, "length": 2}
        ),
    )
    with_every_input: ClassVar = {"reach": "inside"}
    corruptible: ClassVar = {"rank": 3, "axis_place": "middle", "mode": "linear", "reach": "inside"}
    corruptions: ClassVar = {
        "batch as the axis": lambda case: case.with_attributes(axis=0),
        "update too wide": widened("update"),
        "update longer than the cache": lambda case: case.with_inputs(
            update=np.concatenate([case.data] * 2, axis=1)
        ),
        "too many write indices": widened("write_indices"),
    }
    laws: ClassVar = {"writing twice changes nothing": Law(_writing_twice_changes_nothing)}

    def draw(self, draft: Draft) -> Case:
        rank, axis, spelt = draft.axis("heads", "width", reserved=1)
        shapes = draft.extents(
            capacity=1, length=1, batches=1, heads=axis - 1, width=rank - axis - 1
        )
        (batches,), (capacity,), (length,) = (shapes[n] for n in ("batches", "capacity", "length"))
        reach = draft.pick(
            "reach", REACHES if draft.mode == "circular" else (*REACHES[:3], "inside")
        )
        if "reach" in draft.wanted:
            length = max(length, 2)
        length = length if capacity else 0
        # A large case gets no spare position: that could double it, past what a device can bind.
        capacity = max(capacity, length + (reach == "inside" and length > 0 and not draft.cliff))
        leading, width = (batches, *shapes["heads"]), shapes["width"]
        cache, update = draft.tensors((*leading, capacity, *width), (*leading, length, *width))
        inputs = {"past_cache": cache, "update": update}
        if reach != "absent":
            inputs["write_indices"] = _starts(draft, reach, batches, capacity, length)
        return draft.finish(inputs, axis=spelt, mode=draft.mode)

    def measure(self, case: Case) -> dict[str, Any]:
        capacity, length = (case.inputs[name].shape[axis_of(case)] for name in self.value_inputs)
        reach = "absent"
        if "write_indices" in case.inputs:
            start, room = case.inputs["write_indices"].max(initial=0), capacity - length
            limits = (room, room + 1, capacity, 2**31)
            reach = next((REACHES[n] for n, at in enumerate(limits, 1) if start < at), REACHES[-1])
        return {"reach": reach, "crowded": len(case.data) > capacity}

    def axes(self, case: Case) -> list[Axis]:
        axis = axis_of(case)
        starts = {"write_indices": 0} if "write_indices" in case.inputs else {}
        return [
            Axis("batches", {"past_cache": 0, "update": 0, **starts}),
            *(
                Axis("heads" if at < axis else "width", {"past_cache": at, "update": at})
                for at in range(1, case.data.ndim)
                if at != axis
            ),
            Axis("length", {"update": axis}),
            Axis("capacity", {"past_cache": axis}),
        ]

    def after_cut(self, cut: Case, axis: Axis, kept: np.ndarray) -> Case:
        """Pull linear writes back into a shorter cache."""
        allowed = operator_of(cut).index_range(cut)
        if allowed is None:
            return cut
        starts = np.minimum(cut.inputs["write_indices"], np.subtract(allowed.stop, 1))
        return cut.with_inputs(write_indices=starts)


SUBJECT = TensorScatter()
