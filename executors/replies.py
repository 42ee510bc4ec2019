"""Run one case on an executor, and turn whatever happens into replies."""

import zlib
from collections.abc import Hashable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from onnx import ModelProto

from .channel import LARGE_BYTES, raw_bytes
from .protocol import Broken, Executor, Feeds, Unsupported

Status = Literal["ok", "unsupported", "error", "malformed", "input-changed", "crash", "hang"]
MAX_MESSAGE = 4000


class Reply(NamedTuple):
    """What came of one case on one variant. `output` is there when the status is "ok"."""

    status: Status
    variant: str = ""
    output: np.ndarray | None = None
    message: str = ""
    stderr: str = ""


class Step(NamedTuple):
    """Progress through a case's variants, so that a crash can be laid on the right one."""

    reply: Reply | None
    # The variant that runs now, or None when the case is over.
    upcoming: str | None = None
    # The position of an earlier reply with the same output, which this one then leaves out.
    same_as: int | None = None


class _Malformed(Exception):
    pass


def summarize(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().removesuffix(":")[:MAX_MESSAGE]


def answer(executor: Executor, model: bytes, feeds: Feeds, only: str | None) -> Iterator[Step]:
    """Run every variant, or `only` one. A crash or a changed input ends the case early."""
    before = [(name, array, _fingerprint(array)) for name, array in feeds.items()]
    try:
        proto = ModelProto.FromString(model)
        variants = list(executor.variants(proto, feeds)) or [""]
        if only and only not in variants:
            raise Unsupported(f"variant {only!r} does not take this case")
    except BaseException as error:
        yield Step(_failure(error, only or ""))
        return
    if only is not None:
        variants = [only]
    if variants[0]:
        yield Step(None, variants[0])

    outputs: dict[Hashable, int] = {}
    for position, variant in enumerate(variants):
        reply = _attempt(executor, proto, feeds, variant)
        changed = [name for name, array, content in before if _fingerprint(array) != content]
        if changed and reply.status != "crash":
            reply = Reply("input-changed", variant, message=f"changed its input {changed[0]!r}")
        if reply.status in ("crash", "input-changed"):
            yield Step(reply)
            return
        upcoming = variants[position + 1] if position + 1 < len(variants) else None
        first = position
        if reply.output is not None and len(variants) > 1:
            first = outputs.setdefault(_fingerprint(reply.output), position)
        if first == position:
            yield Step(reply, upcoming)
        else:
            yield Step(Reply("ok", variant), upcoming, same_as=first)
        del reply  # or the next variant would run with this output still in memory


def _attempt(executor: Executor, model: ModelProto, feeds: Feeds, variant: str) -> Reply:
    wanted = len(model.graph.output)
    try:
        if variant:
            outputs = executor.run_variant(model, feeds, variant)
        else:
            outputs = executor.run(model, feeds)
        return Reply("ok", variant, _first_output(outputs, wanted))
    except BaseException as error:
        return _failure(error, variant)


def _failure(error: BaseException, variant: str) -> Reply:
    match error:
        case KeyboardInterrupt():
            raise error
        case Unsupported():
            return Reply("unsupported", variant, message=str(error)[:MAX_MESSAGE])
        case _Malformed():
            return Reply("malformed", variant, message=str(error))
        case Broken():
            return Reply("crash", variant, message=str(error)[:MAX_MESSAGE])
        case Exception():
            return Reply("error", variant, message=summarize(error))
        case _:  # sys.exit, or a Rust panic
            return Reply("crash", variant, message=summarize(error))


def _first_output(outputs: Any, wanted: int) -> np.ndarray:
    if not isinstance(outputs, list | tuple):
        raise _Malformed(f"returned {type(outputs).__name__}, not a list of arrays")
    if len(outputs) != wanted or not outputs:
        raise _Malformed(f"returned {len(outputs)} outputs for a model with {wanted}")
    output = outputs[0]
    # Indexing in NumPy gives a scalar or a str in place of a rank-0 array.
    if not isinstance(output, np.ndarray | np.generic | str):
        raise _Malformed(f"the output is {type(output).__name__}, not a NumPy array")
    array = np.asarray(output, dtype=object if isinstance(output, str) else None)
    if array.dtype.hasobject and not all(isinstance(item, str | bytes) for item in array.flat):
        raise _Malformed("the output is an array of objects that are not all strings")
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
