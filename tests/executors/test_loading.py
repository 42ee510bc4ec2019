import sys

import numpy as np
import pytest

from opconform.executors.loading import executor_names
from opconform.executors.protocol import Limits
from opconform.executors.runner import StartError, open_runner
from opconform.reference.case import Case
from opconform.reference.dtypes import DTYPES

SHAPES = """
from onnx.backend.base import Backend
from onnx.reference import ReferenceEvaluator

def function(model, feeds, scale="1"):
    return [np.triu(feeds["input"]) * int(scale)]

class Class(Executor):
    def __init__(self, scale="1"): self.scale = scale
    def run(self, model, feeds): return function(model, feeds, self.scale)

instance = Class()

class Declines(Backend):
    @classmethod
    def is_compatible(cls, model, device="CPU"): return False

class NotAnExecutor: pass
def one_argument(model): pass
"""


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def answer(spec, case, **options):
    with open_runner(spec, options, in_process=True) as runner:
        return runner.description.name, runner.run(*case)[0]


@pytest.mark.parametrize(
    ("name", "options", "top"),
    [("function", {"scale": "3"}, 3), ("Class", {"scale": "2"}, 2), ("instance", {}, 1)],
)
def test_a_file_may_hold_a_function_a_class_or_an_instance(write, trilu, name, options, top):
    shown, reply = answer(write(SHAPES, name), trilu(), **options)
    assert shown == f"mine.py:{name}"
    assert reply.output.tolist() == [[top, top], [0, top]]


@pytest.mark.parametrize(
    "spec", ["onnxruntime:backend", "onnxruntime.backend.backend:OnnxRuntimeBackend"]
)
def test_a_backend_may_be_a_module_or_a_class(trilu, spec, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    np.testing.assert_array_equal(answer(spec, trilu())[1].output, [[1, 1], [0, 1]])


def test_a_backend_declines_through_is_compatible(write, trilu):
    assert answer(write(SHAPES, "Declines"), trilu())[1].status == "unsupported"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("NotImplementedError()", "unsupported"),
        ("type('UnimplementedError', (Exception,), {})('Trilu')", "unsupported"),
        ("RuntimeError('9 : NOT_IMPLEMENTED : Could not find Trilu(14)')", "unsupported"),
        ("RuntimeError('Trilu is not yet implemented')", "unsupported"),
        ("ValueError('Unsupported data type: int8')", "unsupported"),
        ("ValueError('Operator Trilu is not supported')", "unsupported"),
        ("ValueError('this device does not support dtype float64')", "unsupported"),
        ("ValueError('unsupported index -1 for axis 0')", "error"),
        ("ValueError('the loop is not supported by its bounds')", "error"),
        ("ValueError('type mismatch between data and updates')", "error"),
        ("1 + None", "error"),
        ("1 < None", "error"),
        ("NotImplemented", "error"),
    ],
)
def test_a_backend_declines_only_by_saying_what_it_lacks(write, trilu, error, status):
    spec = write(f"class Mine:\n    def prepare(model, device): raise {error}", "Mine")
    assert answer(spec, trilu())[1].status == status


@pytest.mark.parametrize("dtype", ["int8", "uint32", "bfloat16", "complex64", "string"])
def test_onnxruntimes_backend_declines_the_types_that_it_lacks(dtype, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    case = Case.of(
        "Trilu", 14, {"input": np.full((2, 2), "a" if dtype == "string" else 1, DTYPES[dtype])}
    )
    spec = "onnxruntime.backend.backend:OnnxRuntimeBackend"
    _, reply = answer(spec, (case.model().SerializeToString(), case.feeds()))
    assert reply.status == "unsupported"


@pytest.mark.parametrize("name", ["function", "Declines"])
def test_a_function_or_a_backend_declares_limits_in_an_attribute(write, name):
    limits = {"ops": {"Trilu"}, "dtypes": ["int8"], "max_opset": 18}
    with open_runner(write(f"{SHAPES}{name}.limits = {limits}", name), {}) as runner:
        assert runner.description.limits == Limits(["Trilu"], ["int8"], 18)
        assert runner.description.graphs == (name == "Declines")


def test_an_installed_plug_in_is_found_by_name(write, trilu, tmp_path, monkeypatch):
    write(SHAPES)
    info = tmp_path / "acme-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[opconform.executors]\nacme = mine:function\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "acme" in executor_names()
    with open_runner("acme", {}) as runner:
        assert (runner.description.name, runner.run(*trilu())[0].status) == ("acme", "ok")


@pytest.mark.parametrize(
    ("source", "name", "options", "cause"),
    [
        (SHAPES, "functoin", {}, "did you mean 'function'"),
        (SHAPES, "function", {"scal": "1"}, "unknown option 'scal'; did you mean 'scale'"),
        (SHAPES, "instance", {"scale": "1"}, "unknown option 'scale' .there is none"),
        (SHAPES, "NotAnExecutor", {}, "not an ONNX backend, a function"),
        (SHAPES, "one_argument", {}, r"cannot be called with \(model, feeds\)"),
        ("import absent_module", "run", {}, r"No module named 'absent_module' \(.*mine.py, line 4"),
        (SHAPES + "function.limits = {'ops': ['trilu']}", "function", {}, "did you mean 'Trilu'"),
        (SHAPES + "function.limits = {'dtypes': ['float']}", "function", {}, "dtype 'float'"),
        (SHAPES + "function.limits = {'ops': 'Trilu'}", "function", {}, "ops is a list of names"),
        ("def run(:", "run", {}, r"SyntaxError: .*mine.py, line 4"),
    ],
    ids=lambda value: value if value in ("functoin", "run") else "",
)
def test_a_bad_file_names_the_cause(write, source, name, options, cause):
    with pytest.raises(StartError, match=cause):
        open_runner(write(source, name), options, in_process=True)


@pytest.mark.parametrize(
    ("spec", "options", "cause"),
    [
        ("onnxruntim", {}, "did you mean 'onnxruntime'"),
        ("absent.py:run", {}, "there is no file"),
        ("mine.py", {}, "as in mine.py:run"),
        ("cmd:", {}, "name a program"),
        ("cmd:absent-program", {}, "No such file or directory: 'absent-program'"),
        ("onnxruntime", {"provider": "absent"}, "this build has .*CPUExecutionProvider"),
        ("tfjs-webgl", {"node_modules": "absent"}, "npm install @tensorflow/tfjs-core"),
    ],
)
def test_a_bad_spec_names_the_cause(spec, options, cause):
    with pytest.raises(StartError, match=cause):
        open_runner(spec, options, in_process=True)


def test_a_missing_runtime_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tract", None)
    monkeypatch.delitem(sys.modules, "opconform.executors.runtimes.tract", raising=False)
    with pytest.raises(StartError, match=r'pip install tract.*pip install "\.\[tract\]"'):
        open_runner("tract", {}, in_process=True)
