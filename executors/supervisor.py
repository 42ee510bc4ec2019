"""The process between the runner and its workers, which a launcher starts for it.

It runs no executor code, so it can always watch the worker's memory and clean up when the runner
goes, even by SIGKILL.
"""

import contextlib
import os
import queue
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from .control import hear, tell
from .family import MARK, Family
from .log import take_log
from .processes import adopt_orphans, describe_exit, write_no_core_files

WATCH_SECONDS = 0.025
MAX_LOG_BYTES = 64 << 20
# Names a folder for an executor's temporary files, which a killed one could not remove.
SCRATCH = "OPCONFORM_SCRATCH"
LAUNCHER = Path(__file__).with_name("launcher.py")


class Setup(NamedTuple):
    python: str
    path: list[str]  # for its sys.path; empty to leave that alone
    environment: dict[str, str]
    portable: bool


class Launcher:
    """The supervisor's side of launcher.py."""

    def __init__(self, setup: Setup, mark: str, log: IO[bytes], scratch: Path) -> None:
        self.process = subprocess.Popen(
            [setup.python, LAUNCHER, log.name, "spawn" if setup.portable else "fork"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=setup.environment | {MARK: mark, SCRATCH: str(scratch)},
            text=True,
            errors="replace",
            start_new_session=True,  # so that an executor that signals its group misses us
        )
        self.reports: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        self.helpers: set[psutil.Process] = set()
        _in_background(self._listen)
        tell(self.process.stdin, *setup.path)

    def find_helpers(self, worker: int) -> None:
        """Note what outlasts a worker: the launcher, and what multiprocessing needs beside it."""
        with contextlib.suppress(psutil.Error):
            launcher = psutil.Process(self.process.pid)
            self.helpers = {launcher, *launcher.children(recursive=True)}
            first = psutil.Process(worker)
            self.helpers -= {first, *first.children(recursive=True)}

    def _listen(self) -> None:
        while report := hear(self.process.stdout):
            self.reports.put(report)
        self.reports.put(["gone", self.process.wait()])


class Supervisor:
    def __init__(self, setup: Setup, log: IO[bytes], scratch: Path) -> None:
        self._setup, self._log, self._scratch = setup, log, scratch
        self._mark = secrets.token_hex(8)
        self._launcher: Launcher | None = None
        self._family: Family | None = None
        self._memory_limit = sys.maxsize
        self._fate = ""
        self._orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._abandoned = threading.Event()

    def serve(self) -> None:
        def listen() -> None:
            while order := hear(sys.stdin):
                self._orders.put(order)
            self._abandoned.set()
            self._orders.put(None)

        _in_background(listen)
        try:
            while not self._abandoned.is_set():
                self._watch(0)
                with contextlib.suppress(queue.Empty):
                    self._obey(self._orders.get(timeout=WATCH_SECONDS))
        finally:
            self._dismiss_launcher()

    def _obey(self, order: Any) -> None:
        match order:
            case ["start", spec, port, seconds]:
                tell(sys.stdout, *self._start(spec, port, seconds))
            case ["limit", size]:
                self._memory_limit = size
            case ["stop", grace]:
                self._stop(grace)
                tell(sys.stdout, self._fate, take_log(self._log.fileno()))

    def _start(self, spec: str, port: int, seconds: float) -> list[Any]:
        """Have a worker connect to `port`, and return the address that it comes from, if any."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        try:
            self._scratch.mkdir(exist_ok=True)
            launcher = self._launcher or Launcher(self._setup, self._mark, self._log, self._scratch)
        except OSError as error:
            self._fate = f"could not be started: {error}"
            return []
        self._launcher = launcher
        tell(launcher.process.stdin, spec, port)
        deadline = time.monotonic() + seconds
        self._fate = f"was not ready after {seconds:g} s"
        while time.monotonic() < deadline and not self._abandoned.is_set():
            match self._report(WATCH_SECONDS):
                case ["started", worker, origin]:
                    if not launcher.helpers:
                        launcher.find_helpers(worker)
                    self._family = self._find_family(worker, launcher.helpers)
                    return origin
                case ["gone", code]:
                    self._fate = describe_exit(code)
                    break
        self._dismiss_launcher()
        return []

    def _stop(self, grace: float) -> None:
        """Give the worker `grace` seconds to end by itself."""
        deadline = time.monotonic() + grace
        while self._family and time.monotonic() < deadline and not self._abandoned.is_set():
            self._watch(WATCH_SECONDS)
        if self._family:
            self._kill("stopped answering")

    def _watch(self, seconds: float) -> None:
        if self._family is None:
            return
        match self._report(seconds):
            case ["ended", code]:
                self._family.kill()
                self._family, self._fate = None, describe_exit(code)
            case ["gone", code]:
                self._dismiss_launcher()
                self._fate = describe_exit(code)
            case _ if self._family.holds_over(self._memory_limit):
                self._kill(
                    f"was stopped for using over {self._memory_limit / 2**30:.1f} GiB of memory"
                )
        if os.fstat(self._log.fileno()).st_size > MAX_LOG_BYTES:  # or a loop might fill the disk
            self._log.truncate(0)

    def _kill(self, fate: str) -> None:
        assert self._family
        self._family.kill()
        self._family, self._fate = None, fate
        if self._report(seconds=5)[:1] != ["ended"]:
            self._dismiss_launcher()

    def _report(self, seconds: float) -> list[Any]:
        assert self._launcher
        try:
            return self._launcher.reports.get(timeout=seconds)
        except queue.Empty:
            return []

    def _dismiss_launcher(self) -> None:
        if self._family:
            self._family.kill()
        self._find_family(None, set()).kill()
        self._launcher = self._family = None

    def _find_family(self, worker: int | None, spared: set[psutil.Process]) -> Family:
        return Family(worker, spared, self._mark if self._setup.portable else None)


def _in_background(function: Callable[[], None]) -> None:
    threading.Thread(target=function, daemon=True).start()


def main() -> None:
    if not (order := hear(sys.stdin)):
        return
    setup = Setup(*order)
    if not setup.portable:
        adopt_orphans()
    write_no_core_files()  # shrinking a crash would write hundreds
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with (
        tempfile.TemporaryDirectory(prefix="opconform-", ignore_cleanup_errors=True) as folder,
        Path(folder, "log").open("a+b", buffering=0) as log,
        contextlib.suppress(SystemExit),
    ):
        Supervisor(setup, log, Path(folder, "scratch")).serve()


if __name__ == "__main__":
    main()
    os._exit(0)  # the runner is waiting, and there is nothing to flush
