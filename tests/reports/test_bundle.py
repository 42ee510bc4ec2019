"""A bundle holds its case exactly, and repro.py fails for as long as the fault is there."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from opconform.reference.dtypes import DTYPES
from opconform.reports import bundle as bundles
from opconform.reports.bundle import bundle_files, case_files, find_bundles, read_bundle
from opconform.reports.evidence import Evidence
from opconform.reports.files import FileError, write_atomically
from opconform.reports.store import write_bundle

RUNTIME = """
import os, time
import numpy as np
calls = []
def run(model, feeds):
    calls.append(1)
    data = feeds["data"]
    right = np.array([-128, 0], np.int8)
    {}
"""


@pytest.fixture
def written(build, tmp_path):
    def write(evidence, body="", run=None, **changes):
        timeout = 1 if "sleep" in body else 60
        run = run or build.run(standalone=RUNTIME.format(body), case_timeout=timeout)
        finding = build.finding(evidence=evidence, **changes)
        write_bundle(tmp_path, finding.id, bundle_files(finding, evidence, run))
        return tmp_path / "failures" / finding.id

    return write


def run_script(bundle):
    done = subprocess.run([sys.executable, "repro.py"], cwd=bundle, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def check(bundle):
    """What the script's child does, without the cost of two processes."""
    names = {"__file__": str(bundle / "repro.py")}
    exec((bundle / "repro.py").read_text(), names)
    return names["check"]()


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("return [data]", 1, "at [0] expected -128, got 127"),
        ("return [right]", 0, "did not show"),
        ("return [right[:1]]", 1, "shape (1,)"),
        ("return [right.astype(int)]", 1, "int64, not int8"),
        ("return right", 1, "one array for each output"),
        ("raise KeyError('no kernel')", 1, "no kernel"),
        ("raise NotImplementedError", 0, "declines"),
        ("data[1] = 5; return [right]", 1, "changed its input 'data'"),
        ("pass\nimport not_installed", 2, "Cannot tell"),
    ],
)
def test_repro_judges(build, written, body, status, message):
    result = check(written(build.evidence(), body))
    assert result[0] == status and message in result[1]


@pytest.mark.parametrize(
    ("body", "status"),
    [("os.abort()", 1), ("os._exit(0)", 1), ("time.sleep(99)", 1), ("return [right]", 0)],
)
def test_repro_outlives_the_runtime(build, written, body, status):
    case = build.case(reduction="add")
    bundle = written(Evidence([case], (np.int8([-128, 0]),)), body, kind="crash")
    assert run_script(bundle)[0] == status
    assert "opconform" not in (bundle / "repro.py").read_text()


@pytest.mark.parametrize(("body", "status"), [("return [data]", 1), ("raise IndexError", 0)])
def test_repro_wants_an_invalid_case_refused(build, written, body, status):
    evidence = Evidence([build.case(indices=[[9]])])
    assert check(written(evidence, body, kind="accepted-invalid"))[0] == status


def test_repro_does_not_call_a_fault_gone_that_it_cannot_judge(build, written):
    assert check(written(Evidence([build.case()]), "return [data]", kind="broken-law"))[0] == 2


def test_repro_of_a_crash_goes_on_after_a_refusal(build, written):
    body = "if len(calls) == 9: return [data]\n    raise NotImplementedError"
    assert "run 9 of 20" in check(written(build.evidence(), body, kind="crash"))[1]


def test_repro_repeats_a_race_and_watches_every_judged_element(build, written):
    body = "right[1] = len(calls) == 7; return [right]"
    evidence = build.evidence(repeats=9, judged=np.ones(2, bool))
    assert "run 7 of 9" in check(written(evidence, body))[1]
    assert check(written(replace(evidence, repeats=6), body))[0] == 0


def test_a_sequence_runs_and_reads_in_order(build, written, tmp_path):
    evidence = build.evidence()
    evidence = replace(evidence, cases=[build.case([1, 2]), build.case([3, 4]), *evidence.cases])
    bundle = written(evidence, "return [data if len(calls) == 3 else right]")
    assert check(bundle)[0] == 1
    assert [case.data[0] for case in read_bundle(bundle).cases] == [1, 3, 127]
    assert find_bundles(tmp_path) == [bundle]
    # onnx_test_runner would take any other folder for a data set, and any other model for a test.
    assert [path.name for path in bundle.iterdir() if path.is_dir()] == ["test_data_set_0"]
    assert list(bundle.rglob("*.onnx")) == [bundle / "model.onnx"]


SESSION = """
import numpy as np
def prepare(model):
    earlier = []
    def run(feeds):
        a, c = np.split(feeds["x"].copy(), [1])
        if earlier:
            {}
        earlier.append(c)
        return [a, c]
    return run
"""


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("pass", 0, "did not show"),
        ("c[1] = earlier[0][1]", 1, "at [1] expected 6, got 3"),
        ("a = a[:0]", 1, "shape (0,)"),
        ("earlier[0][:] = c", 1, "changed an earlier output"),
    ],
)
def test_repro_runs_one_session_on_each_set_of_feeds(build, written, body, status, message):
    result = check(written(build.graph_evidence(), run=build.run(standalone=SESSION.format(body))))
    assert result[0] == status and message in result[1]


