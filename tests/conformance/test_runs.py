"""Options, exit codes, interruption, and runs spread over workers and shards."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
QUICK = ("--op", "Trilu", "--effort", "quick", "-q")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--op", "ScaterND"), "did you mean ScatterND?"),
        (("--dtype", "quaternion"), "known: float32"),
        (("--shard", "3/2"), "1 <= I <= N"),
        (("--executor-option", "adapter"), "is not KEY=VALUE"),
        (("--time-budget", "5"), "goes with --effort deep"),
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


def test_a_run_that_compares_nothing_does_not_pass(opconform):
    done = opconform("run", "--dtype", "string", *QUICK)
    assert (done.returncode, done.report.verdict) == (1, "nothing compared")


def test_ctrl_c_leaves_an_incomplete_report(run):
    done = run("interrupts", "Trilu", "--in-process")
    assert done.returncode == 2
    assert not done.report.run.complete
    assert done.report.findings


def test_earlier_failures_run_first_and_go_only_in_a_whole_run(opconform, tmp_path):
    def run_with(body, *words):
        (tmp_path / "mine.py").write_text(
            "from opconform.executors.protocol import Unsupported\n"
            "from opconform.executors.reference import ReferenceExecutor\n"
            "def run(model, feeds):\n"
            "    if model.graph.name != 'Trilu': raise Unsupported('only Trilu')\n"
            f"    return {body}\n"
        )
        return opconform("run", "--executor", "mine.py:run", "--effort", "quick", "-vx", *words)

    right, wrong = "ReferenceExecutor().run(model, feeds)", "[]"
    (finding,) = run_with(wrong, "--op", "Trilu").report.findings
    bundle = tmp_path / "conformance-report/failures" / finding.id
    assert "test_earlier_failures_are_gone[Trilu] FAILED" in run_with(wrong, "--op", "Trilu").text
    assert run_with(right, "--op", "Trilu").report.kept == [finding.id]
    assert run_with(right).returncode == 0
    assert not bundle.exists()


def test_serial_parallel_and_sharded_runs_judge_the_same_cases(
    run, opconform, tmp_path, monkeypatch
):
    def judged(name, *runs):
        monkeypatch.setenv("CASE_LOG", str(tmp_path / name))
        for words in runs:
            assert run("logs", "Gather", "--hypothesis-seed=5", *words).returncode == 0
        return sorted((tmp_path / name).read_text().split())

    serial = judged("serial", ("--report", "whole"))
    assert judged("parallel", ("-n", "2")) == serial
    assert (
        judged("shards", *(("--shard", f"{n}/2", "--report", f"part{n}") for n in (1, 2))) == serial
    )
    merged = opconform("merge", "part1", "part2", "--report", "both", report="both")
    assert merged.returncode == 0, merged.text
    whole = json.loads((tmp_path / "whole/report.json").read_text())
    assert (
        json.loads((tmp_path / "both/report.json").read_text())["operators"] == whole["operators"]
    )


def test_a_worker_that_dies_loses_no_finding(run, tmp_path):
    done = run("kills_its_worker", "Trilu", "-n", "1", "--in-process")
    assert (tmp_path / "killed").exists()
    assert done.report.run.complete, done.text
    assert done.report.findings


def test_a_socket_worker_in_another_folder_sends_its_bundles_back(run, tmp_path_factory, tmp_path):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serve = (
            "import socket, execnet.script.socketserver as server; "
            "from execnet.gateway_base import get_execmodel; "
            "server.execmodel = get_execmodel('thread'); "
            f"server.startserver(socket.socket(fileno={listener.fileno()}))"
        )
        server = subprocess.Popen(
            [sys.executable, "-c", serve], cwd=elsewhere, pass_fds=[listener.fileno()]
        )
        try:
            address = f"socket=127.0.0.1:{listener.getsockname()[1]}"
            done = run("ignores_k", "Trilu", "--dist", "load", "--tx", address)
        finally:
            server.kill()
            server.wait()
    assert done.returncode == 1, done.text
    for finding in done.report.findings:
        assert (tmp_path / "conformance-report/failures" / finding.id / "model.onnx").exists()
    assert done.report.findings
    assert not list(elsewhere.rglob("model.onnx"))


def test_a_deep_run_with_a_budget_finishes(opconform):
    words = ("--op", "Trilu", "--dtype", "int32", "-k", "not cliffs", "--time-budget", "2")
    done = opconform("run", "--executor", "reference", "--effort", "deep", *words)
    assert done.returncode == 0, done.text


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
    several_answers = "none|special|rough|any-bits"
    assert [name for name in index["left_out"] if not re.search(several_answers, name)] == []
    other_order = f"{ROOT / 'benchmarks/correct.py'}:reversed_order"
    done = opconform("replay", "first", "--executor", other_order)
    assert done.stdout.splitlines()[-1] == f"{len(index['cases']):,} passed"
    assert "is not empty" in opconform("export", "first").stderr


def test_replay_takes_a_test_json_and_runs_no_program_that_a_bundle_names(run, opconform):
    test_json = ROOT / "kernels/packages/ai.onnx.Trilu/test.json"
    assert opconform("replay", test_json).returncode == 0
    run("ignores_k", "Trilu", "-x")
    refused = opconform("replay", "conformance-report")
    assert refused.returncode == 4
    assert "--executor" in refused.stderr


@pytest.mark.parametrize("name", ["reversed_order", "random_order", "updates_first", "wider"])
def test_a_correct_executor_never_fails(opconform, name):
    executor = ("--executor", f"{ROOT / 'benchmarks/correct.py'}:{name}", "--in-process")
    floats = ("--op", "ScatterND", "--dtype", "float32,float16,bfloat16", "-k", "not cliffs")
    done = opconform("run", *executor, *floats, "--pedantic", f"--hypothesis-seed={name}")
    assert done.returncode == 0, done.text
