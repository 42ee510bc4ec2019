"""Operators that compare the values along an axis."""

from typing import ClassVar

import numpy as np

from ....reference.case import Case
from ....reference.definition import axis_of
from ....reference.dtypes import DTYPES, comparable, family
from ...generate import edits, fillings, invalid
from ...generate.common import VALUES
from ...generate.draft import Draft
from ...generate.features import Feature
from ...generate.outline import mode_feature
from ...generate.shapes import HUGE
from .along import LENGTH, Along, Lanes
from .plain import attribute, flag

# close: only the last bits differ. at a limit: many values are the type's lowest, or its highest.
ARRANGEMENT = Feature[str](
    "arrangement",
    ("any", "ties", "all equal", "rising", "falling", "close", "one sign", "at a limit", "a NaN"),
)
_ARRANGEMENTS = (*["any", "ties"] * 16, *list(ARRANGEMENT.values[3:-1]) * 4, *ARRANGEMENT.values)


def _has_ties(case: Case) -> bool:
    ranked = np.moveaxis(np.sort(comparable(case.data), axis_of(case)), axis_of(case), 0)
    return bool((ranked[1:] == ranked[:-1]).any())


TIES = flag("ties", "a tie", _has_ties)


def _without_nan(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.where(values == values, values, np.ones((), values.dtype))


def _every_special(case: Case) -> Case:
    return case.with_inputs(
        **{next(iter(case.inputs)): _without_nan(fillings.every_special(case).data)}
    )


class Ordered(Along):
    reads_values = True
    # ONNX gives a NaN no order, so one would leave every other value unchecked.
    own_fillings: ClassVar = {fillings.EVERY_SPECIAL: _every_special}
    permitted: ClassVar = {ARRANGEMENT: "any"}

    def arranged(self, draft: Draft, lanes: Lanes, last: str = "rising") -> np.ndarray:
        """Values for the lanes. `last` is the arrangement that puts the answer at their far end."""
        # A long axis is tested only by reaching its far end.
        kinds = (*_ARRANGEMENTS, *[last] * 24) if draft.cliff else _ARRANGEMENTS
        kind = draft.pick(ARRANGEMENT, [last] if draft.cliff >= HUGE else kinds)
        values, choices = _without_nan(draft.tensor(lanes.shape)), draft.choices
        flat, numbers = values.reshape(-1), family(draft.dtype)
        if not flat.size or (
            draft.pins.get(VALUES) == "counting" and ARRANGEMENT not in draft.pins
        ):
            return values
        if kind in ("ties", "all equal"):
            pool = 1 if kind == "all equal" else choices.pick((2, 3, lanes.length // 2 + 1))
            flat[:] = flat[choices.rng.integers(min(pool, flat.size), size=flat.size)]
        elif kind in ("rising", "falling"):
            values = np.sort(comparable(values), lanes.axis).astype(values.dtype)
            values = values if kind == "rising" else np.flip(values, lanes.axis).copy()
        elif kind == "close" and numbers in ("float", "integer"):
            bits = flat.view(f"u{flat.itemsize}")
            bits[:] = bits[0] ^ choices.rng.integers(8, size=flat.size, dtype=bits.dtype)
            values = _without_nan(values)
        elif kind == "one sign" and numbers in ("float", "integer"):
            flat.view(f"u{flat.itemsize}")[:] |= 1 << 8 * flat.itemsize - 1
        elif kind == "at a limit" and (limits := edits.limits(draft.dtype)):
            ends = (*limits, np.inf, -np.inf) if numbers == "float" else limits
            flat[choices.rng.random(flat.size) < choices.pick((0.5, 0.9))] = np.array(
                choices.pick(ends), DTYPES[draft.dtype]
            )
        elif kind == "a NaN" and numbers == "float":
            flat[choices.slots(2, flat.size)] = np.nan
        return values


KEEPDIMS = attribute("keepdims", (1, 0))


class Extremes(Ordered):
    """Its subclasses say which arrangement puts the answer last."""

    last: ClassVar[str]
    mode = mode_feature("select_last_index", (0, 1))
    never_empty = (LENGTH,)
    own_features: ClassVar = (KEEPDIMS, ARRANGEMENT, TIES)
    paths: ClassVar = (KEEPDIMS, ARRANGEMENT)
    own_corruptions: ClassVar = {
        "empty axis": lambda case: case.with_inputs(data=case.data.take([], axis_of(case))),
        "data of rank 0": invalid.scalar("data"),
    }
    with_a_default: ClassVar = {KEEPDIMS: 1}

    def build(self, draft: Draft) -> Case:
        lanes = self.lanes(draft)
        return draft.finish(
            {"data": self.arranged(draft, lanes, self.last)},
            axis=lanes.spelt,
            keepdims=draft.pick(KEEPDIMS),
            select_last_index=draft.mode,
        )
