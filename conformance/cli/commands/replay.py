"""Run a failure bundle, a folder of them, any ONNX test-data folder, or a test.json."""

import argparse
from pathlib import Path

from ...plugin.options import add_executor_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, nargs="+", metavar="PATH")
    add_executor_options(parser.add_argument)


def main(args: argparse.Namespace) -> int:
    from ..replay import replay

    return replay(args)
