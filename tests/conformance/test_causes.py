"""Causes are learnt from evidence, and tell one fault from two."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from opconform.conformance.diagnose.learn import Learner
from opconform.conformance.diagnose.needs import with_plain_values
from opconform.conformance.diagnose.separate import are_two_faults, with_message_of
from opconform.conformance.diagnose.wording import sentence
from opconform.conformance.generate import edits
from opconform.conformance.generate.choices import Seeded
from opconform.conformance.generate.common import DTYPE
from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run.facts import facts_of
from opconform.conformance.run.link import Link
from opconform.conformance.run.trial import Trial
from opconform.executors.runner import open_runner
from opconform.reference.case import Case
from opconform.reference.oracle import expect
from opconform.reports.causes import covers

DTYPES = ("--dtype", "int8,int32,float32")


@pytest.fixture(scope="module")
def evidence():
    plan, choices = Plan(SUBJECTS["Trilu"], EFFORTS["default"]), Seeded("evidence")
    cases = (plan.draw(choices, {DTYPE: choices.pick(plan.dtypes)}) for _ in range(900))
    return [facts_of(plan.subject, case) for case in cases]


@pytest.mark.parametrize(
    "region",
    [
        {"columns % 4": ["3"]},
        {"rows > columns": ["yes"]},
        {"rank >= 4": ["yes"]},
        {"dtype": ["int8", "uint8"], "rows % 2": ["1"]},
    ],
    ids=" and ".join,
)
def test_a_learnt_cause_predicts_cases_that_it_never_saw(evidence, region):
    seen, unseen = evidence[:600], evidence[600:]
    failures = [each for each in seen if covers(region, each)]
    passes = [each for each in seen if not covers(region, each)]
    cause = Learner(SUBJECTS["Trilu"], failures, passes).necessary()
    assert len(cause) == len(region)
    assert [covers(cause, each) for each in unseen] == [covers(region, each) for each in unseen]


def test_failures_by_chance_have_no_cause(evidence):
    assert Learner(SUBJECTS["Trilu"], evidence[::3], evidence[1::3]).necessary() == {}


def test_a_remainder_is_found_under_one_id_on_every_seed(run):
    runs = (run("drops_a_tail", "Trilu", *DTYPES, f"--hypothesis-seed={seed}") for seed in (0, 1))
    (first,), (second,) = (done.report.findings for done in runs)
    assert first.depends.startswith("only with columns % 4 = 3")
    assert first.id == second.id


def test_two_faults_are_two_findings(run):
    causes = [f.cause for f in run("drops_a_tail_and_negates", "Trilu", *DTYPES).report.findings]
    assert len(causes) == 2
    assert any(cause.get("dtype") == ["int8"] for cause in causes)
    assert any(cause.get("columns % 4") == ["3"] for cause in causes)


def test_a_fault_inside_another_is_told_by_what_it_needs(run):
    findings = run("drops_a_tail_and_folds_it_wrongly", "Trilu", *DTYPES).report.findings
    assert sorted(each.features["constants"] == "none" for each in findings) == [False, True]


def test_a_failure_that_only_an_inquiry_meets_is_reported(run):
    report = run("drops_a_tail_and_raises_in_a_corner", "Trilu", *DTYPES, "-k", "every_bin").report
    (error,) = (each for each in report.findings if each.kind == "error")
    assert all(
        error.id not in tally.findings
        for tally in report.operators["Trilu"].tables[0].cells.values()
    )
    assert error.cause["dtype"] == ["int8"]


@pytest.mark.parametrize("op", SUBJECTS)
def test_a_respelling_keeps_the_right_answer(op):
    plan, choices, respelt = Plan(SUBJECTS[op], EFFORTS["default"]), Seeded("spellings"), 0
    for _ in range(60):
        case = plan.draw(choices, {DTYPE: "int32"})
        for feature in (each for each in plan.subject.features if each.is_spelling):
            for other in filter(None, (edits.apply(e, case) for e in feature.simplify(case))):
                assert all(map(np.array_equal, expect(case).outputs, expect(other).outputs))
                respelt += feature.measure(other) != feature.measure(case)
    assert respelt


@pytest.mark.parametrize(
    ("causes", "holds", "words"),
    [
        (
            [{"rank >= 5": ["yes"]}],
            (1, 0),
            "perhaps only with rank ≥ 5; fails in 0 of 1 such cases",
        ),
        ([{"nan": ["yes"], "rank": ["3"]}, {"nan": ["yes"]}], (64, 64), "only with a NaN"),
    ],
)
def test_a_cause_says_no_more_than_was_shown(causes, holds, words):
    assert sentence(SUBJECTS["Trilu"], causes, holds) == words


@pytest.mark.parametrize(("fault", "effect"), [("drops_a_tail", "zeroed"), ("adds_zero", None)])
def test_plain_values_undo_a_disguise_unless_the_fault_needs_others(fault, effect):
    trial = Trial(Case.of("Trilu", 14, {"input": np.float32([[1, 2, -0.0]])}))
    spec = f"{Path(__file__).with_name('faults.py')}:{fault}"
    with open_runner(spec, {}, timeout=60, in_process=True) as runner:
        link = Link(runner, 60)
        outcome = link.ask(trial).worst
        plain = with_plain_values(link, outcome)
    assert outcome.effects == ("sign of zero",)
    assert effect in plain.effects if effect else plain is None


def test_a_loss_of_precision_is_one_finding(run):
    (finding,) = run("narrows", "Gather", "--dtype", "int64,int32").report.findings
    assert finding.effect == "narrowed to 32 bits"


def test_two_losses_of_precision_are_two_findings(run):
    findings = run("narrows_and_flushes", "Gather", "--dtype", "int64,float32").report.findings
    assert {each.effect for each in findings} == {"narrowed to 32 bits", "subnormals flushed"}


def test_a_crash_does_not_hide_behind_an_error(run):
    done = run("aborts_beside_an_error", "ScatterND", "--dtype", "float32", "-k", "matches")
    assert {finding.kind for finding in done.report.findings} == {"error", "crash"}


def test_strays_with_another_errors_message_are_no_tie_to_it(evidence):
    plan = Plan(SUBJECTS["Trilu"], EFFORTS["default"])
    shape, kernel = "cannot unify the shapes # and #", "no kernel was found for this type"

    def errors(region, message):
        inside = [each for each in evidence if covers(region, each)]
        return [{**each, "kind": "error", "message": message} for each in inside]

    regions = {"columns % 2": ["1"]}, {"rows % 2": ["1"]}
    passes = [each for each in evidence if not any(covers(region, each) for region in regions)]
    first, second = errors(regions[0], shape), errors(regions[1], kernel)
    mixed = second + first[:2]
    assert not are_two_faults(plan, first, mixed, passes)
    assert are_two_faults(plan, first, with_message_of(second[0], mixed), passes)


def test_the_benchmark_measures_a_pair_of_faults():
    benchmark = Path(__file__).parents[2] / "benchmarks/gate.py"
    command = [sys.executable, benchmark, "--firsts=1", "--op=Trilu"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "| Mending it is reported | 100.0% | 1 |" in done.stdout
    assert "| A second fault anywhere is red on the same seed | 100.0% | 1 |" in done.stdout
