"""What the two scatter operators share: duplicates, and values that suit a reduction."""

from collections.abc import Sequence
from math import prod
from typing import Any, ClassVar, cast

import numpy as np

from ..reference.case import Case
from ..reference.definition import Shape
from ..reference.dtypes import DTYPES, differences, family
from ..reference.operators import operator_of
from ..reference.scatter import Scatter, most_repeats
from . import fillings, indices, values
from .draft import Draft, Wanted
from .indexed import PATTERN_WEIGHTS, ROOM_FOR_A_PATTERN, Indexed
from .subject import BOTH, Crossing, Law, Run

REDUCTIONS = tuple(Scatter.choices["reduction"])
CROSSINGS = (
    Crossing({"dtype": tuple(DTYPES), "reduction": REDUCTIONS, "duplicates": BOTH}),
    Crossing({"reduction": REDUCTIONS, "duplicates": BOTH, "negative_index": BOTH}),
    Crossing({"dtype": tuple(DTYPES), "reduction": REDUCTIONS, "values": values.STYLES}),
    Crossing(
        {"dtype": tuple(DTYPES), "reduction": REDUCTIONS, "filling": ("special pairs",)},
        where=lambda dtype, *_: family(dtype) in ("float", "integer"),
        given={"rank": 1, "dimension": fillings.PAIRS, "pattern": "identity", "form": "small"},
    ),
    Crossing(
        {"pattern": indices.PATTERNS, "reduction": REDUCTIONS, "constants": ("none", "indices")},
        given=ROOM_FOR_A_PATTERN,
    ),
)


def crowds(addressing: str) -> dict[str, Wanted]:
    """Many updates of few elements, which invite shared memory or a tree of partial results."""
    table = {"rank": 1, "dimension": 251, "pattern": "skewed"}
    return {
        "a histogram": {**table, addressing: 2**14, "filling": "one sign"},
        "equal values": {**table, addressing: 2**12 + 3, "filling": "all equal"},
        "a scalar": {"rank": 1, "dimension": 1, addressing: 2**12 + 3},
    }


def _updates_can_be_read_back(case: Case, run: Run) -> bool:
    written = run(case).take(cast(Scatter, operator_of(case)).targets(case))
    return not differences(case.inputs["updates"], written).size


class Scatters(Indexed):
    mode = "reduction"
    laws: ClassVar = {
        "signs change nothing": Law(
            Indexed.laws["signs change nothing"].holds,
            {"negative_index": True, "reduction": "none", "duplicates": False},
        ),
        "updates can be read back": Law(
            _updates_can_be_read_back, {"reduction": "none", "duplicates": False}
        ),
    }

    def vocabulary(self) -> dict[str, Sequence[Any]]:
        return super().vocabulary() | {"duplicates": BOTH}

    def measure(self, case: Case) -> dict[str, Any]:
        return super().measure(case) | {
            "duplicates": cast(Scatter, operator_of(case)).most_hits(case) > 1
        }

    def pattern(self, draft: Draft) -> tuple[str, bool]:
        """Draw an index pattern, and whether it has duplicates."""
        pinned = draft.wanted.get("pattern")
        if pinned in indices.REPEATING or pinned in indices.DISTINCT:
            odds = (pinned in indices.REPEATING,)
        elif draft.mode == "none":  # where duplicates can earn an advisory at most
            odds = (False,) if draft.cliff else (False,) * 9 + (True,)
        else:
            odds = (False, True, True)
        duplicates = draft.pick("duplicates", odds)
        unfit = ("identity",) if duplicates else indices.REPEATING
        fitting = [name for name in PATTERN_WEIGHTS if name not in unfit]
        return draft.pick("pattern", fitting), duplicates

    def line(
        self, draft: Draft, pattern: str, duplicates: bool, addressed: Shape, addressing: Shape
    ) -> tuple[Shape, Shape, np.ndarray]:
        """Choose the slots to hit. Return them after the two extents, adjusted to fit."""
        if duplicates and addressing and prod(addressing) == 1:
            addressing = (*addressing[:-1], 2)
        addressed, addressing = self.fit(
            draft, pattern, addressed, addressing, unique=not duplicates
        )
        count = prod(addressing)
        chosen = draft.slots(pattern, count, prod(addressed), unique=not duplicates)
        if duplicates and count > 1:
            # In a sorted pattern, a neighbour keeps it sorted.
            at = draft.random.randrange(1, count)
            chosen[at] = chosen[draft.random.randrange(at) if pattern == "uniform" else at - 1]
        return addressed, addressing, chosen

    def operands(
        self, draft: Draft, chosen: np.ndarray, data: Shape, updates: Shape
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw `data` and `updates` together, so that the reduction of `chosen` can be exact."""
        reduction, terms = draft.mode, 1
        if reduction != "none" and chosen.size:
            terms += most_repeats(chosen)
        old, new = draft.tensors(data, updates, reduction, terms)
        compares = reduction in ("max", "min") and family(draft.dtype) != "bool"
        if compares and terms > 64 and draft.random.random() < 0.5:
            # Each update then beats those before it, which gives a race the most chances.
            ordered = np.sort(new, axis=None)
            new = (ordered if reduction == "max" else ordered[::-1].copy()).reshape(updates)
        return old, new
