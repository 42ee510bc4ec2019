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
    if name in ("onnxruntime", "openvino", "tvm"):
        cases.append(scatter(ml_dtypes.bfloat16))
    with open_runner(name, {}) as runner:
        for case in cases:
            np.testing.assert_array_equal(
                ask(runner, case).output, expect(case).output, strict=True
            )
        if name != "reference" and not runner.description.rewrites:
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


@pytest.mark.parametrize("constants", [(), ("past_cache", "update")])
def test_opencv_declines_an_operator_that_it_lacks_with_or_without_feeds(constants):
    inputs = dict.fromkeys(["past_cache", "update"], np.ones((1, 1, 1), np.float32))
    with open_runner("opencv", {}) as runner:
        reply = ask(runner, Case.of("TensorScatter", 24, inputs, {}, frozenset(constants)))
    assert reply.status == "unsupported"
    assert "TensorScatter" in reply.message


def split(data, sizes):
    inputs = {"input": np.ones(data, np.float32), "split": np.array(sizes)}
    return Case.of("Split", 13, inputs, outputs=len(sizes))


def gather(shape, indices, **attributes):
    inputs = {"data": np.ones(shape, np.float32), "indices": np.array(indices)}
    return Case.of("Gather", 13, inputs, attributes)


def trilu(k):
    return Case.of("Trilu", 14, {"input": np.ones((1, 1), np.float32), "k": np.array(k)})


def constant(case, name):
    return case.replace(constants=frozenset([name]))


@pytest.mark.parametrize(
    ("name", "options", "cases"),
    [
        ("opencv", {}, [gather([1] * 8, [[[[0]]]])]),
        ("tract", {}, [split(2, [1, 1])]),
        ("onnxruntime-webgpu", {}, [split(40, [1] * 40), trilu(2**40)]),
        ("onnxruntime-web", {"provider": "jsep"}, [split(1, [1, 0])]),
    ],
)
def test_a_limit_that_the_runtime_states_is_no_fault(name, options, cases):
    with open_runner(name, options) as runner:
        for case in cases:
            assert ask(runner, case).status == "unsupported"


@pytest.mark.parametrize(
    ("name", "case", "start"),
    [
        ("onnxruntime", gather(2, [2]), "indices element out of data bounds"),
        ("onnxruntime", split(1, [[1]]), "split_tensor->Shape().NumDimensions() == 1 was false"),
        ("onnxruntime-web", gather(2, [2]), "indices element out of data bounds"),
        ("opencv", split(3, [1, 1]), "split: the sizes must sum up"),
        ("tract", scatter(np.float32).with_inputs(indices=np.array([[3]])), "ScatterND index 3"),
        ("tvm", constant(trilu(2**31), "k"), "Literal value 2147483648 exceeds"),
    ],
)
def test_an_error_leads_with_its_cause(name, case, start):
    with open_runner(name, {}) as runner:
        assert ask(runner, case).message.startswith(f"RuntimeError: {start}")


def test_onnxruntime_declares_the_newest_opset_that_it_loads():
    with open_runner("onnxruntime", {}) as runner:
        newest = runner.description.limits.max_opset
        assert ask(runner, scatter(np.float32, newest)).status == "ok"
        assert ask(runner, scatter(np.float32, newest + 1)).status == "unsupported"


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
