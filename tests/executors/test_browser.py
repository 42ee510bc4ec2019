"""The host that the browser executors share."""

import os
import select
import shlex
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from opconform.executors.runner import open_runner
from opconform.executors.runtimes.chromium import Chromium, find_packages
from opconform.executors.runtimes.onnxruntime_web import DTYPES

SCRIPT = """
function echo(...args) { return args; }
function elements({data}) { return Array.from(data, String); }
function refuse() { console.error("looked wrong"); throw new TypeError("no such thing"); }
function load(url) { return fetch(url, {mode: "no-cors"}).then((response) => response.text()); }
function giveUp() { breakDown("out of luck"); return new Promise(() => {}); }
function throwLater() { return new Promise(() => setTimeout(() => { throw new Error("late"); })); }
function trap() { throw new WebAssembly.RuntimeError("unreachable"); }
function hangLater() { setTimeout(() => { for (;;); }); }
"""
NUMBERS = st.sampled_from([dtype for dtype in DTYPES if dtype != "string"])
SHAPES = array_shapes(min_dims=0, min_side=0)
TENSORS = arrays(NUMBERS, SHAPES) | arrays(object, SHAPES, elements=st.text())


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    file = tmp_path_factory.mktemp("files") / "given.js"
    file.write_text("// given")
    with closing(Chromium(SCRIPT, [file])) as browser:
        yield browser


@given(st.lists(TENSORS, max_size=4), st.text())
def test_arrays_cross_bit_for_bit(browser, tensors, text):
    sent = [tensor.T for tensor in tensors]
    received, received_text = browser.call("echo", sent, text)
    assert received_text == text
    for before, after in zip(sent, received, strict=True):
        assert (after.dtype, after.shape) == (before.dtype, before.shape)
        if before.dtype.hasobject:
            assert after.tolist() == before.tolist()
        else:
            assert after.tobytes() == before.tobytes()


def test_a_script_sees_typed_elements(browser):
    assert browser.call("elements", np.array([-(2**63), 1])) == [str(-(2**63)), "1"]
    assert browser.call("elements", np.arange(4, dtype=np.int8)[::-2]) == ["3", "1"]


def test_64_mib_cross(browser):
    large = np.arange(16 << 20, dtype=np.uint32)
    assert np.array_equal(browser.call("echo", large)[0], large)


def test_an_exception_is_one_calls_own(browser, capsys):
    with pytest.raises(RuntimeError, match=r"^no such thing$"):
        browser.call("refuse")
    assert capsys.readouterr().err == "looked wrong\n"
    assert browser.call("echo", 1) == [1]


def test_the_page_reaches_only_its_own_files(browser):
    assert browser.call("load", "given.js") == "// given"
    with socket.create_server(("127.0.0.1", 0)) as other:
        with pytest.raises(RuntimeError, match="Failed to fetch"):
            browser.call("load", f"http://127.0.0.1:{other.getsockname()[1]}/")
        assert select.select([other], [], [], 0)[0] == []


def test_the_server_answers_only_under_its_secret_folder(browser):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(browser.address).status == 200
    for path in ("/page.html", "/calls"):
        with pytest.raises(urllib.error.HTTPError, match="404"):
            direct.open(browser.address.rsplit("/", 2)[0] + path)


@pytest.mark.parametrize(
    ("function", "cause"),
    [("giveUp", "out of luck"), ("throwLater", "late"), ("trap", "unreachable")],
)
def test_a_script_that_cannot_go_on_is_lost(function, cause):
    with closing(Chromium(SCRIPT)) as browser:
        with pytest.raises(ConnectionError, match=cause):
            browser.call(function)
        with pytest.raises(ConnectionError):
            browser.call("echo")


def test_a_killed_page_is_lost():
    with closing(Chromium(SCRIPT)) as browser:
        for child in psutil.Process(browser.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # some of its helpers come and go
                if "--type=renderer" in " ".join(child.cmdline()):
                    child.kill()
                    while child.status() != psutil.STATUS_ZOMBIE:  # or it might still answer
                        time.sleep(0.01)
        with pytest.raises(ConnectionError, match="crashed"):
            browser.call("echo")


def test_the_browser_and_its_files_end_with_python_though_its_script_hangs(tmp_path):
    program = f"""
import os
from opconform.executors.runtimes.chromium import Chromium
browser = Chromium({SCRIPT!r})
browser.call("hangLater")
os._exit(0)
"""
    # The browser and its sweeper hold stderr too, so reading it to its end waits for both.
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", program]
    subprocess.run(command, env=environment, stderr=subprocess.PIPE, check=True, timeout=120)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("user", [0, 1000])
def test_only_root_goes_without_the_sandbox(user, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    program = tmp_path / "my browser"
    program.write_text('#!/bin/sh\necho "$@" > "$0.txt"; exit 3')
    program.chmod(0o755)
    with pytest.raises(OSError, match="exited with status 3"):
        Chromium("", command=shlex.join([str(program), "--mine"]))
    flags = program.with_suffix(".txt").read_text().split()
    assert "--mine" in flags
    assert ("--no-sandbox" in flags) == (user == 0)


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="npm install one two"):
        find_packages(["one", "two"], str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="apt-get install chromium"):
        Chromium("")


def test_a_killed_worker_leaves_no_file_behind(write, trilu, tmp_path, monkeypatch):
    temporary = tmp_path / ("long" * 30)  # too long for a socket
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    source = """
        from opconform.executors.runtimes.chromium import Chromium

        def run(model, feeds):
            Chromium("")
            os.kill(os.getpid(), signal.SIGKILL)
    """
    with open_runner(write(source), {}) as runner:
        assert runner.run(*trilu())[0].message == "the process was killed by SIGKILL"
    assert list(temporary.iterdir()) == []
