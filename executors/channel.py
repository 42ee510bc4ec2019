"""The runner's end of the connection to a worker."""

import io
import selectors
import socket
from collections import deque
from typing import Any

from .wire import Message, frame, read_message

# A worker that takes nothing for so long is busy with an earlier case.
_READING_SECONDS = 0.03


class Channel:
    """What a busy worker does not take goes out during `receive`, so neither side blocks."""

    def __init__(self, end: socket.socket) -> None:
        self._duplex = _Duplex(end)
        self._stream: io.BufferedReader = io.BufferedReader(self._duplex, 1 << 16)

    def send(self, message: Message) -> None:
        self._duplex.outbox.extend(map(memoryview, frame(message)))
        self._duplex.hand_over()

    def receive(self, timeout: float) -> Message:
        """Raises TimeoutError for a silent worker, and EOFError for one that has ended."""
        self._duplex.timeout = timeout
        return read_message(self._stream)

    def close(self) -> None:
        self._stream.close()


class _Duplex(io.RawIOBase):
    def __init__(self, end: socket.socket) -> None:
        self.outbox: deque[memoryview] = deque()
        self.timeout = 0.0
        self._socket = end
        self._selector = selectors.DefaultSelector()
        self._selector.register(end, selectors.EVENT_READ)
        end.setblocking(False)

    def push(self) -> None:
        try:
            while self.outbox:
                sent = self._socket.send(self.outbox[0])
                if rest := self.outbox.popleft()[sent:]:
                    self.outbox.appendleft(rest)
        except BlockingIOError:
            pass
        except ConnectionError:  # reading finds that out
            self.outbox.clear()

    def hand_over(self) -> None:
        """Push for as long as the worker reads, so that it can start on a large case at once."""
        self.push()
        while self.outbox and self._is_ready(selectors.EVENT_WRITE, _READING_SECONDS):
            self.push()

    def _is_ready(self, events: int, timeout: float) -> bool:
        self._selector.modify(self._socket, events)
        return bool(self._selector.select(timeout))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            self.push()
            try:
                return self._socket.recv_into(buffer)
            except ConnectionError:
                return 0
            except BlockingIOError:
                writing = selectors.EVENT_WRITE if self.outbox else 0
                if not self._is_ready(selectors.EVENT_READ | writing, self.timeout):
                    raise TimeoutError from None

    def close(self) -> None:
        self._selector.close()
        self._socket.close()
        super().close()
