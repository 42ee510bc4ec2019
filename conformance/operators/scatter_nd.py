"""ScatterND's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import indices, invalid
from ..generate.axes import Axis
from ..generate.common import RANK, VALUES
from ..generate.draft import Draft
from ..generate.features import Crossing, Feature, cross
from ..generate.subject import Compute, Law
from .families.indexed import DIMENSION, INDEX_RANK, NEGATIVE_INDEX
from .families.scatters import DUPLICATES, REDUCTION, Scatters
from .families.tuples import DEPTH, TUPLES, WIDTH, tuple_axes, tuple_depth


def _addresses(case: Case) -> str:
    depth = case.inputs["indices"].shape[-1]
    if depth == case.data.ndim:
        return "elements"
    return "slices" if depth else "everything"


ADDRESSES = Feature[str]("addresses", ("elements", "slices", "everything"), _addresses)
_INDEX_RANKS = (*[2] * 9, 3, 3, 3, 3, 4, 4, 5)


def _order_changes_nothing(case: Case, compute: Compute) -> bool:
    reordered = {name: case.inputs[name][::-1].copy() for name in ("indices", "updates")}
    return np.array_equal(compute(case), compute(case.with_inputs(**reordered)))


def _too_deep(case: Case) -> Case:
    tuples = case.inputs["indices"].shape[:-1]
    return case.with_inputs(
        indices=np.zeros((*tuples, case.data.ndim + 1), np.int64),
        updates=np.resize(case.inputs["updates"], tuples),
    )


class ScatterND(Scatters):
    name = "ScatterND"
    extents = (DIMENSION, TUPLES, WIDTH)
    apart = (DIMENSION, TUPLES)
    own_features: ClassVar = (*Scatters.own_features, DEPTH, ADDRESSES)
    own_corruptions: ClassVar = {
        **Scatters.own_corruptions,
        "tuples deeper than the rank": _too_deep,
        "slices too wide": invalid.widened("updates"),
        "slices too narrow": invalid.widened("data"),
        "too many updates": invalid.widened("updates", axis=0),
        "too few updates": invalid.widened("indices", axis=0),
        "updates of a higher rank": invalid.with_extra_axis("updates"),
        "updates of a lower rank": invalid.without_an_axis("updates"),
    }
    corruptible: ClassVar = {RANK: 2, DEPTH: 1, INDEX_RANK: 2}
    laws: ClassVar = {
        **Scatters.laws,
        "order changes nothing": Law(
            _order_changes_nothing,
            {REDUCTION: "add", VALUES: "exact", DUPLICATES: True, INDEX_RANK: 2},
        ),
    }
    hot_spots: ClassVar = {
        "one row": {DIMENSION: 4, TUPLES: 2**12, WIDTH: 64, DEPTH: 1},
        "one element": {DIMENSION: 4, TUPLES: 2**18 + 3, RANK: 1, DEPTH: 1},
    }

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(RANK, DEPTH, where=lambda rank, depth: depth <= rank)
        yield cross((INDEX_RANK, INDEX_RANK.values[1:]), ADDRESSES)
        yield cross((DEPTH, RANK.values), NEGATIVE_INDEX)
        yield cross(ADDRESSES, REDUCTION)

    def build(self, draft: Draft) -> Case:
        pattern, duplicates = self.pattern(draft)
        addresses = draft.pinned(ADDRESSES, "")
        wide = 1 if addresses == "slices" else draft.least(WIDTH)
        rank = draft.rank(max(1, draft.pinned(DEPTH, 1) + wide))
        if addresses in ("elements", "everything"):
            depth = rank if addresses == "elements" else 0
        else:
            depth = tuple_depth(draft, rank - wide, may_be_zero=draft.is_free or rank <= wide)
        may_be_lone = draft.is_free and not duplicates and pattern != "identity"
        index_ranks = (1, 1, *_INDEX_RANKS) if may_be_lone else _INDEX_RANKS
        own = draft.pick(INDEX_RANK, index_ranks) - 1
        shapes = draft.extents({DIMENSION: depth, TUPLES: own, WIDTH: rank - depth})
        sizes, tuples, chosen = self.hits(
            draft, pattern, duplicates, shapes[DIMENSION], shapes[TUPLES]
        )
        data, updates = self.operands(draft, chosen, sizes + shapes[WIDTH], tuples + shapes[WIDTH])
        positions = indices.coordinates(chosen, sizes).reshape(*tuples, depth)
        spelt = self.spell(draft, positions, sizes, pattern)
        inputs = {"data": data, "indices": spelt, "updates": updates}
        return draft.finish(inputs, reduction=draft.mode)

    def axes(self, case: Case) -> list[Axis]:
        *tuples, depth = case.inputs["indices"].shape
        return [
            *(Axis(TUPLES, {"indices": at, "updates": at}) for at in range(len(tuples))),
            *(
                Axis(WIDTH, {"data": at, "updates": at - depth + len(tuples)})
                for at in range(depth, case.data.ndim)
            ),
            *tuple_axes(0, depth),
        ]


SUBJECT = ScatterND()
