from collections import Counter

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from opconform.conformance import edits, features
from opconform.conformance.jobs import jobs
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.plan import EFFORTS, Plan
from opconform.conformance.strategies import cases
from opconform.conformance.twins import twins
from opconform.reference.contract import check, problem
from opconform.reference.dtypes import DTYPES, differences
from opconform.reference.oracle import expect

each_operator = pytest.mark.parametrize("op", SUBJECTS)


def probes(plan, seed, groups):
    found = []
    for job in jobs(plan):
        if job.group in groups:
            job.each_probe(seed, lambda probe: found.append(probe) is None)
    return found


@each_operator
@pytest.mark.parametrize("seed", [1, 2])
def test_valid_cases_fill_every_small_bin_whatever_the_seed(op, seed):
    plan = Plan(SUBJECTS[op], EFFORTS["default"])
    drawn = probes(plan, seed, ("small", "bins", "twins", "laws", "invalid"))
    for probe in drawn:
        assert bool(problem(probe.sent)) == ("invalid" in probe.labels)
    for table in plan.tables:
        if table.group in ("small", "twins", "laws", "invalid"):
            reached = {tuple(map(probe.bins.get, table.axes)) for probe in drawn}
            assert table.bins.keys() - reached == set(), table.name


@each_operator
@pytest.mark.parametrize("cliff", [2**8, 2**12])
@settings(max_examples=25)
@given(data=st.data())
def test_a_pushed_size_is_past_its_cliff(op, cliff, data):
    size = data.draw(st.sampled_from([*SUBJECTS[op].extents, "total"]))
    case = data.draw(cases(op, size=size, cliff=cliff))
    largest = max(expect(case).output.size, case.data.size)
    assert (largest if size == "total" else features.measure(case)[size]) > cliff


def is_trivial(case):
    values = np.concatenate([case.inputs[name].ravel() for name in SUBJECTS[case.op].value_inputs])
    alike = not differences(values, np.roll(values, 1)).size
    return alike or not expect(case).output.size


@each_operator
def test_at_most_a_tenth_of_cases_are_empty_or_single_valued(op):
    planned = probes(Plan(SUBJECTS[op], EFFORTS["default"]), 0, ("small",))
    assert np.mean([is_trivial(probe.case) for probe in planned]) <= 0.1
    public = Counter()

    @settings(max_examples=400)
    @given(cases(op))
    def count(case):
        public[is_trivial(case)] += 1

    count()
    assert public[True] <= 0.1 * public.total()


@each_operator
@given(data=st.data())
def test_every_feature_is_in_the_vocabulary(op, data):
    vocabulary = features.vocabulary()
    for name, value in features.describe(data.draw(cases(op))).items():
        assert value in vocabulary[name]


@each_operator
@settings(max_examples=30)
@given(data=st.data())
def test_twins_are_valid(op, data):
    for _, twin in twins(data.draw(cases(op)), tuple(DTYPES)):
        check(twin)


@each_operator
@given(data=st.data())
def test_dropping_an_axis_of_one_changes_no_value(op, data):
    case = data.draw(cases(op, dtype="int32"))
    for axis in SUBJECTS[op].axes(case):
        ordinary = axis.length(case) == 1 and axis.extent not in ("rows", "columns", "batches")
        if ordinary and (dropped := edits.apply(edits.drop(axis), case)):
            assert expect(dropped).output.ravel().tolist() == expect(case).output.ravel().tolist()


def test_hypothesis_shrinks_a_public_case_to_a_few_small_numbers():
    case = find(
        cases("ScatterND", reduction="add"), lambda case: (case.inputs["indices"] < 0).any()
    )
    assert case.size <= 16
    assert case.data.ravel().tolist() == list(range(1, case.data.size + 1))


@pytest.mark.parametrize(
    ("op", "pins", "message"),
    [
        ("Scatter", {}, "unknown operator 'Scatter'"),
        ("Trilu", {"dtpye": "int8"}, "'dtpye' cannot be pinned"),
        ("Trilu", {"duplicates": True}, "'duplicates' cannot be pinned"),
        ("ScatterND", {"reduction": "sum"}, "is not in .'none', 'add'"),
        ("ScatterND", {"reduction": "mean", "dtype": "bool"}, "ONNX has no ScatterND"),
        ("ScatterND", {"size": "tuples"}, "size and cliff go together"),
    ],
)
def test_a_bad_pin_is_named(op, pins, message):
    with pytest.raises(InvalidArgument, match=message):
        cases(op, **pins)
