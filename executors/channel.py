"""The runner's end of the connection to a worker."""

import io
import selectors
import socket
from collections import deque
from typing import Any

from .wire import Message, frame, read_message


class Channel:
    """Sending never waits: what does not fit goes out during `receive`, so neither side blocks."""

    def __init__(self, end: socket.socket) -> None:
        self._duplex = _Duplex(end)
        self._stream: io.BufferedReader = io.BufferedReader(self._duplex, 1 << 16)

    def send(self, message: Message) -> None:
        self._duplex.outbox.extend(map(memoryview, frame(message)))
        self._duplex.push()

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
                self._selector.modify(self._socket, selectors.EVENT_READ | writing)
                if not self._selector.select(self.timeout):
                    raise TimeoutError from None

    def close(self) -> None:
        self._selector.close()
        self._socket.close()
        super().close()
