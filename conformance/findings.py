"""Write up a failure as a finding, and tell whether two findings are one fault."""

import hashlib
import json
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..reference.operators import operator_of
from ..reference.verdict import judge
from ..reports import causes
from ..reports.evidence import Evidence, view_of
from ..reports.known import Rule
from ..reports.model import Finding, Kind, Severity
from .explain import Explanation
from .operators import SUBJECTS
from .probe import Probe
from .reproduce import RERUNS, Reproduction

# Features in which two sightings of one fault often differ by chance.
_INCIDENTAL = {"duplicates", "elements"}


@dataclass
class Entry:
    finding: Finding
    outcome: str  # "failed" or "advisory", whether or not a rule excuses it
    # As it was found. The finding of an excused failure shows its rule's conditions instead.
    cause: causes.Cause
    varied: set[str]
    # Until it is handed to the report, which takes each case once.
    evidence: Evidence | None
    rule: Rule | None = None


def write_up(found: Reproduction, why: Explanation, rule: Rule | None, source: str) -> Entry:
    attempt, case = found.attempt, found.attempt.probe.sent
    seen = attempt.features | {"repeatable": found.repeatable}
    # The first case must stay covered: a rule made from the cause has to excuse it.
    cause = shown = _covering(why.cause, found.first_features)
    if rule:
        shown = {name: list(values) for name, values in rule.conditions.items()}
        shown |= {name: [seen[name]] for name in ("op", "kind")}
    evidence = _evidence(found)
    severity = cast(Severity, "known" if rule else attempt.verdict.outcome)
    finding = Finding(
        id=_name(shown, severity),
        op=case.op,
        opset=case.opset,
        severity=severity,
        kind=cast(Kind, attempt.verdict.kind),
        summary=attempt.verdict.summary,
        rule=attempt.verdict.rule,
        features=seen,
        cause=shown,
        depends=causes.sentence(shown) if why.is_known else "",
        also_fails_on=[name for name in why.cause.get("dtype", ()) if name != case.dtype],
        passes_on=why.passing_dtypes,
        notes=why.notes,
        variant=attempt.reply.variant,
        source=source,
        stderr=attempt.reply.stderr,
        oracle="" if attempt.probe.problem else attempt.probe.expectation.oracle,
        reason=rule.reason if rule else "",
        view=view_of(evidence),
    )
    return Entry(finding, attempt.verdict.outcome, cause, why.varied, evidence, rule)


def internal_entry(probe: Probe, kind: Kind, severity: Severity, summary: str) -> Entry:
    """A finding that no shrinking applies to: the oracle failed, or a law did."""
    case, seen = probe.sent, probe.features | {"kind": kind}
    cause = {name: [seen[name]] for name in ("op", "kind", "law") if name in seen}
    evidence = Evidence([case])
    finding = Finding(
        id=_name(cause, severity),
        op=case.op,
        opset=case.opset,
        severity=severity,
        kind=kind,
        summary=summary,
        features=seen,
        cause=cause,
        view=view_of(evidence),
    )
    return Entry(finding, "failed", cause, set(), evidence)


def is_same_fault(old: Entry, new: Entry) -> bool:
    """Whether a new finding plainly shows the fault of an earlier one."""
    before, now = old.finding.features, new.finding.features
    if any(before[name] != now[name] for name in ("op", "kind")):
        return False
    if old.finding.severity != new.finding.severity or new.rule:
        return False
    if "invalid" in before and "invalid" in now:
        # One missing check crashes on "index too high" and on "index too low" alike.
        alike = before["invalid"].split()[0] == now["invalid"].split()[0]
        return alike and now["kind"] != "accepted-invalid"
    if before["repeatable"] == now["repeatable"] == "sometimes":
        return True
    if new.cause.keys() <= old.cause.keys() and causes.covers(new.cause, before):
        return True  # the earlier one was a special case
    # Or the two differ only where chance decides what a variation shows.
    loose, shared = old.varied | new.varied | _INCIDENTAL, old.cause.keys() & new.cause.keys()
    return (
        (new.varied <= old.varied or old.varied <= new.varied)
        and (old.cause.keys() ^ new.cause.keys()) <= loose
        and all(set(old.cause[name]) & set(new.cause[name]) for name in shared & loose)
        and all(old.cause[name] == new.cause[name] for name in shared - loose)
    )


def _name(cause: causes.Cause, severity: str) -> str:
    """Such as scatternd-int8-add-3fa2: the same for the same cause in every run."""
    (op,) = cause["op"]
    words = [
        op,
        *(cause[name][0] for name in ("dtype", SUBJECTS[op].mode) if len(cause.get(name, ())) == 1),
    ]
    words += ["race"] * (cause.get("repeatable") == ["sometimes"])
    words += cause["kind"] if cause["kind"] != ["wrong-values"] else []
    digest = hashlib.sha256(json.dumps([cause, severity], sort_keys=True).encode()).hexdigest()
    return "-".join([*words, digest[:6]]).lower()


def _covering(cause: causes.Cause, seen: dict[str, str]) -> dict[str, list[str]]:
    widened = causes.union(cause, {name: [value] for name, value in seen.items()})
    return {name: values for name, values in widened.items() if not {"yes", "no"} <= set(values)}


def _evidence(found: Reproduction) -> Evidence:
    probe, verdict = found.attempt.probe, found.attempt.verdict
    case = probe.sent
    expected = None if probe.problem else probe.expectation.output
    judged, allowed = None, verdict.allowed
    race = found.repeatable == "sometimes" or not found.runs  # never rerun, so it may be one
    if race and expected is not None and verdict.wrong is not None and expected.dtype != object:
        # A race hits other elements each time. Judging an output with every bit wrong tells
        # which elements have a known right value, or range.
        flipped = np.invert(np.ascontiguousarray(expected).view(np.uint8)).view(expected.dtype)
        everywhere = judge(case, expected, flipped.reshape(expected.shape))
        judged, allowed = everywhere.wrong, everywhere.allowed
    return Evidence(
        cases=[*found.predecessors, case],
        expected=() if expected is None else (expected,),
        got=found.attempt.reply.outputs,
        wrong=verdict.wrong,
        repeats=4 * RERUNS if race else 1,
        allowed=allowed,
        judged=judged,
        may_refuse=expected is not None and bool(operator_of(case).forbidden(case)),
    )
