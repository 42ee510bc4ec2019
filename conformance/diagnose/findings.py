"""Write up a fault as a finding, with the evidence for its bundle."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ...reference.case import Case
from ...reference.verdict import judge
from ...reports.causes import Cause, covers, subjects_of, where_of
from ...reports.evidence import Evidence, view_of
from ...reports.known import Rule
from ...reports.model import GRAPHS, Finding, Kind, Severity
from ..operators import SUBJECTS
from ..run.outcome import Outcome, Sighting, forbidding
from ..run.trial import Trial
from .learn import Facts
from .losses import losses_in, share_a_loss
from .needs import may_need_more
from .reproduce import RERUNS, Reproduction
from .separate import shared_effects
from .wording import graph_sentence, sentence

_CUT_SHORT = "shrinking ran out of time, so a smaller case may fail too"
_MOST_NODES_IN_AN_ID = 6
# An unchecked size in an invalid case runs out of memory or of time, whichever comes first.
RUNAWAY = frozenset({"crash", "hang"})


@dataclass
class Explanation:
    cause: dict[str, list[str]]
    other_causes: list[dict[str, list[str]]] = field(default_factory=list)
    # Of so many fresh cases inside the cause, so many failed. None if it was not tested.
    holds: tuple[int, int] | None = None
    notes: list[str] = field(default_factory=list)
    # The cases that it rests on.
    failures: list[Facts] = field(default_factory=list)
    passes: list[Facts] = field(default_factory=list)
    needs: frozenset[str] | None = None


@dataclass(eq=False)
class OpenFinding:
    """A finding while the run goes on."""

    finding: Finding
    outcome: str  # "failed" or "advisory", whether or not a rule excuses it
    # Until it is handed to the report, which takes each case once.
    evidence: Evidence | None
    rule: Rule | None = None
    # The cases that its causes were learnt from.
    failures: list[Facts] = field(default_factory=list)
    passes: list[Facts] = field(default_factory=list)
    # Of its witness: what it needs, and the rule that it breaks if it is invalid.
    needs: frozenset[str] | None = None
    broken_rule: str = ""

    def covers(self, facts: Mapping[str, str]) -> bool:
        return any(covers(cause, facts) for cause in self.finding.causes)

    def revise(self, why: Explanation) -> None:
        """Take a wider cause, learnt from more failures. The witness and the id stay."""
        finding = self.finding
        finding.cause, finding.holds, finding.other_causes = why.cause, why.holds, []
        finding.revision += 1
        self.failures, self.passes, self.needs = why.failures, why.passes, why.needs
        self.put_into_words()

    def excuse(self, rule: Rule) -> None:
        """Count it as another sight of a known fault."""
        self.rule, self.finding.severity, self.finding.reason = rule, "known", rule.reason
        self.finding.notes.append(f"the same fault as {rule.id}, outside its conditions")

    def take_in(self, facts: Facts) -> None:
        """Widen it to a failure that belongs to it, but lies outside its causes."""
        finding = self.finding
        facts = {**facts, "repeatable": finding.features["repeatable"]}
        if not self.covers(facts):
            wider = {name: v for name, v in finding.cause.items() if covers({name: v}, facts)}
            names = ("kind", "invalid", *({"dtype"} & finding.cause.keys() - wider.keys()))
            own = {name: [facts[name]] for name in names if name in facts}
            finding.other_causes.append(wider | own)
            self.put_into_words()

    def put_into_words(self) -> None:
        """Fill in the parts of the finding that follow from its causes and their evidence."""
        finding, own = self.finding, self.finding.features
        if finding.op == GRAPHS:
            finding.depends = graph_sentence(finding.cause, own)
            finding.effect = next(iter(losses_in(own)), "")  # one witness shows no other for sure
            return
        finding.depends = sentence(SUBJECTS[finding.op], finding.causes, finding.holds)
        shown = shared_effects(self.failures) if self.failures else finding.cause.get("effect", [])
        # A narrow type also gives answers that match no loss exactly, so fewer failures will do.
        if 3 * sum(share_a_loss(own, each) for each in self.failures) > len(self.failures):
            shown = [*shown, *losses_in(own)]
        finding.effect = next((each for each in shown if covers({"effect": [each]}, own)), "")
        finding.also_fails_on, finding.passes_on = [], []
        if "dtype" in finding.cause and self.failures:
            failing = dict.fromkeys(each["dtype"] for each in self.failures)
            rest = {name: v for name, v in where_of(finding.cause).items() if name != "dtype"}
            passing = dict.fromkeys(each["dtype"] for each in self.passes if covers(rest, each))
            finding.also_fails_on = [name for name in failing if name != own["dtype"]]
            finding.passes_on = [name for name in passing if name not in failing]

    def explains(self, sighting: Sighting, on_file: Sequence["OpenFinding"]) -> bool:
        """A fault also shows on cases that can earn only an advisory, and is nothing new there."""
        if self.outcome not in ("failed", sighting.symptom[0]):
            return False
        if self._loses_the_same(sighting.facts):
            return True
        return self.covers(sighting.facts) and self._accounts_for(sighting.needs, on_file)

    def _accounts_for(self, needs: frozenset[str] | None, on_file: Sequence["OpenFinding"]) -> bool:
        """A failure needs what its fault does, and more only if other faults show in it too."""
        if needs is None or self.needs is None or may_need_more(self.needs, needs):
            return True
        within = [each.needs for each in on_file if each.needs and each.needs <= needs]
        return self.needs <= needs == self.needs.union(*within)

    def _loses_the_same(self, facts: Facts) -> bool:
        """An answer that is exactly what the witness's loss of precision gives belongs to it."""
        own = self.finding.features
        if own["repeatable"] != "yes" or "variant" in self.finding.cause:
            return False
        return share_a_loss(own, facts)


