"""Tensors that stay on the device between calls."""

import weakref
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from .errors import InvalidCall
from .schedule import TensorType

if TYPE_CHECKING:
    from .device import Device

MAX_PENDING_CHECKS = 64


class Tensor:
    """Made by `Device.upload` or by a kernel. Its buffer is reused once the tensor is dropped."""

    def __init__(self, device: "Device", kind: TensorType) -> None:
        self.device = device
        self.kind = kind
        self.shape = kind.shape
        self.dtype = np.dtype(kind.dtype)
        self.buffer = device.pool.take(kind.nbytes)
        # The index checks behind this tensor's values whose outcome is still on the device.
        self.checks: frozenset[IndexCheck] = frozenset()
        weakref.finalize(self, device.pool.orphans.append, self.buffer)

    def __repr__(self) -> str:
        return f"Tensor({self.kind.dtype} {list(self.shape)} on {self.device.name})"

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def numpy(self) -> np.ndarray:
        """Wait for the values. Raises `InvalidCall` if an index on the way was out of range."""
        with self.device.batch() as batch:
            settle(self.device, self.checks)
            self.checks = frozenset()
            batch.download(self.buffer, self.kind)
            return batch.submit()[0]


class IndexCheck:
    """A flag that one call's shaders raise if they meet an index out of range."""

    def __init__(self, device: "Device", operator: str) -> None:
        self.flag = Tensor(device, TensorType((), "uint32"))
        self.operator = operator


def settle(device: "Device", checks: Collection[IndexCheck]) -> None:
    """Wait for the checks, and raise if one failed."""
    if not checks:
        return
    with device.batch() as batch:
        for check in checks:
            batch.download(check.flag.buffer, check.flag.kind)
        for check, raised in zip(checks, batch.submit(), strict=True):
            if raised:
                raise InvalidCall(f"{check.operator}: an index in a device tensor was out of range")
