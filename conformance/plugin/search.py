"""Drives a `@given` test, so that one fault does not end the search for others.

Hypothesis stops at the first failure. Once that is shrunk and explained, the test starts another
round with the examples that it has left, and failures with a known cause no longer stop it.

An example is judged only after the next is drawn, so that the executor works meanwhile. If it shows
a new fault, the round starts again from its seed, runs nothing, and fails at that example.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import pytest
from hypothesis import HealthCheck, Phase, event, given, seed, settings
from hypothesis import strategies as st

from ...reports.model import GRAPHS
from ..diagnose.group import Interrupted
from ..diagnose.reproduce import Reproduction
from ..generate.plan import weighted
from ..run.link import Answer
from ..run.outcome import Outcome
from ..run.record import digest
from ..run.trial import Trial
from .suite import Suite

T = TypeVar("T")
# A profile that leaves `max_examples` at this leaves the number to the effort.
_HYPOTHESIS_DEFAULT = 100
# Hypothesis remembers every example of a round.
_MOST_EXAMPLES_A_ROUND = 10_000
# A round's first examples are judged at once. Most faults show among them, and so do the examples
# from the database, which Hypothesis forgets unless they fail.
_JUDGED_AT_ONCE = 20
_NOT_THE_USERS_TO_MEND = (
    HealthCheck.too_slow,
    HealthCheck.filter_too_much,
    HealthCheck.data_too_large,
)


class NewFault(AssertionError):
    """A failure that no finding explains yet, for Hypothesis to shrink."""


class _Leave(KeyboardInterrupt):
    """Ends a round at once. Hypothesis would take any other exception for a failure to shrink."""


class _Fault:
    """A new fault, while Hypothesis shrinks it."""

    def __init__(self, answer: Answer, found: Reproduction, drawn: int) -> None:
        self.answer, self.found = answer, found
        self.drawn = drawn  # how many examples its round had drawn by then
        self.is_raised = False
        # What came of each case, so that none looks flaky to Hypothesis.
        self._tried: dict[str, Outcome | None] = {_key(answer.trial): answer.worst}

    def check(self, trial: Trial) -> Outcome | None:
        """The outcome of a trial that shows this fault. None is run until the first is met."""
        found, key = self.found, _key(trial)
        if self.is_raised and key not in self._tried:
            fails = found.has_time and found.is_alike(trial) and found.offer(trial)
            self._tried[key] = found.outcome if fails else None
        if outcome := self._tried.get(key):
            found.outcome = outcome  # the last failure that Hypothesis runs is its smallest
            if not self.is_raised:
                self.is_raised = True
                found.allow(0.3)
        return outcome


class Search:
    def __init__(self, suite: Suite, examples: int) -> None:
        self._suite, self._left = suite, examples
        self.plan, self.op = suite.plan, suite.plan.name
        self._strategies: dict[Any, st.SearchStrategy[Any]] = {}
        self._drawn = 0  # in this round
        self._seen: set[str] = set()
        self._fault: _Fault | None = None

    def strategy(self, make: Callable[..., st.SearchStrategy[T]]) -> st.SearchStrategy[T]:
        """One of the public strategies, for this operator and within the run's filters."""
        if make not in self._strategies:
            plan = self._suite.plan
            dtypes = weighted(plan.dtypes)
            self._strategies[make] = make(self.op, dtype=dtypes, max_opset=plan.max_opset)
        return self._strategies[make]

    def check(self, *trials: Trial) -> None:
        """Run trials in a row, and raise `NewFault` if one shows a new fault."""
        __tracebackhide__ = True
        self._drawn += 1
        try:
            if not self._fault:
                self._send(trials)
            if not (fault := self._fault):
                return
            outcome = next(filter(None, map(fault.check, trials)), None)
        except Exception as error:
            raise _Leave from error
        if outcome:
            raise NewFault(outcome.verdict.summary)
        if not fault.is_raised and self._drawn >= fault.drawn:
            raise _Leave

    def drive(self, item: pytest.Function) -> None:
        """Run the body of a `@given(data=st.data())` test until its examples are used up."""
        __tracebackhide__ = True
        profile = settings()
        if profile.max_examples != _HYPOTHESIS_DEFAULT:
            self._left = profile.max_examples
        phases = [phase for phase in profile.phases if phase is not Phase.explain]
        statistics = _Statistics(item)
        while self._left > 0 and self._suite.has_time and {Phase.reuse, Phase.generate} & {*phases}:
            examples = min(self._left, _MOST_EXAMPLES_A_ROUND)
            goal = self._left - examples
            with self._suite.shared.link.queue():
                has_found = self._round(self._as_given(item, examples, phases))
            statistics.keep()
            if not has_found:  # Hypothesis may have run out of new examples
                self._left = min(self._left, goal)
            # Replayed now, a saved example would pass, and Hypothesis would forget it.
            phases = [phase for phase in phases if phase is not Phase.reuse]
        self._suite.conclude()

    def _as_given(
        self, item: pytest.Function, examples: int, phases: Sequence[Phase]
    ) -> Callable[[], None]:
        body = item.function.hypothesis.inner_test

        def test(data: st.DataObject) -> None:
            body(search=self, op=self.op, data=data)

        # By its name, each operator has its own examples in the database.
        test.__name__ = f"{item.originalname}_{self.op}"
        own = settings(
            max_examples=examples,
            phases=phases,
            database=settings().database,
            derandomize=False,
            report_multiple_bugs=False,
            deadline=None,  # --case-timeout is the limit
            suppress_health_check=_NOT_THE_USERS_TO_MEND,
        )
        number = zlib.crc32(f"{self._suite.shared.settings.seed} {item.name} {self._left}".encode())
        # `seed` switches the database off, so `settings` comes after it.
        return own(seed(number)(given(data=st.data())(test)))

    def _round(self, test: Callable[[], None]) -> bool:
        """Search up to the first new fault, and file that. Return whether there was one."""
        __tracebackhide__ = True
        suite, link = self._suite, self._suite.shared.link
        self._call(test)
        if not self._fault:
            self._judge(link.answers())
        if self._fault and not self._fault.is_raised:
            self._call(test)
        fault, self._fault = self._fault, None
        if fault:
            suite.record_begun(fault.answer, fault.found)
        for answer in link.answers():
            suite.record(answer)
        return fault is not None

    def _call(self, test: Callable[[], None]) -> None:
        __tracebackhide__ = True
        self._drawn, self._seen = 0, set()
        try:
            with suppress(NewFault):
                test()
        except _Leave as leave:
            if leave.__cause__:
                raise leave.__cause__ from None
        except KeyboardInterrupt:
            if self._fault:
                raise Interrupted(self._fault.found) from None
            raise

    def _send(self, trials: Sequence[Trial]) -> None:
        suite, link = self._suite, self._suite.shared.link
        if not suite.has_time:
            raise _Leave
        self._left -= 1
        # Many of Hypothesis's examples differ only in a choice that their case does not use.
        if (key := _key(*trials)) in self._seen:
            event("the same as an earlier example, so not run")
            return
        self._seen.add(key)
        for trial in filter(None, map(suite.admitted, trials)):
            link.submit(trial)
        self._judge(link.answers(leaving=0 if self._drawn <= _JUDGED_AT_ONCE else 1))

    def _judge(self, answers: Iterable[Answer]) -> None:
        """Count answers, up to one that shows a new fault which Hypothesis can shrink."""
        suite, findings = self._suite, self._suite.shared.findings
        for answer in answers:
            worst = answer.worst if answer.outcomes else None
            # A graph is shrunk by cutting nodes out, which no choice of Hypothesis's stands for.
            if worst is None or not worst.is_bad or self.op == GRAPHS:
                suite.record(answer)
            elif explained := findings.explaining(worst):
                suite.record(answer, explained)
            elif (
                found := findings.begin(worst, answer.before)
            ).repeatable != "yes" or found.is_hang:
                suite.record_begun(answer, found)
            else:
                self._fault = _Fault(answer, found, self._drawn)
                return


class _Statistics:
    """Hypothesis's plug-in shows only a test's last round, which would hide those with a fault.

    It has no public way to show more. This is the reason for its upper bound in pyproject.toml.
    """

    def __init__(self, item: pytest.Item) -> None:
        self._attributes, self._shown = vars(item), ""

    def keep(self) -> None:
        latest = self._attributes.get("hypothesis_statistics", "")
        if latest != self._shown:
            self._shown = f"{self._shown}\n\n{latest}".strip()
            self._attributes["hypothesis_statistics"] = self._shown


def _key(*trials: Trial) -> str:
    """Equal for equal cases."""
    return digest(trial.sent for trial in trials)
