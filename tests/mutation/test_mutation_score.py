"""A quick subset of benchmarks/mutation_score.py."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from opconform.conformance import test_sizes
from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.operators import SUBJECTS
from opconform.executors.protocol import Broken
from opconform.kernels.package import BUILT_IN
from opconform.reference.case import Case
from opconform.reference.oracle import expect
from opconform.reference.verdict import judge

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from correct import CORRECT
from mutation import wgsl
from mutation.faults import PLANTED, Faulty
from mutation.hunt import failures, first_complaints, hunt
from mutation.kernels import KERNELS, NumPyExecutor
from mutation.suites import SUITES, node_tests, opconform, stock_hypothesis
from mutation_score import SMALL, main

# It differs only where `upper` is neither 0 nor 1, and ONNX calls that attribute a boolean.
EQUIVALENT = {"Trilu/upper-tested-against-one"}
# ONNX's shape inference refuses the only models that show it, so none is drawn.
OUT_OF_REACH = {"OneHot/scalar-index-gets-a-batch"}
# ONNX's text allows what these do, so they fail only under --pedantic.
ADVISED = {
    "ScatterND/float16-sums-flush-subnormals",
    "ScatterND/float64-products-flush-subnormals",
    "ScatterND/max-flushes-subnormals",
    "ScatterND/float16-overflow-saturates",
    "ScatterND/int8-add-saturates",
    "ScatterND/int8-simd-add-saturates",
    "ScatterND/uint16-mul-saturates",
    "ScatterND/bool-add-is-xor",
    "ScatterND/bool-add-leaves-a-two",
    "ScatterND/float16-sum-truncated",
    "ScatterND/bfloat16-product-truncated",
    "ScatterND/float16-ties-round-away",
    "ScatterElements/float16-mul-flushes",
    "TopK/radix-sort-parts-the-zeros",
    "ArgMax/zeros-ordered-by-sign",
}
small_cases = partial(opconform, stages=("small", "sequences", "invalid"))
without_cliffs = partial(opconform, stages=("small", "sequences", "invalid", "medium"))
quick_floats = partial(small_cases, effort="quick", dtypes=("float32",))


@pytest.mark.parametrize("op", KERNELS)
def test_the_plan_catches_faults_that_need_no_size(op):
    faults = {name for name, each in PLANTED.items() if each.op == op and not each.needs_size}
    faults -= EQUIVALENT | OUT_OF_REACH | ADVISED
    assert len(faults) >= 6
    assert failures(hunt(without_cliffs, op, 0, faults)).keys() == faults


@pytest.mark.parametrize(
    ("op", "needs_size", "suite"),
    [
        ("ScatterND", False, small_cases),
        ("ScatterND", True, partial(without_cliffs, dtypes=("int8",))),
        ("ScatterElements", False, small_cases),
        ("TopK", False, small_cases),
        ("ArgMax", False, small_cases),
    ],
)
def test_faults_that_onnx_allows_are_caught_only_under_pedantic(op, needs_size, suite):
    faults = {n for n in ADVISED if (PLANTED[n].op, PLANTED[n].needs_size) == (op, needs_size)}
    caught = hunt(suite, op, 0, faults)
    assert faults
    assert caught.keys() == faults
    assert failures(caught) == {}


def _has_more_batches_than_tuples(case):
    return case.attribute("batch_dims") == 1 and len(case.data) > case.inputs["indices"].size > 1


def _overflows_while_it_wraps(case):
    starts = case.inputs.get("write_indices", np.zeros(0))
    is_a_run = case.attribute("mode") == "circular" and case.inputs["update"].size > len(case.data)
    return is_a_run and 2**63 - 1 in starts


@pytest.mark.parametrize(
    ("op", "dies"),
    [
        ("GatherND", _has_more_batches_than_tuples),
        ("TensorScatter", _overflows_while_it_wraps),
        ("ScatterND", lambda case: case.inputs["indices"].shape[-1] == 0),
        ("Trilu", lambda case: np.array_equal(case.inputs.get("k"), -(2**63))),
        ("Split", lambda case: case.attribute("num_outputs") == len(case.outputs) - 1),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_quick_plan_meets_cases_that_onnxruntime_has_died_on(op, dies, seed):
    class Dying(NumPyExecutor):
        def run(self, model, feeds):
            if dies(Case.from_model(model, feeds)):
                raise Broken("floating point exception")
            return super().run(model, feeds)

    caught = first_complaints(quick_floats, op, seed, {"dying": Dying()})
    assert caught["dying"].complaint.text.startswith("crash")


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_plan_catches_a_trilu_that_zeroes_one_element_tensors(seed):
    zeroing = NumPyExecutor(flat=lambda k, right: right if k.size != 1 else np.zeros_like(right))
    assert first_complaints(quick_floats, "Trilu", seed, {"zeroing": zeroing})


def test_the_search_alone_catches_nearly_all_of_scatter_nds_faults_that_need_no_size():
    faults = {n for n, each in PLANTED.items() if each.op == "ScatterND" and not each.needs_size}
    faults -= ADVISED
    caught = failures(hunt(SUITES["search alone"], "ScatterND", 0, faults))
    assert len(caught) >= 0.9 * len(faults), faults - caught.keys()


def test_an_index_held_in_float32_is_caught():
    faults = {"Trilu/place-in-float32", "Trilu/row-by-float32-division"}
    plan = Plan(SUBJECTS["Trilu"], EFFORTS["default"], ("uint8",))
    job = next(job for job in test_sizes.cliffs(plan) if job.name == "many small matrices")
    case, _ = next(job.draw())
    expected = expect(case).output
    for name in faults:
        assert judge(case, expected, Faulty(name).kernel(case).run()).outcome == "failed", name


@pytest.mark.parametrize("seed", range(3))
def test_a_path_for_large_squares_is_met_whatever_the_seed(seed):
    plan, faulty = (
        Plan(SUBJECTS["Trilu"], EFFORTS["default"]),
        Faulty("Trilu/large-square-path-drops-k"),
    )
    job = next(job for job in test_sizes.cliffs(plan) if job.name == "square")
    for case, _ in replace(job, seed=str(seed)).draw():
        assert judge(case, expect(case).output, faulty.kernel(case).run()).outcome == "failed"


def test_races_and_fast_paths_are_caught():
    faults = {
        "ScatterND/threads-race-from-2^18",
        "ScatterND/one-update-lost-every-fifth-call",
        "ScatterND/parallel-sum-forgets-the-data",
        "ScatterND/pooled-buffer-not-refilled",
        "ScatterND/large-float32-sum-in-float16",
        "ScatterND/slice-counter-in-16-bits",
    }
    floats = partial(without_cliffs, dtypes=("float32", "int32"))
    assert failures(hunt(floats, "ScatterND", 0, faults)).keys() == faults


def test_one_fault_of_each_kind_shrinks_to_a_few_elements():
    small = ((name, each) for name, each in reversed(PLANTED.items()) if not each.needs_size)
    faults = {
        each.kind: name for name, each in small if each.op == "ScatterND" and name not in ADVISED
    }.values()
    caught = hunt(small_cases, "ScatterND", 0, faults, shrink=True)
    assert [name for name in faults if caught[name].shrunk > SMALL] == []


@pytest.mark.parametrize(
    ("fault", "elements"),
    [
        ("Concat/starts-from-first-size", 2),
        ("Concat/empty-part-takes-a-place", 2),
        ("Concat/constants-folded-to-the-end", 1),
        ("Split/starts-from-first-size", 4),
        ("Split/attribute-ignored", 3),
        ("Split/remainder-spread-over-parts", 7),
    ],
)
def test_a_case_of_many_parts_shrinks(fault, elements):
    caught = hunt(small_cases, PLANTED[fault].op, 0, [fault], shrink=True)
    assert caught[fault].shrunk <= elements + 2


def test_correct_executors_raise_no_alarm():
    floats = partial(small_cases, dtypes=("float32", "float16"))
    assert first_complaints(floats, "ScatterND", 0, CORRECT) == {}


@pytest.mark.parametrize("suite", [node_tests, stock_hypothesis])
def test_a_peer_catches_a_plain_fault(suite):
    assert hunt(suite, "Trilu", 0, ["Trilu/diagonal-left-out"])


def test_the_table_counts_catches(capsys):
    main(
        [
            "planted",
            "--seeds",
            "0",
            "--suite",
            "ONNX node tests",
            "--only",
            "Trilu/(diagonal-l|k-cut-to-32)",
        ]
    )
    assert "| all | 2 | 50.0% (1) |" in capsys.readouterr().out


def test_mutations_spare_comments_and_jinja(tmp_path):
    (tmp_path / "op").mkdir()
    text = "// a + 1u\n{% if a < b %}\nlet n = atomicAdd(&c[{{ a + b }}], v); x = n < 2u;\n"
    (tmp_path / "op/a.wgsl.jinja").write_text(text)
    lines = {m.apply(text).replace(wgsl.MARK, "") for m in wgsl.mutations(tmp_path)}
    assert {" ".join(each.partition("%}")[2].split()) for each in lines} == {
        "let n = atomicAdd(&c[{{ a + b }}], v); x = n <= 2u;",
        "let n = atomicAdd(&c[{{ a + b }}], v); x = n < 3u;",
        "let plain = atomicLoad(&c[{{ a + b }}]); atomicStore(&c[{{ a + b }}], plain + (v));"
        "let n = plain; x = n < 2u;",
    }


def test_a_mutant_of_the_negative_wrap_is_caught(tmp_path):
    (mutation,) = (
        m
        for m in wgsl.mutations(BUILT_IN)
        if "index <= " in m.describe(BUILT_IN) and "common" in m.file
    )
    mutant = wgsl.Mutant(BUILT_IN, mutation, tmp_path / "packages")
    caught = first_complaints(small_cases, "ScatterND", 0, {"mutant": mutant})
    assert caught["mutant"].complaint.text.startswith("wrong-values")
