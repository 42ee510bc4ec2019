"""`compare` says of a runtime only what was run on it."""

from pathlib import Path

import pytest

from opconform.executors.reference import ReferenceExecutor
from opconform.reports.comparison import Comparison
from opconform.reports.model import CoverageTable, Tally


def words(text):
    return " ".join(text.split())


def test_a_finding_that_is_absent_has_not_thereby_passed(build, stored, command):
    before = stored("before", build.finding("old"), build.finding("stays"))
    after = stored("after", build.finding("new"), build.finding("stays"), version="1.3")
    status, text = command("compare", before, after)
    assert status == 1
    assert f"Broke: new not run failed opconform show {after} new" in words(text)
    assert "Still there: stays failed failed" in words(text)
    assert "Not checked again: old failed not run" in words(text)
    assert command("compare", before, before)[0] == 0


@pytest.mark.parametrize(
    ("outcome", "section"),
    [("passed", "Fixed"), ("unsupported", "Declined"), ("failed", "Still there")],
)
def test_the_witness_decides(build, outcome, section):
    reports = [build.report(build.finding()), build.report()]
    comparison = Comparison([Path("a"), Path("b")], reports, lambda *_: outcome)
    assert list(comparison.sections) == [section]


@pytest.mark.parametrize(("outcome", "is_worse"), [("failed", True), ("advisory", False)])
def test_an_advisory_whose_case_now_fails_is_a_regression(build, outcome, is_worse):
    reports = [build.report(build.finding(severity="advisory")), build.report()]
    comparison = Comparison([Path("a"), Path("b")], reports, lambda *_: outcome)
    assert comparison.has_regression == is_worse


def test_a_new_advisory_fails_only_under_pedantic(build, stored, command):
    reports = stored("a"), stored("b", build.finding(severity="advisory"))
    assert [command("compare", *reports, *flag)[0] for flag in ([], ["--pedantic"])] == [0, 1]


def test_one_cause_under_two_ids_is_one_finding(build, stored, command):
    def finding(id, *dtypes):
        return build.finding(id, features={"dtype": dtypes[0]}, cause={"dtype": list(dtypes)})

    before = stored("a", finding("narrow", "int8", "int16"))
    same = stored("b", finding("wide", "int16", "int8", "uint8"))
    other = stored("c", finding("float", "float16"))
    assert command("compare", before, same)[1].endswith(": 1 still there\n")
    assert command("compare", before, other)[1].endswith(": 1 broke, 1 not checked again\n")


@pytest.mark.parametrize(
    ("then", "now", "seed", "is_lost"),
    [
        (Tally(passed=1), Tally(unsupported=1), 0, True),
        (Tally(passed=1), Tally(unsupported=1), 7, False),  # other cases were drawn
        (Tally(passed=12), Tally(unsupported=12), 7, True),
        (Tally(passed=100), Tally(passed=75, unsupported=25), 7, True),
        (Tally(passed=100), Tally(passed=99, unsupported=1), 0, False),
        (Tally(passed=50, unsupported=50), Tally(passed=45, unsupported=55), 0, False),
        (Tally(failed=12), Tally(unsupported=12), 0, False),  # it never computed these
    ],
)
def test_an_upgrade_that_declines_what_it_computed_is_a_regression(
    build, command, tmp_path, then, now, seed, is_lost
):
    for name, tally, report in (("a", then, build.report()), ("b", now, build.report(seed=seed))):
        report.operators["ScatterND"].tables[0].cells["int8|mul"] = tally
        build.store(report, tmp_path / name)
    status, text = command("compare", tmp_path / "a", tmp_path / "b")
    assert status == is_lost
    assert ("No longer computed: ScatterND types: int8|mul\n" in text) == is_lost


@pytest.mark.parametrize(("axis", "is_lost"), [("rank", True), ("invalid", False)])
def test_thinly_spread_declines_count_unless_the_cases_are_invalid(build, axis, is_lost):
    reports = [build.report(), build.report()]
    for report, tally in zip(
        reports, (Tally(passed=4), Tally(passed=3, unsupported=1)), strict=True
    ):
        cells = dict.fromkeys(map(str, range(30)), tally)
        report.operators["ScatterND"].tables.append(
            CoverageTable(name="t", axes=[axis], cells=cells)
        )
    assert Comparison([Path("a"), Path("b")], reports).has_regression == is_lost


@pytest.mark.parametrize(
    ("then", "now", "is_lost"),
    [
        ([], ["int8"], True),
        ([], ["ScatterND"], True),
        ([], ["opsets after 17"], True),
        ([], ["string", "Trilu"], False),  # neither was computed
        (["opsets after 9"], ["opsets after 17"], False),
    ],
)
def test_declaring_a_lack_is_declining_too(build, then, now, is_lost):
    reports = [build.report(lacking=then), build.report(lacking=now)]
    assert Comparison([Path("a"), Path("b")], reports).has_regression == is_lost


def test_compare_puts_executors_side_by_side(build, stored, command):
    reports = stored("a"), stored("b", build.finding(), executor="b", name="bee")
    status, text = command("compare", *reports)
    assert status == 0 and "1 of 2 executors conform" in text
    assert text.splitlines()[0].split() == ["acme", "1.2", "bee", "1.2"]
    assert "wrap not run failed" in words(text)


ACME = """
import numpy as np
from opconform.executors.protocol import Unsupported
open("started", "w").close()
def run(model, feeds):
    {}
"""


@pytest.fixture
def upgraded(build, stored, tmp_path, monkeypatch):
    """Two reports of acme.py, of which only the first has a finding."""
    monkeypatch.chdir(tmp_path)
    return stored("a", build.finding(), version=""), stored("b", version="")


@pytest.mark.parametrize(
    ("body", "row"),
    [
        ("return [np.int8([-128, 0])]", "Fixed: wrap failed passed"),
        ("return [np.int8([-128, 5])]", "Still there: wrap failed failed"),
        ("raise Unsupported('no int8')", "Declined: wrap failed unsupported"),
    ],
)
def test_the_witness_runs_on_an_executor_that_is_named(upgraded, command, body, row):
    Path("acme.py").write_text(ACME.format(body))
    assert row in words(command("compare", *upgraded, "--executor", "acme.py:run")[1])


def test_a_report_does_not_choose_what_runs(upgraded, command):
    Path("acme.py").write_text(ACME.format("pass"))
    text = command("compare", *upgraded)[1]
    assert "wrap failed not run" in words(text) and "add: --executor acme.py:run" in text
    with pytest.raises(ValueError, match=r"they are of --executor acme\.py:run$"):
        command("compare", *upgraded, "--executor", "other.py:run")
    # Nor does today's acme.py answer for the earlier report.
    text = command("compare", *reversed(upgraded), "--executor", "acme.py:run")[1]
    assert "Broke: wrap not run failed" in words(text) and "may have changed" in text
    assert not Path("started").exists()


def test_a_built_in_executor_answers_only_for_its_own_version(build, stored, command):
    now = ReferenceExecutor().describe()
    same = {"executor": "reference", "name": "reference", "device": now.device}
    theirs = stored("a", build.finding(), build.finding("lost"))
    (theirs / "failures/lost/model.onnx").unlink()
    reports = theirs, stored("b", version="0.1", **same), stored("c", version=now.version, **same)
    text = words(command("compare", *reports)[1])
    assert "wrap failed not run passed" in text and "it is of version 0.1" in text
    assert "lost failed not run not run" in text and "model.onnx: no such file" in text
