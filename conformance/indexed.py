"""What the operators with an `indices` input share."""

from collections.abc import Sequence
from math import ceil, prod
from typing import Any, ClassVar

import numpy as np

from ..reference.case import Case
from ..reference.definition import Shape, axis_of
from ..reference.dtypes import DTYPES, differences
from ..reference.operators import operator_of
from . import extents, indices, values
from .draft import LEAST_RANK, Draft
from .subject import AXIS_PLACES, BOTH, RANKS, Axis, Crossing, Law, Run, Subject

INDEX_RANKS = (1, 2, 3, 4, 5, 8)
PATTERN_WEIGHTS = ("uniform",) * 5 + indices.PATTERNS
# A rewrite looks for a pattern in several indices, none of them negative and none wrapped.
ROOM_FOR_A_PATTERN = {"negative_index": False, "dimension": 23, "tuples": 5, "entries": 5}
AXIS_CROSSING = Crossing(
    {"rank": RANKS, "axis_place": AXIS_PLACES, "negative_axis": BOTH},
    where=lambda rank, place, _: rank >= LEAST_RANK[place],
)


def _signs_change_nothing(case: Case, run: Run) -> bool:
    allowed, given = operator_of(case).index_range(case), case.inputs["indices"]
    assert allowed
    flipped = np.where(given < 0, given + allowed.stop, given - allowed.stop).astype(given.dtype)
    return not differences(run(case), run(case.with_inputs(indices=flipped))).size


class Indexed(Subject):
    laws: ClassVar = {"signs change nothing": Law(_signs_change_nothing, {"negative_index": True})}

    def vocabulary(self) -> dict[str, Sequence[Any]]:
        own = {"index_rank": range(65), "index_dtype": ("int64", "int32"), "negative_index": BOTH}
        return super().vocabulary() | own

    def measure(self, case: Case) -> dict[str, Any]:
        given = case.inputs["indices"]
        return {
            "index_rank": given.ndim,
            "index_dtype": "int32" if given.itemsize == 4 else "int64",
            "negative_index": bool(given.size and given.min() < 0),
        }

    def fit(
        self, draft: Draft, pattern: str, addressed: Shape, addressing: Shape, *, unique: bool
    ) -> tuple[Shape, Shape]:
        """Adjust the two extents until the pattern fits them."""
        space, count = prod(addressed), prod(addressing)
        if not space:
            return addressed, draft.emptied(addressing or (1,)) if count else addressing
        if pattern == "identity" and count and addressing:
            if count < space or not addressed:
                alike = len(addressed) == len(addressing)
                return addressed, addressed if alike else (*[1] * (len(addressing) - 1), space)
            return (1,) * (len(addressed) - 1) + (count,), addressing
        if unique and count > space:
            if not addressed:
                return addressed, (1,) * len(addressing)
            at = addressed.index(max(addressed))
            longer = ceil(count / (space // addressed[at])) + draft.random.randrange(3)
            return (*addressed[:at], longer, *addressed[at + 1 :]), addressing
        return addressed, addressing


class Gathers(Indexed):
    crossings = (
        Crossing({"dtype": tuple(DTYPES), "values": values.STYLES}),
        Crossing(
            {"pattern": indices.PATTERNS, "constants": ("none", "indices", "all")},
            given=ROOM_FOR_A_PATTERN,
        ),
    )

    def line(
        self, draft: Draft, addressed: Shape, addressing: Shape
    ) -> tuple[str, Shape, Shape, np.ndarray]:
        """Choose the slots to read. Return the pattern and the two adjusted extents first."""
        pattern = draft.pick("pattern", PATTERN_WEIGHTS)
        addressed, addressing = self.fit(draft, pattern, addressed, addressing, unique=False)
        chosen = draft.slots(pattern, prod(addressing), prod(addressed))
        return pattern, addressed, addressing, chosen


def tuple_depth(draft: Draft, deepest: int, *, may_be_zero: bool = False) -> int:
    """Draw the length of the index tuples."""
    if draft.cliff >= extents.HUGE and draft.wanted["size"] == "tuples":
        deepest = 1  # or the indices alone would pass what a device can bind
    return draft.pick("depth", [*range(1, deepest + 1)] * 4 + [deepest] + [0] * may_be_zero)


def turn_lanes(
    draft: Draft, pattern: str, line: np.ndarray, space: int, outer: Shape, inner: Shape
) -> np.ndarray:
    """Repeat a line of slots between two extents."""
    lanes = (*outer, 1, *inner)
    line = line.reshape(-1, *[1] * len(inner))
    if line.size and prod(lanes) > 1 and pattern in ("uniform", "strided", "hot", "skewed"):
        # Turning each lane by its own amount keeps its duplicates, and makes lanes differ.
        return (line + draft.rng.integers(space, size=lanes)) % space
    return line + np.zeros(lanes, np.int64)


def tuple_axes(first_addressed: int, depth: int) -> list[Axis]:
    """The axes of `data` that the k-tuples address."""
    return [Axis("dimension", {"data": first_addressed + n}, (..., n)) for n in range(depth)]


def lane_axes(case: Case, *followers: str) -> list[Axis]:
    """The axes of an operator whose `indices`, and `followers`, have the rank of `data`."""
    along, axes = axis_of(case), []
    for position in range(case.data.ndim):
        own = dict.fromkeys(("indices", *followers), position)
        if position == along:
            axes += [Axis("dimension", {"data": position}, (...,)), Axis("entries", own)]
        else:
            extent = "outer" if position < along else "inner"
            axes += [Axis(extent, {"data": position, **own}), Axis("", own)]
    return axes


def lane_shapes(draft: Draft) -> tuple[int, dict[str, Shape]]:
    """Draw the `axis` attribute and the extents of such an operator."""
    rank, axis, spelt = draft.axis("outer", "inner")
    return spelt, draft.extents(dimension=1, entries=1, outer=axis, inner=rank - axis - 1)


def lanes(
    draft: Draft, shapes: dict[str, Shape], pattern: str, line: np.ndarray
) -> tuple[Shape, np.ndarray]:
    """Repeat a line of positions in every lane. Return the shape of `data`, and `indices`."""
    outer, inner, (space,) = shapes["outer"], shapes["inner"], shapes["dimension"]
    positions = turn_lanes(draft, pattern, line, space, outer, inner)
    shape = [*outer, space, *inner]
    others = [at for at, size in enumerate(shape) if at != len(outer) and size]
    if others and draft.pick("narrower", (False,) if draft.cliff >= 2**20 else (False, True)):
        for at in {draft.random.choice(others), draft.random.choice(others)}:
            shape[at] += draft.random.randint(1, 2)
    return tuple(shape), draft.spell(positions, space, pattern)


def measure_lanes(case: Case) -> dict[str, Any]:
    along, data, given = axis_of(case), case.data.shape, case.inputs["indices"].shape
    return {
        "narrower": any(given[at] < size for at, size in enumerate(data) if at != along),
        "longer": given[along] > data[along],
    }
