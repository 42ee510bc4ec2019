"""What the two scatter operators share: duplicates, and values that suit a reduction."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import ClassVar, cast

import numpy as np

from ....reference.case import Case
from ....reference.definition import Shape
from ....reference.dtypes import differences, family
from ....reference.operators import operator_of
from ....reference.scatter import Scatter, most_repeats
from ...generate import indices
from ...generate.common import CONSTANTS, DTYPE, FORM, RANK, VALUES
from ...generate.draft import Draft
from ...generate.features import BOTH, Crossing, Feature, Pins, cross, kinds_of_case
from ...generate.outline import mode_feature
from ...generate.subject import Compute, Law
from ...generate.values import specials
from .indexed import DIMENSION, NEGATIVE_INDEX, PATTERN, PATTERN_WEIGHTS, SIGNS_LAW, Indexed


def _scatter(case: Case) -> Scatter:
    return cast(Scatter, operator_of(case))


REDUCTION = mode_feature("reduction", tuple(Scatter.choices["reduction"]))
DUPLICATES = Feature(
    "duplicates",
    BOTH,
    lambda case: _scatter(case).most_hits(case) > 1,
    phrase="duplicate indices",
    odd=[True],
)
_PLAIN_WRITES: Pins = {REDUCTION: "none", DUPLICATES: False}


def _special_pairs(case: Case) -> Case:
    """Each special value meets each, itself included, in a reduction of two terms."""
    odd, data, updates = specials(case.dtype), case.data.copy(), case.inputs["updates"]
    turns = np.arange(updates.size).reshape(updates.shape)
    data.put(_scatter(case).targets(case), odd.take(turns, mode="wrap"))
    return case.with_inputs(data=data, updates=odd.take(turns // odd.size, mode="wrap"))


def _one_sign(case: Case) -> Case:
    """Zero would win every comparison, which shows if a kernel starts from it."""
    if family(case.dtype) not in ("float", "integer"):
        return case
    sizes = {name: np.abs(case.inputs[name]) for name in ("data", "updates")}
    negative = case.attribute("reduction") == "max"
    return case.with_inputs(**{name: -size if negative else size for name, size in sizes.items()})


def _all_equal(case: Case) -> Case:
    """Every comparison ties, and every mean divides with no remainder."""
    value = case.data.flat[0]
    return case.with_inputs(**{n: np.full_like(case.inputs[n], value) for n in ("data", "updates")})


def _updates_can_be_read_back(case: Case, compute: Compute) -> bool:
    written = compute(case).take(_scatter(case).targets(case))
    return not differences(case.inputs["updates"], written).size


class Scatters(Indexed):
    mode = REDUCTION
    own_features: ClassVar = (*Indexed.own_features, DUPLICATES)
    own_fillings: ClassVar = {
        "special pairs": _special_pairs,
        "one sign": _one_sign,
        "all equal": _all_equal,
    }
    laws: ClassVar = {
        "signs change nothing": Law(SIGNS_LAW.holds, {**SIGNS_LAW.given, **_PLAIN_WRITES}),
        "updates can be read back": Law(_updates_can_be_read_back, _PLAIN_WRITES),
    }
    permitted: ClassVar = {DUPLICATES: False}
    # Pins that aim thousands of updates at one row, and more at one element.
    hot_spots: ClassVar[Mapping[str, Pins]]

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(DTYPE, REDUCTION, DUPLICATES)
        yield cross(REDUCTION, DUPLICATES, NEGATIVE_INDEX)
        yield cross((self.filling, ["one sign", "all equal"]), REDUCTION, given={DUPLICATES: True})
        pairs = specials("float32").size ** 2
        yield cross(
            DTYPE,
            REDUCTION,
            (self.filling, ["special pairs"]),
            where=lambda dtype, *_: family(dtype) in ("float", "integer"),
            given={RANK: 1, DIMENSION: pairs, PATTERN: "identity", FORM: "small"},
        )
        # Many updates of few elements invite shared memory or a tree of partial results.
        table, addressing = {RANK: 1, DIMENSION: 251, PATTERN: "skewed"}, self.apart[1]
        crowds: dict[str, Pins] = {
            "a histogram": {**table, addressing: 2**14, self.filling: "one sign"},
            "equal values": {**table, addressing: 2**12 + 3, self.filling: "all equal"},
            "a scalar": {RANK: 1, DIMENSION: 1, addressing: 2**12 + 3},
        }
        contention = kinds_of_case("contention", {**self.hot_spots, **crowds})
        hot: Pins = {PATTERN: "hot", VALUES: "exact", CONSTANTS: "none", **self.usual}
        yield cross(DTYPE, REDUCTION, contention, given=hot, group="contended")

    def pattern(self, draft: Draft) -> tuple[str, bool]:
        """Draw an index pattern, and whether it has duplicates."""
        wanted = draft.pinned(PATTERN, "")
        if wanted in indices.REPEATING or wanted in indices.DISTINCT:
            odds = [wanted in indices.REPEATING]
        elif draft.mode == "none":  # where duplicates can earn an advisory at most
            odds = [False] if draft.cliff else [False] * 9 + [True]
        else:
            odds = [False, True, True]
        duplicates = draft.pick(DUPLICATES, odds)
        unfit = ("identity",) if duplicates else indices.REPEATING
        fitting = [name for name in PATTERN_WEIGHTS if name not in unfit]
        return draft.pick(PATTERN, fitting), duplicates

    def hits(
        self, draft: Draft, pattern: str, duplicates: bool, addressed: Shape, addressing: Shape
    ) -> tuple[Shape, Shape, np.ndarray]:
        """Like `line`, with or without a slot that is hit twice."""
        if duplicates and addressing and prod(addressing) == 1:
            addressing = (*addressing[:-1], 2)
        addressed, addressing, chosen = self.line(
            draft, pattern, addressed, addressing, unique=not duplicates
        )
        if duplicates and chosen.size > 1:
            at = draft.choices.between(1, chosen.size - 1)
            # In a sorted pattern, a neighbour keeps it sorted.
            chosen[at] = chosen[draft.choices.below(at) if pattern == "uniform" else at - 1]
        return addressed, addressing, chosen

    def operands(
        self, draft: Draft, chosen: np.ndarray, data: Shape, updates: Shape
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw `data` and `updates` together, so that the reduction of `chosen` can be exact."""
        reduction, terms = draft.mode, 1
        if reduction != "none" and chosen.size:
            terms += most_repeats(chosen)
        old, new = draft.tensors(data, updates, reduction=reduction, terms=terms)
        compares = reduction in ("max", "min") and family(draft.dtype) != "bool"
        if compares and terms > 64 and draft.choices.one_in(2):
            # Each update then beats those before it, which gives a race the most chances.
            ordered = np.sort(new, axis=None)
            new = (ordered if reduction == "max" else ordered[::-1].copy()).reshape(updates)
        return old, new
