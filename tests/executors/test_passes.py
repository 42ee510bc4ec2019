"""Switching passes off."""

import json
import sys

import onnx
import pytest
from onnx.parser import parse_model

from opconform.executors import messages
from opconform.executors.loading import load_executor
from opconform.executors.protocol import Unsupported
from opconform.executors.replies import Request
from opconform.executors.runner import StartError, open_runner
from opconform.executors.runtimes import onnxruntime as adapter

WITH_PASSES = """
from opconform.executors.protocol import FunctionSession

def function(model, feeds, without=()):
    return [np.array(" ".join(without), object)]
function.passes = ["fold", "fuse"]

class Mine(Executor):
    def describe(self): return Description("mine", passes=["fold", "fuse"])
    def run(self, model, feeds): return function(model, feeds)
    def prepare_without(self, model, passes):
        return FunctionSession(lambda feeds: function(model, feeds, passes))

def deaf(model, feeds): pass
deaf.passes = ["fold"]
"""


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("name", ["function", "Mine"])
@pytest.mark.parametrize("in_process", [False, True])
def test_the_passes_to_switch_off_arrive_with_their_case_alone(write, trilu, name, in_process):
    model, feeds = trilu()
    with open_runner(write(WITH_PASSES, name), {}, in_process=in_process) as runner:
        assert runner.description.passes == ("fold", "fuse")
        for without in (["fuse"], [], ["fold", "fuse"]):
            runner.submit(model, [feeds], without=without)
        assert [runner.receive()[0].output for _ in range(3)] == ["fuse", "", "fold fuse"]
        with pytest.raises(ValueError, match="did you mean 'fold'"):
            runner.submit(model, [feeds], without=["folds"])


def test_a_function_with_passes_must_take_without(write):
    with pytest.raises(StartError, match="must take the keyword `without`"):
        open_runner(write(WITH_PASSES, "deaf"), {}, in_process=True)


def test_a_request_names_passes_only_if_some_are_off():
    def head(*without):
        return json.loads(messages.request_message(Request("run", b"", [{}], None, without))[1])

    assert head() == {"variant": None, "feeds": [[]]}
    assert head("fold")["without"] == ["fold"]


def parse(graph):
    opset = 11 if "<axes" in graph else 18
    return parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g {graph}')


# For each of onnxruntime's passes, a graph that it changes.
CHANGED_BY = {
    "EliminateIdentity": "(float[2] x) => (float[2] y) { a = Identity(x) y = Neg(a) }",
    "EliminateSlice": """(float[2] x) => (float[2] y)
        <int64[1] s = {0}, int64[1] e = {9223372036854775807}>
        { n = Neg(x) a = Slice(n, s, e) y = Neg(a) }""",
    "UnsqueezeElimination": """(float[1,1] x) => (float[1,1] y) <float[1] c = {2}>
        { a = Unsqueeze<axes = [0]>(c) y = Add(x, a) }""",
    "ExpandElimination": """(float[2] x) => (float[2] y) <int64[1] s = {2}>
        { n = Neg(x) a = Expand(n, s) y = Neg(a) }""",
    "CastElimination": "(float[2] x) => (float[2] y) { a = Cast<to = 1>(x) y = Neg(a) }",
    "PreShapeNodeElimination": "(float[N] x) => (int64[1] y) { a = Cast<to = 7>(x) y = Shape(a) }",
    "NoopElimination": """(int64[2] x) => (int64[2] y) <int64 z = {0}>
        { n = Neg(x) a = Add(n, z) y = Neg(a) }""",
    "DivMulFusion": """(int64[2] x, int64[2] w) => (int64[2] y) <int64 one = {1}>
        { a = Div(one, x) y = Mul(a, w) }""",
    "NotWhereFusion": """(bool[2] c, float[2] x, float[2] w) => (float[2] y)
        { n = Not(c) y = Where(n, x, w) }""",
    "ConstantSharing": """(int64[2] x) => (int64[2] y) <int64 c = {2}, int64 d = {2}>
        { a = Add(x, c) y = Mul(a, d) }""",
    "CommonSubexpressionElimination": """(float[2] x) => (float[2] y)
        { a = Neg(x) b = Neg(x) y = Add(a, b) }""",
    "ConstantFolding": """(float[1] x) => (float[1] y) <float[1] c = {2}>
        { a = Neg(c) y = Add(x, a) }""",
    "ReshapeFusion": """(float[N,2,3] x) => (float[N,6] y)
        <int64 z = {0}, int64[1] axes = {0}, int64[1] six = {6}>
        { s = Shape(x) n = Gather(s, z) u = Unsqueeze(n, axes) t = Concat<axis = 0>(u, six)
          y = Reshape(x, t) }""",
    "SliceConcatToSpaceToDepthFusion": """(float[1,1,4,4] x) => (float[1,4,2,2] y)
        <int64[2] p = {0, 0}, int64[2] q = {0, 1}, int64[2] r = {1, 0}, int64[2] s = {1, 1},
         int64[2] e = {4, 4}, int64[2] axes = {2, 3}, int64[2] two = {2, 2}>
        { a = Slice(x, p, e, axes, two) b = Slice(x, q, e, axes, two)
          c = Slice(x, r, e, axes, two) d = Slice(x, s, e, axes, two)
          y = Concat<axis = 1>(a, b, c, d) }""",
    "TransposeOptimizer": """(float[2,3] x) => (float[2,3] y)
        { a = Transpose<perm = [1, 0]>(x) b = Neg(a) y = Transpose<perm = [1, 0]>(b) }""",
    "GatherSliceToSplitFusion": """(float[2,3] x) => (float[3] y) <int64 i = {0}, int64 j = {1}>
        { n = Neg(x) a = Gather(n, i) b = Gather(n, j) y = Add(a, b) }""",
    "GatherToSliceFusion": """(float[5] x, int64 n) => (float[?] y) <int64 i = {0}, int64 d = {1}>
        { r = Range(i, n, d) y = Gather(x, r) }""",
}


