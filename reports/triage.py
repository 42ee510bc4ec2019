"""A report's findings as a list of faults: one for each cause, whatever operators it shows in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from .causes import gist
from .model import SEVERITIES, Finding, Kind, Report, Severity, TensorView

# Values outside these magnitudes are edge cases: subnormals, and what overflows an int32.
_SMALLEST = {"float16": 6.1e-5, "float64": 2.2e-308, "complex128": 2.2e-308}
_SMALLEST_FLOAT32, _LARGEST = 1.17e-38, 2**31 - 2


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


@dataclass(frozen=True)
class _Symptom:
    """What the findings of a fault share."""

    severity: Severity
    kind: Kind
    sign: str
    # False where the sign is too common to tell faults apart, so that causes must agree too.
    suffices: bool


def faults_of(report: Report) -> list[Fault]:
    """The faults, by severity, then by harm, then by how many cases they explain."""
    harms = {finding.id: _harm(finding, report) for finding in report.findings}
    alike: defaultdict[_Symptom, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        alike[_symptom(finding, harms[finding.id])].append(finding)
    faults = []
    for symptom, findings in alike.items():
        for group in [findings] if symptom.suffices else _by_cause(findings):
            group.sort(key=lambda finding: (harms[finding.id], finding.urgency))
            faults.append(Fault(group, harms[group[0].id]))
    return sorted(faults, key=lambda fault: fault.urgency)


def _symptom(finding: Finding, harm: Harm) -> _Symptom:
    def symptom(sign: str, *, suffices: bool) -> _Symptom:
        return _Symptom(finding.severity, finding.kind, sign, suffices)

    message = gist(finding.summary, finding.op)
    if finding.kind == "accepted-invalid":
        return symptom(finding.features.get("invalid", message), suffices=True)
    if finding.kind == "error":
        return symptom(message, suffices=True)
    if finding.kind in ("crash", "hang"):
        if finding.is_on_invalid_case:  # all are mended alike, by checking the input
            return symptom(f"invalid: {message}", suffices=True)
        if harm is Harm.CRASH_WHILE_REFUSING:
            return symptom(f"refusing: {finding.kind}", suffices=True)
        # A signal's name alone says nothing of where the process died.
        last_words = gist(finding.stderr.strip().partition("\n")[0], finding.op)
        return symptom(f"{message}\n{last_words}", suffices=False)
    if finding.effect:
        return symptom(finding.effect, suffices=_is_own_cause(finding.effect))
    # With no effect to go by, only the very same conditions make one fault.
    conditions = _conditions(finding)
    return symptom(repr(sorted(conditions.items())) if conditions else finding.id, suffices=True)


def _is_own_cause(effect: str) -> bool:
    from ..reference.precision import LOSSES  # which is slow, as it imports NumPy

    return effect in LOSSES


def _conditions(finding: Finding) -> dict[str, list[str]]:
    signs = ("op", "kind", "effect", "message")
    return {name: values for name, values in finding.cause.items() if name not in signs}


def _by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Join the findings that a chain of compatible causes connects."""
    groups: list[list[Finding]] = []
    for finding in findings:
        joined, others = [finding], []
        for group in groups:
            if any(_are_compatible(finding, member) for member in group):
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
        return not dtypes_a or not dtypes_b or not set(dtypes_a).isdisjoint(dtypes_b)
    shared = a.keys() & b.keys()
    return bool(shared) and not any(set(a[name]).isdisjoint(b[name]) for name in shared)


def _harm(finding: Finding, report: Report) -> Harm:
    if finding.kind == "accepted-invalid":
        return Harm.ACCEPTS_INVALID
    if finding.kind in ("crash", "hang"):
        is_refusing = finding.is_on_invalid_case or _is_on_declined_types(finding, report)
        return Harm.CRASH_WHILE_REFUSING if is_refusing else Harm.CRASH
    is_ordinary = all(map(_is_ordinary, finding.view.inputs))
    if finding.kind in ("error", "malformed", "oracle-error", "declined"):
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
