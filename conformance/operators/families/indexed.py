"""What the operators with an `indices` input share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, prod
from typing import Any, ClassVar

import numpy as np

from ....reference.case import Case
from ....reference.definition import Shape
from ....reference.dtypes import differences
from ....reference.operators import operator_of
from ....reference.schema import schema
from ...generate import edits, fillings, indices, invalid
from ...generate.axes import Axis
from ...generate.common import CLIFF, CONSTANTS
from ...generate.draft import Draft
from ...generate.features import BOTH, Count, Crossing, Extent, Feature, Pins, cross
from ...generate.outline import OpsetsWith, from_opset
from ...generate.subject import Compute, Law, Subject


def _respelt(case: Case, negative: np.ndarray | bool) -> Case:
    """The same indices, counted from the end where `negative` holds, and else from the start."""
    allowed, given = operator_of(case).index_range(case), case.inputs["indices"]
    assert allowed
    positions = np.where(given < 0, given + allowed.stop, given)
    spelt = np.where(negative, positions - allowed.stop, positions)
    return case.with_inputs(indices=spelt.astype(given.dtype))


def _signs_change_nothing(case: Case, compute: Compute) -> bool:
    flipped = _respelt(case, case.inputs["indices"] >= 0)
    return not differences(compute(case), compute(flipped)).size


def _in_int64(case: Case) -> Case:
    return case.with_inputs(indices=case.inputs["indices"].astype(np.int64))


DIMENSION = Extent("dimension")  # the axes that are addressed
INDEX_RANK = Count(
    "index_rank", (0, 1, 2, 3, 4, 5, 8), lambda case: case.inputs["indices"].ndim, odd=[0]
)
INDEX_DTYPE = Feature[str](
    "index_dtype",
    ("int64", "int32"),
    lambda case: "int32" if case.inputs["indices"].itemsize == 4 else "int64",
    simplify=lambda _: [_in_int64],
    is_spelling=True,
)
NEGATIVE_INDEX = Feature(
    "negative_index",
    BOTH,
    lambda case: bool(case.inputs["indices"].min(initial=0) < 0),
    phrase="a negative index",
    simplify=lambda _: [lambda case: _respelt(case, False)],
    is_spelling=True,
    odd=[True],
)
PATTERN = Feature[str]("pattern", indices.PATTERNS)
PATTERN_WEIGHTS = ("uniform",) * 5 + indices.PATTERNS
SIGNS_LAW = Law(_signs_change_nothing, {NEGATIVE_INDEX: True})
_AT_INT32_LIMITS = {
    "index at int32's lowest": edits.set_element("indices", -1, -(2**31)),
    "index at int32's highest": edits.set_element("indices", -1, 2**31 - 1),
    **invalid.given(
        {INDEX_DTYPE: "int32"},
        {f"int32 index at its {end}": fillings.at_limit("indices", end) for end in fillings.ENDS},
    ),
}


@dataclass(frozen=True)
class Addressed(Axis):
    """An axis of `data` that the indices address. They follow what they point at."""

    subscript: tuple[Any, ...] = (...,)  # selects the coordinates on this axis from `indices`

    def used(self, case: Case) -> np.ndarray | None:
        coordinates = case.inputs["indices"][self.subscript]
        return np.unique(coordinates % self.length(case)) if coordinates.size else None

    def keep(self, case: Case, kept: np.ndarray) -> Case:
        moved = case.inputs["indices"].copy()
        old = moved[self.subscript]
        new = np.searchsorted(kept, old % self.length(case)).clip(max=kept.size - 1)
        moved[self.subscript] = np.where(old < 0, new - kept.size, new)
        return super().keep(case, kept).with_inputs(indices=moved)

    def resize(self, case: Case, length: int) -> Case:
        moved = case.inputs["indices"].copy()
        old = moved[self.subscript]
        moved[self.subscript] = np.where(old < 0, old % length - length, old % length)
        return super().resize(case, length).with_inputs(indices=moved)

    def drop(self, case: Case) -> Case:
        shorter = np.delete(case.inputs["indices"], self.subscript[1], axis=-1)
        return super().drop(case).with_inputs(indices=shorter)


class Indexed(Subject):
    own_features: ClassVar = (INDEX_RANK, INDEX_DTYPE, NEGATIVE_INDEX, PATTERN)
    own_corruptions: ClassVar = {**invalid.out_of_range("indices"), **_AT_INT32_LIMITS}
    laws: ClassVar = {"signs change nothing": SIGNS_LAW}
    # int32 indices would turn a bin into "unsupported" on most runtimes.
    usual: ClassVar = {INDEX_DTYPE: "int64"}

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        return {INDEX_DTYPE: {"int32": from_opset(self._first_opset_with_int32)}}

    @cached_property
    def _first_opset_with_int32(self) -> int:
        versions = self.operator.versions
        return next(n for n in versions if "int32" in schema(self.name, n).inputs.formals[1].dtypes)

    def crossings(self) -> Iterator[Crossing]:
        mode = [self.mode] if self.mode else []
        # A rewrite looks for a pattern in several indices, none of them negative and none wrapped.
        room: Pins = {NEGATIVE_INDEX: False, DIMENSION: 23, self.apart[1]: 5}
        stored = ("none", "indices") if mode else ("none", "indices", "all")
        yield cross(PATTERN, *mode, (CONSTANTS, stored), given=room)
        yield cross(INDEX_DTYPE, NEGATIVE_INDEX, *mode)
        yield cross(PATTERN, *mode, (CLIFF, (2**10, 2**16)), group="medium")

    def line(
        self,
        draft: Draft,
        pattern: str,
        addressed: Shape,
        addressing: Shape,
        *,
        unique: bool = False,
    ) -> tuple[Shape, Shape, np.ndarray]:
        """Choose the slots to address. Return them after the two extents, adjusted to fit."""
        addressed, addressing = _fit(draft, pattern, addressed, addressing, unique)
        count, space = prod(addressing), prod(addressed)
        chosen = indices.slots(draft.choices, pattern, count, space, unique=unique)
        if draft.cliff and count:  # a large dimension is tested only by reaching its far end
            chosen += space - 1 - chosen.max()
        return addressed, addressing, chosen

    def spell(
        self, draft: Draft, positions: np.ndarray, sizes: Shape | int, pattern: str
    ) -> np.ndarray:
        """Turn positions into an `indices` input: give them signs and an integer type."""
        signs = (False, False, False, True) if pattern == "identity" else BOTH
        if draft.pick(NEGATIVE_INDEX, signs) and positions.size:
            negative = draft.choices.flags(positions.size).reshape(positions.shape)
            np.subtract(positions, sizes, out=positions, where=negative)
        return positions.astype(draft.pick(INDEX_DTYPE, self._weighted_dtypes(draft)), copy=False)

    def _weighted_dtypes(self, draft: Draft) -> tuple[str, ...]:
        """Where int32 came late, few runtimes have it, and it would waste cases."""
        if self._first_opset_with_int32 == self.opsets[0] and draft.cliff < 2**31:
            return ("int64", "int64", "int32")
        return ("int64",) if draft.cliff else ("int64",) * 15 + ("int32",)


def turn_lanes(
    draft: Draft, pattern: str, line: np.ndarray, space: int, outer: Shape, inner: Shape
) -> np.ndarray:
    """Repeat a line of slots between two extents."""
    lanes = (*outer, 1, *inner)
    line = line.reshape(-1, *[1] * len(inner))
    if line.size and prod(lanes) > 1 and pattern in ("uniform", "strided", "hot", "skewed"):
        # Turning each lane by its own amount keeps its duplicates, and makes lanes differ.
        return (line + draft.choices.slots(prod(lanes), space).reshape(lanes)) % space
    return line + np.zeros(lanes, np.int64)


def _fit(
    draft: Draft, pattern: str, addressed: Shape, addressing: Shape, unique: bool
) -> tuple[Shape, Shape]:
    """Adjust the two extents until the pattern fits them."""
    space, count = prod(addressed), prod(addressing)
    if not space:
        return addressed, draft.emptied(addressing or (1,)) if count else addressing
    if pattern == "identity" and count and addressing:
        if count >= space and addressed:
            return (1,) * (len(addressed) - 1) + (count,), addressing
        if len(addressed) == len(addressing):
            return addressed, addressed
        return addressed, (1,) * (len(addressing) - 1) + (space,)
    if unique and count > space:
        if not addressed:
            return addressed, (1,) * len(addressing)
        at = addressed.index(max(addressed))
        longer = ceil(count / (space // addressed[at])) + draft.choices.below(3)
        return (*addressed[:at], longer, *addressed[at + 1 :]), addressing
    return addressed, addressing
