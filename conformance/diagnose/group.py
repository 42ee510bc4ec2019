"""File each failure under the finding that explains it, and investigate those that have none."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from time import monotonic

from ...reference.case import Case
from ...reports.causes import covers
from ...reports.known import Rule
from ..generate.plan import Effort, Plan
from ..graphs.plan import AnyPlan
from ..operators import SUBJECTS
from ..run.link import Link
from ..run.outcome import Outcome, Sighting
from ..run.trial import Trial
from .explain import as_it_stands, as_the_rule_says, unexplained
from .findings import RUNAWAY, Explanation, OpenFinding, write_up
from .inquiry import Inquiry
from .needs import with_needs, with_plain_values
from .passes import blame
from .reproduce import Reproduction
from .witnesses import KnownFaults

# For each step of one investigation, and for all those of one operator.
_SECONDS_A_STEP, _SECONDS_AN_OPERATOR = 10, 240
# A large case is slow to run, so each of so many elements adds a step's seconds once more.
_ELEMENTS_A_STEP = 2**23
# Each try that hangs takes a moment, and what is skipped afterwards must rest on enough of them.
_STEPS_FOR_A_HANG = 4
# Each try that crashes costs a restart.
_STEPS_FOR_A_CRASH = 1.5
# Under a time budget, a step gets this share of its operator's part of what is left.
_SHARE_OF_A_BUDGET = 0.07
# For an advisory, and at quick effort.
_SHARE_IN_BRIEF = 0.4
_RACE_RERUNS = 20
_INVESTIGATIONS = 3  # of one failure


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during an investigation. It carries what was known by then."""

    def __init__(self, found: Reproduction) -> None:
        super().__init__()
        self.finding = write_up(found, unexplained(found, "the run was interrupted"), None, "")


