import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from opconform.conformance.run.stored import node_tests
from opconform.conformance.strategies import cases, invalid_cases
from opconform.reference.case import Case
from opconform.reference.contract import check, lowest_opset
from opconform.reference.dtypes import FLOATS, differences
from opconform.reference.operators import OPERATORS, operator_of
from opconform.reference.oracle import expect, run_reference
from opconform.reference.schema import InvalidCase, schema
from opconform.reference.verdict import in_order_of, judge

each_operator = pytest.mark.parametrize("op", OPERATORS)
GOOD = Case.of(
    "ScatterND",
    18,
    {"data": np.zeros((3, 2), "f"), "indices": np.array([[1]]), "updates": np.ones((1, 2), "f")},
)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (GOOD.with_attributes(reduction="sum"), "'sum' (one of none, add, mul, max, min, mean"),
        (GOOD.with_attributes(axis=0), "unknown attribute 'axis' (one of reduction)"),
        (GOOD.with_attributes(reduction=1), "reduction must be of type str"),
        (GOOD.with_inputs(more=np.zeros(1)), "has 3 inputs (data, indices, updates), not 4"),
        (GOOD.replace(outputs=2), "has 1 output (output), not 2"),
        (GOOD.with_attributes(reduction="max").replace(opset=16), "max needs opset 18, not 16"),
        (GOOD.replace(opset=10), "does not exist at opset 10"),
        (GOOD.with_inputs(indices=np.zeros((1, 3), int)), "length 3 exceed data's rank 2"),
        (GOOD.with_inputs(updates=np.ones(2, "f")), "updates must have shape [1, 2]"),
        (GOOD.with_inputs(updates=np.ones((1, 2), "e")), "updates must be float32"),
        (GOOD.with_inputs(indices=np.array([[1]], "i")), "indices cannot be int32 at opset 18"),
        (GOOD.with_inputs(indices=np.array([[3]])), "indices[0, 0] = 3 is out of range [-3, 2]"),
        (GOOD.with_inputs(indices=np.array([[-4]])), "indices[0, 0] = -4 is out of range"),
    ],
)
def test_a_bad_case_gets_an_error_that_names_the_cause(case, message):
    with pytest.raises(InvalidCase) as error:
        check(case)
    assert message in str(error.value)


@each_operator
def test_the_known_versions_are_onnxs(op):
    first = OPERATORS[op].versions[0]
    assert OPERATORS[op].versions == tuple(
        sorted({max(schema(op, n).version, 11) for n in range(first, 30)})
    )


@each_operator
@given(data=st.data())
def test_onnx_accepts_each_model_and_it_reads_back(op, data):
    case = data.draw(cases(op))
    model = case.model()
    onnx.checker.check_model(model, full_check=True)
    again = Case.from_model(model, case.feeds())
    assert again.model() == model
    assert lowest_opset(case).opset <= case.opset
    check(lowest_opset(case))


@each_operator
@given(data=st.data())
def test_each_invalid_case_is_refused_and_still_has_a_model(op, data):
    case = data.draw(invalid_cases(op))
    assert case.model().graph.node[0].op_type == op
    with pytest.raises(InvalidCase):
        check(case)


@np.errstate(invalid="ignore")
def _has_huge_floats(case):
    values = np.concatenate([case.data.ravel(), case.inputs["updates"].ravel()])
    return case.dtype in FLOATS and (np.abs(values.astype(float)) > 1e36).any()


@each_operator
@settings(max_examples=400)
@given(data=st.data())
def test_the_vectorised_oracle_equals_onnx_reference(op, data):
    case = data.draw(cases(op))
    guarded = operator_of(case).for_reference(case)
    assume(guarded)  # else `expect` falls back on the vectorised oracle, as it does on a slow case
    pairs = zip(run_reference(guarded), operator_of(case).outputs(case), strict=True)
    for (expected, computed), declared in zip(pairs, case.model().graph.output, strict=True):
        sides = zip(expected.shape, declared.type.tensor_type.shape.dim, strict=True)
        # Inference leaves open the sides that depend on a fed input's values.
        assert all(dim.dim_value == side for side, dim in sides if dim.HasField("dim_value"))
        _assert_alike(case, expected, computed)


def _assert_alike(case, expected, computed):
    assert (computed.shape, computed.dtype) == (expected.shape, expected.dtype)
    places = differences(expected, computed)
    reduction = case.attributes.get("reduction")
    if reduction == "mean" and _has_huge_floats(case):  # past an overflow, they sum in other ways
        assert judge(case, expected, computed).outcome == "passed"
        return
    if reduction in ("max", "min"):  # -0 and 0 tie
        places = places[computed.take(places) != expected.take(places)]
    if reduction == "mul" and expected.dtype.kind == "c":  # NumPy's vector loop fuses its products
        places = places[~np.isclose(computed.take(places), expected.take(places), rtol=1e-5)]
    assert not places.size


@each_operator
def test_onnxs_node_tests_pass_on_both_oracles(op):
    trials = list(node_tests(op))
    assert trials
    for trial in trials:
        case = trial.case
        for outputs in (expect(case).outputs, operator_of(case).outputs(case)):
            for ours, theirs in zip(outputs, in_order_of(case, outputs, trial.stored), strict=True):
                assert judge(case, ours, theirs).outcome == "passed", trial.source


@pytest.mark.parametrize(("k", "kept"), [(-(2**63), 6), (2**63 - 1, 0)])
def test_the_oracle_takes_any_int64_diagonal(k, kept):
    case = Case.of("Trilu", 14, {"input": np.ones((2, 3), "f"), "k": np.array(k)})
    assert expect(case).output.sum() == kept


def test_trilu_on_strings_differs_from_onnx_reference_only_in_its_zero():
    case = Case.of("Trilu", 14, {"input": np.array([["a", "b"], ["c", "d"]], object)})
    assert run_reference(case)[0].tolist() == [["a", "b"], [0, "d"]]
    assert expect(case).output.tolist() == [["a", "b"], ["", "d"]]


def test_nan_spreads_under_max_where_onnx_reference_drops_it():
    inputs = {"data": np.ones(1, "f"), "indices": np.array([0]), "updates": np.full(1, np.nan, "f")}
    case = Case.of("ScatterElements", 18, inputs, {"reduction": "max"})
    assert run_reference(case) == [1]
    assert np.isnan(expect(case).output).all()
