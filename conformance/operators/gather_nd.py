"""GatherND's cases and coverage plan."""

from math import prod
from typing import Any, ClassVar

import numpy as np

from ...reference.case import Case
from .. import indices
from ..draft import Draft
from ..indexed import INDEX_RANKS, Gathers, tuple_axes, tuple_depth, turn_lanes
from ..invalid import widened
from ..subject import BOTH, RANKS, Axis, Corruption, Crossing

BATCH_DIMS = tuple(range(8))
_FIRST_OPSET_WITH_BATCHES = 12


def _with_depth(depth: int) -> Corruption:
    return lambda case: case.with_inputs(
        indices=np.zeros((*case.inputs["indices"].shape[:-1], depth), np.int64)
    )


class GatherND(Gathers):
    name = "GatherND"
    extents = ("dimension", "batches", "tuples", "width")
    apart = ("dimension", "tuples")
    features: ClassVar = {"depth": RANKS, "batch_dims": BATCH_DIMS}
    crossings = (
        *Gathers.crossings,
        Crossing(
            {"rank": RANKS, "depth": RANKS, "batch_dims": BATCH_DIMS[:4]},
            where=lambda rank, depth, batch: depth + batch <= rank,
        ),
        Crossing(
            {"index_rank": INDEX_RANKS, "batch_dims": BATCH_DIMS[:4]},
            where=lambda index_rank, batch: batch < index_rank,
        ),
        Crossing({"batch_dims": BATCH_DIMS[:3], "depth": RANKS[:3], "negative_index": BOTH}),
    )
    corruptible: ClassVar = {"rank": 3, "depth": 1, "batch_dims": 1, "index_rank": 3}
    corruptions: ClassVar = {
        "tuples too deep": _with_depth(3),
        "empty tuples": _with_depth(0),
        "batches differ": widened("indices", 0),
        "batch_dims too high": lambda case: case.with_attributes(batch_dims=3),
        "negative batch_dims": lambda case: case.with_attributes(batch_dims=-1),
    }

    def draw(self, draft: Draft) -> Case:
        wanted, wide = draft.wanted, draft.least("width")
        least = wanted.get("batch_dims", draft.least("batches") and wanted.get("size") != "total")
        rank = draft.rank(least + wanted.get("depth", 1) + wide)
        batched = wanted.get("opset", _FIRST_OPSET_WITH_BATCHES) >= _FIRST_OPSET_WITH_BATCHES
        most = min(rank - wide - wanted.get("depth", 1), wanted.get("index_rank", 9) - 1) * batched
        batch = draft.pick("batch_dims", [int(least)] * 2 + list(range(least, most + 1)))
        depth = tuple_depth(draft, rank - batch - wide)
        own = draft.pick("", (1, 1, 1, 2, 3) + (0,) * draft.is_free)
        own = wanted.get("index_rank", batch + own + 1) - batch - 1
        shapes = draft.extents(
            dimension=depth, batches=batch, tuples=own, width=rank - batch - depth
        )
        pattern, sizes, tuples, chosen = self.line(draft, shapes["dimension"], shapes["tuples"])
        batches = shapes["batches"]
        chosen = turn_lanes(draft, pattern, chosen, prod(sizes), (prod(batches),), ())
        positions = indices.coordinates(chosen.ravel(), sizes).reshape(*batches, *tuples, depth)
        inputs = {
            "data": draft.tensor(batches + sizes + shapes["width"]),
            "indices": draft.spell(positions, sizes, pattern),
        }
        return draft.finish(inputs, batch_dims=batch)

    def measure(self, case: Case) -> dict[str, Any]:
        depth = case.inputs["indices"].shape[-1]
        return super().measure(case) | {"depth": depth, "batch_dims": case.attribute("batch_dims")}

    def axes(self, case: Case) -> list[Axis]:
        batch, (*leading, depth) = case.attribute("batch_dims"), case.inputs["indices"].shape
        return [
            *(Axis("batches", {"data": at, "indices": at}) for at in range(batch)),
            *(Axis("tuples", {"indices": at}) for at in range(batch, len(leading))),
            *(Axis("width", {"data": at}) for at in range(batch + depth, case.data.ndim)),
            *tuple_axes(batch, depth),
        ]

    def after_drop(self, dropped: Case, axis: Axis) -> Case:
        if axis.extent == "batches":
            return dropped.with_attributes(batch_dims=dropped.attribute("batch_dims") - 1)
        return dropped


SUBJECT = GatherND()
