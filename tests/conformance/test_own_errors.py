"""What is opconform's own doing is never laid on the executor."""

import dataclasses

import numpy as np
import pytest

from opconform.conformance import recorder
from opconform.conformance.examiner import Examiner
from opconform.conformance.ledger import Ledger
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.plan import EFFORTS, Plan
from opconform.conformance.probe import Probe
from opconform.conformance.sender import Sender
from opconform.conformance.subject import Law
from opconform.executors.runner import open_runner
from opconform.reference import oracle
from opconform.reference.case import Case
from opconform.reference.schema import schema
from opconform.reports.known import KnownFailures

CASE = Case.of("Trilu", 14, {"input": np.ones((2, 2), np.float32)})


@pytest.fixture(scope="module")
def examine():
    with open_runner("reference", {}) as runner:

        def examine(probe):
            ledger = Ledger(Plan(SUBJECTS["Trilu"], EFFORTS["quick"]))
            examiner = Examiner(Sender(runner, 20), KnownFailures())
            examiner.take(probe, ledger)
            examiner.finish(ledger)
            (entry,) = ledger.entries.values()
            assert (entry.finding.severity, ledger.result().total.answered) == ("internal", 0)
            return entry.finding.summary

        yield examine


def test_an_oracle_that_raises(examine, monkeypatch):
    monkeypatch.setattr(oracle, "run_reference", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in examine(Probe(CASE))


def test_a_stored_output_that_differs_from_the_oracles(examine):
    assert "mine.json" in examine(Probe(CASE, {"source": "mine.json"}, stored=CASE.data))


def test_a_law_that_the_oracle_breaks(examine):
    law = Law(lambda case, run: run(case).all())
    assert "the oracle breaks" in examine(Probe(CASE, {"law": "nothing is zeroed"}, law=law))


def test_a_newer_version_of_an_operator_is_noted(monkeypatch):
    assert recorder._newer_version("Trilu") is None
    monkeypatch.setattr(recorder, "schema", lambda op: dataclasses.replace(schema(op), version=31))
    assert "Trilu-31" in recorder._newer_version("Trilu")
