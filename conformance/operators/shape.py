"""Shape's cases and coverage plan."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate.axes import Axis
from ..generate.common import CONSTANTS
from ..generate.draft import Draft
from ..generate.features import Crossing, Edit, Feature, cross
from ..generate.outline import OpsetsWith, from_opset
from .families.bounds import PLACES, bound_at, bound_feature, place_of
from .families.shaped import ROWS, Shaped

_LONGEST_CUT = 2**26


def _end(case: Case) -> str:
    return place_of(case.attribute("end"), case.data.ndim) if "end" in case.attributes else "absent"


def _with_a_side_of(length: int) -> Edit:
    """Beside a side of 0, it takes no memory."""
    return lambda case: case.with_inputs(data=np.empty((0, length), case.data.dtype))


START = bound_feature("start", lambda case: (case.attribute("start"), case.data.ndim))
END = Feature[str]("end", ("absent", *PLACES), _end)


class Shape(Shaped):
    name = "Shape"
    modest = (ROWS,)
    own_features: ClassVar = (START, END)
    own_fillings: ClassVar = {
        f"a side of 2^{n} + 1": _with_a_side_of(2**n + 1) for n in (24, 31, 32)
    }
    with_a_default: ClassVar = {START: "0"}

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        return {each: dict.fromkeys(each.values[1:], from_opset(15)) for each in (START, END)}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(START, END)
        whole = {START: "0", END: "absent"}
        yield cross(
            (self.filling, tuple(self.own_fillings)), (CONSTANTS, ("none", "all")), given=whole
        )

    def build(self, draft: Draft) -> Case:
        shape = self.shape(draft)
        choices, rank = draft.choices, len(shape)
        # Most bounds of other kinds would leave nothing.
        starts = ("0",) * 48 + ("-1", *PLACES[8:]) * 4 + ("inside", "from the back") * 4
        start = bound_at(choices, draft.pick(START, starts), rank)
        ends = (*PLACES[1:8] * 4, *PLACES[-3:]) if start == 0 or start <= -rank else PLACES[2:6]
        place = draft.pick(END, ("absent",) * len(ends) * 3 + ends)
        end = None if place == "absent" else bound_at(choices, place, rank)
        return draft.finish({"data": draft.tensor(shape)}, start=start, end=end)

    def axes(self, case: Case) -> list[Axis]:
        return [
            axis
            for axis in super().axes(case)
            if axis.length(case) <= _LONGEST_CUT or case.data.size
        ]


SUBJECT = Shape()
