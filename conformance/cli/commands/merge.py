"""Join the reports of one run's shards, and exit as the whole run would have."""

import argparse
from pathlib import Path

from ...plugin.options import DEFAULT_REPORT


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", type=Path, metavar="SHARD", nargs="+", help="a shard's report")
    parser.add_argument(
        "--report",
        "-o",
        type=Path,
        default=DEFAULT_REPORT,
        metavar="DIR",
        help="where to write (default: %(default)s)",
    )


def main(args: argparse.Namespace) -> int:
    from ....reports.merging import merge_reports
    from ....reports.terminal import summary_text

    report = merge_reports(args.shards, args.report)
    print(summary_text(report, args.report))
    return report.exit_status
