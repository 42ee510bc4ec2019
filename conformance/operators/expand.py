"""Expand's cases and coverage plan."""

from math import prod
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import edits, invalid
from ..generate.axes import Axis, Entry
from ..generate.draft import Draft
from .families.plain import flag
from .families.shaped import COLUMNS, COPIES, ROWS, SHAPE_RANK, Shaped, with_ones


def _pairs(case: Case) -> list[tuple[int, int]]:
    """For each entry of `shape`: the input's side there, and the entry."""
    wanted = case.inputs["shape"].tolist()
    sides = ((1,) * len(wanted) + case.data.shape)[case.data.ndim :]
    return list(zip(sides, wanted, strict=True))


def _has_one_for_a_longer_side(case: Case) -> bool:
    return any(entry == 1 < side for side, entry in _pairs(case))


def _repeats_last(case: Case) -> bool:
    return any(side == 1 < entry for side, entry in _pairs(case)[-1:])


ONE_IN_SHAPE = flag("one_in_shape", "a 1 in shape for a longer side", _has_one_for_a_longer_side)
EXPANDS_LAST = flag("repeats_last", "the last axis repeated", _repeats_last)
EMPTY_SHAPE = flag("empty_shape", "a shape with no entry", lambda c: not c.inputs["shape"].size)


class _Copies(Entry):
    def drop(self, case: Case) -> Case:
        """Only one ahead of the input's axes can go by itself."""
        is_ahead = self.members["shape"] < case.inputs["shape"].size - case.data.ndim
        return super().drop(case) if is_ahead else case


class Expand(Shaped):
    name = "Expand"
    extents = (ROWS, COLUMNS, COPIES)
    own_features: ClassVar = (SHAPE_RANK, ONE_IN_SHAPE, EXPANDS_LAST, EMPTY_SHAPE)
    own_corruptions: ClassVar = {
        **invalid.of_a_list("shape"),
        **invalid.at_limits("shape"),
        "a negative side": invalid.relisted("shape", lambda shape: [-1, *shape]),
        "sides that wrap": invalid.relisted("shape", lambda shape: [2**32, 2**32, *shape]),
        **invalid.given(
            {COLUMNS: 3},
            {f"a side of {n} for one of 3": edits.set_element("shape", -1, n) for n in (0, 2, 6)},
        ),
    }
    corruptible: ClassVar = {SHAPE_RANK: "higher"}

    def build(self, draft: Draft) -> Case:
        choices = draft.choices
        shape, found = self.shapes(draft, 0, {COPIES: choices.pick((1, 1, 2, 2, 3))})
        sides, ones = list(shape), []
        if shape and not choices.one_in(4):
            sides, ones = with_ones(draft, shape, len(found[COPIES]))
        wanted = [1 if choices.one_in(4) else side for side in sides]
        ahead = list(found[COPIES])  # the copies that no axis of 1 takes go on new axes
        for at in ones:
            wanted[at] = ahead.pop()
        if ones and choices.one_in(2):
            wanted[ones[0]] *= prod(ahead)
            wanted, ahead = wanted[choices.between(0, min(ones)) :], []
        is_empty = draft.pick(EMPTY_SHAPE, [draft.is_free and choices.one_in(30)])
        entries = [] if is_empty else ahead + wanted
        inputs = {"input": draft.tensor(tuple(sides)), "shape": np.array(entries, np.int64)}
        return draft.finish(inputs)

    def axes(self, case: Case) -> list[Axis]:
        new = (at for at, (side, _) in enumerate(_pairs(case)) if side == 1)
        return [*super().axes(case), *(_Copies(COPIES, {"shape": at}) for at in new)]

    def resized(self, case: Case, at: int, new: Case) -> Case:
        entry, wanted = at - case.data.ndim, case.inputs["shape"]
        if -entry > wanted.size or wanted[entry] == 1:
            return new
        return edits.set_element("shape", entry, new.data.shape[at])(new)

    def without_axis(self, case: Case, at: int) -> Case:
        entry, wanted = at - case.data.ndim, case.inputs["shape"]
        return case if -entry > wanted.size else case.with_inputs(shape=np.delete(wanted, entry))


SUBJECT = Expand()
