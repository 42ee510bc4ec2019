"""Tensors that stay on the device between calls."""

from collections.abc import Collection
from typing import NoReturn

import numpy as np

from .buffers import Batch
from .device_queue import DeviceQueue
from .errors import InvalidCall
from .schedule import TensorType

MAX_PENDING_CHECKS = 64


class Tensor:
    """Made by `Device.upload` or by a kernel. Its buffer is reused once the tensor is dropped."""

    def __init__(self, queue: DeviceQueue, kind: TensorType) -> None:
        self.queue = queue
        self.kind = kind
        self.shape = kind.shape
        self.dtype = np.dtype(kind.dtype)
        self.buffer = queue.pool.lend(self, kind.nbytes)
        # The index checks behind this tensor's values whose outcome is still on the device.
        self.checks: frozenset[IndexCheck] = frozenset()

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
        batch.encoder.copy_buffer_to_buffer(self.buffer, 0, twin.buffer, 0, self.buffer.size)
        batch.submit()
        return twin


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
