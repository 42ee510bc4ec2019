"""Turns failures into findings: one for each cause, however many cases show it."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic
from typing import cast

import numpy as np

from ..reference.case import Case
from ..reference.verdict import judge
from ..reports import causes
from ..reports.evidence import Evidence, view_of
from ..reports.known import KnownFailures, Rule
from ..reports.model import Finding, Kind, Severity
from .explain import Explanation, explain
from .operators import SUBJECTS
from .probe import Attempt, Probe
from .reproduce import RERUNS, Reproduction
from .sender import Sender

# For each step of one investigation, and for all those of one operator.
_SECONDS_A_STEP, _SECONDS_AN_OPERATOR = 10, 120
# A large case is slow to run, so each of so many elements adds a step's seconds once more.
_ELEMENTS_A_STEP = 2**23
_RACE_RERUNS = 20
# Features in which two sightings of one fault often differ by chance.
_INCIDENTAL = {"duplicates", "elements"}


@dataclass
class Entry:
    finding: Finding
    outcome: str  # "failed" or "advisory", whether or not a rule excuses it
    varied: set[str]
    # Until it is handed to the report, which takes each case once.
    evidence: Evidence | None
    rule: Rule | None = None


class Casebook:
    def __init__(self, sender: Sender, known: KnownFailures) -> None:
        self._sender, self._known = sender, known
        self._entries: list[Entry] = []
        self._spent: Counter[str] = Counter()
        self.hangs: list[causes.Cause] = []

    def would_hang(self, probe: Probe) -> bool:
        return any(causes.covers(cause, probe.features) for cause in self.hangs)

    def file(self, attempt: Attempt, history: Sequence[Case]) -> Entry:
        """Return the finding that explains a failure, investigating it if there is none yet."""
        seen = attempt.features
        rule = self._known.match(seen)
        entry = next((e for e in self._entries if self._explains(e, attempt, rule)), None)
        if entry is None:
            entry = self._investigate(attempt, history, rule)
            self._entries.append(entry)
            if attempt.verdict.kind == "hang":
                cause = entry.finding.cause
                self.hangs.append({k: v for k, v in cause.items() if k not in ("kind", "variant")})
        return entry

    def _explains(self, entry: Entry, attempt: Attempt, rule: Rule | None) -> bool:
        finding, seen = entry.finding, attempt.features
        # A fault also shows on cases that can earn only an advisory, and is no new finding there.
        if entry.outcome not in ("failed", attempt.verdict.outcome) or finding.kind != seen["kind"]:
            return False
        if rule:
            return entry.rule is rule and finding.op == seen["op"]
        if "repeatable" not in finding.cause:
            return causes.covers(finding.cause, seen)
        if not causes.covers(finding.cause, seen | {"repeatable": finding.features["repeatable"]}):
            return False
        # It blames luck or earlier cases, which must not hide a case that always fails by itself.
        is_race = finding.features["repeatable"] == "sometimes"
        if not is_race:
            self._sender.restart()
        probe, variant = attempt.probe, attempt.reply.variant or None
        reruns = (
            self._sender.run(probe, variant)[0] for _ in range(_RACE_RERUNS if is_race else 1)
        )
        return any(rerun.symptom != attempt.symptom for rerun in reruns)

    def _investigate(self, first: Attempt, history: Sequence[Case], rule: Rule | None) -> Entry:
        op, started = first.probe.case.op, monotonic()
        seconds = _SECONDS_A_STEP * (1 + first.probe.case.size / _ELEMENTS_A_STEP)
        found = Reproduction(
            self._sender, first, lambda other: self._known.match(other.features) is rule, seconds
        )
        try:
            if self._spent[op] > _SECONDS_AN_OPERATOR:
                return self._entry(
                    found, _unexplained(first, "this operator's time ran out"), first
                )
            found.establish(history)
            found.shrink()
            return self._entry(found, explain(found), first)
        except KeyboardInterrupt:
            raise Interrupted(
                self._entry(found, _unexplained(found.attempt, "the run was interrupted"), first)
            ) from None
        finally:
            self._spent[op] += int(monotonic() - started + 1)
            self._sender.restart()

    def _entry(self, found: Reproduction, why: Explanation, first: Attempt) -> Entry:
        attempt, case = found.attempt, found.attempt.probe.sent
        seen = attempt.features | {"repeatable": found.repeatable}
        # The first case must stay covered: a rule made from the cause has to excuse it.
        first_seen = first.features | {"repeatable": found.repeatable}
        cause = _covering(why.cause, first_seen)
        rule = self._known.match(first_seen)
        if rule:
            cause = {name: list(values) for name, values in rule.conditions.items()}
            cause |= {name: [seen[name]] for name in ("op", "kind")}
        evidence = _evidence(found)
        outcome = attempt.verdict.outcome
        severity = cast(Severity, "known" if rule else outcome)
        finding = Finding(
            id=_name(cause, severity) if rule else self._id(cause, why.varied, seen, severity),
            op=case.op,
            opset=case.opset,
            severity=severity,
            kind=cast(Kind, attempt.verdict.kind),
            summary=attempt.verdict.summary,
            rule=attempt.verdict.rule,
            features=seen,
            cause=cause,
            depends=causes.sentence(cause) if why.is_known else "",
            also_fails_on=[name for name in why.cause.get("dtype", ()) if name != case.dtype],
            passes_on=why.passing_dtypes,
            notes=why.notes,
            variant=attempt.reply.variant,
            source=self._source(attempt),
            stderr=attempt.reply.stderr,
            oracle="" if attempt.probe.problem else attempt.probe.expectation.oracle,
            reason=rule.reason if rule else "",
            view=view_of(evidence),
        )
        return Entry(finding, outcome, why.varied, evidence, rule)

    def _source(self, attempt: Attempt) -> str:
        probe, variant = attempt.probe, attempt.reply.variant
        return variant and self._sender.runner.source(
            probe.model_bytes, probe.sent.feeds(), variant
        )

    def _id(
        self, cause: causes.Cause, varied: set[str], seen: dict[str, str], severity: Severity
    ) -> str:
        """The id of an earlier finding that is plainly the same fault, or else a new one."""
        alike = (e for e in self._entries if _is_same_fault(e, cause, varied, seen))
        ids = (entry.finding.id for entry in alike if entry.finding.severity == severity)
        return next(ids, _name(cause, severity))


def _is_same_fault(
    entry: Entry, cause: causes.Cause, varied: set[str], seen: dict[str, str]
) -> bool:
    old = entry.finding
    if (old.op, old.kind) != (seen["op"], seen["kind"]):
        return False
    if "invalid" in seen and "invalid" in old.features:
        # One missing check crashes on "index too high" and on "index too low" alike.
        subjects = {features["invalid"].split()[0] for features in (seen, old.features)}
        return old.kind != "accepted-invalid" and len(subjects) == 1
    if old.features["repeatable"] == seen["repeatable"] == "sometimes":
        return True
    if cause.keys() <= old.cause.keys() and causes.covers(cause, old.features):
        return True  # the earlier one was a special case
    # Or the two differ only where chance decides what a variation shows.
    loose = varied | entry.varied | _INCIDENTAL
    shared = cause.keys() & old.cause.keys()
    return (
        (varied <= entry.varied or entry.varied <= varied)
        and (cause.keys() ^ old.cause.keys()) <= loose
        and all(set(cause[name]) & set(old.cause[name]) for name in shared & loose)
        and all(cause[name] == old.cause[name] for name in shared - loose)
    )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during an investigation. It carries what was known by then."""

    def __init__(self, entry: Entry) -> None:
        super().__init__()
        self.entry = entry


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


def _unexplained(attempt: Attempt, reason: str) -> Explanation:
    seen = attempt.features
    names = ("op", "kind", "invalid") if "invalid" in seen else ("op", "kind", "dtype")
    return Explanation(
        {name: [seen[name]] for name in names},
        notes=[f"not fully shrunk: {reason}"],
        is_known=False,
    )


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
        expected=expected,
        got=found.attempt.reply.output,
        wrong=verdict.wrong,
        repeats=4 * RERUNS if race else 1,
        allowed=allowed,
        judged=judged,
        may_refuse=expected is not None and bool(case.operator.forbidden(case)),
    )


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
    return Entry(finding, "failed", set(), evidence)
