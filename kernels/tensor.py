"""Tensors that stay on the device between calls."""

from collections.abc import Collection
from functools import partial
from typing import NoReturn
from weakref import WeakSet

import numpy as np
import wgpu

from .buffers import Batch
from .device_queue import DeviceQueue
from .errors import InvalidCall
from .schedule import TensorType

MAX_PENDING_CHECKS = 64


class _Memory:
    """A buffer, which is reused once all the tensors that share it are dropped."""

    def __init__(self, queue: DeviceQueue, nbytes: int) -> None:
        self.buffer = queue.pool.lend(self, nbytes)
        self.tensors: WeakSet[Tensor] = WeakSet()


class Tensor:
    """Made by `Device.upload` or by a kernel.

    A view has the elements of its `base` in another shape. They share a buffer until one of them
    is overwritten, so that each behaves as if it had its own.
    """

    def __init__(self, queue: DeviceQueue, kind: TensorType, base: "Tensor | None" = None) -> None:
        self.queue = queue
        self.kind = kind
        self.shape = kind.shape
        self.dtype = np.dtype(kind.dtype)
        self._is_view = base is not None
        self._memory = base._memory if base else _Memory(queue, kind.nbytes)
        self._memory.tensors.add(self)
        # The index checks behind this tensor's values whose outcome is still on the device.
        self.checks: frozenset[IndexCheck] = frozenset()

    @property
    def buffer(self) -> wgpu.GPUBuffer:
        return self._memory.buffer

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

    def _download(self, batch: Batch) -> np.ndarray:
        settle(self.queue, self.checks)
        self.checks = frozenset()
        batch.download(self.buffer, self.kind)
        return batch.submit()[0]

    def _duplicate(self, batch: Batch) -> "Tensor":
        twin = Tensor(self.queue, self.kind)
        twin.checks = self.checks
        self._copy_to(twin.buffer, batch)
        return twin

    def _copy_to(self, target: wgpu.GPUBuffer, batch: Batch) -> None:
        batch.encoder.copy_buffer_to_buffer(self.buffer, 0, target, 0, self.buffer.size)
        batch.submit()

    def unshare(self) -> None:
        """Have the buffer alone, to overwrite it. Only views ever move to another buffer."""
        shared = self._memory
        others = [tensor for tensor in shared.tensors if tensor is not self]
        if not others:
            return
        copy = _Memory(self.queue, self.kind.nbytes)
        self.queue.run_batch(partial(self._copy_to, copy.buffer))
        for tensor in [self] if self._is_view else others:
            shared.tensors.remove(tensor)
            copy.tensors.add(tensor)
            tensor._memory = copy


class IndexCheck:
    """A flag that one call's shaders raise if they meet an index out of range."""

    def __init__(self, queue: DeviceQueue, batch: Batch, operator: str) -> None:
        self.flag = Tensor(queue, TensorType((), "uint32"))
        self.operator = operator
        # Unlike a recorded command, an upload takes effect even if the batch is abandoned.
        batch.upload(np.zeros((), np.uint32), self.flag.buffer)


def settle(queue: DeviceQueue, checks: Collection[IndexCheck]) -> None:
    """Wait for the checks, and raise if one failed."""

    def read_flags(batch: Batch) -> list[np.ndarray]:
        for check in checks:
            batch.download(check.flag.buffer, check.flag.kind)
        return batch.submit()

    if not checks:
        return
    for check, raised in zip(checks, queue.run_batch(read_flags), strict=True):
        if raised:
            raise InvalidCall(f"{check.operator}: an index in a device tensor was out of range")
