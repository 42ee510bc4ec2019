"""What is cut out of a model, and what is said of each of its nodes."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.pieces import engines, neighbours
from opconform.conformance.pieces.census import Census, notes_on
from opconform.conformance.pieces.cutting import pieces
from opconform.conformance.pieces.selection import Selection
from opconform.conformance.pieces.survey import Survey
from opconform.executors.protocol import Description, Limits
from opconform.reference.dtypes import DTYPES
from opconform.reference.oracle import expect

ANY = Description("any", graphs=True)


def cut(path):
    survey = Survey(path, None, {}, 0)
    return survey, list(pieces(survey.model, [*survey.own, *survey.near], survey.own[0].exact))


def select(path, executor=ANY, ops=SUBJECTS):
    return Selection(Survey(path, None, {}, 0), executor, ops, DTYPES, 99)


def fates(path, *arguments):
    return Census(select(path, *arguments)).share().fates


def test_pieces_have_the_models_shapes_and_constants(encoder):
    _, found = cut(encoder)
    assert [[node.op for node in piece.nodes] for piece in found] == [
        ["Gather"],
        ["Cast", "Unsqueeze"],
        ["Shape", "Concat", "Reshape", "Transpose"],
    ]
    assert found[2].dims == {"mixed": ("batch", "length", 8)}
    assert (found[2].outputs, list(found[2].constants)) == (["y"], ["heads"])
    shapes = [feeds["mixed"].shape[:2] for feeds in found[2].feed_sets]
    assert shapes == [(2, 12), (1, 6), (3, 13), (1, 1)]


@pytest.mark.parametrize("has_onnxruntime", [True, False])
def test_a_piece_gives_what_the_whole_model_does(encoder, monkeypatch, has_onnxruntime):
    monkeypatch.setattr(engines, "find_spec", lambda _: has_onnxruntime)
    survey, found = cut(encoder)
    (whole,) = ReferenceEvaluator(onnx.load(encoder)).run(None, survey.own[0].data.feeds)
    real, *_ = neighbours.of_piece(found[2], 18, np.random.default_rng(0), widely=False)
    np.testing.assert_allclose(expect(real.case).output, whole, atol=1e-5)


def test_a_wrong_declaration_is_not_passed_on(save):
    path = save("""g (float[n, 3] x) => (float[3, n] z) <float[5, 3] y>
        { y = Relu(x) z = Transpose(y) }""")
    assert cut(path)[1][0].dims == {"y": (None, 3)}


def test_random_operators_repeat(save):
    path = save("g (float[9] x) => (float[9] z) { y = RandomNormalLike(x) z = Transpose(y) }")
    first, second = (cut(path)[1][0].feed_sets[0]["y"] for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_a_node_with_several_right_answers_runs_alone(save):
    path = save(
        """g (float[2] x, float[50] u) => (float[2] z)
        { y = ScatterElements<reduction = "add">(x, at, u) z = Transpose(y) }""",
        at=np.zeros(50, np.int64),
    )
    assert [[node.op for node in piece.nodes] for piece in cut(path)[1]] == [["Transpose"]]
    probes = select(path).of_nodes(Plan(SUBJECTS["ScatterElements"], EFFORTS["quick"]))
    assert [list(probe.places) for probe in probes] == [[0]]


def test_equal_nodes_run_once_for_all(save):
    path = save("""g (float[2, 3] x) => (float[3, 2] a, float[3, 2] b, float[2, 3] c)
        { a = Transpose(x) b = Transpose(x) c = Transpose(b) }""")
    probes = select(path).of_nodes(Plan(SUBJECTS["Transpose"], EFFORTS["quick"]))
    assert [list(probe.places) for probe in probes] == [[0, 1], [2]]


def test_plain_values_come_before_the_weights_and_speak_for_no_node(encoder, weights):
    plain, real = select(encoder).of_nodes(Plan(SUBJECTS["Gather"], EFFORTS["quick"]))
    assert not np.isin(plain.case.data, weights["table"]).any()
    np.testing.assert_array_equal(real.case.data, weights["table"])
    assert (list(plain.places), list(real.places)) == ([], [0])


def test_weights_too_large_for_a_model_are_fed(encoder, monkeypatch):
    monkeypatch.setattr(neighbours, "_TOO_LARGE_TO_STORE", 1000)
    selection = select(encoder)
    probes = [
        *selection.of_nodes(Plan(SUBJECTS["Gather"], EFFORTS["quick"])),
        *selection.of_pieces(EFFORTS["default"]),
    ]
    gathers = [probe.case for probe in probes if probe.case.nodes[0].op == "Gather"]
    assert [(len(case.feed_sets), case.constants) for case in gathers] == [(1, {}), (1, {})]


def test_a_pieces_neighbours_differ_in_each_respect(encoder):
    probes = select(encoder).of_pieces(EFFORTS["default"])
    cases = [probe.case for probe in probes if len(probe.case.nodes) == 4]
    spellings = {
        (len(case.feed_sets), "mixed" in case.declared, len(case.constants), len(case.outputs))
        for case in cases
    }
    dynamic = {(5, True, 1, 1), (1, True, 1, 1), (1, True, 0, 1)}
    assert spellings == dynamic | {(1, False, 1, 1), (1, False, 1, 4), (1, False, 2, 1)}
    assert any(np.isnan(case.tensors["mixed"]).any() for case in cases)


def test_control_flow_is_run_and_counted(save):
    path = save("""g (float[2, 3] x, bool flag) => (float[a, b] z) {
        y = If(flag) <
            then_branch = t () => (float[3, 2] p) { p = Transpose(x) },
            else_branch = e () => (float[3, 2] r) { q = Relu(x) r = Transpose(q) }>
        z = Transpose(y) }""")
    inside = "inside control flow"
    assert fates(path) == {
        "If": ["out of scope"],
        "Transpose": [inside, inside, "not run"],
        "Relu": [inside],
    }


def test_sequences_and_packed_weights_are_passed_through(save):
    path = save(
        """g (float[2, 4] x) => (float[4, 1] z) {
        parts = SplitToSequence(x) part = SequenceAt(parts, first)
        w = DequantizeLinear(packed, scale) y = Mul(part, w) z = Transpose(y) }""",
        opset=21,
        first=np.array(0),
        packed=np.array([1, -2, 3, -4], ml_dtypes.int4),
        scale=np.array(2, np.float32),
    )
    survey, (piece,) = cut(path)
    wanted = survey.own[0].data.feeds["x"][:1] * [2, -4, 6, -8]
    np.testing.assert_allclose(piece.feed_sets[0]["y"], wanted, rtol=1e-6)


def test_an_unknown_operator_costs_only_what_depends_on_it(save):
    path = save("""g (float[2, 3] x) => (float[a, b] z)
        { t = Transpose(x) y = local.Secret(t) z = Transpose(y) }""")
    assert fates(path) == {
        "Transpose": ["not run", "without inputs"],
        "local.Secret": ["out of scope"],
    }
    (note,) = notes_on(select(path))
    assert "local.Secret node that makes 'y', which leaves 1 node without inputs" in note


def test_an_invalid_node_is_not_judged(save):
    path = save("g (float[3] x) => (float[1, 3] y) { y = Unsqueeze(x, axis) }", axis=np.array(0))
    assert fates(path) == {"Unsqueeze": ["invalid"]}


def test_pieces_are_cut_around_what_the_executor_lacks(encoder):
    executor = Description("some", limits=Limits(ops=SUBJECTS.keys() - {"Concat"}), graphs=True)
    selection = select(encoder, executor, SUBJECTS.keys() - {"Gather"})
    found = Census(selection).share().fates
    assert (found["Concat"], found["Gather"]) == (["declined"], ["filtered out"])
    assert selection.limits_met() == [f"it declares that it lacks {n}" for n in ("Cast", "Concat")]
    ops = {node.op for probe in selection.of_pieces(EFFORTS["quick"]) for node in probe.case.nodes}
    assert ops >= {"Shape", "Reshape", "Transpose"}
    assert ops.isdisjoint({"Concat", "Gather"})
