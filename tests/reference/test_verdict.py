import math
from fractions import Fraction
from functools import reduce
from itertools import combinations

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.conformance.generate.values import fill, specials
from opconform.reference import reductions
from opconform.reference.case import Case
from opconform.reference.dtypes import DTYPES, FLOATS, family
from opconform.reference.oracle import expect
from opconform.reference.verdict import has_one_answer, judge

INTEGERS = [name for name in DTYPES if family(name) == "integer"]
MAX = float(np.finfo("f").max)
NAN, INF = np.nan, np.inf


def scatter(dtype, reduction, first, *updates):
    """All updates into element 0, beside an element that is left alone and holds -0."""
    inputs = {
        "data": np.array([first, -0.0], DTYPES[dtype]),
        "indices": np.zeros((len(updates), 1), np.int64),
        "updates": np.array(updates, DTYPES[dtype]),
    }
    return Case.of("ScatterND", 29, inputs, {"reduction": reduction})


def verdict(case, value, untouched=-0.0):
    return judge(case, expect(case).output, np.array([value, untouched], case.data.dtype))


def outcome(case, value, untouched=-0.0):
    return verdict(case, value, untouched).outcome


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        (scatter("float32", "none", 1, 1e-40), [1e-40], [0, 1]),
        (scatter("float32", "none", 1, -0.0), [-0.0], [0.0]),
        (scatter("float32", "none", 1, NAN), [NAN, -NAN], [1, INF]),
        (scatter("int8", "add", 126, 1), [127], [126, -128]),
        (scatter("int8", "add", 127, -128), [-1], [0, -2]),
        (scatter("int8", "mul", -64, 2), [-128], [127, -127]),
        (scatter("int8", "mul", 100, 100, 0), [0], [127, 1]),
        (scatter("uint64", "add", 2**64 - 2, 1), [2**64 - 1], [2**64 - 2]),
        (scatter("int64", "mul", 2**31, 2**32 - 1), [2**63 - 2**31], [2**63 - 1]),
        (scatter("int8", "mean", 127, 127), [127], [63, -1]),
        (scatter("bool", "add", 0, 1), [1], [0]),
        (scatter("bool", "max", 1, 1), [1], [0]),
        (scatter("int8", "mean", -128, -127), [-128], [-127, 0]),
        (scatter("float32", "add", 1, *[1] * 4000), [4001], [4000, 4001.0005]),
        (scatter("float16", "add", 2048, 1, 1), [2048, 2050], [2046, 2056]),
        (scatter("float16", "add", 2048, 3), [2052], [2048, 2054]),
        (scatter("float16", "add", 6e4, 6e4, -6e4), [6e4, INF], [-INF, NAN, 0]),
        (scatter("float16", "add", 6e-8, 6e-8), [1.2e-7], [1e-3]),
        (scatter("float32", "add", 1e-40, 1e-40), [2e-40, 0], [1e-30]),
        (scatter("float32", "add", INF, 1), [INF], [NAN, 1, -INF]),
        (scatter("float32", "add", INF, -INF), [NAN], [INF, 0]),
        (scatter("float32", "mul", 3, 5, -7), [-105], [105, -105.00001]),
        (scatter("float32", "mul", 0, -2), [-0.0], [1e-45, NAN]),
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
        (scatter("float32", "max", 0, 1e-40), [1e-40], [2e-40, 1]),
        (scatter("float32", "max", 1e-40, 1e-37), [1e-37], [0, 1e-40]),
        (scatter("float32", "mul", 1e-40, 1e38), [np.float32(1e-40) * 1e38, 0], [0.005, 0.02]),
        (scatter("float32", "mean", INF, -MAX, -MAX), [INF], [NAN, -INF]),
        (scatter("float32", "mean", MAX, MAX), [MAX], [INF, MAX / 2]),
        (scatter("float32", "mean", MAX, MAX, -MAX, -MAX), [0], [NAN, INF, -INF]),
        (scatter("float64", "mean", 1.5e308, 1.5e308), [1.5e308], [INF]),
        (scatter("float16", "mean", 6e4, 6e4), [6e4], [INF, 32752]),
        (scatter("bfloat16", "mean", -3e38, -3e38, -3e38), [-3e38], [-INF]),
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


