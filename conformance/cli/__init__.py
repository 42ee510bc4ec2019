"""Check an ONNX runtime's indexing operators, and work with the results."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import NoReturn

from ..plugin.options import INTERRUPTED, USAGE_ERROR
from . import commands


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR, f"{self.format_usage()}{self.prog}: error: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return INTERRUPTED


def _run(words: list[str]) -> int:
    parser = _Parser(prog="opconform", description=__doc__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    modules = {
        found.name: import_module(f"{commands.__name__}.{found.name}")
        for found in iter_modules(commands.__path__)
    }
    for name, module in modules.items():
        subparser = subparsers.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.configure(subparser)
    args, unknown = parser.parse_known_args(words or ["--help"])
    if "words" in args:  # a command that hands its arguments on
        args.words = words[1:]
    elif unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack "≥"
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return modules[args.command].main(args)
    except BrokenPipeError:  # as under `| head`, whose user wants no message
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INTERRUPTED
    except (ValueError, OSError) as error:
        print(f"opconform {args.command}: {error}", file=sys.stderr)
        return USAGE_ERROR
