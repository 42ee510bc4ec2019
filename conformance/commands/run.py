"""Run the suite. It takes pytest's options too, such as -x, -k, -n and --hypothesis-seed."""

import argparse
import os

from ..options import add_run_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser.add_argument)
    parser.set_defaults(words=[])


def main(args: argparse.Namespace) -> int:
    import pytest

    package = __name__.rsplit(".", 2)[0]
    # The user's own pytest settings stay out, and nothing is written beside the package.
    isolated = [f"--config-file={os.devnull}", "--rootdir=.", "--noconftest", "-pno:cacheprovider"]
    # By module name, so that a remote worker finds its own copy.
    suite = [
        f"-p{package}.plugin",
        "--import-mode=importlib",
        "--pyargs",
        f"{package}.test_conformance",
    ]
    return pytest.main([*isolated, *suite, *_joined(args.words)])


def _joined(words: list[str]) -> list[str]:
    """Attach each path to its option: xdist would try to copy a lone one to a remote worker."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in ("--known", "--report", "--junitxml"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
