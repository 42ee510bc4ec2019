"""The one way to a device: its work runs in order, on a thread of its own."""

from collections.abc import Callable
from typing import TypeVar

import wgpu

from .adapters import adapter_name
from .buffers import Batch, Pool
from .errors import DeviceError
from .forks import claim_webgpu
from .worker import Worker

T = TypeVar("T")


class DeviceQueue:
    """Keeps interrupts away from the device.

    One that lands inside wgpu can leave a lock held, and every later call would then hang.
    """

    def __init__(self, device: wgpu.GPUDevice, pool: Pool, piece: int, *, threaded: bool) -> None:
        self.name = adapter_name(device.adapter)
        self.pool = pool
        self._device, self._piece = device, piece
        self._worker = Worker() if threaded else None

    def run(self, work: Callable[[], T]) -> T:
        """Do the work with the device to oneself."""
        claim_webgpu()
        try:
            return self._worker.run(work) if self._worker else work()
        except wgpu.GPUError as error:
            cause = " ".join(str(error).split())
            raise DeviceError(f"{self.name} failed or was lost: {cause}") from None

    def run_batch(self, work: Callable[[Batch], T]) -> T:
        """The same, for work that fills one submission."""
        return self.run(lambda: work(Batch(self._device, self.pool, self._piece)))
