"""What a run makes of faults in the operators that cut, rearrange, select and make indices."""

import subprocess
import sys
from pathlib import Path

import pytest

from opconform.reports.store import bundle_folder

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
UNSORTED = """
import os

import numpy as np
from onnx.reference import ReferenceEvaluator

from opconform.reference.case import Case


def run(model, feeds):
    values, indices = ReferenceEvaluator(model).run(None, feeds)
    case = Case.from_model(model, feeds)
    if case.attribute("sorted"):
        return [values, indices]
    axis = case.attribute("axis")
    if os.path.exists("mended"):
        return [np.roll(values, 1, axis), np.roll(indices, 1, axis)]
    return [values, np.flip(indices, axis).copy()]
"""


def failures(done):
    return [finding for finding in done.report.findings if finding.severity == "failed"]


@pytest.fixture
def planted(opconform, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BENCHMARKS))

    def planted(name):
        executor = ("--executor", "mutation.faults:Faulty", "--executor-option", f"fault={name}")
        op = name.partition("/")[0]
        return opconform("run", *executor, "--op", op, "--effort", "quick", "--in-process", "-q")

    return planted


def test_a_misplaced_value_is_traced_to_its_source(planted):
    done = planted("Tile/last-axis-repeats-elements")
    (finding,) = failures(done)
    assert finding.view.size <= 16
    assert " should be input[" in finding.view.origins[0]
    assert ", not input[" in finding.view.origins[0]
    assert finding.view.origins[0] in done.text


def test_an_empty_tensor_with_a_vast_side_is_not_filled_while_it_shrinks(planted):
    (finding,) = failures(planted("Shape/zero-size-taken-for-unknown"))
    assert finding.view.size == 0


def test_the_repro_of_an_unsorted_top_k_takes_any_order_once_it_is_mended(opconform, tmp_path):
    (tmp_path / "mine.py").write_text(UNSORTED)
    filters = ("--op", "TopK", "--dtype", "float32", "-k", "sorted", "--effort", "quick")
    done = opconform("run", "--executor", "mine.py:run", *filters, "--hypothesis-seed=1")
    (finding,) = failures(done)
    assert finding.cause["sorted"] == ["0"]
    repro = [
        sys.executable,
        bundle_folder(tmp_path / "conformance-report", finding.id) / "repro.py",
    ]
    assert subprocess.run(repro).returncode == 1
    (tmp_path / "mended").touch()
    assert subprocess.run(repro).returncode == 0
