"""The process that an executor lives in. It speaks the protocol on a socket."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Iterator

from . import messages
from .loading import StartError, start
from .log import take_log
from .messages import utf8
from .protocol import Unsupported
from .replies import Responder
from .wire import Message, frame, read_message


def serve(connection: socket.socket, spec: str, again: bool) -> None:
    """Start the executor, and answer requests until it crashes or the runner hangs up."""
    log, stream = os.dup(2), connection.makefile("rb")

    def send(*replies: Message) -> None:
        for piece in frame(*replies):
            connection.sendall(piece)

    try:
        responder = start(spec, messages.read_hello(read_message(stream)), again=again)
    except StartError as error:
        send([b"error", utf8(str(error))])
        return
    with contextlib.closing(responder), contextlib.suppress(EOFError, ConnectionError):
        take_log(log)
        send(messages.greeting(responder.description))
        while True:
            for reply in _replies(responder, read_message(stream)):
                # Taken here, since the next case may print before the runner reads this one.
                if printed := take_log(log):
                    send([b"log", utf8(printed)], reply)
                else:
                    send(reply)
                if reply[0] == b"crash":
                    return
                del reply  # frees its outputs before the next variant runs


def _replies(responder: Responder, message: Message) -> Iterator[Message]:
    try:
        request = messages.read_request(message)
    except Unsupported as reason:
        return iter([[b"unsupported", utf8(str(reason))]])
    if request.verb == "source":
        return iter([[b"ok", utf8(responder.source(request))]])
    return map(messages.step_message, responder.answer(request))
