"""The executors of benchmarks/correct.py, on cases that invite each one's departure."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from opconform.conformance.generate.values import STYLES, fill
from opconform.reference.case import Case
from opconform.reference.dtypes import DTYPES, FLOATS, family
from opconform.reference.oracle import expect
from opconform.reference.verdict import judge

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

import correct_orders
from correct import ADVISED, PEDANTIC
from mutation.suites import opconform

INTEGERS = {name for name in DTYPES if family(name) == "integer"}
REDUCTIONS = ("add", "mul", "max", "min", "mean")
SLOTS = 150


@cache
def trials():
    rng, found = np.random.default_rng(0), []
    for dtype in sorted({*INTEGERS, *FLOATS}):
        for reduction in REDUCTIONS:
            for terms in (2, 5):
                parts = [
                    fill(rng, dtype, style, SLOTS * terms, reduction, terms) for style in STYLES
                ]
                values = np.concatenate(parts).reshape(-1, terms)
                inputs = {
                    "data": values[:, 0].copy(),
                    "indices": np.arange(len(values)).repeat(terms - 1)[:, None],
                    "updates": values[:, 1:].ravel(),
                }
                case = Case.of("ScatterND", 29, inputs, {"reduction": reduction})
                found.append((case, expect(case).output))
    return found


def departures(executor):
    """The dtypes and reductions that do not pass, after their outcome."""
    return {
        (outcome, case.dtype, case.attribute("reduction"))
        for case, expected in trials()
        if (outcome := judge(case, expected, executor.kernel(case).run()).outcome) != "passed"
    }


@pytest.mark.parametrize("name", PEDANTIC)
def test_other_orders_and_wider_types_pass_even_under_pedantic(name):
    assert departures(PEDANTIC[name]) == set()


@pytest.mark.parametrize(
    ("name", "dtypes", "reductions"),
    [
        ("saturating", INTEGERS, ("add", "mul")),
        ("saturating_once", INTEGERS, ("add", "mul")),
        ("truncating", ("float32", "float16", "bfloat16"), ("add", "mul")),
        ("truncating_once", ("float32", "float16", "bfloat16"), ("add", "mul")),
        ("flushing_everything", ("float16", "float64"), REDUCTIONS),
        ("flushing_everything", FLOATS, ("max", "min")),
        ("positive_zeros", FLOATS, ("mul",)),
    ],
)
def test_what_onnx_leaves_open_earns_advisories_and_no_failure(name, dtypes, reductions):
    found = departures(ADVISED[name])
    assert {outcome for outcome, *_ in found} == {"advisory"}
    assert found >= {("advisory", dtype, each) for dtype in dtypes for each in reductions}


@pytest.mark.parametrize("op", ["TopK", "ArgMax", "ArgMin", "Unique", "CumSum", "Range"])
def test_other_ties_and_orders_never_fail_and_the_allowed_ones_earn_no_advisory(op):
    complaints, executors = {}, correct_orders.PEDANTIC | correct_orders.ADVISED

    def take(check):
        for name, executor in executors.items():
            if complaint := check.complaint(executor):
                complaints[name, complaint.fails] = complaint.text, check.case
        return True

    opconform(op, 0, take, effort="quick", stages=["small"])
    assert complaints.keys() <= {(name, False) for name in correct_orders.ADVISED}
