"""Run the suite on the built-in executors and write a part of docs/scoreboard.md.

Each fault's repro.py then runs in a venv that has the runtimes and no opconform.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import textwrap
import venv
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from opconform.executors.loading import BUILT_IN
from opconform.reports.listing import Entry, entries_of
from opconform.reports.model import GRAPHS, Report
from opconform.reports.store import bundle_folder, read_report

ROOT = Path(__file__).parents[1]
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
REPRODUCED = "reproduced.txt"
# Each provider of onnxruntime-web has kernels of its own.
PROVIDERS = {"onnxruntime-web": ("wasm", "jsep", "webgpu")}
OPTIMISERS = ["onnxscript", "onnxslim", "onnxoptimizer"]
RUNTIMES = [name for name in BUILT_IN if name not in OPTIMISERS]
ROWS = [f"{name} {each}".strip() for name in RUNTIMES for each in PROVIDERS.get(name, [""])]
GRAPH_ROWS = ["onnxruntime", *OPTIMISERS]
GRAPHS_HEADING = "## Graphs"


@dataclass(frozen=True)
class Result:
    row: str
    report: Report
    reproduced: set[str]


def environment(row: str) -> dict[str, str]:
    env = {**os.environ, "NODE_PATH": str(ROOT / "node_modules")}
    if row == "onnxruntime-webgpu" and SWIFTSHADER.exists():  # it rejects Debian's Mesa
        env = {"VK_DRIVER_FILES": str(SWIFTSHADER), "VK_ICD_FILENAMES": str(SWIFTSHADER)} | env
    return env


def run_suite(row: str, folder: Path, options: list[str]) -> None:
    name, _, provider = row.partition(" ")
    command = [Path(sys.executable).with_name("opconform"), "run", "--executor", name, "-q"]
    command += [*options, "--hypothesis-seed=0"]
    command += [f"--executor-option=provider={provider}"] if provider else []
    done = subprocess.run([*command, "--report", folder], env=environment(row))
    if done.returncode not in (0, 1):
        sys.exit(f"the suite did not run on {row}")


def bare_python(folder: Path, rows: list[str]) -> Path:
    """Make a venv with the runtimes at the versions installed here."""
    runtimes = {package for row in rows for package in BUILT_IN[row.split()[0]].packages.split()}
    pins = [f"{package}=={version(package)}" for package in sorted({"numpy", "onnx", *runtimes})]
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "--no-compile", *pins], check=True)
    return folder / "bin/python"


def reproduces(python: Path, row: str, bundle: Path) -> bool:
    command = [python, "-I", bundle / "repro.py"]
    done = subprocess.run(command, env=environment(row), capture_output=True, text=True)
    shown = done.returncode == 1 and "The fault is there" in done.stdout + done.stderr
    if not shown:
        print(f"{bundle}: {done.stdout}{done.stderr}", file=sys.stderr)
    return shown


def run_repros(row: str, folder: Path, python: Path) -> None:
    ids = [each.id for entry in faults(read_report(folder)) for each in entry.fault.findings]
    shown = [each for each in ids if reproduces(python, row, bundle_folder(folder, each))]
    (folder / REPRODUCED).write_text("\n".join(shown), encoding="utf-8")


def faults(report: Report) -> list[Entry]:
    return [entry for entry in entries_of(report) if report.run.is_failed_by(entry.fault.severity)]


def table(results: list[Result]) -> str:
    header = ["executor", "version", "verdict", "compared", "declined", "faults", "advisories"]
    rows = [header, ["---"] * len(header)]
    for each in results:
        report = each.report
        advisories = sum(entry.fault.severity == "advisory" for entry in entries_of(report))
        counts = (report.compared, report.total.unsupported, len(faults(report)), advisories)
        rows.append([f"`{each.row}`", report.run.version, report.verdict])
        rows[-1] += [f"{count:,}" for count in counts]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def quoted(error: str) -> str:
    """The start of an error, where the adapters put its cause, without the exception's name."""
    text = re.sub(r"^\w+Error: ", "", error).replace("`", "'")
    return f"`{textwrap.shorten(text, 84, placeholder=' …')}`"


