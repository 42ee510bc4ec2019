"""The public strategies."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from opconform.conformance.generate import edits
from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.generate.twins import TWIN, twin_edits
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run.facts import facts_of, vocabulary
from opconform.conformance.strategies import cases, invalid_cases, twin_cases
from opconform.reference.contract import check, problem
from opconform.reference.dtypes import differences
from opconform.reference.oracle import expect

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

import shrinking

each_operator = pytest.mark.parametrize("op", SUBJECTS)


def sample(strategy, count):
    found = []
    settings(max_examples=count)(given(strategy)(lambda example: found.append(example)))()
    return found


@each_operator
def test_each_planned_value_of_a_feature_can_be_pinned(op):
    subject = SUBJECTS[op]
    tables = Plan(subject, EFFORTS["quick"]).tables_of("small")
    pins = [(each, key[0]) for table in tables[1:] for each in table.axes for key in table.bins]
    pins += [(extent, length) for extent in subject.extents for length in (1, 5)]
    for feature, value in pins:
        if feature.name in subject.pinnable:
            for case in sample(cases(op, **{feature.name: value}), 4):
                check(case)
                assert subject.measure(case).get(feature, value) == value, feature


@pytest.mark.parametrize(
    ("op", "pins"),
    [
        ("GatherND", {"batch_dims": 1, "opset": 12}),
        ("GatherND", {"batch_dims": 2, "max_opset": 12, "rank": 5}),
        ("GatherND", {"opset": 11, "empty": "tuples"}),
        ("ScatterND", {"empty": "no", "opset": 16, "rank": 7, "reduction": "mul"}),
        (
            "ScatterND",
            {"dtype": ["bool", "int8"], "reduction": ["add", "mean"], "rank": range(1, 3)},
        ),
        ("ScatterElements", {"longer": True, "narrower": True, "reduction": "add"}),
        ("GatherElements", {"longer": False, "axis_place": "middle", "index_dtype": "int32"}),
        ("Trilu", {"k": "-2^63", "aspect": "tall", "constants": "indices"}),
        ("TensorScatter", {"reach": "wraps", "crowded": True}),
    ],
)
def test_pins_hold_together(op, pins):
    subject = SUBJECTS[op]
    for case in sample(cases(op, **pins), 30):
        check(case)
        measured = {feature.name: value for feature, value in subject.measure(case).items()}
        assert case.opset <= pins.get("max_opset", case.opset)
        for name in pins.keys() & measured.keys():
            options = pins[name] if isinstance(pins[name], list | range) else [pins[name]]
            assert measured[name] in options


@each_operator
@pytest.mark.parametrize("cliff", [2**8, 2**12])
@settings(max_examples=25)
@given(data=st.data())
def test_a_pushed_size_is_past_its_cliff(op, cliff, data):
    size = data.draw(st.sampled_from(SUBJECTS[op].size.values))
    case = data.draw(cases(op, size=size, cliff=cliff))
    largest = max(expect(case).output.size, case.data.size)
    lengths = {extent.name: length for extent, length in SUBJECTS[op].lengths(case).items()}
    assert {**lengths, "total": largest}[size] > cliff


def is_trivial(case):
    alike = False
    if not case.values.keys() <= case.attributes.keys():  # an attribute has but one value
        values = np.concatenate([tensor.ravel() for tensor in case.values.values()])
        alike = not differences(values, np.roll(values, 1)).size
    return alike or not any(output.size for output in expect(case).outputs)


@each_operator
def test_at_most_a_tenth_of_cases_are_empty_or_single_valued(op):
    def share(count):
        return np.mean(list(map(is_trivial, sample(cases(op), count))))

    assert share(250) <= 0.06 or share(1000) <= 0.1  # only a share near the bound needs many


@each_operator
def test_every_feature_is_in_the_vocabulary(op):
    known = vocabulary(SUBJECTS.values())
    for case in sample(cases(op), 100):
        for name, word in facts_of(SUBJECTS[op], case).items():
            assert known[name] is None or word in known[name]


def is_same(first, second):
    if first.model() != second.model():
        return False
    return not any(differences(x, second.inputs[name]).size for name, x in first.inputs.items())


@each_operator
def test_twins_are_valid_and_differ(op):
    for case, twin in sample(twin_cases(op, empty="no"), 100):
        check(case)
        check(twin)
        assert not SUBJECTS[op].operator.forbidden(twin)
        assert not is_same(case, twin)


@each_operator
def test_twins_are_valid_as_they_are_made(op):
    """Before any is filtered out: other values always fit, and the rest often enough."""
    subject, made, valid = SUBJECTS[op], Counter(), Counter()
    dtypes = tuple(subject.cells({}))
    for case in sample(cases(op, dtype="int32", empty="no"), 100):
        for respect, edit in twin_edits(subject, case, dtypes):
            made[respect] += 1
            valid[respect] += edits.apply(edit, case) is not None
    assert {"values", "dtype", "shape"} <= made.keys() <= set(TWIN.values)
    assert ("bits" in made) == ("uint32" in dtypes)
    assert (valid["values"], valid["bits"]) == (made["values"], made["bits"])
    del made["attribute"]  # another axis or batch_dims seldom fits the shapes
    assert [respect for respect in made if valid[respect] < made[respect] / 10] == []


@each_operator
def test_invalid_cases_are_invalid_at_the_first_opset_too(op):
    first = SUBJECTS[op].opsets[0]
    dtype = "int8" if "int8" in SUBJECTS[op].cells({}) else "int32"
    for case in sample(invalid_cases(op, max_opset=first, dtype=dtype), 60):
        assert problem(case)
        assert case.opset == first


@each_operator
def test_dropping_an_axis_of_one_changes_no_value(op):
    def values(case):
        return [output.ravel().tolist() for output in expect(case).outputs]

    for case in sample(cases(op, dtype="int32"), 100):
        for axis in SUBJECTS[op].axes(case):
            is_ordinary = axis.length(case) == 1 and str(axis.extent) not in ("rows", "columns")
            if is_ordinary and (dropped := edits.apply(axis.drop, case)):
                assert values(dropped) == values(case)


@pytest.mark.parametrize("name", ["a NaN update", "a tall matrix", "two batches"])
def test_find_comes_within_two_elements_of_the_smallest_case(name):
    assert 0 <= shrinking.excess(name, seed=0) <= 2


def test_hypothesis_shrinks_a_public_case_to_a_few_small_numbers():
    case = find(
        cases("ScatterND", reduction="add"),
        lambda case: (case.inputs["indices"] < 0).any(),
        settings=settings(phases=[Phase.generate, Phase.shrink]),
    )
    assert case.size <= 16
    assert case.data.ravel().tolist() == list(range(1, case.data.size + 1))


@pytest.mark.parametrize(
    ("op", "pins", "message"),
    [
        ("Scatter", {}, "unknown operator 'Scatter'"),
        ("Trilu", {"dtpye": "int8"}, "unknown pin 'dtpye'"),
        ("Trilu", {"duplicates": True}, "unknown pin 'duplicates'"),
        ("ScatterND", {"reduction": "sum"}, "is not in .'none', 'add'"),
        ("ScatterND", {"reduction": "mean", "dtype": "bool"}, "ONNX has no ScatterND"),
        ("GatherND", {"batch_dims": 1, "opset": 11}, "ONNX has no GatherND"),
        ("ScatterND", {"size": "tuples"}, "size and cliff go together"),
    ],
)
def test_a_bad_pin_is_named(op, pins, message):
    with pytest.raises(InvalidArgument, match=message):
        cases(op, **pins)


@each_operator
def test_the_docs_name_every_feature_and_extent(op):
    docs = Path(__file__).parents[2] / "docs"
    text = "".join((docs / page).read_text("utf-8") for page in ("operators.md", "strategies.md"))
    assert [name for name in SUBJECTS[op].pinnable if f"`{name}`" not in text] == []


def test_an_empty_axis_of_strings_grows_into_strings():
    (case,) = sample(cases("Transpose", dtype="string", rank=1, empty="columns"), 1)
    (axis,) = SUBJECTS["Transpose"].axes(case)
    assert axis.resize(case, 2).data.tolist() == ["", ""]
