"""Reuse device buffers, and move arrays into and out of them."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import cast

import numpy as np
import wgpu

from .dtypes import STORAGE, name_of
from .errors import PackageError
from .host import converted
from .schedule import TensorType

_USAGE = wgpu.BufferUsage
ON_DEVICE = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST
UPLOAD = _USAGE.MAP_WRITE | _USAGE.COPY_SRC
DOWNLOAD = _USAGE.MAP_READ | _USAGE.COPY_DST

JUNK = b"\x5a"

_VECTOR = 16
_SMALLEST = 4096  # so that small calls share buffers, and with them bind groups
_LARGE = 1 << 20  # from here on, a reused staging buffer beats the queue's fresh one


class Pool:
    """Idle buffers by usage and size, up to a budget.

    The queue runs in order, so a buffer can be given back as soon as its work is submitted.
    """

    def __init__(
        self, device: wgpu.GPUDevice, largest: int, budget: int, on_evict: Callable[[], None]
    ) -> None:
        self._device, self._largest, self._budget = device, largest, budget
        self._on_evict = on_evict
        self._idle: dict[tuple[int, int], list[wgpu.GPUBuffer]] = {}  # least recently used first
        self.idle_bytes = 0
        # Finalizers run at any moment on any thread, so they only append here.
        self.orphans: deque[wgpu.GPUBuffer] = deque()

    def take(self, nbytes: int, usage: int = ON_DEVICE) -> wgpu.GPUBuffer:
        """A buffer with arbitrary contents, padded to whole vec4."""
        while self.orphans:
            self.give([self.orphans.popleft()])
        step = max(_SMALLEST, 1 << max(nbytes.bit_length() - 3, 0))  # wastes a quarter at most
        size = min(max(-(-nbytes // step), 1) * step, self._largest)
        if idle := self._idle.get((usage, size)):
            self.idle_bytes -= size
            return idle.pop()
        return self._device.create_buffer(size=size, usage=usage)

    def give(self, buffers: Iterable[wgpu.GPUBuffer]) -> None:
        for buffer in buffers:
            key = buffer.usage, buffer.size
            self._idle[key] = idle = self._idle.pop(key, [])
            idle.append(buffer)
            self.idle_bytes += buffer.size
        while self.idle_bytes > self._budget:
            for buffer in self._idle.pop(next(iter(self._idle))):
                self.idle_bytes -= buffer.size
                buffer.destroy()
            self._on_evict()


class Batch:
    """The commands of one submission, and the buffers that they borrow."""

    def __init__(self, device: wgpu.GPUDevice, pool: Pool) -> None:
        self._device, self._queue, self._pool = device, device.queue, pool
        self.encoder = device.create_command_encoder()
        self._borrowed: list[wgpu.GPUBuffer] = []
        self._downloads: list[tuple[wgpu.GPUBuffer, TensorType, slice]] = []

    def borrow(self, nbytes: int, usage: int = ON_DEVICE) -> wgpu.GPUBuffer:
        self._borrowed.append(self._pool.take(nbytes, usage))
        return self._borrowed[-1]

    def upload(self, array: np.ndarray, target: wgpu.GPUBuffer) -> None:
        if not array.size:
            return
        storage = STORAGE[name_of(array.dtype)]
        stored = (array if array.dtype == storage else converted(array, storage)).ravel()
        if stored.nbytes % 4:
            stored = np.append(stored, stored[:1])  # transfers are whole words
        if stored.nbytes < _LARGE:
            self._queue.write_buffer(target, 0, stored)
            return
        staging = self.borrow(stored.nbytes, UPLOAD)
        staging.map_sync(wgpu.MapMode.WRITE)
        staging.write_mapped(stored.view(np.uint8))
        staging.unmap()
        # Sent at once, so that it travels while the host prepares the next array.
        encoder = self._device.create_command_encoder()
        encoder.copy_buffer_to_buffer(staging, 0, target, 0, stored.nbytes)
        self._queue.submit([encoder.finish()])

    def download(self, source: wgpu.GPUBuffer, tensor: TensorType, *, guard: bool = False) -> None:
        """Have `submit` return this tensor. With `guard`, what follows it must still be junk."""
        padded = -(-tensor.nbytes // _VECTOR) * _VECTOR
        nbytes = min(padded + _VECTOR, source.size) if guard else max(tensor.nbytes, 4)
        staging = self.borrow(nbytes, DOWNLOAD)
        self.encoder.copy_buffer_to_buffer(source, 0, staging, 0, nbytes)
        self._downloads.append((staging, tensor, slice(padded, nbytes if guard else 0)))

    def submit(self) -> list[np.ndarray]:
        """Start the work, and wait for it only if something is to be downloaded."""
        self._queue.submit([self.encoder.finish()])
        arrays = [_read(*download) for download in self._downloads]
        self._pool.give(reversed(self._borrowed))  # so that a repeated call gets the same ones
        return arrays


def _read(staging: wgpu.GPUBuffer, tensor: TensorType, guarded: slice) -> np.ndarray:
    # Plain READ first submits an empty command buffer, which is of no use right after a submit.
    staging.map_sync("READ_NOSYNC")
    mapped = cast(memoryview, staging.read_mapped(copy=False))
    stored = np.frombuffer(mapped, STORAGE[tensor.dtype], math.prod(tensor.shape))
    result = converted(stored, tensor.dtype).reshape(tensor.shape)
    beyond = bytes(mapped[guarded])
    staging.unmap()
    if beyond.strip(JUNK):
        raise PackageError("a pass wrote past the end of its output")
    return result