def lines(result: Result) -> Iterator[str]:
    for entry in faults(result.report):
        is_error = entry.fault.lead.kind in ("error", "invalid-model")
        words = [quoted(entry.title) if is_error else entry.title.removesuffix(".")]
        condition = entry.condition or (entry.fault.lead.op == GRAPHS and entry.fault.lead.depends)
        words += [each for each in (condition or "").split("; ") if each not in ("", "any dtype")]
        if passes := entry.fault.lead.passes:
            words.append(f"right without `{'` or `'.join(passes)}`")
        mark = "" if result.reproduced >= {each.id for each in entry.fault.findings} else " †"
        yield f"- **{entry.operators}**, {entry.harm}: {'; '.join(words)}{mark}"


def page(results: list[Result], seconds: int) -> str:
    command = shlex.join(["python", "benchmarks/scoreboard.py", "--seconds", str(seconds)])
    blocks = [
        "# Scoreboard",
        "What the suite finds in each [built-in executor](executors.md#built-in-executors) at "
        f"quick effort, in at most {seconds} seconds. A slow runtime gets through few cases in "
        "that time, so compare the counts with care: a longer run finds more. "
        f"`{command}` wrote this page, on {platform.system()} {platform.machine()} with "
        f"{os.cpu_count()} cores, software GPU drivers and onnx {version('onnx')}.",
        table(results),
        "*Compared* and *declined* count cases. *Faults* and *advisories* count "
        "[causes](causes.md), and one may explain many cases. Each fault's `repro.py` showed it in "
        "a venv that has the runtime and no opconform, unless it is marked †.",
    ]
    return "\n\n".join([*blocks, *sections(results, "##")]) + "\n"


def graphs_page(results: list[Result]) -> str:
    rewritten = (
        f"`{each.row}` {each.report.operators[GRAPHS].rewritten:,}"
        for each in results
        if each.report.run.rewrites
    )
    blocks = [
        GRAPHS_HEADING,
        "The [graphs](graphs.md) of a default run, with all operators and no time budget. "
        "`python benchmarks/scoreboard.py --graphs` wrote this part, and ran the `repro.py` of "
        "every finding; † is as above. A fault under an operator's name shows on one node alone.",
        table(results),
        f"Graphs that each optimiser really rewrote: {', '.join(rewritten)}.",
    ]
    return "\n\n".join([*blocks, *sections(results, "###")]) + "\n"


def sections(results: list[Result], heading: str) -> Iterator[str]:
    for each in results:
        if found := "\n".join(lines(each)):
            yield f"{heading} {each.row}\n\n{found}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="the budget of each executor")
    parser.add_argument("--reports", type=Path, default=ROOT / "build/scoreboard")
    parser.add_argument("--resume", action="store_true", help="skip the executors already done")
    parser.add_argument("--graphs", action="store_true", help="renew the part on graphs instead")
    args = parser.parse_args()

    rows, options = ROWS, ["--effort=quick", f"--time-budget={args.seconds}"]
    reports = args.reports
    if args.graphs:
        rows, options, reports = GRAPH_ROWS, ["-k", GRAPHS], reports / GRAPHS
    python, results = bare_python(reports / "venv", rows), []
    for row in rows:
        folder = reports / row.replace(" ", "-")
        if not (args.resume and (folder / REPRODUCED).exists()):
            run_suite(row, folder, options)
            run_repros(row, folder, python)
        reproduced = (folder / REPRODUCED).read_text(encoding="utf-8").split()
        results.append(Result(row, read_report(folder), set(reproduced)))
    path = ROOT / "docs/scoreboard.md"
    nodes, heading, graphs = path.read_text(encoding="utf-8").partition(f"\n{GRAPHS_HEADING}")
    if args.graphs:
        path.write_text(f"{nodes}\n{graphs_page(results)}", encoding="utf-8")
    else:
        path.write_text(page(results, args.seconds) + heading + graphs, encoding="utf-8")


if __name__ == "__main__":
    main()
