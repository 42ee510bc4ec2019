"""Every built-in executor, for real."""

import argparse
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from opconform.conformance.cli.commands import doctor
from opconform.executors.loading import BUILT_IN
from opconform.executors.runner import open_runner
from opconform.reference.case import Case
from opconform.reference.oracle import expect

pytestmark = pytest.mark.usefixtures("runtimes")

STANDALONE = """
import sys
sys.modules["opconform"] = sys.modules["openvino_telemetry"] = None
import numpy as np, onnx
exec(sys.stdin.read())
print(run(onnx.load("model.onnx"), dict(np.load("feeds.npz")))[0].tolist())
"""


def scatter(dtype, opset=16, **attributes):
    data, updates = np.arange(6).reshape(3, 2).astype(dtype), np.array([[7, 8]]).astype(dtype)
    inputs = {"data": data, "indices": np.array([[1]]), "updates": updates}
    return Case.of("ScatterND", opset, inputs, attributes)


def ask(runner, case):
    return runner.run(case.model().SerializeToString(), case.feeds())[0]


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_executor_answers_declines_and_stands_alone(name, tmp_path):
    added = scatter(np.float32, reduction="add")
    cases = [added, scatter(np.int32), added.replace(constants=frozenset(added.inputs))]
    if name in ("onnxruntime", "openvino"):
        cases.append(scatter(ml_dtypes.bfloat16))
    with open_runner(name, {}) as runner:
        for case in cases:
            np.testing.assert_array_equal(
                ask(runner, case).output, expect(case).output, strict=True
            )
        if name != "reference":
            assert ask(runner, scatter(np.complex64)).status == "unsupported"
        about = runner.description
    assert about.name == name
    assert about.version
    assert about.device
    if BUILT_IN[name].packages:
        (tmp_path / "model.onnx").write_bytes(added.model().SerializeToString())
        np.savez(tmp_path / "feeds.npz", **added.feeds())
        command = [sys.executable, "-P", "-c", STANDALONE]
        printed = subprocess.check_output(command, input=about.standalone, cwd=tmp_path, text=True)
        assert printed.strip() == str(expect(added).output.tolist())


def test_the_cpu_never_answers_for_another_provider():
    case = scatter(np.float64)  # WebGPU has no such type
    with open_runner("onnxruntime-webgpu", {}) as runner:
        assert ask(runner, case).status == "unsupported"
        assert ask(runner, case.replace(constants=frozenset(case.inputs))).status == "unsupported"


def test_doctor_lists_adapters_and_executors(capsys, monkeypatch):
    monkeypatch.setattr("opconform.executors.loading.executor_names", lambda: ["tract", "absent"])
    assert doctor.main(argparse.Namespace(executors=[])) == 0
    words = " ".join(capsys.readouterr().out.split())
    assert "(default) type" in words
    assert "tract ready 0." in words
    assert "absent not ready unknown executor" in words
    assert doctor.main(argparse.Namespace(executors=["absent"])) == 1
