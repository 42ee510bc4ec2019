"""Run the suite. It takes pytest's options too, such as -x, -k, -n and --hypothesis-seed."""

import argparse
import os
from typing import TYPE_CHECKING

from ....reference.spelling import unknown
from ...plugin.options import add_model_options, add_run_options

if TYPE_CHECKING:
    import pytest

_PACKAGE = __name__.rsplit(".", 3)[0]
_OF_PATHS = ("--known", "--report", "--junitxml", "--executor-python", "--data")


def configure(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser.add_argument)
    parser.set_defaults(words=[])


def main(args: argparse.Namespace) -> int:
    import pytest

    # The user's own pytest settings stay out, and nothing is written beside the package.
    isolated = [f"--config-file={os.devnull}", "--rootdir=.", "--noconftest", "-pno:cacheprovider"]
    # Shards split the tests by position, so pytest-randomly must not shuffle them.
    isolated += ["-pno:randomly", "--no-header"]
    # The suite's tests have no `assert`, and pytest would rewrite those of all of Hypothesis.
    isolated.append("--assert=plain")
    # By module name, so that a remote worker finds its own copy.
    suite = [f"-p{_PACKAGE}.plugin.entry", "--import-mode=importlib", "--pyargs", _PACKAGE]
    return pytest.main([*isolated, *suite, *_joined(args.words)], [_Proofreader()])


class _Proofreader:
    """Refuses a stray word in this command's terms, once pytest knows all its options."""

    def pytest_load_initial_conftests(self, parser: "pytest.Parser", args: list[str]) -> None:
        known, others = parser.parse_known_and_unknown_args(args)
        if others:
            flags = ["--hypothesis-seed"]
            add_run_options(lambda flag, **_: flags.append(flag))
            if known.model:
                add_model_options(lambda flag, **_: flags.append(flag))
            flag = others[0].partition("=")[0]
            if flag == "--seed":
                raise ValueError("unknown option '--seed'; did you mean '--hypothesis-seed'?")
            raise ValueError(unknown("option", flag, flags))
        if stray := [word for word in known.file_or_dir if word != _PACKAGE]:
            raise ValueError(f"{stray[0]!r} needs an option before it, such as --executor or --op")


def _joined(words: list[str]) -> list[str]:
    """Attach each path to its option: xdist would try to copy a lone one to a remote worker."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in _OF_PATHS:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
