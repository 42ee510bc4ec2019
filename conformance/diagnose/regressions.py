"""A case that worked when the known-failures file was made, and no longer does."""

from collections.abc import Mapping, Sequence

from ...reports import record
from ...reports.causes import covers, where_of
from ...reports.evidence import view_of
from ...reports.model import Finding
from ..run.link import Answer, Link
from ..run.outcome import Outcome
from ..run.record import symbol
from .findings import OpenFinding, evidence_of
from .group import Findings

_RERUNS, _RERUNS_BESIDE_A_RACE = 3, 20
_DECLINED_RULE = "A runtime goes on computing what it used to compute."


class Regressions:
    def __init__(self, link: Link, findings: Findings) -> None:
        self._link, self._findings = link, findings
        self._found: dict[str, OpenFinding] = {}

    def confirmed(
        self, answer: Answer, excuse: OpenFinding | None, then: str
    ) -> OpenFinding | None:
        """The finding for a case that is worse than its symbol `then`, and would go unreported.

        `excuse` is the finding that explains it, if it is bad.
        """
        how = record.how_it_worsened(then, symbol(answer))
        if how is None or (excuse and not excuse.rule):
            return None
        if answer.trial.problem and {then, symbol(answer)} == {record.CRASH, record.HANG}:
            return None  # it runs out of memory or of time, whichever comes first
        if excuse and record.is_failure(then) and self._was_hidden(answer):
            return None
        outcome, name = answer.worst, f"{answer.trial.op.lower()}-now-declined"
        if excuse:
            name = f"{excuse.finding.id}-worse"
            name += "-advisory" if outcome.verdict.outcome == "advisory" else ""
        found = self._found.get(name)
        if found and found.finding.view.size <= answer.trial.sent.size:
            return found
        if excuse and not self._is_steady(outcome, excuse):
            return None
        new = _write_up(name, outcome, how, excuse)
        if found:  # a smaller witness
            found.finding, found.evidence = new.finding, new.evidence
        return self._found.setdefault(name, new)

    def _was_hidden(self, answer: Answer) -> bool:
        """Once a fault is gone, its cases may show another known one that it stood in front of."""
        trial = answer.trial
        gone = (each.rule for each in self._findings.known.witnessed(trial.op) if not each.finding)
        return any(covers(where_of(cause), trial.facts) for rule in gone for cause in rule.causes)

    def _is_steady(self, outcome: Outcome, excuse: OpenFinding) -> bool:
        """A race, a stale cache or unwritten memory may have let the case pass by luck."""
        if excuse.finding.cause.get("repeatable", ["yes"]) != ["yes"]:
            return False  # such a rule explains only what was seen to pass when run again
        if outcome.verdict.kind == "hang":  # the executor is fresh, and each try takes long
            return self._repeats(outcome, 1)
        is_race = excuse.finding.features["repeatable"] == "sometimes"
        if not self._repeats(outcome, _RERUNS_BESIDE_A_RACE if is_race else _RERUNS):
            return False
        self._link.restart()
        return self._repeats(outcome, 1)

    def _repeats(self, outcome: Outcome, times: int) -> bool:
        for _ in range(times):
            again = self._link.ask(outcome.trial, outcome.reply.variant or None).outcomes[0]
            if again.symptom != outcome.symptom or _content(again) != _content(outcome):
                return False
        return True


def _content(outcome: Outcome) -> Sequence[object]:
    return [x.tolist() if x.dtype.hasobject else x.tobytes() for x in outcome.reply.outputs]


def _write_up(name: str, outcome: Outcome, how: str, excuse: OpenFinding | None) -> OpenFinding:
    trial, verdict = outcome.trial, outcome.verdict
    facts: Mapping[str, str] = outcome.facts | {"kind": verdict.kind or "declined"}
    evidence = evidence_of(outcome)
    severity = "advisory" if verdict.outcome == "advisory" else "failed"
    notes = [f"a regression: this case {how} when the known failures were recorded"]
    if excuse:
        notes.append(f"it lies inside {excuse.finding.id}, so shrinking would lead to that fault")
    finding = Finding(
        id=name,
        op=trial.op,
        opset=trial.sent.opset,
        severity=severity,
        kind=facts["kind"],  # pyright: ignore[reportArgumentType]
        summary=verdict.summary or f"now declined: {outcome.reply.message}",
        rule=verdict.rule or _DECLINED_RULE,
        features=dict(facts),
        is_regression=True,
        notes=notes,
        variant=outcome.reply.variant,
        stderr=outcome.reply.stderr,
        view=view_of(evidence),
    )
    return OpenFinding(finding, severity, evidence)
