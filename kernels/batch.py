"""Move arrays into and out of device buffers."""

from typing import NamedTuple, cast

import numpy as np
import wgpu

from .commands import Commands
from .dtypes import DTYPES
from .pool import ON_DEVICE, Pool
from .storage import guarded_size, read_piece, to_storage
from .tensor_type import TensorType
from .wgpu_internals import READ_AFTER_SUBMIT, wait_until_idle

_USAGE = wgpu.BufferUsage
UPLOAD = _USAGE.MAP_WRITE | _USAGE.COPY_SRC
DOWNLOAD = _USAGE.MAP_READ | _USAGE.COPY_DST

_LARGE = 1 << 20  # from here on, a reused staging buffer beats the queue's fresh one


class _Download(NamedTuple):
    source: wgpu.GPUBuffer
    staging: wgpu.GPUBuffer
    tensor: TensorType
    nbytes: int


class Batch:
    """The transfers of one piece of work, and the buffers that they borrow.

    If an error ends it early, those buffers are in no known state, and are not reused.
    An array travels in pieces of at most `piece` bytes, which take turns in one staging buffer.
    """

    def __init__(self, device: wgpu.GPUDevice, commands: Commands, pool: Pool, piece: int) -> None:
        self._device, self._commands, self._pool, self._piece = device, commands, pool, piece
        self._borrowed: list[wgpu.GPUBuffer] = []
        self._downloads: list[_Download] = []

    def borrow(self, nbytes: int, usage: int = ON_DEVICE) -> wgpu.GPUBuffer:
        self._borrowed.append(self._pool.take(nbytes, usage))
        return self._borrowed[-1]

    def upload(self, array: np.ndarray, kind: TensorType, target: wgpu.GPUBuffer) -> None:
        """A small array overtakes recorded commands, so upload before any are recorded."""
        if not array.size:
            return
        itemsize = DTYPES[kind.dtype].itemsize
        if array.size * itemsize < _LARGE:
            self._device.queue.write_buffer(target, 0, to_storage(array, kind))
            return
        staging = self.borrow(min(array.size * itemsize, self._piece), UPLOAD)
        flat, count = array.ravel(), self._piece // itemsize
        for first in range(0, flat.size, count):
            stored = to_storage(flat[first : first + count], kind)
            _finish(staging.map_async(wgpu.MapMode.WRITE))
            staging.write_mapped(stored)
            staging.unmap()
            # Sent at once, so that it travels while the host prepares what follows.
            self._copy_now(staging, 0, target, first * itemsize, stored.nbytes)

    def download(self, source: wgpu.GPUBuffer, tensor: TensorType, *, guard: bool = False) -> None:
        """Have `submit` return this tensor. With `guard`, what follows it must still be junk."""
        nbytes = guarded_size(tensor, source.size) if guard else tensor.nbytes
        first_piece = min(max(nbytes, 4), self._piece)
        staging = self.borrow(first_piece, DOWNLOAD)
        self._commands.encoder.copy_buffer_to_buffer(source, 0, staging, 0, first_piece)
        self._downloads.append(_Download(source, staging, tensor, nbytes))

    def submit(self) -> list[np.ndarray]:
        """Start the work, and wait for it only if something is to be downloaded."""
        self._commands.submit()
        arrays = list(map(self._read, self._downloads))
        self._pool.give(reversed(self._borrowed))  # so that a repeated call gets the same ones
        return arrays

    def _read(self, download: _Download) -> np.ndarray:
        source, staging, tensor, nbytes = download
        array = np.empty(tensor.shape, DTYPES[tensor.dtype])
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
        self._commands.encoder.copy_buffer_to_buffer(source, start, target, at, size)
        self._commands.submit()


def _finish(mapping: wgpu.GPUPromise[None]) -> None:
    try:
        mapping.sync_wait()
    except RuntimeError as error:  # the one failure of the device that wgpu reports this way
        raise wgpu.GPUError(str(error)) from None
