"""Check and time the kernel packages' bench.json cases."""

from __future__ import annotations

import argparse
import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from ....kernels import Kernel
    from ....kernels.bench import Bench
    from ....kernels.bench_cases import BenchCase
    from ....kernels.package import Package
    from ....reference.case import Case

_ROW = "{:<18} {:<28} {:>10} {:>8} {:>10} {:>10}"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="CASE", help="names or glob patterns (default: all)")
    add("--op", action="append", metavar="NAME", help="only this operator; repeatable")
    add("--group", action="append", choices=("workload", "cliff", "tuning"), help="repeatable")
    add("--packages", type=Path, metavar="DIR", help="your own package, or a folder of them")
    add("--file", type=Path, help="read the cases from here, not from each package's bench.json")
    add("--adapter", help="part of an adapter's name (default: the best one)")
    add("--features", default="all", help="optional features, with commas, or all, or none")
    add(
        "--variant",
        action="append",
        metavar="PATTERN",
        help="time these variants, '*' for all; repeatable (default: the one that is picked)",
    )
    add(
        "--tune",
        action="append",
        type=_tunable,
        default=[],
        metavar="NAME=V1,V2",
        help="try each of these values for a tunable; repeatable",
    )
    add("--deterministic", action="store_true", help="make every call with deterministic=True")
    add("--gpu-only", action="store_true", help="skip the times by the host's clock")
    add("--json", type=Path, metavar="FILE", help="also write the results here")


