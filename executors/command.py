"""`cmd:PROGRAM ARGS`: a long-lived child in any language. See docs/cmd-protocol.md."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import cast

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from . import messages
from .messages import text
from .processes import describe_exit
from .protocol import Broken, Description, Executor, Feeds, Unsupported
from .replies import ExecutorResponder, Reply, Request, Responder, Step
from .wire import Message, Violation, frame, read_message

_PROTOBUF_BYTES = 2**31 - 1


class Refused(Exception):
    """A program of version 1 answered `error`."""


def start_program(command: str, options: Mapping[str, str]) -> Responder:
    program = _Program(command)
    try:
        program.send(messages.hello(options))
        with program.blamed():
            version, description = messages.read_greeting(program.receive())
    except BaseException:
        program.close()
        raise
    description = replace(description, name=description.name or program.name)
    if version == 1:
        return ExecutorResponder(_Version1(program), description)
    return _Version2(program, description)


class _Program:
    def __init__(self, command: str) -> None:
        words = shlex.split(command, posix=sys.platform != "win32")
        if not words:
            raise ValueError("name a program after cmd:")
        self.name = Path(words[0]).name
        line = command if sys.platform == "win32" else words  # there a program splits its own
        self._child = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._child.stdin
        self._input, self._output = self._child.stdin, cast(BufferedReader, self._child.stdout)

    def send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # reading finds out why
            self._input.writelines(frame(message))
            self._input.flush()

    def receive(self) -> Message:
        message = read_message(self._output)
        while len(message) == 2 and message[0] == b"log":
            sys.stderr.write(text(message[1]))
            message = read_message(self._output)
        return message

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Raise `Broken` for whatever ends the conversation."""
        try:
            yield
        except EOFError:
            raise Broken(f"{self.name} {describe_exit(self._wait())}") from None
        except Violation as violation:
            raise Broken(f"{self.name} broke the protocol: {violation}") from None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._input.close()
        self._output.close()
        self._wait()

    def _wait(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._child.wait(timeout=1)
        self._child.kill()
        return self._child.wait()


class _Version2(Responder):
    def __init__(self, program: _Program, description: Description) -> None:
        self._program, self.description = program, description

    def answer(self, request: Request) -> Iterator[Step]:
        self._program.send(messages.request_message(request))
        wanted = len(ModelProto.FromString(request.model).graph.output) * len(request.feed_sets)
        if self.description.rewrites:
            wanted = 0
        try:
            with self._program.blamed():
                for step in messages.read_steps(self._program.receive, request.variant):
                    reply = step.reply
                    gives_outputs = reply and reply.status == "ok" and step.same_as is None
                    if reply and gives_outputs and len(reply.outputs) != wanted:
                        raise Violation(f"it gave {len(reply.outputs)} outputs, not {wanted}")
                    yield step
        except Broken as error:
            yield Step(Reply("crash", message=str(error)))

    def source(self, request: Request) -> str:
        self._program.send(messages.request_message(request))
        with self._program.blamed():
            return messages.read_source(self._program.receive())

    def close(self) -> None:
        self._program.close()


class _Version1(Executor):
    def __init__(self, program: _Program) -> None:
        self._program = program

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        if max([model.ByteSize(), *(a.nbytes + 1024 for a in feeds.values())]) > _PROTOBUF_BYTES:
            raise Unsupported("a protobuf holds less than 2 GiB")
        names = [value.name for value in model.graph.input if value.name in feeds]
        tensors = [numpy_helper.from_array(feeds[n], n).SerializeToString() for n in names]
        self._program.send([b"run", model.SerializeToString(), *tensors])
        with self._program.blamed():
            message = self._program.receive()
            if message and message[0] == b"ok":
                return [_to_array(bytes(part)) for part in message[1:]]
            if len(message) == 2 and message[0] == b"unsupported":
                raise Unsupported(text(message[1]))
            if len(message) == 2 and message[0] == b"error":
                raise Refused(text(message[1]))
            raise messages.not_an_answer(message)

    def close(self) -> None:
        self._program.close()


def _to_array(serialized: bytes) -> np.ndarray:
    try:
        tensor = TensorProto.FromString(serialized)
        if tensor.data_location == TensorProto.EXTERNAL:
            raise ValueError("its data is in another file")
        return numpy_helper.to_array(tensor)
    except Exception as error:
        raise Violation(f"an output is not a valid TensorProto ({error})") from error
