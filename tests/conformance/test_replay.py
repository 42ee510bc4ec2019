"""`opconform replay` passes only what it has checked."""

import json
from pathlib import Path

import numpy as np
import pytest

from opconform.conformance.cli import main
from opconform.reference.case import Case
from opconform.reference.oracle import expect
from opconform.reports.bundle import case_files

ROOT = Path(__file__).parents[2]
ACME = Path(__file__).with_name("acme.py")
RELEASED = ROOT / "tests/released/0.1.0/packages/ai.onnx.Trilu/test.json"
VALID = Case.of("Trilu", 14, {"input": np.ones((2, 2), np.float32)})
INVALID = VALID.with_inputs(input=np.ones(2, np.float32))
UPPER = {"dtype": "float32", "shape": [2, 2], "data": [1, 2, 0, 4]}


@pytest.fixture
def replay(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def replay(executor, *paths):
        status = main(["replay", *map(str, paths), f"--executor={ACME}:{executor}", "--in-process"])
        return status, "".join(capsys.readouterr())

    return replay


def store(folder, case, outputs=()):
    for name, content in case_files(case, outputs).items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def store_json(**changes):
    inputs = {"input": UPPER | {"data": [1, 2, 3, 4]}}
    case = {"name": "lower", "attributes": {"upper": 0}, "inputs": inputs, **changes}
    Path("test.json").write_text(json.dumps(json.loads(RELEASED.read_bytes()) | {"cases": [case]}))


@pytest.mark.parametrize(
    ("changes", "status", "message"),
    [
        ({"attributes": {"upper": 1}, "expected": {"output": UPPER}}, 0, "1 passed"),
        ({"expected": {"output": UPPER}}, 1, "is not the oracle's"),
        ({"attributes": {"uper": 0}, "expected": {"output": UPPER}}, 4, "did you mean 'upper'?"),
        ({"expected": {"ouput": UPPER}}, 4, "did you mean 'output'?"),
        ({"expect": {"output": UPPER}}, 4, "expect"),
    ],
)
def test_a_test_json_is_checked_whole(replay, changes, status, message):
    store_json(**changes)
    got, text = replay("right", "test.json")
    assert got == status and message in text, text


def test_the_released_test_json_passes(replay):
    status, text = replay("right", RELEASED)
    count = len(json.loads(RELEASED.read_bytes())["cases"])
    assert (status, text.splitlines()[-1]) == (0, f"{count} passed")


@pytest.mark.parametrize(
    ("executor", "status", "message"),
    [("right", 0, "1 passed"), ("raises", 1, "it runs no valid Trilu either")],
)
def test_a_refusal_passes_only_beside_an_answer(replay, executor, status, message):
    store("invalid", INVALID)
    got, text = replay(executor, "invalid")
    assert got == status and message in text, text


def test_an_invalid_model_with_an_expected_output_is_an_error(replay):
    store("invalid", INVALID, [INVALID.data])
    status, text = replay("raises", "invalid")
    assert status == 4 and "has an expected output, but is invalid" in text and "passed" not in text


@pytest.mark.parametrize(("executor", "status"), [("right", 4), ("copies", 1)])
def test_what_is_unreadable_does_not_stop_its_siblings(replay, executor, status):
    for name in "abc":
        store(f"cases/{name}", VALID, expect(VALID).outputs)
    Path("cases/b/model.onnx").write_bytes(b"\xff")
    Path("test.json").write_text("{")
    got, text = replay(executor, "test.json", "missing", "cases")
    assert got == status and "cases/a" in text and "cases/c" in text, text
    assert "cases/b/model.onnx: damaged" in text and "3 unreadable" in text


def test_a_bundle_does_not_choose_the_program_that_runs(capsys):
    assert main(["replay", str(ROOT / "tests/released/0.1.0/report")]) == 4
    assert "add: --executor acme.py:run" in capsys.readouterr().err
