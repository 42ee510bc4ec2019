"""A report's findings as a list of faults: one for each cause, whatever operators it shows in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from .causes import covers, gist
from .model import GRAPHS, SEVERITIES, Finding, Report, Severity, TensorView

# Values outside these magnitudes are edge cases: subnormals, and what overflows an int32.
_SMALLEST = {"float16": 6.1e-5, "float64": 2.2e-308, "complex128": 2.2e-308}
_SMALLEST_FLOAT32, _LARGEST = 1.17e-38, 2**31 - 2
# Findings are compared in pairs.
_cached_gist = lru_cache(4096)(gist)


class Harm(IntEnum):
    """What a fault does to a user, worst first."""

    CRASH = 0
    WRONG_ANSWER = 1
    CRASH_WHILE_REFUSING = 2
    WRONG_ON_EDGE_CASE = 3
    ERROR = 4
    ERROR_ON_EDGE_CASE = 5
    ACCEPTS_INVALID = 6


@dataclass(frozen=True)
class Fault:
    """Findings with one cause. The first does the most harm, and stands for them all."""

    findings: list[Finding]
    harm: Harm

    @property
    def lead(self) -> Finding:
        return self.findings[0]

    @property
    def severity(self) -> Severity:
        return self.lead.severity

    @property
    def operators(self) -> list[str]:
        return sorted({finding.op for finding in self.findings})

    @property
    def cases(self) -> int:
        return sum(finding.count for finding in self.findings)

    @property
    def urgency(self) -> tuple[int, Harm, int, str]:
        return SEVERITIES.index(self.severity), self.harm, -self.cases, self.lead.id


def faults_of(report: Report) -> list[Fault]:
    """The faults, by severity, then by harm, then by how many cases they explain."""
    harms = {finding.id: _harm(finding, report) for finding in report.findings}

    def are_listed_together(first: Finding, second: Finding) -> bool:
        if first.severity == second.severity and _share_their_passes(first, second):
            return True
        if (first.severity, first.kind) != (second.severity, second.kind):
            return False
        if Harm.CRASH_WHILE_REFUSING in (harms[first.id], harms[second.id]):
            return harms[first.id] == harms[second.id] and _refuse_alike(first, second)
        return are_one_fault(first, second) or _may_be_one_fault(first, second)

    faults = []
    for group in _chained(report.findings, are_listed_together):
        group.sort(key=lambda finding: (harms[finding.id], finding.urgency))
        faults.append(Fault(group, harms[group[0].id]))
    return sorted(faults, key=lambda fault: fault.urgency)


def are_one_fault(first: Finding, second: Finding) -> bool:
    """Whether two findings on valid cases show the same signs, whatever their operators."""
    if first.kind != second.kind or first.is_on_invalid_case or second.is_on_invalid_case:
        return False
    if first.kind == "error":
        return _words(first) == _words(second) or _have_one_cause(first, second)
    if first.kind == "crash":  # spoilt memory ends a process now by one signal, now by another
        places = {_last_words(first), _last_words(second)} - {""}
        return len(places) < 2 and _have_one_cause(first, second)
    if _harm_done(first) != _harm_done(second):
        return False
    return _is_own_cause(_harm_done(first)) or _have_one_cause(first, second)


def _may_be_one_fault(first: Finding, second: Finding) -> bool:
    """Enough to list them together, though too little to excuse one by the other."""
    if GRAPHS in (first.op, second.op):
        # Both need only a session's state.
        return all(f.cause.get("runs") == ["several"] and not f.passes for f in (first, second))
    if first.kind == "accepted-invalid":
        return _flaw(first) == _flaw(second)
    return bool(_sign(first)) and _sign(first) == _sign(second) and _are_compatible(first, second)


def _share_their_passes(first: Finding, second: Finding) -> bool:
    """Whether the same passes spoil an operator of both. One slip there shows in many kinds."""
    is_shared = not set(_operators(first)).isdisjoint(_operators(second))
    return bool(first.passes) and first.passes == second.passes and is_shared


def _refuse_alike(first: Finding, second: Finding) -> bool:
    """All crashes on invalid cases are mended alike, by checking the input."""
    if first.is_on_invalid_case and second.is_on_invalid_case:
        return _gist(first) == _gist(second)
    return first.is_on_invalid_case == second.is_on_invalid_case


def _operators(finding: Finding) -> list[str]:
    return finding.features.get("nodes", finding.op).split()


def _gist(finding: Finding) -> str:
    return _cached_gist(finding.summary, *_operators(finding))


def _words(finding: Finding) -> list[str]:
    """A message may name two things that clash in either order."""
    return sorted(re.findall(r"[\w#]+|\S", _gist(finding)))


def _flaw(finding: Finding) -> str:
    return finding.features.get("invalid") or _gist(finding)


def _sign(finding: Finding) -> str:
    """What happened to the answer, or how the process ended."""
    if finding.kind not in ("crash", "hang"):
        return finding.effect
    return f"{_gist(finding)}\n{_last_words(finding)}"


def _last_words(finding: Finding) -> str:
    """A signal's name alone says nothing of where the process died."""
    return _cached_gist(finding.stderr.strip().partition("\n")[0], *_operators(finding))


