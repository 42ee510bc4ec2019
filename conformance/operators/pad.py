"""Pad's cases and coverage plan."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.operators.pad import margins_of
from ..generate import edits, fillings, invalid
from ..generate.axes import Axis, Entry
from ..generate.common import BLANK_INPUT, CONSTANTS, OPSET, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, Extent, Feature, Pins, cross
from ..generate.outline import OpsetsWith, from_opset, mode_feature
from ..generate.shapes import HUGE, TOTAL
from .families.axis_lists import AxisList
from .families.plain import at_limits_of, flag, given, integer_type, some
from .families.shaped import COLUMNS, ROWS, Shaped

PADDING = Extent("padding")  # the largest pad
MODE = mode_feature("mode", ("constant", "reflect", "edge", "wrap"))
# What happens to the first axis that is padded. A shift keeps its length.
_USUAL = ("both ends", "begin", "end", "crop", "crop and pad", "shift")
MARGINS = Feature[str]("margins", (*_USUAL, "long", "none", "crop all", "crop more"))
_MARGINS = (*_USUAL[:3] * 4, *_USUAL * 5, *["long", "none"] * 2, *MARGINS.values)
CROPS = flag("crops", "a negative pad", lambda case: case.inputs["pads"].min(initial=0) < 0)
LONG = flag(
    "long_pad",
    "a pad as long as its axis",
    lambda c: any(m.gained >= m.length > 0 for m in margins_of(c)),
)
CONSTANT, AXES = given("constant_value"), AxisList(("absent", "input"), ["pads"])
INDEX_DTYPE = integer_type("axes")
_EVERY_INPUT: Pins = {CONSTANT: True, AXES.form: "input"}


class Pad(Shaped):
    name = "Pad"
    extents = (ROWS, COLUMNS, PADDING)
    never_empty = modest = (PADDING,)
    ranks = RANK.values
    mode = MODE
    per_axis = ("pads",)
    own_features: ClassVar = (MARGINS, CROPS, LONG, CONSTANT, *AXES.features, INDEX_DTYPE)
    paths: ClassVar = (CONSTANT,)
    own_fillings: ClassVar = fillings.each_special("constant_value")
    own_corruptions: ClassVar = {
        **AXES.corruptions(),
        **at_limits_of(INDEX_DTYPE, "axes", _EVERY_INPUT),
        **invalid.of_a_list("pads"),
        **invalid.miscounted("pads"),
        **invalid.at_limits("pads"),
        "pads that wrap": invalid.relisted("pads", lambda pads: [2**63 - 1] * len(pads)),
        "a negative size": edits.set_element("pads", -1, -5000),
        **invalid.given(
            {CONSTANT: True}, {"two constants": invalid.with_extra_axis("constant_value")}
        ),
        **{
            f"{mode} of an empty axis": invalid.Corruption(
                lambda case: case.with_inputs(
                    data=case.data[:0], pads=np.ones(2 * case.data.ndim, np.int64)
                ),
                {MODE: mode, AXES.form: "absent"},
            )
            for mode in MODE.values[1:]
        },
    }
    with_every_input = _EVERY_INPUT
    corruptible: ClassVar = {INDEX_DTYPE: "int64"}
    permitted: ClassVar = {MARGINS: "both ends"}
    revealing: ClassVar = {MARGINS: "none"}

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        listed = (
            (AXES.form, "input"),
            (AXES.negative, True),
            (AXES.unsorted, True),
            (INDEX_DTYPE, "int32"),
        )
        return {feature: {value: from_opset(18)} for feature, value in listed}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(MARGINS, MODE, (CONSTANTS, ("none", "indices", "all")))
        yield cross(CONSTANT, AXES.form, CONSTANTS)
        yield cross(BLANK_INPUT, CONSTANT, given={AXES.form: "absent", OPSET: 18})
        yield cross(BLANK_INPUT, given={AXES.form: "absent", CONSTANT: False})
        yield cross(
            (self.filling, tuple(self.own_fillings)), given={CONSTANT: True, MODE: "constant"}
        )

    def build(self, draft: Draft) -> Case:
        is_long = bool(draft.least(PADDING)) and draft.size != TOTAL
        shape, found = self.shapes(draft, 1, {PADDING: 1} if is_long else {})
        rank, choices = len(shape), draft.choices
        # A pad on a short axis would multiply a large case.
        options = [at for at in range(rank) if draft.cliff < 2**16 or shape[at] > 16 or is_long]
        padded = some(draft, options, choices.pick((1, 2, 3) if rank > 5 else (1, 2, 3, 5)))
        kinds = _USUAL if draft.cliff else _MARGINS
        first = draft.pick(MARGINS, _USUAL[:1] if draft.cliff >= HUGE else kinds)
        others = [first] if first in ("none", "both ends") else (*_USUAL[:3], *_USUAL)
        pairs = {
            at: _pair(draft, first if at == padded[0] else choices.pick(others), shape[at])
            for at in padded
        }
        if is_long:
            (longest,), at = found[PADDING], padded[0]
            pairs = {at: choices.shuffled([longest, min(longest, choices.below(3))])}
            shape = (
                (*shape[:at], longest + 2, *shape[at + 1 :]) if draft.mode == "reflect" else shape
            )
        form = "input" if draft.pins.get(INDEX_DTYPE) == "int32" else None
        form = form or AXES.pick_form(draft, ("absent", "absent", "input"))
        listed = (
            range(rank) if form == "absent" else list(dict.fromkeys([*pairs, choices.below(rank)]))
        )
        pads = np.array([pairs.get(at, (0, 0)) for at in listed], np.int64).T.ravel()
        dtype = draft.pick(INDEX_DTYPE, ("int64", "int64", "int32")) if form == "input" else "int64"
        data, constant = draft.tensors(shape, ())
        has_constant = draft.pick(CONSTANT, (False, True, draft.mode == "constant"))
        inputs = {"data": data, "pads": pads, "constant_value": constant if has_constant else None}
        inputs |= AXES.spell(draft, form, listed, rank, dtype)[0]
        case = draft.finish(inputs, mode=draft.mode)
        # ONNX's shape inference, which most runtimes load models with, cannot read int32 ones.
        is_stored = "axes" in case.constants
        return case.with_inputs(axes=case.inputs["axes"].astype(np.int64)) if is_stored else case

    def axes(self, case: Case) -> list[Axis]:
        pads = case.inputs["pads"]
        is_padded = pads.max(initial=0) > 0
        return [
            *super().axes(case),
            *([Entry(PADDING, {"pads": int(pads.argmax())})] if is_padded else []),
        ]


def _pair(draft: Draft, kind: str, length: int) -> list[int]:
    choices, is_constant = draft.choices, draft.mode == "constant"
    if kind == "none" or not (length or is_constant):
        return [0, 0]
    cut = choices.between(1, min(length // 2, 5)) if length > 1 else 0

    def pad(kept: int = length) -> int:
        most = kept - 1 if draft.mode == "reflect" else 4
        return choices.between(1, min(most, 9)) if most > 0 else 0

    pairs = {
        "both ends": [pad(), pad()],
        "begin": [pad(), 0],
        "end": [0, pad()],
        "crop": [-cut, -choices.below(max(length - cut, 1) if length < 8 else 4)],
        "crop and pad": [-cut, pad(length - cut)],
        "shift": [-cut, cut],
        "long": [min(length, 64) + choices.below(2 * min(length, 4) + 2), pad()],
        "crop all": [-length, pad() if is_constant else 0],
        "crop more": [-length - 1, 3] if is_constant else [-length, 0],
    }
    return pairs[kind] if kind in _USUAL[:3] else choices.shuffled(pairs[kind])


SUBJECT = Pad()
