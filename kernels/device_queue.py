"""The one way to a device: its work runs in order, on a thread of its own."""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

import wgpu

from .adapters import adapter_name
from .batch import Batch
from .commands import Commands
from .errors import DeviceError
from .forks import claim_webgpu
from .pool import Pool
from .worker import Worker

T = TypeVar("T")

# Queued work is submitted once it weighs as much as this many small dispatches.
MAX_BACKLOG = 128


class DeviceQueue:
    """Keeps interrupts away from the device.

    One that lands inside wgpu can leave a lock held, and every later call would then hang.
    All that another thread does is to append to the backlog, which no interrupt can split.
    """

    def __init__(
        self, device: wgpu.GPUDevice, largest: int, *, software: bool, threaded: bool
    ) -> None:
        self.name = adapter_name(device.adapter)
        self.commands = Commands(device)
        budget = 256 << 20 if software else 2 << 30
        self.pool = Pool(device, largest, budget, self.commands.release_buffers)
        self.exposures = 0  # how often a tensor has handed its buffer out
        self._device = device
        # A software device's staging buffers are the host's memory too, and are best kept small.
        self._piece = 4 << 20 if software else 1 << 32
        self._worker = Worker() if threaded else None
        self._backlog: deque[Callable[[], None]] = deque()
        self._weight = 0.0
        self._loss = ""

    def run(self, work: Callable[[], T]) -> T:
        """Do the work with the device to oneself."""
        claim_webgpu()
        try:
            return self._worker.run(work) if self._worker else work()
        except wgpu.GPUError as error:
            raise DeviceError(self.cause_of(error)) from None

    def run_batch(self, work: Callable[[Batch], T]) -> T:
        """The same, for work that records commands. All that was queued is submitted first."""

        def in_turn() -> T:
            try:
                self.catch_up()
                return work(self.batch())
            except BaseException:
                self.commands.discard()
                raise

        return self.run(in_turn)

    def defer(self, record: Callable[[], None], weight: float) -> None:
        """Queue a function that records commands. If it raises, the device counts as lost."""
        claim_webgpu()
        if self._loss:
            raise DeviceError(self._loss)
        self._backlog.append(record)
        self._weight += weight
        if self._weight >= MAX_BACKLOG:
            self.run(self.catch_up)

    def catch_up(self) -> None:
        """Submit the backlog. This and `batch` are for work that has the device."""
        if self._loss:
            raise DeviceError(self._loss)
        if not self._backlog:
            return
        self._weight = 0
        try:
            for _ in range(len(self._backlog)):
                self._backlog.popleft()()  # its tensors go at once, and the next can reuse them
            self.commands.submit()
        except BaseException as error:
            self._loss = self.cause_of(error)  # nobody can tell which tensors were written
            raise

    def batch(self) -> Batch:
        return Batch(self._device, self.commands, self.pool, self._piece)

    def cause_of(self, error: BaseException) -> str:
        if isinstance(error, DeviceError):
            return str(error)
        cause = " ".join(str(error).split()) or type(error).__name__
        return f"{self.name} failed or was lost: {cause}"
