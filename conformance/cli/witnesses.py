"""Run one report's bundles on another's executor, where that is safe and tells the truth."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ...executors.loading import BUILT_IN
from ...executors.runner import StartError, open_runner
from ...reports import store, wording
from ...reports.bundle import read_bundle
from ...reports.comparison import NOT_RUN
from ...reports.files import FileError
from ...reports.model import Finding, Report, Run
from ..plugin.options import pairs
from ..run.link import Link
from ..run.stored import bundle_trials
from .replay import Item, answer_item


class Witnesses(ExitStack):
    """Starts each report's executor when it is first needed, and stops them all on exit."""

    def __init__(
        self, paths: Sequence[Path], reports: Sequence[Report], args: argparse.Namespace
    ) -> None:
        super().__init__()
        self.notes: list[str] = []
        self._paths, self._runs, self._args = paths, [report.run for report in reports], args
        self._links: dict[int, Link | None] = {}
        self._named = Run(
            executor=args.executor or "",
            options=pairs(args.executor_option),
            python=args.executor_python or "",
        )
        is_named = not self._named.has_executor_of(Run(executor=""))
        if is_named and not any(map(self._named.has_executor_of, self._runs)):
            choices = " or ".join(dict.fromkeys(map(wording.executor_options, self._runs)))
            raise ValueError(f"no report is of that executor; they are of {choices}")

    def run(self, finding: Finding, source: int, column: int) -> str:
        """Run a finding of the report at `source` on the executor of the one at `column`."""
        if column not in self._links:
            self._links[column] = self._start(column)
        link = self._links[column]
        if link is None:
            return NOT_RUN
        folder = store.bundle_folder(store.report_folder(self._paths[source]), finding.id)
        try:
            bundle = read_bundle(folder)
            if not bundle.record or not bundle.record.run.has_executor_of(self._runs[source]):
                raise FileError(folder, "is not this report's bundle")
            item = Item(str(folder), bundle_trials(bundle, str(folder)), bundle.record.run)
            answer, _ = answer_item(item, link)
            problem = answer.oracle_error
            if not problem:
                return answer.worst.verdict.outcome
        except ValueError as error:  # a bad bundle, or an executor that did not start again
            problem = str(error)
        self._note(f"{finding.id} was not run: {problem}")
        return NOT_RUN

    def _start(self, column: int) -> Link | None:
        try:
            return self._link(self._runs[column], self._runs[column + 1 :])
        except StartError as error:
            self._note(f"nothing was run for {self._paths[column]}: {error}")
            return None

    def _link(self, run: Run, later_runs: Sequence[Run]) -> Link:
        is_built_in = run.executor in BUILT_IN and not run.options and not run.python
        is_released_code = is_built_in and bool(BUILT_IN[run.executor].packages)
        if not is_released_code and any(
            run.has_executor_of(later) and run.version == later.version for later in later_runs
        ):
            raise StartError("a later report is of the same executor, whose code may have changed")
        # A spec, an option or a Python can name a program, and a report may come from anyone.
        if not is_built_in and not run.has_executor_of(self._named):
            options = wording.executor_options(run)
            raise StartError(f"a report cannot choose what runs. If you trust it, add: {options}")
        timeout = self._args.case_timeout
        runner = self.enter_context(
            open_runner(
                run.executor,
                run.options,
                timeout=timeout,
                in_process=self._args.in_process,
                python=run.python or None,
                graphs=self._args.graphs,
            )
        )
        now = runner.description
        # A merged report has the device of each shard.
        if now.version != run.version or f"; {now.device}; " not in f"; {run.device}; ":
            here, there = (
                f"{each.version} on {each.device or 'no named device'}" for each in (now, run)
            )
            raise StartError(f"it is of version {there}, and this is {here}")
        return Link(runner, timeout)

    def _note(self, note: str) -> None:
        if (line := wording.one_line(note, 600)) not in self.notes:
            self.notes.append(line)
