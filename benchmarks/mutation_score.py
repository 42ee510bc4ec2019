"""Measure opconform beside ONNX's node tests and a stock Hypothesis suite.

docs/mutation-score.md has the method and the results. Tables go to stdout, progress to stderr.
"""

import argparse
import re
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from correct import CORRECT
from mutation import wgsl
from mutation.faults import PLANTED
from mutation.hunt import Catch, failures, first_complaints, hunt
from mutation.kernels import KERNELS
from mutation.pages import DRAWN
from mutation.suites import SUITES, opconform
from mutation.tables import table

from opconform.kernels.package import BUILT_IN
from opconform.reference.dtypes import DTYPES

SMALL = 16  # elements in a tensor, for a fault that needs no size
OURS = ("opconform", "search alone")
# For each suite: the catches of each seed.
Results = dict[str, list[dict[str, Catch]]]


def planted(args: argparse.Namespace) -> None:
    """Faults planted in NumPy kernels."""
    names = [n for n, each in PLANTED.items() if each.op in args.op and re.search(args.only, n)]
    results: Results = {}
    for seed in args.seeds:
        for title in args.suite:
            suite, caught = SUITES[title], {}
            shrink = args.shrink and suite is opconform and seed == args.seeds[0]
            for op in args.op:
                if faults := [name for name in names if PLANTED[name].op == op]:
                    caught |= hunt(suite, op, seed, faults, shrink=shrink)
            results.setdefault(title, []).append(failures(caught))
            if title in OURS:
                results.setdefault(f"{title}, --pedantic", []).append(caught)
            print(f"{title}, seed {seed}: {len(failures(caught))} of {len(names)}", file=sys.stderr)
    small = [name for name in names if not PLANTED[name].needs_size]
    for field in ("op", "kind"):
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(getattr(PLANTED[name], field), []).append(name)
        _shares(field, groups | {"need no size": small, "all": names}, results)
    _first_catches(names, {title: results[title] for title in args.suite})
    for title, sought in zip(OURS, (names, small), strict=True):
        if title in results:
            _survivors(title, sought, results)
    first = results.get("opconform", [{}])[0]
    if sizes := {name: catch.shrunk for name, catch in first.items() if catch.shrunk is not None}:
        large = {name: size for name, size in sizes.items() if size > SMALL}
        print(f"{len(sizes) - len(large)} of {len(sizes)} shrink to {SMALL} elements or fewer.\n")
        table(["larger", "elements"], large.items())


def alarms(args: argparse.Namespace) -> None:
    """False alarms on executors that are right."""
    ours = partial(opconform, dtypes=tuple(args.dtype), stages=args.stage)
    executors = {name: each for name, each in CORRECT.items() if re.search(args.only, name)}
    failed: Counter[tuple[str, str]] = Counter()
    for seed in args.seeds:
        for title in args.suite:
            suite, found = (SUITES | {"opconform": ours})[title], {}
            for op in args.op:
                found |= first_complaints(suite, op, seed, executors)
            failed.update((name, title) for name in found)
            complaints = {
                name: " ".join(c.complaint.text.split())[:120] for name, c in found.items()
            }
            print(f"{title}, seed {seed}: {complaints}", file=sys.stderr)
    rows = ([name, *(failed[name, title] for title in args.suite)] for name in executors)
    table([f"failing seeds of {len(args.seeds)}", *args.suite], rows)


