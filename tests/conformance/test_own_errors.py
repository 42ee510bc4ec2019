"""What is opconform's own doing is never laid on the executor."""

import dataclasses

import numpy as np
import pytest

from opconform.conformance.diagnose.findings import own_error
from opconform.conformance.plugin import advice
from opconform.conformance.run.link import Link
from opconform.conformance.run.trial import Trial
from opconform.executors.runner import open_runner
from opconform.reference import oracle
from opconform.reference.case import Case
from opconform.reference.schema import schema
from opconform.reports.model import OperatorResult, Report, Run

CASE = Case.of("Trilu", 14, {"input": np.ones((2, 2), np.float32)})


@pytest.fixture(scope="module")
def error_of():
    with open_runner("reference", {}) as runner:

        def error_of(trial):
            answer = Link(runner, 20).ask(trial)
            finding = own_error(trial, answer.oracle_error).finding
            assert (finding.severity, answer.outcomes) == ("internal", ())
            return finding.summary

        yield error_of


def test_an_oracle_that_raises(error_of, monkeypatch):
    monkeypatch.setattr(oracle, "run_reference", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in error_of(Trial(CASE))


def test_a_stored_output_that_differs_from_the_oracles(error_of):
    assert "mine.json" in error_of(Trial(CASE, source="mine.json", stored=(CASE.data,)))


@pytest.mark.parametrize(
    ("sabotage", "tests", "message"),
    [
        ("oracle.run_reference = lambda *_: 1 / 0", "every_bin or search", "ZeroDivisionError"),
        ("oracle.run_reference = lambda case: [case.data + 1]", "law", "the oracle breaks"),
    ],
)
def test_a_run_with_a_broken_oracle_neither_passes_nor_blames(
    acme, tmp_path, monkeypatch, sabotage, tests, message
):
    (tmp_path / "sabotage.py").write_text(f"from opconform.reference import oracle\n{sabotage}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = acme("right", "-psabotage", "-k", tests, "-x", isolated=True)
    assert done.returncode == 1 and message in done.text, done.text
    assert done.report.verdict in ("internal error", "incomplete")


def test_a_newer_version_of_an_operator_is_noted(monkeypatch):
    report = Report(run=Run(executor="acme"), operators={"Trilu": OperatorResult()})
    assert list(advice.notes_on(report)) == []
    monkeypatch.setattr(advice, "schema", lambda op: dataclasses.replace(schema(op), version=31))
    (note,) = advice.notes_on(report)
    assert "Trilu-31" in note
