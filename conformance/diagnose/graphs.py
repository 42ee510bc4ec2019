"""File a graph's failure: under a node's finding if that fails alone, or else under its own."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from time import monotonic

from ...reference import graphs
from ...reference.case import Case
from ...reference.contract import problem
from ...reports.causes import Cause, covers
from ...reports.model import GRAPHS
from ..operators import SUBJECTS
from ..run.link import Link
from ..run.outcome import Outcome
from ..run.record import digest
from ..run.trial import Trial
from .explain import as_it_stands, as_the_rule_says
from .findings import RUNAWAY, Explanation, OpenFinding, write_up
from .group import Findings
from .losses import share_a_loss
from .passes import blame, is_mended
from .prune import Pruner
from .reduce import Reducer
from .reproduce import OutOfTime, Reproduction
from .separate import messages_like

_SECONDS_A_STEP, _SECONDS_IN_ALL = 15, 600
# A large graph is slow to run, so each of so many adds a step's seconds once more.
_ELEMENTS_A_STEP, _NODES_A_STEP = 2**22, 100
# What a shrunk graph's cause names, if it has it: the plainer way was tried, and passes.
_NEEDS = {"dimensions": "open", "runs": "several"}


class GraphFindings:
    def __init__(self, link: Link, findings: Findings) -> None:
        self._link, self._findings = link, findings
        self._spent = 0.0

    def file(self, outcome: Outcome, history: Sequence[Case]) -> Iterator[OpenFinding]:
        """As `Findings.file`."""
        if not outcome.trial.problem:
            if node := self._failing_node(outcome):
                yield from self._findings.file(node, ())
                return
            if same := self._explaining(outcome, is_shrunk=False):
                yield same
                return
        first = outcome
        outcome, is_whole = self._shrunk(Pruner, first)
        if outcome is not first and (node := self._failing_node(outcome)):
            yield from self._findings.file(node, ())
        else:
            same = self._explaining(outcome, is_shrunk=True)
            yield same or self._investigate(outcome, history, is_whole=is_whole)

    def predicted_hang(self, trial: Trial) -> tuple[OpenFinding, Trial] | None:
        """The hang inside whose cause one of a graph's nodes lies, and that node."""
        findings = self._findings
        ops = {node.op for node in trial.case.nodes} & SUBJECTS.keys()
        if not any(each.finding.kind == "hang" for op in ops for each in findings.on_file(op)):
            return None
        hangs = ((findings.predicted_hang(node), node) for node in _nodes_alone(trial.case))
        return next(((hang, node) for hang, node in hangs if hang), None)

    def _failing_node(self, outcome: Outcome) -> Outcome | None:
        """The first that fails alone, on the values that it should have got."""
        for node in _nodes_alone(outcome.trial.case):
            is_foreseen = bool(self._findings.predicted_hang(node))
            answer = self._link.ask(node, impatient=is_foreseen)
            if answer.outcomes and answer.worst.verdict.outcome == outcome.verdict.outcome:
                return answer.worst
        return None

    def _explaining(self, outcome: Outcome, *, is_shrunk: bool) -> OpenFinding | None:
        """Before shrinking, only an exact loss, or a pass that mends it, shows where it belongs."""

        def holds(cause: Cause) -> bool:
            passes = cause.get("pass", ())
            if not (is_shrunk or passes) or not _lies_in(cause, outcome.facts, is_shrunk=is_shrunk):
                return False
            return all(is_mended(self._link, outcome, [name]) for name in passes)

        rule = self._findings.known.plain_rule(outcome.facts)
        for each in self._findings.on_file(GRAPHS):
            if each.rule and not each.rule.needs_witness:
                if is_shrunk and each.rule is rule and each.finding.kind == outcome.verdict.kind:
                    return each
            elif each.outcome == outcome.verdict.outcome and (
                share_a_loss(each.finding.features, outcome.facts)
                or any(map(holds, each.finding.causes))
            ):
                return each
        return None

    def _shrunk(self, shrinker: type[Pruner | Reducer], first: Outcome) -> tuple[Outcome, bool]:
        """The smallest failure found, and whether there was time to finish."""
        best, started, tried = first, monotonic(), set[str]()
        is_hang = first.verdict.kind == "hang"
        bulk = first.trial.size / _ELEMENTS_A_STEP + len(first.trial.case.nodes) / _NODES_A_STEP
        seconds = _SECONDS_A_STEP * (1 + bulk)

        def fails(case: Case) -> bool:
            nonlocal best
            spent = monotonic() - started
            is_late = spent > seconds or self._spent + spent > _SECONDS_IN_ALL
            if is_late or monotonic() > self._findings.deadline:
                raise OutOfTime
            if (key := digest([case])) in tried:
                return False
            tried.add(key)
            answer = self._link.ask(Trial(case), impatient=is_hang)
            may_differ = shrinker is Pruner and not case.is_single
            if not answer.outcomes or not _is_like(first, answer.worst, may_differ=may_differ):
                return False
            if shrinker is Reducer and self._failing_node(answer.worst):
                return False
            best = answer.worst
            return True

        is_whole = False
        with suppress(OutOfTime):
            if not first.trial.problem:
                shrinker(first.trial.case, fails).run()
            is_whole = True
        if is_hang and best is not first:  # mere slowness may have passed for it
            best = best if self._link.ask(best.trial).worst.symptom == first.symptom else first
        self._spent += monotonic() - started
        return best, is_whole

    def _investigate(
        self, outcome: Outcome, history: Sequence[Case], *, is_whole: bool
    ) -> OpenFinding:
        findings = self._findings
        found = findings.begin(outcome, history)
        if found.repeatable == "yes" and is_whole:
            found.outcome, is_reduced = self._shrunk(Reducer, outcome)
            found.cut_short = not is_reduced
            # With smaller tensors, more nodes may be idle.
            pruned = self._shrunk(Pruner, found.outcome)[0]
            if pruned.symptom == outcome.symptom and not self._failing_node(pruned):
                found.outcome = pruned
        rule = findings.known.plain_rule(found.outcome.facts | {"repeatable": found.repeatable})
        why = _explanation(found, is_whole=is_whole)
        if not rule and "nodes" not in why.cause and "message" not in why.cause:
            alike = (each for each in findings.on_file(GRAPHS) if each.finding.cause == why.cause)
            if same := next(alike, None):
                return same
        if rule:
            why = as_the_rule_says(rule, found.outcome)
        if not found.outcome.trial.case.is_single and not found.outcome.trial.problem:
            why.notes.append(self._of_the_nodes(found.outcome.trial.case))
        new = write_up(found, why, rule, "")
        if found.repeatable == "yes":
            blame(self._link, found.outcome, new.finding)
        if new.finding.passes and not rule and is_whole:
            new.finding.cause["pass"] = new.finding.passes
            new.finding.features["pass"] = new.finding.passes[0]
        self._link.restart()
        return findings.add(new)

    def _of_the_nodes(self, case: Case) -> str:
        """Say whether each passes alone, with fixed shapes and in one run."""
        others = {}
        for node in _nodes_alone(case, with_glue=True):
            for outcome in self._link.ask(node).outcomes:
                if outcome.verdict.outcome != "passed":
                    others[node.case.op] = outcome.verdict.outcome
        if others:
            return "alone: " + ", ".join(f"{op} {outcome}" for op, outcome in others.items())
        if len(case.nodes) == 1:
            return "the node passes with fixed shapes and all its outputs, run once"
        return "each node passes alone"