@pytest.mark.parametrize(
    ("case", "silence", "values"),
    [
        (scatter("int8", "add", 127, 1), reductions.OVERFLOW, [127, 0]),
        (scatter("int8", "add", 100, 100, -100), reductions.OVERFLOW, [27]),
        (scatter("uint64", "add", 2**64 - 1, 1), reductions.OVERFLOW, [2**64 - 1]),
        (scatter("int64", "mul", 2**31, 2**32), reductions.OVERFLOW, [2**63 - 1]),
        (scatter("int8", "mul", -128, -1, -1), reductions.OVERFLOW, [-127]),
        (scatter("bool", "add", 1, 1), reductions.BOOL_SUM, [0]),
        (scatter("float32", "max", 1, NAN), reductions.NAN_ORDER, [1]),
        (scatter("float32", "mul", 0, -2), reductions.ZERO_SIGN, [0.0]),
        (scatter("float16", "add", 2048, 3), reductions.ROUNDING, [2050]),
        (scatter("float16", "add", 6e4, 6e4), reductions.ROUNDING, [65504]),
        (scatter("float32", "add", 1, -1e-30), reductions.ROUNDING, [1 - 2**-24]),
        (scatter("bfloat16", "mul", 19, 17), reductions.ROUNDING, [322]),
        (scatter("float16", "mean", 2048, 1, 1, 0), reductions.ROUNDING, [512]),
        (scatter("complex64", "add", 2**24, 3), reductions.ROUNDING, [2**24 + 2]),
        (scatter("float16", "add", 6e-8, 6e-8), reductions.FLUSH, [0]),
        (scatter("float64", "mul", 1e-310, 1e300), reductions.FLUSH, [0]),
        (scatter("float64", "mean", 3e-308, 0), reductions.FLUSH, [0]),
        (scatter("float32", "max", 1e-41, 1e-40), reductions.FLUSH, [0, 1e-41]),
        (scatter("float16", "min", 1, -6e-8), reductions.FLUSH, [0, -0.0]),
    ],
)
def test_what_onnx_leaves_open_is_an_advisory_for_that_element_alone(case, silence, values):
    for value in values:
        assert (verdict(case, value).outcome, verdict(case, value).rule) == ("advisory", silence)
        failure = verdict(case, value, untouched=1)
        assert (failure.outcome, failure.wrong.tolist()) == ("failed", [False, True])


def test_a_true_byte_other_than_one_is_an_advisory():
    case = Case.of("Trilu", 14, {"input": np.ones((2, 2), bool)})
    twos = np.array([[[2, 1], [0, 1]], [[1, 1], [2, 1]]], np.uint8).view(bool)
    assert [judge(case, expect(case).output, got).outcome for got in twos] == ["advisory", "failed"]


def test_a_failure_quotes_only_the_rules_that_cover_it():
    case = scatter("int8", "mean", 1, 2)
    topics = ("negative infinity", "no update addresses", "negative index", "subnormal", "NaN")

    def quoted(*arguments):
        return [topic for topic in topics if topic in verdict(*arguments).rule]

    assert quoted(case, 2) == ["negative infinity"]
    assert quoted(case, 1, 5) == ["no update addresses"]
    assert quoted(case.with_inputs(indices=np.array([[-2]])), 1, 5) == list(topics[1:3])
    assert quoted(scatter("float32", "none", 1, 1e-40), 0) == ["subnormal"]
    assert quoted(scatter("float32", "add", 1, 2), 2) == []


def test_duplicates_without_a_reduction_earn_an_advisory_at_most():
    duplicates = scatter("float32", "none", 1, 2, 3)
    assert [outcome(duplicates, value) for value in (2, 3, 5)] == ["passed", "passed", "advisory"]


def test_shape_and_dtype_are_exact():
    case = scatter("float32", "add", 1, 1)
    expected = expect(case).output
    assert judge(case, expected, expected[None]).kind == "wrong-shape"
    assert judge(case, expected, expected.astype("d")).kind == "wrong-dtype"
    assert judge(case, expected.astype("q"), expected.astype("q")).outcome == "passed"


def test_a_zeroed_float_may_have_either_sign_but_a_kept_one_may_not():
    case = Case.of("Trilu", 14, {"input": np.zeros((2, 2), "f")})
    assert judge(case, case.data, np.array([[0, 0], [-0.0, 0]], "f")).outcome == "passed"
    assert judge(case, case.data, np.array([[0, -0.0], [0, 0]], "f")).outcome == "failed"


