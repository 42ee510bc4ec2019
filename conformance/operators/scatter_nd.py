"""ScatterND's cases and coverage plan."""

from typing import Any, ClassVar

import numpy as np

from ...reference.case import Case
from .. import indices, scatters
from ..draft import Draft
from ..indexed import INDEX_RANKS, tuple_axes, tuple_depth
from ..invalid import widened, with_extra_axis
from ..subject import BOTH, RANKS, Axis, Crossing, Law, Run

DEPTHS = (*RANKS, 0)


def _order_changes_nothing(case: Case, run: Run) -> bool:
    reordered = {name: case.inputs[name][::-1].copy() for name in ("indices", "updates")}
    return np.array_equal(run(case), run(case.with_inputs(**reordered)))


def _too_deep(case: Case) -> Case:
    tuples = case.inputs["indices"].shape[:-1]
    return case.with_inputs(
        indices=np.zeros((*tuples, case.data.ndim + 1), np.int64),
        updates=np.resize(case.inputs["updates"], tuples),
    )


class ScatterND(scatters.Scatters):
    name = "ScatterND"
    extents = ("dimension", "tuples", "width")
    apart = ("dimension", "tuples")
    features: ClassVar = {"depth": DEPTHS, "addresses": ("elements", "slices", "everything")}
    crossings = (
        *scatters.CROSSINGS,
        Crossing({"rank": RANKS, "depth": DEPTHS}, where=lambda rank, depth: depth <= rank),
        Crossing({"index_rank": INDEX_RANKS, "addresses": features["addresses"]}),
        Crossing({"depth": RANKS, "negative_index": BOTH}),
        Crossing({"addresses": features["addresses"], "reduction": scatters.REDUCTIONS}),
    )
    contention: ClassVar = {
        "one row": {"dimension": 4, "tuples": 2**12, "width": 64, "depth": 1},
        "one element": {"dimension": 4, "tuples": 2**18 + 3, "rank": 1, "depth": 1},
        **scatters.crowds("tuples"),
    }
    corruptible: ClassVar = {"rank": 2, "depth": 1, "index_rank": 2}
    corruptions: ClassVar = {
        "tuples deeper than the rank": _too_deep,
        "slices too wide": widened("updates"),
        "too many updates": widened("updates", 0),
        "too few updates": widened("indices", 0),
        "updates of a higher rank": with_extra_axis("updates"),
    }
    laws: ClassVar = {
        **scatters.Scatters.laws,
        "order changes nothing": Law(
            _order_changes_nothing,
            {"reduction": "add", "values": "exact", "duplicates": True, "index_rank": 2},
        ),
    }

    def draw(self, draft: Draft) -> Case:
        pattern, duplicates = self.pattern(draft)
        wanted = draft.wanted
        wide = draft.least("width") or wanted.get("addresses") == "slices"
        rank = draft.rank(max(1, wanted.get("depth", 1) + wide))
        if "addresses" in wanted and wanted["addresses"] != "slices":
            depth = rank if wanted["addresses"] == "elements" else 0
        else:
            may_be_zero = draft.is_free or rank - wide < 1
            depth = tuple_depth(draft, rank - wide, may_be_zero=may_be_zero)
        several = duplicates or not draft.is_free or pattern == "identity"
        index_rank = draft.pick("index_rank", (2, 2, 2, 2, 3, 3, 4) + (1,) * (not several))
        shapes = draft.extents(dimension=depth, tuples=index_rank - 1, width=rank - depth)
        sizes, tuples, chosen = self.line(
            draft, pattern, duplicates, shapes["dimension"], shapes["tuples"]
        )
        width = shapes["width"]
        data, updates = self.operands(draft, chosen, sizes + width, tuples + width)
        positions = indices.coordinates(chosen, sizes).reshape(*tuples, depth)
        inputs = {"data": data, "indices": draft.spell(positions, sizes, pattern)}
        return draft.finish(inputs | {"updates": updates}, reduction=draft.mode)

    def measure(self, case: Case) -> dict[str, Any]:
        depth = case.inputs["indices"].shape[-1]
        addresses = "elements" if depth == case.data.ndim else "slices" if depth else "everything"
        return super().measure(case) | {"depth": depth, "addresses": addresses}

    def axes(self, case: Case) -> list[Axis]:
        *tuples, depth = case.inputs["indices"].shape
        return [
            *(Axis("tuples", {"indices": at, "updates": at}) for at in range(len(tuples))),
            *(
                Axis("width", {"data": at, "updates": at - depth + len(tuples)})
                for at in range(depth, case.data.ndim)
            ),
            *tuple_axes(0, depth),
        ]


SUBJECT = ScatterND()
