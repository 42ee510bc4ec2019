"""Options, exit codes, and runs spread over workers and shards."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from opconform.reports.store import read_report

ROOT = Path(__file__).parents[2]
ACME = Path(__file__).with_name("acme.py")
QUICK = ("--op", "Trilu", "--effort", "quick", "-q")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--op", "ScaterND"), "did you mean 'ScatterND'?"),
        (("--dtype", "quaternion"), "one of float32"),
        (("--shard", "3/2"), "1 <= I <= N"),
        (("--executor-option", "adapter"), "is not KEY=VALUE"),
        (("--time-budget", "soon"), "is not a number of seconds"),
        (("--known", "missing.toml"), "missing.toml"),
        (("--executor", "missing.py:run", *QUICK), "missing.py"),
        (("--executor", "missing.py:run", "-n", "2", *QUICK), "missing.py"),
    ],
)
def test_a_usage_error_is_named_once(opconform, words, message):
    done = opconform("run", *words)
    assert done.returncode == 4, done.text
    assert sum(message in line for line in done.text.splitlines()) == 1, done.text
    assert "Traceback" not in done.text


def test_without_an_adapter_the_run_says_what_to_install(opconform, monkeypatch):
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"):
        monkeypatch.setenv(name, os.devnull)
    done = opconform("run", *QUICK)
    assert done.returncode == 4
    assert done.text.count("mesa-vulkan-drivers") == 1


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (("--dtype", "string"), "it lacks them: string"),
        (("--executor", "reference", "--max-opset", "13"), "ONNX has no Trilu"),
    ],
)
def test_a_run_with_nothing_to_draw_does_not_pass(opconform, words, reason):
    done = opconform("run", *words, *QUICK)
    assert (done.returncode, done.report.verdict) == (1, "nothing compared"), done.text
    assert done.text.count(reason) == 1, done.text


def test_an_executor_that_declines_all_data_does_not_conform(acme):
    done = acme("declines_data")
    assert done.report.total.passed, "the empty and the invalid cases"
    assert (done.returncode, done.report.verdict) == (1, "nothing compared")


def test_collecting_starts_no_executor_and_writes_no_report(opconform, tmp_path):
    done = opconform("run", "--executor", "missing.py:run", "--collect-only", *QUICK)
    assert done.returncode == 0, done.text
    assert "conformance/test_search.py::test_search_matches_reference[Trilu]" in done.stdout
    assert not (tmp_path / "conformance-report").exists()


def test_a_keyword_that_matches_nothing_leaves_the_last_report(acme):
    assert acme("right", "-k", "node_tests", dtype="int64").returncode == 0
    done = acme("right", "-k", "no_such_test")
    assert (done.returncode, done.report.verdict) == (5, "conforms")


def test_pytest_on_the_folder_is_the_same_suite(acme, tmp_path):
    """Under xdist, whose workers' messages must stay out of junit.xml."""
    options = [f"--executor={ACME}:copies", "--dtype=float32", "-k", "every_bin", *QUICK]
    command = ["pytest", ROOT / "conformance", *options, "-n1", "--junitxml=junit.xml"]
    done = subprocess.run([*command, "-pno:cacheprovider"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 1, done.stdout
    report, junit = read_report(tmp_path / "conformance-report"), tmp_path / "junit.xml"
    assert report.findings[0].id in ElementTree.parse(junit).find(".//failure").text
    assert ElementTree.parse(junit).find(".//property") is None
    ours = acme("copies", "-k", "every_bin", "--report", "ours", report="ours").report
    assert ours.operators == report.operators


def test_earlier_failures_run_first_and_go_only_in_a_whole_run(opconform, tmp_path):
    def run_with(body, *words):
        (tmp_path / "mine.py").write_text(
            "from opconform.executors.reference import ReferenceExecutor\n"
            "def run(model, feeds):\n"
            f"    return {body}\n"
            "run.limits = {'ops': ['Trilu'], 'dtypes': ['float32']}\n"
        )
        return opconform("run", "--executor", "mine.py:run", "--effort", "quick", "-vx", *words)

    right, wrong = "ReferenceExecutor().run(model, feeds)", "[]"
    (finding,) = run_with(wrong, "--op", "Trilu").report.findings
    bundle = tmp_path / "conformance-report/failures" / finding.id
    assert "test_earlier_failures_are_gone[Trilu] FAILED" in run_with(wrong, "--op", "Trilu").text
    assert run_with(right, "--op", "Trilu").report.kept == [finding.id]
    assert run_with(right).returncode == 0
    assert not bundle.exists()


def test_serial_parallel_and_sharded_runs_judge_the_same_plan(
    acme, opconform, tmp_path, monkeypatch
):
    def judged(name, *runs):
        monkeypatch.setenv("CASE_LOG", str(tmp_path / name))
        for words in runs:
            done = acme("logs", "--hypothesis-seed=5", "-k", "not search", *words, op="Gather")
            assert done.returncode == 0, done.text
        return sorted((tmp_path / name).read_text().splitlines())

    serial = judged("serial", ("--report", "whole"))
    assert judged("parallel", ("-n", "2")) == serial
    shards = [("--shard", f"{n}/2", "--report", f"part{n}") for n in (1, 2)]
    assert judged("shards", *shards) == serial
    merged = opconform("merge", "part1", "part2", "--report", "both", report="both")
    assert merged.returncode == 0, merged.text
    assert merged.report.operators == read_report(tmp_path / "whole").operators


def test_the_suite_runs_outside_the_main_thread(tmp_path):
    words = ["run", "--executor", f"{ACME}:copies", "--dtype", "float32", *QUICK]
    script = (
        "from concurrent.futures import ThreadPoolExecutor; from opconform.conformance import cli; "
        f"raise SystemExit(ThreadPoolExecutor().submit(cli.main, {words}).result())"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 1, done
    assert read_report(tmp_path / "conformance-report").findings


def test_a_socket_worker_in_another_folder_sends_its_bundles_back(acme, tmp_path_factory, tmp_path):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serve = (
            "import socket, execnet.script.socketserver as server; "
            "from execnet.gateway_base import get_execmodel; "
            "server.execmodel = get_execmodel('main_thread_only'); "
            f"server.startserver(socket.socket(fileno={listener.fileno()}))"
        )
        server = subprocess.Popen(
            [sys.executable, "-c", serve], cwd=elsewhere, pass_fds=[listener.fileno()]
        )
        try:
            address = f"socket=127.0.0.1:{listener.getsockname()[1]}"
            done = acme("copies", "--dist", "load", "--tx", address, isolated=True)
        finally:
            server.kill()
            server.wait()
    assert done.returncode == 1, done.text
    for finding in done.report.findings:
        assert (tmp_path / "conformance-report/failures" / finding.id / "model.onnx").exists()
    assert done.report.findings
    assert not list(elsewhere.rglob("model.onnx"))


def test_an_exported_corpus_is_frozen_and_replays(opconform, tmp_path):
    options = ("--op", "ScatterND", "--dtype", "float16", "--largest", "8")
    for folder in ("first", "second"):
        assert opconform("export", folder, *options).returncode == 0
    first, second = (
        {
            path.relative_to(tmp_path / name): path.read_bytes()
            for path in (tmp_path / name).rglob("*.*")
        }
        for name in ("first", "second")
    )
    assert first == second
    index = json.loads(first[Path("index.json")])
    several_answers = "none|mean|special|rough|any-bits"
    assert [name for name in index["left_out"] if not re.search(several_answers, name)] == []
    other_order = f"{ROOT / 'benchmarks/correct.py'}:reversed_order"
    done = opconform("replay", "first", "--executor", other_order)
    assert done.stdout.splitlines()[-1] == f"{len(index['cases']):,} passed"
    assert "is not empty" in opconform("export", "first").stderr


@pytest.mark.parametrize("name", ["reversed_order", "random_order", "updates_first", "wider"])
def test_a_correct_executor_never_fails(opconform, name):
    executor = ("--executor", f"{ROOT / 'benchmarks/correct.py'}:{name}", "--in-process")
    floats = ("--op", "ScatterND", "--dtype", "float32,float16,bfloat16", "-k", "not cliffs")
    done = opconform("run", *executor, *floats, "--pedantic", f"--hypothesis-seed={name}")
    assert done.returncode == 0, done.text
