"""Drives a `@given` test, so that one fault does not end the search for others.

Hypothesis stops at the first failure. Once that is shrunk and explained, the test starts again with
the examples that it has left, and failures with a known cause no longer stop it.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, event, given, seed, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from ..diagnose.reproduce import Reproduction
from ..generate.plan import weighted
from ..run.link import Answer
from ..run.outcome import Outcome
from ..run.trial import Trial
from .suite import Suite

T = TypeVar("T")
# Under a time budget, Hypothesis gets so many examples at a time, since it cannot be stopped.
_EXAMPLES_ON_A_BUDGET = 100


class NewFault(AssertionError):
    """A failure that no finding explains yet, for Hypothesis to shrink."""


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
        self._left -= 0 if self._first else 1
        for trial in trials:
            if outcome := self._smaller(trial, self._first[1]) if self._first else self._new(trial):
                raise NewFault(outcome.verdict.summary)

    def drive(self, test: Callable[..., None], name: str, arguments: dict[str, Any]) -> None:
        """Run the body of a `@given(data=st.data())` test until its examples are used up."""
        __tracebackhide__ = True
        suite, option = self._suite, self._suite.shared.settings.option
        chosen = settings()  # the profile that is in force
        if chosen.max_examples != settings.get_profile("default").max_examples:
            self._left = chosen.max_examples
        phases = [phase for phase in chosen.phases if phase is not Phase.explain]
        while self._left > 0 and suite.has_time:
            examples = min(self._left, _EXAMPLES_ON_A_BUDGET) if option.time_budget else self._left
            own = settings(
                max_examples=examples,
                phases=phases,
                database=chosen.database,
                derandomize=False,
                report_multiple_bugs=False,
                deadline=None,  # --case-timeout is the limit
                suppress_health_check=[HealthCheck.too_slow],
            )
            number = zlib.crc32(f"{suite.shared.settings.seed} {name} {self._left}".encode())
            # `seed` switches the database off, so `settings` comes after it.
            run = own(seed(number)(given(data=st.data())(test.hypothesis.inner_test)))  # pyright: ignore
            goal = self._left - examples
            with suppress(NewFault):
                run(**arguments)
            if self._first:
                self._file(*self._first)
            else:
                self._left = min(self._left, goal)
            # Replayed now, a saved example would pass, and Hypothesis would forget it.
            phases = [phase for phase in phases if phase is not Phase.reuse]
        suite.conclude()

    def _new(self, trial: Trial) -> Outcome | None:
        """Run a trial and count it, unless it shows a new fault that Hypothesis can shrink."""
        suite, findings = self._suite, self._suite.shared.findings
        if not suite.has_time or not suite.admits(trial):
            return None
        answer = suite.shared.link.ask(trial)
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
        self._suite.record(answer, self._suite.shared.findings.finish(found))


def _key(trial: Trial) -> bytes:
    """Equal for equal cases."""
    feeds = (numpy_helper.from_array(tensor) for tensor in trial.sent.feeds().values())
    return b"".join(each.SerializeToString() for each in (trial.model, *feeds))
