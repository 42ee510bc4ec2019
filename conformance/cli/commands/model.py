"""Check a runtime on the indexing in your own model. It takes the options of run too."""

import argparse
from pathlib import Path

from ...plugin.options import add_model_options, add_run_options
from . import run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.onnx")
    add_model_options(parser.add_argument)
    add_run_options(parser.add_argument)
    # pytest reads these. Here they only keep their values from passing for the model.
    for flag in ("-k", "-n", "--hypothesis-seed", "--junitxml", "--maxfail"):
        parser.add_argument(flag, help=argparse.SUPPRESS)
    parser.set_defaults(words=[])


def main(args: argparse.Namespace) -> int:
    args.words.remove(args.model)
    args.words.append(f"--model={Path(args.model)}")
    return run.main(args)
