"""The process that an executor lives in."""

import contextlib
from collections.abc import Mapping

from onnx import ModelProto

from .channel import Channel
from .loading import StartError, load_executor
from .protocol import Executor, Feeds
from .replies import answer


def serve(channel: Channel, spec: str, options: Mapping[str, str]) -> None:
    """Start the executor and answer requests until the runner closes the channel."""
    try:
        executor, description = load_executor(spec, options)
    except StartError as error:
        channel.send(error)
        return
    with contextlib.closing(executor), contextlib.suppress(EOFError, ConnectionError):
        channel.send(description)
        while True:
            _handle(channel, executor, *channel.receive())


def source_of(executor: Executor, model: bytes, feeds: Feeds, variant: str) -> str:
    """The source only adds to a failure that is reported anyway, so an error here gives ""."""
    try:
        return str(executor.source(ModelProto.FromString(model), feeds, variant))
    except Exception:
        return ""


def _handle(
    channel: Channel, executor: Executor, verb: str, model: bytes, feeds: Feeds, variant: str | None
) -> None:
    if verb == "source":
        channel.send(source_of(executor, model, feeds, variant or ""))
        return
    for step in answer(executor, model, feeds, variant):
        channel.send(step)
        del step  # frees its output before the next variant runs
