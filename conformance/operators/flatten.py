"""Flatten's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

from ...reference.case import Case
from ..generate import invalid
from ..generate.common import EVERY_AXIS, NEGATIVE_AXIS
from ..generate.draft import Draft
from ..generate.features import Crossing
from .families.plain import flag
from .families.shaped import ROWS, Shaped

AT_THE_END = flag(
    "axis_at_rank", "axis equal to the rank", lambda c: c.attribute("axis") == c.data.ndim
)
DEFAULT_AXIS = flag("axis_1", "axis 1", lambda case: case.attribute("axis") == 1)


class Flatten(Shaped):
    name = "Flatten"
    modest = (ROWS,)
    own_features: ClassVar = (AT_THE_END, DEFAULT_AXIS)
    own_corruptions: ClassVar = {"axis too high": invalid.with_axis(lambda rank: rank + 1)}
    with_a_default: ClassVar = {DEFAULT_AXIS: True}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield EVERY_AXIS

    def build(self, draft: Draft) -> Case:
        shape = self.shape(draft)
        axis = draft.choices.between(0, len(shape))
        is_negative = axis < len(shape) and draft.pick(NEGATIVE_AXIS)
        return draft.finish(
            {"input": draft.tensor(shape)}, axis=axis - len(shape) if is_negative else axis
        )


SUBJECT = Flatten()
