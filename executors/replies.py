"""Run one case on an executor, and turn whatever happens into replies."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing
from typing import Any, Literal, NamedTuple

import numpy as np
from onnx import ModelProto

from .protocol import Broken, Description, Executor, Feeds, FunctionSession, Session, Unsupported
from .wire import LARGE_BYTES, raw_bytes

Status = Literal[
    "ok", "unsupported", "error", "malformed", "input-changed", "invalid-model", "crash", "hang"
]
# After these, a case's other variants do not run.
FINAL = ("crash", "input-changed")
MAX_MESSAGE = 4000


class Request(NamedTuple):
    verb: str  # "run" or "source"
    model: bytes
    feed_sets: Sequence[Feeds]
    variant: str | None
    without: Sequence[str] = ()  # the passes to switch off


class Reply(NamedTuple):
    """What came of one case on one variant. It has outputs when the status is "ok"."""

    status: Status
    variant: str = ""
    # Every output of the first set of feeds, then of the next.
    outputs: tuple[np.ndarray, ...] = ()
    message: str = ""
    stderr: str = ""
    # The model that an optimiser made. A runner keeps it only if it is another graph, or invalid.
    rewritten: bytes = b""

    @property
    def output(self) -> np.ndarray | None:
        return self.outputs[0] if self.outputs else None


class Step(NamedTuple):
    """Progress through a case's variants, so that a crash can be laid on the right one."""

    reply: Reply | None
    # In a first step, which has no reply: the variants that will run, in order.
    variants: Sequence[str] = ()
    # The position of an earlier reply with the same outputs, which this one then leaves out.
    same_as: int | None = None


class Responder(ABC):
    """What answers requests: an `Executor`, or a program that speaks the protocol itself."""

    description: Description

    @abstractmethod
    def answer(self, request: Request) -> Iterator[Step]: ...

    @abstractmethod
    def source(self, request: Request) -> str: ...

    @abstractmethod
    def close(self) -> None: ...


class ExecutorResponder(Responder):
    def __init__(self, executor: Executor, description: Description) -> None:
        self._executor, self.description = executor, description

    def answer(self, request: Request) -> Iterator[Step]:
        _, model, feed_sets, variant, without = request
        return answer(self._executor, model, feed_sets, variant, without)

    def source(self, request: Request) -> str:
        """The source only adds to a failure that is reported anyway, so an error gives ""."""
        model = ModelProto.FromString(request.model)
        try:
            return str(self._executor.source(model, request.feed_sets[0], request.variant or ""))
        except Exception:
            return ""

    def close(self) -> None:
        self._executor.close()


class OptimiserResponder(Responder):
    """Answers with the rewritten model and no outputs. The runner runs it."""

    def __init__(
        self, optimise: Callable[[ModelProto, Sequence[str]], Any], description: Description
    ) -> None:
        self._optimise, self.description = optimise, description

    def answer(self, request: Request) -> Iterator[Step]:
        try:
            model = self._optimise(ModelProto.FromString(request.model), request.without)
            if not isinstance(model, ModelProto):
                raise _Malformed(f"returned {type(model).__name__}, not a ModelProto")
            reply = Reply("ok", rewritten=model.SerializeToString())
        except BaseException as error:
            reply = _failure(error, "")
        yield Step(reply)

    def source(self, request: Request) -> str:
        return ""

    def close(self) -> None:
        pass


class _Malformed(Exception):
    pass


_STATUSES: dict[type, Status] = {
    Unsupported: "unsupported",
    _Malformed: "malformed",
    Broken: "crash",
}


