"""Put executors side by side, or say what was fixed and what broke between two runs."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", type=Path, metavar="A", help="a report; of two runs, the earlier")
    parser.add_argument("others", type=Path, metavar="B", nargs="+", help="more reports")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page")


def main(args: argparse.Namespace) -> int:
    from ....reports import files, pages, store
    from ....reports.comparison import Comparison

    paths = [args.first, *args.others]
    comparison = Comparison(paths, [store.read_report(path) for path in paths])
    if args.html:
        files.check_ours(args.html, store.MARKS["index.html"])
        page = pages.comparison_page(comparison, args.html, list(map(store.report_folder, paths)))
        files.write_atomically(args.html, page.encode())
    print(comparison.text())
    return int(comparison.has_regression)
