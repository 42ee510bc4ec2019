"""Operators that work along one axis of a tensor."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, NamedTuple

from ....reference.case import Case
from ....reference.definition import Shape, axis_of
from ...generate.axes import Axis
from ...generate.common import (
    AXIS_PLACE,
    EVERY_AXIS,
    FIRST_AXIS,
    INNER,
    NEGATIVE_AXIS,
    OUTER,
    RANK,
    axes_around,
)
from ...generate.draft import Draft
from ...generate.features import Crossing, Extent, cross
from ...generate.shapes import TOTAL
from .plain import Plain, flag

LENGTH = Extent("length")  # of the axis
FLATTENED = flag("flattened", "no axis", lambda case: "axis" not in case.attributes)


class Lanes(NamedTuple):
    shape: Shape
    axis: int
    spelt: int | None  # as the node has it

    @property
    def length(self) -> int:
        return self.shape[self.axis]


class Lengthwise(Axis):
    """Without it, the node would work along another axis."""

    def drop(self, case: Case) -> Case:
        return case


class Along(Plain):
    extents: ClassVar = (LENGTH, OUTER, INNER)

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield replace(EVERY_AXIS, axes={**EVERY_AXIS.axes, RANK: self.ranks})
        yield from (cross(each, AXIS_PLACE) for each in self.paths if each is not FLATTENED)

    def lanes(self, draft: Draft) -> Lanes:
        if is_flattened := self._may_flatten(draft) and draft.pick(FLATTENED, (False, False, True)):
            draft.pins = {**draft.pins, **FIRST_AXIS}
        rank, axis, spelt = draft.axis(others=min(self.ranks) - 1)
        found = draft.extents({LENGTH: 1, OUTER: axis, INNER: rank - axis - 1})
        shape = (*found[OUTER], *found[LENGTH], *found[INNER])
        return Lanes(shape, axis, None if is_flattened else spelt)

    def _may_flatten(self, draft: Draft) -> bool:
        """With no axis, a case is measured as if along the first."""
        has_outer = draft.least(OUTER) and draft.size != TOTAL
        has_axis = has_outer or AXIS_PLACE in draft.pins or NEGATIVE_AXIS in draft.pins
        return FLATTENED in self.own_features and not has_axis

    def axes(self, case: Case) -> list[Axis]:
        name = next(iter(case.inputs))
        return [*axes_around(case, [name]), Lengthwise(LENGTH, {name: axis_of(case)})]
