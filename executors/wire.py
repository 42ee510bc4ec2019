"""The framing of the protocol: a message is a list of byte strings. See docs/cmd-protocol.md."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from io import BufferedReader
from typing import Union

import numpy as np

MAGIC = b"OPCF"
# From this size on, data is neither copied to be sent nor after it has arrived.
LARGE_BYTES = 1 << 15
_HEADER = struct.Struct("<4sI")
_SIZE = struct.Struct("<Q")
_MAX_PARTS = 1 << 16
_MAX_PART_BYTES = (1 << 36) - 1

Part = Union[bytes, memoryview]
Message = Sequence[Part]


class Violation(Exception):
    """The other side broke the protocol."""


def raw_bytes(array: np.ndarray) -> memoryview:
    """View an array as bytes. NumPy's own buffers do not cover every dtype, such as bfloat16."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def frame(*messages: Message) -> list[Part]:
    """Return what to write, in as few pieces as leaves the large parts uncopied."""
    pieces: list[Part] = []
    small: list[Part] = []
    for message in messages:
        small.append(_HEADER.pack(MAGIC, len(message)))
        for part in message:
            small.append(_SIZE.pack(len(part)))
            if len(part) < LARGE_BYTES:
                small.append(part)
            else:
                pieces += [b"".join(small), part]
                small = []
    return [*pieces, b"".join(small)] if small else pieces


def read_message(stream: BufferedReader) -> Message:
    """Wait for a message. Raises EOFError if the stream ends first."""
    waiting = stream.peek(1)[:80]
    if not MAGIC.startswith(waiting[:4]):  # or a short stray line would look like a hang
        raise Violation(f"it wrote {waiting!r} to stdout; log to stderr instead")
    magic, count = _HEADER.unpack(_read(stream, _HEADER.size))
    if magic != MAGIC:
        raise Violation(f"it wrote {magic!r} to stdout; log to stderr instead")
    parts = []
    for _ in range(_at_most(_MAX_PARTS, count)):
        (size,) = _SIZE.unpack(_read(stream, _SIZE.size))
        parts.append(_read(stream, _at_most(_MAX_PART_BYTES, size)))
    return parts


def _read(stream: BufferedReader, size: int) -> Part:
    if size < LARGE_BYTES:
        data = stream.read(size)
        count = len(data)
    else:
        data = np.empty(size, np.uint8).data
        count = stream.readinto(data)
    if count < size:
        raise EOFError
    return data


def _at_most(limit: int, number: int) -> int:
    if number > limit:
        raise Violation(f"a count or size of {number} is past the limit of {limit}")
    return number
