"""Run stored cases as they are, with no drawing and no shrinking."""

import argparse
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ..executors.loading import BUILT_IN
from ..executors.runner import open_runner
from ..reference.oracle import OracleError
from ..reports import wording
from ..reports.bundle import find_bundles, read_bundle
from ..reports.evidence import Evidence, view_of
from ..reports.model import Run
from . import stored
from .options import pairs
from .probe import Attempt, Probe
from .sender import Sender

Executor = tuple[str, tuple[tuple[str, str], ...]]  # a spec and its options


@dataclass(frozen=True)
class _Item:
    name: str
    probes: list[Probe]  # the last is judged; the others only run before it
    run: Run | None = None  # the run that a bundle came from


def replay(args: argparse.Namespace) -> int:
    """Print a line for each item, and return 1 if one fails or none could be compared."""
    items = [item for path in args.path for item in _items(path)]
    executors = [_executor(item, args) for item in items]
    outcomes: Counter[str] = Counter()
    with ExitStack() as stack:
        senders: dict[Executor, Sender] = {}
        for item, executor in zip(items, executors, strict=True):
            if executor not in senders:
                runner = open_runner(
                    executor[0],
                    dict(executor[1]),
                    timeout=args.case_timeout,
                    in_process=args.in_process,
                )
                senders[executor] = Sender(stack.enter_context(runner), args.case_timeout)
            outcomes[_replay(item, senders[executor])] += 1
    print(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()))
    failed = outcomes["failed"] or outcomes["in doubt"] or (args.pedantic and outcomes["advisory"])
    return int(bool(failed) or not outcomes["passed"] + outcomes["advisory"])


def _items(path: Path) -> Iterator[_Item]:
    if path.suffix == ".json" and not path.is_dir():
        yield from (_Item(probe.labels["source"], [probe]) for probe in stored.cases_in(path))
        return
    if not path.exists():
        raise ValueError(f"{path}: no such file or folder")
    folders = find_bundles(path if path.is_dir() else path.parent)
    if not folders:
        raise ValueError(f"{path}: no model.onnx here or below, and it is not a test.json")
    for folder in folders:
        bundle = read_bundle(folder)
        probes = stored.bundle_probes(bundle, folder)
        if bundle.record:
            yield _Item(str(folder), probes, bundle.record.run)
        else:
            yield from (_Item(str(folder), [probe]) for probe in probes)


def _executor(item: _Item, args: argparse.Namespace) -> Executor:
    options = tuple(pairs(args.executor_option).items())
    if args.executor or not item.run:
        return args.executor or "wgpu", options
    if item.run.executor in BUILT_IN and (options or not item.run.options):
        return item.run.executor, options
    # A spec or an option can name a program, and a bundle may come from anyone.
    words = [
        word for pair in item.run.options.items() for word in ("--executor-option", "=".join(pair))
    ]
    named = wording.printable(shlex.join(["--executor", item.run.executor, *words]))
    raise ValueError(f"{item.name} does not get to choose what runs. If you trust it, add: {named}")


def _replay(item: _Item, sender: Sender) -> str:
    *before, probe = item.probes
    name = wording.one_line(item.name, 500)
    if item.run:
        sender.restart([each.case for each in before])
    try:
        probe.check_stored()
        attempt, runs = _first_bad(probe, sender)
    except OracleError as error:
        print(f"in doubt: {wording.one_line(str(error), 500)}")
        return "in doubt"
    outcome, title = attempt.verdict.outcome, sender.runner.description.name
    if not attempt.is_bad:
        detail = attempt.reply.message if outcome == "unsupported" else f"{runs} runs" * (runs > 1)
        print(f"{outcome} on {title}: {name}" + f" ({wording.one_line(detail)})" * bool(detail))
        return outcome
    variant = f", variant {attempt.reply.variant}" * bool(attempt.reply.variant)
    print(f"{outcome} on {title}{variant}: {name}" + f" (in run {runs})" * (runs > 1))
    expected = () if probe.problem else (probe.expectation.output,)
    verdict, got = attempt.verdict, attempt.reply.outputs
    view = view_of(Evidence([probe.sent], expected, got, verdict.wrong, allowed=verdict.allowed))
    for line in (verdict.summary, *wording.case_lines(view)):
        print(f"  {wording.printable(line)}")
    return outcome


def _first_bad(probe: Probe, sender: Sender) -> tuple[Attempt, int]:
    """The worst answer of the first run that has a bad one, and how many runs that took."""
    runs = 0
    while True:
        runs += 1
        worst = max(sender.run(probe), key=lambda a: (a.verdict.outcome == "failed", a.is_bad))
        if worst.is_bad or runs >= probe.repeats:
            return worst, runs
