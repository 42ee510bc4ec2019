"""A case that worked when the known-failures file was made, and no longer does."""

from collections.abc import Mapping, Sequence

from ...reports.evidence import view_of
from ...reports.model import Finding
from ..run import record
from ..run.link import Answer, Link
from ..run.outcome import Outcome
from .findings import OpenFinding, evidence_of

_RERUNS = 3
_DECLINED_RULE = "A runtime goes on computing what it used to compute."


class Regressions:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._found: dict[str, OpenFinding] = {}

    def confirmed(
        self, answer: Answer, excuse: OpenFinding | None, then: str
    ) -> OpenFinding | None:
        """The finding for a case that is declined, or that a known fault would excuse.

        `then` is its symbol in the record.
        """
        how = record.how_it_worsened(then, record.symbol(answer))
        if how is None:
            return None
        outcome, op = answer.worst, answer.trial.op.lower()
        name = f"{excuse.finding.id}-worse" if excuse else f"{op}-now-declined"
        found = self._found.get(name)
        if found and found.finding.view.size <= answer.trial.sent.size:
            return found
        if excuse and not self._is_steady(outcome, excuse):
            return None
        new = _write_up(name, outcome, how, excuse)
        if found:  # a smaller witness
            found.finding, found.evidence = new.finding, new.evidence
        return self._found.setdefault(name, new)

    def _is_steady(self, outcome: Outcome, excuse: OpenFinding) -> bool:
        """A race, a stale cache or unwritten memory may have let the case pass by luck."""
        if excuse.finding.features.get("repeatable") != "yes":
            return False
        self._link.restart()
        reruns = 1 if outcome.verdict.kind == "hang" else _RERUNS
        for _ in range(reruns):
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
    notes = [f"a regression: this case {how} when the known failures were recorded"]
    if excuse:
        notes.append(f"it lies inside {excuse.finding.id}, so shrinking would lead to that fault")
    finding = Finding(
        id=name,
        op=trial.op,
        opset=trial.sent.opset,
        severity="failed",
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
    return OpenFinding(finding, "failed", evidence)
