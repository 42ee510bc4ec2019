"""ConstantOfShape's cases and coverage plan."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import edits, fillings, invalid
from ..generate.axes import Axis, Entry
from ..generate.draft import Draft
from ..generate.features import Crossing, Pins, Value, cross
from .families.plain import given
from .families.shaped import Shaped, extent_at

VALUE = given("value")
_WITH_A_VALUE: Pins = {VALUE: True}


class ConstantOfShape(Shaped):
    name = "ConstantOfShape"
    own_features: ClassVar = (VALUE,)
    own_fillings: ClassVar = fillings.each_special("value")
    own_corruptions: ClassVar = {
        **invalid.of_a_list("input"),
        **invalid.at_limits("input"),
        "a negative side": edits.set_element("input", -1, -2),
        "sides that wrap": invalid.relisted("input", lambda _: [2**32, 2**32]),
        "two values": lambda case: case.with_tensors(value=case.values["value"].repeat(2)),
    }
    corruptible = revealing = _WITH_A_VALUE

    def cells(self, pins: Pins) -> Mapping[str, Sequence[Value]]:
        """Without a value, the output is float32."""
        cells = super().cells(pins).items()
        return {name: modes for name, modes in cells if pins.get(VALUE, True) or name == "float32"}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross((self.filling, tuple(self.own_fillings)), given=_WITH_A_VALUE)

    def build(self, draft: Draft) -> Case:
        shape = np.array(self.shape(draft), np.int64)
        has_value = draft.pick(VALUE, (True, True, draft.dtype != "float32" or bool(draft.cliff)))
        return draft.finish({"input": shape}, value=draft.tensor((1,)) if has_value else None)

    def axes(self, case: Case) -> list[Axis]:
        return [Entry(extent_at(at, case.data.size), {"input": at}) for at in range(case.data.size)]


SUBJECT = ConstantOfShape()
