"""Run the witness of each known fault. A rule excuses failures only while its witness fails."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...reference.contract import problem
from ...reports.known import KnownFailures, Rule
from ..run.link import Answer, Link
from ..run.trial import Trial
from .explain import as_the_rule_says
from .findings import OpenFinding, write_up
from .reproduce import Reproduction


@dataclass(frozen=True)
class Witnessed:
    rule: Rule
    answer: Answer
    finding: OpenFinding | None  # if the fault is still there

    @property
    def is_fixed(self) -> bool:
        """A witness that is declined, or fails in another way, shows no such thing."""
        return bool(self.answer.outcomes) and all(
            outcome.verdict.outcome == "passed" for outcome in self.answer.outcomes
        )


def run_witnesses(link: Link, known: KnownFailures, op: str) -> Iterator[Witnessed]:
    for rule in known.rules:
        if rule.needs_witness and rule.witness[-1].op == op:
            *before, case = rule.witness
            cause = rule.causes[0]
            flaw = cause.get("invalid", ["from a file"])[0] if problem(case) else ""
            if before:
                link.restart(then=before)
            answer = link.ask(Trial(case, flaw=flaw))
            yield Witnessed(rule, answer, _finding(link, rule, answer))


def _finding(link: Link, rule: Rule, answer: Answer) -> OpenFinding | None:
    for outcome in answer.outcomes:
        signs = ((name, rule.causes[0].get(name)) for name in ("kind", "message"))
        if outcome.is_bad and all(not v or outcome.facts.get(name) in v for name, v in signs):
            found = Reproduction(link, outcome, lambda _: True, 0)
            found.predecessors, found.runs = list(rule.witness[:-1]), 1
            found.repeatable = "after other cases" if found.predecessors else "yes"
            return write_up(found, as_the_rule_says(rule, outcome), rule, link.source(outcome))
    return None
