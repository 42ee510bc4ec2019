"""How the model that an optimiser made is checked and run."""

import subprocess

import numpy as np
import pytest
from onnx.parser import parse_model

from opconform.executors.replies import Reply
from opconform.executors.rewritten import run_rewritten
from opconform.executors.runner import StartError, open_runner
from opconform.executors.structure import same_graph

HEAD = "(float[N] x) => (float[?] y)"
ORIGINAL = f"{HEAD} <int64[2] i = {{1, 0}}> {{ y = Gather(x, i) }}"
FEEDS = [{"x": np.float32([1, 2])}, {"x": np.float32([3, 4, 5])}]


def parse(graph, opset=18):
    return parse_model(f'<ir_version: 8, opset_import: ["": {opset}, "own": 1]> g {graph}')


def judged(graph, original=ORIGINAL, feed_sets=FEEDS, opset=18):
    reply = Reply("ok", rewritten=parse(graph, opset).SerializeToString())
    return run_rewritten(parse(original).SerializeToString(), feed_sets, reply)


@pytest.mark.parametrize(
    ("graph", "same"),
    [
        (
            f"{HEAD} <int64[2] other = {{1, 0}}, int64 unused = {{7}}> {{ y = Gather(x, other) }}",
            True,
        ),
        (f"{HEAD} {{ i = Constant<value_ints = [1, 0]>() y = Gather<axis = 0>(x, i) }}", True),
        (f"{HEAD} {{ i = Constant<value = int64[2] {{1, 0}}>() y = Gather(x, i) }}", True),
        (ORIGINAL.replace("float[?]", "float[2]"), True),
        (ORIGINAL.replace("{1, 0}", "{1, 1}"), False),
        (ORIGINAL.replace("int64", "int32"), False),
        (ORIGINAL.replace("Gather", "Gather<axis = -1>"), False),
        (ORIGINAL.replace("Gather", "GatherElements"), False),
        (ORIGINAL.replace("y = ", "dead = Gather(x, i) y = "), False),
    ],
)
def test_a_model_counts_as_rewritten_only_if_it_is_another_graph(graph, same):
    reply = judged(graph)
    assert (reply.status, not reply.rewritten) == ("ok", same)


def test_the_order_of_nodes_and_the_names_between_them_do_not_count():
    first = parse(f"{HEAD} {{ a = Neg(x) b = Abs(x) y = Concat<axis = 0>(a, b) }}")
    second = f"{HEAD} {{ p = Abs(x) q = Neg(x) y = Concat<axis = 0>(q, p) }}"
    assert same_graph(first, parse(second))
    assert not same_graph(first, parse(second.replace("q, p", "p, q")))


@pytest.mark.parametrize(
    ("graph", "opset", "outputs"),
    [
        (f"{HEAD} <float[2] y = {{7, 8}}> {{}}", 18, [[7, 8], [7, 8]]),
        (f"{HEAD} {{ y = Relu(x) }}", 18, [[1, 2], [3, 4, 5]]),
        (f"{HEAD} {{ y = Slice<starts = [1], ends = [9]>(x) }}", 9, [[2], [4, 5]]),
        (
            f'{HEAD} {{ y = own.F(x) }} <domain: "own", opset_import: ["": 18]>'
            " F (a) => (b) { b = Identity(a) }",
            18,
            [[1, 2], [3, 4, 5]],
        ),
        (  # onnx.reference keeps nothing here
            f"{HEAD} <int64[1] s = {{-9}}, int64[1] a = {{0}}, int64[1] step = {{-1}}>"
            " { y = Slice(x, s, s, a, step) }",
            18,
            [[1], [3]],
        ),
    ],
)
def test_the_outputs_are_those_of_the_rewritten_model(graph, opset, outputs):
    reply = judged(graph, opset=opset)
    assert [output.tolist() for output in reply.outputs] == outputs, reply.message
    assert reply.rewritten


def test_an_output_may_be_an_input():
    graph = "(float[N] x) => (float[N] x) {}"
    assert judged(graph, graph).outputs[1].tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (f"{HEAD} {{ y = Gather(x, gone) }}", "onnx.checker refuses it"),
        ("() => (float[?] y) <float[1] y = {1}> {}", "its inputs are (), not (float 'x')"),
        ("(float[N] x) => (float[N] x) {}", "its outputs are (float 'x'), not (float 'y')"),
        ("(float[N] x) => (int64[1] y) { y = Shape(x) }", "its outputs are (int64 'y')"),
        (ORIGINAL.replace("[N]", "[2]"), "declares the shape [2] for 'x', which has [3]"),
        (ORIGINAL.replace("[?]", "[N]"), "declares the shape [N=3] for 'y', which has [2]"),
        (ORIGINAL.replace("{1, 0}", "{2, 0}"), "its Gather node is invalid: indices[0] = 2"),
    ],
)
def test_an_invalid_model_says_why_and_is_kept(graph, cause):
    reply = judged(graph)
    assert (reply.status, bool(reply.rewritten)) == ("invalid-model", True)
    assert cause in reply.message


