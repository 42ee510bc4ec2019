"""Find out what it takes to see a failure again, and shrink that."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Literal

from ..reference.case import Case
from ..reference.contract import problem
from . import edits
from .probe import Attempt, Probe
from .sender import Sender
from .shrink import Shrinker

Repeatable = Literal["yes", "sometimes", "after other cases"]
RERUNS = 50
_TRIES_FOR_A_RACE = 16
_RECENT = 16
# Shrinking must not make a case odd in a new way: it could slip to another fault.
_ODD = {
    "duplicates": "yes",
    "negative_index": "yes",
    "depth": "0",
    "index_rank": "0",
    "narrower": "yes",
    "longer": "yes",
}


class Reproduction:
    """The smallest known way to a failure: `attempt`, after `predecessors` in a fresh executor.

    `belongs` says whether another failure with the same symptom may stand in for this one.
    """

    def __init__(
        self, sender: Sender, first: Attempt, belongs: Callable[[Attempt], bool], seconds: float
    ) -> None:
        self.attempt = self._first = first
        self.predecessors: list[Case] = []
        self.repeatable: Repeatable = "yes"
        self.wrong_runs = self.runs = 0
        self.cut_short = False
        self._sender, self._belongs, self._seconds = sender, belongs, seconds
        self._variant = first.reply.variant or None
        self._isolate = False  # whether each try needs a fresh executor
        self.allow(1)

    def allow(self, share: float) -> None:
        """Give the next step a share of the time budget."""
        self._deadline = monotonic() + self._seconds * share

    @property
    def first_features(self) -> dict[str, str]:
        """Those of the failure as it was first seen, and whether it repeats."""
        return self._first.features | {"repeatable": self.repeatable}

    @property
    def has_time(self) -> bool:
        return monotonic() < self._deadline

    def establish(self, history: Sequence[Case]) -> None:
        """Tell a plain failure from a race, and from one that needs cases before it."""
        self._sender.restart()
        self._measure(3)
        if not self.wrong_runs:
            self._find_predecessors(history)

    def shrink(self) -> None:
        if self.attempt.probe.is_fixed or (self.repeatable == "sometimes" and not self.wrong_runs):
            return
        first, before = self.attempt, self.predecessors
        self._shrink()
        if self.repeatable == "yes" and not self._confirmed():
            # Something left by an earlier try, or mere slowness, passed for the failure.
            self.attempt, self.predecessors, self._isolate = first, before, True
            if first.verdict.kind != "hang":
                self._shrink()
        if self.repeatable != "after other cases" and self.attempt is not first:
            self._measure(5 if self.repeatable == "yes" else RERUNS)

    def run(self, probe: Probe, *, every_variant: bool = False) -> list[Attempt]:
        """Run a probe the way that this failure needs."""
        if self._isolate:
            self._sender.restart(self.predecessors)
        with self._impatient():
            return self._sender.run(probe, None if every_variant else self._variant)

    def matches(self, attempt: Attempt) -> bool:
        return attempt.symptom == self.attempt.symptom

    def _fails(self, probe: Probe) -> Attempt | None:
        """A race must show twice, or shrinking would leave it too rare to reproduce."""
        tries, needed = (_TRIES_FOR_A_RACE, 2) if self.repeatable == "sometimes" else (1, 1)
        for _ in range(tries):
            attempt = self.run(probe)[0]
            needed -= self.matches(attempt)
            if not needed:
                return attempt if self._belongs(attempt) else None
        return None

    def _measure(self, runs: int) -> None:
        """Count how often it fails; over many more runs, once one has passed."""
        self.allow(0.3)
        self.wrong_runs = self.runs = 0
        while self.runs < runs and (self.has_time or not self.runs):
            self.runs += 1
            if self.matches(self.run(self.attempt.probe)[0]):
                self.wrong_runs += 1
            else:
                self.repeatable, runs = "sometimes", RERUNS

    def _confirmed(self) -> bool:
        """Whether it fails in a fresh executor, at the user's own timeout."""
        self._sender.restart()
        tries = 1 if self.attempt.verdict.kind == "hang" else _TRIES_FOR_A_RACE
        probe = self.attempt.probe
        return any(self.matches(self._sender.run(probe, self._variant)[0]) for _ in range(tries))

    @contextmanager
    def _impatient(self) -> Iterator[None]:
        """While a hang is being narrowed down, waiting out the full timeout would cost minutes."""
        sender, timeout = self._sender, self._sender.timeout
        if self.attempt.verdict.kind == "hang":
            sender.timeout = min(timeout, max(0.25, 5 * sender.longest_wait))
        try:
            yield
        finally:
            sender.timeout = timeout

    def _find_predecessors(self, history: Sequence[Case]) -> None:
        self.allow(1)
        self.repeatable, self._isolate = "after other cases", True
        case = self.attempt.probe.sent
        alike = [c for c in history if c.op == case.op and c.data.shape == case.data.shape]
        for guess in (history[-_RECENT:], alike[:_RECENT], history):
            if guess and self._fails_after(guess) and self._fails_after(guess):
                self._drop_predecessors()
                return
        self.repeatable, self._isolate, self.predecessors = "sometimes", False, []

    def _fails_after(self, cases: Sequence[Case]) -> bool:
        old, self.predecessors = self.predecessors, list(cases)
        attempt = self._fails(self.attempt.probe)
        self.attempt, self.predecessors = (
            attempt or self.attempt,
            self.predecessors if attempt else old,
        )
        return attempt is not None

    def _drop_predecessors(self) -> None:
        step = len(self.predecessors)
        while step > 1:
            step, start = -(-step // 2), 0
            while start < len(self.predecessors) > 1 and self.has_time:
                rest = self.predecessors[:start] + self.predecessors[start + step :]
                if not (rest and self._fails_after(rest)):
                    start += step

    def _shrink(self) -> None:
        self.allow(1)
        last = len(self.predecessors)
        groups = [[last]]
        if self.predecessors and not any(map(problem, self.predecessors)):
            # Twins often fail only while they stay alike, so first they are edited together.
            groups = [list(range(last + 1)), *([at] for at in reversed(range(last + 1)))]
        for group in groups:
            case = [*self.predecessors, self.attempt.probe.case][group[-1]]
            shrinker = Shrinker(case, lambda edit, group=group: self._try(edit, group))
            # A race shows best on the exact sums that it was drawn with.
            with suppress(OutOfTime):
                shrinker.run(values=self.repeatable != "sometimes")

    def _try(self, edit: edits.Edit, group: list[int]) -> Case | None:
        if not self.has_time:
            self.cut_short = True
            raise OutOfTime
        cases = [*self.predecessors, self.attempt.probe.case]
        for at in group:
            if not (edited := edits.apply(edit, cases[at])):
                return None
            cases[at] = edited
        probe = self._probe(cases[-1])
        if probe is None:
            return None
        old, self.predecessors = self.predecessors, cases[:-1]
        if attempt := self._fails(probe):
            self.attempt = attempt
            return cases[group[-1]]
        self.predecessors = old
        return None

    def _probe(self, case: Case) -> Probe | None:
        """A probe of an edited case, unless the edit made it another kind of case."""
        old = self.attempt.probe
        new = old.with_case(case)
        if any(
            new.features.get(name) == odd != old.features.get(name) for name, odd in _ODD.items()
        ):
            return None
        if old.corrupt:
            try:
                return new if _gist(new.problem) == _gist(old.problem) else None
            except (LookupError, ValueError):
                return None
        return new


class OutOfTime(Exception):
    """Ends a search whose budget is spent."""


def _gist(message: str | None) -> str:
    """Why a case is invalid, without the figures."""
    return "".join(filter(str.isalpha, message or ""))
