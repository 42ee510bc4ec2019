"""Turn a report into a known-failures file, so that later runs show only regressions."""

import argparse
import sys
from pathlib import Path

from ...plugin.options import DEFAULT_REPORT


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "report", nargs="?", type=Path, default=DEFAULT_REPORT, help="default: %(default)s"
    )
    parser.add_argument(
        "--output", "-o", type=Path, metavar="FILE", help="a new file to write, instead of printing"
    )


def main(args: argparse.Namespace) -> int:
    from ....reports import files, store
    from ....reports.known import known_text

    report = store.read_report(args.report)
    text = known_text(report)
    if report.run.filtered or report.run.shard or not report.run.complete:
        print("note: the report is of a part of the suite; the rest may fail too", file=sys.stderr)
    if args.output is None:
        print(text, end="")
    elif args.output.exists():
        raise files.FileError(args.output, "exists, and may hold your own rules; name a new file")
    else:
        files.write_atomically(args.output, text.encode())
        print(f"Wrote {args.output}. Run the suite with --known {args.output}")
    return 0
