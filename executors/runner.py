"""Send cases to an executor and get replies, whatever the executor does."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Self

from .isolation import WorkerProcess
from .loading import StartError, load_executor
from .protocol import Description, Executor, Feeds
from .replies import Reply, Step, answer
from .worker import source_of

__all__ = ["Reply", "Runner", "StartError", "open_runner"]


class Runner(ABC):
    """An executor that takes one case at a time. After a crash the next case gets a fresh one."""

    description: Description

    @abstractmethod
    def submit(self, model: bytes, feeds: Feeds, variant: str | None = None) -> None:
        """Send a case for every variant, or for one, without waiting for the answer."""

    @abstractmethod
    def receive(self) -> list[Reply]:
        """Wait for a reply from each variant, up to the first crash, hang or changed input.

        Replies whose outputs have the same bytes share one array.
        """

    @abstractmethod
    def source(self, model: bytes, feeds: Feeds, variant: str) -> str:
        """Return the code that a variant runs for a case, or "" if the executor gives none."""

    @abstractmethod
    def set_timeout(self, seconds: float) -> None:
        """Change how long each variant may take, from the next case on."""

    @abstractmethod
    def restart(self) -> None:
        """Give the next case an executor with no state."""

    @abstractmethod
    def close(self) -> None: ...

    def run(self, model: bytes, feeds: Feeds, variant: str | None = None) -> list[Reply]:
        self.submit(model, feeds, variant)
        return self.receive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_runner(
    spec: str, options: Mapping[str, str], *, timeout: float = 60, in_process: bool = False
) -> Runner:
    """Start an executor, or raise `StartError`. Each variant gets `timeout` seconds for a case."""
    return _InProcess(spec, options) if in_process else _Isolated(spec, options, timeout)


def _add(replies: list[Reply], step: Step) -> None:
    if step.reply and step.same_as is not None:
        replies.append(step.reply._replace(output=replies[step.same_as].output))
    elif step.reply:
        replies.append(step.reply)


class _Isolated(Runner):
    def __init__(self, spec: str, options: Mapping[str, str], timeout: float) -> None:
        self._timeout = timeout
        self._busy = False
        self._variant: str | None = None
        self._worker = WorkerProcess(spec, options, timeout)
        try:
            self.description = self._worker.start()
        except BaseException:
            self._worker.close()
            raise

    def submit(self, model: bytes, feeds: Feeds, variant: str | None = None) -> None:
        self._send("run", model, feeds, variant)
        self._variant = variant

    def receive(self) -> list[Reply]:
        replies: list[Reply] = []
        running = self._variant or ""
        try:
            while running is not None:
                step = self._worker.receive()
                _add(replies, step)
                running = step.upcoming
            if replies[-1].status == "crash":
                self._worker.stop()
        except TimeoutError:
            self._worker.stop(grace=0)
            replies.append(
                Reply("hang", running or "", message=f"no answer in {self._timeout:g} s")
            )
        except (EOFError, ConnectionError):
            replies.append(
                Reply("crash", running or "", message=f"the process {self._worker.stop()}")
            )
        self._busy = False
        log = self._worker.take_log()
        return [reply._replace(stderr=log) for reply in replies] if log else replies

    def source(self, model: bytes, feeds: Feeds, variant: str) -> str:
        self._send("source", model, feeds, variant)
        try:
            source = self._worker.receive()
        except (EOFError, ConnectionError, TimeoutError):
            return ""  # still busy, so the next case replaces this worker
        self._busy = False
        return source

    def set_timeout(self, seconds: float) -> None:
        if seconds != self._timeout:
            self._timeout = seconds
            self._worker.set_timeout(seconds)

    def restart(self) -> None:
        if self._busy:
            self._worker.stop(grace=0)
        elif self._worker.running:
            self._worker.stop()
        self._busy = False

    def close(self) -> None:
        try:
            if self._worker.running and not self._busy:
                self._worker.stop()
        finally:
            self._worker.close()

    def _send(self, verb: str, model: bytes, feeds: Feeds, variant: str | None) -> None:
        if self._busy:  # an answer that nobody took must not pass for this case's
            self.restart()
        self._busy = True
        if not self._worker.running:
            self._worker.start()
        self._worker.send(verb, model, feeds, variant)


class _InProcess(Runner):
    """For debuggers. Nothing here survives a real crash or ends a hang."""

    def __init__(self, spec: str, options: Mapping[str, str]) -> None:
        self._spec, self._options = spec, options
        self._steps: Iterator[Step] = iter(())
        self._executor: Executor | None
        self._executor, self.description = load_executor(spec, options)

    def submit(self, model: bytes, feeds: Feeds, variant: str | None = None) -> None:
        copies = {name: array.copy() for name, array in feeds.items()}
        self._steps = answer(self._started(), model, copies, variant)

    def receive(self) -> list[Reply]:
        replies: list[Reply] = []
        for step in self._steps:
            if step.reply and step.reply.output is not None:  # the executor may reuse its memory
                step = step._replace(reply=step.reply._replace(output=step.reply.output.copy()))
            _add(replies, step)
        if replies[-1].status == "crash":
            self.restart()
        return replies

    def source(self, model: bytes, feeds: Feeds, variant: str) -> str:
        return source_of(self._started(), model, feeds, variant)

    def set_timeout(self, seconds: float) -> None:
        pass

    def restart(self) -> None:
        self.close()

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            with contextlib.suppress(Exception):  # a broken executor may fail to close, too
                executor.close()

    def _started(self) -> Executor:
        if self._executor is None:
            self._executor, _ = load_executor(self._spec, self._options)
        return self._executor
