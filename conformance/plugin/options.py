"""The options of a run, as `pytest conformance`, `opconform run` and other commands share them."""

import argparse
import math
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

from ...reference.spelling import unknown

# argparse's `add_argument`, or pytest's `addoption`.
Add = Callable[..., Any]
DEFAULT_REPORT = Path("conformance-report")
DEFAULT_TIMEOUT = 20.0
USAGE_ERROR, INTERRUPTED = 4, 2  # exit codes, as pytest has them


def add_executor_options(add: Add) -> None:
    add(
        "--executor",
        metavar="SPEC",
        help="wgpu (default), another built-in one (opconform doctor lists them), "
        "package.module:name, file.py:name, or 'cmd:PROGRAM ARGS'",
    )
    add(
        "--executor-option",
        metavar="K=V",
        action="append",
        default=[],
        type=_pair,
        help="an option for the executor, such as adapter=NAME; repeatable",
    )
    add(
        "--executor-python",
        metavar="PATH",
        help="run the executor in this Python, which needs only numpy, onnx and the runtime",
    )
    add(
        "--case-timeout",
        metavar="SECONDS",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        help=f"when a case counts as hung; large cases get more (default: {DEFAULT_TIMEOUT:g})",
    )
    add(
        "--graphs",
        action="store_true",
        help="send graphs, open dimensions and sessions to an executor that does not declare them",
    )
    add("--in-process", action="store_true", help="no worker process: for debuggers")
    add("--pedantic", action="store_true", help="advisories fail too")


def add_filters(add: Add) -> None:
    add("--op", metavar="NAME", action="append", default=[], help="only this operator; repeatable")
    add("--dtype", metavar="NAME", action="append", default=[], help="only this dtype; repeatable")
    add("--max-opset", metavar="N", type=_opset, help="draw nothing newer")


def add_run_options(add: Add) -> None:
    add_executor_options(add)
    add_filters(add)
    add(
        "--effort",
        choices=("quick", "default", "deep"),
        default="default",
        help="quick for an edit loop, default for every commit, deep for nights",
    )
    add(
        "--time-budget",
        metavar="SECONDS",
        type=_seconds,
        help="end after about this long, shrinking included, going for breadth first",
    )
    add("--known", metavar="FILE", type=Path, help="known failures (TOML)")
    add(
        "--report",
        metavar="DIR",
        type=Path,
        default=DEFAULT_REPORT,
        help=f"where the report goes (default: {DEFAULT_REPORT})",
    )
    add("--shard", metavar="I/N", type=_shard, help="run the I-th of N parts, counted from 1")


def add_model_options(add: Add) -> None:
    add(
        "--data",
        metavar="DIR",
        type=Path,
        help="the model's inputs: ONNX test data, or .npy or .npz files by name (default: drawn)",
    )
    add(
        "--dim",
        metavar="NAME=N",
        action="append",
        default=[],
        type=_dimension,
        help="the size of an open dimension of the drawn inputs; repeatable",
    )


def chosen(option: str, given: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """Apply a repeatable filter. Case is ignored, commas separate too, and no filter means all."""
    wanted = {name.strip().lower() for each in given for name in each.split(",")}
    spellings = {name.lower(): name for name in known}
    for name in sorted(wanted - spellings.keys()):
        raise ValueError(unknown(option, name, known))
    return tuple(name for name in known if not wanted or name.lower() in wanted)


def _pair(text: str) -> str:
    if "=" not in text[1:]:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return text


def pairs(given: Iterable[str]) -> dict[str, str]:
    return dict(each.split("=", 1) for each in given)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from 0 to a million")
    return seconds


def _opset(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not an opset, such as 18")
    return int(text)


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=N, such as batch_size=4")
    return name, int(size)


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with 1 <= I <= N, such as 2/4")
    return int(index), int(count)
