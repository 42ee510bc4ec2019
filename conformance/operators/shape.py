"""Shape's cases and coverage plan."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate.axes import Axis
from ..generate.choices import weights
from ..generate.common import CONSTANTS, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, Edit, Feature, cross
from ..generate.outline import OpsetsWith, from_opset
from .families.bounds import (
    AT_OR_PAST_THE_END,
    BEFORE_THE_START,
    PLACES,
    bound_at,
    bound_feature,
    place_of,
)
from .families.shaped import ROWS, Shaped

_LONGEST_CUT = 2**26
# Most other bounds leave nothing. The plan has every pair of them.
_STARTS = (
    weights({"0": 12, "inside": 1, "-1": 1, "from the back": 1, "-length": 1}) + BEFORE_THE_START
)
_ENDS_OF_A_TAIL = weights({"absent": 12}) + AT_OR_PAST_THE_END
_ENDS = (*_ENDS_OF_A_TAIL * 3, *weights({"inside": 4, "-1": 4, "from the back": 4}), "before")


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
    revealing: ClassVar = {START: "0", END: "absent", RANK: 1}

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
        start = bound_at(choices, draft.pick(START, _STARTS), rank)
        place = draft.pick(END, _ENDS if start == 0 or start <= -rank else _ENDS_OF_A_TAIL)
        end = None if place == "absent" else bound_at(choices, place, rank)
        return draft.finish({"data": draft.tensor(shape)}, start=start, end=end)

    def axes(self, case: Case) -> list[Axis]:
        """But for a vast one of an empty tensor, whose positions would fill the memory."""
        axes = super().axes(case)
        return axes if case.data.size else [a for a in axes if a.length(case) <= _LONGEST_CUT]


SUBJECT = Shape()
