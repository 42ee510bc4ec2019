"""Time the suite: cases a second beside a stock Hypothesis suite, whole runs, and memory.

python benchmarks/suite_speed.py [PART ...]    # the parts are at the end of this file
"""

import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import pytest
import stock
from hypothesis import HealthCheck, Phase, given, seed, settings

from opconform.conformance.diagnose.group import Findings
from opconform.conformance.operators import SUBJECTS
from opconform.reports.store import read_report

OPS = ("ScatterND", "Trilu")
OPCONFORM = str(Path(sys.executable).with_name("opconform"))
ROUNDS = 5
WAYS = ("planned", "planned, less the time spent on failures", "searched")
STOCK_DTYPES = (
    *("float32", "float16", "float64", "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


class Stopwatch:
    """Times the tests of each file, with all that pytest and the report do for them."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - started

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None]:
        file = Findings.file

        def investigate(*arguments: Any) -> list[Any]:
            with self.timing("failures"):
                return list(file(*arguments))

        with self.timing(item.path.stem), patch.object(Findings, "file", investigate):
            return (yield)


def compare(op: str, number: int, tests: str) -> tuple[int, Mapping[str, float]]:
    """How many cases some tests of a default run compare, and the seconds of each file."""
    suite = ["--pyargs", "opconform.conformance", "--import-mode=importlib", "-k", tests]
    options = ["--executor=onnxruntime", f"--op={op}", f"--dtype={','.join(STOCK_DTYPES)}"]
    plugins = ["--noconftest", "-popconform.conformance.plugin.entry", "-pno:cacheprovider"]
    watch, output = Stopwatch(), io.StringIO()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(output):
        pytest.main([*suite, *options, *plugins, f"--hypothesis-seed={number}"], [watch])
        report = read_report(Path("conformance-report"))
    assert report.run.complete, output.getvalue()
    return report.total.answered, watch.seconds


def our_rates(op: str, number: int) -> tuple[float, float, float]:
    """Valid cases compared a second, in each of `WAYS`. The search follows the plan, as in any run.

    Unsupported cases and the investigation of failures cost time, and do not count.
    """
    planned, alone = compare(op, number, "test_small")
    both, after = compare(op, number, "test_small or (search and not invalid)")
    return (
        planned / alone["test_small"],
        planned / (alone["test_small"] - alone["failures"]),
        (both - planned) / after["test_search"],
    )


def stock_rate(op: str, number: int) -> float:
    """The same, for a suite that shrinks nothing and has no worker process."""
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    compared = 0

    @seed(number)
    @settings(
        max_examples=1000,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(stock.STRATEGIES[op])
    def check(example: stock.Example) -> None:
        nonlocal compared
        try:
            session = onnxruntime.InferenceSession(example.model.SerializeToString())
            got = session.run(None, example.feeds)
        except Exception:  # a type that onnxruntime lacks
            return
        compared += 1
        with suppress(AssertionError):
            stock.assert_close(got, example.expected)

    started = time.perf_counter()
    check()  # pyright: ignore[reportCallIssue]
    return compared / (time.perf_counter() - started)


def rate() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for op in OPS:
        rounds = [(stock_rate(op, number), *our_rates(op, number)) for number in range(ROUNDS)]
        theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
        for way, each in zip(WAYS, ours, strict=True):
            print(
                f"{op} {way}: {each:,.0f} cases/s, stock {theirs:,.0f}: {each / theirs:.1f}x",
                flush=True,
            )


def timed(*words: str, folder: str) -> tuple[float, float]:
    """Seconds, and the peak of all the processes' memory in GiB, shared pages counted once."""
    started, peak, counted_twice = time.perf_counter(), 0, 0
    process = psutil.Popen([OPCONFORM, *words], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            # The exact figure is slow to read, so it is read only where it could be a new peak.
            if sum(each.memory_info().rss for each in family) - counted_twice > peak * 1.02:
                exact = [each.memory_full_info() for each in family]
                counted_twice = sum(each.rss - each.pss for each in exact)
                peak = max(peak, sum(each.pss for each in exact))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    return time.perf_counter() - started, peak / 2**30


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(*words: str) -> float:
    before = children_cpu()
    with tempfile.TemporaryDirectory() as folder:
        seconds, memory = timed("run", *words, folder=folder)
        report = read_report(Path(folder, "conformance-report"))
    print(
        f"run {' '.join(words)}: {seconds:.1f} s, {children_cpu() - before:.1f} CPU s, "
        f"{memory:.2f} GiB, {report.compared:,} cases, {report.verdict}",
        flush=True,
    )
    return seconds


def quick() -> None:
    for op in SUBJECTS:
        run("--effort", "quick", "--op", op)


def default() -> None:
    run("--op", ",".join(OPS))


def whole() -> None:
    run()


def commands() -> None:
    with tempfile.TemporaryDirectory() as folder:
        timed("run", "--executor", "reference", "-k", "bin", folder=folder)
        for command in ("--help", "show"):
            seconds = statistics.median(timed(command, folder=folder)[0] for _ in range(5))
            print(f"{command}: {seconds:.2f} s")


def parallel() -> None:
    one_core = ("--executor", "reference", "--in-process", "--op", ",".join(OPS))
    serial = run(*one_core)
    print(f"-n 2: {serial / run(*one_core, '-n', '2'):.2f}x")


def long() -> None:
    """Memory over the small cases of a default run, and over ten times as long."""
    words = ("--op", "ScatterND", "-k", "not cliffs and not fast_paths and not update")
    seconds = run(*words)
    run(*words, "--effort", "deep", "--time-budget", f"{10 * seconds:.0f}")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (rate, quick, default, whole, commands, parallel, long)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
