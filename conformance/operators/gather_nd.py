"""GatherND's cases and coverage plan."""

from collections.abc import Iterator
from math import prod
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import indices, invalid
from ..generate.axes import Axis
from ..generate.common import OPSET, RANK
from ..generate.draft import Draft
from ..generate.features import Count, Crossing, Edit, Extent, cross
from ..generate.shapes import TOTAL
from .families.indexed import (
    DIMENSION,
    INDEX_RANK,
    NEGATIVE_INDEX,
    PATTERN,
    PATTERN_WEIGHTS,
    Indexed,
    turn_lanes,
)
from .families.tuples import DEPTH, TUPLES, WIDTH, tuple_axes, tuple_depth

_FIRST_OPSET_WITH_BATCHES = 12
BATCHES = Extent("batches")
BATCH_DIMS = Count(
    "batch_dims",
    range(4),
    lambda case: case.attribute("batch_dims"),
    implies={count: {OPSET: _FIRST_OPSET_WITH_BATCHES + 1} for count in range(1, 4)},
)


class _Batch(Axis):
    def drop(self, case: Case) -> Case:
        return super().drop(case).with_attributes(batch_dims=case.attribute("batch_dims") - 1)


def _with_depth(depth: int) -> Edit:
    return lambda case: case.with_inputs(
        indices=np.zeros((*case.inputs["indices"].shape[:-1], depth), np.int64)
    )


class GatherND(Indexed):
    name = "GatherND"
    extents = (DIMENSION, BATCHES, TUPLES, WIDTH)
    apart = (DIMENSION, TUPLES)
    own_features: ClassVar = (*Indexed.own_features, DEPTH, BATCH_DIMS)
    own_corruptions: ClassVar = {
        **Indexed.own_corruptions,
        "tuples too deep": _with_depth(3),
        "empty tuples": _with_depth(0),
        "batches differ": invalid.widened("indices", axis=0),
        "batches missing from indices": invalid.widened("data", axis=0),
        "batch_dims too high": lambda case: case.with_attributes(batch_dims=3),
        "negative batch_dims": lambda case: case.with_attributes(batch_dims=-1),
        **invalid.attribute_at_limits("batch_dims"),
    }
    corruptible: ClassVar = {RANK: 3, DEPTH: 1, BATCH_DIMS: 1, INDEX_RANK: 3}
    with_a_default: ClassVar = {BATCH_DIMS: 0}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(
            RANK, DEPTH, BATCH_DIMS, where=lambda rank, depth, batch: 0 < depth <= rank - batch
        )
        yield cross(INDEX_RANK, BATCH_DIMS, where=lambda index_rank, batch: batch < index_rank)
        yield cross((BATCH_DIMS, range(3)), (DEPTH, range(1, 4)), NEGATIVE_INDEX)

    def build(self, draft: Draft) -> Case:
        wide, least_depth = draft.least(WIDTH), draft.pinned(DEPTH, 1)
        least = draft.pinned(BATCH_DIMS, 0 if draft.size == TOTAL else draft.least(BATCHES))
        rank = draft.rank(least + least_depth + wide)
        most = min(rank - wide - least_depth, draft.pinned(INDEX_RANK, 9) - 1)
        if self.newest_opset(draft.pins) < _FIRST_OPSET_WITH_BATCHES:
            most = 0
        batch = draft.pick(BATCH_DIMS, [least, least, *range(least, most + 1)])
        depth = tuple_depth(draft, rank - batch - wide)
        own = draft.choices.pick((0, 1, 1, 1, 2, 3) if draft.is_free else (1, 1, 1, 2, 3))
        own = draft.pinned(INDEX_RANK, batch + own + 1) - batch - 1
        ranks = {DIMENSION: depth, BATCHES: batch, TUPLES: own, WIDTH: rank - batch - depth}
        shapes = draft.extents(ranks)
        pattern, batches = draft.pick(PATTERN, PATTERN_WEIGHTS), shapes[BATCHES]
        sizes, tuples, chosen = self.line(draft, pattern, shapes[DIMENSION], shapes[TUPLES])
        chosen = turn_lanes(draft, pattern, chosen, prod(sizes), (prod(batches),), ())
        positions = indices.coordinates(chosen.ravel(), sizes).reshape(*batches, *tuples, depth)
        inputs = {
            "data": draft.tensor(batches + sizes + shapes[WIDTH]),
            "indices": self.spell(draft, positions, sizes, pattern),
        }
        return draft.finish(inputs, batch_dims=batch)

    def axes(self, case: Case) -> list[Axis]:
        batch, (*leading, depth) = case.attribute("batch_dims"), case.inputs["indices"].shape
        return [
            *(_Batch(BATCHES, {"data": at, "indices": at}) for at in range(batch)),
            *(Axis(TUPLES, {"indices": at}) for at in range(batch, len(leading))),
            *(Axis(WIDTH, {"data": at}) for at in range(batch + depth, case.data.ndim)),
            *tuple_axes(batch, depth),
        ]


SUBJECT = GatherND()
