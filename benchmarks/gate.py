"""Measure causes, grouping and the known-failures gate on pairs of planted faults.

docs/causes.md has the method and the results. The table goes to stdout, and each miss to stderr.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from mutation.faults import PLANTED
from mutation.pair import Pair

from opconform.conformance import cli, test_small
from opconform.conformance.diagnose.wording import is_certain
from opconform.conformance.generate.choices import Seeded
from opconform.conformance.generate.common import DTYPE
from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.plugin import processes  # noqa: F401 - loaded once, for every run
from opconform.conformance.run.outcome import Outcome, assess
from opconform.conformance.run.trial import Trial
from opconform.executors.replies import answer
from opconform.reports.causes import covers, where_of
from opconform.reports.model import Finding, Report
from opconform.reports.store import read_report

# A fault is used if it fails at least so many of the planned small cases, so that a run meets it.
_LEAST_FAILURES = 2
_UNSTEADY = ("stale caches", "races")
_FRESH_DRAWS, _FRESH_INSIDE = 3000, 40


@dataclass(frozen=True)
class Faults:
    op: str
    first: str = ""
    second: str = ""
    inside: str = ""  # as `Pair` takes it

    def executor(self) -> Pair:
        return Pair(self.first, self.second, self.inside)

    def run(self, folder: Path, *words: str) -> Report:
        """A quick run of the whole suite, in a process of its own."""
        options = [f"--executor-option={k}={v}" for k, v in vars(self).items() if v and k != "op"]
        command = ["run", "--executor=mutation.pair:Pair", "--in-process", "--effort=quick"]
        folder.mkdir()
        opconform(folder, *command, f"--op={self.op}", *options, *words)
        return read_report(folder / "conformance-report")


def opconform(folder: Path, *words: str) -> None:
    def call() -> None:
        with (
            chdir(folder),
            Path("log").open("a") as log,
            redirect_stdout(log),
            redirect_stderr(log),
        ):
            cli.main(words)

    process = get_context("fork").Process(target=call)
    process.start()
    process.join()


@cache
def planned(op: str) -> list[Trial]:
    """The small cases of the baseline's plan."""
    plan = Plan(SUBJECTS[op], EFFORTS["quick"])
    tests = {
        test_small.test_matches_reference: test_small.each_dtype_and_mode,
        test_small.test_matches_reference_in_every_bin: test_small.each_table,
    }
    jobs = (
        replace(j, seed=f"0 {test.__name__}") for test, make in tests.items() for j in make(plan)
    )
    return [Trial(case) for job in jobs for case, _ in job.draw()]


def outcome_of(executor: Pair, trial: Trial) -> Outcome:
    feeds = {name: tensor.copy() for name, tensor in trial.case.feeds().items()}
    steps = answer(executor, trial.model.SerializeToString(), [feeds], None)
    return assess(trial, [step.reply for step in steps if step.reply])[0]


@cache
def failures(faults: Faults) -> dict[int, object]:
    """What the executor answers on each planned case that it fails."""
    executor = faults.executor()
    outcomes = (outcome_of(executor, trial) for trial in planned(faults.op))
    return {
        at: (each.reply.status, [(x.shape, repr(x.tolist())) for x in each.reply.outputs])
        for at, each in enumerate(outcomes)
        if each.verdict.outcome == "failed"
    }


def adds_a_fault(pair: Faults) -> bool:
    """Whether each fault still shows beside the other: in a new failure, or a changed one."""
    both = failures(pair).items()
    alone = (Faults(pair.op, pair.first), Faults(pair.op, "", pair.second, pair.inside))
    return all(
        len([x for x in both if x not in failures(each).items()]) >= _LEAST_FAILURES
        for each in alone
    )


def faults_of(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity == "failed"]


def fresh_inside(faults: Faults, finding: Finding) -> Iterator[bool]:
    """Whether each of some cases fails, drawn with no regard to the cause and lying inside it."""
    plan, choices = Plan(SUBJECTS[faults.op], EFFORTS["default"]), Seeded("fresh")
    executor, left = faults.executor(), _FRESH_INSIDE
    dtypes = finding.cause.get("dtype", plan.dtypes)
    for _ in range(_FRESH_DRAWS):
        trial = Trial(plan.draw(choices, {DTYPE: choices.pick(dtypes)}))
        is_inside = any(covers(where_of(cause), trial.facts) for cause in finding.causes)
        if is_inside and not SUBJECTS[faults.op].operator.forbidden(trial.case):
            yield outcome_of(executor, trial).is_bad
            if not (left := left - 1):
                return


