"""Send cases to an executor and get replies, whatever the executor does."""

import contextlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import onnx.defs

from ..reference.dtypes import DTYPES
from ..reference.spelling import unknown
from . import messages
from .isolation import EXIT_SECONDS, WorkerProcess
from .loading import StartError, start
from .log import TAIL_BYTES
from .protocol import Broken, Description, Feeds, Limits
from .replies import Reply, Request, Responder, Status, Step
from .rewritten import run_rewritten
from .wire import Message, Violation

__all__ = ["Reply", "Runner", "StartError", "open_runner"]


class _Queued(NamedTuple):
    request: Request
    timeout: float | None
    # Those that an optimiser's model is run on. The optimiser itself is sent none.
    kept_feeds: Sequence[Feeds] = ()


class Runner(ABC):
    """An executor with a queue of cases. After a crash the next case gets a fresh one."""

    description: Description
    _queue: deque[_Queued]

    def submit(
        self,
        model: bytes,
        feed_sets: Sequence[Feeds],
        variant: str | None = None,
        timeout: float | None = None,
        without: Sequence[str] = (),
    ) -> None:
        """Queue a case: one session, run on each set of feeds, for every variant or for one.

        Each variant may take `timeout` seconds, not counting the wait in the queue. The feeds
        must stay as they are until the case is received. `without` names some of the
        description's `passes` to switch off.
        """
        for name in without:
            if name not in self.description.passes:
                raise ValueError(unknown("pass", name, self.description.passes))
        request = Request("run", model, feed_sets, variant, tuple(without))
        if self.description.rewrites:
            self._enqueue(_Queued(request._replace(feed_sets=[{}]), timeout, feed_sets))
        else:
            self._enqueue(_Queued(request, timeout))

    def receive(self) -> list[Reply]:
        """Answer the oldest case, for each variant up to the first crash, hang or changed input.

        Replies whose outputs have the same bytes share one tuple.
        """
        request, _, feed_sets = self._queue[0]
        replies = self._receive()
        if not self.description.rewrites:
            return replies
        # Here and not in the worker, whose Python may have another onnx and cannot hold the oracle.
        return [
            run_rewritten(request.model, feed_sets, reply) if reply.status == "ok" else reply
            for reply in replies
        ]

    @abstractmethod
    def _receive(self) -> list[Reply]:
        """Take the oldest case off the queue, and return what the executor itself says."""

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

    def _enqueue(self, queued: _Queued) -> None:
        self._queue.append(queued)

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
    graphs: bool = False,
) -> Runner:
    """Start an executor, or raise `StartError`. Each variant gets `timeout` seconds for a case.

    `python` is the interpreter to run it in, if not this one. With `graphs`, it is taken to
    accept graphs whatever it declares.
    """
    if in_process and python:
        raise StartError("an executor cannot run both in this process and in another Python")
    runner = _InProcess(spec, options) if in_process else _Isolated(spec, options, timeout, python)
    if mistake := _misspelt(runner.description.limits):
        runner.close()
        raise StartError(f"executor {spec!r} cannot start: its limits name an {mistake}")
    if graphs:
        runner.description = replace(runner.description, graphs=True)
    return runner


def _misspelt(limits: Limits) -> str:
    """A misspelt limit would leave its cases untested."""
    for op in limits.ops or ():
        if not onnx.defs.has(op):
            return unknown("operator", op, sorted(s.name for s in onnx.defs.get_all_schemas()))
    for dtype in limits.dtypes or ():
        if dtype not in DTYPES:
            return unknown("dtype", dtype, DTYPES)
    return ""


