"""Messages between two of our own processes, with large arrays sent straight from their memory."""

import io
import pickle
import select
import socket
import struct
from collections import deque
from typing import Any

import numpy as np

LARGE_BYTES = 1 << 15
_HEADER = struct.Struct("<QI")  # the size of the pickle, and how many large arrays follow it


def raw_bytes(array: np.ndarray) -> memoryview:
    """View an array as bytes. NumPy's own buffers do not cover every dtype, such as bfloat16."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _restore(data: Any, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    # Pickle wraps what was read-only for the sender in a view; the memory under it is ours.
    return np.ndarray(shape, dtype, getattr(data, "obj", data))


def _reduce(array: np.ndarray) -> Any:
    if array.dtype.hasobject:
        return np.asarray(array, order="C").__reduce__()
    large = array.nbytes >= LARGE_BYTES
    data = pickle.PickleBuffer(raw_bytes(array)) if large else bytearray(array.tobytes())
    return _restore, (data, array.dtype, array.shape)


class Channel:
    """One end of a socket pair. Arrays arrive writable and C-contiguous."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        self._outbox: deque[memoryview] = deque()

    def send(self, message: Any) -> None:
        for buffer in self._encode(message):
            self.socket.sendall(buffer)

    def post(self, message: Any) -> None:
        """Send what fits now. The rest goes out during `receive`, so neither side blocks."""
        self._outbox += self._encode(message)
        self._flush()

    def _flush(self) -> None:
        while self._outbox and select.select([], [self.socket], [], 0)[1]:
            try:
                sent = self.socket.send(self._outbox[0])
            except ConnectionError:  # what it wrote before it died can still be read
                self._outbox.clear()
                return
            if rest := self._outbox.popleft()[sent:]:
                self._outbox.appendleft(rest)

    def _encode(self, message: Any) -> list[memoryview]:
        large: list[pickle.PickleBuffer] = []
        stream = io.BytesIO()
        pickler = pickle.Pickler(stream, 5, buffer_callback=large.append)
        pickler.dispatch_table = {np.ndarray: _reduce}
        pickler.dump(message)
        sizes = struct.pack(f"<{len(large)}Q", *(buffer.raw().nbytes for buffer in large))
        head = _HEADER.pack(stream.tell(), len(large)) + sizes + stream.getbuffer()
        return [memoryview(head), *(buffer.raw() for buffer in large)]

    def receive(self) -> Any:
        """Wait for a message. Raises EOFError once the other end is closed."""
        size, count = _HEADER.unpack(self._fill(bytearray(_HEADER.size)))
        sizes = struct.unpack(f"<{count}Q", self._fill(bytearray(8 * count))) if count else ()
        pickled = self._fill(bytearray(size))
        return pickle.loads(pickled, buffers=[self._fill(np.empty(n, np.uint8)) for n in sizes])

    def _fill(self, buffer: Any) -> Any:
        rest = memoryview(buffer)
        while rest:
            while self._outbox:
                ends = [self.socket]
                readable, writable, _ = select.select(ends, ends, [], self.socket.gettimeout())
                if not (readable or writable):
                    raise TimeoutError
                self._flush()
                if readable:
                    break
            count = self.socket.recv_into(rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return buffer
