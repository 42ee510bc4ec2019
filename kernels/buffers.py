"""Reuse device buffers, and move arrays into and out of them."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple, cast

import numpy as np
import wgpu

from .dtypes import STORAGE, name_of
from .schedule import TensorType
from .storage import buffer_size, guarded_size, read_piece, to_storage
from .wgpu_internals import READ_AFTER_SUBMIT, wait_until_idle

_USAGE = wgpu.BufferUsage
ON_DEVICE = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST
UPLOAD = _USAGE.MAP_WRITE | _USAGE.COPY_SRC
DOWNLOAD = _USAGE.MAP_READ | _USAGE.COPY_DST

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
        # Finalizers run at any moment on any thread, so they only append here.
        self._orphans: deque[wgpu.GPUBuffer] = deque()
        self._made = 0  # bytes of new buffers since the last were given back

    @property
    def idle_bytes(self) -> int:
        return sum(size * len(idle) for (_, size), idle in self._idle.items())

    def take(self, nbytes: int, usage: int = ON_DEVICE) -> wgpu.GPUBuffer:
        """A buffer with arbitrary contents, padded to whole vec4."""
        self.reclaim()
        size = buffer_size(nbytes, self._largest)
        if idle := self._idle.get((usage, size)):
            return idle.pop()
        self._made += size
        self._trim(self._budget - self._made)  # or a large call would need its own size and this
        return self._device.create_buffer(size=size, usage=usage)

    def lend(self, owner: object, nbytes: int) -> wgpu.GPUBuffer:
        """A buffer that comes back by itself once its owner is gone."""
        buffer = self.take(nbytes)
        # Not __del__: in a reference cycle, the collector would release the buffer as well.
        weakref.finalize(owner, self._orphans.append, buffer).atexit = False
        return buffer

    def reclaim(self) -> None:
        """Take back the lent buffers whose owners are gone."""
        if self._orphans:
            self.give([self._orphans.popleft() for _ in range(len(self._orphans))])

    def give(self, buffers: Iterable[wgpu.GPUBuffer]) -> None:
        for buffer in buffers:
            key = buffer.usage, buffer.size
            idle = self._idle.pop(key, [])
            idle.append(buffer)
            self._idle[key] = idle
        self._made = 0
        self._trim(self._budget)

    def _trim(self, most: int) -> None:
        while self.idle_bytes > max(most, 0):
            key = next(iter(self._idle))
            if self._idle[key]:
                self._idle[key].pop(0).destroy()
                self._on_evict()
            else:
                del self._idle[key]


class _Download(NamedTuple):
    source: wgpu.GPUBuffer
    staging: wgpu.GPUBuffer
    tensor: TensorType
    nbytes: int


class Batch:
    """The commands of one submission, and the buffers that they borrow.

    If an error ends it early, those buffers are in no known state, and are not reused.
    An array travels in pieces of at most `piece` bytes, which take turns in one staging buffer.
    """

    def __init__(self, device: wgpu.GPUDevice, pool: Pool, piece: int) -> None:
        self._device, self._queue, self._pool, self._piece = device, device.queue, pool, piece
        self.encoder = device.create_command_encoder()
        self._borrowed: list[wgpu.GPUBuffer] = []
        self._downloads: list[_Download] = []

    def borrow(self, nbytes: int, usage: int = ON_DEVICE) -> wgpu.GPUBuffer:
        self._borrowed.append(self._pool.take(nbytes, usage))
        return self._borrowed[-1]

    def upload(self, array: np.ndarray, target: wgpu.GPUBuffer) -> None:
        if not array.size:
            return
        itemsize = STORAGE[name_of(array.dtype)].itemsize
        if array.size * itemsize < _LARGE:
            self._queue.write_buffer(target, 0, to_storage(array))
            return
        staging = self.borrow(min(array.size * itemsize, self._piece), UPLOAD)
        flat, count = array.ravel(), self._piece // itemsize
        for first in range(0, flat.size, count):
            stored = to_storage(flat[first : first + count])
            _finish(staging.map_async(wgpu.MapMode.WRITE))
            staging.write_mapped(stored.view(np.uint8))
            staging.unmap()
            # Sent at once, so that it travels while the host prepares what follows.
            self._copy_now(staging, 0, target, first * itemsize, stored.nbytes)

    def download(self, source: wgpu.GPUBuffer, tensor: TensorType, *, guard: bool = False) -> None:
        """Have `submit` return this tensor. With `guard`, what follows it must still be junk."""
        nbytes = guarded_size(tensor, source.size) if guard else tensor.nbytes
        first_piece = min(max(nbytes, 4), self._piece)
        staging = self.borrow(first_piece, DOWNLOAD)
        self.encoder.copy_buffer_to_buffer(source, 0, staging, 0, first_piece)
        self._downloads.append(_Download(source, staging, tensor, nbytes))

    def submit(self) -> list[np.ndarray]:
        """Start the work, and wait for it only if something is to be downloaded."""
        self._queue.submit([self.encoder.finish()])
        arrays = list(map(self._read, self._downloads))
        self._pool.give(reversed(self._borrowed))  # so that a repeated call gets the same ones
        return arrays

    def _read(self, download: _Download) -> np.ndarray:
        source, staging, tensor, nbytes = download
        array = np.empty(tensor.shape, tensor.dtype)
        for start in range(0, max(nbytes, 1), self._piece):  # an empty one also waits for the work
            size = min(nbytes - start, self._piece)
            if start:
                self._copy_now(source, start, staging, 0, size)
            mapping = staging.map_async(READ_AFTER_SUBMIT)
            wait_until_idle(self._device)
            _finish(mapping)
            data = cast(memoryview, staging.read_mapped(copy=False))
            read_piece(data[:size], start, tensor, array)
            staging.unmap()
        return array

    def _copy_now(
        self, source: wgpu.GPUBuffer, start: int, target: wgpu.GPUBuffer, at: int, size: int
    ) -> None:
        encoder = self._device.create_command_encoder()
        encoder.copy_buffer_to_buffer(source, start, target, at, size)
        self._queue.submit([encoder.finish()])


def _finish(mapping: wgpu.GPUPromise[None]) -> None:
    try:
        mapping.sync_wait()
    except RuntimeError as error:  # the one failure of the device that wgpu reports this way
        raise wgpu.GPUError(str(error)) from None
