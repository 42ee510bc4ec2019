"""The trials that a run would send: the suite's own test pages, run with no executor."""

from collections.abc import Callable, Collection, Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from types import ModuleType, SimpleNamespace
from typing import Any

from opconform.conformance import (
    test_graphs,
    test_invalid,
    test_search,
    test_sequences,
    test_sizes,
    test_small,
)
from opconform.conformance.graphs.plan import AnyPlan
from opconform.conformance.plugin.search import Search
from opconform.conformance.plugin.tester import STAGES
from opconform.conformance.run.trial import Trial
from opconform.reports.model import GRAPHS


def _tests(*pages: ModuleType) -> list[tuple[str, dict[str, Any], Any]]:
    """Each with its stage, and what its mark says that it draws."""
    return [
        (mark.args[0], mark.kwargs, test)
        for page in pages
        for test in vars(page).values()
        for mark in getattr(test, "pytestmark", ())
        if mark.name == "draws"
    ]


TESTS = _tests(test_invalid, test_search, test_sequences, test_sizes, test_small)
DRAWN = tuple(stage for stage in STAGES if any(stage == own for own, *_ in TESTS))


class _Enough(BaseException):
    """Hypothesis would shrink an `Exception`."""


class _Suite:
    has_time = True

    def __init__(self, plan: AnyPlan, seed: int, take: Callable[[Trial], bool]) -> None:
        self.plan, self._take = plan, take
        idle = SimpleNamespace(queue=nullcontext)
        self.shared = SimpleNamespace(settings=SimpleNamespace(seed=seed), link=idle)

    def run(self, trials: Iterable[Trial]) -> Iterable[Trial]:
        return trials

    def check(self, trials: Iterable[Trial]) -> None:
        if not all(map(self._take, trials)):
            raise _Enough

    def conclude(self) -> None:
        pass


class _Search(Search):
    def check(self, *trials: Trial) -> None:
        self._suite.check(trials)

    def _round(self, test: Callable[[], None]) -> bool:
        test()
        return False


def each_trial(
    plan: AnyPlan, seed: int, take: Callable[[Trial], bool], stages: Collection[str] = DRAWN
) -> None:
    """Hand over the drawn trials of some stages in a run's order, until `take` returns False."""
    suite = _Suite(plan, seed, take)
    tests = _tests(test_graphs) if plan.name == GRAPHS else TESTS
    with suppress(_Enough):
        for stage, draws, test in sorted(tests, key=lambda each: STAGES.index(each[0])):
            if stage in stages and "jobs" in draws:
                for job in draws["jobs"](plan):
                    test(suite, replace(job, seed=f"{seed} {test.__name__}"))
            elif stage in stages:
                search = _Search(suite, round(draws["share"] * plan.searched))
                name = f"{test.__name__}[{search.op}]"
                search.drive(SimpleNamespace(function=test, originalname=test.__name__, name=name))


def trials(plan: AnyPlan, seed: int, stages: Collection[str]) -> list[Trial]:
    found: list[Trial] = []
    each_trial(plan, seed, lambda trial: found.append(trial) is None, stages)
    return found
