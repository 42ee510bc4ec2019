"""The file that takes a worker's stdout and stderr."""

import os
import re

TAIL_BYTES = 4000
_WINDOW_BYTES = 1 << 16
# Rust follows the reason for an abort with a dump of the stack that would fill the tail.
_RUST_STACK = re.compile(rb"stack backtrace:\n( +\d+: +0x.*\n( +at .*\n)?)+")


def take_log(descriptor: int) -> str:
    """Return the end of what was written since the last call."""
    size = os.lseek(descriptor, 0, os.SEEK_END)
    if not size:
        return ""
    os.lseek(descriptor, max(0, size - _WINDOW_BYTES), os.SEEK_SET)
    tail = os.read(descriptor, _WINDOW_BYTES)
    os.ftruncate(descriptor, 0)
    os.lseek(descriptor, 0, os.SEEK_SET)  # on Windows, a child process writes where this points
    return _RUST_STACK.sub(b"", tail)[-TAIL_BYTES:].decode(errors="replace")
