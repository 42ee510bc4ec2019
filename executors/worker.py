"""The process that an executor lives in."""

import contextlib
import os
from collections.abc import Mapping, Sequence

from onnx import ModelProto

from .channel import Channel
from .loading import StartError, load_executor
from .log import take_log
from .protocol import Executor, Feeds
from .replies import answer


def serve(channel: Channel, spec: str, options: Mapping[str, str]) -> None:
    """Start the executor and answer requests until the runner closes the channel."""
    log = os.dup(2)
    try:
        executor, description = load_executor(spec, options)
    except StartError as error:
        channel.send(error)
        return
    with contextlib.closing(executor), contextlib.suppress(EOFError, ConnectionError):
        take_log(log)
        channel.send(description)
        while _handle(channel, log, executor, *channel.receive()):
            pass


def source_of(executor: Executor, model: bytes, feeds: Feeds, variant: str) -> str:
    """The source only adds to a failure that is reported anyway, so an error here gives ""."""
    try:
        return str(executor.source(ModelProto.FromString(model), feeds, variant))
    except Exception:
        return ""


def _handle(
    channel: Channel,
    log: int,
    executor: Executor,
    verb: str,
    model: bytes,
    feed_sets: Sequence[Feeds],
    variant: str | None,
) -> bool:
    """Answer a request, and say whether the executor can take another."""
    if verb == "source":
        source = source_of(executor, model, feed_sets[0], variant or "")
        take_log(log)
        channel.send(source)
        return True
    for step in answer(executor, model, feed_sets, variant):
        channel.send((step, take_log(log) if step.upcoming is None else ""))
        if step.reply and step.reply.status == "crash":
            return False
        del step  # frees its output before the next variant runs
    return True
