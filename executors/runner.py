"""Send cases to an executor and get replies, whatever the executor does."""

import contextlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from .isolation import WorkerProcess
from .loading import StartError, load_executor
from .protocol import Description, Executor, Feeds
from .replies import Reply, Step, answer
from .worker import source_of

__all__ = ["Reply", "Runner", "StartError", "open_runner"]


class _Request(NamedTuple):
    verb: str
    model: bytes
    feed_sets: Sequence[Feeds]
    variant: str | None
    timeout: float = 0


class Runner(ABC):
    """An executor with a queue of cases. After a crash the next case gets a fresh one."""

    description: Description
    _queue: deque[_Request]

    @abstractmethod
    def submit(
        self,
        model: bytes,
        feed_sets: Sequence[Feeds],
        variant: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """Queue a case: one session, run on each set of feeds, for every variant or for one.

        Each variant may take `timeout` seconds, not counting the wait in the queue. The feeds
        must stay as they are until the case is received.
        """

    @abstractmethod
    def receive(self) -> list[Reply]:
        """Answer the oldest case, for each variant up to the first crash, hang or changed input.

        Replies whose outputs have the same bytes share one tuple.
        """

    @abstractmethod
    def source(self, model: bytes, feeds: Feeds, variant: str) -> str:
        """Return the code that a variant runs for a case, or "". Like `run`, it drops the queue."""

    @abstractmethod
    def restart(self) -> None:
        """Drop the queue, and give the next case an executor with no state."""

    @abstractmethod
    def close(self) -> None: ...

    def run(self, model: bytes, feeds: Feeds, variant: str | None = None) -> list[Reply]:
        """Answer one case. Any that are still queued are dropped, by a restart."""
        if self._queue:
            self.restart()
        self.submit(model, [feeds], variant)
        return self.receive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_runner(
    spec: str,
    options: Mapping[str, str],
    *,
    timeout: float = 60,
    in_process: bool = False,
    python: str | None = None,
) -> Runner:
    """Start an executor, or raise `StartError`. Each variant gets `timeout` seconds for a case."""
    if python:
        raise StartError("an executor cannot run in another Python yet")
    return _InProcess(spec, options) if in_process else _Isolated(spec, options, timeout)


def _add(replies: list[Reply], step: Step) -> None:
    if step.reply and step.same_as is not None:
        replies.append(step.reply._replace(outputs=replies[step.same_as].outputs))
    elif step.reply:
        replies.append(step.reply)


class _Isolated(Runner):
    def __init__(self, spec: str, options: Mapping[str, str], timeout: float) -> None:
        self._timeout = timeout
        self._queue = deque()
        self._worker = WorkerProcess(spec, options, timeout)
        try:
            self.description = self._worker.start()
        except BaseException:
            self._worker.close()
            raise

    def submit(
        self,
        model: bytes,
        feed_sets: Sequence[Feeds],
        variant: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self._send(_Request("run", model, feed_sets, variant, timeout or self._timeout))

    def receive(self) -> list[Reply]:
        self._ensure_worker()
        request = self._queue[0]
        replies: list[Reply] = []
        running, log = request.variant or "", ""
        try:
            while running is not None:
                step, log = self._worker.receive(request.timeout)
                _add(replies, step)
                running = step.upcoming
            if replies[-1].status == "crash":
                self._worker.stop()
        except TimeoutError:
            self._worker.stop(grace=0)
            replies.append(
                Reply("hang", running or "", message=f"no answer in {request.timeout:g} s")
            )
        except (EOFError, ConnectionError):
            replies.append(
                Reply("crash", running or "", message=f"the process {self._worker.stop()}")
            )
        self._queue.popleft()
        if not self._worker.running:
            log += self._worker.take_log()
        return [reply._replace(stderr=log) for reply in replies] if log else replies

    def source(self, model: bytes, feeds: Feeds, variant: str) -> str:
        if self._queue:
            self.restart()
        self._send(_Request("source", model, [feeds], variant))
        try:
            source = self._worker.receive(self._timeout)
        except (EOFError, ConnectionError, TimeoutError):
            self.restart()
            return ""
        self._queue.clear()
        return source

    def restart(self) -> None:
        if self._queue:
            self._worker.stop(grace=0)
        elif self._worker.running:
            self._worker.stop()
        self._queue.clear()

    def close(self) -> None:
        try:
            if self._worker.running and not self._queue:
                self._worker.stop()
        finally:
            self._worker.close()

    def _send(self, request: _Request) -> None:
        self._ensure_worker()
        self._queue.append(request)
        self._worker.send(*request[:4])

    def _ensure_worker(self) -> None:
        """A fresh worker takes over the cases that were queued behind a crash."""
        if not self._worker.running:
            self._worker.start()
            for request in self._queue:
                self._worker.send(*request[:4])


class _InProcess(Runner):
    """For debuggers. Nothing here survives a real crash or ends a hang."""

    def __init__(self, spec: str, options: Mapping[str, str]) -> None:
        self._spec, self._options = spec, options
        self._queue = deque()
        self._executor: Executor | None
        self._executor, self.description = load_executor(spec, options)

    def submit(
        self,
        model: bytes,
        feed_sets: Sequence[Feeds],
        variant: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self._queue.append(_Request("run", model, feed_sets, variant))

    def receive(self) -> list[Reply]:
        request = self._queue.popleft()
        copies = [{name: a.copy() for name, a in feeds.items()} for feeds in request.feed_sets]
        replies: list[Reply] = []
        for step in answer(self._started(), request.model, copies, request.variant):
            if step.reply:  # the executor may reuse its memory
                outputs = tuple(output.copy() for output in step.reply.outputs)
                step = step._replace(reply=step.reply._replace(outputs=outputs))
            _add(replies, step)
        if replies[-1].status == "crash":
            self.close()
        return replies

    def source(self, model: bytes, feeds: Feeds, variant: str) -> str:
        return source_of(self._started(), model, feeds, variant)

    def restart(self) -> None:
        self._queue.clear()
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
