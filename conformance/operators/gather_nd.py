"""GatherND's cases and coverage plan."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import prod
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import indices, invalid
from ..generate.axes import Axis
from ..generate.common import RANK
from ..generate.draft import Draft
from ..generate.features import Count, Crossing, Edit, Extent, cross
from ..generate.outline import OpsetsWith, from_opset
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

BATCHES = Extent("batches")
BATCH_DIMS = Count("batch_dims", range(4), lambda case: case.attribute("batch_dims"))


class _Batch(Axis):
    def drop(self, case: Case) -> Case:
        return super().drop(case).with_attributes(batch_dims=case.attribute("batch_dims") - 1)


def _with_depth(case: Case, depth: int) -> Case:
    return case.with_inputs(indices=np.zeros((*case.inputs["indices"].shape[:-1], depth), np.int64))


def _too_deep(case: Case) -> Case:
    return _with_depth(case, case.data.ndim - case.attribute("batch_dims") + 1)


_BATCH_CORRUPTIONS: Mapping[str, Edit] = {
    "batches differ": invalid.widened("indices", axis=0),
    "batches missing from indices": invalid.widened("data", axis=0),
    "tuples too deep for the batches": _too_deep,
    "batch_dims too high": lambda case: case.with_attributes(batch_dims=3),
    "negative batch_dims": lambda case: case.with_attributes(batch_dims=-1),
    **invalid.attribute_at_limits("batch_dims"),
}


class GatherND(Indexed):
    name = "GatherND"
    extents = (DIMENSION, BATCHES, TUPLES, WIDTH)
    apart = (DIMENSION, TUPLES)
    own_features: ClassVar = (*Indexed.own_features, DEPTH, BATCH_DIMS)
    own_corruptions: ClassVar = {
        **Indexed.own_corruptions,
        "tuples too deep": _too_deep,
        "empty tuples": lambda case: _with_depth(case, 0),
        **invalid.given({BATCH_DIMS: 1}, _BATCH_CORRUPTIONS),
        "more batches than tuples": invalid.Corruption(
            invalid.outgrown("data", axis=0), {BATCH_DIMS: 1, TUPLES: 2}
        ),
    }
    corruptible: ClassVar = {RANK: 3, DEPTH: 1, INDEX_RANK: 3}
    with_a_default: ClassVar = {BATCH_DIMS: 0}

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        batched = from_opset(12)
        return {
            **super().opsets_with,
            BATCH_DIMS: dict.fromkeys(range(1, 64), batched),
            self.size: {BATCHES.name: batched},
            self.empty: {BATCHES.name: batched},
        }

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
