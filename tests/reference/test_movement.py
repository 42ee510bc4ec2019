"""The oracle against ONNX's text, and the freedom that the text leaves."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from opconform.conformance.strategies import cases
from opconform.reference.case import Case
from opconform.reference.contract import check, problem
from opconform.reference.definition import Mover
from opconform.reference.dtypes import differences, zero_of
from opconform.reference.operators import OPERATORS, operator_of
from opconform.reference.oracle import OracleError, expect, run_reference
from opconform.reference.origins import origins
from opconform.reference.verdict import has_one_answer, in_order_of, judge

HIGHEST, LOWEST = 2**63 - 1, -(2**63)


def node(op, opset, inputs, outputs=1, **attributes):
    tensors = {name: np.asarray(tensor) for name, tensor in inputs.items()}
    return Case.of(op, opset, tensors, attributes, outputs=outputs)


def sliced(start, end, step, opset=13):
    lists = {"starts": [start], "ends": [end], "steps": [step]}
    return node("Slice", opset, {"data": np.float32([1, 2, 3, 4]), **lists})


def outcome(case, *got):
    expected = expect(case).outputs
    got = [np.array(each, like.dtype) for each, like in zip(got, expected, strict=True)]
    pairs = zip(expected, in_order_of(case, expected, got), strict=True)
    found = {judge(case, *pair).outcome for pair in pairs}
    return next(each for each in ("failed", "advisory", "passed") if each in found)


@pytest.mark.parametrize(
    ("bounds", "kept"),
    [
        ((-1, HIGHEST, -1), []),
        ((0, 3, -1), []),
        ((-1, LOWEST, -1), [4, 3, 2, 1]),
        ((HIGHEST, 0, -2), [4, 2]),
        ((LOWEST, HIGHEST, HIGHEST), [1]),
        ((3, -5, LOWEST), [4]),
    ],
)
def test_slice_clamps_as_the_text_says(bounds, kept):
    assert expect(sliced(*bounds)).output.tolist() == kept


DEPARTURES = {
    "a start before the axis, going back": (sliced(-9, LOWEST, -1), [1]),
    "a complex infinity": (
        node("Expand", 13, {"input": np.complex64([np.inf]), "shape": [1]}),
        [complex(np.inf, 0)],
    ),
    "strings padded by default": (
        node("Pad", 13, {"data": np.array(["a"], object), "pads": [1, 0]}),
        ["", "a"],
    ),
    "an empty tensor flattened": (node("Flatten", 13, {"input": np.zeros((0, 2), "f")}), []),
    "axes out of order, inserted": (
        node("Unsqueeze", 11, {"data": np.float32([1, 2])}, axes=(1, 0)),
        [[[1, 2]]],
    ),
    "axes out of order, removed": (
        node("Squeeze", 11, {"data": np.float32([[[1, 2]]])}, axes=(1, 0)),
        [1, 2],
    ),
    "an index with a fraction": (
        node("OneHot", 11, {"indices": [1.5], "depth": 2, "values": np.float32([0, 1])}),
        [[0, 1]],
    ),
    "a count that float64 rounds": (
        node("Range", 11, {"start": 0, "limit": 2**60 + 1, "delta": 2**60}),
        [0, 2**60],
    ),
}


@pytest.mark.parametrize(("case", "right"), DEPARTURES.values(), ids=DEPARTURES)
def test_the_oracle_keeps_to_the_text_where_onnx_reference_departs(case, right):
    check(case)
    assert expect(case).output.tolist() == right
    try:
        theirs = run_reference(case)[0].tolist()
    except ValueError:
        theirs = None
    assert theirs != right


@pytest.mark.parametrize(
    ("case", "other"),
    [
        (sliced(-9, LOWEST, -1, opset=11), []),
        (node("Pad", 13, {"data": np.float32([1, 2]), "pads": [2, 0]}, mode="reflect"), [0] * 4),
        (node("Pad", 19, {"data": np.float32([1, 2]), "pads": [1, -1]}, mode="wrap"), [2, 1]),
        (node("Squeeze", 13, {"data": np.float32([[1, 2]]), "axes": np.int64([])}), [1, 2]),
        (node("ArgMax", 13, {"data": np.float32([1, np.nan])}), [0]),
        (node("ArgMax", 13, {"data": np.float32([-0.0, 0])}), [1]),
        (node("Unique", 11, {"X": np.float32([np.nan, np.nan])}), [np.nan, np.nan]),
        (node("CumSum", 14, {"x": np.int32([2**31 - 1, 1]), "axis": 0}), [2**31 - 1] * 2),
    ],
)
def test_where_the_text_is_silent_another_answer_is_an_advisory(case, other):
    assert outcome(case, other) == "advisory"


def test_a_zero_of_either_sign_is_no_excuse_where_it_does_not_decide():
    assert outcome(node("ArgMax", 13, {"data": np.float32([-0.0, 0, 1])}), [1]) == "failed"


def top(values, count, **attributes):
    return node("TopK", 11, {"X": np.float32(values), "K": [count]}, outputs=2, **attributes)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_unsorted_top_k_passes_in_every_order_and_sorted_in_one(order):
    values, indices = np.array([9, 7, 7])[list(order)], np.array([3, 0, 2])[list(order)]
    assert outcome(top([7, 1, 7, 9], 3, sorted=0), values, indices) == "passed"
    is_right = order == (0, 1, 2)
    assert outcome(top([7, 1, 7, 9], 3), values, indices) == ("passed" if is_right else "failed")


@pytest.mark.parametrize(
    ("values", "indices"), [([9, 7], [0, 2]), ([9, 9], [2, 2]), ([9, 1], [2, 1])]
)
def test_unsorted_top_k_still_needs_the_right_pairs(values, indices):
    case = top([7, 1, 9], 2, sorted=0)
    assert outcome(case, values, indices) == "failed"
    assert not has_one_answer(case, expect(case).output)


def test_which_tied_value_is_kept_is_open_only_when_unsorted():
    assert outcome(top([5, 5], 1), [5], [1]) == "failed"
    assert outcome(top([5, 5], 1, sorted=0), [5], [1]) == "advisory"


def test_either_zero_stands_for_both_in_unique_but_not_for_one():
    assert outcome(node("Unique", 11, {"X": np.float32([-0.0, 0])}), [0.0]) == "passed"
    assert outcome(node("Unique", 11, {"X": np.float32([-0.0])}), [0.0]) == "failed"


def test_unique_gives_only_the_outputs_that_are_named():
    case = node("Unique", 11, {"X": np.int32([3, 1, 3])}, outputs=["Y", "", "", "counts"])
    assert [each.tolist() for each in expect(case).outputs] == [[1, 3], [1, 2]]


def shuffled_sums(case, random):
    """Each running sum by itself, with its terms in another order."""
    lanes = np.moveaxis(case.data, int(case.inputs["axis"]), -1)
    sums, length = np.zeros_like(lanes), lanes.shape[-1]
    for at in range(length):
        terms = list(range(at, length) if case.attribute("reverse") else range(at + 1))
        if case.attribute("exclusive"):
            terms.remove(at)
        for term in random.permutation(terms):
            sums[..., at] += lanes[..., term]
    return np.moveaxis(sums, -1, int(case.inputs["axis"]))


@np.errstate(all="ignore")
@given(cases("CumSum", dtype=["float32", "float16", "float64", "bfloat16"], length=range(1, 12)))
def test_running_sums_pass_in_any_order(case):
    assert outcome(case, shuffled_sums(case, np.random.default_rng(0))) == "passed"


@given(cases("CumSum", dtype=["float32", "float64"], values="exact", empty="no"), st.data())
def test_exact_running_sums_allow_no_error(case, data):
    got = expect(case).output.copy()
    place = data.draw(st.integers(0, got.size - 1))
    got.flat[place] += 1
    assert outcome(case, got) == "failed"


def evenly(dtype, opset, *numbers):
    return node("Range", opset, dict(zip(("start", "limit", "delta"), dtype(numbers), strict=True)))


def test_a_float_range_may_add_or_multiply_but_not_drift_further():
    case = evenly(np.float32, 11, 0, 99.95, 0.1)
    added = np.cumsum([0, *[case.inputs["delta"]] * 999], dtype=np.float32)
    assert differences(added, expect(case).output).size
    assert outcome(case, added) == "passed"
    assert outcome(case, added * 1.001) == "failed"


def test_a_float16_range_is_worked_out_in_its_stash_type():
    case = evenly(np.float16, 27, 0, 4000, 1)
    assert outcome(case, np.arange(4000)) == "passed"
    assert outcome(case, np.minimum(np.arange(4000), 2048)) == "failed"


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (sliced(0, 1, 0), "a step cannot be 0"),
        (node("Tile", 13, {"input": np.float32([1]), "repeats": [HIGHEST]}), "no tensor is as"),
        (node("Reshape", 14, {"data": np.float32([1]), "shape": [-1, -1]}), "more than one -1"),
        (node("Unsqueeze", 13, {"data": np.float32([1]), "axes": [0, -3]}), "is repeated"),
        (top([1], 2), "K = 2 is outside [1, 1]"),
    ],
)
def test_a_broken_rule_is_named(case, cause):
    assert cause in problem(case)


@pytest.mark.parametrize("op", [op for op in OPERATORS if isinstance(OPERATORS[op], Mover)])
@given(data=st.data())
def test_the_source_map_gives_the_oracles_outputs(op, data):
    case = data.draw(cases(op))
    assume(case.values)
    expected = expect(case).outputs
    pool = np.concatenate([zero_of(expected[0].dtype), *case.values.values()], axis=None)
    for sources, output in zip(operator_of(case).source_map(case), expected, strict=True):
        assert not differences(pool[sources.ravel()], output).size


def test_a_vast_output_is_refused_at_once():
    with pytest.raises(OracleError, match="4,294,967,296 elements"):
        expect(node("ConstantOfShape", 11, {"input": [2**20, 2**20]}))


def test_a_wrong_value_is_traced_if_one_input_element_has_it():
    case = node("Pad", 13, {"data": np.float32([[5, 6, 6]]), "pads": [0, 1, 0, 0]})
    assert list(origins(case, 0, np.float32([[5, 6, 6, 9]]), [0, 1, 3])) == [
        "[0, 0] should be the default fill, not data[0, 0]",
        "[0, 1] should be data[0, 0]",
        "[0, 3] should be data[0, 2]",
    ]
