"""The side of a run that reports: it gathers parcels, from any number of workers."""

from time import monotonic

import pytest

from ..executors.protocol import Description
from ..reference.operators import OPERATORS
from ..reference.schema import schema
from ..reports import store
from ..reports.bundle import read_bundle
from ..reports.known import KnownFailures
from ..reports.model import Finding, OperatorResult, Report
from ..reports.terminal import summary_text
from ..reports.wording import printable
from .ledger import planned
from .probe import Probe
from .settings import Settings
from .stored import bundle_probes
from .suite import Earlier, Parcel


class Recorder:
    def __init__(self, settings: Settings, known: KnownFailures) -> None:
        self._settings, self._known = settings, known
        self._started = monotonic()
        self._executor = Description("")
        self._report: Report | None = None
        self._notes: dict[str, None] = {}
        self._matched: set[int] = set()
        self._gone: set[str] = set()
        self._own: set[str] = set()  # earlier failures of this very executor
        self.stopped = ""
        self._errors: list[str] = []

    def earlier_failures(self) -> Earlier:
        found: dict[str, dict[str, list[Probe]]] = {}
        settings = self._settings
        for folder in store.stored_bundles(settings.report):
            try:
                bundle = read_bundle(folder)
            except ValueError as error:
                self._notes[f"an earlier failure was not rerun: {error}"] = None
                continue
            found.setdefault(bundle.cases[-1].op, {})[folder.name] = bundle_probes(bundle, folder)
            run = bundle.record and bundle.record.run
            if run and (run.executor, run.options) == (
                settings.executor,
                settings.executor_options,
            ):
                self._own.add(folder.name)
        return found

    def take(self, parcel: Parcel) -> None:
        if "stopped" in parcel:
            self.stopped = parcel["stopped"]
        elif "error" in parcel:
            self._errors.append(parcel["error"])
        elif "gone" in parcel:
            self._gone.add(parcel["gone"])
        elif "executor" in parcel:
            self._meet(Description(**parcel["executor"]))
        else:
            self._absorb(parcel)

    def finish(self, *, complete: bool) -> pytest.ExitCode | int:
        """Write the report, and return the exit code that it calls for."""
        settings, report = self._settings, self._report
        if report is None:
            return pytest.ExitCode.USAGE_ERROR if self.stopped else pytest.ExitCode.TESTS_FAILED
        run = report.run
        run.complete = complete and not self.stopped and not self._errors
        run.seconds = round(monotonic() - self._started, 2)
        if not settings.picks_tests:  # then an operator that no test reached is a gap
            for op in settings.ops:
                self._plan(report, op)
        report.operators = {
            op: report.operators[op] for op in settings.ops if op in report.operators
        }
        run.notes = [*self._notes, *filter(None, map(_newer_version, report.operators))]
        if run.complete and not settings.picks_tests:
            run.unused_rules = self._unused_rules()
        if run.complete and not run.filtered:
            for name in self._gone & self._own - {finding.id for finding in report.findings}:
                store.remove_bundle(settings.report, name)
        store.write_report(report, settings.report)
        return report.exit_status

    def summary(self) -> str:
        parts = [summary_text(self._report, self._settings.report)] if self._report else []
        parts += [f"error in opconform itself:\n{error}" for error in self._errors[:1]]
        if self.stopped:
            parts.append(f"ERROR: {printable(self.stopped)}")
        return "\n\n".join(parts)

    def _meet(self, executor: Description) -> None:
        if self._report is None:
            self._executor, self._report = executor, Report(run=self._settings.run(executor))
        elif (executor.version, executor.device) != (self._executor.version, self._executor.device):
            self._notes[f"another worker ran {executor.version} on {executor.device}"] = None

    def _plan(self, report: Report, op: str) -> None:
        if op not in report.operators:
            variants = self._executor.variants.get(op, ())
            report.absorb({op: planned(self._settings.plans[op], variants)}, [])

    def _absorb(self, parcel: Parcel) -> None:
        report, op = self._report, parcel["op"]
        assert report
        self._plan(report, op)
        report.absorb({op: OperatorResult.model_validate_json(parcel["result"])}, [])
        for each in parcel["findings"]:
            finding = Finding.model_validate_json(each["finding"])
            if report.absorb({}, [finding]) and each["files"]:
                store.write_bundle(self._settings.report, finding.id, each["files"])
        self._matched.update(parcel["rules"])
        self._notes |= dict.fromkeys(parcel["notes"])

    def _unused_rules(self) -> list[str]:
        """A rule that this run's filters kept from matching is not stale."""
        settings = self._settings
        cells = [{"op": op, "dtype": dtype} for op in settings.ops for dtype in settings.dtypes]
        return [
            rule.label
            for rule in self._known.rules
            if rule.number not in self._matched and any(map(rule.may_match, cells))
        ]


def _newer_version(op: str) -> str | None:
    newest, known = schema(op).version, OPERATORS[op].versions[-1]
    if newest > known:
        return f"this onnx has {op}-{newest}; opconform knows and tests it only up to {op}-{known}"
    return None
