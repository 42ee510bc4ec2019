"""Run the witness of each known fault. A rule excuses failures only while its witness fails."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...reference.case import Case
from ...reference.contract import problem
from ...reports.known import KnownFailures, Rule
from ...reports.triage import are_one_fault
from ..generate.plan import Plan
from ..run.link import Answer, Link
from ..run.trial import Trial
from .explain import as_the_rule_says
from .findings import RUNAWAY, OpenFinding, write_up
from .inquiry import Inquiry
from .reproduce import Reproduction


@dataclass(frozen=True)
class Witnessed:
    rule: Rule
    answer: Answer
    finding: OpenFinding | None  # if the fault is still there

    @property
    def is_fixed(self) -> bool:
        """A witness that is declined, or fails in another way, shows no such thing."""
        outcomes = {each.verdict.outcome for each in self.answer.outcomes}
        return outcomes - {"unsupported"} == {"passed"}

    @property
    def is_hidden(self) -> bool:
        """Whether it gave a wrong answer and is now declined, which mends nothing."""
        kinds = self.rule.causes[0].get("kind", [])
        return self.answer.is_declined and any(kind.startswith("wrong") for kind in kinds)


class KnownFaults:
    """`is_guarded` says whether the run holds an operator's cases to the record.

    Only then may a rule reach past its conditions, since a regression there would still show.
    """

    def __init__(self, link: Link, known: KnownFailures, is_guarded: Callable[[str], bool]) -> None:
        self._link, self._known, self._is_guarded = link, known, is_guarded
        self._witnessed: dict[str, list[Witnessed]] = {}
        self._studied: set[OpenFinding] = set()

    def witnessed(self, op: str) -> Sequence[Witnessed]:
        """What came of an operator's witnesses. They run before a rule excuses anything."""
        if op not in self._witnessed:
            self._witnessed[op] = list(_run_witnesses(self._link, self._known, op))
        return self._witnessed[op]

    def plain_rule(self, facts: Mapping[str, str]) -> Rule | None:
        """A matching rule that has no witness to show whether its fault is still there."""
        plain = (rule for rule in self._known.rules if not rule.needs_witness)
        return next((rule for rule in plain if rule.matches(facts)), None)

    def study(self, plan: Plan, kind: str, seconds: float) -> None:
        """Gather the evidence behind each rule, so that a new failure can be held against it."""
        op = plan.subject.name
        for each in self.witnessed(op) if self._is_guarded(op) else ():
            known = each.finding
            is_plain = each.answer.trial.is_editable and len(each.rule.witness) == 1
            is_new = known is not None and known not in self._studied
            if known and is_new and is_plain and _may_join(known.finding.kind, kind):
                self._studied.add(known)
                found = Reproduction(self._link, each.answer.worst, lambda _: True, seconds)
                why, _ = Inquiry(found, plan, ()).explain()
                known.failures = [facts for facts in why.failures if known.covers(facts)]
                known.passes, known.needs = why.passes, why.needs

    def rule_of_the_same_fault(self, new: OpenFinding) -> Rule | None:
        """A known fault may show under another operator, or in a place that its rule left out."""
        if not self._is_guarded(new.finding.op):
            return None
        rules = (r for r in self._known.rules if new.finding.kind in r.causes[0].get("kind", ()))
        for op in dict.fromkeys(filter(None, (rule.witnessed_op for rule in rules))):
            for known in filter(None, (each.finding for each in self.witnessed(op))):
                if known.outcome == new.outcome and are_one_fault(known.finding, new.finding):
                    return known.rule
        return None


def _may_join(known: str, new: str) -> bool:
    """An error is known by its message, and each try of a hang takes too long."""
    return known.startswith("wrong") or known == new == "crash"


def _run_witnesses(link: Link, known: KnownFailures, op: str) -> Iterator[Witnessed]:
    for rule in known.rules:
        if rule.witnessed_op == op:
            *before, case = (each.case() for each in rule.witness)
            flaw = rule.causes[0].get("invalid", ["from a file"])[0] if problem(case) else ""
            trial = Trial(case, flaw=flaw)
            witnessed = None if before else _run(link, rule, trial, before)
            if not witnessed or not witnessed.finding:
                # It was found in a fresh executor. What other cases left behind may hide it.
                link.restart(then=before)
                witnessed = _run(link, rule, trial, before)
            yield witnessed


def _run(link: Link, rule: Rule, trial: Trial, before: Sequence[Case]) -> Witnessed:
    answer = link.ask(trial)
    cause = rule.causes[0]
    # Spoilt memory ends a process now by one signal, now by another.
    names = ("kind",) if cause.get("kind") == ["crash"] else ("kind", "message")
    signs = {name: cause[name] for name in names if name in cause}
    if is_runaway := trial.problem and RUNAWAY.issuperset(cause.get("kind", [""])):
        signs = {"kind": RUNAWAY}
    for outcome in answer.outcomes:
        if outcome.is_bad and all(outcome.facts.get(name) in signs[name] for name in signs):
            found = Reproduction(link, outcome, lambda _: True, 0)
            found.predecessors, found.runs = list(before), 1
            found.repeatable = "after other cases" if before else "yes"
            why = as_the_rule_says(rule, outcome)
            if is_runaway:
                why.cause["kind"] = [outcome.verdict.kind]
            finding = write_up(found, why, rule, link.source(outcome))
            return Witnessed(rule, answer, finding)
    return Witnessed(rule, answer, None)
