"""Whether an output is right. docs/verdicts.md gives the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .case import Case
from .definition import Leeway
from .dtypes import comparable, differences, dtype_name, family, is_below_normal
from .operators import operator_of

# Elements reviewed at a time, which bounds the memory that a large, wholly wrong output takes.
_REVIEW_CHUNK = 1 << 20
_NEGATIVE_INDEX = "A negative index i means i + size."
_SAME_BITS = "A value that is only moved stays the same, be it subnormal or -0."
_BOOL_BYTE = "ONNX stores true as the byte 1, but does not say so of a tensor in memory."


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["passed", "failed", "advisory", "unsupported"]
    kind: str = ""
    summary: str = ""
    rule: str = ""  # the rules that the wrong elements break, or what ONNX leaves open for them
    wrong: np.ndarray | None = None  # a mask over the output
    allowed: tuple[np.ndarray, np.ndarray] | None = None  # ends of the range, for wrong elements


PASSED = Verdict("passed")


def judge(case: Case, expected: np.ndarray, got: np.ndarray) -> Verdict:
    """Judge one output of a valid case against the oracle's."""
    verdict = _compare(case, expected, got)
    if verdict.outcome == "failed" and (forbidden := operator_of(case).forbidden(case)):
        return Verdict("advisory", verdict.kind, verdict.summary, forbidden, verdict.wrong)
    return verdict


def in_order_of(
    case: Case, expected: Sequence[np.ndarray], got: Sequence[np.ndarray]
) -> Sequence[np.ndarray]:
    """Where ONNX leaves the order of a node's outputs open, put `got` into the oracle's."""
    axis = operator_of(case).unordered_axis(case) if case.is_single else None
    if axis is None or [(x.shape, x.dtype) for x in got] != [(x.shape, x.dtype) for x in expected]:
        return got
    with np.errstate(invalid="ignore"):
        wanted, found = (
            np.lexsort([comparable(x) for x in reversed(each)], axis) for each in (expected, got)
        )
    order = np.take_along_axis(found, wanted.argsort(axis), axis)
    return [np.take_along_axis(output, order, axis) for output in got]


def has_one_answer(case: Case, expected: np.ndarray) -> bool:
    """Whether every output that does not fail a valid case equals `expected`, taking -0 for 0."""
    if operator_of(case).forbidden(case) or operator_of(case).unordered_axis(case) is not None:
        return False
    flat = expected.ravel()
    if not flat.size:
        return True
    with np.errstate(all="ignore"):
        for rival in _rivals(flat):
            leeway = operator_of(case).leeway(case, np.arange(flat.size), flat, rival)
            other = (rival != flat) & ((rival == rival) | (flat == flat))
            if any((other & where).any() for where in (leeway.right, *leeway.unspecified.values())):
                return False
    return True


def has_exact_bits(case: Case, expected: np.ndarray) -> bool:
    """Whether it has one answer, in which each zero has one sign."""
    if not has_one_answer(case, expected):
        return False
    if family(dtype_name(expected.dtype)) not in ("float", "complex"):
        return True
    flat = np.ascontiguousarray(expected).ravel()
    parts = flat.view(np.real(flat).dtype)
    with np.errstate(all="ignore"):
        rival = np.where(parts == 0, -parts, parts).view(flat.dtype)
        if not (places := differences(flat, rival)).size:
            return True
        leeway = operator_of(case).leeway(case, places, flat[places], rival[places])
    return not any(np.any(where) for where in (leeway.right, *leeway.unspecified.values()))


def _rivals(values: np.ndarray) -> list[np.ndarray]:
    """The next values on either side, and what an overflow or a flush would give."""
    kind = family(dtype_name(values.dtype))
    if kind == "string":
        return [values + "?"]
    if kind == "bool":
        return [~values]
    bits = values.view(f"u{np.real(values).itemsize}")
    near = [(bits + 1).view(values.dtype), (bits - 1).view(values.dtype)]
    if kind == "integer":
        return near
    return near + [np.full_like(values, far) for far in (0, np.inf, -np.inf, np.nan)]


def _compare(case: Case, expected: np.ndarray, got: np.ndarray) -> Verdict:
    wanted, found = dtype_name(expected.dtype), dtype_name(got.dtype)
    if found != wanted:
        rule = f"For inputs of these types, ONNX gives this output the type {wanted}."
        return Verdict("failed", "wrong-dtype", f"dtype {found}, expected {wanted}", rule)
    if got.shape != expected.shape:
        shape = list(expected.shape)
        rule = f"For these inputs, ONNX gives this output the shape {shape}."
        return Verdict("failed", "wrong-shape", f"shape {list(got.shape)}, expected {shape}", rule)
    places = differences(expected, got)
    if not places.size:
        return PASSED
    with np.errstate(all="ignore"):
        return _review(case, expected, got, places)


def _review(case: Case, expected: np.ndarray, got: np.ndarray, places: np.ndarray) -> Verdict:
    wrong, unspecified = np.zeros(expected.shape, bool), np.zeros(expected.shape, bool)
    rules: list[str] = []
    silences: list[str] = []
    allowed = None
    for start in range(0, places.size, _REVIEW_CHUNK):
        chunk = places[start : start + _REVIEW_CHUNK]
        leeway = _leeway(case, chunk, expected.take(chunk), got.take(chunk))
        differs = unexcused = ~np.broadcast_to(leeway.right, chunk.shape)
        if not differs.any():
            continue
        for silence, where in leeway.unspecified.items():
            if (unexcused & where).any():
                silences.append(silence)
                unexcused = unexcused & ~where
        rules += [rule for rule, where in leeway.rules.items() if (unexcused & where).any()]
        np.put(unspecified, chunk, differs & ~unexcused)
        np.put(wrong, chunk, unexcused)
        if leeway.low is not None and leeway.high is not None:
            allowed = allowed or (expected.copy(), expected.copy())
            np.put(allowed[0], chunk, leeway.low)
            np.put(allowed[1], chunk, leeway.high)
    if wrong.any():
        summary = f"{np.count_nonzero(wrong):,} of {wrong.size:,} elements wrong"
        rule = _joined([operator_of(case).rule, *_rules_of_indices(case), *rules])
        return Verdict("failed", "wrong-values", summary, rule, wrong, allowed)
    if unspecified.any():
        summary = f"{np.count_nonzero(unspecified):,} of {wrong.size:,} elements differ"
        if _BOOL_BYTE in silences:
            summary += " (a bool's byte is neither 0 nor 1)"
        return Verdict("advisory", "wrong-values", summary, _joined(silences), unspecified, allowed)
    return PASSED


def _leeway(case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray) -> Leeway:
    """The operator's leeway, with what holds of an element type under every operator."""
    leeway = operator_of(case).leeway(case, places, expected, got)
    kind = family(dtype_name(expected.dtype))
    if kind == "bool":
        also_true = expected & (got.view(np.uint8) > 1)
        return replace(leeway, unspecified={_BOOL_BYTE: also_true, **leeway.unspecified})
    if kind == "float":
        lost_bits = is_below_normal(expected) & (got == 0)
        return replace(leeway, rules={**leeway.rules, _SAME_BITS: lost_bits})
    return leeway


def _rules_of_indices(case: Case) -> list[str]:
    span = operator_of(case).index_range(case)
    return [_NEGATIVE_INDEX] if span and case.inputs[span.input].min(initial=0) < 0 else []


def _joined(sentences: list[str]) -> str:
    return " ".join(dict.fromkeys(sentences))
