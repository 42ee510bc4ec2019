"""`cmd:PROGRAM ARGS`: a long-lived child in any language. See docs/cmd-protocol.md."""

import contextlib
import shlex
import signal
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from .protocol import Broken, Description, Executor, Feeds, Unsupported

PROTOCOL_VERSION = 1
MAGIC = b"OPCF"
_COUNT = struct.Struct("<I")
_SIZE = struct.Struct("<Q")
_MAX_PARTS = 256
_MAX_PART_BYTES = 2**31 - 1  # protobuf's own limit


class Refused(Exception):
    """The program answered `error`."""


def describe_exit(code: int) -> str:
    """Put a process's return code into words."""
    if code >= 0:
        return f"exited with code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"was killed by {name}"


class CommandExecutor(Executor):
    def __init__(self, command: str, /, **options: str) -> None:
        words = shlex.split(command)
        if not words:
            raise ValueError("name a program after cmd:")
        self._program = Path(words[0]).name
        self._child = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._child.stdin and self._child.stdout
        self._input, self._output = self._child.stdin, self._child.stdout
        settings = [f"{key}={value}".encode() for key, value in options.items()]
        try:
            parts = self._ask([b"hello", b"%d" % PROTOCOL_VERSION, *settings])
        except BaseException:
            self.close()
            raise
        name, version, device = [*map(_text, parts), "", "", ""][:3]
        self._description = Description(name or self._program, version, device)

    def describe(self) -> Description:
        return self._description

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        if max([model.ByteSize(), *(a.nbytes + 1024 for a in feeds.values())]) > _MAX_PART_BYTES:
            raise Unsupported("a protobuf holds less than 2 GiB")
        names = [value.name for value in model.graph.input if value.name in feeds]
        tensors = [numpy_helper.from_array(feeds[n], n).SerializeToString() for n in names]
        parts = self._ask([b"run", model.SerializeToString(), *tensors])
        try:
            return [_to_array(TensorProto.FromString(part)) for part in parts]
        except Exception as error:
            raise self._violation(f"an output is not a valid TensorProto ({error})") from error

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._input.close()
        self._output.close()
        self._wait()

    def _ask(self, request: list[bytes]) -> list[bytes]:
        with contextlib.suppress(BrokenPipeError):  # reading finds out why
            self._input.write(MAGIC + _COUNT.pack(len(request)))
            for part in request:
                self._input.writelines([_SIZE.pack(len(part)), part])
            self._input.flush()
        match self._read_message():
            case [b"ok", *parts]:
                return parts
            case [b"unsupported", reason]:
                raise Unsupported(_text(reason))
            case [b"error", reason]:
                raise Refused(_text(reason))
            case other:
                start = [part[:20] for part in other[:3]]
                raise self._violation(f"{start} is not an ok, unsupported or error reply")

    def _read_message(self) -> list[bytes]:
        for expected in MAGIC:  # a byte at a time, or a short stray line would look like a hang
            if (byte := self._read(1))[0] != expected:
                noise = byte + self._output.read1(80) if byte != b"\n" else byte  # pyright: ignore
                raise self._violation(f"it wrote {noise!r} to stdout; log to stderr instead")
        count = self._read_number(_COUNT, _MAX_PARTS)
        return [self._read(self._read_number(_SIZE, _MAX_PART_BYTES)) for _ in range(count)]

    def _read_number(self, layout: struct.Struct, limit: int) -> int:
        (number,) = layout.unpack(self._read(layout.size))
        if number > limit:
            raise self._violation(f"a count or size of {number} is past the limit of {limit}")
        return number

    def _read(self, size: int) -> bytes:
        data = self._output.read(size)
        if len(data) < size:
            raise Broken(f"{self._program} {describe_exit(self._wait())}")
        return data

    def _wait(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._child.wait(timeout=1)
        self._child.kill()
        return self._child.wait()

    def _violation(self, what: str) -> Broken:
        return Broken(f"{self._program} broke the protocol: {what}")


def _text(part: bytes) -> str:
    return part.decode(errors="replace")


def _to_array(tensor: TensorProto) -> np.ndarray:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise ValueError("its data is in another file")
    return numpy_helper.to_array(tensor)
