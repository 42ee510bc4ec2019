"""The wgpu executor on graphs and sessions."""

import numpy as np
import onnx.parser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.executors.protocol import Unsupported
from opconform.executors.replies import answer
from opconform.executors.wgpu import WgpuExecutor
from opconform.kernels import InvalidCall
from opconform.kernels.batch import Batch
from opconform.kernels.program import OFFSET_ALIGNMENT
from opconform.reference.case import Case
from opconform.reference.oracle import expect
from opconform.reference.protos import Node
from opconform.reference.schema import InvalidCase

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def executor():
    return WgpuExecutor()


@pytest.fixture
def traffic(monkeypatch):
    """The shapes of all that goes to the device, and of all that comes back."""
    sent, fetched = [], []
    upload, download = Batch.upload, Batch.download

    def send(batch, array, *rest):
        sent.append(array.shape)
        upload(batch, array, *rest)

    def fetch(batch, source, tensor, **options):
        fetched.append(tensor.shape)
        download(batch, source, tensor, **options)

    monkeypatch.setattr(Batch, "upload", send)
    monkeypatch.setattr(Batch, "download", fetch)
    return sent, fetched


def parse(text, opset=24):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> g {text}')


def lists(arrays):
    return [(array.dtype, array.shape, array.tolist()) for array in arrays]


def right(model, *feed_sets):
    return lists(expect(Case.from_model(model, *feed_sets)).outputs)


def test_only_feeds_go_up_and_only_outputs_come_back(executor, traffic):
    model = parse("""(float[2, 3] x) => (float[4, 3] y, float[3, 2] turned) {
        turned = Transpose(x)
        shape = Constant<value_ints = [2, 3]>()
        view = Reshape(turned, shape)
        same = Identity(view)
        joined = Concat<axis = 0>(x, same)
        y = Trilu(joined)
    }""")
    assert lists(executor.run(model, {"x": X})) == right(model, {"x": X})
    assert traffic == ([(2, 3)], [(4, 3), (3, 2)])
    assert executor.variants(model, {"x": X}) == ()


def test_computed_bounds_are_read_back_and_computed_indices_are_not(executor, traffic):
    model = parse("""(float[2, 3] x, int32[3] numbers) => (float[?, ?] y) {
        start, end, row = Split<num_outputs = 3>(numbers)
        rows = Concat<axis = 0>(row, start, row, row)
        picked = Gather(x, rows)
        y = Slice(picked, start, end)
    }""")
    feeds = {"x": X, "numbers": np.int32([1, 3, 0])}
    assert lists(executor.run(model, feeds)) == right(model, feeds)
    *bounds, (_, flag_words), output = traffic[1]  # flags say whether the indices were valid
    assert (bounds, flag_words, output) == ([(1,), (1,)], OFFSET_ALIGNMENT // 4, (2, 3))
    with pytest.raises(InvalidCall, match=r"Gather: .* out of range"):
        executor.run(model, feeds | {"numbers": np.int32([1, 3, 2])})


def test_a_session_uploads_its_constants_once_and_leaves_earlier_outputs_alone(executor, traffic):
    model = parse("""(float[N, ?] x) => (float[?, ?] y, float[1, 2] c) <float[1, 2] w = {7, 8}> {
        k = Constant<value = float[1, 2] {5, 6}>()
        y = Concat<axis = 0>(w, x, k, w)
        c = Identity(k)
    }""")
    feed_sets = [{"x": np.full((rows, 2), rows, np.float32)} for rows in (3, 5, 0, 3)]
    session = executor.prepare(model)
    session.run(feed_sets[0])[1][:] = 0  # the caller owns what it gets
    outputs = [output for feeds in feed_sets for output in session.run(feeds)]
    assert lists(outputs) == right(model, *feed_sets)
    assert traffic[0].count((1, 2)) == 2


def test_a_feed_stands_in_for_an_initializer_for_one_run(executor):
    model = parse("(float[2] x) => (float[4] y) <float[2] x = {7, 8}> {y = Concat<axis = 0>(x, x)}")
    session = executor.prepare(model)
    outputs = [session.run(feeds)[0].tolist() for feeds in ({}, {"x": np.float32([1, 2])}, {})]
    assert outputs == [[7, 8, 7, 8], [1, 2, 1, 2], [7, 8, 7, 8]]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.data())
