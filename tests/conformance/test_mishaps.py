"""A run that something cuts short says what it found, and never passes."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

ACME = Path(__file__).with_name("acme.py")
QUICK = ("--op", "Trilu", "--dtype", "float32", "--effort", "quick", "-q")
FEW = ("-k", "test_small and not every_bin")


def test_no_verdict_outlives_an_executor_that_cannot_start(acme, tmp_path):
    assert acme("right", *FEW).report.verdict == "conforms"
    done = acme("missing", isolated=True)
    assert (done.returncode, done.report.verdict) == (4, "incomplete")
    for name in ("summary.md", "index.html"):
        text = (tmp_path / "conformance-report" / name).read_text()
        assert "cannot start" in text and "acme.py:right" not in text


def test_no_verdict_outlives_a_run_that_dies(acme, tmp_path):
    assert acme("right", *FEW).report.verdict == "conforms"
    assert acme("dies").report.verdict == "incomplete"
    assert (tmp_path / "killed").exists()


def test_a_hang_quotes_the_users_timeout(acme):
    done = acme("hangs", "--case-timeout", "1.5", "--time-budget", "30", "-x", *FEW, isolated=True)
    assert {finding.summary for finding in done.report.findings} == {"no answer in 1.5 s"}


def test_a_full_disk_prints_the_findings_and_the_cause(tmp_path):
    done = subprocess.run(
        ["opconform", "run", "--executor", f"{ACME}:copies", *QUICK, *FEW],
        cwd=tmp_path,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # it would be cut short too
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 4, done.stdout + done.stderr
    for part in ("expected [[", "does not conform", "conformance-report", "File too large"):
        assert part in done.stdout, done.stdout
    assert "Traceback" not in done.stdout + done.stderr
    assert "opconform replay" not in done.stdout


def test_ctrl_c_leaves_an_incomplete_report(acme):
    done = acme("interrupts", dtype="float32,int32")
    assert done.returncode == 2
    assert not done.report.run.complete
    assert done.report.findings


PRESS = """
import os, signal
def press():
    try:
        open("pressed", "x").close()
    except FileExistsError:
        return
    os.killpg(0, signal.SIGINT)
"""


@pytest.mark.parametrize(
    "moment",
    [
        "def pytest_xdist_newgateway(): press()",
        "if 'PYTEST_XDIST_WORKER' in os.environ: press()",
        "def pytest_collectstart(): press()",
    ],
    ids=["a worker is born", "a worker imports", "a worker collects"],
)
def test_ctrl_c_early_under_xdist_prints_no_traceback(tmp_path, moment):
    (tmp_path / "keyboard.py").write_text(PRESS + moment)
    environment = {key: value for key, value in os.environ.items() if "XDIST" not in key}
    done = subprocess.run(
        ["opconform", "run", "--executor", "reference", *QUICK, "-n2", "-pkeyboard"],
        cwd=tmp_path,
        env=environment | {"PYTHONPATH": str(tmp_path)},
        # As in a terminal: a group of its own, which does not ignore Ctrl-C.
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        capture_output=True,
        text=True,
    )
    text = done.stdout + done.stderr
    assert done.returncode == 2, text
    assert "Traceback" not in text and "INTERNALERROR" not in text, text


@pytest.mark.parametrize("scheduler", ["load", "loadscope"])
def test_a_worker_that_dies_loses_no_finding(acme, tmp_path, scheduler):
    done = acme("dies", "-n", "1", "--dist", scheduler, *FEW)
    assert (tmp_path / "killed").exists()
    assert done.returncode == 1 and done.report.run.complete, done.text
    assert done.report.findings
