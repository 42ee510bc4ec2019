"""The hooks of a process that runs tests: pytest's own, or each of xdist's workers."""

import gc
import traceback
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from random import Random
from time import monotonic

import pytest

from ...executors.protocol import Description
from ...executors.runner import Runner, StartError
from ...reports.bundle import Bundle
from ...reports.known import KnownFailures
from ...reports.model import GRAPHS
from ..diagnose.graphs import GraphFindings
from ..diagnose.group import Findings, Interrupted
from ..diagnose.regressions import Regressions
from ..diagnose.witnesses import KnownFaults
from ..generate.plan import Job
from ..graphs.plan import AnyPlan
from ..pieces.census import Census, notes_on
from ..pieces.engines import Refused
from ..pieces.selection import Selection
from ..run.link import Link
from .baseline import Guard, is_drawn_again
from .messages import Covered, Crashed, Note, Progress, Recognised, Started, Stopped, Tell
from .search import Search
from .settings import Settings
from .suite import Shared, Suite

# The order in which tests run. What small cases show is quick to shrink, and explains large ones.
STAGES = ("earlier", "small", "search", "stored", "sequences", "invalid", GRAPHS, "medium", "large")
OUT_OF_TIME = "the time budget is spent"
_PAGES = Path(__file__).resolve().parents[1]
_ENDLESS = 10**9


@dataclass(frozen=True)
class Inherited:
    """What every tester needs of the user's files. A worker may be on another machine."""

    known: KnownFailures
    # For each operator, the bundles in the report folder, by name.
    earlier: Mapping[str, Mapping[str, Bundle]]


@dataclass(frozen=True)
class _Part:
    """A test's place in the run."""

    op: str
    stage: int
    cost: float  # about how long it takes, beside a test of a dozen small cases
    is_repeat: bool = False  # of a test in the run that the known failures are from


