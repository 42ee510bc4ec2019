"""A checked graph has one answer and true declarations, and the glue agrees with onnx.reference."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from opconform.reference import graphs
from opconform.reference.case import Case, Node
from opconform.reference.contract import problem
from opconform.reference.glue import GLUE
from opconform.reference.oracle import expect, run_reference
from opconform.reference.schema import InvalidCase, schema

X = np.arange(6, dtype=np.float32).reshape(2, 3)
FLAT = (
    Node("Constant", (), ("rest",), {"value_ints": (-1,)}),
    Node("Shape", ("x",), ("rows",), {"end": 1}),
    Node("Concat", ("rest", "rows"), ("shape",), {"axis": 0}),
    Node("Reshape", ("x", "shape"), ("y",), {}),
)


def dynamic(*feeds):
    return graphs.checked(FLAT, 18, ["y"], [{"x": x} for x in feeds], {}, {"x": ("N", None)})


def test_a_graph_with_open_dimensions_survives_its_model():
    case = dynamic(X, X.T)
    onnx.checker.check_model(case.model(), full_check=True)
    again = Case.from_model(case.model(), *case.feed_sets)
    assert again.model().graph.input == case.model().graph.input
    assert [output.shape for output in expect(again).outputs] == [(3, 2), (2, 3)]


def test_a_cut_feeds_what_the_other_nodes_made():
    case = dynamic(X, X.T)
    part = graphs.cut(case, FLAT[2:], ["y"], graphs.values(case), stored={"rest"})
    assert [feeds["rows"].tolist() for feeds in part.feed_sets] == [[2], [3]]
    assert list(part.constants) == ["rest"] and graphs.open_dims(part) == {"x": ("N", None)}


@pytest.mark.parametrize(
    ("nodes", "feeds", "dims", "cause"),
    [
        ([Node("Add", ("x", "x"), ("y",), {})], {"x": X}, {}, "only on integers"),
        ([Node("Add", ("x", "x"), ("y",), {})], {"x": np.int8([99])}, {}, "overflow"),
        ([Node("Cast", ("x",), ("y",), {"to": 7})], {"x": X / 2}, {}, "holds every value"),
        ([Node("Identity", ("x",), ("y",), {})], {"x": X}, {"x": ("N", "N")}, "declared as"),
        (
            [Node("CumSum", ("x", "a"), ("s",), {}), Node("Identity", ("s",), ("y",), {})],
            {"x": np.float32([0.1, 0.7, 1e9]), "a": np.array(0)},
            {},
            "several right values",
        ),
        (
            [
                Node("ScatterND", ("x", "i", "u"), ("s",), {"reduction": "max"}),
                Node("Identity", ("s",), ("y",), {}),
            ],
            {"x": np.float32([0]), "i": np.array([[0]]), "u": np.float32([-0.0])},
            {},
            "several right values",
        ),
    ],
)
def test_a_graph_that_could_blame_a_correct_runtime_is_refused(nodes, feeds, dims, cause):
    with pytest.raises(InvalidCase, match=cause):
        graphs.checked(nodes, 18, ["y"], [feeds], {}, dims)


@pytest.mark.parametrize("op", sorted(GLUE.keys() - {"Constant"}))
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_glue_agrees_with_the_reference(op, data):
    formal = schema(op, 18)
    count = 2 if formal.inputs.formals[-1].variadic else formal.inputs.counts[0]
    dtype = "int32" if "int32" in formal.inputs.formals[0].dtypes else "bool"
    elements = st.integers(1 if op in ("Div", "Mod") else -9, 9) if dtype == "int32" else None
    inputs = {
        formal.inputs.name(at): data.draw(arrays(dtype, (2, 1, 3)[at:], elements=elements))
        for at in range(count)
    }
    case = Case.of(op, 18, inputs, {"to": onnx.TensorProto.FLOAT} if op == "Cast" else {})
    assert not problem(case) and not GLUE[op].forbidden(case)
    np.testing.assert_array_equal(GLUE[op].outputs(case)[0], run_reference(case)[0], strict=True)
