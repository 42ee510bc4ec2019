"""Run the suite. It takes pytest's options too, such as -x, -k, -n and --hypothesis-seed."""

import argparse
from pathlib import Path

from ..options import add_run_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser.add_argument)
    parser.set_defaults(words=[])


def main(args: argparse.Namespace) -> int:
    import pytest

    package = __name__.rsplit(".", 2)[0]
    ini = Path(__file__).parents[1] / "pytest.ini"
    # By module name, so that a remote worker finds its own copy. The install may be read-only.
    return pytest.main(
        [
            *("-c", str(ini), "-p", f"{package}.plugin", "-p", "no:cacheprovider", "--noconftest"),
            *("--pyargs", f"{package}.test_conformance", *args.words),
        ]
    )