def _harm_done(finding: Finding) -> str:
    """Its effect. A flush takes -0 for a subnormal, so that -0 is lost only beside a real one."""
    from ..reference.effects import ZERO_SIGN  # which is slow, as it imports NumPy
    from ..reference.precision import FLUSHED

    if finding.effect == ZERO_SIGN and finding.cause.get("subnormal") == ["yes"]:
        return FLUSHED
    return finding.effect


def _is_own_cause(effect: str) -> bool:
    from ..reference.precision import LOSSES  # which is slow, as it imports NumPy

    return effect in LOSSES


def _conditions(finding: Finding) -> dict[str, list[str]]:
    signs = ("op", "kind", "effect", "message")
    return {name: values for name, values in finding.cause.items() if name not in signs}


def _have_one_cause(first: Finding, second: Finding) -> bool:
    """Whether each has conditions, and the other's witness meets them."""
    a, b = _conditions(first), _conditions(second)
    return bool(a and b) and (a == b or (covers(a, second.features) and covers(b, first.features)))


def _chained(
    findings: Sequence[Finding], are_linked: Callable[[Finding, Finding], bool]
) -> list[list[Finding]]:
    groups: list[list[Finding]] = []
    for finding in findings:
        joined, others = [finding], []
        for group in groups:
            if any(are_linked(finding, member) for member in group):
                joined += group
            else:
                others.append(group)
        groups = [*others, joined]
    return groups


def _are_compatible(first: Finding, second: Finding) -> bool:
    """Whether two causes share a condition and clash in none, or one has none but its dtypes."""
    a, b = _conditions(first), _conditions(second)
    # One fault often takes a path of its own for each dtype, so these count only on their own.
    dtypes_a, dtypes_b = a.pop("dtype", None), b.pop("dtype", None)
    if not a or not b:
        if not dtypes_a and not dtypes_b:
            return True
        # One that holds of any dtype shows on its witness's.
        shown_a = dtypes_a or [first.features.get("dtype")]
        shown_b = dtypes_b or [second.features.get("dtype")]
        return any(dtype in shown_b for dtype in shown_a)
    shared = a.keys() & b.keys()
    return bool(shared) and not any(set(a[name]).isdisjoint(b[name]) for name in shared)


def _harm(finding: Finding, report: Report) -> Harm:
    if finding.kind == "accepted-invalid":
        return Harm.ACCEPTS_INVALID
    if finding.kind in ("crash", "hang"):
        is_refusing = finding.is_on_invalid_case or _is_on_declined_types(finding, report)
        return Harm.CRASH_WHILE_REFUSING if is_refusing else Harm.CRASH
    is_ordinary = all(map(_is_ordinary, finding.view.inputs))
    if finding.kind in ("error", "malformed", "invalid-model", "oracle-error", "declined"):
        return Harm.ERROR if is_ordinary else Harm.ERROR_ON_EDGE_CASE
    return Harm.WRONG_ANSWER if is_ordinary else Harm.WRONG_ON_EDGE_CASE


def _is_on_declined_types(finding: Finding, report: Report) -> bool:
    """Whether it showed only in bins of dtypes that the executor otherwise declines.

    A few cases pass even there: an empty tensor never reaches the kernel that is missing.
    """
    tables = report.operators[finding.op].tables if finding.op in report.operators else []
    showed = [
        [tally for tally in table.cells.values() if finding.id in tally.findings]
        for table in tables
        if "dtype" in table.axes
    ]
    if not showed or not showed[0] or not all(tally.unsupported for tally in showed[0]):
        return False
    return all(tally.passed <= tally.unsupported for tallies in showed for tally in tallies)


def _is_ordinary(tensor: TensorView) -> bool:
    """Shrinking leaves an empty tensor or an extreme value only where the fault needs it."""
    if tensor.dtype in ("bool", "string") or not tensor.cells:
        return bool(tensor.cells)
    smallest = _SMALLEST.get(tensor.dtype, _SMALLEST_FLOAT32)
    try:
        sizes = [abs(complex(cell)) for cell in tensor.cells]
    except (ValueError, OverflowError):
        return False
    return all(size == 0 or smallest <= size <= _LARGEST for size in sizes)
