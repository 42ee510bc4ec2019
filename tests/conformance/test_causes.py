"""Causes are learnt from evidence, and tell one fault from two."""

import subprocess
import sys
from pathlib import Path

import pytest

from opconform.conformance.diagnose.learn import Learner
from opconform.conformance.generate.choices import Seeded
from opconform.conformance.generate.common import DTYPE
from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run.facts import facts_of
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


def test_a_loss_of_precision_is_one_finding(run):
    (finding,) = run("narrows", "Gather", "--dtype", "int64,int32").report.findings
    assert finding.effect == "narrowed to 32 bits"


def test_a_crash_does_not_hide_behind_an_error(run):
    done = run("aborts_beside_an_error", "ScatterND", "--dtype", "float32", "-k", "matches")
    assert {finding.kind for finding in done.report.findings} == {"error", "crash"}


def test_the_benchmark_measures_a_pair_of_faults():
    benchmark = Path(__file__).parents[2] / "benchmarks/gate.py"
    command = [sys.executable, benchmark, "--firsts=1", "--op=Trilu"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "| Mending it is reported | 100.0% | 1 |" in done.stdout
    assert "| A second fault anywhere is red on the same seed | 100.0% | 1 |" in done.stdout