class Findings:
    """Those of one process. Known faults whose witnesses still fail are among them."""

    def __init__(
        self, link: Link, plans: Mapping[str, AnyPlan], known: KnownFaults, deadline: float = inf
    ) -> None:
        self._link, self._plans, self.deadline = link, plans, deadline
        self.known = known
        self._open: dict[str, list[OpenFinding]] = {}
        self._spent: defaultdict[str, float] = defaultdict(float)
        self.hangs: Counter[str] = Counter()  # that no finding had predicted
        self.foreseen_hangs: Counter[str] = Counter()

    def predicted_hang(self, trial: Trial) -> OpenFinding | None:
        """The hang inside whose cause a trial lies."""
        for each in self.on_file(trial.op):
            for cause in each.finding.causes:
                if cause.get("kind") == ["hang"]:
                    where = {name: cause[name] for name in cause.keys() - {"kind", "variant"}}
                    if covers(where, trial.facts):
                        return each
        return None

    def file(
        self, outcome: Outcome, history: Sequence[Case], begun: Reproduction | None = None
    ) -> Iterator[OpenFinding]:
        """Yield the finding for a failure last, after any that were come upon on the way.

        `history` is what the executor ran before it.
        """
        each, leads = None if begun else self.explaining(outcome), []
        for attempt in range(0 if each else _INVESTIGATIONS):
            if each:  # it shrank to another fault's witness, and the next try stays out of that
                yield each
            found = begun if begun and not attempt else self.begin(outcome, history)
            each = self._finish(found)
            leads += found.leads.values()
            if not each.failures or self._fits(each, outcome):
                break
        assert each
        if not each.rule:
            each.take_in(outcome.facts)
        for lead in leads:
            yield from self._follow(lead)
        yield each

    def explaining(self, outcome: Outcome) -> OpenFinding | None:
        self.foreseen_hangs[outcome.trial.op] += outcome.verdict.kind == "hang"
        rule, on_file = self.known.plain_rule(outcome.facts), self.on_file(outcome.trial.op)
        if rule:  # a hang still needs a cause of its own, to keep its like from running
            kind = outcome.verdict.kind
            same = (each for each in on_file if each.rule is rule and each.finding.kind == kind)
            return next((e for e in same if kind != "hang" or e.covers(outcome.facts)), None)
        found = next((each for each in on_file if self._explains(each, outcome)), None)
        if on_file and not found and (plain := with_plain_values(self._link, outcome)):
            return next((each for each in on_file if self._fits(each, plain)), None)
        return found

    def begin(self, first: Outcome, history: Sequence[Case]) -> Reproduction:
        """Start on a failure that nothing explains: find out whether it repeats."""
        op, rule = first.trial.op, self.known.plain_rule(first.facts)
        seconds = _SECONDS_A_STEP * (1 + first.trial.size / _ELEMENTS_A_STEP)
        if first.verdict.kind == "hang":
            self.hangs[op] += 1
            seconds *= _STEPS_FOR_A_HANG
        elif first.verdict.kind == "crash":
            seconds *= _STEPS_FOR_A_CRASH
        elif first.verdict.outcome == "advisory" or not self._effort.thorough:
            seconds *= _SHARE_IN_BRIEF
        seconds = min(
            seconds, (self.deadline - monotonic()) / len(self._plans) * _SHARE_OF_A_BUDGET
        )

        def belongs(other: Outcome) -> bool:
            """Shrinking stays out of the findings on file, or it would slip to their faults."""
            if self.known.plain_rule(other.facts) is not rule:
                return False
            return bool(rule) or not any(self._fits(each, other) for each in self.on_file(op))

        found = Reproduction(self._link, first, belongs, seconds)
        if self._has_time(op):
            with self._working_on(found):
                found.establish(history)
        return found

    def _follow(self, lead: Outcome) -> Iterator[OpenFinding]:
        """File a failure that an investigation came upon, since the run may draw none like it."""
        if self._has_time(lead.trial.op) and not self.explaining(lead):
            found = self.begin(lead, ())
            if found.repeatable == "yes":  # what ran before it is no longer known
                yield from self.file(lead, (), found)

    def _finish(self, found: Reproduction) -> OpenFinding:
        """Shrink a failure and find its cause. It may prove to be a fault that is on file."""
        op = found.first.trial.op
        # Only now is it known whether the failure repeats, which a rule may ask.
        rule = self.known.plain_rule(found.first.facts | {"repeatable": found.repeatable})
        with self._working_on(found):
            why, same = self._investigate(found, rule)
            if same is None:
                source = self._link.source(found.outcome)
                same = self.add(write_up(found, why, rule, source))
                if found.repeatable == "yes" and not rule and self._has_time(op):
                    blame(self._link, found.outcome, same.finding)
            elif why.failures:
                same.revise(why)
        self._link.restart()
        return same

    def _investigate(
        self, found: Reproduction, rule: Rule | None
    ) -> tuple[Explanation, OpenFinding | None]:
        op = found.first.trial.op
        if not self._has_time(op):
            return unexplained(found, "the time for it ran out"), None
        if same := self._alike(found, rule):
            return as_it_stands(found), same
        found.shrink()
        if rule and not found.is_hang:
            return as_the_rule_says(rule, found.outcome), None
        if (
            found.repeatable != "yes"
            or found.first.trial.invalid
            or not found.first.trial.is_editable
        ):
            return as_it_stands(found), self._alike(found, rule)
        self.known.study(self._plan(op), found.first.verdict.kind, found.seconds)
        return Inquiry(found, self._plan(op), self.on_file(op)).explain()

    def _alike(self, found: Reproduction, rule: Rule | None) -> OpenFinding | None:
        """The finding that a failure plainly belongs to, though it has no cause to go by."""
        for each in self.on_file(found.first.trial.op):
            is_witnessed = each.rule is not None and each.rule.needs_witness
            if (each.rule is rule or (is_witnessed and not rule)) and _is_alike(each, found):
                return each
        return None

    def add(self, new: OpenFinding) -> OpenFinding:
        op = new.finding.op
        while not new.rule and any(old.finding.id == new.finding.id for old in self.on_file(op)):
            new.finding.id += "+"
        if not new.rule and (rule := self.known.rule_of_the_same_fault(new)):
            new.excuse(rule)
        self.on_file(op).append(new)
        return new

    def on_file(self, op: str) -> list[OpenFinding]:
        if op not in self._open:
            self._open[op] = [each.finding for each in self.known.witnessed(op) if each.finding]
        return self._open[op]

    @property
    def _effort(self) -> Effort:
        return next(iter(self._plans.values())).effort

    def _plan(self, op: str) -> Plan:
        """A stored graph may have a node that the run's filters leave out."""
        plan = self._plans.get(op)
        return plan if isinstance(plan, Plan) else Plan(SUBJECTS[op], self._effort)

    def _has_time(self, op: str) -> bool:
        return self._spent[op] < _SECONDS_AN_OPERATOR and monotonic() < self.deadline

    @contextmanager
    def _working_on(self, found: Reproduction) -> Iterator[None]:
        started = monotonic()
        try:
            yield
        except KeyboardInterrupt:
            raise Interrupted(found) from None
        finally:
            self._spent[found.first.trial.op] += monotonic() - started

    def _fits(self, each: OpenFinding, outcome: Outcome) -> bool:
        """Its needs take further runs, so they are measured only if all else fits."""
        on_file = self.on_file(outcome.trial.op)
        if not each.explains(outcome.sighting(), on_file):
            return False
        return each.needs is None or each.explains(with_needs(self._link, outcome), on_file)

    def _explains(self, each: OpenFinding, outcome: Outcome) -> bool:
        if self._fits(each, outcome):
            return True
        repeatable = each.finding.features["repeatable"]
        unsteady = Sighting(outcome.symptom, outcome.facts | {"repeatable": repeatable})
        if repeatable == "yes" or not each.explains(unsteady, ()):
            return False
        # It blames luck or earlier cases, which must not hide a case that always fails by itself.
        if repeatable == "after other cases":
            self._link.restart()
        for _ in range(_RACE_RERUNS if repeatable == "sometimes" else 1):
            again = self._link.ask(outcome.trial, outcome.reply.variant or None).outcomes[0]
            if again.symptom != outcome.symptom:
                return True
        return False


def _is_alike(each: OpenFinding, found: Reproduction) -> bool:
    outcome, kind = found.first.symptom
    kinds, broken_rule = {each.finding.kind, kind}, found.first.trial.broken_rule
    if each.outcome != outcome or each.broken_rule != broken_rule:
        return False
    if broken_rule:
        return len(kinds) == 1 or kinds == RUNAWAY
    return len(kinds) == 1 and each.finding.features["repeatable"] == found.repeatable != "yes"
