"""The suite on real executors, from outside the checkout.

Shrinking and learning a cause stop by the clock, so nothing here depends on how far they got.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from opconform.reports.bundle import read_bundle
from opconform.reports.store import bundle_folder, read_report

pytestmark = pytest.mark.usefixtures("runtimes")


def run_suite(folder, executor, *options):
    command = [Path(sys.executable).with_name("opconform"), "run", "--executor", executor]
    done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    report = read_report(folder / "conformance-report")
    assert report.run.complete
    assert report.exit_status == done.returncode
    return report


def test_a_mishandled_negative_index_is_found(tmp_path):
    filters = ["--op", "ScatterND", "--dtype", "float32", "-k", "ScatterND-float32-add"]
    report = run_suite(tmp_path, "tract", "--hypothesis-seed", "1", *filters)
    crashes = [finding for finding in report.findings if finding.kind == "crash"]
    finding = next(crash for crash in crashes if not crash.is_on_invalid_case)
    assert "panicked" in finding.stderr
    bundle = bundle_folder(tmp_path / "conformance-report", finding.id)
    (case,) = read_bundle(bundle).cases
    assert np.any(case.inputs["indices"] < 0)
    repro = subprocess.run([sys.executable, bundle / "repro.py"], capture_output=True, text=True)
    assert repro.returncode == 1
    assert "The fault is there" in repro.stdout + repro.stderr


def test_opencv_is_found_to_leave_the_last_rows_of_a_tall_trilu(tmp_path):
    filters = ["--op", "Trilu", "--dtype", "int8", "-k", "Trilu-int8"]
    report = run_suite(tmp_path, "opencv", "--hypothesis-seed", "1", *filters)
    folders = [bundle_folder(tmp_path / "conformance-report", f.id) for f in report.findings]
    wrong = [read_bundle(folder).cases[-1] for folder in folders if (folder / "judged.pb").exists()]
    assert any(case.data.shape[-2] > case.data.shape[-1] for case in wrong)


def test_the_ten_line_executor_of_the_docs_conforms(tmp_path):
    page = (Path(__file__).parents[2] / "docs/executors.md").read_text(encoding="utf-8")
    (source,) = re.findall(r'title="mine.py"\n(.*?)```', page, re.DOTALL)
    assert len(source.splitlines()) <= 10
    (tmp_path / "mine.py").write_text(source)
    report = run_suite(tmp_path, "mine.py:run", "--op", "Gather", "--effort", "quick")
    assert report.verdict == "conforms"


def test_the_c_example_conforms(tmp_path, c_example):
    report = run_suite(tmp_path, c_example, "--op", "Trilu", "--effort", "quick")
    assert report.verdict == "conforms"


def test_onnxruntime_is_found_to_mishandle_a_slice_that_goes_back_and_keeps_nothing(tmp_path):
    filters = ["--op", "Slice", "--dtype", "float32", "-k", "start-end-step"]
    report = run_suite(tmp_path, "onnxruntime", *filters)
    failed = (finding for finding in report.findings if finding.severity == "failed")
    bundles = [read_bundle(bundle_folder(tmp_path / "conformance-report", f.id)) for f in failed]
    assert any(
        bundle.cases[-1].inputs.get("steps", [1])[0] < 0 and not bundle.expected[-1][0].size
        for bundle in bundles
    )
