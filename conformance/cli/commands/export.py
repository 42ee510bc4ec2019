"""Write a seeded corpus that fills the coverage plan, in ONNX's test-data layout."""

import argparse
from pathlib import Path

from ...plugin.options import add_filters


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    add_filters(parser.add_argument)
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument(
        "--largest",
        type=int,
        default=16,
        choices=(8, 10, 12, 16, 20, 24),
        help="sizes go a little past 2 to this power (default: 16)",
    )


def main(args: argparse.Namespace) -> int:
    from ....reference.dtypes import DTYPES
    from ...operators import SUBJECTS
    from ...plugin.options import chosen
    from ..corpus import export

    ops, dtypes = chosen("--op", args.op, SUBJECTS), chosen("--dtype", args.dtype, DTYPES)
    index = export(args.folder, ops, dtypes, args.seed, 2**args.largest, args.max_opset)
    print(f"{len(index['cases']):,} cases in {args.folder}, listed in index.json")
    if index["left_out"]:
        print(f"{len(index['left_out']):,} bins have no case with one right answer; it names them")
    return 0
