"""Range's cases and coverage plan."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import ml_dtypes
import numpy as np

from ...reference.case import Case
from ...reference.dtypes import DTYPES, family
from ...reference.operators import operator_of
from ..generate import edits, invalid
from ..generate.axes import Axis
from ..generate.common import CLIFF, DTYPE
from ..generate.draft import Draft
from ..generate.features import Crossing, Edit, Feature, Pins, Value, cross, pinned
from .families.along import LENGTH, Lengthwise
from .families.plain import Plain, flag

# far: at the edge of what the type holds exactly. wide: from one end of that to the other.
SPAN = Feature[str]("span", ("from 0", "small", "fractions", "far", "wide"))
FALLING = flag("falling", "a negative delta", lambda case: case.inputs["delta"] < 0)


def _is_on_the_grid(case: Case) -> bool:
    start, limit, delta = (number.item() for number in case.inputs.values())
    return (limit - start) % delta == 0


ON_THE_GRID = flag("limit_on_grid", "a limit that a step lands on", _is_on_the_grid)


def _with_steps(case: Case, first: int, count: int) -> Case:
    start, _, delta = (number.item() for number in case.inputs.values())
    ends = {"start": start + first * delta, "limit": start + (first + count) * delta}
    return case.with_inputs(**{name: np.array(end, case.data.dtype) for name, end in ends.items()})


class _Steps(Lengthwise):
    def length(self, case: Case) -> int:
        return max(operator_of(case).output_shape(case) or ())

    def keep(self, case: Case, kept: np.ndarray) -> Case:
        return _with_steps(case, int(kept[0]), kept.size)

    def resize(self, case: Case, length: int) -> Case:
        return _with_steps(case, 0, length)


class Range(Plain):
    name = "Range"
    extents = (LENGTH,)
    ranks = (0,)
    reads_values = True
    own_features: ClassVar = (SPAN, FALLING, ON_THE_GRID)
    paths: ClassVar = (SPAN, FALLING)
    own_corruptions: ClassVar = {
        **{f"two values of {n}": invalid.with_extra_axis(n) for n in ("start", "limit", "delta")},
        "delta of 0": edits.set_element("delta", 0, 0),
        **invalid.given(
            {DTYPE: "float32"},
            {f"a limit of {n}": edits.set_element("limit", 0, n) for n in (np.nan, np.inf)},
        ),
    }
    permitted: ClassVar = {SPAN: "small"}

    @cached_property
    def blanks(self) -> Mapping[str, Edit]:
        return {}

    @cached_property
    def fillings(self) -> Mapping[str, Edit]:
        """Its values are its sizes, so none can be written over them."""
        return {}

    def cells(self, pins: Pins) -> Mapping[str, Sequence[Value]]:
        """A 16-bit type has too few values for the longest runs."""
        is_long = pinned(pins, CLIFF, 0) >= 2**16
        cells = super().cells(pins).items()
        return {name: modes for name, modes in cells if not is_long or DTYPES[name].itemsize > 2}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(DTYPE, SPAN, FALLING)
        yield cross((self.empty, ["length"]), FALLING, ON_THE_GRID)

    def build(self, draft: Draft) -> Case:
        (count,), span = (
            draft.extents({LENGTH: 1})[LENGTH],
            draft.pick(SPAN, ("small", *SPAN.values)),
        )
        numbers, scale = _whole_numbers(draft, span, count), -1 if draft.pick(FALLING) else 1
        if span == "fractions" and family(draft.dtype) == "float":
            scale *= draft.choices.pick((0.5, 0.125, 0.1, 1 / 3, 1e-3))
        start, limit, delta = (np.array(n * scale).astype(DTYPES[draft.dtype]) for n in numbers)
        return draft.finish({"start": start, "limit": limit, "delta": delta}, stash_type=1)

    def axes(self, case: Case) -> list[Axis]:
        return [_Steps(LENGTH, {})]


def _whole_numbers(draft: Draft, span: str, count: int) -> tuple[int, int, int]:
    """A start, a limit and a positive delta that give so many elements."""
    choices, most = draft.choices, _largest_whole_number(draft.dtype)
    widest = min(max(2 * most // (count + 1), 1), most)
    deltas = {"from 0": 1, "wide": choices.between(widest // 2 + 1, widest)}
    delta = min(deltas.get(span, choices.pick((1, 2, 3, 5, 7))), widest)
    distance = count * delta - choices.pick((0, choices.below(delta)))
    if not count:
        distance = 0 if span == "wide" else -choices.pick((0, 1, 2 * delta))
    starts = {"from 0": 0, "far": most - max(distance, 0), "wide": -(distance // 2)}
    start = min(starts.get(span, choices.between(-20, 20)), max(most - distance, -most))
    if distance > 2 * most:  # a float will round the limit, which must not fall short
        distance += distance // (most // 2)
    return start, start + distance, delta


def _largest_whole_number(dtype: str) -> int:
    """Up to which a type holds them all."""
    if family(dtype) == "float":
        return 2 ** (ml_dtypes.finfo(DTYPES[dtype]).nmant + 1)
    return np.iinfo(dtype).max


SUBJECT = Range()
