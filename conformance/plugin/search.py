"""Drives a `@given` test, so that one fault does not end the search for others.

Hypothesis stops at the first failure. Once that is shrunk and explained, the test starts again with
the examples that it has left, and failures with a known cause no longer stop it.
"""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import pytest
from hypothesis import HealthCheck, Phase, event, given, seed, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from ..diagnose.group import Interrupted
from ..diagnose.reproduce import Reproduction
from ..generate.plan import weighted
from ..run.link import Answer
from ..run.outcome import Outcome
from ..run.trial import Trial
from .suite import Suite

T = TypeVar("T")
# A profile that leaves `max_examples` at this leaves the number to the effort.
_HYPOTHESIS_DEFAULT = 100
# Hypothesis remembers every example of a round.
_MOST_EXAMPLES_A_ROUND = 10_000
_NOT_THE_USERS_TO_MEND = (
    HealthCheck.too_slow,
    HealthCheck.filter_too_much,
    HealthCheck.data_too_large,
)


class NewFault(AssertionError):
    """A failure that no finding explains yet, for Hypothesis to shrink."""


class _Leave(KeyboardInterrupt):
    """Ends a round at once. Hypothesis would take any other exception for a failure to shrink."""


class Search:
    def __init__(self, suite: Suite, examples: int) -> None:
        self._suite, self._left = suite, examples
        self.op = suite.plan.subject.name
        self._strategies: dict[Any, st.SearchStrategy[Any]] = {}
        self._first: tuple[Answer, Reproduction] | None = None
        # While Hypothesis shrinks: what came of each case, so that none looks flaky to it.
        self._tried: dict[bytes, Outcome | None] = {}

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
        if not self._first:
            if not self._suite.has_time:
                raise _Leave
            self._left -= 1
        for trial in trials:
            try:
                outcome = self._smaller(trial, self._first[1]) if self._first else self._new(trial)
            except Exception as error:
                raise _Leave from error
            if outcome:
                raise NewFault(outcome.verdict.summary)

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
            self._round(item, examples, phases)
            statistics.keep()
            if self._first:
                self._file(*self._first)
            else:  # Hypothesis may have run out of new examples
                self._left = min(self._left, goal)
            # Replayed now, a saved example would pass, and Hypothesis would forget it.
            phases = [phase for phase in phases if phase is not Phase.reuse]
        self._suite.conclude()

    def _round(self, item: pytest.Function, examples: int, phases: Sequence[Phase]) -> None:
        __tracebackhide__ = True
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
        try:
            with suppress(NewFault):
                # `seed` switches the database off, so `settings` comes after it.
                own(seed(number)(given(data=st.data())(test)))()
        except _Leave as leave:
            if leave.__cause__:
                raise leave.__cause__ from None
        except KeyboardInterrupt:
            if self._first:
                raise Interrupted(self._first[1]) from None
            raise

    def _new(self, trial: Trial) -> Outcome | None:
        """Run a trial and count it, unless it shows a new fault that Hypothesis can shrink."""
        suite, findings = self._suite, self._suite.shared.findings
        admitted = suite.has_time and suite.admitted(trial)
        if not admitted:
            return None
        answer = suite.shared.link.ask(admitted)
        worst = answer.worst if answer.outcomes else None
        event("outcome", worst.verdict.outcome if worst else "no verdict")
        if worst is None or not worst.is_bad:
            suite.record(answer)
        elif explained := findings.explaining(worst):
            suite.record(answer, explained)
        elif (found := findings.begin(worst, answer.before)).repeatable != "yes" or found.is_hang:
            self._file(answer, found)
        else:
            found.allow(0.3)
            self._first, self._tried = (answer, found), {_key(trial): worst}
            return worst
        return None

    def _smaller(self, trial: Trial, found: Reproduction) -> Outcome | None:
        if (key := _key(trial)) not in self._tried:
            fails = found.has_time and found.is_alike(trial) and found.offer(trial)
            self._tried[key] = found.outcome if fails else None
        # The last failure that Hypothesis runs is its smallest.
        found.outcome = self._tried[key] or found.outcome
        return self._tried[key]

    def _file(self, answer: Answer, found: Reproduction) -> None:
        self._first, self._tried = None, {}
        self._suite.record_begun(answer, found)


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


def _key(trial: Trial) -> bytes:
    """Equal for equal cases."""
    feeds = (numpy_helper.from_array(tensor) for tensor in trial.sent.feeds().values())
    return b"".join(each.SerializeToString() for each in (trial.model, *feeds))