def _tunable(text: str) -> tuple[str, list[int]]:
    name, _, values = text.partition("=")
    try:
        return name, [int(value) for value in values.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like stripe=16,32") from None


def main(args: argparse.Namespace) -> int:
    from ....kernels import Device, Kernel
    from ....kernels.adapters import parse_features
    from ....kernels.bench import Bench
    from ....reports.files import write_atomically

    chosen = _choose(args)
    bench = Bench(Device.open(args.adapter, parse_features(args.features)))
    copy_gb_per_s = bench.copy_bytes_per_ms / 1e6
    print(f"{bench.device.name}: a plain copy moves {copy_gb_per_s:,.1f} GB/s")
    print(_ROW.format("case", "variant (* is picked)", "GPU ms", "of copy", "NumPy ms", "loop ms"))
    rows = []
    for package, cases in chosen:
        kernels = [(s, Kernel(package, bench.device, s)) for s in _settings(package, args.tune)]
        for case in cases:
            if args.deterministic:
                case = case.model_copy(update={"deterministic": True})
            for row in _rows(bench, kernels, case, args):
                print(_line(row), flush=True)
                rows.append({"op": package.manifest.name, **row})
    if args.json:
        head = {"version": 1, "device": bench.device.name, "copy_gb_per_s": copy_gb_per_s}
        write_atomically(args.json, json.dumps({**head, "results": rows}, indent=1).encode())
    if any("wrong" in row for row in rows):
        return 1
    if not any("gpu_ms" in row for row in rows):
        raise ValueError("nothing was timed: no chosen variant takes a chosen case on this device")
    return 0


def _choose(args: argparse.Namespace) -> list[tuple[Package, list[BenchCase]]]:
    """The packages with their cases that pass the filters."""
    from ....kernels.bench_cases import read_bench
    from ....kernels.package import Package, package_folders

    packages = {p.manifest.name: p for p in map(Package, package_folders(args.packages))}
    if unknown := [op for op in args.op or () if op not in packages]:
        raise ValueError(f"no package for {unknown[0]!r}; there are: {', '.join(packages)}")
    if args.file and len(args.op or packages) > 1:
        raise ValueError("--file holds one operator's cases; name it with --op")
    chosen, names = [], []
    for op in args.op or packages:
        cases = read_bench(args.file or packages[op].folder / "bench.json")
        names += [case.name for case in cases]
        cases = [case for case in cases if not args.group or case.group in args.group]
        if cases := [case for case in cases if _matches(case.name, args.names or ["*"])]:
            chosen.append((packages[op], cases))
    found = [case.name for _, cases in chosen for case in cases]
    for pattern in args.names or ["*"]:
        if not any(fnmatchcase(name, pattern) for name in found):
            raise ValueError(f"no case matches {pattern!r}; there are: {', '.join(names)}")
    tunables = sorted({name for package, _ in chosen for name in package.manifest.tunables})
    if unknown := [name for name, _ in args.tune if name not in tunables]:
        raise ValueError(f"no tunable {unknown[0]!r}; there are: {', '.join(tunables) or 'none'}")
    return chosen


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _settings(package: Package, tune: list[tuple[str, list[int]]]) -> list[dict[str, int]]:
    """Every combination of the values asked for, among the tunables that this package has."""
    choices = {name: values for name, values in tune if name in package.manifest.tunables}
    return [dict(zip(choices, pick, strict=True)) for pick in itertools.product(*choices.values())]


def checker(case: Case) -> Callable[..., str | None]:
    """Judge outputs as the suite does. An advisory counts as wrong, unless `pedantic` is off."""
    from ....reference.oracle import expect
    from ....reference.verdict import judge

    expected = cache(lambda: expect(case).outputs)  # not worked out for a case that is refused

    def check(*outputs: np.ndarray, pedantic: bool = True) -> str | None:
        verdicts = (judge(case, *pair) for pair in zip(expected(), outputs, strict=True))
        wrong = ("failed", "advisory") if pedantic else ("failed",)
        return next((verdict.summary for verdict in verdicts if verdict.outcome in wrong), None)

    return check


def _rows(
    bench: Bench,
    kernels: list[tuple[dict[str, int], Kernel]],
    case: BenchCase,
    args: argparse.Namespace,
) -> Iterator[dict[str, Any]]:
    """One result for each setting of the tunables and each chosen variant."""
    from ....kernels import InvalidCall, UnsupportedCall
    from ....kernels.bench import WrongResult, wall_ms
    from ....reference.contract import case_of_call

    inputs = case.draw()
    op = kernels[0][1].manifest.name
    check = checker(case_of_call(op, inputs, case.attributes, case.outputs))
    for setting, kernel in kernels:
        try:
            prepared = bench.prepare(kernel, case, inputs)
        except UnsupportedCall as error:
            yield {"case": case.name, "unsupported": str(error)}
            return
        except InvalidCall as error:
            raise ValueError(f"case {case.name!r}: {error}") from None
        variants = prepared.call.variants
        pick = variants[0]
        for variant in (v for v in variants if _matches(v, args.variant or [pick])):
            row = {"case": case.name, "variant": variant, "picked": variant == pick}
            row["tunables"] = setting
            try:
                row |= asdict(bench.measure(prepared, variant, check))
            except WrongResult as error:
                row["wrong"] = str(error)
            if "gpu_ms" in row and row["picked"] and not args.gpu_only:
                if not case.in_place:
                    row["numpy_ms"] = wall_ms(partial(kernel, **inputs, **case.arguments))
                row["loop_ms"] = bench.loop_ms(kernel, case, inputs)
            yield row


def _line(row: dict[str, Any]) -> str:
    if "unsupported" in row:
        return f"{row['case']:<18} unsupported: {row['unsupported']}"
    setting = "".join(f" {name}={value}" for name, value in row["tunables"].items())
    star = "*" if row["picked"] else ""
    label = row["variant"] + star + setting
    if "wrong" in row:
        return f"{row['case']:<18} {label:<28} WRONG: {row['wrong']}"
    numpy_ms = f"{row['numpy_ms']:.2f}" if "numpy_ms" in row else ""
    loop_ms = f"{row['loop_ms']:.4f}" if "loop_ms" in row else ""
    times = f"{row['gpu_ms']:.4f}", f"{row['copy_share']:.0%}", numpy_ms, loop_ms
    return _ROW.format(row["case"], label, *times).rstrip()
