"""The pytest hooks of a run: test parameters, and the way of results to the report."""

import pickle
import signal
from collections.abc import Generator
from pathlib import Path
from time import monotonic
from typing import Any

import pytest

from ..reports.known import KnownFailures, load_known
from ..reports.store import check_writable
from . import features
from .jobs import jobs
from .recorder import Recorder
from .settings import Settings
from .suite import Earlier, Parcel, Start, Suite

# How a time budget is shared: about what one round of a job costs, next to a small one.
_WEIGHTS = {"bins": 3, "twins": 10, "medium": 8, "contended": 4, "large": 120, "giant": 400}
_PARCELS = "opconform_parcels"


def hooks_for(config: pytest.Config, start: Start) -> object:
    settings = Settings(config)
    if shared := getattr(config, "workerinput", None):
        # A worker may be on another machine, so it reads none of the controller's files.
        return _Worker(config, settings, start, *pickle.loads(shared["opconform"]))
    return _Controller(config, settings, start)


class _Tester:
    """Hooks of a process that runs tests."""

    def __init__(
        self, settings: Settings, start: Start, known: KnownFailures, earlier: Earlier
    ) -> None:
        self._settings, self._earlier = settings, earlier
        self._suite = Suite(settings, start, known, earlier, self.deliver)
        self._jobs = None
        self._started = monotonic()

    def deliver(self, parcel: Parcel) -> None:
        raise NotImplementedError

    @pytest.fixture
    def suite(self) -> Suite:
        return self._suite

    def pytest_pycollect_makemodule(
        self, module_path: Path, parent: pytest.Collector
    ) -> pytest.Module | None:
        """Give tests the same ids wherever the package lies: xdist's workers must agree on them."""
        if module_path.resolve().parent != Path(__file__).resolve().parent:
            return None
        nodeid = f"conformance/{module_path.name}"
        return pytest.Module.from_parent(parent, path=module_path, nodeid=nodeid)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        plans = self._settings.plans
        if marker := metafunc.definition.get_closest_marker("jobs"):
            self._jobs = self._jobs or [job for plan in plans.values() for job in jobs(plan)]
            chosen = [job for job in self._jobs if job.group in marker.args]
            metafunc.parametrize("job", chosen, ids=[job.id for job in chosen])
        elif "suite" in metafunc.fixturenames and "op" in metafunc.fixturenames:
            metafunc.parametrize("op", plans)
        elif "failed_op" in metafunc.fixturenames:
            metafunc.parametrize("failed_op", [op for op in plans if op in self._earlier])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # A property with nothing to run on is left out, where pytest would show it as skipped.
        items[:] = [item for item in items if not item.name.endswith("[NOTSET]")]
        if shard := self._settings.option.shard:
            index, count = shard
            # Each shard has its own report folder, and so its own earlier failures.
            shared = [item for item in items if "failed_op" not in _parameters(item)]
            others = set(shared) - set(shared[index - 1 :: count])
            items[:] = [item for item in items if item not in others]

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if budget := self._settings.option.time_budget:
            items = item.session.items
            workers = getattr(item.config, "workerinput", {}).get("workercount", 1)
            share = _weight(item) * workers / sum(map(_weight, items[items.index(item) :]))
            self._suite.allow((budget - (monotonic() - self._started)) * min(share, 1))

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        if self._suite.has_stopped:
            item.session.shouldstop = "the run cannot go on"


class _Worker(_Tester):
    """An xdist worker. Parcels ride on test reports, and the last ones on its farewell."""

    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        start: Start,
        known: KnownFailures,
        earlier: Earlier,
    ) -> None:
        super().__init__(settings, start, known, earlier)
        self._outbox: list[Parcel] = []
        vars(config)["workeroutput"][_PARCELS] = self._outbox

    def deliver(self, parcel: Parcel) -> None:
        self._outbox.append(parcel)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        vars(report)[_PARCELS] = self._outbox[:]
        self._outbox.clear()
        try:
            return (yield)
        finally:
            del vars(report)[_PARCELS]


class _Controller(_Tester):
    """The process that the user started. Without xdist it also runs the tests."""

    def __init__(self, config: pytest.Config, settings: Settings, start: Start) -> None:
        path = settings.option.known
        known = load_known(path, features.vocabulary()) if path else KnownFailures()
        if not config.option.collectonly:
            check_writable(settings.report)
        self._recorder = Recorder(settings, known)
        earlier = self._recorder.earlier_failures()
        super().__init__(settings, start, known, earlier)
        self._shared = pickle.dumps((known, earlier))
        self._crashed: set[str] = set()
        self._finished: set[str] = set()
        # A cancelled CI job then leaves a report, as Ctrl-C does.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        config.add_cleanup(lambda: _restore(previous))
        # The summary shows each finding once; pytest would repeat it for every test it fails.
        if config.option.tbstyle == "auto":
            config.option.tbstyle = "no"
            config.option.reportchars = ""

    def deliver(self, parcel: Parcel) -> None:
        self._recorder.take(parcel)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None]:
        terminal = session.config.pluginmanager.get_plugin("terminalreporter")
        if terminal and session.config.option.reportchars == "":
            terminal.reportchars = ""
        return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["opconform"] = self._shared

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for parcel in getattr(node, "workeroutput", {}).pop(_PARCELS, ()):
            self.deliver(parcel)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        """What a dead worker had found in its last test is found again by another."""
        if crashitem not in self._crashed:
            self._crashed.add(crashitem)
            sched.mark_test_pending(crashitem)
            report.outcome, report.when = "skipped", "crash"
            report.longrepr = (crashitem, 0, "its worker died, so it runs again")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for parcel in vars(report).pop(_PARCELS, ()):
            self.deliver(parcel)
        if report.when == "teardown":
            self._finished.add(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.config.option.collectonly or session.exitstatus in (
            pytest.ExitCode.USAGE_ERROR,
            pytest.ExitCode.NO_TESTS_COLLECTED,
        ):
            return
        status = self._recorder.finish(complete=len(self._finished) >= session.testscollected)
        if self._recorder.stopped or session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if summary := self._recorder.summary():
            terminalreporter.write_sep("=", "opconform")
            terminalreporter.write_line(summary)


def _parameters(item: pytest.Item) -> dict[str, Any]:
    callspec = getattr(item, "callspec", None)
    return callspec.params if callspec else {}


def _restore(handler: Any) -> None:
    signal.signal(signal.SIGTERM, handler)


def _weight(item: pytest.Item) -> int:
    job = _parameters(item).get("job")
    return _WEIGHTS.get(job.group, 1) if job else 1
