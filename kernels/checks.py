"""Index checks, whose outcome stays on the device until a tensor that follows from them is read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import wgpu

from .device_queue import DeviceQueue
from .errors import InvalidCall
from .program import OFFSET_ALIGNMENT
from .tensor_type import TensorType

PAGE_FLAGS = 256
MAX_PAGES = 8  # behind one tensor
UNREAD = 0  # the flag of every call whose indices were checked on the host

_PAGE_BYTES = PAGE_FLAGS * OFFSET_ALIGNMENT


class Page:
    """A flag for each of some calls, which its shaders raise at an index out of range."""

    def __init__(self, buffer: wgpu.GPUBuffer) -> None:
        self.buffer = buffer
        self.operators = [""]  # of each flag, from UNREAD on


class Failure(NamedTuple):
    """A check that is known to have failed."""

    kind: type[Exception]
    message: str


# The checks behind a tensor's values. Each page has a bit for each of its flags that counts.
Checks = Mapping[Page | Failure, int]


class Flags:
    """Hands out flags. All are bound in one buffer, so that they cost no bind groups."""

    def __init__(self, queue: DeviceQueue) -> None:
        self._queue = queue
        self.buffer = queue.pool.take(_PAGE_BYTES)
        # A new buffer too: wgpu zeroes lazily, and overlooks a write through a dynamic offset.
        self._page = self._blank_page()

    def claim(self, operator: str) -> tuple[Page, int]:
        if len(self._page.operators) == PAGE_FLAGS:
            self._turn_page()
        page = self._page
        page.operators.append(operator)
        return page, len(page.operators) - 1

    def _turn_page(self) -> None:
        """Each step is submitted before it is relied on, so an error only has it done again."""
        page, commands = self._page, self._queue.commands
        if page.buffer is self.buffer:
            own = self._queue.pool.lend(page, _PAGE_BYTES)
            commands.encoder.copy_buffer_to_buffer(self.buffer, 0, own, 0, _PAGE_BYTES)
            commands.submit()
            page.buffer = own
        self._page = self._blank_page()

    def _blank_page(self) -> Page:
        self._queue.commands.encoder.clear_buffer(self.buffer)
        self._queue.commands.submit()
        return Page(self.buffer)


def settled(queue: DeviceQueue, checks: Checks) -> Checks:
    """Wait for the checks. What is left of them is one failure, or nothing."""
    pages = {page: bits for page, bits in checks.items() if isinstance(page, Page)}
    failures = [each for each in checks if isinstance(each, Failure)]
    if pages and not failures:
        batch = queue.batch()
        for page, bits in pages.items():
            rows = bits.bit_length(), OFFSET_ALIGNMENT // 4
            batch.download(page.buffer, TensorType(rows, "uint32"))
        for (page, bits), flags in zip(pages.items(), batch.submit(), strict=True):
            raised = [flag for flag in np.flatnonzero(flags[:, 0]).tolist() if bits >> flag & 1]
            failures += [_out_of_range(page.operators[flag]) for flag in raised]
    return dict.fromkeys(failures[:1], 1)


def raise_failure(checks: Checks, kind: type[Exception] = Exception) -> None:
    for each in checks:
        if isinstance(each, Failure) and issubclass(each.kind, kind):
            raise each.kind(each.message)


def _out_of_range(operator: str) -> Failure:
    return Failure(InvalidCall, f"{operator}: an index in a device tensor was out of range")
