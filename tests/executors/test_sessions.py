"""Graphs with open dimensions, on one session of each built-in runtime."""

import numpy as np
import pytest
from onnx.parser import parse_model

from opconform.executors.runner import open_runner
from opconform.reference.case import Case
from opconform.reference.oracle import expect

pytestmark = pytest.mark.usefixtures("runtimes")

GRAPHS = {
    "outputs out of order, and read again": """(float[N,2] x, float[?,2] w)
        => (float[?,2] c, float[2,?] b, float[?,2] a)
        { a = Concat<axis = 0>(x, w) b = Transpose(a) c = Concat<axis = 0>(a, x) }""",
    "an unread input": "(float[N,2] x, float[unk__0,2] w) => (float[2,?] a) { a = Transpose(w) }",
    "outputs that equal inputs": """(float[N,2] x, float[M,2] w)
        => (float[?,2] b, float[?,2] a, float[?,2] c)
        { a = Identity(w) b = Identity(x) c = Identity(a) }""",
}
ROWS = [(2, 1), (5, 3), (1, 2), (0, 1), (0, 0), (2, 1)]


def parse(graph):
    return parse_model(f'<ir_version: 8, opset_import: ["": 18]> g {graph}')


def matrix(rows, first):
    return np.arange(first, first + 2 * rows, dtype=np.float32).reshape(rows, 2)


FEED_SETS = [
    {"x": matrix(x, 100 * run), "w": matrix(w, 100 * run + 50)} for run, (x, w) in enumerate(ROWS)
]


@pytest.mark.parametrize(
    "name", ["onnxruntime", "openvino", "tract", "opencv", "tvm", "onnxruntime-web"]
)
def test_one_session_takes_feeds_that_grow_shrink_and_go_empty(name):
    with open_runner(name, {}) as runner:
        assert runner.description.graphs
        for title, graph in GRAPHS.items():
            model = parse(graph)
            runner.submit(model.SerializeToString(), FEED_SETS)
            (reply,) = runner.receive()
            assert reply.status == "ok", (title, reply.message)
            expected = expect(Case.from_model(model, *FEED_SETS)).outputs
            for got, wanted in zip(reply.outputs, expected, strict=True):
                np.testing.assert_array_equal(got, wanted, title, strict=True)


@pytest.mark.parametrize(
    ("name", "graph"),
    [
        ("tract", "(float[N,A] x, float[M,B] w) => (float[?,?] y) { y = Concat<axis = 0>(x, w) }"),
        ("tract", "(float[N,A] x, float[M,2] w) => (float[1,?] y) { y = Flatten<axis = 0>(x) }"),
        (
            "tract",
            "(float[N,2] x, float[M,2] w) => (float[4] y) <int64[1] s = {4}> { y = Reshape(x, s) }",
        ),
        (
            "tvm",
            "(float[N,2] x, float[M,2] w) => (float[2] y)"
            " { i = Constant<value_int = 0>() y = Gather(x, i) }",
        ),
        (
            "openvino",
            "(float[N,2] x, float[M,2] w) => (int64[1] y)"
            " { s = Squeeze(w) y = ArgMin<axis = -1>(s) }",
        ),
    ],
)
def test_a_limit_on_what_may_be_left_open_is_no_fault(name, graph):
    with open_runner(name, {}) as runner:
        (reply,) = runner.run(parse(graph).SerializeToString(), FEED_SETS[0])
    assert reply.status == "unsupported", reply.message


def test_tvm_gives_the_shape_of_a_scalar_as_integers():
    case = Case.of("Shape", 18, {"data": np.array(1, np.float32)})
    with open_runner("tvm", {}) as runner:
        (reply,) = runner.run(case.model().SerializeToString(), case.feeds())
    assert reply.output.dtype == np.int64


def test_tfjs_declines_a_graph_that_is_forced_on_it():
    model = parse(GRAPHS["outputs that equal inputs"])
    with open_runner("tfjs-webgl", {}, graphs=True) as runner:
        assert "only single nodes" in runner.run(model.SerializeToString(), FEED_SETS[0])[0].message