def write_up(found: Reproduction, why: Explanation, rule: Rule | None, source: str) -> OpenFinding:
    outcome, trial = found.outcome, found.outcome.trial
    is_race = found.repeatable == "sometimes" or not found.runs  # never rerun, so it may be one
    evidence = evidence_of(outcome, found.predecessors, is_race=is_race)
    severity = cast(Severity, "known" if rule else outcome.verdict.outcome)
    finding = Finding(
        id=(rule and rule.id) or _name(trial, why.cause, outcome.verdict.outcome, outcome.facts),
        op=trial.op,
        opset=trial.sent.opset,
        severity=severity,
        kind=cast(Kind, outcome.verdict.kind),
        summary=outcome.verdict.summary,
        rule=outcome.verdict.rule,
        features=outcome.facts | {"repeatable": found.repeatable},
        cause=why.cause,
        other_causes=why.other_causes,
        holds=why.holds,
        notes=[*([_CUT_SHORT] if found.cut_short else []), *why.notes],
        variant=outcome.reply.variant,
        source=source,
        stderr=outcome.reply.stderr,
        oracle="" if trial.problem else trial.expectation.oracle,
        reason=rule.reason if rule else "",
        view=view_of(evidence),
    )
    each = OpenFinding(finding, outcome.verdict.outcome, evidence, rule)
    each.failures, each.passes = why.failures, why.passes
    each.needs, each.broken_rule = why.needs, trial.broken_rule
    each.put_into_words()
    return each


def own_error(trial: Trial, message: str) -> OpenFinding:
    """The oracle failed, which is no fault of the executor."""
    cause = {"op": [trial.op], "kind": ["oracle-error"]}
    evidence = Evidence([trial.sent])
    finding = Finding(
        id=_name(trial, cause, "internal", {}),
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


def _name(trial: Trial, cause: Cause, outcome: str, facts: Facts) -> str:
    """Such as scatternd-int8-add-3fa2c1. Bounds and rates, which vary by chance, have no part."""
    mode = trial.subject.mode if trial.op != GRAPHS else None
    names = ["dtype", mode.name] if mode else ["dtype"]
    words = [trial.op, *(cause[name][0] for name in names if len(cause.get(name, ())) == 1)]
    words += [op for nodes in cause.get("nodes", ()) for op in nodes.split()][:_MOST_NODES_IN_AN_ID]
    if cause.get("repeatable") == ["sometimes"]:
        words.append("race")
    words += [kind for kind in cause["kind"][:1] if kind != "wrong-values"]
    marks = [cause.get("effect"), cause.get("repeatable"), facts.get("message"), trial.broken_rule]
    # An error is known by its message, whatever else was learnt of it.
    subjects = [] if facts.get("kind") == "error" else sorted(subjects_of(cause))
    identity = json.dumps([words, outcome, subjects, marks])
    return "-".join([*words, hashlib.sha256(identity.encode()).hexdigest()[:6]]).lower()


def evidence_of(
    outcome: Outcome, predecessors: Sequence[Case] = (), *, is_race: bool = False
) -> Evidence:
    trial, at = outcome.trial, outcome.at
    expected = () if trial.problem else trial.expectation.outputs
    judged, allowed = None, outcome.verdict.allowed
    if is_race and outcome.verdict.wrong is not None and expected[at].dtype != object:
        # A race hits other elements each time. Judging an output with every bit wrong tells
        # which elements have a known right value, or range.
        right = expected[at]
        flipped = np.invert(np.ascontiguousarray(right).view(np.uint8)).view(right.dtype)
        everywhere = judge(trial.expectation.makers[at], right, flipped.reshape(right.shape))
        judged, allowed = everywhere.wrong, everywhere.allowed
    return Evidence(
        cases=[*predecessors, trial.sent],
        expected=expected,
        got=outcome.reply.outputs,
        at=at,
        wrong=outcome.verdict.wrong,
        repeats=4 * RERUNS if is_race else 1,
        allowed=allowed,
        judged=judged,
        rewritten=outcome.reply.rewritten,
        may_refuse=bool(expected) and bool(forbidding(trial)),
    )
