"""Slice's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.operators.slice import Cut, cuts_of
from ..generate import edits, fillings, invalid
from ..generate.common import BLANK_INPUT, CONSTANTS, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, Feature, Pins, cross
from ..generate.shapes import HUGE
from .families.axis_lists import AxisList
from .families.bounds import PLACES, bound_at, bound_feature
from .families.plain import at_limits_of, flag, given, integer_type, some
from .families.shaped import Shaped

_LISTS = ("starts", "ends", "steps")
# For each word, the steps that it stands for. A long one passes the whole axis.
_STEPS = {"1": [1], "2+": [2, 2, 3, 4], "long": [2**31 - 1, 2**32 + 1, 2**63 - 1, 1000]}
_STEPS |= {"-1": [-1], "-2-": [-2, -2, -3, -4], "-long": [-(2**31), -(2**32) - 1, -(2**63), -1000]}
_STEP_WEIGHTS = ("1",) * 5 + ("2+", "-1", "-2-") * 3 + ("long", "-long")


def _first(case: Case) -> Cut:
    return next(iter(cuts_of(case)), Cut(0, 0, 0, 0, 1))


def _step_word(case: Case) -> str:
    step = _first(case).step
    forward, backward = ("1", "2+", "long"), ("-1", "-2-", "-long")
    return (forward if step > 0 else backward)[sum(abs(step) >= edge for edge in (2, 1000))]


# These three are of the first axis that is listed.
START = bound_feature("start", lambda case: (_first(case).start, _first(case).length))
END = bound_feature("end", lambda case: (_first(case).end, _first(case).length))
STEP = Feature[str]("step", tuple(_STEPS), _step_word)
EMPTY_CUT = flag(
    "empty_cut", "a cut that keeps nothing", lambda c: not all(e.positions for e in cuts_of(c))
)
STEPS_GIVEN, AXES = given("steps"), AxisList(("input", "absent"), _LISTS)
INDEX_DTYPE = integer_type(*_LISTS, "axes")
_EVERY_INPUT: Pins = {STEPS_GIVEN: True, AXES.form: "input"}


class Slice(Shaped):
    name = "Slice"
    ranks = RANK.values
    per_axis = _LISTS
    own_features: ClassVar = (START, END, STEP, EMPTY_CUT, STEPS_GIVEN, *AXES.features, INDEX_DTYPE)
    paths: ClassVar = (STEP, INDEX_DTYPE)
    own_fillings: ClassVar = {n: e for name in _LISTS for n, e in fillings.at_limits(name).items()}
    own_corruptions: ClassVar = {
        **AXES.corruptions(),
        **at_limits_of(INDEX_DTYPE, "axes", {}),
        **invalid.of_a_list("starts"),
        **{name: edit for each in _LISTS for name, edit in invalid.miscounted(each).items()},
        "step of 0": edits.set_element("steps", -1, 0),
        "ends in int32": lambda case: case.with_inputs(ends=case.inputs["ends"].astype(np.int32)),
    }
    with_every_input = _EVERY_INPUT
    corruptible: ClassVar = {**_EVERY_INPUT, INDEX_DTYPE: "int64"}
    revealing: ClassVar = {EMPTY_CUT: False}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(START, END, (STEP, ("1", "-1")))
        limits = (self.filling, tuple(self.own_fillings))
        yield cross(limits, INDEX_DTYPE, (CONSTANTS, ("none", "indices")), given=_EVERY_INPUT)
        yield cross(limits, given={**_EVERY_INPUT, INDEX_DTYPE: "int32"})
        yield cross(STEP, AXES.form, (CONSTANTS, ("none", "indices", "all")))
        yield cross(BLANK_INPUT, AXES.form, given={STEPS_GIVEN: False})

    def build(self, draft: Draft) -> Case:
        shape, choices = self.shape(draft), draft.choices
        if draft.cliff >= HUGE:  # so that the output passes the cliff too
            shape = tuple(side + 6 if side > 1 else side for side in shape)
        form, axes = AXES.pick_form(draft, ("input", "input", "absent")), list(range(len(shape)))
        if form != "absent":
            axes = some(draft, axes, choices.pick((1, 2, 3, 8)))
        elif draft.is_free and choices.one_in(8):
            axes = axes[: choices.between(1, len(axes))]
        is_plain = draft.pinned(STEP, "1") == "1"
        has_steps = draft.pick(STEPS_GIVEN, (False, True, True, True) if is_plain else [True])
        dtype = draft.pick(INDEX_DTYPE, ("int64", "int64", "int32"))
        cuts = [_cut(draft, shape[axis], has_steps, is_first=axis == axes[0]) for axis in axes]
        limits = np.iinfo(dtype)
        lists = np.clip(np.array(cuts).T, limits.min, limits.max).astype(dtype, order="C")
        inputs = dict(zip(_LISTS if has_steps else _LISTS[:2], lists, strict=False))
        inputs |= AXES.spell(draft, form, axes, len(shape), dtype)[0]
        return draft.finish({"data": draft.tensor(shape), **inputs})


def _cut(draft: Draft, length: int, has_steps: bool, is_first: bool) -> tuple[int, int, int]:
    """Mostly one that keeps something, and in a large case most of its axis."""
    choices, words = draft.choices, _STEP_WEIGHTS[:-2] if draft.cliff else _STEP_WEIGHTS
    words = ("1", "-1") if draft.cliff >= HUGE else words
    word = draft.pick(STEP, words) if is_first else choices.pick(("1",) * 8 + words)
    step = choices.pick(_STEPS[word]) if has_steps else 1
    trims = (0, 0, 1, 2, 3) if draft.cliff else (0, 0, 1, 2, length // 3, length // 2)
    first = min(choices.pick(trims), max(length - 1, 0))
    if 0 < draft.cliff < length < HUGE and choices.one_in(4):
        first = choices.between(draft.cliff, length - 1)
    last = max(first, length - 1 - choices.pick(trims))
    positions = (first, last + 1) if step > 0 else (last, first - 1)
    bounds = [
        _spelt(draft, positions[0], length, step, 0),
        _spelt(draft, positions[1], length, step, -1),
    ]
    for at, feature in enumerate((START, END) if is_first else ()):
        if feature in draft.pins or (not draft.cliff and choices.one_in(24)):
            bounds[at] = bound_at(choices, draft.pick(feature), length)
    return bounds[0], bounds[1], step


def _spelt(draft: Draft, position: int, length: int, step: int, lowest: int) -> int:
    """One of the bounds that come to a position. Going back, a bound is clamped to `lowest`."""
    choices, ends = draft.choices, (0, length) if step > 0 else (lowest, length - 1)
    options = [position, position - length] * 2 if 0 <= position < length else []
    if position in ends:
        places = PLACES[9:] if position == ends[0] else PLACES[2:6]
        options += [bound_at(choices, choices.pick(places), length) for _ in range(2)]
    return choices.pick(options or [position])


SUBJECT = Slice()
