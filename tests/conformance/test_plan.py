"""What the plan draws, through the suite's own test pages."""

import sys
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from opconform.conformance.generate import common, edits, invalid
from opconform.conformance.generate.outline import COMMON_OPSET
from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.operators import SUBJECTS
from opconform.reference.contract import problem
from opconform.reference.dtypes import DTYPES
from opconform.reference.schema import NEWEST_OPSET, schema

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from mutation.pages import TESTS, trials

each_operator = pytest.mark.parametrize("op", SUBJECTS)
EVERY = tuple(DTYPES)
SMALL = ("small", "sequences", "invalid")


@cache
def drawn(op, effort, seed=0, dtypes=EVERY, max_opset=NEWEST_OPSET, stages=SMALL):
    plan = Plan(SUBJECTS[op], EFFORTS[effort], dtypes, max_opset)
    return plan, trials(plan, seed, stages) if plan.dtypes else []


def assert_valid_and_filled(plan, found, groups=("small", "twins", "laws", "invalid")):
    for trial in found:
        assert problem(trial.case) is None, trial.pins
        assert not trial.invalid or problem(trial.sent), trial.pins
        assert trial.sent.opset <= plan.max_opset, trial.pins
        assert trial.case.dtype in plan.dtypes, trial.pins
    for table in plan.tables if found else ():
        if table.group in groups:
            reached = {tuple(map(trial.bins.get, table.axes)) for trial in found}
            assert table.bins.keys() - reached == set(), table.name


@each_operator
@pytest.mark.parametrize(
    ("effort", "seed"), [("default", 0), *(("quick", seed) for seed in range(3))]
)
def test_valid_cases_fill_every_small_bin_whatever_the_seed(op, effort, seed):
    assert_valid_and_filled(*drawn(op, effort, seed))


@each_operator
@pytest.mark.parametrize(
    ("effort", "dtype", "max_opset"),
    [
        ("default", "float32", 11),
        ("default", "bfloat16", 17),
        ("default", "string", NEWEST_OPSET),
        *(("quick", dtype, opset) for dtype in ("int32", "bool") for opset in (12, 13, 16, 24)),
    ],
)
def test_a_filtered_plan_keeps_to_its_filters_and_fills_its_bins(op, effort, dtype, max_opset):
    assert_valid_and_filled(*drawn(op, effort, 1, (dtype,), max_opset))


@each_operator
@pytest.mark.parametrize("max_opset", [11, NEWEST_OPSET])
def test_medium_cases_are_valid_and_fill_their_bins(op, max_opset):
    plan, found = drawn.__wrapped__(op, "default", 2, ("uint8",), max_opset, ("medium",))
    assert_valid_and_filled(plan, found, ("medium", "contended"))


@each_operator
def test_deep_effort_fills_its_small_bins(op):
    plan = Plan(SUBJECTS[op], replace(EFFORTS["deep"], rounds=1), ("float16",))
    assert_valid_and_filled(plan, trials(plan, 3, ["small"]), ["small"])


@each_operator
@pytest.mark.parametrize("dtypes", [EVERY, ("float32",)], ids=["every dtype", "float32"])
@pytest.mark.parametrize("seed", range(3))
def test_quick_meets_every_value_of_every_feature(op, dtypes, seed):
    plan, found = drawn(op, "quick", seed, dtypes)
    subject, valid = plan.subject, [trial for trial in found if not trial.invalid]
    wanted = {each: set(each.values) for each in (*subject.features, *subject.own_features)}
    # No case of the thorough plan has the other values: ONNX does not allow them.
    thorough = drawn(op, "default")[1]
    for feature, values in wanted.items():
        values &= {trial.bins.get(feature) for trial in thorough}
    wanted |= {common.DTYPE: set(plan.dtypes), common.OPSET: set(subject.opsets)}
    wanted |= {each: set(each.values) for each in (subject.empty, subject.filling, common.VALUES)}
    for feature, values in wanted.items():
        assert values - {trial.bins.get(feature) for trial in valid} == set(), feature
    floats = [trial.case for trial in valid if trial.case.dtype == "float32"]
    for flag in common.VALUE_FLAGS if subject.fillings else ():  # or else its values are sizes
        assert set(map(flag.measure, floats)) == {False, True}, flag
    assert {trial.invalid for trial in found} == {"", *subject.corruptions}


