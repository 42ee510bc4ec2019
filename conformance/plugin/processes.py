"""The hooks that join a run's processes: testers send messages, and the user's process reports."""

import pickle
import signal
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pytest

from ...executors.runner import Runner
from ...reports.known import KnownFailures, load_known
from ...reports.model import GRAPHS
from ...reports.store import check_writable
from ..operators import SUBJECTS
from ..run.facts import vocabulary
from .messages import Message
from .progress import ProgressLine
from .reporter import Reporter
from .settings import Settings
from .tester import OUT_OF_TIME, Inherited, Tester

_KEY = "opconform"


def register(config: pytest.Config, start: Callable[[], Runner]) -> None:
    settings, plugins = Settings(config), config.pluginmanager
    if given := getattr(config, "workerinput", None):
        worker = _Worker(config)
        plugins.register(worker)
        plugins.register(Tester(settings, start, pickle.loads(given[_KEY]), worker.tell))
        return
    path = settings.option.known
    known = load_known(path, vocabulary(SUBJECTS.values())) if path else KnownFailures()
    if not known.worked.keys() <= {*settings.ops, GRAPHS}:  # fewer operators make other graphs
        known = replace(known, worked={op: w for op, w in known.worked.items() if op != GRAPHS})
    if settings.survey:  # the record is of the plan's cases
        known = replace(known, worked={})
    if not config.option.collectonly:
        check_writable(settings.report)
    reporter = Reporter(settings, known)
    inherited = Inherited(known, reporter.earlier_failures())
    controller = _Controller(config, reporter, inherited)
    plugins.register(controller)
    plugins.register(Tester(settings, start, inherited, controller.take))


class _Worker:
    """An xdist worker. Messages ride on its test reports, and the last ones on its farewell."""

    def __init__(self, config: Any) -> None:
        self._outbox: list[bytes] = []
        config.workeroutput[_KEY] = self._outbox

    def tell(self, message: Message) -> None:
        self._outbox.append(pickle.dumps(message))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        _hold_back_ctrl_c(False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":  # so that a test which dies halfway is not counted twice
            report.user_properties.append((_KEY, self._outbox[:]))
            self._outbox.clear()


class _Controller:
    """The process that the user started."""

    def __init__(self, config: pytest.Config, reporter: Reporter, inherited: Inherited) -> None:
        self._reporter, self._inherited = reporter, pickle.dumps(inherited)
        self._progress = ProgressLine(config)
        self._crashed: set[str] = set()
        self._finished: set[str] = set()

    def take(self, message: Message) -> None:
        self._reporter.take(message)
        self._progress.take(message)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None]:
        """A worker prints a traceback on Ctrl-C until pytest runs in it, so it starts without."""
        _hold_back_ctrl_c(True)
        try:
            return (yield)
        finally:
            _hold_back_ctrl_c(False)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_KEY] = self._inherited

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._unpack(getattr(node, "workeroutput", {}).pop(_KEY, ()))

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        """What a dead worker had found in its last test is found again by another."""
        if crashitem not in self._crashed:
            self._crashed.add(crashitem)
            with suppress(NotImplementedError):  # schedulers that go by scope requeue it themselves
                sched.mark_test_pending(crashitem)
            report.outcome, report.when = "skipped", "crash"
            report.longrepr = (crashitem, 0, "its worker died, so it runs again")

    def pytest_runtest_logstart(self) -> None:
        if not self._finished:
            self._reporter.begin()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.user_properties and report.user_properties[-1][0] == _KEY:
            self._unpack(report.user_properties.pop()[1])
        if report.when == "teardown":
            self._finished.add(report.nodeid)

    @pytest.hookimpl(trylast=True)  # after the fixtures of an interrupted test have told their last
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        status, reporter = session.exitstatus, self._reporter
        is_mistake = status == pytest.ExitCode.NO_TESTS_COLLECTED and reporter.picks_tests
        if session.config.option.collectonly or is_mistake or status == pytest.ExitCode.USAGE_ERROR:
            return
        own = reporter.finish(complete=len(self._finished) >= session.testscollected)
        is_open = status in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if is_open or own == pytest.ExitCode.USAGE_ERROR:
            session.exitstatus = own

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """Hundreds of tests may be left when the time is up. They get a count, but no mark each."""
        is_left_out = report.skipped and OUT_OF_TIME in report.longreprtext
        return ("skipped", "", "") if is_left_out else None

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if summary := self._reporter.summary():
            terminalreporter.write_sep("=", "opconform")
            terminalreporter.write_line(summary)

    def _unpack(self, messages: Any) -> None:
        for message in messages:
            self.take(pickle.loads(message))


def _hold_back_ctrl_c(hold: bool) -> None:
    """A process that is started meanwhile holds it back too. It arrives once it is let through."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if hold else signal.SIG_UNBLOCK, [signal.SIGINT])