def summarize(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().removesuffix(":")[:MAX_MESSAGE]


def answer(
    executor: Executor,
    model: bytes,
    feed_sets: Sequence[Feeds],
    only: str | None,
    without: Sequence[str] = (),
) -> Iterator[Step]:
    """Run every variant, or `only` one. A crash or a changed input ends the case early.

    With passes switched off there are no variants: the executor picks its kernels.
    """
    before = [
        (name, array, _fingerprint(array)) for feeds in feed_sets for name, array in feeds.items()
    ]
    try:
        proto = ModelProto.FromString(model)
        variants = [""] if without else _variants(executor, proto, feed_sets) or [""]
        if only and only not in variants:
            raise Unsupported(f"variant {only!r} does not take this case")
    except BaseException as error:
        yield Step(_failure(error, only or ""))
        return
    if only is not None:
        variants = [only]
    if variants[0]:
        yield Step(None, variants)

    outputs: dict[Hashable, int] = {}
    for position, variant in enumerate(variants):
        reply = _attempt(executor, proto, feed_sets, variant, without)
        changed = [name for name, array, content in before if _fingerprint(array) != content]
        if changed and reply.status != "crash":
            reply = Reply("input-changed", variant, message=f"changed its input {changed[0]!r}")
        if reply.status in FINAL:
            yield Step(reply)
            return
        first = position
        if reply.outputs and len(variants) > 1:
            first = outputs.setdefault(tuple(map(_fingerprint, reply.outputs)), position)
        if first == position:
            yield Step(reply)
        else:
            yield Step(Reply("ok", variant), same_as=first)
        del reply  # or the next variant would run with this output still in memory


def _variants(executor: Executor, model: ModelProto, feed_sets: Sequence[Feeds]) -> list[str]:
    """Name the variants that take every set of feeds."""
    first, *others = [executor.variants(model, feeds) for feeds in feed_sets]
    return [variant for variant in first if all(variant in names for names in others)]


def _attempt(
    executor: Executor,
    model: ModelProto,
    feed_sets: Sequence[Feeds],
    variant: str,
    without: Sequence[str],
) -> Reply:
    try:
        if variant:
            session = FunctionSession(lambda feeds: executor.run_variant(model, feeds, variant))
        elif without:
            session = executor.prepare_without(model, without)
        else:
            session = executor.prepare(model)
        with closing(session):
            return Reply("ok", variant, _run_in_turn(session, feed_sets, len(model.graph.output)))
    except BaseException as error:
        return _failure(error, variant)


def _run_in_turn(
    session: Session, feed_sets: Sequence[Feeds], wanted: int
) -> tuple[np.ndarray, ...]:
    outputs: list[np.ndarray] = []
    contents: list[Hashable] = []
    for feeds in feed_sets:
        contents += map(_fingerprint, outputs[len(contents) :])
        outputs += _arrays(session.run(feeds), wanted)
    for position, content in enumerate(contents):
        if _fingerprint(outputs[position]) != content:
            run, output = divmod(position, wanted)
            raise _Malformed(f"a later run of the session changed output {output} of run {run + 1}")
    return tuple(outputs)


def _failure(error: BaseException, variant: str) -> Reply:
    if isinstance(error, KeyboardInterrupt):
        raise error
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return Reply(status, variant, message=str(error)[:MAX_MESSAGE])
    # What is no Exception is sys.exit, or a Rust panic.
    status = "error" if isinstance(error, Exception) else "crash"
    return Reply(status, variant, message=summarize(error))


def _arrays(outputs: Any, wanted: int) -> list[np.ndarray]:
    if not isinstance(outputs, (list, tuple)):
        raise _Malformed(f"returned {type(outputs).__name__}, not a list of arrays")
    if len(outputs) != wanted or not outputs:
        raise _Malformed(f"returned {len(outputs)} outputs for a model with {wanted}")
    return [_array(output) for output in outputs]


def _array(output: Any) -> np.ndarray:
    # Indexing in NumPy gives a scalar or a str in place of a rank-0 array.
    if not isinstance(output, (np.ndarray, np.generic, str)):
        raise _Malformed(f"the output is {type(output).__name__}, not a NumPy array")
    array = np.asarray(output, dtype=object if isinstance(output, str) else None)
    if array.dtype.kind in "UT":  # NumPy's own strings
        return array.astype(object)
    if array.dtype.hasobject:
        if not all(isinstance(item, str) for item in array.flat):
            raise _Malformed("the output is an array of objects that are not all strings (str)")
    elif array.dtype.type in (np.void, np.bytes_) or not array.dtype.isnative:
        raise _Malformed(f"the output's dtype is {array.dtype}, which is none of ONNX's")
    return array


def _fingerprint(array: np.ndarray) -> Hashable:
    """Tell arrays apart by content. A checksum stands in for a large one, to spare a copy."""
    if array.dtype.hasobject:
        content = tuple(array.flat)
    elif array.nbytes < LARGE_BYTES:
        content = array.tobytes()
    else:
        content = zlib.crc32(raw_bytes(array))
    return array.dtype, array.shape, content