@pytest.mark.parametrize("op", [op for op, subject in SUBJECTS.items() if subject.mode])
def test_quick_shares_its_cases_among_the_modes_that_most_runtimes_have(op):
    plan, found = drawn(op, "quick", 0, ("float32",), 24, ("small",))
    modes = Counter(trial.bins[plan.subject.mode] for trial in found)
    since = plan.subject.operator.choices.get(plan.subject.mode.name, {})
    newest = max(COMMON_OPSET, plan.subject.opsets[0])
    counts = [count for mode, count in modes.items() if since.get(mode, 0) <= newest]
    assert max(counts) <= 2.5 * min(counts)


@pytest.mark.parametrize("op", [op for op in SUBJECTS if not SUBJECTS[op].reads_values])
@pytest.mark.parametrize("seed", range(3))
def test_quick_has_a_case_whose_one_element_shows(op, seed):
    cases = (trial for trial in drawn(op, "quick", seed, ("float32",))[1] if not trial.invalid)
    tiny = (trial for trial in cases if trial.case.data.size == 1 == trial.expectation.output.size)
    assert any(trial.expectation.output.all() for trial in tiny)


@each_operator
def test_quick_takes_every_integer_input_to_both_limits_of_its_type(op):
    found = drawn(op, "quick", 0, ("float32",))[1]
    used = {
        (name, trial.case.inputs[name].dtype)
        for trial in found
        for name in edits.other_inputs(trial.case)
    }
    for name, dtype in used:
        formal = next(each for each in schema(op).inputs.formals if each.name == name)
        if dtype != np.int64 and not formal.dtypes <= {"int32", "int64"}:  # a flag, or any number
            continue
        sent = [trial.sent.inputs[name] for trial in found if name in trial.sent.inputs]
        numbers = np.concatenate([tensor.ravel() for tensor in sent if tensor.dtype == dtype])
        assert (numbers.min(), numbers.max()) == (np.iinfo(dtype).min, np.iinfo(dtype).max), name


@each_operator
def test_each_rule_on_shapes_is_broken_in_both_directions(op):
    """If one input may not be longer than another on an axis, or of a higher rank, some case is."""
    spoilt = [trial for trial in drawn(op, "quick", 0, ("float32",))[1] if trial.invalid]
    possible, sent = set(), set()
    for trial in spoilt:
        sent |= excesses(trial, trial.sent)
        for name, tensor in trial.case.inputs.items():
            changes = [invalid.widened(name, axis=at) for at in range(tensor.ndim)]
            for case in (change(trial.case) for change in changes):
                if problem(case):
                    possible |= excesses(trial, case)
        for name in list(trial.case.values)[1:]:
            changes = [invalid.with_extra_axis(name), invalid.without_an_axis(name)]
            for change in changes if trial.case.inputs[name].ndim else changes[:1]:
                if problem(case := change(trial.case)):
                    possible |= excesses(trial, case)
    assert possible - sent == set()


def excesses(trial, case):
    """Where `case` has outgrown the valid case of a trial: an extent, and the longer input."""
    valid, found = trial.case.inputs, set()
    if case.inputs.keys() != valid.keys():
        return found
    grown = {
        name: case.inputs[name].ndim - valid[name].ndim for name in case.values if name in valid
    }
    if any(case.inputs[name].ndim != tensor.ndim for name, tensor in valid.items()):
        return {("rank", name, np.sign(by)) for name, by in list(grown.items())[1:2] if by}
    for axis in trial.subject.axes(trial.case):
        for (one, here), (other, there) in permutations(axis.members.items(), 2):
            if case.inputs[one].shape[here] > case.inputs[other].shape[there]:
                found.add((one, other))
    return found


@each_operator
@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("dtypes", [EVERY, ("float32",)], ids=["every dtype", "float32"])
def test_the_search_is_a_third_of_the_small_cases(op, effort, dtypes):
    # The plan and the search both grow with the rounds, so one will do.
    plan = Plan(SUBJECTS[op], replace(EFFORTS[effort], rounds=1), dtypes)
    assert searched_cases(plan) >= len(trials(plan, 0, SMALL)) / 2


def searched_cases(plan):
    """At least so many: one for each example, and two for each pair of twins."""
    shares = {test.__name__: draws["share"] for stage, draws, test in TESTS if stage == "search"}
    counts = {name: round(share * plan.searched) for name, share in shares.items()}
    return sum(counts.values()) + counts["test_search_tells_near_twins_apart"]


@each_operator
@pytest.mark.parametrize(("dtypes", "max_opset"), [(EVERY, NEWEST_OPSET), (("int8",), 11)])
def test_the_search_draws_its_share_within_the_filters(op, dtypes, max_opset):
    plan, found = drawn(op, "quick", 0, dtypes, max_opset, ("search",))
    assert_valid_and_filled(plan, found, ())
    assert not plan.dtypes or len(found) == searched_cases(plan)
