"""Slice's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.operators.slice import Cut, cuts_of
from ..generate import edits, fillings, invalid
from ..generate.choices import weights
from ..generate.common import BLANK_INPUT, CONSTANTS, RANK
from ..generate.draft import Draft
from ..generate.features import BOTH, Crossing, Feature, Pins, cross
from ..generate.shapes import HUGE
from .families.axis_lists import AxisList
from .families.bounds import AT_OR_PAST_THE_END, BEFORE_THE_START, bound_at, bound_feature
from .families.plain import at_limits_of, given, integer_type, some
from .families.shaped import Shaped

_LISTS = ("starts", "ends", "steps")
_STEPS = {
    "1": [1],
    "-1": [-1],
    "2 to 4": [2, 2, 3, 4],
    "-2 to -4": [-2, -2, -3, -4],
    "long": [2**31 - 1, 2**32 + 1, 2**63 - 1, 1000, 5],
    "-long": [-(2**31), -(2**32) - 1, -(2**63), -1000, -5],
}
_SHORT_STEPS = weights({"1": 5, "-1": 3, "2 to 4": 3, "-2 to -4": 3})


def _first(case: Case) -> Cut:
    return next(iter(cuts_of(case)), Cut(axis=0, length=0, start=0, end=0, step=1))


def _step_word(case: Case) -> str:
    step = _first(case).step
    short = (word for word, steps in _STEPS.items() if step in steps)
    return next(short, "long" if step > 0 else "-long")


def _has_empty_cut(case: Case) -> bool:
    return not all(cut.positions for cut in cuts_of(case))


# These three are of the first axis that is listed.
START = bound_feature("start", lambda case: (_first(case).start, _first(case).length))
END = bound_feature("end", lambda case: (_first(case).end, _first(case).length))
STEP = Feature[str]("step", tuple(_STEPS), _step_word)
EMPTY_CUT = Feature(
    "empty_cut", BOTH, _has_empty_cut, "a cut that keeps nothing", implies={True: {END: "0"}}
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
    own_fillings: ClassVar = {
        name: edit for each in _LISTS for name, edit in fillings.at_limits(each).items()
    }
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
        form = AXES.pick_form(draft, ("input", "input", "absent"))
        axes = list(range(len(shape)))
        if form != "absent":
            axes = some(draft, axes, choices.pick((1, 2, 3, 8)))
        elif draft.is_free and choices.one_in(8):
            axes = axes[: choices.between(1, len(axes))]
        needs_steps = draft.pinned(STEP, "1") != "1"
        has_steps = draft.pick(STEPS_GIVEN, [True] if needs_steps else (False, True, True, True))
        steps = _steps(draft, len(axes)) if has_steps else [1] * len(axes)
        pairs = zip(axes, steps, strict=True)
        starts, ends = zip(
            *(_bounds(draft, shape[axis], step) for axis, step in pairs), strict=True
        )
        lists = {"starts": list(starts), "ends": list(ends)} | (
            {"steps": steps} if has_steps else {}
        )
        for name, place in (("starts", START), ("ends", END)):
            if place in draft.pins or (not draft.cliff and choices.one_in(24)):
                lists[name][0] = bound_at(choices, draft.pick(place), shape[axes[0]])
        dtype = draft.pick(INDEX_DTYPE, ("int64", "int64", "int32"))
        held = np.iinfo(dtype)
        inputs = {name: np.clip(x, held.min, held.max).astype(dtype) for name, x in lists.items()}
        inputs |= AXES.spell(draft, form, axes, len(shape), dtype)[0]
        return draft.finish({"data": draft.tensor(shape), **inputs})


def _steps(draft: Draft, count: int) -> list[int]:
    """The longer the step, the less of a large case it tests."""
    words = _SHORT_STEPS if draft.cliff else (*_SHORT_STEPS, "long", "-long")
    if draft.cliff >= HUGE:
        words = ("1", "-1")
    others = (draft.choices.pick(weights({"1": 8}) + words) for _ in range(count - 1))
    return [draft.choices.pick(_STEPS[word]) for word in (draft.pick(STEP, words), *others)]


def _bounds(draft: Draft, length: int, step: int) -> tuple[int, int]:
    """A start and an end that keep something, and in a large case mostly a great deal."""
    choices = draft.choices
    trims = (0, 0, 1, 2, 3) if draft.cliff else (0, 0, 1, 2, length // 3, length // 2)
    first = min(choices.pick(trims), max(length - 1, 0))
    if 0 < draft.cliff < length < HUGE and choices.one_in(4):
        first = choices.between(draft.cliff, length - 1)
    last = max(first, length - 1 - choices.pick(trims))

    def spelt(position: int, lowest: int, highest: int) -> int:
        """One of the bounds that come to a position, once they are clamped to a range."""
        options = [position, position - length] * 2 if 0 <= position < length else []
        if position in (lowest, highest):
            places = BEFORE_THE_START if position == lowest else AT_OR_PAST_THE_END
            options += [bound_at(choices, choices.pick(places), length) for _ in range(2)]
        return choices.pick(options or [position])

    if step > 0:
        return spelt(first, 0, length), spelt(last + 1, 0, length)
    return spelt(last, 0, length - 1), spelt(first - 1, -1, length - 1)


SUBJECT = Slice()
