"""File each failure under the fault that explains it, and investigate those that have none."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from time import monotonic

from ...reference.case import Case
from ...reports.causes import covers
from ...reports.known import KnownFailures, Rule
from ..generate.plan import Plan
from ..run.link import Link
from ..run.outcome import Outcome, Sighting
from ..run.trial import Trial
from .explain import Explanation, explain, unexplained
from .findings import OpenFinding, write_up
from .merge import absorb, is_same_fault
from .reproduce import Reproduction

# For each step of one investigation, and for all those of one operator.
_SECONDS_A_STEP, _SECONDS_AN_OPERATOR = 10, 180
# A large case is slow to run, so each of so many elements adds a step's seconds once more.
_ELEMENTS_A_STEP = 2**23
# Under a time budget, a step gets this share of what is left.
_SHARE_OF_A_BUDGET = 0.05
_RACE_RERUNS = 20
# Each costs a full timeout, and ones that no cause predicts would keep coming.
MOST_HANGS = 8


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during an investigation. It carries what was known by then."""

    def __init__(self, found: Reproduction) -> None:
        super().__init__()
        self.finding = write_up(found, unexplained(found, "the run was interrupted"), None, "")


class Findings:
    """Those that one process has found."""

    def __init__(
        self, link: Link, plans: Mapping[str, Plan], known: KnownFailures, deadline: float = inf
    ) -> None:
        self._link, self._plans, self._known, self._deadline = link, plans, known, deadline
        self._faults: list[OpenFinding] = []
        self._spent: defaultdict[str, float] = defaultdict(float)
        self.hangs: Counter[str] = Counter()  # that no fault had predicted

    def predicted_hang(self, trial: Trial) -> OpenFinding | None:
        """The fault inside whose cause a trial lies, if that is a hang."""
        for fault in self._faults if self.hangs[trial.op] else ():
            for cause in fault.finding.causes:
                any_variant = {name: values for name, values in cause.items() if name != "variant"}
                if covers(any_variant, trial.facts | {"kind": "hang"}):
                    return fault
        return None

    def file(self, outcome: Outcome, history: Sequence[Case]) -> OpenFinding:
        """Return the fault behind a failure. `history` is what the executor ran before it."""
        return self.explaining(outcome) or self.finish(self.begin(outcome, history))

    def explaining(self, outcome: Outcome) -> OpenFinding | None:
        rule = self._known.match(outcome.facts)
        return next((fault for fault in self._faults if self._explains(fault, outcome, rule)), None)

    def begin(self, first: Outcome, history: Sequence[Case]) -> Reproduction:
        """Start on a failure that nothing explains: find out whether it repeats."""
        op, rule = first.trial.op, self._known.match(first.facts)
        self.hangs[op] += first.verdict.kind == "hang"
        seconds = _SECONDS_A_STEP * (1 + first.trial.case.size / _ELEMENTS_A_STEP)
        seconds = min(seconds, (self._deadline - monotonic()) * _SHARE_OF_A_BUDGET)

        def belongs(other: Outcome) -> bool:
            return self._known.match(other.facts) is rule and self._is_new(other.sighting())

        found = Reproduction(self._link, first, belongs, seconds)
        if self._has_time(op):
            with self._working_on(found):
                found.establish(history)
        return found

    def finish(self, found: Reproduction) -> OpenFinding:
        """Shrink a failure and find its cause. It may prove to be a fault that is on file."""
        op = found.first.trial.op
        with self._working_on(found):
            if self._has_time(op):
                found.shrink()
                why = explain(found, self._plans[op], self._is_new)
            else:
                why = unexplained(found, "the time for it ran out")
            new = self._write_up(found, why)
        self._link.restart()
        for old in self._faults:
            if is_same_fault(old, new):
                absorb(old, new, found.first)
                return old
        absorb(new, None, found.first)
        while any(old.finding.id == new.finding.id for old in self._faults):
            new.finding.id += "+"
        self._faults.append(new)
        return new

    def _has_time(self, op: str) -> bool:
        return self._spent[op] < _SECONDS_AN_OPERATOR and monotonic() < self._deadline

    @contextmanager
    def _working_on(self, found: Reproduction) -> Iterator[None]:
        started = monotonic()
        try:
            yield
        except KeyboardInterrupt:
            raise Interrupted(found) from None
        finally:
            self._spent[found.first.trial.op] += monotonic() - started

    def _is_new(self, sighting: Sighting) -> bool:
        outcome = sighting.symptom[0]
        return not any(
            fault.outcome in ("failed", outcome) and fault.covers(sighting.facts)
            for fault in self._faults
        )

    def _explains(self, fault: OpenFinding, outcome: Outcome, rule: Rule | None) -> bool:
        finding, facts = fault.finding, outcome.facts
        # A fault also shows on cases that can earn only an advisory, and is no new finding there.
        if fault.outcome not in ("failed", outcome.verdict.outcome) or finding.op != facts["op"]:
            return False
        if rule:  # an excused hang still needs its own cause, to keep its like from running
            is_new_hang = facts["kind"] == "hang" and not fault.covers(facts)
            return fault.rule is rule and finding.kind == facts["kind"] and not is_new_hang
        if fault.rule and "repeatable" not in fault.rule.conditions:
            return False
        if fault.covers(facts):
            return True
        repeatable = finding.features["repeatable"]
        if repeatable == "yes" or not fault.covers(facts | {"repeatable": repeatable}):
            return False
        # It blames luck or earlier cases, which must not hide a case that always fails by itself.
        if repeatable == "after other cases":
            self._link.restart()
        for _ in range(_RACE_RERUNS if repeatable == "sometimes" else 1):
            again = self._link.ask(outcome.trial, outcome.reply.variant or None).outcomes[0]
            if again.symptom != outcome.symptom:
                return True
        return False

    def _write_up(self, found: Reproduction, why: Explanation) -> OpenFinding:
        # Only now is it known whether the failure repeats, which a rule may ask.
        rule = self._known.match(found.first.facts | {"repeatable": found.repeatable})
        return write_up(found, why, rule, self._link.source(found.outcome))
