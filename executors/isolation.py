"""The runner's side of a worker process: start it, talk to it, and learn how it ended."""

import os
import shutil
import site
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from . import messages
from .channel import Channel
from .control import hear, tell
from .loading import StartError
from .protocol import Description
from .replies import Request
from .wire import Message, Violation

# A worker and its children may hold this much, plus a multiple of the largest case so far.
BASE_MEMORY = 4 << 30
MEMORY_PER_CASE_BYTE = 8
START_SECONDS = 120.0
EXIT_SECONDS = 3.0
# Whether to do without what only Linux allows: forking workers, and adopting their orphans.
PORTABLE = sys.platform != "linux"


class Ending(NamedTuple):
    fate: str  # such as "was killed by SIGSEGV"
    log: str  # what it printed after its last answer


class WorkerProcess:
    """One worker at a time, under a supervisor that lasts until `close`."""

    def __init__(
        self, spec: str, options: Mapping[str, str], timeout: float, python: str | None
    ) -> None:
        self._spec = spec
        self._options = dict(options)
        self._start_seconds = max(timeout, START_SECONDS)
        self._channel: Channel | None = None
        self._largest_case = 0
        self._machine_memory = psutil.virtual_memory().total
        program = shutil.which(str(Path(python).expanduser())) if python else sys.executable
        if not program:
            raise StartError(
                f"executor {spec!r} cannot start: there is no program {python}; "
                "name an interpreter, such as venv/bin/python"
            )
        self._supervisor = subprocess.Popen(
            [sys.executable, "-Pm", f"{__package__}.supervisor"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
            # Ctrl-C is for the runner, which then cleans up.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        if python:
            self._order(program, [], _foreign_environment(), PORTABLE)
        else:
            self._order(program, list(map(str, sys.path)), dict(os.environ), PORTABLE)

    @property
    def running(self) -> bool:
        return self._channel is not None

    def start(self) -> Description:
        self._allow_memory(0)
        try:
            self._channel = Channel(self._connect())
            self._channel.send(messages.hello(self._options))
            return messages.read_greeting(self._channel.receive(self._start_seconds))[1]
        except TimeoutError:
            log = self.stop(grace=0).log
            cause = f"it was not ready after {self._start_seconds:g} s"
        except (EOFError, Violation):
            fate, log = self.stop()
            cause = f"its process {fate}"
        except ValueError as refusal:
            raise StartError(f"{refusal}\n{self.stop().log}".strip()) from None
        raise StartError(f"executor {self._spec!r} cannot start: {cause}\n{log}".strip())

    def send(self, request: Request) -> None:
        assert self._channel
        arrays = (array for feeds in request.feed_sets for array in feeds.values())
        size = len(request.model) + sum(array.nbytes for array in arrays)
        if size > self._largest_case:
            self._allow_memory(size)
        self._channel.send(messages.request_message(request))

    def receive(self, timeout: float) -> Message:
        """Raises TimeoutError for a silent worker, and EOFError for one that has ended."""
        assert self._channel
        return self._channel.receive(timeout)

    def stop(self, grace: float = EXIT_SECONDS) -> Ending:
        """End the worker and all that it started."""
        self._hang_up()
        self._order("stop", grace)
        return Ending(*hear(self._supervisor.stdout) or ("lost its supervisor", ""))

    def close(self) -> None:
        self._hang_up()
        self._supervisor.communicate()

    def _connect(self) -> socket.socket:
        """A socket, since no other kind of connection can be polled on every system."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(self._start_seconds)
            self._order("start", self._spec, listener.getsockname()[1], self._start_seconds)
            origin = hear(self._supervisor.stdout)
            if not origin:
                raise EOFError
            while True:
                connection, address = listener.accept()
                if list(address) == origin:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    return connection
                connection.close()

    def _hang_up(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None

    def _allow_memory(self, case_bytes: int) -> None:
        self._largest_case = case_bytes
        wanted = BASE_MEMORY + MEMORY_PER_CASE_BYTE * case_bytes
        self._order("limit", min(wanted, self._machine_memory * 3 // 4))

    def _order(self, *order: Any) -> None:
        tell(self._supervisor.stdin, *order)


def _foreign_environment() -> dict[str, str]:
    """Our environment, less what would lead another Python to our libraries."""
    environment = dict(os.environ)
    environment.pop("PYTHONHOME", None)
    ours = {Path(folder).resolve() for folder in site.getsitepackages()}
    folders = environment.pop("PYTHONPATH", "").split(os.pathsep)
    if kept := [folder for folder in folders if folder and Path(folder).resolve() not in ours]:
        environment["PYTHONPATH"] = os.pathsep.join(kept)
    return environment
