"""Trilu's cases and coverage plan."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any, ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.dtypes import DTYPES
from .. import values
from ..draft import Draft
from ..extents import HUGE
from ..invalid import with_extra_axis
from ..subject import RANKS, Axis, Crossing, Law, Run, Subject

# Where the diagonal lies: inside the matrix, on the first diagonal outside, or ever further out.
REGIONS = (
    *("absent", "zero"),
    *(f"{sign}{far}" for far in ("inside", "edge", "beyond", "2^31", "2^63") for sign in "+-"),
)
_REGION_WEIGHTS = REGIONS + REGIONS[:4] + REGIONS[2:4] * 4
ASPECTS = ("square", "tall", "wide")
_INT64 = np.iinfo(np.int64)


def _offset(random: Random, region: str, rows: int, columns: int) -> int:
    if region == "zero":
        return 0
    sign, edge = (1, columns) if region[0] == "+" else (-1, rows)
    inside = random.randint(1, max(1, edge - 1))
    # A runtime that cuts k to fewer bits finds these inside the matrix, or on its other side.
    nearby = random.randint(-min(rows, 9), min(columns, 9))
    sizes = {
        "inside": [1, max(1, edge - 1), inside, inside],
        "edge": [edge],
        "beyond": [
            edge + 1,
            edge + inside + 1,
            max(edge + 1, random.choice([2**8, 2**16]) + nearby),
        ],
        "2^31": [2**31 - 1, 2**31, 2**31 + nearby, 2**32 + nearby, 2**32 + nearby, 2**40 + nearby],
        "2^63": [2**63, 2**63, 2**63 - abs(nearby) - 1, 2**62 + 2**32 + nearby],
    }
    return min(sign * random.choice(sizes[region[1:]]), _INT64.max)


def _goes_far(draft: Draft) -> bool:
    """Whether to put the diagonal at the far end of a long side, where coordinates are large."""
    long_side = draft.wanted.get("size") in ("rows", "columns") and "k" not in draft.wanted
    return long_side and (draft.cliff >= HUGE or draft.random.random() < 0.25)


def _region(case: Case) -> str:
    if "k" not in case.inputs:
        return "absent"
    k, (rows, columns) = int(case.inputs["k"]), case.data.shape[-2:]
    if not k:
        return "zero"
    sign, edge = ("+", columns) if k > 0 else ("-", rows)
    starts = {"2^63": 2**62, "2^31": max(2**30, edge + 1), "beyond": edge + 1, "edge": edge}
    return sign + next((name for name, start in starts.items() if abs(k) >= start), "inside")


def _with(case: Case, matrix: np.ndarray, k: int) -> Case:
    offset = np.array(min(max(k, _INT64.min), _INT64.max), np.int64)
    return case.with_inputs(input=matrix, k=offset).replace(blank=False)


def _triangles_partition(case: Case, run: Run) -> bool:
    upper = run(case.with_attributes(upper=1))
    lower = run(case.with_attributes(upper=0).with_inputs(k=np.array(case.inputs["k"] - 1)))
    # No value of the case is zero, so each element must be in exactly one of the two.
    return np.array_equal(upper + lower, case.data) and not np.logical_and(upper, lower).any()


class Trilu(Subject):
    name = "Trilu"
    extents = ("batches", "rows", "columns")
    mode = "upper"
    features: ClassVar = {"k": REGIONS, "aspect": ASPECTS}
    crossings = (
        Crossing({"dtype": tuple(DTYPES), "upper": (1, 0), "values": values.STYLES}),
        Crossing({"k": REGIONS, "upper": (1, 0), "aspect": ASPECTS}),
        Crossing({"k": REGIONS[1:], "upper": (1, 0), "constants": ("none", "indices")}),
        Crossing({"rank": RANKS[1:], "upper": (1, 0)}),
    )
    with_every_input: ClassVar = {"k": "+inside"}
    bounded = False
    corruptible: ClassVar = {"rank": 2, "k": "+inside"}
    corruptions: ClassVar = {
        "input of rank 1": lambda case: case.with_inputs(input=case.data.ravel()),
        "two values of k": with_extra_axis("k"),
    }
    laws: ClassVar = {
        f"triu(k) and tril(k - 1) partition, k {side} 0": Law(
            _triangles_partition, {"k": region, "values": "counting"}
        )
        for side, region in ((">", "+inside"), ("<", "-inside"))
    }

    def all_modes(self) -> Sequence[int]:
        return (1, 0)

    def draw(self, draft: Draft) -> Case:
        rank = draft.rank(2 + (draft.least("batches") and draft.wanted.get("size") != "total"))
        shapes = draft.extents(rows=1, columns=1, batches=rank - 2)
        (rows,), (columns,) = shapes["rows"], shapes["columns"]
        # A diagonal far outside keeps all of a large case or none, which tests little of it.
        region = draft.pick("k", REGIONS[:4] + REGIONS[2:4] if draft.cliff else _REGION_WEIGHTS)
        if "k" in draft.wanted:
            rows, columns = max(rows, 2), max(columns, 2)
        if aspect := draft.wanted.get("aspect"):
            short, long = min(rows, columns), max(rows, columns) + (rows == columns)
            rows, columns = {"square": (long, long), "tall": (long, short)}.get(
                aspect, (short, long)
            )
        inputs = {"input": draft.tensor((*shapes["batches"], rows, columns))}
        if _goes_far(draft):
            # Floats round 4n + 1 down, so one that holds a coordinate crosses the diagonal.
            k = (max(rows, columns) - 2) // 4 * 4 + 1
            inputs["k"] = np.array(k if columns > rows else -k, np.int64)
        elif region != "absent":
            inputs["k"] = np.array(_offset(draft.random, region, rows, columns), np.int64)
        return draft.finish(inputs, upper=draft.mode)

    def measure(self, case: Case) -> dict[str, Any]:
        rows, columns = case.data.shape[-2:]
        aspect = "square" if rows == columns else "tall" if rows > columns else "wide"
        return {"k": _region(case), "aspect": aspect}

    def axes(self, case: Case) -> list[Axis]:
        names = ["batches"] * (case.data.ndim - 2) + ["rows", "columns"]
        return [Axis(name, {"input": at}) for at, name in enumerate(names)]

    def variations(self, case: Case) -> Mapping[str, Iterable[Case]]:
        # A larger matrix too: in one of a single element, most diagonals are alike.
        shape = (*case.data.shape[:-2], *(max(side, 3) for side in case.data.shape[-2:]))
        cases, random = [], Random(0)
        for matrix in (case.data, np.resize(case.data, shape)):
            cases.append(
                case.replace(inputs={"input": matrix}, constants=case.constant_inputs - {"k"})
            )
            offsets = {_offset(random, region, *matrix.shape[-2:]) for region in REGIONS[1:] * 3}
            cases += [_with(case, matrix, k) for k in sorted(offsets)]
        # The other triangle's twin of a case is its mirror image.
        mirrored = _with(case, case.data.swapaxes(-1, -2).copy(), -int(case.inputs.get("k", 0)))
        return {"k": cases, "upper": [mirrored.with_attributes(upper=1 - case.attribute("upper"))]}

    def after_cut(self, cut: Case, axis: Axis, kept: np.ndarray) -> Case:
        """Keep the diagonal on the same elements when leading rows or columns go."""
        if axis.extent == "batches" or not kept.size or not kept[0]:
            return cut
        k = int(cut.inputs.get("k", 0)) + int(kept[0]) * (1 if axis.extent == "rows" else -1)
        return _with(cut, cut.data, k)


SUBJECT = Trilu()
