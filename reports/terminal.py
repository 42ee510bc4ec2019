"""Reports as plain text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from . import coverage, listing, share, wording
from .model import CoverageTable, Finding, Report, Run, Tally
from .wording import clipped, counted, listed, one_line, printable

MAX_CASES, MAX_GAPS, MAX_MESSAGE_LINES = 3, 6, 10
# How many faults are listed of a severity that fails the run, and of one that does not.
MAX_LISTED, MAX_MINOR = 20, 5
# With more operators than this, a grid for each would push the findings off the screen.
MAX_GRIDS = 2
GRID_COLUMNS = 12
MARKS = {"failed": "FAIL", "advisory": "adv", "known": "known"}


def finding_text(finding: Finding, run: Run, report_dir: Path | None, *, full: bool = False) -> str:
    """One finding with its case. `full` adds the rule, the picture and all that was said."""
    lines = wording.case_lines(finding.view, brief=not full)
    if full and finding.view.picture:
        lines += [*finding.view.picture, finding.view.picture_caption]
    lines += wording.remarks(finding, gap="    ")
    stderr = finding.stderr.strip().splitlines()
    if one_line(finding.summary) != finding.summary:  # a compiler's error needs its own lines
        message = [line for line in finding.summary.splitlines() if line.strip()]
        lines += [f"message: {line}" for line in (message if full else _start(message))]
    if full:
        facts = {"rule": finding.rule, "judged by": finding.oracle}
        lines += [f"{label}: {fact}" for label, fact in facts.items() if fact]
        lines.append(f"explains {counted(finding.count, 'case')}")
    else:
        stderr = _gist(stderr)
    lines += [f"stderr: {line}" for line in stderr if line]
    if report_dir:
        lines.append(wording.replay_command(finding, run, report_dir))
    label = "" if finding.severity == "failed" else f"[{finding.severity}] "
    return _joined([label + wording.headline(finding, run), *(f"  {line}" for line in lines)])


def summary_text(report: Report, report_dir: Path | None, *, every_id: bool = False) -> str:
    """The end of a run: a case for each of the worst faults, their list, and the verdict last.

    `every_id` lists every finding, in place of the cases. `report_dir` is None if the report could
    not be written. This is then the only record, so it has the case of every finding.
    """
    run, entries = report.run, listing.entries_of(report)
    failing = [entry.fault.lead for entry in entries if run.is_failed_by(entry.fault.severity)]
    shown = [] if every_id else failing[:MAX_CASES]
    if report_dir is None:
        shown = [finding for entry in entries for finding in entry.fault.findings]
    sections = [
        _run_lines(run),
        aligned(coverage.overview(report.operators)) if report.operators else [],
        *(
            _grid_lines(name, result.tables[0], depth=2)
            for name, result in report.operators.items()
            if result.tables and result.total.answered and len(report.operators) <= MAX_GRIDS
        ),
        gap_lines(report),
        _model_lines(report),
        *([finding_text(finding, run, report_dir)] for finding in shown),
        *(_list_lines(group, run, every_id) for group in listing.by_severity(entries).values()),
        ["opconform show ID prints a case."] if entries and report_dir else [],
        note_lines(report, report_dir),
        [
            f"{wording.verdict_title(report)}: {wording.verdict_detail(report)}",
            f"report: {report_dir / 'index.html'}" if report_dir else "No report was written.",
        ],
    ]
    return "\n\n".join(_joined(lines) for lines in sections if lines)


def coverage_text(report: Report) -> str:
    """Every table of every operator, and why cases were unsupported."""
    sections = []
    for name, result in report.operators.items():
        sections += [_grid_lines(name, table, depth=3) for table in result.tables]
        sections.append(
            [f"{name}: {n:,} unsupported: {one_line(why)}" for why, n in result.unsupported.items()]
        )
    sections.append(
        ["A number counts a bin's cases, all passed; n/a: unsupported; ?: not reached."]
    )
    return "\n\n".join(_joined(lines) for lines in sections if lines)


def aligned(rows: Sequence[Sequence[str]], *, left: int = 1) -> list[str]:
    """Rows as columns, the first `left` of them flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def _joined(lines: Iterable[str]) -> str:
    return printable("\n".join(lines))


def _start(message: list[str]) -> list[str]:
    lines = [clipped(line, 400) for line in message]
    return lines if len(lines) <= MAX_MESSAGE_LINES else [*lines[:MAX_MESSAGE_LINES], "…"]


def _gist(stderr: list[str]) -> list[str]:
    """The start and the end, without stack frames, which most languages indent."""
    lines = [one_line(line, 160) for line in stderr if line[:1].strip()]
    return lines if len(lines) <= 4 else [*lines[:2], "…", lines[-1]]


