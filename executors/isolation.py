"""The runner's side of a worker process: start it, talk to it, and learn how it ended."""

import fcntl
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import psutil

from .channel import Channel
from .loading import StartError
from .log import take_log
from .protocol import Description, Feeds

# A worker and its children may hold this much, plus a multiple of the largest case so far.
BASE_MEMORY = 4 << 30
MEMORY_PER_CASE_BYTE = 8
START_SECONDS = 120.0
EXIT_SECONDS = 3.0


class WorkerProcess:
    """One worker at a time, under a supervisor that lasts until `close`."""

    def __init__(self, spec: str, options: Mapping[str, str], timeout: float) -> None:
        self._spec = spec
        self._options = dict(options)
        self._timeout = timeout
        self._channel: Channel | None = None
        self._largest_case = 0
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)  # so that writing follows a truncation
        ours, theirs = socket.socketpair()
        with theirs:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-Pu", "-m", f"{__package__}.supervisor", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the runner, which then cleans up
            )
        self._control = Channel(ours)
        self._control.send(sys.path)

    @property
    def running(self) -> bool:
        return self._channel is not None

    def start(self) -> Description:
        seconds = max(self._timeout, START_SECONDS)
        try:
            self._allow_memory(0)
            self._control.send(("start", self._spec, self._options))
            (descriptor,) = socket.recv_fds(self._control.socket, 1, 1)[1]
            os.set_inheritable(descriptor, False)
            self._channel = Channel(socket.socket(fileno=descriptor))
            self._channel.socket.settimeout(seconds)
            greeting = self._channel.receive()
        except TimeoutError:
            raise self._start_error(f"it was not ready after {seconds:g} s") from None
        except (EOFError, ConnectionError, ValueError):
            raise self._start_error(f"its process {self.stop()}") from None
        if isinstance(greeting, StartError):
            self.stop()
            raise StartError(f"{greeting}\n{self.take_log()}".strip())
        return greeting

    def send(
        self, verb: str, model: bytes, feed_sets: Sequence[Feeds], variant: str | None
    ) -> None:
        assert self._channel
        size = len(model) + sum(array.nbytes for feeds in feed_sets for array in feeds.values())
        if size > self._largest_case:
            self._allow_memory(size)
        self._channel.post((verb, model, feed_sets, variant))

    def receive(self, timeout: float) -> Any:
        """Raises TimeoutError for a silent worker, EOFError or ConnectionError for a dead one."""
        assert self._channel
        self._channel.socket.settimeout(timeout)
        return self._channel.receive()

    def stop(self, grace: float = EXIT_SECONDS) -> str:
        """End the worker and all that it started, and say how it ended."""
        if self._channel:
            self._channel.socket.close()
            self._channel = None
        try:
            self._control.send(("stop", grace))
            return self._control.receive()
        except (EOFError, ConnectionError):
            return "lost its supervisor"

    def take_log(self) -> str:
        return take_log(self._log.fileno())

    def close(self) -> None:
        if self._channel:
            self._channel.socket.close()
            self._channel = None
        self._control.socket.close()
        self._supervisor.wait()
        self._log.close()

    def _allow_memory(self, case_bytes: int) -> None:
        self._largest_case = case_bytes
        wanted = BASE_MEMORY + MEMORY_PER_CASE_BYTE * case_bytes
        self._control.send(("limit", min(wanted, psutil.virtual_memory().total * 3 // 4)))

    def _start_error(self, cause: str) -> StartError:
        self.stop(grace=0)
        return StartError(
            f"executor {self._spec!r} cannot start: {cause}\n{self.take_log()}".strip()
        )
