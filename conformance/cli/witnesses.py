"""Run one report's bundles on another's executor, where that is safe and tells the truth."""

import argparse
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ...executors.loading import BUILT_IN
from ...executors.runner import StartError, open_runner
from ...reference.oracle import OracleError
from ...reports import store, wording
from ...reports.bundle import read_bundle
from ...reports.comparison import NOT_RUN
from ...reports.files import FileError
from ...reports.model import Finding, Report, Run
from .. import stored
from ..options import pairs
from ..replay import _first_bad
from ..sender import Sender


class Witnesses(ExitStack):
    """Starts each report's executor when it is first needed, and stops them all on exit."""

    def __init__(
        self, paths: Sequence[Path], reports: Sequence[Report], args: argparse.Namespace
    ) -> None:
        super().__init__()
        self.notes: list[str] = []
        self._paths, self._runs, self._args = paths, [report.run for report in reports], args
        self._senders: dict[int, Sender | None] = {}
        self._named = Run(
            executor=args.executor or "",
            options=pairs(args.executor_option),
            python=str(getattr(args, "executor_python", None) or ""),
        )
        is_named = not self._named.has_executor_of(Run(executor=""))
        if is_named and not any(map(self._named.has_executor_of, self._runs)):
            choices = " or ".join(dict.fromkeys(map(_naming, self._runs)))
            raise ValueError(f"no report is of that executor; they are of {choices}")

    def run(self, finding: Finding, source: int, column: int) -> str:
        """Run a finding of the report at `source` on the executor of the one at `column`."""
        if column not in self._senders:
            self._senders[column] = self._start(column)
        sender = self._senders[column]
        if sender is None:
            return NOT_RUN
        folder = store.bundle_folder(store.report_folder(self._paths[source]), finding.id)
        try:
            bundle = read_bundle(folder)
            if not bundle.record or not bundle.record.run.has_executor_of(self._runs[source]):
                raise FileError(folder, "is not this report's bundle")
            *before, probe = stored.bundle_probes(bundle, folder)
            sender.restart([each.case for each in before])
            return _first_bad(probe, sender)[0].verdict.outcome
        except (FileError, OracleError, StartError) as error:
            self._note(f"{finding.id} was not run: {error}")
            return NOT_RUN

    def _start(self, column: int) -> Sender | None:
        try:
            return self._sender(self._runs[column], self._runs[column + 1 :])
        except StartError as error:
            self._note(f"nothing was run for {self._paths[column]}: {error}")
            return None

    def _sender(self, run: Run, later_runs: Sequence[Run]) -> Sender:
        is_built_in = run.executor in BUILT_IN and not run.options and not run.python
        is_released_code = is_built_in and bool(BUILT_IN[run.executor].packages)
        if not is_released_code and any(
            run.has_executor_of(later) and run.version == later.version for later in later_runs
        ):
            raise StartError("a later report is of the same executor, whose code may have changed")
        # A spec, an option or a Python can name a program, and a report may come from anyone.
        if not is_built_in and not run.has_executor_of(self._named):
            raise StartError(
                f"it does not get to choose what runs. If you trust it, add: {_naming(run)}"
            )
        timeout = self._args.case_timeout
        runner = self.enter_context(
            open_runner(
                run.executor,
                run.options,
                timeout=timeout,
                in_process=self._args.in_process,
                python=run.python or None,
            )
        )
        now = runner.description
        # A merged report has the device of each shard.
        if now.version != run.version or f"; {now.device}; " not in f"; {run.device}; ":
            here, there = (
                f"{each.version} on {each.device or 'no named device'}" for each in (now, run)
            )
            raise StartError(f"it is of version {there}, and this is {here}")
        return Sender(runner, timeout)

    def _note(self, note: str) -> None:
        if (line := wording.one_line(note, 600)) not in self.notes:
            self.notes.append(line)


def _naming(run: Run) -> str:
    return wording.printable(shlex.join(wording.executor_words(run)))
