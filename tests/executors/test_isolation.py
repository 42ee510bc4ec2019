import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from opconform.executors import isolation
from opconform.executors.runner import StartError, open_runner

MISBEHAVES = """
def hoard():
    held = [np.ones(1 << 20) for _ in range(100)]
    time.sleep(600)

def hang():
    open(os.path.join(os.path.dirname(__file__), "hanging"), "w").close()
    time.sleep(600)

FAULTS = {
    3: lambda: os.kill(os.getpid(), signal.SIGSEGV),
    4: os.abort,
    5: lambda: os._exit(0),
    6: hoard,
    7: hang,
}

class Mine(Executor):
    def variants(self, model, feeds): return ["good", "bad", "last"]
    def run(self, model, feeds): return [feeds["input"]]
    def run_variant(self, model, feeds, variant):
        size = len(feeds["input"])
        if variant == "bad":
            os.write(1, b"noise\\n")
            print("size", size, file=sys.stderr)
            FAULTS.get(size, int)()
        return self.run(model, feeds)
"""

# Leaves a grandchild in a session of its own, as a browser does, and then hangs.
SPAWNS = """
def run(model, feeds, ready):
    subprocess.run(["sh", "-c", f"sleep 600 & echo $! {os.getpid()} {os.getppid()} > {ready}.tmp"],
                   start_new_session=True)
    os.rename(f"{ready}.tmp", ready)
    time.sleep(600)
"""
PARENT = """
import sys
from opconform.executors import isolation
from opconform.executors.runner import open_runner
isolation.PORTABLE = sys.argv[3] == "True"
with open_runner(sys.argv[1], {"ready": sys.argv[2]}, timeout=600) as runner:
    runner.run(b"", {})
"""


SHARES = """
def run(model, feeds, each):
    held = np.ones(100 << 20, np.uint8)
    done, tell = os.pipe()
    for _ in range(6):
        if os.fork() == 0:
            if each == "its own":
                held += 1
            os.write(tell, b"x")
            time.sleep(600)
        os.read(done, 1)
    time.sleep(600 if each == "its own" else 1.5)
    return [feeds["input"]]
"""


@pytest.fixture(params=sorted({isolation.PORTABLE, True}), ids=lambda p: "spawn" if p else "fork")
def portable(request, monkeypatch):
    """Start workers as Linux does, and as macOS and Windows do."""
    monkeypatch.setattr(isolation, "PORTABLE", request.param)
    return request.param


def await_hang(folder):
    """Every earlier answer has then been sent, so no timeout can cut one off."""
    deadline = time.monotonic() + 120
    while not (folder / "hanging").exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_only_linux_forks_a_worker(write, trilu, portable):
    spec = write("""
        import psutil
        def run(model, feeds):
            me = psutil.Process()
            return [np.array(me.cmdline() == me.parent().cmdline())]
    """)
    with open_runner(spec, {}) as runner:
        assert runner.run(*trilu())[0].output == (not portable)


@pytest.mark.parametrize(("each", "status"), [("a share", "ok"), ("its own", "crash")])
def test_memory_that_children_share_counts_once(write, trilu, monkeypatch, each, status):
    monkeypatch.setattr(isolation, "BASE_MEMORY", 500 << 20)
    with open_runner(write(SHARES), {"each": each}) as runner:
        assert runner.run(*trilu())[0].status == status


def test_an_executor_that_kills_its_whole_group_fails_one_case(write, trilu):
    spec = write("def run(m, f): return [f['input']] if len(f['input']) == 2 else os.killpg(0, 9)")
    with open_runner(spec, {}) as runner:
        assert runner.run(*trilu(3))[0].message == "the process was killed by SIGKILL"
        assert runner.run(*trilu(2))[0].status == "ok"


