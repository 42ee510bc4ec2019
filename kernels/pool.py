"""Reuse device buffers."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable

import wgpu

from .storage import buffer_size

_USAGE = wgpu.BufferUsage
ON_DEVICE = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST


class Pool:
    """Idle buffers by usage and size, up to a budget.

    Commands run in order, so a buffer can be given back as soon as its last one is recorded.
    `before_evicting` must submit those.
    """

    def __init__(
        self, device: wgpu.GPUDevice, largest: int, budget: int, before_evicting: Callable[[], None]
    ) -> None:
        self._device, self._largest, self._budget = device, largest, budget
        self._before_evicting = before_evicting
        self._idle: dict[tuple[int, int], list[wgpu.GPUBuffer]] = {}  # least recently used first
        self.idle_bytes = 0
        # Kept here, or the collector would release a buffer with an owner in a reference cycle.
        self._lent: dict[weakref.ref, wgpu.GPUBuffer] = {}
        # Owners die at any moment on any thread, so that only appends here.
        self._orphans: deque[weakref.ref] = deque()
        self._made = 0  # bytes of new buffers since the last were given back

    def take(self, nbytes: int, usage: int = ON_DEVICE) -> wgpu.GPUBuffer:
        """A buffer with arbitrary contents, padded to whole vec4."""
        self.reclaim()
        size = buffer_size(nbytes, self._largest)
        if idle := self._idle.get((usage, size)):
            self.idle_bytes -= size
            return idle.pop()
        self._made += size
        self._trim(self._budget - self._made)  # or a large call would need its own size and this
        return self._device.create_buffer(size=size, usage=usage)

    def lend(self, owner: object, nbytes: int) -> wgpu.GPUBuffer:
        """The one buffer of an owner, which comes back by itself once that is gone."""
        buffer = self._lent[weakref.ref(owner, self._orphans.append)] = self.take(nbytes)
        return buffer

    def reclaim(self) -> None:
        """Take back the lent buffers whose owners are gone."""
        while self._orphans:
            self.give([self._lent.pop(self._orphans.popleft())])

    def give(self, buffers: Iterable[wgpu.GPUBuffer]) -> None:
        for buffer in buffers:
            size = buffer.size
            key = buffer.usage, size
            idle = self._idle[key] = self._idle.pop(key, [])
            idle.append(buffer)
            self.idle_bytes += size
        self._made = 0
        if self.idle_bytes > self._budget:
            self._trim(self._budget)

    def _trim(self, most: int) -> None:
        for (_, size), idle in self._idle.items():
            while idle and self.idle_bytes > most:
                self._before_evicting()
                self.idle_bytes -= size
                idle.pop(0).destroy()
