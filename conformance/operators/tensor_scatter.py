"""TensorScatter's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.definition import axis_of
from ...reference.dtypes import differences
from ...reference.operators import operator_of
from ..generate import fillings, invalid
from ..generate.axes import Axis
from ..generate.common import AXIS_PLACE, BLANK_INPUT, CONSTANTS, NEGATIVE_AXIS, RANK
from ..generate.draft import Draft
from ..generate.features import BOTH, Crossing, Extent, Feature, cross
from ..generate.outline import mode_feature
from ..generate.subject import Compute, Law, Subject


def _reach(case: Case) -> str:
    if "write_indices" not in case.inputs:
        return "absent"
    capacity, length = (case.inputs[name].shape[axis_of(case)] for name in ("past_cache", "update"))
    start, room = case.inputs["write_indices"].max(initial=0), capacity - length
    ends = {"inside": room, "to the end": room + 1, "wraps": capacity, "past the cache": 2**31}
    return next((name for name, end in ends.items() if start < end), "past 2^31")


CAPACITY, BATCHES, HEADS, LENGTH, WIDTH = map(
    Extent, ("capacity", "batches", "heads", "length", "width")
)
MODE = mode_feature("mode", ("linear", "circular"))
_LINEAR_REACHES = ("absent", "inside", "to the end")
_CIRCULAR_REACHES = ("wraps", "past the cache", "past 2^31")
# How far the furthest write goes.
REACH = Feature[str](
    "reach",
    _LINEAR_REACHES + _CIRCULAR_REACHES,
    _reach,
    implies={reach: {MODE: "circular"} for reach in _CIRCULAR_REACHES},
)
CROWDED = Feature(
    "crowded",
    BOTH,
    lambda case: len(case.data) > case.data.shape[axis_of(case)],
    phrase="more samples than positions",
    # A runtime that wraps every coordinate shows where there are.
    implies={True: {BATCHES: 7, CAPACITY: 3, LENGTH: 2}, False: {BATCHES: 2, CAPACITY: 3}},
)


class _Capacity(Axis):
    def keep(self, case: Case, kept: np.ndarray) -> Case:
        """Pull linear writes back into a shorter cache."""
        cut = super().keep(case, kept)
        allowed = operator_of(cut).index_range(cut)
        if allowed is None:
            return cut
        starts = np.minimum(cut.inputs["write_indices"], np.subtract(allowed.stop, 1))
        return cut.with_inputs(write_indices=starts)


def _writing_twice_changes_nothing(case: Case, compute: Compute) -> bool:
    once = compute(case)
    return not differences(once, compute(case.with_inputs(past_cache=once))).size


def _starts(draft: Draft, reach: str, batches: int, capacity: int, length: int) -> np.ndarray:
    room = capacity - length
    far = draft.choices.pick([2**31, 2**32, 2**53, 2**62, 2**63 - 1 - capacity])
    low, high = {
        "inside": (0, room - 1),
        "to the end": (room, room),
        "wraps": (room + 1, capacity - 1),
        "past the cache": (capacity, 4 * capacity),
        "past 2^31": (far, far + capacity),
    }[reach]
    starts = low + draft.choices.slots(batches, max(high - low, 0) + 1)
    if batches > 1:  # some samples stay near the start, so that they differ
        starts[:-1][draft.choices.flags(batches - 1)] //= 3
    return starts


class TensorScatter(Subject):
    name = "TensorScatter"
    extents = (CAPACITY, BATCHES, HEADS, LENGTH, WIDTH)
    apart = (CAPACITY, LENGTH)
    mode = MODE
    ranks = RANK.values[1:]
    own_features: ClassVar = (REACH, CROWDED)
    own_fillings: ClassVar = fillings.at_limits("write_indices", ["highest"])
    own_corruptions: ClassVar = {
        **invalid.out_of_range("write_indices"),
        "batch as the axis": lambda case: case.with_attributes(axis=0),
        "update too wide": invalid.widened("update"),
        "update too narrow": invalid.widened("past_cache"),
        "update of a higher rank": invalid.with_extra_axis("update"),
        "update of a lower rank": invalid.without_an_axis("update"),
        "update longer than the cache": lambda case: case.with_inputs(
            update=np.concatenate([case.data] * 2, axis=1)
        ),
        "too many write indices": invalid.widened("write_indices"),
        "too few write indices": invalid.widened("past_cache", "update", axis=0),
        "too many samples in update": invalid.widened("update", axis=0),
        "too few samples in update": invalid.widened("past_cache", "write_indices", axis=0),
    }
    with_every_input: ClassVar = {REACH: "inside"}
    corruptible: ClassVar = {RANK: 3, AXIS_PLACE: "middle", MODE: "linear", REACH: "inside"}
    laws: ClassVar = {"writing twice changes nothing": Law(_writing_twice_changes_nothing)}

    def crossings(self) -> Iterator[Crossing]:
        yield cross(
            REACH,
            MODE,
            (CONSTANTS, ("none", "all")),
            where=lambda reach, mode, _: mode == "circular" or reach in _LINEAR_REACHES,
        )
        yield cross(
            (RANK, RANK.values[1:]),
            (AXIS_PLACE, ("middle", "last")),
            NEGATIVE_AXIS,
            where=lambda rank, place, _: rank > 2 or place == "last",
        )
        yield cross((CROWDED, [True]), MODE)
        yield cross(BLANK_INPUT, given={REACH: "absent"})
        limit = (self.filling, tuple(self.own_fillings))
        yield cross(limit, (CONSTANTS, ("none", "all")), given={MODE: "circular", REACH: "wraps"})

    def build(self, draft: Draft) -> Case:
        rank, axis, spelt = draft.axis(HEADS, WIDTH, reserved=1)
        ranks = {CAPACITY: 1, LENGTH: 1, BATCHES: 1, HEADS: axis - 1, WIDTH: rank - axis - 1}
        shapes = draft.extents(ranks)
        (batches,), (capacity,), (length,) = shapes[BATCHES], shapes[CAPACITY], shapes[LENGTH]
        is_circular = draft.mode == "circular"
        reaches = REACH.values if is_circular else (*_LINEAR_REACHES, "inside")
        reach = draft.pick(REACH, ("absent",) if draft.pins.get(BLANK_INPUT) else reaches)
        if REACH in draft.pins and LENGTH not in draft.pins and not draft.is_tiny:
            length = max(length, 2)
        length = length if capacity else 0
        # A large case gets no spare position: that could double it, past what a device can bind.
        spare = 1 if reach == "inside" and length and not draft.cliff else 0
        if CAPACITY in draft.pins and draft.pins.keys().isdisjoint((LENGTH, REACH)):
            length, spare = min(length, capacity), 0
        capacity = max(capacity, length + spare)
        leading, width = (batches, *shapes[HEADS]), shapes[WIDTH]
        cache, update = draft.tensors((*leading, capacity, *width), (*leading, length, *width))
        inputs = {"past_cache": cache, "update": update}
        if reach != "absent":
            inputs["write_indices"] = _starts(draft, reach, batches, capacity, length)
        return draft.finish(inputs, axis=spelt, mode=draft.mode)

    def axes(self, case: Case) -> list[Axis]:
        axis = axis_of(case)
        starts = {"write_indices": 0} if "write_indices" in case.inputs else {}
        return [
            Axis(BATCHES, {"past_cache": 0, "update": 0, **starts}),
            *(
                Axis(HEADS if at < axis else WIDTH, {"past_cache": at, "update": at})
                for at in range(1, case.data.ndim)
                if at != axis
            ),
            Axis(LENGTH, {"update": axis}),
            _Capacity(CAPACITY, {"past_cache": axis}),
        ]


SUBJECT = TensorScatter()