Score = list[tuple[str, bool]]  # a row of the table, and whether one try came out right


def note(score: Score, row: str, is_right: bool, what: object) -> None:
    score.append((row, is_right))
    if not is_right:
        print(f"MISS {row}: {what}", file=sys.stderr, flush=True)


def measure(
    first: Faults, seconds: Sequence[str], random: Random, score: Score, scratch: Path
) -> None:
    """One fault alone, then with a second anywhere, and with another inside its cause."""
    baseline, known = first.run(scratch / "baseline"), f"--known={scratch / 'known.toml'}"
    opconform(scratch / "baseline", "known", f"--output={scratch / 'known.toml'}")
    if not faults_of(baseline):  # only its advisories showed
        return
    found, seed = faults_of(baseline), f"--hypothesis-seed={random.randrange(1, 10**6)}"
    note(score, "One fault gives one finding", len(found) == 1, (first, [f.depends for f in found]))
    for finding in filter(lambda each: is_certain(each.holds), found):
        for fails in fresh_inside(first, finding):
            note(
                score,
                "Fresh cases inside a cause with no rate fail",
                fails,
                (first, finding.depends),
            )
    unchanged = first.run(scratch / "unchanged", known, seed)
    note(score, "Unchanged, it is green on a new seed", not unchanged.exit_status, (first, seed))
    mended = Faults(first.op).run(scratch / "mended", known)
    is_reported = not mended.exit_status and set(mended.run.fixed) == {f.id for f in found}
    note(score, "Mending it is reported", is_reported, first)
    region = json.dumps([where_of(cause) for finding in found for cause in finding.causes])
    for where, inside in (("anywhere", ""), ("inside", region)):
        pairs = (
            Faults(first.op, first.first, name, inside)
            for name in random.sample(seconds, len(seconds))
        )
        if pair := next(filter(adds_a_fault, pairs), None):
            for row, words in (("the same seed", [known]), ("a new seed", [known, seed])):
                gated = pair.run(scratch / f"{where} {row}", "-x", *words)
                note(
                    score, f"A second fault {where} is red on {row}", gated.verdict == "fails", pair
                )
            both = faults_of(pair.run(scratch / where))
            note(
                score,
                f"With a second {where}, there are two findings",
                len(both) == 2,
                (pair, len(both)),
            )


def usable(op: str) -> list[str]:
    """The planted faults that a quick run meets, and that do not depend on earlier cases."""
    names = (n for n, each in PLANTED.items() if each.op == op and each.kind not in _UNSTEADY)
    return [name for name in names if len(failures(Faults(op, name))) >= _LEAST_FAILURES]


def score_of(name: str, names: Sequence[str], seed: int) -> Score:
    op, score = PLANTED[name].op, Score()
    others = [other for other in names if other != name and PLANTED[other].op == op]
    with TemporaryDirectory() as scratch:
        measure(Faults(op, name), others, Random(f"{seed} {name}"), score, Path(scratch))
    print(f"measured {name}", file=sys.stderr, flush=True)
    return score


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firsts", type=int, default=71, help="each gives up to two pairs")
    parser.add_argument("--seed", type=int, default=0, help="of the choice of faults")
    parser.add_argument("--op", nargs="+", default=sorted({each.op for each in PLANTED.values()}))
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args(arguments)
    names = [name for op in args.op for name in usable(op)]
    firsts = Random(args.seed).sample(names, args.firsts)
    rows: defaultdict[str, list[bool]] = defaultdict(list)
    with ProcessPoolExecutor(args.jobs, get_context("fork")) as pool:
        for score in pool.map(partial(score_of, names=names, seed=args.seed), firsts):
            for row, is_right in score:
                rows[row].append(is_right)
    print("| what | share | of |\n| --- | --- | --- |")
    for row, results in sorted(rows.items()):
        print(f"| {row} | {sum(results) / len(results):.1%} | {len(results):,} |")


if __name__ == "__main__":
    main()
