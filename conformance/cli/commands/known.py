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
    from ....reports.known import MAX_BYTES, parse_known
    from ....reports.known_writer import write_known
    from ...operators import SUBJECTS
    from ...run.facts import vocabulary

    report, words = store.read_report(args.report), vocabulary(SUBJECTS.values())
    run, old = report.run, ""
    if args.update:
        if run.shard:
            raise ValueError("the report is of one shard; join them all with opconform merge")
        if not run.is_finished:
            raise ValueError("the report is of a run that did not finish, so it would lose records")
        old = files.read_text(args.update, MAX_BYTES)
        parse_known(old, words, args.update)  # so that a mistake is named with its file
    elif args.output and args.output.exists():
        raise files.FileError(args.output, "exists, and may hold your own rules; use --update")
    elif run.filtered or run.shard or not run.is_finished:
        print("note: the report is of a part of the suite; the rest may fail too", file=sys.stderr)
    if not any(result.record for result in report.operators.values()):
        print(
            "note: the report has no record of what worked, as after --time-budget", file=sys.stderr
        )
    written = write_known(report, store.report_folder(args.report), words, old)
    path = args.update or args.output
    if not path:
        print(written.text, end="")
    elif written.text == old:
        print(*written.left, f"{path} is up to date.", sep="\n")
    else:
        # Through a link, so that the file which it leads to is the one that changes.
        files.write_atomically(path.resolve(), written.text.encode())
        print(*written.changes, *written.left, sep="\n")
        print(f"Wrote {path}. Run the suite with --known {path}")
    return 0
