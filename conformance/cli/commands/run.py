"""Run the suite. It takes pytest's options too, such as -x, -k, -n and --hypothesis-seed."""

import argparse
import difflib
import os
from typing import TYPE_CHECKING

from ...options import add_run_options

if TYPE_CHECKING:
    import pytest

_PACKAGE = __name__.rsplit(".", 3)[0]
_SUITE = f"{_PACKAGE}.test_conformance"


def configure(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser.add_argument)
    parser.set_defaults(words=[])


def main(args: argparse.Namespace) -> int:
    import pytest

    # The user's own pytest settings stay out, and nothing is written beside the package.
    isolated = [f"--config-file={os.devnull}", "--rootdir=.", "--noconftest", "-pno:cacheprovider"]
    # Shards split the tests by position, so pytest-randomly must not shuffle them.
    isolated += ["-pno:randomly", "--no-header"]
    # By module name, so that a remote worker finds its own copy.
    suite = [f"-p{_PACKAGE}.plugin", "--import-mode=importlib", "--pyargs", _SUITE]
    return pytest.main([*isolated, *suite, *_joined(args.words)], [_Proofreader()])


class _Proofreader:
    """Refuses a stray word in this command's terms, once pytest knows all its options."""

    def pytest_load_initial_conftests(self, parser: "pytest.Parser", args: list[str]) -> None:
        known, unknown = parser.parse_known_and_unknown_args(args)
        if unknown:
            flag = unknown[0].partition("=")[0]
            flags = {"seed": "--hypothesis-seed"}
            add_run_options(lambda own, **_: flags.setdefault(own.lstrip("-"), own))
            near = difflib.get_close_matches(flag.lstrip("-"), flags, 1)
            hint = f"did you mean {flags[near[0]]}?" if near else "see opconform run --help"
            raise ValueError(f"unknown option {flag}; {hint}")
        if stray := [word for word in known.file_or_dir if word != _SUITE]:
            raise ValueError(f"{stray[0]!r} needs an option before it, such as --executor or --op")


def _joined(words: list[str]) -> list[str]:
    """Attach each path to its option: xdist would try to copy a lone one to a remote worker."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in ("--known", "--report", "--junitxml"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
