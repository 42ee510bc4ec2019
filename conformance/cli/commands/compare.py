"""Put executors side by side, or say what was fixed and what broke between two runs."""

import argparse
from pathlib import Path

from ...plugin.options import add_executor_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", type=Path, metavar="A", help="a report; of two runs, the earlier")
    parser.add_argument("others", type=Path, metavar="B", nargs="+", help="more reports")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page")
    add_executor_options(parser.add_argument)


def main(args: argparse.Namespace) -> int:
    from ....reports import files, pages, store
    from ....reports.comparison import Comparison
    from ..witnesses import Witnesses

    paths = [args.first, *args.others]
    reports = [store.read_report(path) for path in paths]
    for report in reports:
        report.run.pedantic |= args.pedantic
    if args.html:
        files.check_ours(args.html, store.MARKS["index.html"])
    with Witnesses(paths, reports, args) as witnesses:
        comparison = Comparison(paths, reports, witnesses.run, witnesses.notes)
        print(comparison.text())
        if args.html:
            folders = [store.report_folder(path) for path in paths]
            page = pages.comparison_page(comparison, args.html, folders)
            files.write_atomically(args.html, page.encode())
        return int(comparison.has_regression)
