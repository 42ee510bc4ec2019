"""The side of a run that reports: it gathers messages, from any number of testers."""

from collections import defaultdict
from contextlib import suppress
from time import monotonic

import pytest

from ...executors.protocol import Description
from ...reports import store
from ...reports.bundle import Bundle, read_bundle
from ...reports.known import KnownFailures
from ...reports.model import GRAPHS, Report
from ...reports.terminal import summary_text
from ...reports.wording import listed, printable
from ..graphs.plan import AnyPlan
from ..run.counts import planned
from ..run.stored import bundle_trials
from .advice import notes_on
from .baseline import is_quicker, withdrawn
from .messages import (
    Covered,
    Crashed,
    CutShort,
    Gone,
    Lapsed,
    Message,
    Note,
    Progress,
    Recognised,
    Results,
    Started,
    Stopped,
)
from .settings import Settings

_UNFINISHED = "the run is still going on, or was killed before it could write its report"
_OUTDATED = (
    "most cases of an operator are not those on record, as when another version of opconform drew "
    "them. The rules, witnesses and computed dtypes still hold; known --update records anew"
)
_QUICKER = "the known failures were recorded at a greater effort, so their cases were not rerun"


class Reporter:
    def __init__(self, settings: Settings, known: KnownFailures) -> None:
        self._settings, self._known = settings, known
        self.picks_tests = settings.picks_tests
        self._started = monotonic()
        self._executor: Description | None = None
        self._report = Report(run=settings.run(Description("")))
        self._plans: dict[str, AnyPlan] = {}
        self._notes: dict[str, None] = {}
        self._matched: set[int] = set()
        self._recognised: defaultdict[str, list[bool]] = defaultdict(list)
        self._gone: set[str] = set()
        self._own: set[str] = set()  # earlier failures of this very executor
        self._stopped = self._traceback = self._unwritten = ""
        self._is_cut_short = self._is_out_of_time = self._is_finished = False

    def earlier_failures(self) -> dict[str, dict[str, Bundle]]:
        found: dict[str, dict[str, Bundle]] = {}
        for folder in store.stored_bundles(self._settings.report):
            try:
                bundle = read_bundle(folder)
                op = bundle_trials(bundle, str(folder))[-1].op
            except ValueError as error:
                self._notes[f"an earlier failure was not rerun: {error}"] = None
                continue
            found.setdefault(op, {})[folder.name] = bundle
            if bundle.record and bundle.record.run.has_executor_of(self._report.run):
                self._own.add(folder.name)
        return found

    def begin(self) -> None:
        """If the run is killed, this report stays, and not an earlier run's verdict."""
        run = self._report.run.model_copy(update={"complete": False, "notes": [_UNFINISHED]})
        with suppress(ValueError, OSError):  # met again when the report is written
            store.write_report(Report(run=run), self._settings.report)

    def take(self, message: Message) -> None:
        match message:
            case Started(executor):
                self._meet(executor)
            case Results():
                self._absorb(message)
            case Covered(share):
                self._report.absorb_share(share)
            case Gone(name):
                self._gone.add(name)
            case Lapsed(rule, name, is_fixed):
                self._matched.add(rule)
                names = self._report.run.fixed if is_fixed else self._report.run.lapsed
                names[:] = sorted({*names, name})
            case Note(text):
                self._notes[text] = None
            case Recognised(op, stretches):
                self._recognised[op] += stretches
            case CutShort(reason):
                self._notes[reason], self._is_cut_short = None, True
            case Progress(is_out_of_time=True):
                self._is_out_of_time = True
            case Stopped(reason):
                self._stopped = reason
            case Crashed(traceback):
                self._traceback = self._traceback or traceback

    def finish(self, *, complete: bool) -> pytest.ExitCode | int:
        """Write the report, and return the exit code that it calls for."""
        settings, report, run = self._settings, self._report, self._report.run
        self._is_finished = True
        self._note_the_budget()
        has_failed = self._stopped or self._traceback or self._is_cut_short
        run.complete = complete and self._executor is not None and not has_failed
        run.stopped, run.seconds = self._stopped, round(monotonic() - self._started, 2)
        if not self.picks_tests:  # then an operator that no test reached is a gap
            for op in self._plans:
                self._plan(op)
        operators = report.operators
        report.operators = {op: operators[op] for op in (*settings.ops, GRAPHS) if op in operators}
        run.notes = [*self._notes, *notes_on(report), *self._notes_on_the_record()]
        is_whole = run.complete and not self.picks_tests and not settings.option.time_budget
        if is_whole and not settings.survey:
            run.unused_rules = self._unused_rules()
        try:
            if is_whole and not run.filtered:
                for name in self._gone & self._own - {finding.id for finding in report.findings}:
                    store.remove_bundle(settings.report, name)
            store.write_report(report, settings.report)
        except (ValueError, OSError) as error:
            self._unwritten = str(error)
        if self._stopped or self._unwritten:
            return pytest.ExitCode.USAGE_ERROR
        return report.exit_status

    def summary(self) -> str:
        parts = []
        if self._is_finished and self._executor:
            # Where the disk is full, the terminal is the only record of the findings.
            folder = None if self._unwritten else self._settings.report
            report = self._report.model_copy(deep=bool(self._stopped))
            report.run.stopped = ""  # it is said below, once
            parts.append(summary_text(report, folder))
        if self._traceback:
            parts.append(f"error in opconform itself:\n{self._traceback}")
        parts += [f"ERROR: {printable(each)}" for each in (self._stopped, self._unwritten) if each]
        return "\n\n".join(parts)

    def _note_the_budget(self) -> None:
        if not self._settings.option.time_budget or self._stopped:
            return
        results = self._report.operators
        untouched = [op for op in self._plans if op not in results or not results[op].total.counts]
        if self._settings.survey and not self._is_out_of_time:
            return  # a model may have no case of an operator
        if untouched and not self.picks_tests and not self._settings.option.shard:
            self.take(
                CutShort(f"the time budget ran out before any case of {listed(untouched, 8)}")
            )
        elif self._is_out_of_time:
            self._notes["the time budget ran out, so some cases were not drawn"] = None

    def _meet(self, executor: Description) -> None:
        if self._executor is None:
            self._executor, self._report.run = executor, self._settings.run(executor)
            self._plans = self._settings.every_plan(executor)
            if absent := listed(self._settings.beyond_onnx(), 12):
                self._notes[f"ONNX has no {absent} within --dtype and --max-opset"] = None
            self._report.run.withdrawn = withdrawn(
                self._known.worked, self._settings, executor.limits
            )
        elif (executor.version, executor.device) != (self._executor.version, self._executor.device):
            self._notes[f"another worker ran {executor.version} on {executor.device}"] = None

    def _plan(self, op: str) -> None:
        if op not in self._report.operators and self._executor and not self._settings.survey:
            variants = self._executor.variants.get(op, ())
            self._report.absorb({op: planned(self._plans[op], variants)}, [])

    def _absorb(self, results: Results) -> None:
        self._plan(results.op)
        if self._settings.survey:  # a model's cases are no part of the plan, so they fill no bin
            results.result.tables, results.result.uncompared = [], {}
            if not results.result.total.counts and not results.findings:
                return
        self._report.absorb({results.op: results.result}, [])
        for finding, files in results.findings:
            if self._report.absorb({}, [finding]) and files:
                try:
                    store.write_bundle(self._settings.report, finding.id, files)
                except (ValueError, OSError) as error:
                    self._unwritten = str(error)
        self._matched.update(results.rules)

    def _notes_on_the_record(self) -> list[str]:
        worked, notes = self._known.worked, []
        if any(2 * sum(each) < len(each) for each in self._recognised.values()):
            notes.append(_OUTDATED)
        if any(is_quicker(worked[op], plan) for op, plan in self._plans.items() if op in worked):
            notes.append(_QUICKER)
        return notes

    def _unused_rules(self) -> list[str]:
        """A rule that this run's filters kept from matching is not stale."""
        plans = self._plans.items()
        cells = [{"op": op, "dtype": dtype} for op, plan in plans for dtype in plan.dtypes]
        return [
            rule.label
            for rule in self._known.rules
            if rule.number not in self._matched and any(map(rule.may_match, cells))
        ]
