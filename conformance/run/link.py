"""The link to an executor: it sends trials, and remembers what ran since the executor started."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from time import monotonic

from ...executors.runner import Reply, Runner
from ...reference.case import Case
from ...reference.oracle import OracleError
from .limits import outside_limits
from .outcome import Outcome, assess
from .trial import Trial

# A case gets the timeout once more for every so many input elements.
_ELEMENTS_PER_TIMEOUT = 2**21
_MOST_REMEMBERED_CASES, _MOST_REMEMBERED_ELEMENTS = 2048, 2**21
# The executor has so many small cases to go on with while the next are drawn and the last judged.
_QUEUED = 2
# A larger case has the executor to itself, and only the next one is drawn while it runs.
_LARGEST_QUEUED = 2**20
# A huge case sets the peak of memory. Nothing is drawn beside it, and it gets a fresh executor in
# place of one that has answered so many cases: a driver keeps memory for all that it has compiled.
_HUGE, _MOST_ANSWERED_BEFORE_HUGE = 2**25, 10_000
_LEAST_PATIENCE = 0.25


@dataclass(frozen=True)
class Answer:
    trial: Trial
    outcomes: Sequence[Outcome]  # one for each kernel variant; none if the oracle failed
    before: Sequence[Case] = ()  # for a bad one: what the executor had run by then
    oracle_error: str = ""

    @property
    def worst(self) -> Outcome:
        return max(self.outcomes, key=lambda each: (each.verdict.outcome == "failed", each.is_bad))

    @property
    def is_declined(self) -> bool:
        return {each.verdict.outcome for each in self.outcomes} == {"unsupported"}


class Link:
    def __init__(self, runner: Runner, timeout: float) -> None:
        self.runner, self._timeout = runner, timeout
        self._sent: deque[Trial] = deque()
        self._answered: deque[Answer] = deque()
        self._history: deque[Case] = deque()
        self._elements = 0
        self._since_start = 0  # cases answered
        self._longest_wait = 0.0  # for a small case: a guide to what counts as a hang

    def stream(self, trials: Iterable[Trial]) -> Iterator[Answer]:
        """Answer trials in order. The consumer may use the link between two answers."""
        with self.queue():
            for trial in trials:
                for _ in range(trial.repeats):
                    is_large = max(each.size for each in (trial, *self._sent)) > _LARGEST_QUEUED
                    yield from self.answers(0 if is_large else _QUEUED)
                    if trial.size > _HUGE and self._since_start > _MOST_ANSWERED_BEFORE_HUGE:
                        self.restart()
                    self.submit(trial)
                    if trial.size > _LARGEST_QUEUED:
                        _ask_the_oracle(trial)
                    if trial.size > _HUGE:
                        yield from self.answers()
            yield from self.answers()

    @contextmanager
    def queue(self) -> Iterator[None]:
        """For a turn of `submit` and `answers`, which leaves nothing to pass for the next one's."""
        try:
            yield
        finally:
            if self._sent:
                self.runner.restart()
            self._sent.clear()
            self._answered.clear()

    def ask(
        self,
        trial: Trial,
        variant: str | None = None,
        *,
        impatient: bool = False,
        without: Sequence[str] = (),
    ) -> Answer:
        """Answer one trial, `without` some passes. If it may hang, `impatient` waits far less."""
        self._set_aside()
        self.submit(trial, variant, impatient, without)
        _ask_the_oracle(trial)
        return self._receive()

    def source(self, outcome: Outcome) -> str:
        """The code that a kernel variant ran."""
        trial, variant = outcome.trial, outcome.reply.variant
        if not variant:
            return ""
        self._set_aside()
        return self.runner.source(trial.model.SerializeToString(), trial.sent.feeds(), variant)

    def restart(self, then: Sequence[Case] = ()) -> None:
        """Start afresh, and run some cases only for the state that they leave."""
        self._set_aside()
        self.runner.restart()
        self._forget()
        for case in then:
            self.submit(Trial(case))
            self._replies(self._sent.popleft())
            self._remember(case)

    def answers(self, leaving: int = 0) -> Iterator[Answer]:
        """Answer what was submitted, in order, up to the last so many."""
        while self._answered or len(self._sent) > leaving:
            yield self._answered.popleft() if self._answered else self._receive()

    def _set_aside(self) -> None:
        """Collect what a stream has under way, to have the executor to ourselves."""
        while self._sent:
            self._answered.append(self._receive())

    def submit(
        self,
        trial: Trial,
        variant: str | None = None,
        impatient: bool = False,
        without: Sequence[str] = (),
    ) -> None:
        self._sent.append(trial)
        if outside_limits(self.runner.description, trial.case):
            return
        timeout = self._timeout
        if impatient or trial.may_hang:
            timeout = min(timeout, max(_LEAST_PATIENCE, 5 * self._longest_wait))
        timeout *= 1 + trial.size // _ELEMENTS_PER_TIMEOUT
        feed_sets = [dict(feeds) for feeds in trial.sent.feed_sets]
        self.runner.submit(trial.model.SerializeToString(), feed_sets, variant, timeout, without)

    def _replies(self, trial: Trial) -> list[Reply]:
        if reason := outside_limits(self.runner.description, trial.case):
            return [Reply("unsupported", message=reason)]
        return self.runner.receive()

    def _receive(self) -> Answer:
        started = monotonic()
        replies = self._replies(self._sent[0])
        waited, trial = monotonic() - started, self._sent.popleft()
        self._since_start += 1
        try:
            outcomes = assess(trial, replies)
            before = list(self._history) if any(each.is_bad for each in outcomes) else ()
            answer = Answer(trial, outcomes, before)
        except OracleError as error:
            answer = Answer(trial, (), oracle_error=str(error))
        if replies[-1].status in ("crash", "hang"):
            self._forget()
        elif trial.size <= _MOST_REMEMBERED_ELEMENTS:
            self._longest_wait = max(self._longest_wait, waited)
            self._remember(trial.sent)
        return answer

    def _remember(self, case: Case) -> None:
        self._history.append(case)
        self._elements += case.size
        while (
            len(self._history) > _MOST_REMEMBERED_CASES
            or self._elements > _MOST_REMEMBERED_ELEMENTS
        ):
            self._elements -= self._history.popleft().size

    def _forget(self) -> None:
        self._history.clear()
        self._elements = self._since_start = 0


def _ask_the_oracle(trial: Trial) -> None:
    """Do what judging will need while the executor is busy."""
    if not trial.problem:
        with suppress(OracleError):  # met again when the answer is judged
            _ = trial.expectation
    _ = trial.bins
