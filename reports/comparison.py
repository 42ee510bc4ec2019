"""Reports side by side, or what changed between two runs of one executor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import causes, coverage, wording
from .model import SEVERITIES, Finding, Report, Tally
from .terminal import aligned

# In the order in which they matter.
CHANGES = ("Broke", "Fixed", "Still there", "Not checked again")


@dataclass(frozen=True)
class Row:
    finding: Finding
    # For each report, the finding's severity there, or else how the bins that showed it fared.
    states: list[str]


@dataclass(frozen=True)
class Comparison:
    paths: Sequence[Path]
    reports: Sequence[Report]

    @property
    def is_before_and_after(self) -> bool:
        names = {report.run.name or report.run.executor for report in self.reports}
        specs = {report.run.executor for report in self.reports}
        return len(self.reports) == 2 and 1 in (len(names), len(specs))

    @property
    def labels(self) -> list[str]:
        titles = [wording.one_line(report.run.title, 40) for report in self.reports]
        return titles if len(set(titles)) == len(titles) else [str(path) for path in self.paths]

    @property
    def operators(self) -> dict[str, list[Tally]]:
        names = dict.fromkeys(name for report in self.reports for name in report.operators)
        return {
            name: [
                r.operators[name].total if name in r.operators else Tally() for r in self.reports
            ]
            for name in names
        }

    @cached_property
    def sections(self) -> dict[str, list[Row]]:
        rows: list[Row] = []
        for source in reversed(self.reports):
            rows += [
                Row(finding, [_state(finding, source, report) for report in self.reports])
                for finding in source.findings
                if not any(_share_cause(finding, row.finding) for row in rows)
            ]
        rows.sort(key=lambda row: row.finding.urgency)
        if not self.is_before_and_after:
            return {"Findings": rows} if rows else {}
        groups = {name: [row for row in rows if _change(row) == name] for name in CHANGES}
        return {name: group for name, group in groups.items() if group}

    @property
    def has_regression(self) -> bool:
        run = self.reports[-1].run
        return any(run.is_failed_by(r.finding.severity) for r in self.sections.get("Broke", []))

    @property
    def headline(self) -> str:
        if not self.is_before_and_after:
            conforming = sum(report.verdict == "conforms" for report in self.reports)
            return f"{conforming} of {len(self.reports)} executors conform"
        counts = [f"{len(rows)} {name.lower()}" for name, rows in self.sections.items()]
        return ", ".join(counts) or "No finding in either run"

    def text(self) -> str:
        table = [["", *self.labels], ["verdict", *(report.verdict for report in self.reports)]]
        table += [
            [name, *map(wording.worst_text, tallies)] for name, tallies in self.operators.items()
        ]
        for name, rows in self.sections.items():
            table += [[""] * len(table[0]), [f"{name}:", *[""] * len(self.reports)]]
            table += [[f"  {row.finding.id}", *row.states] for row in rows]
        return wording.printable(
            "\n".join([*aligned(table, left=len(table[0])), "", self.headline])
        )


def _change(row: Row) -> str:
    before, after = row.states
    if after in SEVERITIES:
        is_worse = before not in SEVERITIES or (before, after) == ("advisory", "failed")
        return "Broke" if is_worse else "Still there"
    return "Fixed" if after == "passed" else "Not checked again"


def _share_cause(a: Finding, b: Finding) -> bool:
    """Another seed may word a cause, and so its id, differently. Then each explains the other."""
    return a.id == b.id or (_explains(a, b) and _explains(b, a))


def _explains(finding: Finding, other: Finding) -> bool:
    return bool(finding.cause) and causes.covers(finding.cause, other.features)


def _state(finding: Finding, source: Report, report: Report) -> str:
    """A finding that is absent has passed only if the report looked where it showed."""
    for other in sorted(report.findings, key=lambda other: other.id != finding.id):
        if _share_cause(finding, other):
            return other.severity
    if finding.op not in report.operators:
        return "not reached"
    cells = _cells(report, finding.op)
    showed = {
        at: cells.get(at, Tally())
        for at, tally in _cells(source, finding.op).items()
        if finding.id in tally.findings
    }
    if not showed and report.run.complete and not (report.run.filtered or report.run.shard):
        showed = {frozenset(): report.operators[finding.op].total}
    if not showed or not all(tally.counts for tally in showed.values()):
        return "not reached"
    # A fault of any dtype also showed in dtypes that this executor may lack: ask about its case.
    own = [tally for at, tally in showed.items() if at <= finding.features.items()]
    tallies = own or list(showed.values())
    if not all(tally.answered for tally in tallies):
        return "unsupported"
    # Another fault can hide this one by failing the same cases first.
    return "passed" if all(tally.passed for tally in tallies) else "hidden"


def _cells(report: Report, op: str) -> dict[frozenset[tuple[str, str]], Tally]:
    """Each bin, by its axes and their values."""
    tables = report.operators[op].tables if op in report.operators else []
    return {
        frozenset(zip(table.axes, table.coordinates(key), strict=True)): tally
        for table in tables
        if table.name != coverage.VARIANTS
        for key, tally in table.cells.items()
    }
