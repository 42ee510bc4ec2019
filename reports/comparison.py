"""Reports side by side, or what changed between two runs of one executor."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import causes, wording
from .declines import newly_declined, newly_lacking
from .model import SEVERITIES, Finding, Report
from .terminal import aligned

# In the order in which they matter.
CHANGES = ("Broke", "Declined", "Fixed", "Still there", "Not checked again")
NOT_RUN = "not run"
# Runs the bundle of a finding, which is in the report at one position, on the executor of the
# report at another. It returns "passed", "failed", "advisory", "unsupported" or NOT_RUN.
RunWitness = Callable[[Finding, int, int], str]


@dataclass(frozen=True)
class Cell:
    # The severity of the report's own finding, or else what came of running the witness.
    state: str
    own: Finding | None = None


@dataclass(frozen=True)
class Row:
    finding: Finding
    source: int  # the position of its report
    cells: list[Cell]


@dataclass(frozen=True)
class Comparison:
    paths: Sequence[Path]
    reports: Sequence[Report]
    run_witness: RunWitness = lambda finding, source, column: NOT_RUN
    # Why witnesses were not run. `run_witness` may add to it.
    notes: list[str] = field(default_factory=list)

    @property
    def is_before_and_after(self) -> bool:
        if len(self.reports) != 2:
            return False
        a, b = (report.run for report in self.reports)
        return a.executor == b.executor or (a.name or a.executor) == (b.name or b.executor)

    @property
    def labels(self) -> list[str]:
        titles = [wording.one_line(report.run.title, 40) for report in self.reports]
        return titles if len(set(titles)) == len(titles) else [str(path) for path in self.paths]

    @property
    def operators(self) -> list[str]:
        return list(dict.fromkeys(name for report in self.reports for name in report.operators))

    @cached_property
    def sections(self) -> dict[str, list[Row]]:
        rows: list[Row] = []
        for source, report in reversed(list(enumerate(self.reports))):
            listed = {own.id for row in rows if (own := row.cells[source].own)}
            rows += [self._row(each, source) for each in report.findings if each.id not in listed]
        rows.sort(key=lambda row: row.finding.urgency)
        if not self.is_before_and_after:
            return {"Findings": rows} if rows else {}
        groups = {name: [row for row in rows if _change(row) == name] for name in CHANGES}
        return {name: group for name, group in groups.items() if group}

    @cached_property
    def losses(self) -> list[str]:
        """Lines that say what the later run declines though the earlier one computed it."""
        if not self.is_before_and_after:
            return []
        lines = list(newly_declined(*self.reports))
        if lacking := newly_lacking(*self.reports):
            lines.append(f"{wording.listed(lacking, 12)}, which it now declares that it lacks")
        return lines

    @property
    def has_regression(self) -> bool:
        run, broke = self.reports[-1].run, self.sections.get("Broke", [])
        return bool(self.losses) or any(run.is_failed_by(row.cells[-1].state) for row in broke)

    @property
    def headline(self) -> str:
        if not self.is_before_and_after:
            conforming = sum(report.verdict == "conforms" for report in self.reports)
            scope = " on what was run" if any(report.model for report in self.reports) else ""
            return f"{conforming} of {len(self.reports)} executors conform{scope}"
        counts = ", ".join(f"{len(rows)} {name.lower()}" for name, rows in self.sections.items())
        text = f"Findings: {counts}" if counts else "No finding in either run"
        return f"{text}; it now declines cases that it computed" if self.losses else text

    def text(self) -> str:
        table = [["", *self.labels], ["verdict", *(report.verdict for report in self.reports)]]
        if any(models := [wording.one_line(report.run.model, 40) for report in self.reports]):
            table.append(["only on the model", *models])
        table += [
            [name, *(wording.operator_text(report, name) for report in self.reports)]
            for name in self.operators
        ]
        blank = [""] * len(self.reports)
        table = [[*row, ""] for row in table]  # the last column leads to each finding
        for name, rows in self.sections.items():
            table += [["", *blank, ""], [f"{name}:", *blank, ""]]
            table += [
                [f"  {row.finding.id}", *(cell.state for cell in row.cells), self._show(row)]
                for row in rows
            ]
        parts = [
            aligned(table, left=len(table[0])),
            [f"No longer computed: {line}" for line in self.losses],
            [f"note: {note}" for note in self.notes],
            [self.headline],
        ]
        return wording.printable("\n\n".join("\n".join(lines) for lines in parts if lines))

    def _show(self, row: Row) -> str:
        return shlex.join(["opconform", "show", str(self.paths[row.source]), row.finding.id])

    def _row(self, finding: Finding, source: int) -> Row:
        cells = []
        for column, report in enumerate(self.reports):
            own = _counterpart(finding, report)
            state = own.severity if own else self.run_witness(finding, source, column)
            cells.append(Cell(state, own))
        return Row(finding, source, cells)


def _change(row: Row) -> str:
    before, after = (cell.state for cell in row.cells)
    if after in SEVERITIES:
        is_worse = before not in SEVERITIES or (before, after) == ("advisory", "failed")
        return "Broke" if is_worse else "Still there"
    return {"passed": "Fixed", "unsupported": "Declined"}.get(after, "Not checked again")


def _counterpart(finding: Finding, report: Report) -> Finding | None:
    """Another seed may word a cause, and so its id, differently. Then each explains the other."""
    same_id = [other for other in report.findings if other.id == finding.id]
    same_cause = (f for f in report.findings if _explains(finding, f) and _explains(f, finding))
    return same_id[0] if same_id else next(same_cause, None)


def _explains(finding: Finding, other: Finding) -> bool:
    return any(cause and causes.covers(cause, other.features) for cause in finding.causes)
