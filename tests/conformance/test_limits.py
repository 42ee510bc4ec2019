"""Declared limits, the time budget and the progress line, as a user meets them."""

import re

import pytest

from opconform.conformance.operators import SUBJECTS
from opconform.conformance.plugin.advice import notes_on
from opconform.reports.model import CoverageTable, Finding, OperatorResult, Report, Run, Tally


def logged(tmp_path):
    """The operator, dtype and opset of each case that the executor was sent."""
    rows = map(str.split, (tmp_path / "cases.log").read_text().splitlines())
    return [(op, dtype, int(opset)) for op, dtype, opset, _ in rows]


def test_declared_limits_are_kept_and_said_once(acme, tmp_path):
    done = acme("limited", op="ScatterND,Trilu", dtype="int32,int8")
    assert done.returncode == 0, done.text
    ops, dtypes, opsets = zip(*logged(tmp_path), strict=True)
    assert (set(ops), set(dtypes), max(opsets)) == ({"ScatterND"}, {"int32"}, 16)
    assert done.report.run.lacking == ["opsets after 16", "Trilu", "int8"]
    assert done.text.count("int8") == done.text.count("Trilu") == 1, done.text
    assert "not reached" not in done.text


def test_max_opset_sets_a_limit_from_outside(acme, tmp_path):
    done = acme("logs", "--max-opset=13", op="ScatterND")
    assert done.returncode == 0 and "not reached" not in done.text, done.text
    assert max(opset for *_, opset in logged(tmp_path)) == 13


def test_one_message_on_every_case_suggests_the_declaration(acme):
    done = acme("old", "-k", "test_small", op="Gather,Trilu", dtype="float32,int8")
    operator, dtype, opset = done.report.run.notes
    assert "every case of Trilu" in operator and "every case of int8" in dtype
    assert "--max-opset 16" in opset and done.text.count("--max-opset") == 1


@pytest.mark.parametrize(
    ("axis", "working", "failing"), [("dtype", "int8", "float16"), ("opset", "13", "18")]
)
@pytest.mark.parametrize(("failed", "declined", "notes"), [(9, 1, 1), (2, 40, 0)])
def test_an_error_among_declines_suggests_nothing(axis, working, failing, failed, declined, notes):
    error = Finding(id="e", op="Split", opset=18, severity="failed", kind="error", summary="no")
    cells = {
        working: Tally(passed=9),
        failing: Tally(failed=failed, unsupported=declined, findings=["e"]),
    }
    result = OperatorResult(tables=[CoverageTable(name=axis, axes=[axis], cells=cells)])
    report = Report(run=Run(executor="acme"), operators={"Split": result}, findings=[error])
    assert len(list(notes_on(report))) == notes


def test_our_own_kernels_skip_nothing_for_a_type_that_they_never_claim(opconform):
    done = opconform("run", "--op=Trilu", "--effort=quick", "-q", "-k", "test_small")
    assert done.returncode == 0 and "skipped" not in done.stdout, done.text
    assert done.text.count("complex64") == 1


def test_a_budget_puts_breadth_first(opconform):
    listed = opconform("run", "--time-budget=10", "--collect-only", "-q").stdout
    tests = re.findall(r"/(test_\w+)\.py::\w+\[([A-Za-z]+)", listed)
    assert {op for _, op in tests[: len(SUBJECTS)]} == set(SUBJECTS)
    first_turn = set(tests[: 5 * len(SUBJECTS)])
    assert len(first_turn) == 5 * len(SUBJECTS), "five kinds of test for each operator"


@pytest.mark.parametrize("effort", ["quick", "deep"])
def test_a_budget_bounds_the_work_of_a_slow_executor(acme, tmp_path, effort):
    """Forty cases take the whole budget. A busy machine only runs fewer."""
    (tmp_path / "cases.log").touch()
    done = acme("slow", "--time-budget=4", f"--effort={effort}", op="Trilu,Gather")
    assert len(logged(tmp_path)) <= 40 + 5
    assert any("time budget" in note for note in done.report.run.notes), done.text


def test_a_budget_that_leaves_an_operator_untouched_does_not_pass(acme):
    done = acme("right", "--time-budget=0.001")
    assert (done.returncode, done.report.verdict) == (1, "incomplete"), done.text
    assert "sss" not in done.stdout and " skipped in " in done.stdout


@pytest.mark.parametrize("words", [(), ("-n1",)])
def test_progress_shows_the_findings_so_far_and_the_time_left(acme, tmp_path, monkeypatch, words):
    (tmp_path / "eager.py").write_text(
        "from opconform.conformance.plugin import progress\nprogress._SECONDS_BETWEEN_LINES = -1\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = acme("copies", "-peager", "-k", "test_small and not every_bin", *words)
    line = r"^\d+ cases, 50% done, about \d+ (s|min) left; 1 failure so far \(trilu-\S+\)$"
    assert re.search(line, done.stdout, re.MULTILINE), done.text
