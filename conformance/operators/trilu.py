"""Trilu's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import fillings, invalid
from ..generate.axes import Axis
from ..generate.choices import Choices
from ..generate.common import BLANK_INPUT, CONSTANTS, RANK, VALUES
from ..generate.draft import Draft
from ..generate.features import Crossing, Extent, Feature, Pins, cross, kinds_of_case
from ..generate.outline import mode_feature
from ..generate.shapes import HUGE, TOTAL
from ..generate.subject import Compute, Law, Subject

_INT64 = np.iinfo(np.int64)


def _region(case: Case) -> str:
    if "k" not in case.inputs:
        return "absent"
    k, (rows, columns) = int(case.inputs["k"]), case.data.shape[-2:]
    if not k:
        return "zero"
    sign, edge = ("+", columns) if k > 0 else ("-", rows)
    starts = {"2^63": 2**62, "2^31": max(2**30, edge + 1), "beyond": edge + 1, "edge": edge}
    return sign + next((name for name, start in starts.items() if abs(k) >= start), "inside")


def _aspect(case: Case) -> str:
    rows, columns = case.data.shape[-2:]
    if rows == columns:
        return "square"
    return "tall" if rows > columns else "wide"


BATCHES, ROWS, COLUMNS = map(Extent, ("batches", "rows", "columns"))
UPPER = mode_feature("upper", (1, 0))
ASPECT = Feature[str]("aspect", ("square", "tall", "wide"), _aspect)
# Where the diagonal lies: inside the matrix, on the first diagonal outside, or ever further out.
_DISTANCES = ("inside", "edge", "beyond", "2^31", "2^63")
K = Feature[str]("k", ("absent", "zero", *(s + far for far in _DISTANCES for s in "+-")), _region)
_NEAR_REGIONS = ("absent", "zero", "+inside", "-inside", "+inside", "-inside")
_REGION_WEIGHTS = (*_NEAR_REGIONS, *["+inside", "-inside"] * 3, *K.values)
# A place worked out in float32 is off only past 2^24, and that shows only beside the diagonal.
_LAYOUT = kinds_of_case(
    "layout",
    {
        "many small matrices": {BATCHES: 2**24 // 15 + 999, ROWS: 3, COLUMNS: 5, K: "zero"},
        "one tall matrix": {ROWS: 2**24 // 7 + 999, COLUMNS: 7, RANK: 2},
    },
)


def _offset(choices: Choices, region: str, rows: int, columns: int) -> int:
    if region == "zero":
        return 0
    sign, edge = (1, columns) if region[0] == "+" else (-1, rows)
    inside = choices.between(1, max(1, edge - 1))
    # A runtime that cuts k to fewer bits finds these inside the matrix, or on its other side.
    nearby = choices.between(-min(rows, 9), min(columns, 9))
    sizes = {
        "inside": [1, inside, inside, max(1, edge - 1)],
        "edge": [edge],
        "beyond": [edge + 1, edge + inside + 1, *(max(edge + 1, 2**n + nearby) for n in (8, 16))],
        "2^31": [2**31 - 1, 2**31, 2**31 + nearby, 2**32 + nearby, 2**32 + nearby, 2**40 + nearby],
        "2^63": [2**63, 2**63, 2**63 - abs(nearby) - 1, 2**62 + 2**32 + nearby],
    }
    return min(sign * choices.pick(sizes[region[1:]]), _INT64.max)


def _far_offset(rows: int, columns: int) -> int:
    """A diagonal through the last elements, whose coordinates and places are the largest."""
    if min(rows, columns) > 1:
        return columns - rows
    # Floats round 4n + 1 down, so one that holds a coordinate crosses the diagonal.
    k = (max(rows, columns) - 2) // 4 * 4 + 1
    return k if columns > rows else -k


class _Side(Axis):
    def keep(self, case: Case, kept: np.ndarray) -> Case:
        """Keep the diagonal on the same elements when leading rows or columns go."""
        cut = super().keep(case, kept)
        if not kept.size or not kept[0]:
            return cut
        k = int(cut.inputs.get("k", 0)) + (int(kept[0]) if self.extent is ROWS else -int(kept[0]))
        offset = np.array(min(max(k, _INT64.min), _INT64.max), np.int64)
        return cut.replace(inputs={"input": cut.data, "k": offset}, blank=False)


def _triangles_partition(case: Case, compute: Compute) -> bool:
    upper = compute(case.with_attributes(upper=1))
    lower = compute(case.with_attributes(upper=0).with_inputs(k=np.array(case.inputs["k"] - 1)))
    # No value of the case is zero, so each element must be in exactly one of the two.
    return np.array_equal(upper + lower, case.data) and not np.logical_and(upper, lower).any()


class Trilu(Subject):
    name = "Trilu"
    extents = (BATCHES, ROWS, COLUMNS)
    mode = UPPER
    ranks = RANK.values[1:]
    own_features: ClassVar = (K, ASPECT)
    own_fillings: ClassVar = fillings.at_limits("k")
    own_corruptions: ClassVar = {
        "input of rank 1": invalid.without_an_axis("input"),
        "two values of k": invalid.with_extra_axis("k"),
        "no value of k": lambda case: case.with_inputs(k=np.zeros(0, np.int64)),
    }
    with_every_input: ClassVar = {K: "+inside"}
    revealing: ClassVar = {K: "absent"}
    corruptible: ClassVar = {RANK: 2, K: "+inside"}
    laws: ClassVar = {
        f"triu(k) and tril(k - 1) partition, k {side} 0": Law(
            _triangles_partition, {K: region, VALUES: "counting"}
        )
        for side, region in ((">", "+inside"), ("<", "-inside"))
    }

    def crossings(self) -> Iterator[Crossing]:
        fed_or_stored = (CONSTANTS, ("none", "indices"))
        yield cross(K, UPPER, ASPECT)
        yield cross((K, K.values[1:]), UPPER, fed_or_stored)
        yield cross((RANK, self.ranks), UPPER)
        yield cross(BLANK_INPUT, given={K: "absent"})
        limits = (self.filling, tuple(self.own_fillings))
        yield cross(limits, UPPER, fed_or_stored, given=self.with_every_input)
        plain: Pins = {VALUES: "exact", CONSTANTS: "none"}
        yield cross(_LAYOUT, UPPER, given=plain, group="large")
        # Two long sides are seldom equal by chance, and runtimes have a path for masks that are.
        long_sides: Pins = {ROWS: 256, COLUMNS: 131, RANK: 2, **plain}
        yield cross(ASPECT, UPPER, (K, ("+inside", "-inside")), given=long_sides, group="large")

    def build(self, draft: Draft) -> Case:
        rank = draft.rank(2 if draft.size == TOTAL else 2 + draft.least(BATCHES))
        shapes = draft.extents({ROWS: 1, COLUMNS: 1, BATCHES: rank - 2})
        (rows,), (columns,) = shapes[ROWS], shapes[COLUMNS]
        # A diagonal far outside keeps all of a large case or none, which tests little of it.
        regions = _NEAR_REGIONS if draft.cliff else _REGION_WEIGHTS
        region = draft.pick(K, ("absent",) if draft.pins.get(BLANK_INPUT) else regions)
        if draft.pinned(K, "").endswith("inside"):
            rows, columns = (max(rows, 2), columns) if region[0] == "-" else (rows, max(columns, 2))
        if aspect := draft.pinned(ASPECT, ""):
            short = max(2, min(rows, columns))
            long = max(rows, columns, short + 1)
            sides = {"square": (long, long), "tall": (long, short), "wide": (short, long)}
            rows, columns = sides[aspect]
        inputs = {"input": draft.tensor((*shapes[BATCHES], rows, columns))}
        is_long = max(rows, columns) > draft.cliff > 0 and draft.choices.one_in(4)
        if K not in draft.pins and (is_long or rows * columns >= HUGE):
            inputs["k"] = np.array(_far_offset(rows, columns), np.int64)
        elif region != "absent":
            inputs["k"] = np.array(_offset(draft.choices, region, rows, columns), np.int64)
        return draft.finish(inputs, upper=draft.mode)

    def axes(self, case: Case) -> list[Axis]:
        rank = case.data.ndim
        batches = [Axis(BATCHES, {"input": at}) for at in range(rank - 2)]
        return [*batches, _Side(ROWS, {"input": rank - 2}), _Side(COLUMNS, {"input": rank - 1})]


SUBJECT = Trilu()
