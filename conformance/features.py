"""What can be said of a case. Coverage bins, causes and known-failure rules are made of these."""

from collections.abc import Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ..reference.case import Case
from ..reference.dtypes import DTYPES, family
from ..reference.schema import NEWEST_OPSET, schema
from ..reports.model import KINDS
from .operators import SUBJECTS
from .subject import BOTH, Subject
from .values import COUNTING_PERIOD

_POWERS = (1, 4, 8, 10, 12, 16, 20, 24, 31)
# An extent is told by the largest of these lengths that it reaches.
LENGTHS = ("0", "1", "2+", *(f"2^{power}+" for power in _POWERS[1:]))
CONSTANTS = ("none", "indices", "values", "all")
VALUE_FLAGS = ("nan", "infinity", "subnormal", "negative_zero", "negative_value", "large_value")
_SHARED: Mapping[str, Sequence[Any]] = {
    "dtype": tuple(DTYPES),
    "opset": range(1, NEWEST_OPSET + 1),
    "rank": range(1, 65),
    "elements": LENGTHS,
    "constants": CONSTANTS,
    "defaults": ("omitted", "given"),
    "blank_input": BOTH,
    **dict.fromkeys(VALUE_FLAGS, BOTH),
}


def measure(case: Case) -> dict[str, Any]:
    """The features of a valid case that are cheap enough to take of every one."""
    subject = SUBJECTS[case.op]
    lengths = dict.fromkeys(subject.extents, 1)
    for axis in subject.axes(case):
        if axis.extent:
            lengths[axis.extent] *= axis.length(case)
    defaults = schema(case.op).defaults
    spelt_out = any(value == defaults[name] for name, value in case.attributes.items())
    found = {
        "op": case.op,
        "dtype": case.dtype,
        "opset": case.opset,
        "rank": case.data.ndim,
        "constants": _constants(case, subject),
        "defaults": "given" if spelt_out else "omitted",
        "blank_input": case.blank,
        "empty": next((name for name, length in lengths.items() if not length), "no"),
        **lengths,
    }
    if subject.mode:
        found[subject.mode] = case.attribute(subject.mode)
    if "axis" in defaults:
        axis, rank = case.attribute("axis"), case.data.ndim
        place = "first" if axis % rank == 0 else "last" if axis % rank == rank - 1 else "middle"
        found |= {"axis_place": place, "negative_axis": axis < 0}
    return found | subject.measure(case)


def describe(case: Case) -> dict[str, str]:
    """Every feature of a valid case, as reports and known-failure rules spell it."""
    extents = SUBJECTS[case.op].extents
    return {
        name: length_text(value) if name in extents else text(value)
        for name, value in (measure(case) | _value_flags(case)).items()
    } | {"elements": length_text(case.size)}


def text(value: Any) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def length_text(length: int) -> str:
    return LENGTHS[min(length, 1) + sum(length >= 2**power for power in _POWERS)]


def vocabulary() -> Mapping[str, Sequence[str] | None]:
    """Every feature of a failure, with its values; None where they are open."""
    found: dict[str, dict[str, None]] = {}
    for subject in SUBJECTS.values():
        own = {**_SHARED, **subject.vocabulary(), **dict.fromkeys(subject.extents, LENGTHS)}
        for name, values in own.items():
            found.setdefault(name, {}).update(dict.fromkeys(map(text, values)))
    return {name: tuple(values) for name, values in found.items()} | {
        "op": tuple(SUBJECTS),
        "kind": KINDS,
        "repeatable": ("yes", "sometimes", "after other cases"),
        "variant": None,
        "invalid": None,
        "law": None,
    }


def _constants(case: Case, subject: Subject) -> str:
    if not case.constant_inputs:
        return "none"
    if case.constant_inputs.isdisjoint(subject.value_inputs):
        return "indices"
    return "all" if len(case.constant_inputs) == len(case.inputs) else "values"


def _value_flags(case: Case) -> dict[str, bool]:
    flags: dict[str, bool] = dict.fromkeys(VALUE_FLAGS, False)
    kind = family(case.dtype)
    for name in SUBJECTS[case.op].value_inputs if kind in ("float", "complex", "integer") else ():
        values = case.inputs[name].ravel()
        if kind == "complex":
            values = values.view(np.real(values).dtype)
        with np.errstate(invalid="ignore"):
            large = (values > COUNTING_PERIOD) | (values < -COUNTING_PERIOD)
            masks = {"negative_value": values < 0, "large_value": large & np.isfinite(values)}
            if kind != "integer":
                masks |= {
                    "nan": np.isnan(values),
                    "infinity": np.isinf(values),
                    "subnormal": (values != 0) & (abs(values) < ml_dtypes.finfo(values.dtype).tiny),
                    "negative_zero": (values == 0) & np.signbit(values),
                }
        flags |= {flag: True for flag, mask in masks.items() if mask.any()}
    return flags
