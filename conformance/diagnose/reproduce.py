"""Find out what it takes to see a failure again, and shrink that."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Literal

from ...reference.case import Case
from ...reference.contract import problem
from ...reference.oracle import OracleError
from ..generate import edits
from ..generate.features import Edit
from ..run.link import Link
from ..run.outcome import Outcome, Sighting, forbidding
from ..run.trial import Trial
from .needs import with_needs
from .shrink import Shrinker

Repeatable = Literal["yes", "sometimes", "after other cases"]
RERUNS = 50
_TRIES_FOR_A_RACE = 16
_RECENT = 16
# Each run buys a moment more, so that a busy machine learns as much of a fast executor.
_MOST_CREDIT, _RUNS_A_STEP = 0.02, 200


class OutOfTime(Exception):
    """Ends a step whose time is spent."""


class Reproduction:
    """The smallest known way to a failure: `outcome`, after `predecessors` in a fresh executor.

    `belongs` says whether another failure with the same symptom may stand in for this one.
    """

    def __init__(
        self, link: Link, first: Outcome, belongs: Callable[[Outcome], bool], seconds: float
    ) -> None:
        self.outcome = self.first = first
        self.predecessors: list[Case] = []
        self.repeatable: Repeatable = "yes"
        self.wrong_runs = self.runs = 0
        self.cut_short = False
        # What the shrinker tried, which is evidence for the cause too.
        self.tried: list[Sighting] = []
        # Failures of other kinds that the tries came upon: the smallest with each message.
        self.leads: dict[tuple[str, str], Outcome] = {}
        self._link, self._belongs, self.seconds = link, belongs, seconds
        self._variant = first.reply.variant or None
        self._isolate = False  # whether each try needs a fresh executor
        self.allow(1)

    def allow(self, share: float) -> None:
        """Give the next step a share of a step's seconds."""
        self._deadline = monotonic() + self.seconds * share

    @property
    def has_time(self) -> bool:
        return monotonic() < self._deadline

    @property
    def is_hang(self) -> bool:
        return self.first.verdict.kind == "hang"

    def establish(self, history: Sequence[Case]) -> None:
        """Tell a plain failure from a race, and from one that needs cases before it."""
        self._link.restart()
        self._measure(3)
        if not self.wrong_runs:
            self._find_predecessors(history)

    def shrink(self) -> None:
        is_lost = self.repeatable == "sometimes" and not self.wrong_runs
        if is_lost or not self.outcome.trial.is_editable:
            return
        before = self.predecessors
        self._shrink()
        if self.repeatable == "yes" and not self._confirm():
            # Something left by an earlier try, or mere slowness, passed for the failure.
            self.outcome, self.predecessors, self._isolate = self.first, before, True
            self.tried.clear()
            if not self.is_hang:
                self._shrink()
        if self.repeatable != "after other cases" and self.outcome is not self.first:
            self._measure(5 if self.repeatable == "yes" else RERUNS)

    def run(self, trial: Trial, *, every_variant: bool = False) -> Sequence[Outcome]:
        """Run a trial the way that this failure needs."""
        self._deadline += min(_MOST_CREDIT, self.seconds / _RUNS_A_STEP)
        if self._isolate:
            self._link.restart(self.predecessors)
        # While a hang is being narrowed down, waiting out the full timeout would cost minutes.
        variant = None if every_variant else self._variant
        answer = self._link.ask(trial, variant, impatient=self.is_hang)
        if answer.oracle_error:
            raise OracleError(answer.oracle_error)
        self._keep_lead(answer.worst)
        return answer.outcomes

    def sighting(self, outcome: Outcome) -> Sighting:
        """With its needs, unless luck or earlier cases would blur them."""
        is_steady = self.repeatable == "yes" and not self._isolate
        return with_needs(self._link, outcome) if is_steady else outcome.sighting()

    def matches(self, outcome: Outcome) -> bool:
        return outcome.symptom == self.first.symptom

    def offer(self, trial: Trial) -> bool:
        """Take a trial as the new witness if it shows this failure."""
        outcome = self._fails(trial)
        self.outcome = outcome or self.outcome
        return outcome is not None

    def _keep_lead(self, other: Outcome) -> None:
        if other.verdict.outcome == "failed" and not self.matches(other) and not self.is_hang:
            sign = other.verdict.kind, other.facts.get("message", "")
            smallest = self.leads.setdefault(sign, other)
            if other.trial.size < smallest.trial.size:
                self.leads[sign] = other

    def _fails(self, trial: Trial) -> Outcome | None:
        """A race must show twice, or shrinking would leave it too rare to reproduce."""
        tries, needed = (_TRIES_FOR_A_RACE, 2) if self.repeatable == "sometimes" else (1, 1)
        for _ in range(tries):
            outcome = self.run(trial)[0]
            if self.repeatable == "yes":
                self.tried.append(self.sighting(outcome))
            needed -= self.matches(outcome)
            if not needed:
                return outcome if self._belongs(outcome) else None
        return None

    def _measure(self, runs: int) -> None:
        """Count how often it fails; over many more runs, once one has passed."""
        self.allow(0.3)
        self.wrong_runs = self.runs = 0
        while self.runs < runs and (self.has_time or not self.runs):
            self.runs += 1
            if self.matches(self.run(self.outcome.trial)[0]):
                self.wrong_runs += 1
            else:
                self.repeatable, runs = "sometimes", RERUNS

    def _confirm(self) -> bool:
        """Whether it fails in a fresh executor, at the user's own timeout, which a hang quotes."""
        self._link.restart()
        for _ in range(1 if self.is_hang else _TRIES_FOR_A_RACE):
            outcome = self._link.ask(self.outcome.trial, self._variant).outcomes[0]
            if self.matches(outcome):
                self.outcome = outcome
                return True
        return False

    def _find_predecessors(self, history: Sequence[Case]) -> None:
        self.allow(1)
        self.repeatable, self._isolate = "after other cases", True
        case = self.outcome.trial.sent
        alike = [each for each in history if _outline(each) == _outline(case)]
        for guess in (history[-_RECENT:], alike[:_RECENT], history):
            if guess and self._fails_after(guess) and self._fails_after(guess):
                self._drop_predecessors()
                return
        self.repeatable, self._isolate, self.predecessors = "sometimes", False, []

    def _fails_after(self, cases: Sequence[Case], trial: Trial | None = None) -> bool:
        old, self.predecessors = self.predecessors, list(cases)
        if self.offer(trial or self.outcome.trial):
            return True
        self.predecessors = old
        return False

    def _drop_predecessors(self) -> None:
        step = len(self.predecessors)
        while step > 1:
            step, start = (step + 1) // 2, 0
            while start < len(self.predecessors) and len(self.predecessors) > 1 and self.has_time:
                rest = self.predecessors[:start] + self.predecessors[start + step :]
                if not (rest and self._fails_after(rest)):
                    start += step

    def _shrink(self) -> None:
        self.allow(1)
        last = len(self.predecessors)
        groups = [[last]]
        if self.predecessors and all(c.is_single and not problem(c) for c in self.predecessors):
            # Twins often fail only while they stay alike, so first they are edited together.
            groups = [list(range(last + 1)), *([at] for at in reversed(range(last + 1)))]
        for group in groups:
            case = [*self.predecessors, self.outcome.trial.case][group[-1]]
            shrinker = Shrinker(case, lambda edit, group=group: self._try(edit, group))
            # A race shows best on the exact sums that it was drawn with.
            with suppress(OutOfTime):
                shrinker.run(values=self.repeatable != "sometimes")

    def _try(self, edit: Edit, group: list[int]) -> Case | None:
        if not self.has_time:
            self.cut_short = True
            raise OutOfTime
        cases = [*self.predecessors, self.outcome.trial.case]
        for at in group:
            if not (edited := edits.apply(edit, cases[at])):
                return None
            cases[at] = edited
        trial = self.outcome.trial.with_case(cases[-1])
        if self.is_alike(trial) and self._fails_after(cases[:-1], trial):
            return cases[group[-1]]
        return None

    def is_alike(self, new: Trial) -> bool:
        """Whether a trial is the witness's kind of case, or could slip to another fault."""
        old = self.outcome.trial
        for feature in old.subject.features:
            if feature.odd and feature.measure:
                value = feature.measure(new.case)
                if value in feature.odd and value != feature.measure(old.case):
                    return False
        # Any other failure would turn into an advisory there.
        may_slip = self.first.verdict.kind in ("crash", "hang") and not new.invalid
        if may_slip and forbidding(new) and not forbidding(old):
            return False
        try:
            return new.broken_rule == old.broken_rule
        except (LookupError, ValueError):  # the corruption no longer fits
            return False


def _outline(case: Case) -> object:
    return case.nodes[-1].op, [tensor.shape for tensor in case.tensors.values()][:1]