class Tester:
    def __init__(
        self, settings: Settings, start: Callable[[], Runner], inherited: Inherited, tell: Tell
    ) -> None:
        self._settings, self._start, self._inherited, self._tell = settings, start, inherited, tell
        self._cost_left = 0.0
        self._guard = Guard(settings, inherited.known.worked)
        self._has_stopped = False

    @cached_property
    def _runner(self) -> Runner | StartError | None:
        try:
            return None if self._settings.option.collectonly else self._start()
        except StartError as error:
            return error

    @cached_property
    def _plans(self) -> dict[str, AnyPlan]:
        runner = self._runner
        executor = (
            runner.description if isinstance(runner, Runner) else Description("", graphs=True)
        )
        return self._settings.every_plan(executor)

    @cached_property
    def _shared(self) -> Shared:
        runner, settings = self._runner, self._settings
        assert isinstance(runner, Runner)
        link = Link(runner, settings.option.case_timeout)
        run, known = settings.run(runner.description), self._inherited.known
        faults = KnownFaults(link, known, self._guard.covers)
        findings = Findings(link, self._plans, faults, settings.deadline)
        filers = findings, GraphFindings(link, findings), Regressions(link, findings)
        return Shared(settings, run, link, known, *filers, self._tell)

    @cached_property
    def _selection(self) -> Selection:
        settings, executor = self._settings, self._shared.link.runner.description
        assert settings.survey
        filters = settings.ops, settings.dtypes, settings.max_opset
        return Selection(settings.survey, executor, *filters)

    @pytest.fixture
    def suite(self, request: pytest.FixtureRequest) -> Iterator[Suite]:
        part, deadline = _part(request.node), self._settings.deadline
        if self._has_stopped:
            pytest.skip("the run cannot go on")
        if monotonic() > deadline:
            self._tell(Progress(part.cost, is_out_of_time=True))
            pytest.skip(OUT_OF_TIME)
        if deadline < inf:
            workers = getattr(request.config, "workerinput", {}).get("workercount", 1)
            share = min(1, part.cost * workers / max(self._cost_left, part.cost))
            deadline = monotonic() + (deadline - monotonic()) * share
            self._cost_left -= part.cost * workers
        plan, worked = self._plans[part.op], self._inherited.known.worked.get(part.op)
        # An endless run would make an endless record, and earlier failures are no part of a plan.
        keeps_record = deadline == inf and part.stage > 0 and not part.is_repeat
        keeps_record &= not self._settings.survey
        suite = self._suite = Suite(self._shared, plan, deadline, keeps_record=keeps_record)
        yield suite
        suite.tell_results()
        is_recorded = keeps_record and worked and is_drawn_again(worked, plan, self._settings.seed)
        if is_recorded or part.is_repeat:
            self._tell(Recognised(part.op, suite.ledger.recognised))
        self._tell(Progress(part.cost, not suite.has_time))

    @pytest.fixture
    def search(self, request: pytest.FixtureRequest, suite: Suite) -> Search:
        share = request.node.get_closest_marker("draws").kwargs["share"]
        return Search(suite, _ENDLESS if self._is_endless else round(share * suite.plan.searched))

    @pytest.fixture
    def census(self, suite: Suite) -> Iterator[Census]:
        census = Census(self._selection)
        yield census
        self._tell(Covered(census.share()))

    @pytest.fixture
    def earlier(self, suite: Suite) -> Mapping[str, Bundle]:
        return self._inherited.earlier[suite.plan.name]

    def pytest_pycollect_makemodule(
        self, module_path: Path, parent: pytest.Collector
    ) -> pytest.Module | None:
        """Give tests the same ids wherever the package lies: xdist's workers must agree on them."""
        if module_path.resolve().parent != _PAGES:
            return None
        nodeid = f"conformance/{module_path.name}"
        return pytest.Module.from_parent(parent, path=module_path, nodeid=nodeid)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """A test with `jobs` runs for each job of each plan, and any other for each operator."""
        marker = metafunc.definition.get_closest_marker("draws")
        if marker is None:
            return
        draws, stage = marker.kwargs, STAGES.index(marker.args[0])
        parameters = []
        for op, plan in self._plans.items():
            if draws.get("of_model", False) != bool(self._settings.survey):
                continue
            if stage and (op == GRAPHS) != (STAGES[stage] == GRAPHS):
                continue
            cost = draws["share"] * plan.searched / 8 if "share" in draws else draws.get("cost", 1)
            mark = pytest.mark.part(_Part(op, stage, cost))
            if "jobs" in draws:
                test = metafunc.function.__name__
                jobs = [self._seeded(job, test) for job in draws["jobs"](plan)]
                parameters += [pytest.param(job, id=job.id, marks=mark) for job in jobs]
                again = pytest.mark.part(_Part(op, stage, cost, is_repeat=True))
                parameters += [
                    pytest.param(job, id=f"{job.id}-recorded", marks=again)
                    for job in self._guard.repeats(plan, STAGES[stage], test, draws["jobs"], jobs)
                ]
            elif draws.get("only_if", lambda *_: True)(self._inherited, op):
                parameters.append(pytest.param(op, id=op, marks=mark))
        metafunc.parametrize("job" if "jobs" in draws else "op", parameters)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        others = [item for item in items if not item.get_closest_marker("draws")]
        # A property with nothing to run on is left out, where pytest would show it as skipped.
        ours = [item for item in items if item.get_closest_marker("part")]
        ours.sort(key=lambda item: _part(item).stage)
        if shard := self._settings.option.shard:
            # Each shard has its own report folder, and so its own earlier failures.
            earlier = [item for item in ours if not _part(item).stage]
            ours = earlier + ours[len(earlier) :][shard[0] - 1 :: shard[1]]
        if self._settings.option.time_budget:
            ours = _breadth_first(ours)
        items[:] = ours + others
        self._cost_left = sum(_part(item).cost for item in ours)
        if isinstance(self._runner, StartError):
            self._stop(self._runner)
            del items[1:]
        elif self._runner:
            self._tell(Started(self._runner.description, self._cost_left))
            if self._settings.survey:
                self._run_the_model()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        gc.freeze()  # or each full collection walks all that was imported, a tenth of a second
        try:
            return (yield)
        finally:
            gc.unfreeze()

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        __tracebackhide__ = True
        if not isinstance(search := pyfuncitem.funcargs.get("search"), Search):
            return None
        search.drive(pyfuncitem)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        try:
            return (yield)
        except Interrupted as interrupt:
            self._suite.record_interrupted(interrupt)
            raise
        except (StartError, pytest.UsageError) as error:
            self._stop(error)
            item.session.shouldstop = "the run cannot go on"
            pytest.skip("the run cannot go on")
        except Exception:
            if item.get_closest_marker("draws"):
                self._tell(Crashed(traceback.format_exc()))
            raise

    @property
    def _is_endless(self) -> bool:
        """Whether cases are drawn until the time is up."""
        option = self._settings.option
        return bool(option.time_budget) and option.effort == "deep"

    def _seeded(self, job: Job, test: str) -> Job:
        rounds = job.rounds or (_ENDLESS if self._is_endless else None)
        return replace(job, seed=f"{self._settings.seed} {test}", rounds=rounds)

    def _run_the_model(self) -> None:
        """Before the tests, so that the first does not pay for it out of its share of the time."""
        try:
            self._tell(Covered(Census(self._selection).share()))
        except Refused as refusal:
            self._stop(refusal)
            return
        for note in notes_on(self._selection):
            self._tell(Note(note))

    def _stop(self, error: Exception) -> None:
        self._has_stopped = True
        self._tell(Stopped(str(error)))


def _part(item: pytest.Item) -> _Part:
    marker = item.get_closest_marker("part")
    assert marker
    return marker.args[0]


def _breadth_first(items: Sequence[pytest.Item]) -> list[pytest.Item]:
    """One test of each kind for each operator, then another of each. Large cases come last."""
    turns: Counter[tuple[str, int]] = Counter()
    places = {}
    for item in Random(0).sample(items, len(items)):
        part = _part(item)
        turns[part.op, part.stage] += 1
        is_late = part.stage >= STAGES.index("medium")
        places[item] = (part.stage > 0, is_late, turns[part.op, part.stage], part.stage)
    return sorted(items, key=places.__getitem__)
