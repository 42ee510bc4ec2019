"""Transpose's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

from ...reference.case import Case
from ...reference.operators.transpose import perm_of
from ..generate import edits
from ..generate.choices import weights
from ..generate.common import CLIFF, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, Feature, cross, kinds_of_case
from ..generate.shapes import TOTAL
from .families.plain import flag, given
from .families.shaped import COLUMNS, ROWS, Shaped, with_ones


def _moves_last(case: Case) -> bool:
    return case.data.ndim > 1 and perm_of(case)[-1] != case.data.ndim - 1


def _keeps_shape(case: Case) -> bool:
    return case.data.transpose(perm_of(case)).shape == case.data.shape


_ORDERS = {
    "any": 5,
    "reversed": 1,
    "rotated": 1,
    "last kept": 1,
    "last two swapped": 1,
    "identity": 1,
}
ORDER = Feature[str]("perm", tuple(_ORDERS))
PERM_GIVEN = given("perm")
MOVES_LAST = flag("moves_last", "the last axis moved", _moves_last)
KEEPS_SHAPE = flag("keeps_shape", "the shape unchanged", _keeps_shape)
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
        choices = draft.choices
        shape = self.shape(draft, 0 if not draft.cliff and choices.one_in(4) else 2)
        if not self.is_sized(draft) and choices.one_in(3):  # shapes that invite a mere reshape
            if 0 < len(shape) < 6 and choices.one_in(2):
                shape = (min(shape[0], 6),) * len(shape)
            else:
                shape = tuple(with_ones(draft, shape, 3)[0])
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
            ORDER, ("reversed", "rotated") if draft.cliff >= 2**20 else weights(_ORDERS)
        )
        has_perm = draft.pick(PERM_GIVEN, (True, False, False) if order == "reversed" else [True])
        return draft.finish(
            {"data": draft.tensor(shape)}, perm=tuple(perms[order]) if has_perm else None
        )


SUBJECT = Transpose()