class _Progress:
    """The replies to a case so far."""

    def __init__(self, request: Request) -> None:
        self.replies: list[Reply] = []
        self._variants: Sequence[str] = [request.variant or ""]

    def follow(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if step.reply is None:
                self._variants = step.variants
            elif step.same_as is None:
                self._add(step.reply)
            else:
                self._add(self.replies[step.same_as])

    def cut_off(self, status: Status, message: str) -> None:
        self._add(Reply(status, message=message))

    def _add(self, reply: Reply) -> None:
        self.replies.append(reply._replace(variant=self._variants[len(self.replies)]))


class _Isolated(Runner):
    def __init__(
        self, spec: str, options: Mapping[str, str], timeout: float, python: str | None
    ) -> None:
        self._timeout = timeout
        self._queue = deque()
        self._log = ""
        self._worker = WorkerProcess(spec, options, timeout, python)
        try:
            self.description = self._worker.start()
        except BaseException:
            self._worker.close()
            raise

    def _receive(self) -> list[Reply]:
        self._ensure_worker()
        request = self._queue[0].request
        progress, self._log = _Progress(request), ""
        try:
            progress.follow(messages.read_steps(self._next_message, request.variant))
            if progress.replies[-1].status == "crash":
                self._stop()
        except TimeoutError:
            self._stop(grace=0)
            progress.cut_off("hang", f"no answer in {round(self._patience(), 2):g} s")
        except (EOFError, Violation):
            progress.cut_off("crash", f"the process {self._stop()}")
        self._queue.popleft()
        if self._log:
            return [reply._replace(stderr=self._log[-TAIL_BYTES:]) for reply in progress.replies]
        return progress.replies

    def source(self, model: bytes, feeds: Feeds, variant: str) -> str:
        if self._queue:
            self.restart()
        self._enqueue(_Queued(Request("source", model, [feeds], variant), None))
        try:
            source = messages.read_source(self._next_message())
        except (EOFError, TimeoutError, Violation):
            self.restart()
            return ""
        self._queue.clear()
        return source

    def restart(self) -> None:
        if self._worker.running:
            self._stop(grace=0 if self._queue else EXIT_SECONDS)
        self._queue.clear()

    def close(self) -> None:
        try:
            if self._worker.running and not self._queue:
                self._stop()
        finally:
            self._worker.close()

    def _enqueue(self, queued: _Queued) -> None:
        self._ensure_worker()
        self._queue.append(queued)
        self._worker.send(queued.request)

    def _ensure_worker(self) -> None:
        """A fresh worker takes over the cases that were queued behind a crash."""
        if not self._worker.running:
            self._worker.start()
            for queued in self._queue:
                self._worker.send(queued.request)

    def _patience(self) -> float:
        return self._queue[0].timeout or self._timeout

    def _next_message(self) -> Message:
        message = self._worker.receive(self._patience())
        if message and message[0] == b"log":  # a worker sends at most one before an answer
            self._log += messages.text(message[1])
            message = self._worker.receive(self._patience())
        return message

    def _stop(self, grace: float = EXIT_SECONDS) -> str:
        fate, log = self._worker.stop(grace)
        self._log += log
        return fate


class _InProcess(Runner):
    """For debuggers. Nothing here survives a real crash or ends a hang."""

    def __init__(self, spec: str, options: Mapping[str, str]) -> None:
        self._spec, self._options = spec, options
        self._queue = deque()
        self._responder: Responder | None = None
        self.description = self._started().description

    def _receive(self) -> list[Reply]:
        request = self._queue.popleft().request
        copies = [{name: a.copy() for name, a in feeds.items()} for feeds in request.feed_sets]
        progress = _Progress(request)
        progress.follow(map(_copied, self._started().answer(request._replace(feed_sets=copies))))
        if progress.replies[-1].status == "crash":
            self.close()
        return progress.replies

    def source(self, model: bytes, feeds: Feeds, variant: str) -> str:
        if self._queue:
            self.restart()
        try:
            return self._started().source(Request("source", model, [feeds], variant))
        except Broken:
            self.close()
            return ""

    def restart(self) -> None:
        self._queue.clear()
        self.close()

    def close(self) -> None:
        responder, self._responder = self._responder, None
        if responder:
            with contextlib.suppress(Exception):  # a broken executor may fail to close, too
                responder.close()

    def _started(self) -> Responder:
        if self._responder is None:
            self._responder = start(self._spec, self._options)
        return self._responder


def _copied(step: Step) -> Step:
    """An executor may reuse its memory for the next variant or case."""
    if step.reply is None:
        return step
    outputs = tuple(output.copy() for output in step.reply.outputs)
    return step._replace(reply=step.reply._replace(outputs=outputs))
