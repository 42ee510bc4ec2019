"""Pad's cases and coverage plan."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.definition import Shape
from ...reference.operators.pad import margins_of
from ..generate import edits, fillings, invalid
from ..generate.axes import Axis, Entry
from ..generate.choices import weights
from ..generate.common import BLANK_INPUT, CONSTANTS, OPSET, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, Extent, Feature, Pins, cross
from ..generate.invalid import Corruption
from ..generate.outline import OpsetsWith, from_opset, mode_feature
from ..generate.shapes import HUGE, TOTAL
from .families.axis_lists import AxisList
from .families.plain import at_limits_of, flag, given, integer_type, some
from .families.shaped import COLUMNS, ROWS, Shaped


def _has_long_pad(case: Case) -> bool:
    return any(each.gained >= each.length > 0 for each in margins_of(case))


def _pad_an_empty_axis(case: Case) -> Case:
    return case.with_inputs(data=case.data[:0], pads=np.ones(2 * case.data.ndim, np.int64))


PADDING = Extent("padding")  # the largest pad
MODE = mode_feature("mode", ("constant", "reflect", "edge", "wrap"))
# What happens to the first axis that is padded. A shift keeps its length.
_USUAL = {"both ends": 10, "begin": 10, "end": 10, "crop": 6, "crop and pad": 6, "shift": 6}
_UNUSUAL = {"long": 3, "none": 3, "crop all": 1, "crop more": 1}
MARGINS = Feature[str]("margins", (*_USUAL, *_UNUSUAL))
CROPS = flag("crops", "a negative pad", lambda case: case.inputs["pads"].min(initial=0) < 0)
LONG = flag("long_pad", "a pad as long as its axis", _has_long_pad)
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
        "two constants": Corruption(invalid.with_extra_axis("constant_value"), {CONSTANT: True}),
        **{
            f"{mode} of an empty axis": Corruption(
                _pad_an_empty_axis, {MODE: mode, AXES.form: "absent"}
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
        of_axes = {
            AXES.form: "input",
            AXES.negative: True,
            AXES.unsorted: True,
            INDEX_DTYPE: "int32",
        }
        return {feature: {value: from_opset(18)} for feature, value in of_axes.items()}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(MARGINS, MODE, (CONSTANTS, ("none", "indices", "all")))
        yield cross(CONSTANT, AXES.form, CONSTANTS)
        yield cross(BLANK_INPUT, CONSTANT, given={AXES.form: "absent", OPSET: 18})
        yield cross(BLANK_INPUT, given={AXES.form: "absent", CONSTANT: False})
        constants = (self.filling, tuple(self.own_fillings))
        yield cross(constants, given={CONSTANT: True, MODE: "constant"})

    def build(self, draft: Draft) -> Case:
        if draft.least(PADDING) and draft.size != TOTAL:
            shape, pairs = self._with_long_pad(draft)
        else:
            shape = self.shape(draft)
            pairs = _pairs(draft, shape)
        rank, needs_axes = len(shape), draft.pins.get(INDEX_DTYPE) == "int32"
        form = AXES.pick_form(draft, ["input"] if needs_axes else ("absent", "absent", "input"))
        listed, dtype = list(range(rank)), "int64"
        if form == "input":
            listed = list(dict.fromkeys([*pairs, draft.choices.below(rank)]))
            dtype = draft.pick(INDEX_DTYPE, ("int64", "int64", "int32"))
        pads = np.array([pairs.get(at, (0, 0)) for at in listed], np.int64).T.ravel()
        data, constant = draft.tensors(shape, ())
        has_constant = draft.pick(CONSTANT, (False, True, draft.mode == "constant"))
        inputs = {"data": data, "pads": pads, "constant_value": constant if has_constant else None}
        inputs |= AXES.spell(draft, form, listed, rank, dtype)[0]
        case = draft.finish(inputs, mode=draft.mode)
        if "axes" not in case.constants:
            return case
        # ONNX's shape inference, which most runtimes load models with, cannot read int32 ones.
        return case.with_inputs(axes=case.inputs["axes"].astype(np.int64))

    def _with_long_pad(self, draft: Draft) -> tuple[Shape, dict[int, list[int]]]:
        shape, found = self.shapes(draft, 1, {PADDING: 1})
        (longest,), choices = found[PADDING], draft.choices
        at = choices.below(len(shape))
        if draft.mode == "reflect":  # which ONNX settles only within the axis
            shape = (*shape[:at], longest + 2, *shape[at + 1 :])
        return shape, {at: choices.shuffled([longest, min(longest, choices.below(3))])}

    def axes(self, case: Case) -> list[Axis]:
        axes, pads = super().axes(case), case.inputs["pads"]
        if pads.max(initial=0) > 0:
            axes.append(Entry(PADDING, {"pads": int(pads.argmax())}))
        return axes


def _pairs(draft: Draft, shape: Shape) -> dict[int, list[int]]:
    """The pads at both ends of some axes."""
    choices, kinds = draft.choices, weights(_USUAL if draft.cliff else _USUAL | _UNUSUAL)
    # Pads on short axes would multiply a large case, and on many axes any case.
    options = [at for at, side in enumerate(shape) if draft.cliff < 2**16 or side > 16]
    first, *others = some(
        draft, options, choices.pick((1, 2, 3) if len(shape) > 5 else (1, 2, 3, 5))
    )
    kind = draft.pick(MARGINS, ["both ends"] if draft.cliff >= HUGE else kinds)
    alike = [kind] if kind in ("none", "both ends") else weights(_USUAL)
    chosen = {first: kind} | {at: choices.pick(alike) for at in others}
    return {at: _pair(draft, each, shape[at]) for at, each in chosen.items()}


def _pair(draft: Draft, kind: str, length: int) -> list[int]:
    choices, is_constant = draft.choices, draft.mode == "constant"
    if kind == "none" or not (length or is_constant):
        return [0, 0]
    cut = choices.between(1, min(length // 2, 5)) if length > 1 else 0

    def pad(kept: int = length) -> int:
        most = min(kept - 1, 9) if draft.mode == "reflect" else 4
        return choices.between(1, most) if most > 0 else 0

    match kind:
        case "both ends" | "begin" | "end":
            return [0 if kind == "end" else pad(), 0 if kind == "begin" else pad()]
        case "crop":
            pair = [-cut, -choices.below(np.clip(length - cut, 1, 4).item())]
        case "crop and pad":
            pair = [-cut, pad(length - cut)]
        case "shift":
            pair = [-cut, cut]
        case "long":
            pair = [min(length, 64) + choices.below(2 * min(length, 4) + 2), pad()]
        case "crop more" if is_constant:
            pair = [-length - 1, 3]
        case _:
            pair = [-length, pad() if is_constant else 0]
    return choices.shuffled(pair)


SUBJECT = Pad()
