"""Time the suite: cases a second beside a stock Hypothesis suite, whole runs, and memory.

python benchmarks/suite_speed.py [rate] [runs] [commands] [parallel] [long]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import stock
from hypothesis import HealthCheck, Phase, given, seed, settings

from opconform.conformance.examiner import Examiner
from opconform.conformance.jobs import jobs
from opconform.conformance.ledger import Ledger
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.plan import EFFORTS, Plan
from opconform.conformance.sender import Sender
from opconform.executors.runner import open_runner
from opconform.reports.known import KnownFailures
from opconform.reports.store import read_report

OPS = ("ScatterND", "Trilu")
OPCONFORM = str(Path(sys.executable).with_name("opconform"))
ROUNDS = 5
STOCK_DTYPES = (
    *("float32", "float16", "float64", "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


def our_rate(op: str, number: int) -> float:
    """Cases compared a second. Unsupported ones and shrinking cost time, and do not count."""
    plan = Plan(SUBJECTS[op], EFFORTS["default"], STOCK_DTYPES)
    with open_runner("onnxruntime", {}) as runner:
        examiner, ledger = Examiner(Sender(runner, 20), KnownFailures()), Ledger(plan)
        started = time.perf_counter()
        for job in jobs(plan):
            if job.group in ("small", "bins"):
                job.each_probe(number, lambda probe: examiner.take(probe, ledger) is None)
        examiner.finish(ledger)
        return ledger.result().total.answered / (time.perf_counter() - started)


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
            (got,) = session.run(None, example.feeds)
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
        rounds = [(our_rate(op, number), stock_rate(op, number)) for number in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"{op}: {ours:,.0f} cases/s, stock {theirs:,.0f}: {ours / theirs:.1f}x")


def timed(*words: str, folder: str) -> tuple[float, float]:
    """Seconds, and the peak of all the processes' memory in GiB, shared pages counted once."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([OPCONFORM, *words], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            # The exact figure is slow to read, so it is read only where it could be a new peak.
            if sum(each.memory_info().rss for each in family) > peak * 1.3:
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    return time.perf_counter() - started, peak / 2**30


def run(*words: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        seconds, memory = timed("run", *words, folder=folder)
        report = read_report(Path(folder, "conformance-report"))
    print(
        f"run {' '.join(words)}: {seconds:.1f} s, {memory:.2f} GiB, "
        f"{report.compared:,} cases, {report.verdict}",
        flush=True,
    )
    return seconds


def runs() -> None:
    for op in SUBJECTS:
        run("--effort", "quick", "--op", op)
    run("--op", ",".join(OPS))
    run()


def commands() -> None:
    with tempfile.TemporaryDirectory() as folder:
        timed("run", "--executor", "reference", "-k", "bin", folder=folder)
        for command in ("--help", "show"):
            seconds = statistics.median(timed(command, folder=folder)[0] for _ in range(5))
            print(f"{command}: {seconds:.2f} s")


def parallel() -> None:
    one_core = ("--executor", "reference", "--in-process")
    serial = run(*one_core)
    print(f"-n 2: {serial / run(*one_core, '-n', '2'):.2f}x")


def long() -> None:
    """Memory over the small cases of a default run, and over ten times as long."""
    words = ("--op", "ScatterND", "-k", "not cliffs and not fast_paths and not update")
    seconds = run(*words)
    run(*words, "--effort", "deep", "--time-budget", f"{10 * seconds:.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rate, runs, commands, parallel, long)}
    for name in sys.argv[1:] or parts:
        parts[name]()
