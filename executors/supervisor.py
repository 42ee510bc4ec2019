"""The process between the runner and its workers.

It imports onnx once and forks each worker, which makes a restart cheap. It runs no executor code,
so it can always watch the worker's memory and clean up when the runner goes, even by SIGKILL.
"""

import contextlib
import ctypes
import os
import resource
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Mapping
from typing import NoReturn

import psutil

from .channel import Channel
from .command import describe_exit
from .worker import serve

WATCH_SECONDS = 0.025
# Finding descendants reads the whole process table, so it is done less often.
CENSUS_SECONDS = 0.5
MAX_LOG_BYTES = 64 << 20
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


class Supervisor:
    def __init__(self, control: Channel) -> None:
        self._control = control
        self._worker: int | None = None
        self._family: list[psutil.Process] = []
        self._next_census = 0.0
        self._memory_limit = sys.maxsize
        self._fate = ""

    def serve(self) -> None:
        try:
            while True:
                while not select.select([self._control.socket], [], [], WATCH_SECONDS)[0]:
                    self._watch()
                match self._control.receive():
                    case ("start", spec, options):
                        self._start(spec, options)
                    case ("limit", size):
                        self._memory_limit = size
                    case ("stop", grace):
                        self._control.send(self._stop(grace))
        except (EOFError, ConnectionError):
            pass
        finally:
            self._kill("")

    def _start(self, spec: str, options: Mapping[str, str]) -> None:
        runner_end, worker_end = socket.socketpair()
        self._worker = os.fork()
        if self._worker == 0:
            runner_end.close()
            self._control.socket.close()
            _become_worker(Channel(worker_end), spec, options)
        self._family = [psutil.Process(self._worker)]
        self._next_census = time.monotonic() + CENSUS_SECONDS
        with runner_end, worker_end:
            socket.send_fds(self._control.socket, [b"w"], [runner_end.fileno()])

    def _stop(self, grace: float) -> str:
        """Give the worker `grace` seconds to end by itself, and say how it ended."""
        deadline = time.monotonic() + grace
        while self._worker and time.monotonic() < deadline:
            time.sleep(0.001)
            self._watch()
        self._kill("stopped answering")
        return self._fate

    def _watch(self) -> None:
        if self._worker is None:
            return
        pid, status = os.waitpid(self._worker, os.WNOHANG)
        if pid:
            self._kill(describe_exit(os.waitstatus_to_exitcode(status)))
        elif self._memory() > self._memory_limit:
            self._kill(f"was stopped for using over {self._memory_limit / 2**30:.1f} GiB of memory")
        if os.fstat(2).st_size > MAX_LOG_BYTES:  # a loop that prints must not fill the disk
            os.ftruncate(2, 0)

    def _memory(self) -> int:
        if time.monotonic() > self._next_census:
            self._family = psutil.Process().children(recursive=True)
            self._next_census = time.monotonic() + CENSUS_SECONDS
        total = 0
        for process in self._family:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _kill(self, fate: str) -> None:
        """End the worker and everything that it started."""
        if self._worker is None:
            return
        family = psutil.Process().children(recursive=True)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._worker, signal.SIGKILL)
        while family:
            for process in family:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            with contextlib.suppress(ChildProcessError):
                os.wait()
            family = psutil.Process().children(recursive=True)
        self._worker, self._fate = None, fate


def _become_worker(channel: Channel, spec: str, options: Mapping[str, str]) -> NoReturn:
    code = 0
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        serve(channel, spec, options)
    except BaseException:
        traceback.print_exc()
        code = 1
    finally:
        os._exit(code)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def main() -> None:
    # Orphans, such as a browser that left the worker's process group, become our children.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    # Shrinking a crash would otherwise write hundreds of core files.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    end = socket.socket(fileno=int(sys.argv[1]))
    end.set_inheritable(False)
    control = Channel(end)
    sys.path[:] = control.receive()
    Supervisor(control).serve()


if __name__ == "__main__":
    main()
    os._exit(0)  # the runner is waiting, and there is nothing to flush
