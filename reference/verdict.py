"""Whether an output is right. docs/verdicts.md gives the rules."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .case import Case
from .dtypes import differences, dtype_name, family
from .operators import operator_of

# Elements reviewed at a time, which bounds the memory that a large, wholly wrong output takes.
_REVIEW_CHUNK = 1 << 20


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["passed", "failed", "advisory", "unsupported"]
    kind: str = ""
    summary: str = ""
    rule: str = ""
    wrong: np.ndarray | None = None  # a mask over the output
    allowed: tuple[np.ndarray, np.ndarray] | None = None  # ends of the range, for wrong elements


PASSED = Verdict("passed")


def judge(case: Case, expected: np.ndarray, got: np.ndarray) -> Verdict:
    """Judge the output of a valid case against the oracle's."""
    verdict = _compare(case, expected, got)
    if verdict.outcome == "failed" and (forbidden := operator_of(case).forbidden(case)):
        return Verdict("advisory", verdict.kind, verdict.summary, forbidden, verdict.wrong)
    return verdict


def has_one_answer(case: Case, expected: np.ndarray) -> bool:
    """Whether every right output of a valid case equals `expected`, taking -0 for 0."""
    if operator_of(case).forbidden(case):
        return False
    kind, flat = family(case.dtype), expected.ravel()
    if not flat.size or kind in ("integer", "bool"):
        return True
    with np.errstate(all="ignore"):
        rivals = [flat + "?"] if kind == "string" else _neighbours(flat)
        for rival in rivals:
            leeway = operator_of(case).leeway(case, np.arange(flat.size), flat, rival)
            other = (rival != flat) & ((rival == rival) | (flat == flat))
            if (other & (leeway.right | np.asarray(leeway.unspecified))).any():
                return False
    return True


def _neighbours(values: np.ndarray) -> list[np.ndarray]:
    """The next floats on either side, and what an overflow or a flush would give."""
    bits = values.view(f"u{np.real(values).itemsize}")
    near = [(bits + 1).view(values.dtype), (bits - 1).view(values.dtype)]
    return near + [np.full_like(values, far) for far in (0, np.inf, -np.inf, np.nan)]


def _compare(case: Case, expected: np.ndarray, got: np.ndarray) -> Verdict:
    if dtype_name(got.dtype) != case.dtype:
        summary = f"dtype {dtype_name(got.dtype)}, expected {case.dtype}"
        return Verdict("failed", "wrong-dtype", summary, "The output has the data's element type.")
    if got.shape != expected.shape:
        summary = f"shape {list(got.shape)}, expected {list(expected.shape)}"
        return Verdict("failed", "wrong-shape", summary, operator_of(case).rule)
    places = differences(expected, got)
    return _review(case, expected, got, places) if places.size else PASSED


def _review(case: Case, expected: np.ndarray, got: np.ndarray, places: np.ndarray) -> Verdict:
    wrong, unspecified = np.zeros(expected.shape, bool), np.zeros(expected.shape, bool)
    allowed = None
    for start in range(0, places.size, _REVIEW_CHUNK):
        chunk = places[start : start + _REVIEW_CHUNK]
        with np.errstate(all="ignore"):
            leeway = operator_of(case).leeway(case, chunk, expected.take(chunk), got.take(chunk))
        differs = np.logical_not(leeway.right)
        np.put(unspecified, chunk, differs & leeway.unspecified)
        np.put(wrong, chunk, differs & np.logical_not(leeway.unspecified))
        if leeway.low is not None and leeway.high is not None and differs.any():
            allowed = allowed or (expected.copy(), expected.copy())
            np.put(allowed[0], chunk, leeway.low)
            np.put(allowed[1], chunk, leeway.high)
    if wrong.any():
        summary = f"{np.count_nonzero(wrong):,} of {wrong.size:,} elements wrong"
        if got.dtype == bool and got.view(np.uint8).max() > 1:
            summary += " (a bool's byte must be 0 or 1)"
        return Verdict("failed", "wrong-values", summary, operator_of(case).rule, wrong, allowed)
    if unspecified.any():
        summary = f"{np.count_nonzero(unspecified):,} of {wrong.size:,} elements not as expected"
        return Verdict("advisory", "wrong-values", summary, operator_of(case).silence, unspecified)
    return PASSED
