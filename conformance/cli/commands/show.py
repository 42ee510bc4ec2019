"""List a report's findings, or print one with its wrong cells marked."""

import argparse
from pathlib import Path

from ...plugin.options import DEFAULT_REPORT


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", nargs="?", type=Path, help=f"a report or a bundle (default: {DEFAULT_REPORT})"
    )
    parser.add_argument("id", nargs="?", help="a finding's id, or a part of it")
    parser.add_argument("--coverage", action="store_true", help="print every coverage table")
    parser.add_argument("--source", action="store_true", help="print the finding's kernel source")


def main(args: argparse.Namespace) -> int:
    from ....reports import store, terminal, wording
    from ....reports.model import is_id

    path, part = args.path or DEFAULT_REPORT, args.id
    if part is None and not path.exists() and is_id(str(path)) and DEFAULT_REPORT.is_dir():
        path, part = DEFAULT_REPORT, str(path)
    if (path / store.RECORD).exists():
        record = store.read_record(path)
        run, findings, folder = record.run, [record.finding], path.resolve().parent.parent
    else:
        report, folder = store.read_report(path), store.report_folder(path)
        if args.coverage:
            print(terminal.coverage_text(report))
            return 0
        if part is None:
            print(terminal.summary_text(report, folder, every_id=True))
            return 0
        run = report.run
        findings = [finding for finding in report.findings if finding.id == part]
        findings = findings or [finding for finding in report.findings if part in finding.id]
        if not findings:
            ids = wording.listed([finding.id for finding in report.findings], 5) or "none"
            raise ValueError(f"{path} has no finding {part!r}; it has {ids}")
    if args.source:
        texts = [wording.printable(f.source) or f"{f.id} has no source" for f in findings]
    else:
        texts = [terminal.finding_text(f, run, folder, full=True) for f in findings]
    print("\n\n".join(texts))
    return 0
