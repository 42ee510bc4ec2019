"""Verdicts, and what the terminal shows."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from opconform.reference.case import Case
from opconform.reports.coverage import grid_of
from opconform.reports.evidence import Evidence, view_of
from opconform.reports.model import MAX_REASONS, CoverageTable, OperatorResult, Report, Tally
from opconform.reports.terminal import coverage_text, finding_text, summary_text
from opconform.reports.wording import case_lines, verdict_detail


def test_a_failure_needs_no_second_look(build):
    finding = build.finding(also_fails_on=["int16"], passes_on=["int32", "uint32"])
    assert finding_text(finding, build.run(), Path("my report")).splitlines() == [
        "ScatterND-18 int8 reduction=add on acme 1.2: 1 of 2 elements wrong",
        "  data     [127, 0]",
        "  indices  [[0]]",
        "  updates  [1]",
        "  expected [-128, 0]",
        "  got      [ 127, 0]",
        "             ^^^",
        "  also fails on: int16    passes on: int32, uint32",
        "  opconform replay 'my report/failures/wrap' --executor acme.py:run",
    ]


@settings(derandomize=True, deadline=None)
@given(
    npst.arrays(np.int64, npst.array_shapes(min_dims=0, max_dims=4, max_side=2) | st.just((3, 5)))
)
def test_a_small_tensor_is_printed_as_its_literal(array):
    lines = case_lines(view_of(Evidence([Case.of("Trilu", 14, {"input": array})])))
    assert ast.literal_eval("".join(line[9:] for line in lines)) == array.tolist()


def test_special_values_are_exact(build):
    values = [-0.0, np.nan, 1e-45, 16777215, -np.inf]
    view = view_of(Evidence([build.case(values, dtype="float32")]))
    assert np.array(view.inputs[0].cells, np.float32).tobytes() == np.float32(values).tobytes()


@settings(derandomize=True, deadline=None)
@given(st.data(), npst.array_shapes(min_dims=0, max_dims=3, max_side=70) | st.just((100_000,)))
def test_one_wrong_element_shows_in_a_view_of_bounded_size(data, shape):
    expected = np.zeros(shape, np.int8)
    at = tuple(data.draw(st.integers(0, side - 1)) for side in shape)
    got = expected.copy()
    got[at] = 77
    case = Case.of("Reshape", 14, {"data": expected, "shape": np.int64(shape)})
    view = view_of(Evidence([case], (expected,), (got,), got != 0))
    assert [view.got.cells[place] for place in view.got.wrong] == ["77"]
    assert len(view.model_dump_json()) < 12_000
    lines = case_lines(view)
    marks = next(place for place, line in enumerate(lines) if "^" in line)
    assert lines[marks - 1][lines[marks].index("^") :].startswith("77")
    if not view.got.is_whole:
        assert "".join(view.picture).count("#") == 1
        assert view.differences[0].index == list(at)


def test_a_graph_shows_its_nodes_and_names_the_wrong_output(build):
    assert case_lines(view_of(build.graph_evidence())) == [
        "model     graph (int8[3] x) => (int8[1] a, int8[2] c) {",
        "            a, b = Split <axis: int = 0> (x, sizes)",
        "            c = Transpose <perm: ints = [0]> (b)",
        "          }",
        "x (run 1) [1, 2, 3]",
        "sizes     [1, 2]    (int64 [2], constant)",
        "x (run 2) [4, 5, 6]",
        "in        output 'c' of run 2",
        "expected  [5, 6]",
        "got       [5, 3]",
        "              ^",
    ]


def test_list_and_tensor_attributes_are_shown_and_bounded():
    attributes = {"value": np.float32([1.5]), "axes": tuple(range(1000))}
    view = view_of(Evidence([Case.of("ConstantOfShape", 20, {"input": np.int64([1])}, attributes)]))
    assert view.attributes["value"] == "float32([1.5])"
    assert view.attributes["axes"] == f"[{','.join(map(str, range(16)))},…]"


def test_another_shape_or_dtype_is_spelt_out(build):
    case = build.case()
    lines = case_lines(view_of(Evidence([case], (case.data,), (np.zeros((0, 2), np.int32),))))
    assert lines[-2:] == ["expected [127, 0]    (int8 [2])", "got      empty int32 [0, 2]"]


@pytest.mark.parametrize(
    ("severity", "run", "verdict"),
    [
        (None, {}, "conforms"),
        (None, {"passed": 0}, "nothing compared"),
        (None, {"complete": False}, "incomplete"),
        ("known", {"pedantic": True}, "conforms"),
        ("advisory", {}, "conforms"),
        ("advisory", {"pedantic": True}, "fails"),
        ("failed", {"complete": False}, "fails"),
        ("internal", {}, "internal error"),
    ],
)
def test_verdict(build, severity, run, verdict):
    report = build.report(*([build.finding(severity=severity)] if severity else []), **run)
    assert (report.verdict, report.exit_status) == (verdict, int(verdict != "conforms"))


@pytest.mark.parametrize("severity", ["advisory", "known"])
def test_empty_outputs_and_refusals_are_no_comparison(build, severity):
    accepted = build.finding(
        evidence=Evidence([build.case(indices=[[9]])]),
        severity=severity,
        kind="accepted-invalid",
        features={"invalid": "index too high"},
    )
    total = Tally(passed=7, unsupported=90, **{severity: 1})
    report = Report(run=build.run())
    report.absorb({"ScatterND": OperatorResult(total=total, empty=4, refused=3)}, [accepted])
    assert (report.verdict, report.compared) == ("nothing compared", 0)
    assert "0 cases compared, 90 unsupported; declines ScatterND alt" in verdict_detail(report)
    report.absorb({"ScatterND": OperatorResult(total=Tally(passed=1))}, [])
    assert (report.verdict, report.compared) == ("conforms", 1)
    assert "declines" not in verdict_detail(report)


def test_the_verdict_names_what_was_declined_whole(build):
    report = build.report()
    report.absorb({"Trilu": OperatorResult(total=Tally(unsupported=9))}, [])
    assert verdict_detail(report).endswith("; declines Trilu, string altogether")
    strings = CoverageTable(name="types", axes=["dtype"], cells={"string": Tally(passed=1)})
    report.absorb({"Gather": OperatorResult(total=Tally(passed=1), tables=[strings])}, [])
    assert verdict_detail(report).endswith("; declines Trilu altogether")


def test_replay_is_told_of_another_python(build):
    run = build.run(executor="tract", python="my env/python")
    text = finding_text(build.finding(), run, Path("out"))
    assert text.endswith("--executor tract --executor-python 'my env/python'")


def test_findings_with_one_id_join_on_the_smaller_case_in_any_order(build):
    small = build.finding(count=2)
    large = build.finding(evidence=build.evidence(build.case([1, 2, 3]), [9, 2, 3]), count=3)
    for first, second, taken in [(small, large, set()), (large, small, {"wrap"})]:
        report = Report(run=build.run())
        report.absorb({}, [first])
        assert report.absorb({}, [second]) == taken
        assert [(each.view, each.count) for each in report.findings] == [(small.view, 5)]


def test_reasons_for_unsupported_stay_few_and_keep_their_sum():
    result = OperatorResult()
    for size in range(100):
        result.add(OperatorResult(unsupported={f"{size} is too large": 1}))
    assert (len(result.unsupported), sum(result.unsupported.values())) == (MAX_REASONS + 1, 100)


def test_summary_tells_a_gap_from_an_unsupported_bin(build):
    report = build.report(unused_rules=["rule 3"])
    text = summary_text(report, Path("out"))
    assert "not reached: ScatterND types: bool|mul\n" in text
    assert "unsupported: string" in text
    assert "3 of 4" in text
    assert "matched nothing: rule 3" in text
    assert "4 unsupported: no strings" in coverage_text(report)


@settings(derandomize=True, deadline=None)
@given(
    st.sets(st.tuples(*[st.integers(0, 11)] * 3), min_size=1), st.integers(1, 3), st.integers(1, 9)
)
def test_a_folded_grid_shows_each_bin_once_under_its_labels(keys, axes, width):
    cells = {"|".join(map(str, key[:axes])): Tally(passed=n) for n, key in enumerate(keys)}
    table = CoverageTable(name="t", axes=["a", "b", "c"][:axes], cells=cells)
    shown = [
        ("|".join([name, *column]), tally)
        for grid in grid_of(table).folded(width)
        for name, row in grid.rows.items()
        for column, tally in zip(grid.columns, row, strict=True)
        if tally
    ]
    assert len(shown) == len(cells) and dict(shown) == cells


def test_summary_stays_short_and_prints_no_case_twice(build):
    report = build.report(*(build.finding(f"f{n}") for n in range(100)))
    report.operators |= {f"Op{n}": report.operators["ScatterND"] for n in range(6)}
    text = summary_text(report, Path("out"))
    assert len(text.splitlines()) < 100
    assert text.count("failures/f0 ") == 1
    assert "acme 1.2 does not conform: 100 faults" in text


def test_stack_frames_wait_for_show(build):
    finding = build.finding(stderr="panicked: index -1\n" + "   0: frame\n" * 40 + "aborting")
    short, full = (finding_text(finding, build.run(), Path(), full=full) for full in (False, True))
    assert "  stderr: panicked: index -1\n  stderr: aborting\n" in short
    assert full.count("frame") == 40


def test_a_compiler_error_keeps_its_first_lines(build):
    finding = build.finding(summary="no compile\n\n3 | let x\n  | ^^^\n" + "a note\n" * 40)
    short, full = (finding_text(finding, build.run(), Path(), full=full) for full in (False, True))
    assert "  message: 3 | let x\n  message:   | ^^^\n" in short
    assert (short.count("message: a note"), full.count("message: a note")) == (7, 40)


@pytest.mark.parametrize("executor", ["acme.py:run", "cmd:acme", "tract"])
def test_only_the_author_of_a_python_executor_is_told_how_to_decline(build, executor):
    text = summary_text(build.report(build.finding(kind="error"), executor=executor), Path())
    assert ("protocol.Unsupported" in text) == (executor == "acme.py:run")


def test_an_executor_cannot_steer_the_terminal(build):
    finding = build.finding(summary=build.hostile, stderr=build.hostile + "\udcff")
    report = build.report(finding, name=build.hostile, notes=[build.hostile])
    assert "\x1b" not in summary_text(report, Path("out"))
    assert "\x1b" not in finding_text(finding, report.run, Path("out"), full=True)
    assert Report.model_validate_json(report.model_dump_json()) == report


def test_show(build, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    findings = build.finding("wrap-1", source="fn main"), build.finding("other")
    folder = build.store(build.report(*findings), Path("conformance-report"))
    listing = command("show")[1]
    assert "wrap-1" in listing and "other" in listing and "^^^" not in listing
    for arguments in [["wrap"], [folder / "report.json", "wrap-1"], [folder / "failures/wrap-1"]]:
        text = command("show", *arguments)[1]
        assert text.count("^^^") == 1 and "replay conformance-report/failures/wrap-1" in text
    assert command("show", "wrap", "--source")[1] == "fn main\n"
    with pytest.raises(ValueError, match="no finding 'nope'; it has other, wrap-1"):
        command("show", "nope")


def test_show_needs_no_slow_import():
    code = "import sys, opconform.reports.store, opconform.reports.terminal; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert not {"numpy", "onnx", "jinja2"} & set(modules)


def test_the_ci_jobs_need_nothing_that_a_fork_lacks():
    page = (Path(__file__).parents[2] / "docs/ci.md").read_text(encoding="utf-8")
    contexts = set(re.findall(r"\$\{\{ *!?(\w+)", page))
    assert "matrix" in contexts and not contexts & {"vars", "secrets"}
    assert ": write" not in page
