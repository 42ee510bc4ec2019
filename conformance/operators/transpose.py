"""Transpose's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

from ...reference.case import Case
from ...reference.operators.transpose import perm_of
from ..generate import edits
from ..generate.common import CLIFF, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, Feature, cross, kinds_of_case
from ..generate.shapes import TOTAL
from .families.plain import flag, given
from .families.shaped import COLUMNS, ROWS, Shaped, with_ones

ORDER = Feature[str](
    "perm", ("any", "reversed", "rotated", "last kept", "last two swapped", "identity")
)
PERM_GIVEN = given("perm")
MOVES_LAST = flag(
    "moves_last",
    "the last axis moved",
    lambda c: perm_of(c)[-1:] < [c.data.ndim - 1] and c.data.ndim,
)
KEEPS_SHAPE = flag(
    "keeps_shape",
    "the shape unchanged",
    lambda c: c.data.transpose(perm_of(c)).shape == c.data.shape,
)
_TILES = kinds_of_case(
    "tiles",
    {
        f"{rows} by {columns}": {ROWS: rows, COLUMNS: columns}
        for rows in (16, 64, 67)
        for columns in (32, 64, 35)
    },
)
_WRONG = {
    "an axis repeated": [0, 0, 1],
    "an axis too high": [0, 1, 3],
    "a negative axis": [0, 1, -1],
    "an axis + 2^32": [0, 1, 2 + 2**32],
    "too few axes": [1, 0],
    "too many axes": [0, 1, 2, 3],
}


class Transpose(Shaped):
    name = "Transpose"
    axis_list = "perm"
    own_features: ClassVar = (ORDER, PERM_GIVEN, MOVES_LAST, KEEPS_SHAPE)
    own_corruptions: ClassVar = {
        f"perm with {name}": edits.set_attribute("perm", tuple(perm))
        for name, perm in _WRONG.items()
    }
    corruptible: ClassVar = {RANK: 3}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(ORDER, (RANK, RANK.values[2:]))
        yield cross(_TILES, given={RANK: 2, ORDER: "reversed"})
        large = {self.size: TOTAL, CLIFF: 2**20, RANK: 4}
        yield cross((ORDER, ORDER.values[:-1]), given=large, group="large")

    def build(self, draft: Draft) -> Case:
        shape, choices = (
            self.shape(draft, 2 if draft.cliff or not draft.choices.one_in(4) else 0),
            draft.choices,
        )
        if not any(map(draft.least, self.extents)) and choices.one_in(3):
            is_cube = choices.one_in(2) and 0 < len(shape) < 6
            shape = (
                (min(shape[0], 6),) * len(shape)
                if is_cube
                else tuple(with_ones(draft, shape, 3)[0])
            )
        axes, turn = list(range(len(shape))), choices.between(1, max(len(shape) - 1, 1))
        perms = {
            "any": choices.shuffled(axes),
            "reversed": axes[::-1],
            "rotated": axes[turn:] + axes[:turn],
            "last kept": choices.shuffled(axes[:-1]) + axes[-1:],
            "last two swapped": axes[:-2] + axes[-2:][::-1],
            "identity": axes,
        }
        order = draft.pick(
            ORDER, ORDER.values[1:3] if draft.cliff >= 2**20 else (*["any"] * 4, *ORDER.values)
        )
        has_perm = draft.pick(PERM_GIVEN, (True, False, False) if order == "reversed" else [True])
        return draft.finish(
            {"data": draft.tensor(shape)}, perm=tuple(perms[order]) if has_perm else None
        )


SUBJECT = Transpose()
