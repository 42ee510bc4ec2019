"""The side of a run that tests: in pytest's own process, or in each xdist worker."""

import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count
from time import monotonic
from typing import Any, NoReturn

import pytest

from ..executors.runner import Runner, StartError
from ..reports.known import KnownFailures
from ..reports.terminal import finding_text
from .examiner import Examiner
from .jobs import Job
from .ledger import Ledger
from .probe import Probe
from .sender import Sender
from .settings import Settings

Parcel = dict[str, Any]
Start = Callable[[], Runner]
# For each operator: the id of each earlier failure, and its probes.
Earlier = Mapping[str, Mapping[str, list[Probe]]]


class Suite:
    def __init__(
        self,
        settings: Settings,
        start: Start,
        known: KnownFailures,
        earlier: Earlier,
        deliver: Callable[[Parcel], None],
    ) -> None:
        self.settings, self._known, self._earlier, self._deliver = settings, known, earlier, deliver
        self._start = start
        self._examiner: Examiner | None = None
        self._deadline: float | None = None
        self.has_stopped = False

    def allow(self, seconds: float) -> None:
        """Give the next job its share of a time budget."""
        self._deadline = monotonic() + seconds

    def check(self, job: Job) -> None:
        """Draw a job's cases and judge them; fail the test on a finding that counts."""
        __tracebackhide__ = True
        with self._examining(job.op) as (examiner, ledger):

            def take(probe: Probe) -> bool:
                examiner.take(probe, ledger)
                return self._has_time()

            rounds = count() if self._deadline else range(job.plan.effort.rounds)
            for number in rounds:
                job.each_probe(self.settings.seed, take, number)
                if not self._has_time() or job.group == "giant":
                    break

    def check_stored(self, op: str, probes: Iterable[Probe]) -> None:
        __tracebackhide__ = True
        try:
            probes = list(probes)
        except ValueError as error:  # a user's test file
            self._stop(error)
        with self._examining(op) as (examiner, ledger):
            for probe in probes:
                if probe.case.dtype in self.settings.dtypes:
                    examiner.take(probe, ledger)

    def check_earlier(self, op: str) -> None:
        """Run the failures that the report folder holds, and tell whose bundles can go."""
        __tracebackhide__ = True
        with self._examining(op) as (examiner, ledger):
            for name, probes in self._earlier[op].items():
                if probes[-1].case.dtype not in self.settings.dtypes:
                    continue
                if len(probes) > 1:
                    examiner.sender.restart()
                before = ledger.total.copy()
                for probe in probes:
                    examiner.take(probe, ledger)
                examiner.finish(ledger)
                statuses = {status for status, _ in ledger.total - before}
                # One that fails again has a new bundle. A race that stayed away may still be there.
                passed = statuses == {"passed"} and probes[-1].repeats == 1
                if passed or statuses & {"failed", "advisory", "known"}:
                    self._deliver({"gone": name})

    def _stop(self, error: ValueError) -> NoReturn:
        self.has_stopped = True
        self._deliver({"stopped": str(error)})
        pytest.skip("the run cannot go on")

    def _has_time(self) -> bool:
        return self._deadline is None or monotonic() < self._deadline

    def _started(self) -> Examiner:
        if self._examiner is None:
            settings, runner = self.settings, self._start()
            self._examiner = Examiner(Sender(runner, settings.option.case_timeout), self._known)
            self._run = settings.run(runner.description)
            variants = {op: list(names) for op, names in runner.description.variants.items()}
            self._deliver({"executor": asdict(runner.description) | {"variants": variants}})
        return self._examiner

    @contextmanager
    def _examining(self, op: str) -> Iterator[tuple[Examiner, Ledger]]:
        __tracebackhide__ = True
        ledger = Ledger(self.settings.plans[op])
        try:
            examiner = self._started()
            try:
                yield examiner, ledger
                examiner.finish(ledger)
            finally:
                examiner.abandon()
                self._deliver(ledger.parcel(self._run))
        except StartError as error:
            self._stop(error)
        except Exception:
            self._deliver({"error": traceback.format_exc()})
            raise
        findings = {entry.finding.id: entry.finding for entry in ledger.entries.values()}
        failing = [each for each in findings.values() if self._run.is_failed_by(each.severity)]
        if failing:
            texts = (finding_text(each, self._run, self.settings.report) for each in failing)
            pytest.fail("\n\n".join(texts), pytrace=False)
        if all(status == "unsupported" for status, _ in ledger.total):
            pytest.skip(f"unsupported: {next(iter(ledger.unsupported), 'no case to run')}")
