"""Run the suite on every built-in executor and write docs/scoreboard.md.

Each failure's repro.py then runs in a venv that has the runtimes and no opconform.
"""

import argparse
import os
import platform
import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

from opconform.executors.loading import BUILT_IN
from opconform.reports import wording
from opconform.reports.model import Finding, Report
from opconform.reports.store import bundle_folder, read_report

ROOT = Path(__file__).parents[1]
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
REPRODUCED = "reproduced.txt"


def environment(name: str) -> dict[str, str]:
    env = {**os.environ, "NODE_PATH": str(ROOT / "node_modules")}
    if name == "onnxruntime-webgpu" and SWIFTSHADER.exists():  # it rejects Debian's Mesa
        env = {"VK_DRIVER_FILES": str(SWIFTSHADER), "VK_ICD_FILENAMES": str(SWIFTSHADER)} | env
    return env


def run_suite(name: str, folder: Path, args: argparse.Namespace) -> None:
    command = [Path(sys.executable).with_name("opconform"), "run", "--executor", name]
    command += ["--effort", "quick" if name in args.quick else "default", "--report", folder]
    if subprocess.run(command, env=environment(name)).returncode not in (0, 1):
        sys.exit(f"the suite did not run on {name}")


def bare_python(folder: Path) -> Path:
    """Make a venv with the runtimes at the versions installed here."""
    runtimes = {package for entry in BUILT_IN.values() for package in entry.packages.split()}
    pins = [f"{package}=={version(package)}" for package in sorted({"numpy", "onnx", *runtimes})]
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *pins], check=True)
    return folder / "bin/python"


def reproduces(python: Path, name: str, bundle: Path) -> bool:
    command = [python, "-I", bundle / "repro.py"]
    done = subprocess.run(command, env=environment(name), capture_output=True, text=True)
    shown = done.returncode == 1 and "The fault is there" in done.stdout + done.stderr
    if not shown:
        print(f"{bundle}: {done.stdout}{done.stderr}", file=sys.stderr)
    return shown


def run_repros(name: str, folder: Path, python: Path) -> None:
    ids = [finding.id for finding in failures(read_report(folder))]
    shown = [each for each in ids if reproduces(python, name, bundle_folder(folder, each))]
    (folder / REPRODUCED).write_text("\n".join(shown), encoding="utf-8")


def failures(report: Report) -> list[Finding]:
    failing = (finding for finding in report.findings if report.run.is_failed_by(finding.severity))
    return sorted(failing, key=lambda finding: (finding.op, finding.view.expected is None))


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def overview(reports: dict[str, Report], reproduced: dict[str, set[str]]) -> str:
    rows = []
    for name, report in reports.items():
        failed = len(failures(report))
        advisories = sum(finding.severity == "advisory" for finding in report.findings)
        rows.append(
            [
                f"[`{name}`](#{name})",
                report.run.version,
                report.run.effort,
                report.verdict,
                f"{report.compared:,}",
                f"{report.total.unsupported:,}",
                str(failed),
                f"{len(reproduced[name])} of {failed}" if failed else "",
                str(advisories),
            ]
        )
    header = ["executor", "version", "effort", "verdict", "compared", "unsupported", "failures"]
    return table([*header, "reproduced", "advisories"], rows)


def by_operator(reports: dict[str, Report]) -> str:
    def cell(report: Report, op: str) -> str:
        return wording.operator_text(report, op)

    operators = sorted({op for report in reports.values() for op in report.operators})
    rows = [[op, *(cell(report, op) for report in reports.values())] for op in operators]
    return table(["cases", *(f"`{name}`" for name in reports)], rows)


def section(name: str, report: Report, reproduced: set[str]) -> list[str]:
    blocks = [f"## {name}", f"{report.run.title}, on {report.run.device}."]
    for finding in failures(report):
        lines = [*wording.case_lines(finding.view), *wording.remarks(finding)]
        if finding.id not in reproduced:
            lines.append("repro.py did not show this fault")
        title = f"{wording.subject(finding)}: {wording.one_line(finding.summary)}"
        text = "\n  ".join([title, *map(wording.printable, lines)])
        blocks.append(f"```text\n{text}\n```")
    return blocks if failures(report) else [*blocks[:-1], f"{blocks[-1]} No failure."]


def page(reports: dict[str, Report], reproduced: dict[str, set[str]]) -> str:
    quick = [name for name, report in reports.items() if report.run.effort == "quick"]
    command = " ".join(["python benchmarks/scoreboard.py", *(["--quick", *quick] if quick else [])])
    blocks = [
        "# Scoreboard",
        "What the suite finds in each [built-in executor](executors.md#built-in-executors). "
        f"`{command}` wrote this page, on "
        f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores and onnx "
        f"{version('onnx')}.",
        "*Compared* and *unsupported* count cases. *Failures* and *advisories* count findings, "
        "and one may explain many cases. A failure is *reproduced* if its `repro.py` showed the "
        "fault in a venv that has the runtime and no opconform. Each is listed below with its "
        "smallest case.",
        overview(reports, reproduced),
        by_operator(reports),
    ]
    for name, report in reports.items():
        blocks += section(name, report, reproduced[name])
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", nargs="+", default=[], choices=BUILT_IN, help="run these at quick effort"
    )
    parser.add_argument("--reports", type=Path, default=ROOT / "build/scoreboard")
    parser.add_argument("--resume", action="store_true", help="skip the executors already done")
    args = parser.parse_args()

    python = bare_python(args.reports / "venv")
    reports, reproduced = {}, {}
    for name in BUILT_IN:
        folder = args.reports / name
        if not (args.resume and (folder / REPRODUCED).exists()):
            run_suite(name, folder, args)
            run_repros(name, folder, python)
        reports[name] = read_report(folder)
        reproduced[name] = set((folder / REPRODUCED).read_text(encoding="utf-8").split())
    (ROOT / "docs/scoreboard.md").write_text(page(reports, reproduced), encoding="utf-8")


if __name__ == "__main__":
    main()
