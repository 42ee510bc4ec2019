"""Operators that compare the values along an axis."""

from typing import ClassVar

import numpy as np

from ....reference.case import Case
from ....reference.definition import axis_of
from ....reference.dtypes import comparable, family
from ...generate import edits, fillings, invalid
from ...generate.choices import weights
from ...generate.common import INNER, OUTER, VALUES
from ...generate.draft import Draft
from ...generate.features import Feature
from ...generate.outline import mode_feature
from ...generate.shapes import HUGE
from .along import LENGTH, Along, Lanes
from .plain import attribute, flag

# close: only the last bits differ. at a limit: many values are the type's lowest, or its highest.
_COMMON = dict.fromkeys(("rising", "falling", "close", "one sign", "at a limit"), 5)
_ARRANGEMENTS = {"any": 17, "ties": 17, **_COMMON, "all equal": 1, "a NaN": 1}
ARRANGEMENT = Feature[str]("arrangement", tuple(_ARRANGEMENTS))


def _has_ties(case: Case) -> bool:
    ranked = np.moveaxis(np.sort(comparable(case.data), axis_of(case)), axis_of(case), 0)
    return bool((ranked[1:] == ranked[:-1]).any())


TIES = flag("ties", "a tie", _has_ties)


def _without_nan(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.where(values == values, values, np.ones((), values.dtype))


def _every_special(case: Case) -> Case:
    filled = fillings.every_special(case).values
    return case.with_tensors(**{name: _without_nan(values) for name, values in filled.items()})


class Ordered(Along):
    reads_values = True
    has_giants = False
    modest = (OUTER, INNER)  # sorting is slow
    # ONNX gives a NaN no order, so one would leave every other value unchecked.
    own_fillings: ClassVar = {fillings.EVERY_SPECIAL: _every_special}
    permitted: ClassVar = {ARRANGEMENT: "ties"}

    def arranged(self, draft: Draft, lanes: Lanes, last: str = "rising") -> np.ndarray:
        """Values for the lanes. `last` is the arrangement that puts the answer at their far end."""
        # A long axis is tested only by reaching its far end.
        kinds = weights(_ARRANGEMENTS | {last: 30} if draft.cliff else _ARRANGEMENTS)
        kind = draft.pick(ARRANGEMENT, [last] if draft.cliff >= HUGE else kinds)
        values = _without_nan(draft.tensor(lanes.shape))
        must_count = draft.pins.get(VALUES) == "counting" and ARRANGEMENT not in draft.pins
        return values if must_count or not values.size else _arrange(draft, kind, values, lanes)


def _arrange(draft: Draft, kind: str, values: np.ndarray, lanes: Lanes) -> np.ndarray:
    choices, rng, flat = draft.choices, draft.choices.rng, values.reshape(-1)
    is_float, limits = family(draft.dtype) == "float", edits.limits(draft.dtype)
    match kind:
        case "ties":
            kinds = min(choices.pick((2, 3, lanes.length // 2 + 1)), flat.size)
            flat[:] = flat[rng.integers(kinds, size=flat.size)]
        case "all equal":
            flat[:] = flat[0]
        case "rising" | "falling":
            rising = np.sort(comparable(values), lanes.axis).astype(values.dtype)
            return rising if kind == "rising" else np.flip(rising, lanes.axis).copy()
        case "close" if limits:
            bits = flat.view(f"u{flat.itemsize}")
            bits[:] = bits[0] ^ rng.integers(8, size=flat.size, dtype=bits.dtype)
            return _without_nan(values)
        case "one sign" if limits:
            flat.view(f"u{flat.itemsize}")[:] |= 2 ** (8 * flat.itemsize - 1)
        case "at a limit" if limits:
            limit = choices.pick((*limits, np.inf, -np.inf) if is_float else limits)
            flat[rng.random(flat.size) < choices.pick((0.5, 0.9))] = np.array(limit, flat.dtype)
        case "a NaN" if is_float:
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
