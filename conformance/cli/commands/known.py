"""Turn a report into a known-failures file, so that later runs show only regressions."""

import argparse
import sys
from pathlib import Path

from ...plugin.options import DEFAULT_REPORT


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "report", nargs="?", type=Path, default=DEFAULT_REPORT, help="default: %(default)s"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--output", "-o", type=Path, metavar="FILE", help="a new file to write, instead of printing"
    )
    where.add_argument(
        "--update",
        type=Path,
        metavar="FILE",
        help="bring this file up to date, keeping its reasons",
    )


def main(args: argparse.Namespace) -> int:
    from ....reports import files, store
    from ....reports.known import MAX_BYTES, KnownFailures, load_known
    from ....reports.known_writer import known_text
    from ...operators import SUBJECTS
    from ...run.facts import vocabulary

    report, folder = store.read_report(args.report), store.report_folder(args.report)
    old, old_text = KnownFailures(), ""
    if args.update:
        if report.run.shard or not report.run.is_finished:
            raise ValueError(
                "the report is of a shard or an unfinished run, and would lose records"
            )
        old = load_known(args.update, vocabulary(SUBJECTS.values()))
        old_text = files.read_text(args.update, MAX_BYTES)
    elif args.output and args.output.exists():
        raise files.FileError(args.output, "exists, and may hold your own rules; use --update")
    elif report.run.filtered or report.run.shard or not report.run.complete:
        print("note: the report is of a part of the suite; the rest may fail too", file=sys.stderr)
    text = known_text(report, folder, old, old_text)
    if path := args.update or args.output:
        files.write_atomically(path, text.encode())
        print(f"Wrote {path}. Run the suite with --known {path}")
    else:
        print(text, end="")
    return 0
