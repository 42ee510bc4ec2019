"""What release 0.1.0 wrote still opens whole. `0.1.0/` holds its files as it left them.

They came from `run`, `known` and `export`, with `acme.py` as the executor. Only the folder that
repro.py names was changed, and the corpus was cut to four cases.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opconform.reports.bundle import read_bundle
from opconform.reports.store import read_report, stored_bundles

RELEASED = Path(__file__).with_name("0.1.0")
WRONG, SEQUENCE, CRASH = "trilu-int8-5f4475", "trilu-f083bd", "trilu-int32-crash-762dc3"
ACME = ("--executor", "acme.py:run")
QUICK = ("--op", "Trilu", "--effort", "quick")


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


def holds(whole, part):
    """Whether all that `part` says is in `whole`, which may have more keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_no_field_of_a_report_or_a_bundle_is_lost():
    report = RELEASED / "report"
    read = {report / "report.json": read_report(report)}
    read |= {path / "bundle.json": read_bundle(path).record for path in stored_bundles(report)}
    assert len(read) == 8
    for path, model in read.items():
        assert holds(model.model_dump(mode="json"), json.loads(path.read_bytes())), path


def test_show(opconform):
    listing = opconform("show", "report").stdout
    assert all(each in listing for each in (WRONG, SEQUENCE, CRASH, "does not conform"))
    assert "expected [[1], [2]]" in opconform("show", f"report/failures/{WRONG}").stdout


def test_compare(opconform):
    done = opconform("compare", "report", "report", "--html", "both.html")
    assert done.returncode == 0 and "still there" in done.stdout and CRASH in done.stdout


def test_merge(opconform, tmp_path):
    done = opconform("merge", "shards/1", "shards/2")
    assert done.returncode == 1 and done.report.total.failed == 14
    bundles = stored_bundles(tmp_path / "conformance-report")
    assert {read_bundle(each).record.finding.id for each in bundles} == {
        finding.id for finding in done.report.findings
    }


def test_replay(opconform):
    bundles = [f"report/failures/{name}" for name in (WRONG, SEQUENCE, CRASH)]
    done = opconform("replay", *bundles, *ACME)
    assert done.returncode == 1 and "3 failed" in done.stdout, done.text
    done = opconform("replay", "report", "corpus", "--executor", "reference")
    assert done.returncode == 0 and "11 passed" in done.stdout, done.text


@pytest.mark.parametrize(
    ("name", "message"), [(WRONG, "expected 2, got 0"), (SEQUENCE, "got 1"), (CRASH, "SIGABRT")]
)
def test_repro(tmp_path, name, message):
    script = [sys.executable, f"report/failures/{name}/repro.py"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and message in done.stdout, done.stdout + done.stderr


def test_known_failures_excuse_what_they_did(opconform, tmp_path):
    gate = ("run", *ACME, *QUICK, "--dtype", "int8,int32", "--known", "known.toml")
    done = opconform(*gate)
    excused = {finding.kind for finding in done.report.findings if finding.severity == "known"}
    assert excused == {"wrong-values", "crash"}, done.text
    # The rule for int8 says two rows or more, and the fault also shows with one.
    failed = [finding for finding in done.report.findings if finding.severity == "failed"]
    assert {(each.features["dtype"], each.features["rows"]) for each in failed} <= {("int8", "1")}
    # The upgrade step of CHANGELOG.md.
    assert opconform("known", "--update", "known.toml").returncode == 0
    rules = (RELEASED / "known.toml").read_text().split("\n\n")[1:]
    assert all(rule in (tmp_path / "known.toml").read_text() for rule in rules)
    done = opconform(*gate)
    assert done.returncode == 0, done.text


def test_known_makes_a_file_of_a_released_report(opconform):
    done = opconform("known", "report")
    assert done.returncode == 0 and done.stdout.count("[[rule.witness]]") == 4, done.text


def test_a_later_run_in_the_folder_keeps_the_bundles(opconform, tmp_path):
    before = [path.name for path in stored_bundles(tmp_path / "report")]
    options = ("--executor", "reference", *QUICK, "--dtype", "int8", "--report", "report")
    done = opconform("run", *options, report="report")
    assert done.returncode == 0 and done.report.kept == before, done.text
    assert not any("not rerun" in note for note in done.report.run.notes)


def test_a_kernel_package_passes_its_own_cases(opconform):
    package = "packages/ai.onnx.Trilu"
    count = len(json.loads((RELEASED / package / "test.json").read_bytes())["cases"])
    done = opconform("replay", f"{package}/test.json", "--executor-option", f"packages={package}")
    assert done.returncode == 0 and f"{count} passed" in done.stdout, done.text