def _nodes_alone(case: Case, *, with_glue: bool = False) -> Iterator[Trial]:
    """Each node on each set of feeds. What depends on no feed is a constant, as if folded."""
    fixed, seen = graphs.fixed_names(case), set[str]()
    for run in graphs.values(case):
        for node in case.nodes:
            if node.op in SUBJECTS or (with_glue and node.inputs):
                own = graphs.alone(node, case.opset, run, fixed)
                own = own.replace(constants=()) if problem(own) else own
                if (key := digest([own])) not in seen:
                    seen.add(key)
                    yield Trial(own)


def _is_like(first: Outcome, other: Outcome, *, may_differ: bool) -> bool:
    """A wrong value may turn into a wrong shape or an error in the nodes that follow."""
    kinds = {first.verdict.kind, other.verdict.kind}
    if first.verdict.outcome != other.verdict.outcome:
        return False
    if kinds == {"error"} and not may_differ:
        return bool(messages_like(first.facts.get("message", ""), [other.facts]))
    is_an_answer = other.verdict.kind.startswith("wrong")
    return len(kinds) == 1 or (may_differ and is_an_answer and not kinds & RUNAWAY)


def _lies_in(cause: Cause, facts: Mapping[str, str], *, is_shrunk: bool) -> bool:
    """Whether a graph has all that a cause needs. A rewrite spoils values here, shapes there."""
    (kind, *_), own = cause["kind"], facts["kind"]
    if kind != own and not (kind.startswith("wrong") and own.startswith("wrong")):
        return False
    if "message" in cause:
        return any(messages_like(each, [facts]) for each in cause["message"])
    if "nodes" not in cause or "repeatable" in cause:
        return False
    needed, present = (Counter(each.split()) for each in (cause["nodes"][0], facts["nodes"]))
    if not needed <= present or not covers({n: cause[n] for n in _NEEDS if n in cause}, facts):
        return False
    return not is_shrunk or "pass" in cause or needed.keys() == present.keys()


def _explanation(found: Reproduction, *, is_whole: bool) -> Explanation:
    why, facts = as_it_stands(found), found.outcome.facts
    if not is_whole:
        why.notes.append("not fully shrunk: the time for it ran out")
    elif found.repeatable == "yes":
        if facts["kind"] == "error" and facts.get("message"):
            why.cause["message"] = [facts["message"]]
        else:
            why.cause["nodes"] = [facts["nodes"]]
            why.cause |= {name: [word] for name, word in _NEEDS.items() if facts[name] == word}
    return why
