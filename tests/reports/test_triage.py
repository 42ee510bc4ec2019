"""Which findings are one fault, what it is called, and in which order faults come."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.reference.precision import FLUSHED
from opconform.reports import pages, terminal
from opconform.reports.causes import covers
from opconform.reports.listing import entries_of
from opconform.reports.model import Report, Tally
from opconform.reports.triage import Harm, faults_of

YES = ["yes"]


def groups(report):
    return {frozenset(each.id for each in fault.findings) for fault in faults_of(report)}


@pytest.mark.parametrize(
    ("first", "second", "is_one"),
    [
        ({"large_value": YES}, {"large_value": YES, "constants": ["all"]}, True),
        ({"subnormal": YES, "dtype": ["float32"]}, {"subnormal": YES, "dtype": ["bfloat16"]}, True),
        ({"dtype": ["int64"]}, {"large_value": YES, "dtype": ["int64", "uint64"]}, True),
        ({"dtype": ["int64"]}, {"dtype": ["int8"]}, False),
        ({"dtype": ["string"]}, {"negative_index": YES}, False),
        ({"negative_index": YES, "dtype": ["int8"]}, {"depth": ["0"], "dtype": ["int8"]}, False),
        ({"nan": YES, "reduction": ["max"]}, {"nan": YES, "reduction": ["add"]}, False),
    ],
)
def test_one_effect_is_one_fault_where_the_causes_agree(build, first, second, is_one):
    a = build.finding("a", op="Gather", effect="zeroed", cause={"op": ["Gather"], **first})
    b = build.finding("b", op="Trilu", effect="zeroed", cause={"op": ["Trilu"], **second})
    assert len(groups(build.report(a, b))) == (1 if is_one else 2)
    for change in ({"effect": "misplaced"}, {"effect": ""}, {"severity": "advisory"}):
        assert len(groups(build.report(a, b.model_copy(update=change)))) == 2


def test_a_loss_of_precision_is_one_fault_whatever_its_conditions(build):
    a = build.finding("a", effect=FLUSHED, cause={"reduction": ["max"]})
    b = build.finding("b", effect=FLUSHED, cause={"reduction": ["none"], "rows >= 2": YES})
    assert groups(build.report(a, b)) == {frozenset("ab")}


def test_a_sign_of_zero_that_is_lost_only_beside_a_subnormal_is_a_flush(build):
    flush = build.finding("a", effect=FLUSHED, cause={"subnormal": YES})
    for cause, count in (
        ({"negative_zero": YES, "subnormal": YES}, 1),
        ({"negative_zero": YES}, 2),
    ):
        zero = build.finding("b", op="Trilu", effect="sign of zero", cause=cause)
        assert len(groups(build.report(flush, zero))) == count


def test_a_cause_with_many_messages_takes_their_like_and_no_other():
    said = "the kernel for the type {} has no case for this rank"
    few, many = ({"message": [said.format(n) for n in names]} for names in ("abc", "abcde"))
    assert covers(many, {"message": said.format("z")})
    assert not covers(few, {"message": said.format("z")})
    assert not covers(many, {"message": "index out of range"})


def test_a_pass_that_spoils_an_operator_in_two_ways_is_one_fault(build):
    wrong = build.finding("a", op="graphs", features={"nodes": "Pad Transpose"}, passes=["push"])
    for op, passes, count in (("Pad", ["push"], 1), ("Tile", ["push"], 2), ("Pad", ["fold"], 2)):
        error = build.finding("b", op=op, kind="error", passes=passes)
        assert len(groups(build.report(wrong, error))) == count


def test_a_fault_is_titled_by_what_happened_to_the_answer(build):
    (entry,) = entries_of(build.report(build.finding(effect=FLUSHED)))
    assert entry.title == "Subnormals are flushed to zero"


def test_errors_are_one_fault_where_their_messages_have_one_gist(build):
    def error(op, message):
        return build.finding(op, op=op, kind="error", summary=f"In {op} node 'x':\n{message}")

    report = build.report(
        error("Gather", "rank 3 of f(data[0]:f32[1,2]) is too high"),
        error("Trilu", "rank 12 of f(input[0]:i8[]) is too high"),
        error("ScatterND", "rank 3 of f(data[0]:f32[1,2]) is too low"),
    )
    assert groups(report) == {frozenset({"Gather", "Trilu"}), frozenset({"ScatterND"})}
    assert entries_of(report)[0].title == "rank 3 of f(data[0]:f32[1,2]) is too high"
    swapped = (
        error("Gather", "cannot unify U32 with I32."),
        error("Trilu", "cannot unify I8 with U8."),
    )
    assert len(groups(build.report(*swapped))) == 1


def test_errors_with_one_cause_are_one_fault_whatever_they_say(build):
    def error(op, **cause):
        return build.finding(op, op=op, kind="error", summary=op[::-1], cause=cause)

    folded = [error(op, empty_constant=YES) for op in ("Gather", "Trilu")]
    report = build.report(*folded, error("Split", empty_constant=YES, parts=["2"]), error("Concat"))
    assert groups(report) == set(map(frozenset, (["Gather", "Trilu"], ["Split"], ["Concat"])))


def test_a_signal_alone_does_not_make_two_crashes_one(build):
    def crash(id, **cause):
        return build.finding(id, kind="crash", summary="killed by SIGSEGV", cause=cause)

    findings = crash("a", negative_index=YES), crash("b", negative_index=YES), crash("c", nan=YES)
    assert groups(build.report(*findings)) == {frozenset("ab"), frozenset("c")}


def test_crashes_with_one_cause_are_one_unless_they_name_two_places(build):
    def crash(id, signal, stderr):
        return build.finding(id, kind="crash", summary=signal, stderr=stderr, cause={"nan": YES})

    first = crash("a", "SIGABRT", "free(): invalid pointer")
    assert len(groups(build.report(first, crash("b", "SIGSEGV", "")))) == 1
    assert len(groups(build.report(first, crash("b", "SIGABRT", "assertion failed")))) == 2


def test_crashes_on_types_that_are_otherwise_declined_are_one(build):
    causes = {"a": {"rank": ["3"]}, "b": {"nan": YES}, "c": {"depth": ["0"]}}
    report = build.report(*(build.finding(id, kind="crash", cause=causes[id]) for id in causes))
    report.operators["ScatterND"].tables[0].cells |= {
        "string|add": Tally(unsupported=90, passed=2, failed=5, findings=["a", "c"]),
        "string|mul": Tally(unsupported=90, failed=5, findings=["b"]),
        "int8|add": Tally(passed=5, failed=1, findings=["c"]),
    }
    plain, refusing = entries_of(report)
    assert (plain.harm, plain.fault.lead.id) == ("crash", "c")
    assert refusing.title.startswith("Crash while refusing a type")
    assert refusing.extent == "2 findings, 2 cases"


@pytest.mark.parametrize(
    ("data", "dtype", "is_ordinary"),
    [
        ([127, -128], "int8", True),
        ([0.5, 0], "float32", True),
        ([1 + 2j, 0], "complex64", True),
        ([2**32 - 1, 0], "uint32", False),
        ([1e-45, 0], "float32", False),
        ([6e-8, 0], "float16", False),
        ([np.nan, 0], "float64", False),
    ],
)
def test_a_wrong_answer_on_an_extreme_value_is_an_edge_case(build, data, dtype, is_ordinary):
    evidence = build.evidence(build.case(data, dtype=dtype), [5, 5])
    (fault,) = faults_of(build.report(build.finding(evidence=evidence)))
    assert fault.harm is (Harm.WRONG_ANSWER if is_ordinary else Harm.WRONG_ON_EDGE_CASE)


def test_every_form_lists_the_faults_by_harm_and_not_by_count(build):
    extreme = build.evidence(build.case([2**40, 0], dtype="int64"))
    report = build.report(
        build.finding("id-5", severity="advisory", count=9000),
        build.finding("id-4", kind="error", count=900),
        build.finding("id-3", extreme, count=90),
        build.finding("id-2", count=9),
        build.finding("id-1", kind="crash"),
    )
    ids = [f"id-{n}" for n in range(1, 6)]
    for text in (
        terminal.summary_text(report, Path(), every_id=True),
        pages.report_summary(report, Path()),
        pages.report_page(report, Path(), {}),
    ):
        assert sorted(ids, key=text.index) == ids


CAUSES = st.dictionaries(
    st.sampled_from(["dtype", "rank", "depth"]), st.lists(st.sampled_from("012"), min_size=1)
)


@given(st.lists(st.tuples(st.sampled_from(["", "x", "y"]), CAUSES), max_size=6), st.randoms())
def test_each_finding_is_in_one_fault_whatever_their_order(build, traits, random):
    plain = build.finding()
    findings = [
        plain.model_copy(update={"id": f"f{n}", "effect": effect, "cause": cause})
        for n, (effect, cause) in enumerate(traits)
    ]
    faults = faults_of(Report(run=build.run(), findings=findings))
    assert sorted(f.id for fault in faults for f in fault.findings) == [f.id for f in findings]
    random.shuffle(findings)
    assert faults_of(Report(run=build.run(), findings=findings)) == faults
