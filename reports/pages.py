"""Reports as HTML and Markdown. Whatever an executor said stays text in both."""

import base64
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import jinja2

from . import coverage, listing, share, terminal, wording
from .comparison import Comparison
from .model import STATUSES, Report, Tally, TensorView

# A job summary on GitHub may have 1 MiB.
SUMMARY_CASES, SUMMARY_LISTED = 10, 100
# Each status has a sign, so that the page needs no colour.
SIGNS = {
    "failed": "✕",
    "internal": "‼",
    "advisory": "▲",
    "known": "◆",
    "passed": "✓",
    "unsupported": "⊘",
    "not reached": "?",
}


def render(template: str, **context: object) -> str:
    return _ENVIRONMENT.get_template(f"{template}.jinja").render(context)


def report_page(report: Report, folder: Path, archives: Mapping[str, bytes]) -> str:
    """`archives` has the bundles that can be saved from the page, as zip files by id."""
    entries = listing.entries_of(report)
    findings = [finding for entry in entries for finding in entry.fault.findings]
    ranks = {finding.id: (finding.severity, place) for place, finding in enumerate(findings)}

    def findings_of(tally: Tally) -> list[str]:
        """A bin's findings, led by the worst of those that gave it its colour."""
        ids = [each for each in tally.findings if each in ranks]
        return sorted(ids, key=lambda each: (ranks[each][0] != tally.status, ranks[each][1]))

    return render(
        "report.html",
        report=report,
        folder=folder,
        entries=entries,
        findings_of=findings_of,
        archives={name: base64.b64encode(content).decode() for name, content in archives.items()},
    )


def report_summary(report: Report, folder: Path) -> str:
    return render(
        "summary.md",
        report=report,
        folder=folder,
        entries=listing.entries_of(report),
        in_full=SUMMARY_CASES,
        listed=SUMMARY_LISTED,
    )


def comparison_page(comparison: Comparison, path: Path, folders: Sequence[Path]) -> str:
    """The page that is to lie at `path`, with links to the reports in `folders`."""
    links = [quote(os.path.relpath(folder / "index.html", path.parent)) for folder in folders]
    return render("comparison.html", comparison=comparison, links=links)


def _markdown_text(text: str) -> str:
    """One line in which no character starts markup, a link or a mention."""
    text = wording.one_line(text, 2000)
    text = re.sub(
        r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+]", r"\\\g<0>", text
    )
    text = re.sub(r"^(\d+)([.)])(?= )", r"\1\\\2", text)
    return (
        text.replace("&", "&amp;")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
        .replace("@", "@&#8203;")
    )


def _fenced(text: str) -> str:
    """A code block whose fence is longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{wording.printable(text).rstrip()}\n{fence}"


def _short(count: int) -> str:
    """At most four characters, so that a heat map keeps its size in a long run."""
    for unit, size in (("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{count // size}{unit}"
    return str(count)


def _rows(tensor: TensorView) -> list[tuple[str, list[tuple[str, bool]]]]:
    """Each row of the window: its leading indices, and its cells with whether they are wrong."""
    width = tensor.window[-1] if tensor.window else 1
    cells = [(cell, place in tensor.wrong) for place, cell in enumerate(tensor.cells)]
    rows = []
    for row, start in enumerate(range(0, len(cells), width or 1)):
        index = []
        for origin, extent in zip(tensor.origin[-2::-1], tensor.window[-2::-1], strict=True):
            row, offset = divmod(row, extent)
            index.insert(0, str(origin + offset))
        rows.append((",".join(index), cells[start : start + width]))
    return rows


def _outline(picture: list[str]) -> str:
    """An SVG path over the runs of "#"."""
    return "".join(
        f"M{run.start()} {y}h{len(run[0])}v1H{run.start()}z"
        for y, row in enumerate(picture)
        for run in re.finditer("#+", row)
    )


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=jinja2.select_autoescape(["html.jinja"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.globals.update(
    coverage=coverage,
    listing=listing,
    share=share,
    terminal=terminal,
    wording=wording,
    SIGNS=SIGNS,
    STATUSES=STATUSES,
)
_ENVIRONMENT.filters.update(
    text=_markdown_text, fenced=_fenced, python=repr, short=_short, rows=_rows, outline=_outline
)