def _run_lines(run: Run) -> list[str]:
    device = f" on {one_line(run.device)}" if run.device else ""
    return [f"{one_line(run.title)}{device}; effort {run.effort}, seed {run.seed}"]


def _model_lines(report: Report) -> list[str]:
    if not report.model:
        return []
    heading = f"{one_line(report.run.model)}: {wording.share_text(report.model)}"
    return [heading, *(f"  {line}" for line in share.lines(report.model))]


def _cell_text(tally: Tally | None) -> str:
    if tally is None:
        return ""
    status = tally.status
    if status in MARKS:
        return f"{MARKS[status]} {tally.counts[status]}/{tally.answered}"
    return {"passed": str(tally.passed), "unsupported": "n/a", "not reached": "?"}[status]


def _grid_lines(op: str, table: CoverageTable, depth: int) -> list[str]:
    grid = coverage.grid_of(table, depth)
    declined = [
        name
        for name, row in grid.rows.items()
        if all(tally.status == "unsupported" for tally in row if tally)
    ]
    lines = []
    for part in grid.folded(GRID_COLUMNS):
        rows = [
            [name, *map(_cell_text, row)] for name, row in part.rows.items() if name not in declined
        ]
        header = [["", *level] for level in zip(*part.columns, strict=True)]
        lines += aligned(header + rows) if rows else []
    if declined:
        lines.append(f"unsupported: {', '.join(declined)}")
    return [f"{op}: cases by {' and '.join(table.axes[:depth])}", *(f"  {line}" for line in lines)]


def gap_lines(report: Report) -> list[str]:
    """Name the bins that no case reached."""
    if not report.operators or report.run.model:
        return []
    if report.run.shard:
        return ["Other shards fill the remaining bins; opconform merge names any gap."]
    if not report.run.is_finished:
        return ["The run stopped early; opconform show --coverage prints the bins that it reached."]
    lines = [
        f"not reached: {op} {table}: {listed(keys, 4)}"
        for op, result in report.operators.items()
        for table, keys in coverage.gaps(result).items()
    ]
    if len(lines) > MAX_GAPS:
        more = f"not reached: bins in {len(lines) - MAX_GAPS + 1} more tables"
        lines[MAX_GAPS - 1 :] = [f"{more} (opconform show --coverage prints all)"]
    return lines


def _list_lines(entries: Sequence[listing.Entry], run: Run, every_id: bool) -> list[str]:
    """The faults of one severity. Those that do not fail the run get a line each, and few."""
    severity = entries[0].fault.severity
    is_brief = not every_id and not run.is_failed_by(severity)
    usual = MAX_MINOR if is_brief else MAX_LISTED
    limit = len(entries) if every_id else usual
    rows = []
    for entry in entries[:limit]:
        where = f"{entry.operators}; {entry.extent}"
        if is_brief:
            rows.append([entry.harm, f"{clipped(entry.title, 60)} ({where})"])
        elif every_id:
            rows.append([entry.harm, f"{entry.title} ({where})"])
            rows += [["", f"  {f.id}  {one_line(f.depends)}"] for f in entry.fault.findings]
        else:
            what = "; ".join(filter(None, [clipped(entry.title, 90), entry.condition]))
            rows += [[entry.harm, clipped(what, 120)], ["", f"  {where}; {entry.fault.lead.id}"]]
    if len(entries) > limit:
        rows.append(["", f"and {len(entries) - limit:,} more, which opconform show lists"])
    heading = f"{wording.faults_text(len(entries), severity)}:"
    return [heading, *(f"  {line}" for line in aligned(rows, left=2))]


def note_lines(report: Report, report_dir: Path | None) -> list[str]:
    lines = [f"note: {note}" for note in report.run.notes]
    lines += [f"fixed, as its witness now passes: {name}" for name in report.run.fixed]
    lines += [f"not fixed, but its witness no longer shows it: {n}" for n in report.run.lapsed]
    if report.run.fixed or report.run.lapsed:
        lines.append("Such a rule excuses nothing, and opconform known --update FILE drops it.")
    lines += [f"known failure that matched nothing: {rule}" for rule in report.run.unused_rules]
    is_own_python = ":" in report.run.executor and not report.run.executor.startswith("cmd:")
    if is_own_python and any((f.kind, f.severity) == ("error", "failed") for f in report.findings):
        lines.append("To decline a case, raise opconform.executors.protocol.Unsupported.")
    if report.kept and report_dir:
        where = report_dir / "failures"
        lines.append(f"kept in {where} from earlier runs: {listed(report.kept, 3)}")
    return lines