@pytest.mark.parametrize("name", adapter.OPTIMIZERS)
def test_onnxruntime_heeds_the_name_of_each_pass(name, tmp_path, monkeypatch):
    """It ignores a name that it does not know."""
    executor, _ = load_executor("onnxruntime", {})
    saved = tmp_path / "optimised.onnx"

    def save_the_model(self, options):
        options.optimized_model_filepath = str(saved)

    def optimised(without):
        executor.prepare_without(parse(CHANGED_BY[name]), without)
        graph = onnx.load(saved).graph
        return sorted(node.op_type for node in graph.node), len(graph.initializer)

    monkeypatch.setattr(adapter.OnnxRuntime, "choose_provider", save_the_model)
    others = [other for other in adapter.OPTIMIZERS if other != name]
    assert optimised(others) != optimised(adapter.OPTIMIZERS)
    if name == "TransposeOptimizer":
        assert optimised([name])[0].count("Transpose") == 2


def test_onnxruntime_switches_off_only_the_use_of_memory_that_is_named(monkeypatch):
    executor, _ = load_executor("onnxruntime", {})
    seen = []

    def note(self, options):
        seen.append((options.enable_mem_pattern, options.enable_mem_reuse))

    monkeypatch.setattr(adapter.OnnxRuntime, "choose_provider", note)
    note(None, adapter.ort.SessionOptions())
    for without in (["EliminateSlice"], ["mem_pattern"], ["mem_reuse"]):
        executor.prepare_without(parse(CHANGED_BY["EliminateIdentity"]), without)
    assert seen == [(True, True), (True, True), (False, True), (True, False)]


@pytest.mark.parametrize(
    ("name", "idle", "active"),
    [
        ("onnxscript", "cast_cast_rule", "transpose_transpose_rule"),
        ("onnxslim", "FusionConvBN", "EliminationTranspose"),
        ("onnxoptimizer", "fuse_qkv", "fuse_consecutive_transposes"),
    ],
)
def test_an_optimiser_leaves_out_one_pass_and_does_all_else_as_before(name, idle, active):
    optimiser, about = load_executor(name, {})
    assert {idle, active} <= set(about.passes)
    for graph in CHANGED_BY.values():
        default = optimiser.optimise(parse(graph), ())
        assert optimiser.optimise(parse(graph), [idle]) == default
    twice = """(float[2,3,4] x) => (float[4,2,3] y)
        { a = Transpose<perm = [1, 2, 0]>(x) y = Transpose<perm = [1, 2, 0]>(a) }"""
    unfused = [
        each
        for each in about.passes
        if len(optimiser.optimise(parse(twice), [each]).graph.node) > 1
    ]
    assert active in unfused
    assert len(optimiser.optimise(parse(twice), ()).graph.node) == 1


def test_onnxscript_declines_to_leave_a_pass_out_of_another_pipeline(monkeypatch):
    optimiser, _ = load_executor("onnxscript", {})
    monkeypatch.setattr("onnxscript.optimizer.optimize", lambda model: model)
    with pytest.raises(Unsupported):
        optimiser.optimise(parse(CHANGED_BY["ConstantFolding"]), ["cast_cast_rule"])
