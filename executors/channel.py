"""Messages between two of our own processes, with large arrays sent straight from their memory."""

import io
import pickle
import socket
import struct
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

    def send(self, message: Any) -> None:
        large: list[pickle.PickleBuffer] = []
        stream = io.BytesIO()
        pickler = pickle.Pickler(stream, 5, buffer_callback=large.append)
        pickler.dispatch_table = {np.ndarray: _reduce}
        pickler.dump(message)
        sizes = struct.pack(f"<{len(large)}Q", *(buffer.raw().nbytes for buffer in large))
        self.socket.sendall(_HEADER.pack(stream.tell(), len(large)) + sizes + stream.getbuffer())
        for buffer in large:
            self.socket.sendall(buffer.raw())

    def receive(self) -> Any:
        """Wait for a message. Raises EOFError once the other end is closed."""
        size, count = _HEADER.unpack(self._fill(bytearray(_HEADER.size)))
        sizes = struct.unpack(f"<{count}Q", self._fill(bytearray(8 * count))) if count else ()
        pickled = self._fill(bytearray(size))
        return pickle.loads(pickled, buffers=[self._fill(np.empty(n, np.uint8)) for n in sizes])

    def _fill(self, buffer: Any) -> Any:
        rest = memoryview(buffer)
        while rest:
            count = self.socket.recv_into(rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return buffer
