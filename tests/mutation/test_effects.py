"""Each planted fault shows its own effect, on every case that it gets wrong."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from opconform.conformance.generate.values import STYLES, fill
from opconform.reference.case import Case
from opconform.reference.dtypes import DTYPES
from opconform.reference.effects import EFFECTS, effects
from opconform.reference.oracle import expect
from opconform.reference.verdict import judge

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from correct import ADVISED
from mutation.faults import Faulty
from mutation.kernels import NumPyExecutor

REDUCTIONS = ("none", "add", "mul", "max", "min", "mean")
EXECUTORS = ADVISED | {
    "stray": NumPyExecutor(reduced=lambda k, right: np.where(k.hits, right, right + 1000)),
    "stores": NumPyExecutor(reduction=lambda *_: "none"),
    "shifted": NumPyExecutor(updates=lambda _, right: np.roll(right, 1)),
}


@cache
def scatter(dtype, reduction, style, rows=40, width=7):
    """Updates for three rows in four, and up to four for each if they are reduced."""
    rng = np.random.default_rng(0)
    hits = np.arange(rows) % 4 + np.arange(rows) % 4 // 3
    slots = rng.permutation(np.arange(rows).repeat(hits.clip(0, 1 if reduction == "none" else 4)))
    values = fill(rng, dtype, style, (rows + slots.size) * width, reduction, 5).reshape(-1, width)
    inputs = {"data": values[:rows], "indices": slots[:, None], "updates": values[rows:]}
    return Case.of("ScatterND", 29, inputs, {"reduction": reduction})


def trilu(dtype, style, shape=(9, 11), k=-2, upper=1):
    matrix = fill(np.random.default_rng(0), dtype, style, int(np.prod(shape))).reshape(shape)
    return Case.of("Trilu", 14, {"input": matrix, "k": np.array(k)}, {"upper": upper})


def decode_step():
    cache = np.arange(24, dtype="e").reshape(2, 4, 3)
    return Case.of("TensorScatter", 24, {"past_cache": cache, "update": -1 - cache[:, :1]})


def scatters(dtype, *reductions):
    return [scatter(dtype, reduction, style) for reduction in reductions for style in STYLES]


def trilus(dtype, **options):
    return [trilu(dtype, style, **options) for style in STYLES]


def effects_of(case, got):
    """None if the answer is right."""
    expected = expect(case).output
    wrong = judge(case, expected, got).wrong
    return None if wrong is None else effects(case, expected, got, wrong)


def shared(found):
    """The phrases that hold on all the wrong answers, of which there must be one."""
    first, *others = [each for each in found if each is not None]
    return [phrase for phrase in first if all(phrase in each for each in others)]


FAULTS = [
    ("sign of zero", "ScatterND/copy-adds-zero", scatters("float32", "none", "add")),
    ("sign of zero", "positive_zeros", scatters("float16", "mul")),
    ("bool byte above 1", "ScatterND/bool-add-leaves-a-two", scatters("bool", "add")),
    ("subnormals flushed", "Trilu/subnormals-flushed", trilus("float32")),
    ("subnormals flushed", "flushing_everything", scatters("float64", *REDUCTIONS)),
    ("subnormals flushed", "flushing_everything", scatters("float16", *REDUCTIONS)),
    ("NaN lost", "ScatterND/nan-update-ends-the-swap-loop", scatters("float32", "add")),
    ("saturated", "Trilu/infinities-clamped", trilus("float16")),
    ("saturated", "saturating", scatters("int8", "add", "mul") + scatters("uint64", "add", "mul")),
    ("rounded the other way", "truncating", scatters("bfloat16", "add", "mul", "mean")),
    ("narrowed to 53 bits", "Trilu/uint64-through-double", trilus("uint64")),
    ("narrowed to 32 bits", "Trilu/float64-through-float32", trilus("float64")),
    ("narrowed to 32 bits", "ScatterND/int32-summed-as-float32", scatters("int32", "add")),
    ("narrowed to 32 bits", "ScatterND/int64-max-in-32-bits", scatters("int64", "max")),
    ("narrowed to 16 bits", "ScatterND/duplicates-summed-in-float16", scatters("float32", "add")),
    ("tail unwritten", "Trilu/last-packed-bytes-dropped", trilus("int8")),
    ("tail unwritten", "ScatterND/vec4-rows-drop-the-tail", scatters("float32", *REDUCTIONS)),
    ("zeroed", "Trilu/diagonal-left-out", trilus("int32") + trilus("string")),
    ("untouched element changed", "stray", scatters("int32", "none", "add")),
    ("signedness confused", "ScatterND/int16-not-sign-extended", scatters("int16", "max")),
    ("update dropped", "ScatterND/adjacent-duplicates-collide", scatters("float32", "mul")),
    ("update dropped", "ScatterND/duplicates-last-one-wins", scatters("int32", *REDUCTIONS[1:])),
    ("reduction ignored", "stores", scatters("float32", "add", "mul", "mean")),
    ("data ignored", "ScatterND/mean-leaves-out-the-data", scatters("int64", "mean")),
    ("another reduction applied", "ScatterND/opset-29-swaps-max-and-min", scatters("int8", "max")),
    (
        "update applied twice",
        "ScatterND/overlapping-tail-reduced-twice",
        [scatter("int32", "add", "exact", width=11)],
    ),
    ("not zeroed", "Trilu/single-row-is-copied", trilus("complex64", shape=(3, 1, 9), k=4)),
    ("wrong triangle", "Trilu/k-without-sign", trilus("int8") + trilus("int8", upper=0)),
    ("NaN or infinity appeared", "Trilu/mask-by-multiplying", trilus("float32", k=5)),
    ("misplaced", "shifted", scatters("float16", "none") + scatters("string", "none")),
    ("not written", "TensorScatter/float16-decode-step-drops-odd-rows", [decode_step()]),
]


@pytest.mark.parametrize(("phrase", "fault", "cases"), FAULTS, ids=[row[1] for row in FAULTS])
def test_a_faults_cases_agree_on_its_effect(phrase, fault, cases):
    executor = EXECUTORS.get(fault) or Faulty(fault)
    assert shared(effects_of(case, executor.kernel(case).run()) for case in cases)[0] == phrase


def test_every_phrase_is_tested_and_documented():
    assert {phrase for phrase, *_ in FAULTS} == set(EFFECTS)
    page = (Path(__file__).parents[2] / "docs/verdicts.md").read_text(encoding="utf-8")
    assert [phrase for phrase in EFFECTS if f"| {phrase} |" not in page] == []


@pytest.mark.parametrize("saturates", [False, True])
@pytest.mark.parametrize(
    ("dtype", "narrow"), [("int64", "int32"), ("uint64", "int32"), ("float64", "float32")]
)
@np.errstate(all="ignore")
def test_a_runtime_that_lacks_wide_types_shows_one_effect(dtype, narrow, saturates):
    limits = np.finfo(narrow) if dtype == "float64" else np.iinfo(narrow)

    def run(case):
        wide = {name: x for name, x in case.inputs.items() if name not in ("indices", "k")}
        if saturates:
            wide = {name: x.clip(limits.min, limits.max) for name, x in wide.items()}
        narrowed = case.with_inputs(**{name: x.astype(narrow) for name, x in wide.items()})
        return expect(narrowed).output.astype(dtype)

    cases = scatters(dtype, *REDUCTIONS) + trilus(dtype)
    assert shared(effects_of(case, run(case)) for case in cases) == ["narrowed to 32 bits"]


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float32", "complex128"])
@pytest.mark.parametrize("reduction", ["none", "add", "mul"])
def test_one_unexplained_element_leaves_no_effect(dtype, reduction):
    case = scatter(dtype, reduction, "exact")
    got = case.data.copy()
    assert "not written" in effects_of(case, got)
    got[1, 0] = 1_234_567_891
    assert effects_of(case, got) == ()


@pytest.mark.parametrize("rows", [1, 3, 5000])
def test_an_update_lost_among_very_many_is_seen(rows):
    count = 60_000
    values = fill(np.random.default_rng(0), "int32", "exact", rows + count, "add", count + 1)
    indices, updates = np.arange(count)[:, None] % rows, values[rows:]
    inputs = {"data": values[:rows], "indices": indices, "updates": updates}
    case = Case.of("ScatterND", 18, inputs, {"reduction": "add"})
    got = expect(case).output - updates[7 * rows : 8 * rows]
    assert effects_of(case, got)[0] == "update dropped"


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_random_output_shows_nothing_about_its_updates(dtype):
    rng = np.random.default_rng(1)
    meaningful = {"string": 1, "complex64": 3, "complex128": 3, "bool": 5}.get(dtype, 6)
    for case in scatters(dtype, *REDUCTIONS[:meaningful]):
        got = fill(rng, dtype, "special", case.data.size).reshape(case.data.shape)
        assert set(effects_of(case, got)) <= {"misplaced", "untouched element changed"}


def test_a_verdict_with_no_mask_has_no_effect():
    case = trilu("int8", "counting")
    assert effects(case, case.data, case.data[1:], None) == ()