@pytest.mark.parametrize(
    ("case", "single"),
    [
        (scatter("float32", "add", 1, 2, 3), True),
        (scatter("float32", "add", 0.1, 0.2), False),
        (scatter("int8", "add", 100, 27), True),
        (scatter("int8", "add", 100, 28), False),
        (scatter("bool", "add", 1, 1), False),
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


def in_any_order(data, terms, combine):
    """Combine random pairs until one value is left."""
    pool = list(terms)
    while len(pool) > 1:
        a, b = (pool.pop(data.draw(st.integers(0, len(pool) - 1))) for _ in range(2))
        pool.append(combine(a, b))
    return pool[0]


def reduced(data, dtype, reduction, terms, narrowed):
    """In any order, with each step narrowed to the element type or kept in a wider one."""
    wide = np.longdouble if dtype == "float64" else np.float64

    def combine(a, b):
        result = a * b if reduction == "mul" else a + b
        rounded = wide(narrowed(result))
        if reduction == "mean" and not abs(result) < ml_dtypes.finfo(DTYPES[dtype]).max:
            return result  # a mean's sum may not overflow
        return rounded if data.draw(st.booleans()) else result

    total = in_any_order(data, [wide(narrowed(wide(term))) for term in terms], combine)
    return narrowed(total / len(terms) if reduction == "mean" else total)


@pytest.mark.parametrize("reduction", ["add", "mul", "mean"])
@pytest.mark.parametrize("dtype", FLOATS)
@settings(max_examples=120)
@given(data=st.data())
def test_any_order_in_any_mix_of_precisions_passes(dtype, reduction, data):
    kind = DTYPES[dtype].type
    if reduction == "mean" and DTYPES[dtype].itemsize == 2:
        kind = np.float32
    flushes = dtype in ("float32", "bfloat16") and data.draw(st.booleans())

    def narrowed(value):
        value = kind(value)
        return value * 0 if flushes and abs(value) < np.finfo("f").tiny else value

    terms = data.draw(st.lists(floats(dtype), min_size=2, max_size=7))
    with np.errstate(all="ignore"):
        result = reduced(data, dtype, reduction, terms, narrowed)
        assert outcome(scatter(dtype, reduction, *terms), result) == "passed"


@pytest.mark.parametrize("reduction", ["add", "mul", "mean"])
@pytest.mark.parametrize("dtype", FLOATS)
@settings(max_examples=120)
@given(data=st.data(), flushes=st.booleans())
def test_rounding_toward_either_neighbour_and_flushing_never_fail(dtype, reduction, data, flushes):
    kind = DTYPES[dtype].type

    def narrowed(value):
        near = kind(value)
        back = type(value)(near)
        if back != value and data.draw(st.booleans()):
            near = np.nextafter(near, kind(INF if value > back else -INF))
        return kind(0) if flushes and abs(near) < ml_dtypes.finfo(kind).tiny else near

    terms = data.draw(st.lists(floats(dtype), min_size=2, max_size=6))
    with np.errstate(all="ignore"):
        result = reduced(data, dtype, reduction, terms, narrowed)
        assert outcome(scatter(dtype, reduction, *terms), result) != "failed"


@pytest.mark.parametrize("reduction", ["add", "mul"])
@settings(max_examples=250)
@given(data=st.data(), dtype=st.sampled_from(INTEGERS))
def test_an_integer_may_saturate_and_is_exact_where_nothing_can_overflow(reduction, data, dtype):
    info, whole = np.iinfo(dtype), sum if reduction == "add" else math.prod
    edges = st.sampled_from([*specials(dtype).tolist(), 2, 2 ** (info.bits // 2)])
    terms = data.draw(st.lists(edges | st.integers(info.min, info.max), min_size=2, max_size=5))
    case = scatter(dtype, reduction, *terms)
    saturated = in_any_order(data, terms, lambda *pair: min(max(whole(pair), info.min), info.max))
    assert outcome(case, saturated) != "failed"
    partials = [whole(some) for n in range(len(terms)) for some in combinations(terms, n + 1)]
    if info.min <= min(partials) and max(partials) <= info.max:
        near = [n for n in (whole(terms) - 1, whole(terms) + 1) if info.min <= n <= info.max]
        assert {outcome(case, value) for value in near} == {"failed"}


@pytest.mark.parametrize("terms", [2, 3, 7, 40, 300, 70_000])
@pytest.mark.parametrize("reduction", ["add", "mul"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_exact_integers_reach_the_high_bits_and_seldom_overflow(dtype, reduction, terms):
    info, rng, groups = np.iinfo(dtype), np.random.default_rng(0), max(2000 // terms, 2)
    draws = [fill(rng, dtype, "exact", groups * terms, reduction, terms) for _ in range(10)]
    values = np.concatenate(draws).reshape(-1, terms).astype(np.float64)
    if reduction == "mul":
        peaks = np.abs(values).prod(axis=1)
    else:
        peaks = np.maximum(values.clip(0).sum(axis=1), (-values).clip(0).sum(axis=1))
    assert np.mean(peaks <= info.max) >= 0.95
    assert (
        np.log2(peaks[peaks <= info.max].max())
        >= (0.6 if reduction == "mul" else 0.8) * info.bits - 1
    )


@given(
    st.lists(st.floats(0.5, 2, width=32), min_size=3, max_size=30), st.sampled_from(["add", "mul"])
)
def test_the_bound_is_no_wider_than_a_rounding_for_each_term(terms, reduction):
    combine = Fraction.__add__ if reduction == "add" else Fraction.__mul__
    true = reduce(combine, map(Fraction, terms))
    off = Fraction(len(terms) + 2, 2**24) * Fraction(102, 100)
    case = scatter("float32", reduction, *terms)
    assert outcome(case, float(true)) == "passed"
    for sign in (1, -1):
        assert outcome(case, float(true * (1 + sign * off))) != "passed"
        assert outcome(case, float(true * (1 + sign * 2 * off))) == "failed"