def test_a_scatter_changes_no_tensor_that_shares_its_data(executor, data):
    constants = {"w": X + 10, "shape": np.int64([2, 3]), "at": np.int64([[1]]), "row": X[:1] + 20}
    others = {"Identity": (), "Reshape": ("shape",), "Trilu": (), "ScatterND": ("at", "row")}
    names, nodes = ["x", "w"], []
    for number, op in enumerate(data.draw(st.lists(st.sampled_from(list(others)), min_size=2))):
        inputs = (data.draw(st.sampled_from(names)), *others[op])
        attributes = {"reduction": "add"} if op == "ScatterND" else {}
        nodes.append(Node(op, inputs, (f"t{number}",), attributes))
        names.append(f"t{number}")
    outputs = data.draw(st.lists(st.sampled_from(names[2:]), min_size=1, unique=True))
    case = Case(tuple(nodes), 18, tuple(outputs), ({"x": X}, {"x": -X}), constants)
    (step,) = answer(executor, case.model().SerializeToString(), case.feed_sets, None)
    assert lists(step.reply.outputs) == lists(expect(case).outputs)


def test_one_node_keeps_its_variants_over_several_feeds(executor):
    model = parse("""(float[N, 3] x, int64[1, 1] at, float[1, 3] row) => (float[N, 3] y)
        { y = ScatterND(x, at, row) }""")
    feed_sets = [{"x": x, "at": np.int64([[0]]), "row": X[1:]} for x in (X, X[:1], -X)]
    listed, first, *later = answer(executor, model.SerializeToString(), feed_sets, None)
    assert len(listed.variants) > 1
    assert lists(first.reply.outputs) == right(model, *feed_sets)
    assert [step.same_as for step in later] == [0] * (len(listed.variants) - 1)


def test_a_circular_index_beyond_32_bits_wraps(executor):
    model = parse(f"""(float[2, 3] x, float[2, 1] new) => (float[3, 2] y) {{
        at = Constant<value_ints = [{2**40}, 2]>()
        cache = TensorScatter<mode = "circular", axis = 1>(x, new, at)
        y = Transpose(cache)
    }}""")
    feeds = {"x": X, "new": np.float32([[8], [9]])}
    assert lists(executor.run(model, feeds)) == right(model, feeds)


@pytest.mark.parametrize(
    "attribute", ["value_int = 3", "value_ints = [3]", "value_float = 0.1", "value_floats = [0.1]"]
)
def test_a_constant_has_the_type_of_its_attribute(executor, attribute):
    model = parse(f"() => (y) {{ y = Constant<{attribute}>() }}")
    assert lists(executor.run(model, {})) == right(model, {})


@pytest.mark.parametrize(
    ("last", "error", "message"),
    [
        ("y = Neg(t)", Unsupported, "no kernel package for Neg"),
        ("y = Transpose(pairs)", Unsupported, "Transpose: data is complex64"),
        ("y = Identity(pairs)", Unsupported, "Identity: the tensor is complex64"),
        ('y = Constant<value_string = "a">()', Unsupported, "a Constant's value_string"),
        ("y = Constant<value_int = 1, value_float = 1.0>()", InvalidCall, "2 attributes"),
        ("y = Gather(x, t)", InvalidCase, "indices cannot be float32"),
        ("y = Concat(x, t)", InvalidCase, "needs the attribute axis"),
    ],
)
def test_a_graph_is_refused_before_any_of_it_runs(executor, traffic, last, error, message):
    model = parse(f"(x, pairs) => (y) {{ t = Trilu(x) {last} }}")
    with pytest.raises(error, match=message):
        executor.run(model, {"x": X, "pairs": np.complex64([1])})
    assert traffic == ([], [])


def test_it_declares_graphs_and_the_operators_that_need_no_kernel(executor):
    about = executor.describe()
    assert about.graphs
    assert {"Constant", "Identity", "Gather"} < set(about.limits.ops)