def test_a_crash_fails_one_case_and_keeps_its_stderr(write, trilu, monkeypatch, portable):
    monkeypatch.setattr(isolation, "BASE_MEMORY", 400 << 20)
    causes = {3: "SIGSEGV", 4: "SIGABRT", 5: "exited with code 0", 6: "0.4 GiB of memory"}
    with open_runner(write(MISBEHAVES, "Mine"), {}) as runner:
        for size, cause in causes.items():
            good, bad = runner.run(*trilu(size))
            assert (good.status, bad.status, bad.variant) == ("ok", "crash", "bad")
            assert cause in bad.message
            assert bad.stderr == f"noise\nsize {size}\n"
            assert [reply.status for reply in runner.run(*trilu())] == ["ok"] * 3


def test_a_hang_is_cut_off_but_an_answer_may_wait(write, trilu, tmp_path):
    with open_runner(write(MISBEHAVES, "Mine"), {}, timeout=0.1) as runner:
        for model, feeds in (trilu(2), trilu(7)):
            runner.submit(model, [feeds])
        await_hang(tmp_path)
        time.sleep(0.2)  # past the timeout
        assert [reply.status for reply in runner.receive()] == ["ok"] * 3
        reply = runner.receive()[-1]
        assert (reply.status, reply.variant, reply.message) == ("hang", "bad", "no answer in 0.1 s")


def test_an_answer_that_nobody_took_is_not_given_to_the_next_case(write, trilu):
    with open_runner(write(MISBEHAVES, "Mine"), {}) as runner:
        model, feeds = trilu(1)
        runner.submit(model, [feeds])
        assert runner.run(*trilu(2))[0].output.shape == (2, 2)


def test_queued_cases_keep_their_order_and_stderr_across_crashes_and_hangs(write, trilu, tmp_path):
    endings = {2: "ok", 900: "ok", 3: "crash", 800: "ok", 7: "hang", 5: "crash", 1: "ok"}
    with open_runner(write(MISBEHAVES, "Mine"), {}) as runner:
        for size, status in endings.items():
            model, feeds = trilu(size)
            runner.submit(model, [feeds], timeout=0.1 if status == "hang" else None)
        for size, status in endings.items():
            if status == "hang":
                await_hang(tmp_path)
            replies = runner.receive()
            assert replies[0].output.shape == (size, size)
            assert (replies[-1].status, replies[-1].stderr) == (status, f"noise\nsize {size}\n")


def test_each_worker_finds_its_scratch_folder_empty(write, trilu):
    spec = write("""
        def run(model, feeds):
            os.chdir(os.environ["OPCONFORM_SCRATCH"])
            print(os.listdir())
            os.mkdir("left")
            os.abort()
    """)
    with open_runner(spec, {}) as runner:
        assert [runner.run(*trilu())[0].stderr for _ in range(2)] == ["[]\n", "[]\n"]


def test_a_crash_on_import_stops_the_run_with_its_output(write):
    with pytest.raises(StartError, match=r"killed by SIGABRT\nno licence"):
        open_runner(write("print('no licence'); os.abort()"), {})


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_run(write, tmp_path, how, portable):
    ready = tmp_path / "ready"
    command = [sys.executable, "-P", "-c", PARENT, write(SPAWNS), ready, str(portable)]
    with subprocess.Popen(
        command,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        while not ready.exists():
            assert parent.poll() is None
            time.sleep(0.02)
        family = [psutil.Process(int(pid)) for pid in ready.read_text().split()]
        os.killpg(parent.pid, how)
    deadline = time.monotonic() + 30
    while any(map(is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(map(is_alive, family))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


WITHOUT_POSIX = """
import importlib, os, pkgutil, signal, socket, sys
import hypothesis, numpy, onnx, psutil, pydantic, pytest, wgpu, xdist.plugin  # each has its own way
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
del os.fork, os.killpg, os.pread, os.setpgid, signal.SIGKILL, signal.SIGALRM, socket.AF_UNIX
for name in ("conformance", "executors", "kernels", "reference", "reports"):
    package = importlib.import_module(f"opconform.{name}")
    for module in pkgutil.walk_packages(package.__path__, f"opconform.{name}."):
        if ".runtimes." not in module.name and not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


def test_everything_imports_without_what_windows_lacks():
    subprocess.run([sys.executable, "-P", "-c", WITHOUT_POSIX], check=True)
