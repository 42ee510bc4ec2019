"""What a run makes of each kind of fault."""

import shlex
import shutil

import pytest

from opconform.kernels.package import BUILT_IN

SMALL = ("--effort", "default", "-k", "test_matches_reference and not cliffs and not fast_paths")


def only_finding(done):
    assert done.returncode == 1, done.text
    assert len(done.report.findings) == 1, done.text
    return done.report.findings[0]


def cells(finding):
    return {tensor.name: tensor.cells for tensor in finding.view.inputs}


def replay_line(done):
    return shlex.split(next(line for line in done.text.splitlines() if "opconform replay" in line))


def test_a_fault_is_shrunk_explained_and_printed_once(run, opconform):
    dtypes = ("--dtype", "int8,int16,int32")
    done = run("saturates", "ScatterND", *dtypes, *SMALL, "--pedantic")
    finding = only_finding(done)
    assert finding.view.size <= 5  # one element and the two updates that overflow it
    assert sorted(finding.cause["dtype"]) == ["int16", "int8"]
    assert finding.cause["reduction"] == ["add"]
    assert "int32" in finding.passes_on
    assert done.text.count("expected") == 1
    assert "Traceback" not in done.text
    assert opconform(*replay_line(done)[1:], "--pedantic").returncode == 1
    assert opconform("replay", "conformance-report", "--executor", "reference").returncode == 0


def test_one_fault_in_every_cell_is_one_finding(run):
    finding = only_finding(run("drops_negatives", "ScatterND"))
    assert finding.depends.startswith("only with a negative index; any dtype")
    assert cells(finding) == {"data": ["1.0"], "indices": ["-1"], "updates": ["2.0"]}


def test_a_fault_in_many_regions_of_k_is_one_finding(run):
    assert (
        only_finding(run("ignores_k", "Trilu", "--dtype", "int8,float32,bool", *SMALL)).view.size
        <= 5
    )


def test_a_crash_is_shrunk_and_keeps_its_stderr(run):
    done = run("aborts", "ScatterND", "--dtype", "float32")
    finding = only_finding(done)
    assert (finding.kind, finding.view.size) == ("crash", 3)
    assert "index out of bounds" in finding.stderr
    assert done.report.run.complete
    assert done.report.total.passed


def test_a_hang_is_shrunk_and_its_like_are_not_run(run):
    done = run("hangs", "ScatterND", "--dtype", "float32", "--case-timeout", "2", "-k", "add")
    finding = only_finding(done)
    assert finding.kind == "hang"
    assert finding.features["negative_index"] == "yes"
    assert done.report.run.complete


def test_a_large_case_shrinks_to_its_cliff(run):
    finding = only_finding(run("short_rows", "Trilu", "--dtype", "int32", "-k", "cliffs"))
    assert finding.view.inputs[0].shape == [257, 1]
    assert finding.notes == ["size matters: fails with rows = 257, not with 256"]


def test_a_race_is_counted_over_reruns(run):
    contended = ("--effort", "default", "-k", "loses_no_update and add", "--dtype", "int32")
    done = run("races", "ScatterND", *contended)
    finding = only_finding(done)
    assert finding.cause["repeatable"] == ["sometimes"]
    assert any(note.startswith("wrong in ") for note in finding.notes)
    assert "Flaky" not in done.text


def test_a_stale_cache_is_saved_as_a_sequence(run, opconform):
    done = run("stale", "Trilu", "--dtype", "float32")
    finding = only_finding(done)
    assert finding.notes == ["passes alone; needs the 1 case before it"]
    assert finding.view.size <= 10
    assert opconform(*replay_line(done)[1:]).returncode == 1


def test_an_advisory_fails_only_under_pedantic(run):
    options = ("--dtype", "float32", "--effort", "default", "-k", "float32-max and not fast")
    assert run("drops_nan", "ScatterND", *options).returncode == 0
    finding = only_finding(run("drops_nan", "ScatterND", *options, "--pedantic"))
    assert (finding.severity, finding.cause["nan"]) == ("advisory", ["yes"])


def test_a_known_fault_hides_no_other(run, tmp_path):
    (tmp_path / "known.toml").write_text(
        '[[rule]]\nreason = "ticket 7"\nnegative_index = true\n'
        '[[rule]]\nreason = "long gone"\nkind = "crash"\n'
    )
    done = run("two_faults", "ScatterND", "--known", "known.toml")
    by_severity = {finding.severity: finding for finding in done.report.findings}
    assert done.returncode == 1
    assert by_severity["known"].reason == "ticket 7"
    assert by_severity["failed"].features["depth"] == "3"
    assert done.report.run.unused_rules == ["rule 2 (kind=crash)"]


def test_rules_made_from_a_report_excuse_the_next_run(run, opconform, tmp_path):
    assert run("two_faults", "ScatterND").returncode == 1
    (tmp_path / "known.toml").write_text(opconform("known", "conformance-report").stdout)
    for seed in (0, 1):
        done = run("two_faults", "ScatterND", "--known", "known.toml", f"--hypothesis-seed={seed}")
        assert done.returncode == 0, done.text


@pytest.mark.parametrize(
    ("op", "template", "right", "wrong"),
    [
        ("ScatterND", "shared/common.wgsl.jinja", " + select(0u, size, index < 0)", ""),
        ("Trilu", "ai.onnx.Trilu/vec4.wgsl.jinja", "id >= params", "id > params"),
        ("Trilu", "ai.onnx.Trilu/vec4.wgsl.jinja", "params.upper == 1u", "params.upper == 0u"),
    ],
)
def test_a_broken_template_fails_on_a_few_elements(opconform, tmp_path, op, template, right, wrong):
    path = shutil.copytree(BUILT_IN, tmp_path / "mine") / template
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, wrong))
    options = ("--op", op, "--dtype", "float32", "--effort", "quick", "-x")
    done = opconform("run", "--executor-option", "packages=mine", *options)
    assert done.returncode == 1
    assert min(finding.view.size for finding in done.report.findings) <= 8
    assert all("fn main" in finding.source for finding in done.report.findings)
