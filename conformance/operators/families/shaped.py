"""Operators that treat all the axes of a tensor alike, or take a list of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ....reference.case import Case
from ....reference.definition import Shape, integers
from ...generate import edits
from ...generate.axes import Axis
from ...generate.common import RANK, SIDES
from ...generate.draft import Draft
from ...generate.features import Extent, Feature
from ...generate.shapes import TOTAL, Ranks
from .plain import Plain, some

ROWS, COLUMNS = Extent("rows"), Extent("columns")  # all axes but the last, and the last
COPIES = Extent("copies")  # how often the output holds the input


class Shaped(Plain):
    extents: ClassVar = (ROWS, COLUMNS)
    ranks: ClassVar = (*RANK.values, 0)
    # The inputs with an entry, or two, for each axis of the data or each that `axis_list` names.
    per_axis: ClassVar[Sequence[str]] = ()
    axis_list: ClassVar[str] = "axes"

    def shape(self, draft: Draft, least: int = 0) -> Shape:
        return self.shapes(draft, least, {})[0]

    def shapes(self, draft: Draft, least: int, more: Ranks) -> tuple[Shape, Mapping[Extent, Shape]]:
        """The data's shape, of at least some rank, and those of some more extents."""
        for_rows = 0 if draft.size == TOTAL else 2 * draft.least(ROWS)
        rank = draft.rank(max(least, for_rows, draft.least(COLUMNS), min(self.ranks)))
        found = draft.extents({ROWS: max(rank - 1, 0), COLUMNS: min(rank, 1), **more})
        if SIDES in draft.pins:
            return tuple(map(int, draft.pinned(SIDES, "").split())), found
        return (*found[ROWS], *found[COLUMNS]), found

    def axes(self, case: Case) -> list[Axis]:
        name, rank = next(iter(case.inputs)), case.data.ndim
        return [_Side(extent_at(at, rank), {name: at}, self) for at in range(rank)]

    def resized(self, case: Case, at: int, new: Case) -> Case:
        """Bring the rest of a case in line with its `new` data, whose axis has another length."""
        return new

    def without_axis(self, case: Case, at: int) -> Case:
        """Bring the rest of a case in line with data that is about to lose an axis."""
        listed, rank = integers(case, self.axis_list), case.data.ndim
        axes = range(rank) if listed is None else [axis % rank for axis in listed]
        case = without_entry(case, self.per_axis, axes.index(at), len(axes)) if at in axes else case
        if listed is None:
            return case
        return edits.with_integers(case, self.axis_list, renumbered(listed, at, rank))


@dataclass(frozen=True)
class _Side(Axis):
    subject: Shaped

    @property
    def _at(self) -> int:
        return next(iter(self.members.values()))

    def keep(self, case: Case, kept: np.ndarray) -> Case:
        return self.subject.resized(case, self._at, super().keep(case, kept))

    def resize(self, case: Case, length: int) -> Case:
        return self.subject.resized(case, self._at, super().resize(case, length))

    def drop(self, case: Case) -> Case:
        return super().drop(self.subject.without_axis(case, self._at))


def extent_at(at: int, rank: int) -> Extent:
    return COLUMNS if at == rank - 1 else ROWS


def with_ones(draft: Draft, shape: Shape, most: int) -> tuple[list[int], list[int]]:
    """Give a shape some axes of length 1, and say which. A size that is pinned stays."""
    choices, is_sized = draft.choices, draft.least(ROWS) or draft.least(COLUMNS)
    if not is_sized and (RANK in draft.pins or len(shape) > 4 or not shape):
        places = some(draft, range(len(shape)), min(most, len(shape) - 1))
        return [1 if at in places else side for at, side in enumerate(shape)], places
    rank = len(shape) + (1 if is_sized else choices.between(1, most))
    may_be_last = not is_sized or draft.size in (ROWS.name, TOTAL)
    places = choices.shuffled(range(rank if may_be_last else rank - 1))[: rank - len(shape)]
    sides = list(shape)
    return [1 if at in places else sides.pop(0) for at in range(rank)], places


def renumbered(axes: Sequence[int], gone: int, rank: int) -> list[int]:
    """Some axes, spelt as they were, once one has gone."""
    shifted = []
    for axis in axes:
        if axis > gone or axis < gone - rank:
            shifted.append(axis - 1 if axis > 0 else axis + 1)
        elif axis % rank != gone:
            shifted.append(axis)
    return shifted


def without_entry(case: Case, names: Sequence[str], entry: int, count: int) -> Case:
    """Take an entry out of lists that hold `count` of them, once or twice over."""
    lists = {name: case.inputs[name].reshape(-1, count) for name in names if name in case.inputs}
    return case.with_inputs(**{n: np.delete(x, entry, axis=1).ravel() for n, x in lists.items()})


def _shape_rank(case: Case) -> str:
    rank, own = case.inputs["shape"].size, case.data.ndim
    if rank == own:
        return "same"
    return "higher" if rank > own else "lower"


SHAPE_RANK = Feature[str]("shape_rank", ("same", "higher", "lower"), _shape_rank)