def test_a_fault_of_shape_inference_is_not_the_optimisers():
    folded = f'{HEAD} <int64[2] p = {{0, 0}}, int32[1] a = {{0}}> {{ y = Pad(x, p, "", a) }}'
    reply = judged(folded)
    assert reply.status == "unsupported" and "ParseData type mismatch" in reply.message
    assert judged(folded.replace("a = {0}", "a = {1}")).status == "invalid-model"


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (f"{HEAD} {{ y = own.Unknown(x) }}", "onnx.reference cannot run its Unknown"),
        (f"{HEAD} {{ y = Add(x, x) }}", "has no one answer"),
        (f"{HEAD} <int64[1] n = {{1000000000}}> {{ y = Tile(x, n) }}", "2,000,000,000 elements"),
    ],
)
def test_what_cannot_be_judged_is_unsupported(graph, cause):
    reply = judged(graph)
    assert (reply.status, cause in reply.message) == ("unsupported", True), reply.message


def test_an_optimiser_is_not_blamed_for_what_it_was_given():
    invalid = ORIGINAL.replace("{1, 0}", "{9, 0}")
    assert judged(invalid, invalid).status == "error"
    assert judged(f"{HEAD} {{ y = Relu(x) }}", invalid).status == "error"
    misdeclared = ORIGINAL.replace("[?]", "[N]")
    assert judged(misdeclared, misdeclared).status == "unsupported"


MINE = """
import onnx
from opconform.executors.optimisers import Optimiser

def flip(model, how="in place", without=()):
    if how == "raises":
        raise KeyError("k")
    if how == "renames":
        model.graph.output[0].name = model.graph.node[0].output[0] = "other"
    if "flip" not in without and os.environ.get("ACME") != "fixed":
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("upper", 0))
    return None if how == "forgets" else model

run = Optimiser(flip, passes=["flip"], limits={"ops": ["Trilu"]})

class Confused(Executor):
    def describe(self): return Description("confused", rewrites=True)
    def run(self, model, feeds): pass
"""


def test_a_users_optimiser_needs_only_onnx_in_its_python(write, trilu, bare_python):
    model, feeds = trilu()
    with open_runner(write(MINE), {}, python=bare_python) as runner:
        about = runner.description
        assert (about.rewrites, about.graphs, about.limits.ops) == (True, True, ("Trilu",))
        runner.submit(model, [feeds])
        runner.submit(model, [feeds], without=["flip"])
        (flipped,), (kept,) = runner.receive(), runner.receive()
    assert (flipped.output.tolist(), bool(flipped.rewritten)) == ([[1, 0], [1, 1]], True)
    assert (kept.output.tolist(), kept.rewritten) == ([[1, 1], [0, 1]], b"")


@pytest.mark.parametrize(
    ("how", "status"), [("raises", "error"), ("forgets", "malformed"), ("renames", "invalid-model")]
)
def test_each_way_for_an_optimiser_to_fail_has_its_status(write, trilu, how, status):
    with open_runner(write(MINE), {"how": how}, in_process=True) as runner:
        assert runner.run(*trilu())[0].status == status


def test_an_executor_cannot_claim_to_rewrite(write):
    with pytest.raises(StartError, match="wrap an optimiser"):
        open_runner(write(MINE, "Confused"), {}, in_process=True)


@pytest.mark.parametrize(
    ("how", "printed"), [("in place", "[[1.0, 0.0], [1.0, 1.0]]"), ("renames", "its outputs are")]
)
def test_the_standalone_source_checks_and_runs_the_model(write, trilu, bare_python, how, printed):
    with open_runner(write(MINE), {"how": how}, in_process=True) as runner:
        source = runner.description.standalone
    source += f"\nmodel = onnx.load_from_string({trilu()[0]!r})"
    source += "\nprint(run(model, {'input': np.ones((2, 2), 'f')})[0].tolist())"
    done = subprocess.run([bare_python, "-"], input=source, capture_output=True, text=True)
    assert printed in done.stdout + done.stderr


def test_onnxslim_may_remove_an_input_that_nothing_reads():
    model = parse("(float[2] x, int64[1] n) => (int64[1] y) { s = Shape(x) y = Add(s, n) }")
    with open_runner("onnxslim", {}, in_process=True) as runner:
        (reply,) = runner.run(model.SerializeToString(), FEEDS[0] | {"n": np.array([1])})
    assert (reply.outputs, bool(reply.rewritten)) == (([3],), True), reply.message
