"""Measure the graph tests on faults planted in an optimising runtime, and on correct ones.

docs/mutation-score.md has the method and the results. Tables go to stdout, progress to stderr.
"""

import argparse
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from mutation.graphs import PASSES, Runtime
from mutation.graphs.witnesses import PLANTED, SETS
from mutation.pages import trials
from mutation.tables import table
from onnx import printer

from opconform.conformance.diagnose.graphs import GraphFindings
from opconform.conformance.diagnose.group import Findings
from opconform.conformance.diagnose.witnesses import KnownFaults
from opconform.conformance.generate.plan import EFFORTS
from opconform.conformance.graphs.plan import GraphPlan
from opconform.conformance.run.link import Answer, Link
from opconform.conformance.run.trial import Trial
from opconform.executors.replies import answer
from opconform.executors.runner import open_runner
from opconform.reference.case import Case
from opconform.reports.known import KnownFailures
from opconform.reports.model import GRAPHS

PLAN = GraphPlan(EFFORTS["default"])
RUNTIME = "mutation.graphs:Runtime"
CORRECT = {"oracle": "reference", "runtime": RUNTIME, "optimiser": "mutation.graphs:OPTIMISER"}
_TIMEOUT = 60


@dataclass(frozen=True)
class Catch:
    fault: str
    cases: int  # drawn, with the one that failed
    shrunk: Case
    passes: Sequence[str]  # that the finding names

    @property
    def minimum(self) -> int:
        return len(PLANTED[self.fault].witness.case().nodes)

    @property
    def excess(self) -> int:
        return len(self.shrunk.nodes) - self.minimum


def hunt(drawn: Iterable[Trial], faults: Collection[str]) -> dict[str, Catch]:
    """Show each case to the faults that are still alive and that it could bring into play.

    A case that fails with no fault planted catches nothing.
    """
    alive, caught = set(faults), {}
    with _linked(RUNTIME) as right:
        for cases, trial in enumerate(drawn, 1):
            for fault in sorted(alive & _asked_about(trial)):
                with _linked(RUNTIME, fault=fault) as link:
                    if _fails(failure := link.ask(trial)) and not _fails(right.ask(trial)):
                        caught[fault] = Catch(fault, cases, *_diagnosed(link, failure))
                        alive.remove(fault)
                        print(f"case {cases}: {fault}", file=sys.stderr)
            if not alive:
                break
    return caught


def complaints(drawn: Iterable[Trial], spec: str, **options: str) -> Iterator[tuple[Trial, str]]:
    """Whatever is not a pass."""
    with _linked(spec, **options) as link:
        for each in link.stream(drawn):
            if not each.outcomes:
                yield each.trial, f"the oracle failed: {each.oracle_error}"
            elif (verdict := each.worst.verdict).outcome != "passed":
                yield (
                    each.trial,
                    f"{verdict.outcome}: {each.worst.reply.message or verdict.summary}",
                )


@contextmanager
def _linked(spec: str, **options: str) -> Iterator[Link]:
    with open_runner(spec, options, in_process=True) as runner:
        yield Link(runner, _TIMEOUT)


def _asked_about(trial: Trial) -> set[str]:
    runtime, feed_sets = Runtime(), [dict(feeds) for feeds in trial.case.feed_sets]
    list(answer(runtime, trial.model.SerializeToString(), feed_sets, None))
    return runtime.slips.asked


def _fails(each: Answer) -> bool:
    return bool(each.outcomes) and each.worst.verdict.outcome == "failed"


def _diagnosed(link: Link, failure: Answer) -> tuple[Case, Sequence[str]]:
    """File a failure as a run files its first. Return the finding's graph and its passes."""
    findings = Findings(link, {GRAPHS: PLAN}, KnownFaults(link, KnownFailures(), lambda _: False))
    *_, filed = GraphFindings(link, findings).file(failure.worst, failure.before)
    assert filed.evidence
    return filed.evidence.cases[-1], filed.finding.passes


def planted(args: argparse.Namespace) -> None:
    """Faults in rewrites, shape handling and session state."""
    names = [n for n, each in PLANTED.items() if each.set in args.set and re.search(args.only, n)]
    for seed in args.seeds:
        drawn = trials(PLAN, seed, [GRAPHS])
        caught = hunt(drawn, names)
        print(f"Seed {seed}: {len(drawn):,} graphs.\n")
        groups: dict[str, list[str]] = {}
        for field in ("kind", "area", "set"):
            for name in names:
                groups.setdefault(getattr(PLANTED[name], field), []).append(name)
        header = ["", "faults", "caught", "at the minimum", "within one node", "pass named"]
        rows = (groups | {"all": names}).items()
        table(header, ([title, *_counts(group, caught)] for title, group in rows))
        if firsts := [each.cases for each in caught.values()]:
            print(f"First catch: median case {median(firsts):,.0f}, last {max(firsts):,}.\n")
        table(["survivor"], ([name] for name in names if name not in caught))
        shown = [
            each
            for each in caught.values()
            if args.each or each.excess or (_is_in_a_pass(each.fault) and not _names_its_pass(each))
        ]
        rows = (
            [e.fault, e.cases, len(e.shrunk.nodes), e.minimum, " ".join(e.passes)] for e in shown
        )
        table(["fault", "case", "nodes", "minimum", "passes named"], rows)
        for each in shown:
            if each.excess:
                print(f"{each.fault}\n{printer.to_text(each.shrunk.model().graph)}\n")


def _is_in_a_pass(fault: str) -> bool:
    return fault.partition("/")[0] in PASSES


def _names_its_pass(catch: Catch) -> bool:
    return catch.fault.partition("/")[0] in catch.passes


def _counts(names: Sequence[str], caught: Mapping[str, Catch]) -> list[object]:
    catches = [caught[name] for name in names if name in caught]
    in_passes = [each for each in catches if _is_in_a_pass(each.fault)]
    within = [sum(each.excess <= most for each in catches) for most in (0, 1)]
    named = f"{sum(map(_names_its_pass, in_passes))} of {len(in_passes)}"
    return [len(names), len(catches), *within, named]


def alarms(args: argparse.Namespace) -> None:
    """False alarms on the oracle, and on the runtime and its optimiser with no fault planted."""
    executors = {name: spec for name, spec in CORRECT.items() if re.search(args.only, name)}
    rows = []
    for seed in args.seeds:
        drawn, counts = trials(PLAN, seed, [GRAPHS]), []
        for name, spec in executors.items():
            found = list(complaints(drawn, spec))
            for trial, text in found:
                graph = printer.to_text(trial.model.graph)
                print(f"{name}, seed {seed}: {text}\n{graph}", file=sys.stderr)
            counts.append(len(found))
        rows.append([seed, len(drawn), *counts])
        print(*rows[-1], file=sys.stderr)
    table(["seed", "graphs", *(f"not passed: {name}" for name in executors)], rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for command, seeds in ((planted, 1), (alarms, 20)):
        own = commands.add_parser(command.__name__, help=command.__doc__)
        own.set_defaults(command=command)
        own.add_argument("--seeds", nargs="+", type=int, default=range(seeds))
        own.add_argument("--only", default="", metavar="REGEX", help="select by name")
        if command is planted:
            own.add_argument("--set", nargs="+", choices=SETS, default=SETS, help="of faults")
            own.add_argument("--each", action="store_true", help="list every catch")
    args = parser.parse_args(arguments)
    args.command(args)


if __name__ == "__main__":
    main()
