"""Reshape's cases and coverage plan."""

from collections.abc import Iterator
from functools import cached_property, partial
from math import prod
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.contract import problem
from ...reference.definition import Shape
from ...reference.operators import operator_of
from ..generate import edits, invalid
from ..generate.choices import Choices
from ..generate.common import CONSTANTS, OPSET, RANK
from ..generate.draft import Draft
from ..generate.features import BOTH, Crossing, Edit, Feature, Pins, cross
from ..generate.outline import OpsetsWith, from_opset
from .families.plain import attribute, flag
from .families.shaped import ROWS, SHAPE_RANK, Shaped


def _joined(case: Case, at: int) -> Case:
    """With two neighbours in `shape` made one."""
    shape, sides = case.inputs["shape"].tolist(), operator_of(case).output_shape(case) or ()
    shape[at : at + 2] = [-1 if -1 in shape[at : at + 2] else prod(sides[at : at + 2])]
    return edits.with_integers(case, "shape", shape)


def _fewer_sides(case: Case) -> list[Edit]:
    return [partial(_joined, at=at) for at in reversed(range(case.inputs["shape"].size - 1))]


ALLOWZERO = attribute("allowzero", (0, 1))
ZERO = flag("zero_in_shape", "a 0 in shape", lambda case: 0 in case.inputs["shape"])
INFERRED = Feature(
    "inferred", BOTH, lambda c: -1 in c.inputs["shape"], "a -1 in shape", _fewer_sides
)
_WRONG = {
    "too many elements": lambda shape: [*shape, 3],
    "too few elements": lambda shape: [prod(shape) - 1],
    "two -1": lambda shape: [-1, *shape, -1],
    "a -1 that does not divide": lambda shape: [prod(shape) + 1, -1],
    "two sides of -2": lambda shape: [-2, -2, *shape],
    "a 0 past the rank": lambda shape: [*shape, *[1] * 8, 0],
    "sides that wrap": lambda shape: [*shape, 2**63 - 1, 2**63 - 1],
}


class Reshape(Shaped):
    name = "Reshape"
    modest = (ROWS,)
    own_features: ClassVar = (ALLOWZERO, ZERO, INFERRED, SHAPE_RANK)
    own_corruptions: ClassVar = {
        **invalid.of_a_list("shape"),
        **invalid.at_limits("shape"),
        **{name: invalid.relisted("shape", change) for name, change in _WRONG.items()},
        "0 and -1 under allowzero": invalid.Corruption(
            lambda case: case.with_inputs(data=case.data[:0], shape=np.array([0, -1])),
            {ALLOWZERO: 1},
        ),
    }
    corruptible: ClassVar = {ROWS: 6, ZERO: False, INFERRED: False, SHAPE_RANK: "same"}
    with_a_default: ClassVar = {ALLOWZERO: 0}

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        return {ALLOWZERO: {1: from_opset(14)}}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(ZERO, INFERRED, (CONSTANTS, ("none", "indices", "all")))
        # A rewrite that reads a constant shape may take the node for one that changes nothing.
        matrix: Pins = {RANK: 2, INFERRED: True, CONSTANTS: "indices"}
        yield cross(SHAPE_RANK, (OPSET, self.opsets), given=matrix)
        for stored in ("none", "indices"):
            yield cross(
                (self.empty, self.empty.values[1:]), ALLOWZERO, ZERO, given={CONSTANTS: stored}
            )

    def build(self, draft: Draft) -> Case:
        shape, allowzero = self.shape(draft), draft.pick(ALLOWZERO, (0, 0, 1))
        sides = _spelt(draft, shape, _regrouped(draft.choices, shape), allowzero)
        inputs = {"data": draft.tensor(shape), "shape": np.array(sides, np.int64)}
        return draft.finish(inputs, allowzero=allowzero)

    def resized(self, case: Case, at: int, new: Case) -> Case:
        """Scale a side with the axis, or else put all the elements on the last."""
        shape, old, length = case.inputs["shape"].tolist(), case.data.shape[at], new.data.shape[at]
        tries = [shape]
        for entry, side in enumerate(shape if old else ()):
            tries.append([*shape[:entry], side * length // old, *shape[entry + 1 :]])
        tries.append([*(min(side, 1) for side in shape[:-1]), new.data.size])
        cases = (edits.with_integers(new, "shape", sides) for sides in tries)
        return next((each for each in cases if not problem(each)), new)

    def without_axis(self, case: Case, at: int) -> Case:
        shape = case.inputs["shape"]
        return case.with_inputs(shape=np.delete(shape, at)) if 0 in shape[at:] else case


def _regrouped(choices: Choices, shape: Shape) -> list[int]:
    """A shape of as many elements, which has some sides where they were."""
    if prod(shape) == 1 and choices.one_in(2):
        return []
    kept = choices.below(len(shape) + 1) if choices.one_in(2) else 0
    sides = list(shape[kept:]) or [1]
    for _ in range(choices.between(1, 4)):
        at = choices.below(len(sides))
        match choices.pick(("join", "split", "swap", "join", "one")):
            case "join":
                sides[at : at + 2] = [prod(sides[at : at + 2])]
            case "split":
                factor = choices.pick([n for n in (2, 3, 4, 5, 8) if sides[at] % n == 0] or [1])
                sides[at : at + 1] = [sides[at] // factor, factor]
            case "swap":
                sides[0], sides[at] = sides[at], sides[0]
            case _:
                sides.insert(at + choices.below(2), 1)
    return [*shape[:kept], *sides]


def _spelt(draft: Draft, shape: Shape, sides: list[int], allowzero: int) -> list[int]:
    """Put -1 for a side that follows from the others, and 0 for those that data has there."""
    choices = draft.choices
    copied = [at for at, side in enumerate(sides[: len(shape)]) if side == shape[at]]
    zeros = [at for at, side in enumerate(sides) if not side]
    can_spell_zeros = allowzero or set(zeros) <= set(copied)
    if zeros and (not can_spell_zeros or choices.one_in(3)):
        sides = [side or 1 for side in sides]
        sides[zeros[0]] = -1
    elif sides and not zeros and draft.pick(INFERRED):
        sides[choices.below(len(sides))] = -1
    for at in copied if not allowzero and draft.pick(ZERO) else ():
        if sides[at] == shape[at] and not choices.one_in(3):
            sides[at] = 0
    return sides


SUBJECT = Reshape()
