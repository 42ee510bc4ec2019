from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.conformance.values import specials
from opconform.reference.case import Case
from opconform.reference.dtypes import DTYPES, FLOATS
from opconform.reference.oracle import expect
from opconform.reference.verdict import has_one_answer, judge

NAN, INF = np.nan, np.inf


def scatter(dtype, reduction, first, *updates):
    """All updates into element 0, beside an element that is left alone and holds -0."""
    inputs = {
        "data": np.array([first, -0.0]).astype(DTYPES[dtype]),
        "indices": np.zeros((len(updates), 1), np.int64),
        "updates": np.array(updates).astype(DTYPES[dtype]),
    }
    return Case.of("ScatterND", 29, inputs, {"reduction": reduction})


def outcome(case, value, untouched=-0.0):
    got = np.array([value, untouched]).astype(case.data.dtype)
    return judge(case, expect(case).output, got).outcome


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        (scatter("float32", "none", 1, 1e-40), [1e-40], [0, 1]),
        (scatter("float32", "none", 1, -0.0), [-0.0], [0.0]),
        (scatter("float32", "none", 1, NAN), [NAN, -NAN], [1, INF]),
        (scatter("int8", "add", 127, 1), [-128], [127]),
        (scatter("bool", "add", 1, 1), [1], [0]),
        (scatter("int8", "mean", -128, -127), [-128], [-127, 0]),
        (scatter("float32", "add", 1, *[1] * 4000), [4001], [4000, 4001.0005]),
        (scatter("float16", "add", 2048, 1, 1), [2048, 2050], [2046, 2056]),
        (scatter("float16", "add", 2048, 3), [2052], [2050]),
        (scatter("float16", "add", 6e4, 6e4, -6e4), [6e4, INF], [-INF, NAN, 0]),
        (scatter("float16", "add", 6e-8, 6e-8), [1.2e-7], [0]),
        (scatter("float32", "add", 1e-40, 1e-40), [2e-40, 0], [1e-30]),
        (scatter("float32", "add", INF, 1), [INF], [NAN, 1, -INF]),
        (scatter("float32", "add", INF, -INF), [NAN], [INF, 0]),
        (scatter("float32", "mul", 3, 5, -7), [-105], [105, -105.00001]),
        (scatter("float32", "mul", 0, -2), [-0.0], [0.0, NAN]),
        (scatter("float16", "mul", 0, 6e4, 6e4), [0, NAN], [INF, 1]),
        (scatter("float16", "mul", 2**-14, 2**-14, 2**14), [2**-14, 0], [INF, NAN, -(2**-14), 1]),
        (scatter("float64", "add", 1, 2**-53 + 2**-70), [1, 1 + 2**-52], [1 + 2**-50]),
        (
            scatter("float64", "mul", 2.179047745532115, -0.5335922557491207),
            [-1.162723001923517, 2.179047745532115 * -0.5335922557491207],
            [-1.1627230019235],
        ),
        (scatter("float32", "mean", 1, 2), [1.5], [2, 1.5000001]),
        (scatter("float32", "mean", 1, 2, 3), [2, 2.0000002], [2.5, 2.00001]),
        (scatter("float32", "max", 0.0, -0.0), [0.0, -0.0], [1e-45]),
        (scatter("float32", "max", 0, 1e-40), [1e-40], [0]),
        (scatter("complex64", "mul", 1j, 1 + 1j), [-1 + 1j], [1j, -1 + 1.000001j]),
        (scatter("complex64", "add", 1j, 1), [1 + 1j], [1j, 1]),
    ],
)
def test_right_values_pass_and_near_misses_fail(case, right, wrong):
    assert {outcome(case, value) for value in right} == {"passed"}
    assert {outcome(case, value) for value in wrong} == {"failed"}


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min", "mean"])
def test_an_untouched_element_keeps_its_bits(reduction):
    assert outcome(scatter("float32", reduction, 0, 0), 0, untouched=0.0) == "failed"


