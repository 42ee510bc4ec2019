"""Write up a fault as a finding, with the evidence for its bundle."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ...reference.verdict import judge
from ...reports.causes import Cause, covers, subjects_of
from ...reports.evidence import Evidence, view_of
from ...reports.known import Rule
from ...reports.model import Finding, Kind, Severity
from ..run.outcome import Sighting, forbidding
from ..run.trial import Trial
from .explain import Explanation
from .reproduce import RERUNS, Reproduction
from .wording import sentence


@dataclass(eq=False)
class OpenFinding:
    """A finding while the run goes on."""

    finding: Finding
    outcome: str  # "failed" or "advisory", whether or not a rule excuses it
    # Until it is handed to the report, which takes each case once.
    evidence: Evidence | None
    rule: Rule | None = None
    # The cases that its causes were learnt from.
    sightings: list[Sighting] = field(default_factory=list)

    def covers(self, facts: Mapping[str, str]) -> bool:
        return any(covers(cause, facts) for cause in self.finding.causes)


def write_up(found: Reproduction, why: Explanation, rule: Rule | None, source: str) -> OpenFinding:
    outcome, trial = found.outcome, found.outcome.trial
    evidence = _evidence(found)
    severity = cast(Severity, "known" if rule else outcome.verdict.outcome)
    dtypes = why.failing_dtypes if "dtype" in why.cause else []
    finding = Finding(
        id=_name(trial, why.cause, outcome.verdict.outcome),
        op=trial.op,
        opset=trial.sent.opset,
        severity=severity,
        kind=cast(Kind, outcome.verdict.kind),
        summary=outcome.verdict.summary,
        effect=why.effect,
        rule=outcome.verdict.rule,
        features=outcome.facts | {"repeatable": found.repeatable},
        cause=why.cause,
        depends=sentence(trial.subject, [why.cause], why.holds),
        holds=why.holds,
        also_fails_on=[name for name in dtypes if name != outcome.facts["dtype"]],
        passes_on=why.passing_dtypes if "dtype" in why.cause else [],
        notes=why.notes,
        variant=outcome.reply.variant,
        source=source,
        stderr=outcome.reply.stderr,
        oracle="" if trial.problem else trial.expectation.oracle,
        reason=rule.reason if rule else "",
        view=view_of(evidence),
    )
    return OpenFinding(finding, outcome.verdict.outcome, evidence, rule, why.evidence)


def own_error(trial: Trial, message: str) -> OpenFinding:
    """The oracle failed, which is no fault of the executor."""
    cause = {"op": [trial.op], "kind": ["oracle-error"]}
    evidence = Evidence([trial.sent])
    finding = Finding(
        id=_name(trial, cause, "internal"),
        op=trial.op,
        opset=trial.sent.opset,
        severity="internal",
        kind="oracle-error",
        summary=message,
        features=trial.facts | {"kind": "oracle-error"},
        cause=cause,
        view=view_of(evidence),
    )
    return OpenFinding(finding, "failed", evidence)


def _name(trial: Trial, cause: Cause, outcome: str) -> str:
    """Such as scatternd-int8-add-3fa2c1. Bounds and rates, which vary by chance, have no part."""
    mode = trial.subject.mode
    names = ["dtype", mode.name] if mode else ["dtype"]
    words = [trial.op, *(cause[name][0] for name in names if len(cause.get(name, ())) == 1)]
    if cause.get("repeatable") == ["sometimes"]:
        words.append("race")
    words += [kind for kind in cause["kind"] if kind != "wrong-values"]
    marks = [cause.get(name) for name in ("effect", "message", "repeatable")]
    invalid = [name.split()[0] for name in cause.get("invalid", ())]
    identity = json.dumps([words, outcome, sorted(subjects_of(cause)), marks, invalid])
    return "-".join([*words, hashlib.sha256(identity.encode()).hexdigest()[:6]]).lower()


def _evidence(found: Reproduction) -> Evidence:
    outcome, trial, at = found.outcome, found.outcome.trial, found.outcome.at
    expected = () if trial.problem else trial.expectation.outputs
    judged, allowed = None, outcome.verdict.allowed
    race = found.repeatable == "sometimes" or not found.runs  # never rerun, so it may be one
    if race and outcome.verdict.wrong is not None and expected[at].dtype != object:
        # A race hits other elements each time. Judging an output with every bit wrong tells
        # which elements have a known right value, or range.
        right = expected[at]
        flipped = np.invert(np.ascontiguousarray(right).view(np.uint8)).view(right.dtype)
        everywhere = judge(trial.expectation.makers[at], right, flipped.reshape(right.shape))
        judged, allowed = everywhere.wrong, everywhere.allowed
    return Evidence(
        cases=[*found.predecessors, trial.sent],
        expected=expected,
        got=outcome.reply.outputs,
        at=at,
        wrong=outcome.verdict.wrong,
        repeats=4 * RERUNS if race else 1,
        allowed=allowed,
        judged=judged,
        may_refuse=bool(expected) and bool(forbidding(trial)),
    )
