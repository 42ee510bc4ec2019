"""Fresh cases for testing a cause: near a given case, or anywhere that some conditions allow."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...reference.case import Case
from ...reference.contract import problem
from ...reference.operators import bulk
from ...reports.causes import NUMBER, Cause, covers, subjects_of
from ..generate import edits, shapes, values
from ..generate.choices import Seeded
from ..generate.common import CONSTANTS, DTYPE, EMPTY_CONSTANT, OPSET, VALUE_FLAGS, VALUES
from ..generate.features import Edit, Extent, Feature, Value
from ..generate.plan import Plan, weighted

# A fresh case is no larger than this, or than twice the witness.
_ROOM = 2**13


class Variations:
    """They depend on the witness alone, so that one fault gets one cause in every run."""

    def __init__(self, plan: Plan, witness: Case) -> None:
        self._plan, self._subject, self._witness = plan, plan.subject, witness
        self._choices = Seeded("variations")
        self._room = max(_ROOM, 2 * bulk(witness) + 64)

    def one_at_a_time(self) -> Iterator[Case]:
        """The witness with each other dtype, mode and spelling, and each axis a little longer."""
        for edit in self._edits(self._witness):
            if case := self._usable(edits.apply(edit, self._witness)):
                yield case

    def near(self, case: Case) -> Case | None:
        """An edit or two away, or drawn anew with most of the same features."""
        choices = self._choices
        if choices.one_in(2):
            return self._redrawn(case, choices.pick((2, 4, 8)))
        edited: Case | None = case
        for _ in range(choices.between(1, 3)):
            edited = edited and edits.apply(choices.pick(list(self._edits(edited))), edited)
        return self._usable(edited)

    def anywhere(self, cause: Cause) -> Case | None:
        """A case as the plan would draw it, with the cause's features as pins where they can be."""
        choices, named = self._choices, subjects_of(cause)
        pins: dict[Feature[Any], Value] = {}
        for feature in (*self._subject.features, self._subject.empty):
            options = self._subject.opsets if feature is OPSET else feature.values
            if feature.name in named and (fitting := _fitting(feature, options, cause)) != ["no"]:
                pins |= {feature: choices.pick(fitting)} if fitting else {}
        for extent, length in self._subject.lengths(self._witness).items():
            long = [choices.between(length, 2 * length) for _ in range(8)]
            options = [*range(1, 18), shapes.near_a_tile(choices), *long]
            # A pinned length lies on one axis, so a short one is as often left to chance.
            is_pinned = extent.name in named and (length > 4 or choices.one_in(2))
            if is_pinned and (fitting := _fitting(extent, options, cause)):
                pins[extent] = choices.pick(fitting)
            elif length > 8 and choices.one_in(2):
                pins[extent] = choices.pick(long)
        if any(cause.get(flag.name) == ["yes"] for flag in VALUE_FLAGS):
            pins[VALUES] = choices.pick(("special", "any-bits"))
        if cause.get(EMPTY_CONSTANT.name) == ["yes"]:
            for feature in (self._subject.empty, CONSTANTS):
                pins.setdefault(feature, choices.pick(feature.values[1:]))
        return self._drawn(pins)

    def _redrawn(self, case: Case, one_in: int) -> Case | None:
        choices, subject = self._choices, self._subject
        pins = {f: v for f, v in subject.measure(case).items() if not choices.one_in(one_in)}
        for feature, value in list(pins.items()):
            is_plain = value in (0, 1) if isinstance(feature, Extent) else value == "no"
            if feature is OPSET or (is_plain and (not value or not choices.one_in(3))):
                del pins[feature]
        if choices.one_in(4):  # is it this extent that must be long, or any?
            pins[choices.pick(subject.extents)] = max(1, *subject.lengths(case).values())
        drawn = self._drawn(pins)
        if drawn and choices.one_in(2):
            return self._usable(edits.apply(_with_values_of(case), drawn))
        return drawn

    def _drawn(self, pins: dict[Feature[Any], Value]) -> Case | None:
        long = [int(length) for feature, length in pins.items() if isinstance(feature, Extent)]
        dtypes = self._plan.fitting(pins)
        if np.prod(long, dtype=float) > 4 * self._room or not dtypes:
            return None
        if max(long, default=0) > _ROOM:  # leave no room for the other extents
            pins = dict.fromkeys(self._subject.extents, 1) | pins
        pins = {DTYPE: self._choices.pick(weighted(dtypes)), **pins}
        try:
            case = self._plan.draw(self._choices, pins)
        except (LookupError, ValueError):  # the pins contradict each other
            return None
        return self._usable(None if case.size > self._room or problem(case) else case)

    def _usable(self, case: Case | None) -> Case | None:
        """Within the run's filters, and forbidden only if the witness is."""
        if case is None or bulk(case) > self._room or case.opset > self._plan.max_opset:
            return None
        forbidden = self._subject.operator.forbidden
        is_alike = bool(forbidden(case)) == bool(forbidden(self._witness))
        return case if is_alike and case.dtype in self._plan.dtypes else None

    def _edits(self, case: Case) -> Iterator[Edit]:
        subject, choices = self._subject, self._choices
        for dtype in self._plan.dtypes:
            yield edits.recast(dtype)
        for value in subject.mode.values if subject.mode else ():
            yield edits.set_attribute(subject.mode.name, value)  # pyright: ignore
        yield from (edits.respell(opset=opset) for opset in subject.opsets)
        yield from (edits.respell(constants=[name]) for name in case.inputs)
        yield edits.respell(constants=list(case.inputs))
        yield edits.with_defaults
        for feature in subject.features:
            yield from feature.simplify(case) if feature.simplify else ()
        yield from (self._refill(style) for style in values.STYLES)
        for axis in subject.axes(case):
            length = axis.length(case)
            tile = shapes.near_a_tile(choices)
            for other in (length + 1, length - 1, 2 * length, length + choices.below(16), tile):
                if 0 < other * bulk(case) // max(length, 1) <= self._room:
                    yield lambda now, axis=axis, other=other: axis.resize(now, other)
        for name in edits.other_inputs(case):
            if size := case.inputs[name].size:
                place = choices.below(size)
                old = int(case.inputs[name].flat[place])
                for new in (old + 1, old - 1, old // 2, 2 * old, -old, ~old):
                    yield edits.set_element(name, place, new)

    def _refill(self, style: str) -> Edit:
        def edit(case: Case) -> Case:
            inputs = {}
            for name, old in case.values.items():
                new = values.fill(self._choices.rng, case.dtype, style, old.size)
                inputs[name] = new.reshape(old.shape)
            return (
                edits.recount(start=7)(case) if style == "counting" else case.with_tensors(**inputs)
            )

        return edit


def _fitting(feature: Feature[Any], values: Iterable[Value], cause: Cause) -> list[Value]:
    """The values that meet the conditions on this feature alone."""
    own = {name: v for name, v in cause.items() if subjects_of({name: v}) == {feature.name}}
    return [
        value
        for value in values
        if covers(own, {feature.name: feature.word(value), NUMBER + feature.name: str(value)})
    ]


def _with_values_of(source: Case) -> Edit:
    """Repeat another case's values, in case the failure needs those."""

    def edit(case: Case) -> Case:
        inputs = {}
        for name, old in case.values.items():
            if name in source.values and source.values[name].size:
                inputs[name] = np.resize(
                    edits.converted(source.values[name], case.dtype), old.shape
                )
        return case.with_tensors(**inputs)

    return edit
