"""Operators that trade channels for blocks of pixels. Their extents are counted in blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar

import numpy as np

from ....reference.case import Case
from ....reference.definition import Shape
from ...generate import edits, invalid
from ...generate.axes import Axis
from ...generate.choices import weights
from ...generate.draft import Draft
from ...generate.features import Count, Extent
from ...generate.shapes import TOTAL
from .plain import Plain, attribute
from .shaped import COLUMNS, ROWS

_MOST_BLOCKS = 256  # in a small case
PLANES = Extent("planes")  # images, and channels
BLOCKSIZE = Count("blocksize", (2, 1, 3, 4, 5, 8), lambda case: case.attribute("blocksize"))
ORDER = attribute("mode", ("DCR", "CRD"))


@dataclass(frozen=True)
class _Blocks(Axis):
    unit: int

    def length(self, case: Case) -> int:
        return super().length(case) // self.unit

    def keep(self, case: Case, kept: np.ndarray) -> Case:
        return super().keep(case, np.add.outer(kept * self.unit, range(self.unit)).ravel())

    def resize(self, case: Case, length: int) -> Case:
        return super().resize(case, length * self.unit)


class Blocks(Plain):
    # For each axis, the power of the blocksize that its length is a multiple of.
    powers: ClassVar[Shape]
    extents = modest = (PLANES, ROWS, COLUMNS)
    ranks = (4,)
    own_features: ClassVar = (BLOCKSIZE, ORDER)
    paths: ClassVar = (BLOCKSIZE, ORDER)
    own_corruptions: ClassVar = {
        **{f"blocksize of {n}": edits.set_attribute("blocksize", n) for n in (0, -2, 101, 2**32)},
        **invalid.attribute_at_limits("blocksize"),
        "input of rank 3": invalid.without_an_axis("input"),
        "input of rank 5": invalid.with_extra_axis("input"),
    }
    corruptible: ClassVar = {BLOCKSIZE: 2}
    with_a_default: ClassVar = {ORDER: "DCR"}

    def build(self, draft: Draft) -> Case:
        side = draft.pick(BLOCKSIZE, self._sides(draft))
        if draft.size == TOTAL:  # which counts elements, and not blocks
            draft.cliff = max(draft.cliff // side**2 + 1, 4)
        found = draft.extents({PLANES: 2, ROWS: 1, COLUMNS: 1})
        counts = (*found[PLANES], *found[ROWS], *found[COLUMNS])
        if not self.is_sized(draft) and prod(counts) > _MOST_BLOCKS:
            counts = (*(min(count, 3) for count in counts[:3]), counts[3])
        shape = tuple(count * side**power for count, power in zip(counts, self.powers, strict=True))
        return draft.finish({"input": draft.tensor(shape)}, blocksize=side, mode=draft.pick(ORDER))

    def _sides(self, draft: Draft) -> Sequence[int]:
        if draft.is_tiny:
            return [1]
        is_long = draft.cliff >= 2**12 and draft.size != TOTAL
        return [2] if is_long else weights({2: 4, 1: 1, 3: 3, 4: 2, 5: 1, 8: 1})

    def axes(self, case: Case) -> list[Axis]:
        side, extents = case.attribute("blocksize"), (PLANES, *self.extents)
        return [_Blocks(extents[at], {"input": at}, side ** self.powers[at]) for at in range(4)]