def test_a_graph_survives_the_bundle_with_its_sets_of_feeds(build, written):
    evidence = build.graph_evidence()
    (case,) = evidence.cases
    folder = written(replace(evidence, cases=[case, case]))
    stored = read_bundle(folder)
    models = [each.model() for each in (*stored.cases, case)]
    for model in models:
        model.graph.ClearField("value_info")  # inference lists an untyped output there too
    assert models[:2] == models[2:] * 2
    np.testing.assert_equal([each.feed_sets for each in stored.cases], [case.feed_sets] * 2)
    np.testing.assert_equal(stored.expected, [(), evidence.expected])
    (folder / "bundle.json").unlink()  # as plain test data, each set is a case
    np.testing.assert_equal(
        read_bundle(folder).expected, [evidence.expected[:2], evidence.expected[2:]]
    )


@pytest.mark.parametrize("name", ["output_00.pb", "ouput_0.pb", "output_1.pb"])
def test_an_output_under_a_wrong_name_is_not_ignored(build, written, name):
    data = written(build.evidence()) / "test_data_set_0"
    (data / "output_0.pb").rename(data / name)
    with pytest.raises(FileError, match=f"{name}: is none of the model's"):
        read_bundle(data.parent)


def test_an_unreadable_folder_is_found_and_named_among_its_siblings(build, tmp_path, monkeypatch):
    names = ["damaged", "gutted", "locked", "whole"]
    build.store(build.report(*map(build.finding, names)), tmp_path)
    (tmp_path / "failures/damaged/model.onnx").write_bytes(b"\xff")
    (tmp_path / "failures/gutted/model.onnx").unlink()

    def locking(function):
        """File modes would not stop root."""

        def locked(path, **keywords):
            if "failures/locked" in str(path):
                raise PermissionError(13, "Permission denied", str(path))
            return function(path, **keywords)

        return locked

    monkeypatch.setattr(os, "scandir", locking(os.scandir))
    monkeypatch.setattr(os, "stat", locking(os.stat))
    *bad, whole = find_bundles(tmp_path)
    assert read_bundle(whole).record.finding.id == "whole"
    for folder, cause in zip(
        bad, ["damaged, or", "no such file", "Permission denied"], strict=True
    ):
        with pytest.raises(FileError, match=f"{folder.name}.*: .*{cause}"):
            read_bundle(folder)


@pytest.mark.parametrize(
    ("first_seen", "now", "status"),
    [
        ([9, -0.0], "[1, -0.0]", 0),  # another order of the sum
        ([9, -0.0], "[9, -0.0]", 1),
        ([9, -0.0], "[np.nan, -0.0]", 1),
        ([0, 0.0], "[0, 0.0]", 1),  # the sign of a zero was the fault
        ([0, 0.0], "[0, -0.0]", 0),
    ],
)
def test_repro_allows_the_floats_that_the_suite_does(build, written, first_seen, now, status):
    case = build.case([1, -0.0], [[0], [0]], [2**24, -(2**24)], "float32", reduction="add")
    evidence = build.evidence(case, first_seen)
    assert check(written(evidence, f"return [np.float32({now})]"))[0] == status


def test_repro_runs_an_executor_through_opconform(build, written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "acme.py").write_text(RUNTIME.format("return [data]"))
    status, output = run_script(written(build.evidence(), run=build.run()))
    assert status == 1 and "got 127" in output


def test_what_an_executor_said_stays_text_in_repro(build, written):
    said = f"{build.hostile}\rraise SystemExit\n# coding: rot13\0"
    run = build.run(name=said, standalone=RUNTIME.format("return [right]"))
    assert check(written(build.evidence(), run=run, summary=said, stderr=said))[0] == 0


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_survives_the_bundle(build, written, dtype):
    values = ["", "é\n"] if dtype == "string" else [0, 1]
    case = build.case(values, [[0]], values[1:], DTYPES[dtype])
    evidence = build.evidence(case, values)
    case = case.replace(constants=frozenset({"indices"}))
    bundle = written(replace(evidence, cases=[case]), "return [data]", variant="rows")
    stored = read_bundle(bundle)
    assert stored.cases[0].model() == case.model()
    assert stored.expected[0][0].tolist() == evidence.expected[0].tolist()
    assert (stored.record.finding.variant, stored.record.run.executor) == ("rows", "acme.py:run")
    assert check(bundle)[0] == 1
    assert check(written(evidence, "return [data[[1, 1]]]"))[0] == 0


def test_plain_test_data_may_have_several_sets(build, tmp_path):
    for number in (0, 2, 10):
        for name, content in case_files(build.case([number, 0]), ()).items():
            write_atomically(tmp_path / name.replace("set_0", f"set_{number}"), content)
    stored = read_bundle(tmp_path)
    assert [case.data[0] for case in stored.cases] == [0, 2, 10]
    assert (stored.expected, stored.record) == ([()] * 3, None)


def test_external_data_is_not_followed(build, written):
    path = written(build.evidence()) / "test_data_set_0/input_0.pb"
    tensor = onnx.load_tensor(path)
    onnx.external_data_helper.set_external_data(tensor, "got.pb")
    path.write_bytes(tensor.SerializeToString())
    with pytest.raises(FileError, match=r"input_0\.pb: .*external data"):
        read_bundle(path.parent.parent)


def test_a_case_too_large_for_onnx_files_still_gets_its_readme(build, written, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_FILE_BYTES", 1)
    bundle = written(build.evidence())
    assert "past the 2 GiB" in (bundle / "README.md").read_text()
    assert check(bundle)[0] == 2


def test_readme_has_what_a_bug_report_needs(build, written):
    run = build.run(device="Acme GPU", versions={"onnx": "1.24"})
    readme = (written(build.evidence(), run=run, rule="Integers wrap.") / "README.md").read_text()
    for part in ("acme 1.2", "Acme GPU", "| onnx | 1.24 |", "Integers wrap.", "[-128, 0]", "^^^"):
        assert part in readme
