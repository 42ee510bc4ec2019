"""Run stored cases as they are, with no drawing and no shrinking."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...executors.loading import BUILT_IN
from ...executors.runner import open_runner
from ...reports import wording
from ...reports.bundle import find_bundles, read_bundle
from ...reports.evidence import Evidence, view_of
from ...reports.model import Run
from ..generate.choices import Seeded
from ..generate.common import DTYPE, FORM
from ..generate.plan import EFFORTS, Plan
from ..operators import SUBJECTS
from ..plugin.options import USAGE_ERROR, pairs
from ..run import stored
from ..run.link import Answer, Link
from ..run.outcome import Outcome, forbidding
from ..run.trial import Trial


@dataclass(frozen=True)
class Item:
    name: str
    trials: Sequence[Trial]  # the last is judged; the others only run before it
    run: Run | None = None  # the run that a bundle came from


@dataclass(frozen=True)
class _Executor:
    spec: str
    options: tuple[tuple[str, str], ...]


def replay(args: argparse.Namespace) -> int:
    """Print a line for each item. Return 1 if one fails, or if none had anything to check."""
    unreadable: list[str] = []
    items: list[Item] = []
    for path in args.path:
        with _noting(unreadable):
            items += _items(path, unreadable)
    executors = [_executor(item, args) for item in items]
    outcomes: Counter[str] = Counter()
    with ExitStack() as stack:
        links: dict[_Executor, Link] = {}
        for item, executor in zip(items, executors, strict=True):
            if executor not in links:
                runner = open_runner(
                    executor.spec,
                    dict(executor.options),
                    timeout=args.case_timeout,
                    in_process=args.in_process,
                    python=args.executor_python,
                    graphs=args.graphs,
                )
                links[executor] = Link(stack.enter_context(runner), args.case_timeout)
            outcomes[_replay(item, links[executor])] += 1
    for error in unreadable:
        print(f"opconform replay: {error}", file=sys.stderr)
    outcomes += Counter(unreadable=len(unreadable))
    print(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()) or "no cases")
    if outcomes["failed"] or outcomes["in doubt"] or (args.pedantic and outcomes["advisory"]):
        return 1
    if unreadable:
        return USAGE_ERROR
    return 0 if outcomes["passed"] or outcomes["advisory"] else 1


def answer_item(item: Item, link: Link) -> tuple[Answer, int]:
    """The first bad answer to an item, or else the last, and how many runs that took."""
    *before, trial = item.trials
    if item.run:
        link.restart([each.case for each in before])
    answer, runs = link.ask(trial), 1
    while runs < trial.repeats and answer.outcomes and not answer.worst.is_bad:
        answer, runs = link.ask(trial), runs + 1
    return answer, runs


def _items(path: Path, unreadable: list[str]) -> Iterator[Item]:
    if path.suffix == ".json" and not path.is_dir():
        yield from (Item(trial.source, [trial]) for trial in stored.trials_in(path))
        return
    if not path.exists():
        raise ValueError(f"{path}: no such file or folder")
    folders = find_bundles(path if path.is_dir() else path.parent)
    if not folders:
        raise ValueError(f"{path}: no model.onnx here or below, and it is not a test.json")
    for folder in folders:
        with _noting(unreadable):
            bundle = read_bundle(folder)
            trials = stored.bundle_trials(bundle, str(folder))
            if bundle.record:
                yield Item(str(folder), trials, bundle.record.run)
            else:
                yield from (Item(str(folder), [trial]) for trial in trials)


@contextmanager
def _noting(unreadable: list[str]) -> Iterator[None]:
    """What cannot be read does not stop the rest."""
    try:
        yield
    except (ValueError, OSError) as error:
        unreadable.append(str(error))


def _executor(item: Item, args: argparse.Namespace) -> _Executor:
    options, run = tuple(pairs(args.executor_option).items()), item.run
    if args.executor or not run:
        return _Executor(args.executor or "wgpu", options)
    is_named = (options or not run.options) and (args.executor_python or not run.python)
    if run.executor in BUILT_IN and is_named:
        return _Executor(run.executor, options)
    # A spec or an option can name a program, and a bundle may come from anyone.
    named = wording.executor_options(run)
    raise ValueError(f"{item.name} does not get to choose what runs. If you trust it, add: {named}")


def _replay(item: Item, link: Link) -> str:
    answer, runs = answer_item(item, link)
    if answer.oracle_error:
        print(f"in doubt: {wording.one_line(answer.oracle_error, 500)}")
        return "in doubt"
    worst, who = answer.worst, link.runner.description.name
    status, detail = worst.verdict.outcome, f"{runs} runs" if runs > 1 else ""
    if status == "unsupported":
        detail = worst.reply.message
    elif status == "passed" and not worst.reply.outputs:
        op, reason = worst.trial.op, worst.trial.problem or forbidding(worst.trial)
        detail = f"refused, as it may be: {reason}"
        if op in SUBJECTS and not _runs_a_valid_case(link, op):
            status, detail = "refused", f"which shows nothing, as it runs no valid {op} either"
    if worst.is_bad and worst.reply.variant:
        who += f", variant {worst.reply.variant}"
    line = f"{status} on {who}: {wording.one_line(item.name, 500)}"
    print(f"{line} ({wording.one_line(detail)})" if detail else line)
    if worst.is_bad:
        _print_case(worst)
    return status


def _runs_a_valid_case(link: Link, op: str) -> bool:
    plan = Plan(SUBJECTS[op], EFFORTS["quick"])
    for dtype in plan.dtypes:
        pins = plan.commonplace({**plan.subject.permitted, DTYPE: dtype, FORM: "ones"})
        answer = link.ask(Trial(plan.draw(Seeded(op), pins)))
        if any(outcome.reply.outputs for outcome in answer.outcomes):
            return True
    return False


def _print_case(outcome: Outcome) -> None:
    trial, verdict = outcome.trial, outcome.verdict
    evidence = Evidence(
        [trial.sent],
        () if trial.problem else trial.expectation.outputs,
        outcome.reply.outputs,
        verdict.wrong,
        allowed=verdict.allowed,
        at=outcome.at,
    )
    for line in (verdict.summary, *wording.case_lines(view_of(evidence))):
        print(f"  {wording.printable(line)}")