def mutants(args: argparse.Namespace) -> None:
    """A seeded sample of automatic mutations of the kernels' WGSL."""
    with TemporaryDirectory() as scratch:
        packages = shutil.copytree(args.packages, Path(scratch).resolve() / "packages")
        everything = [each for each in wgsl.mutations(packages) if args.kind in (None, each.kind)]
        sample = {m.describe(packages): m for m in wgsl.sample(everything, args.sample, Random(0))}
        sample = {name: each for name, each in sample.items() if re.search(args.only, name)}
        results: Results = {title: [{} for _ in args.seeds] for title in args.suite}
        tried, reached = set(), set()
        for op in args.op:  # a shared template is tested through the first operator that runs it
            own = wgsl.templates_of(packages / f"ai.onnx.{op}")
            names = [n for n, m in sample.items() if packages / m.file in own and n not in reached]
            executors = {
                name: wgsl.Mutant(packages, sample[name], Path(scratch, op, str(number)))
                for number, name in enumerate(names)
            }
            for title, runs in results.items():
                for seed, caught in zip(args.seeds, runs, strict=True):
                    caught |= first_complaints(SUITES[title], op, seed, executors)
                    print(f"{title}, seed {seed}, {op}: {len(caught)} so far", file=sys.stderr)
            tried.update(names)
            reached.update(name for name in names if executors[name].reached)
    first = results[args.suite[0]][0]
    broken = {name for name, catch in first.items() if "PackageError" in catch.complaint.text}
    names = sorted(tried - broken)
    print(f"{len(tried)} of {len(everything)} mutations, of which {len(broken)} do not compile.\n")
    kinds = {m.kind: [n for n in names if sample[n].kind == m.kind] for m in sample.values()}
    _shares("kind", kinds | {"all": names}, results)
    _first_catches(names, results)
    table(["caught", "after cases"], ((n, first[n].cases) for n in names if n in first))
    table(["survivor", "run"], ((name, name in reached) for name in names if name not in first))


def _shares(heading: str, groups: dict[str, list[str]], results: Results) -> None:
    def share(names: list[str], runs: list[dict[str, Catch]]) -> str:
        counts = [sum(name in caught for name in names) for caught in runs]
        span = "-".join(map(str, sorted({min(counts), max(counts)})))
        return f"{sum(counts) / len(counts) / len(names):.1%} ({span})"

    rows = (
        [group, len(names), *(share(names, runs) for runs in results.values())]
        for group, names in groups.items()
        if names
    )
    table([heading, "faults", *results], rows)


def _survivors(title: str, names: Sequence[str], results: Results) -> None:
    plain, pedantic = (
        Counter(name for name in names for caught in results[column] if name not in caught)
        for column in (title, f"{title}, --pedantic")
    )
    rows = ((name, seeds, pedantic[name]) for name, seeds in plain.items())
    table([f"survivor of {title}", "seeds", "under --pedantic"], rows)


def _first_catches(names: Sequence[str], results: Results) -> None:
    """Suites that catch different faults compare fairly only on those that both catch."""
    (title, ours), rows = next(iter(results.items())), []
    for other, theirs in results.items():
        pairs = [
            (mine[name], yours[name])
            for mine, yours in zip(ours, theirs, strict=True)
            for name in names
            if name in mine and name in yours
        ]
        if pairs:
            rows.append(
                [other, len(pairs), *map(_effort, reversed(list(zip(*pairs, strict=True))))]
            )
    table(["first catch: median (slowest)", "catches", "own", f"{title} on the same"], rows)


def _effort(catches: Sequence[Catch]) -> str:
    cases = [catch.cases for catch in catches]
    return f"{median(cases):,.0f} ({max(cases):,}) cases"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands, parsers = parser.add_subparsers(required=True), {}
    for command, seeds in ((planted, 5), (alarms, 20), (mutants, 1)):
        own = parsers[command] = commands.add_parser(command.__name__, help=command.__doc__)
        own.set_defaults(command=command)
        own.add_argument("--seeds", nargs="+", type=int, default=range(seeds))
        own.add_argument("--op", nargs="+", choices=KERNELS, default=list(KERNELS))
        suites = [title for title in SUITES if command is planted or title != "search alone"]
        own.add_argument("--suite", nargs="+", choices=suites, default=suites)
        own.add_argument("--only", default="", metavar="REGEX", help="select by name")
    parsers[alarms].add_argument("--dtype", nargs="+", choices=DTYPES, default=list(DTYPES))
    parsers[alarms].add_argument("--stage", nargs="+", choices=DRAWN, default=DRAWN)
    parsers[planted].add_argument("--shrink", action="store_true", help="shrink at the first seed")
    parsers[mutants].add_argument("--packages", type=Path, default=BUILT_IN)
    parsers[mutants].add_argument("--kind", choices=("operator", "bound", "constant", "atomic"))
    parsers[mutants].add_argument("--sample", type=int, default=60)
    args = parser.parse_args(arguments)
    args.command(args)


if __name__ == "__main__":
    main()
