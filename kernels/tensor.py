"""Tensors that stay on the device between calls."""

from types import MappingProxyType
from typing import NoReturn
from weakref import WeakSet

import numpy as np
import wgpu

from .batch import Batch
from .checks import Checks, raise_failure, settled
from .device_queue import DeviceQueue
from .dtypes import DTYPES
from .errors import DeviceError
from .tensor_type import TensorType


class Memory:
    """A buffer, which is reused once all the tensors that share it are dropped."""

    sharers: "WeakSet[Tensor] | None" = None  # from the first view on

    def __init__(self, queue: DeviceQueue, nbytes: int) -> None:
        self.buffer = queue.pool.lend(self, nbytes)


class Tensor:
    """Made by `Device.upload` or by a kernel. It gets its memory when that call is recorded.

    A view has the elements of its base in another shape. They share a buffer until one of them
    is overwritten, so that each behaves as if it had its own.
    """

    checks: Checks = MappingProxyType({})
    exposed = False  # the caller has its buffer, so no call on it may wait in the backlog
    _memory: Memory | None = None
    _is_view = False

    def __init__(self, queue: DeviceQueue, kind: TensorType) -> None:
        self.queue = queue
        self.kind = kind

    @property
    def shape(self) -> tuple[int, ...]:
        return self.kind.shape

    @property
    def dtype(self) -> np.dtype:
        return DTYPES[self.kind.dtype]

    @property
    def buffer(self) -> wgpu.GPUBuffer:
        """For work of the caller's own, which follows every call that has returned."""
        return self.queue.run_batch(self._expose)

    def __repr__(self) -> str:
        return f"Tensor({self.kind.dtype} {list(self.shape)} on {self.queue.name})"

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def __copy__(self) -> "Tensor":
        return self.queue.run_batch(self._duplicate)

    def __deepcopy__(self, memo: dict) -> "Tensor":
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device tensor cannot be pickled; pickle its numpy() instead")

    def numpy(self) -> np.ndarray:
        """Wait for the values. Raises `InvalidCall` if an index on the way was out of range."""
        return self.queue.run_batch(self._download)

    # What follows is for work that has the device.

    def memory(self) -> Memory:
        if not self._memory:
            raise_failure(self.checks, DeviceError)  # of the call that was to give it some
        assert self._memory
        return self._memory

    def allocate(self, nbytes: int) -> wgpu.GPUBuffer:
        self._memory = Memory(self.queue, nbytes)
        return self._memory.buffer

    def become_view_of(self, base: "Tensor") -> None:
        memory = base.memory()
        memory.sharers = memory.sharers or WeakSet([base])
        memory.sharers.add(self)
        self._memory, self._is_view, self.exposed = memory, True, base.exposed

    def unshare(self) -> None:
        """Have the buffer alone, to overwrite it. Only views ever move to another buffer."""
        shared = self.memory().sharers
        if not shared or len(shared) == 1:
            return
        moving = [self] if self._is_view else [each for each in shared if each is not self]
        copy = self._copy_of_memory()
        copy.sharers = WeakSet(moving)
        for tensor in moving:
            tensor._memory = copy
            shared.remove(tensor)

    def _expose(self, batch: Batch) -> wgpu.GPUBuffer:
        raise_failure(self.checks, DeviceError)
        if not self.exposed:
            for tensor in self.memory().sharers or [self]:
                tensor.exposed = True
            self.queue.exposures += 1
            self.queue.catch_up()  # with what other threads have queued meanwhile
        return self.memory().buffer

    def _download(self, batch: Batch) -> np.ndarray:
        self.checks = settled(self.queue, self.checks)
        raise_failure(self.checks)
        batch.download(self.memory().buffer, self.kind)
        return batch.submit()[0]

    def _duplicate(self, batch: Batch) -> "Tensor":
        twin = Tensor(self.queue, self.kind)
        twin._memory, twin.checks = self._copy_of_memory(), self.checks
        return twin

    def _copy_of_memory(self) -> Memory:
        source, copy = self.memory().buffer, Memory(self.queue, self.kind.nbytes)
        self.queue.commands.encoder.copy_buffer_to_buffer(source, 0, copy.buffer, 0, source.size)
        self.queue.commands.submit()
        return copy