def test_what_onnx_leaves_open_is_an_advisory():
    assert outcome(scatter("float32", "max", 1, NAN), 1) == "advisory"
    assert outcome(scatter("float32", "max", 1, NAN), 1, untouched=5) == "failed"
    duplicates = scatter("float32", "none", 1, 2, 3)
    assert [outcome(duplicates, value) for value in (2, 3, 5)] == ["passed", "passed", "advisory"]


def test_shape_and_dtype_are_exact():
    case = scatter("float32", "add", 1, 1)
    expected = expect(case).output
    assert judge(case, expected, expected[None]).kind == "wrong-shape"
    assert judge(case, expected, expected.astype("d")).kind == "wrong-dtype"


def test_a_zeroed_float_may_have_either_sign_but_a_kept_one_may_not():
    case = Case.of("Trilu", 14, {"input": np.zeros((2, 2), "f")})
    assert judge(case, case.data, np.array([[0, 0], [-0.0, 0]], "f")).outcome == "passed"
    assert judge(case, case.data, np.array([[0, -0.0], [0, 0]], "f")).outcome == "failed"


@pytest.mark.parametrize(
    ("case", "single"),
    [
        (scatter("float32", "add", 1, 2, 3), True),
        (scatter("float32", "add", 0.1, 0.2), True),
        (scatter("float32", "add", 0.1, 0.2, 0.3), False),
        (scatter("float32", "add", 1e-40, 1e-40), False),
        (scatter("float32", "max", 1, NAN), False),
        (scatter("int32", "none", 1, 2, 3), False),
    ],
)
def test_has_one_answer(case, single):
    assert has_one_answer(case, expect(case).output) == single


@st.composite
def floats(draw, dtype):
    kind = DTYPES[dtype]
    bits = st.integers(0, 256**kind.itemsize - 1)
    any_bits = bits.map(lambda n: np.array(n, f"u{kind.itemsize}").view(kind)[()])
    ordinary = st.floats(-8, 8).map(kind.type)
    return draw(st.one_of(ordinary, any_bits, st.sampled_from(list(specials(dtype)))))


@pytest.mark.parametrize("reduction", ["add", "mul", "mean"])
@pytest.mark.parametrize("dtype", FLOATS)
@settings(max_examples=200)
@given(data=st.data())
def test_any_order_in_any_mix_of_precisions_passes(dtype, reduction, data):
    """Combine random pairs until one value is left, rounding to the element type or not."""
    kind = DTYPES[dtype]
    wide = {2: np.float32, 4: np.float64, 8: np.longdouble}[kind.itemsize]
    flushes = dtype in ("float32", "bfloat16") and data.draw(st.booleans())

    def narrowed(value):
        value = kind.type(value)
        return value * 0 if flushes and abs(value) < np.finfo("f").tiny else value

    terms = data.draw(st.lists(floats(dtype), min_size=2, max_size=7))
    with np.errstate(all="ignore"):
        case = scatter(dtype, reduction, *terms)
        pool = [wide(narrowed(term)) for term in terms]
        while len(pool) > 1:
            a, b = (pool.pop(data.draw(st.integers(0, len(pool) - 1))) for _ in range(2))
            result = a * b if reduction == "mul" else a + b
            pool.append(wide(narrowed(result)) if data.draw(st.booleans()) else result)
        result = pool[0] / wide(len(terms)) if reduction == "mean" else pool[0]
        assert outcome(case, narrowed(result)) == "passed"


@given(
    st.lists(st.floats(0.5, 2, width=32), min_size=3, max_size=30), st.sampled_from(["add", "mul"])
)
def test_the_bound_is_no_wider_than_a_rounding_for_each_term(terms, reduction):
    combine = Fraction.__add__ if reduction == "add" else Fraction.__mul__
    true = reduce(combine, map(Fraction, terms))
    off = Fraction(len(terms) + 2, 2**24) * Fraction(102, 100)
    case = scatter("float32", reduction, *terms)
    assert outcome(case, float(true)) == "passed"
    assert {outcome(case, float(true * (1 + sign * off))) for sign in (1, -1)} == {"failed"}
