"""One call of a kernel: its checked arguments, and the ways to run them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import wgpu

from .buffers import Batch
from .device import Device
from .errors import DeviceError
from .package import FAULT_FLAG
from .schedule import Program, Schedule, TensorType
from .tensor import MAX_PENDING_CHECKS, IndexCheck, Tensor, settle
from .wgpu_internals import nanoseconds_per_tick

Recorder = Callable[[wgpu.GPUCommandEncoder], None]


class Call:
    """Made by `Kernel.bind`. Outputs are device tensors if any input is one, else NumPy arrays.

    Arrays are uploaded by the first run, and later runs reuse those copies.
    """

    def __init__(
        self,
        device: Device,
        operator: str,
        schedule: Schedule,
        inputs: dict[str, np.ndarray | Tensor],
        overwritten: dict[str, Tensor],
    ) -> None:
        self._device, self._operator, self._schedule = device, operator, schedule
        self._inputs, self._overwritten = inputs, overwritten
        self._resident = {name: x for name, x in inputs.items() if isinstance(x, Tensor)}
        self._uploaded: dict[str, Tensor] = {}

    @property
    def variants(self) -> list[str]:
        """The variants that are correct for this call, with the one that `run` picks first."""
        return self._device.queue.run(lambda: list(self._schedule.variants))

    def shaders(self, variant: str | None = None) -> list[str]:
        """The WGSL of each pass."""
        program = self._device.queue.run(partial(self._schedule.program, variant))
        return [dispatch.shader.code for dispatch in program.dispatches]

    def run(self, variant: str | None = None) -> dict[str, Any]:
        return self._device.queue.run_batch(partial(self._run, variant))

    def time(
        self, variant: str | None = None, repeats: int = 1, before: Recorder | None = None
    ) -> list[float]:
        """The device's milliseconds over all passes, for each of some runs in one submission.

        `before` may record work ahead of each run, such as a cache flush.
        """
        if "timestamp-query" not in self._device.features:
            raise DeviceError(f"{self._device.name} has no timestamp queries")
        return self._device.queue.run_batch(partial(self._time, variant, repeats, before))

    def _run(self, variant: str | None, batch: Batch) -> dict[str, Any]:
        program, types = self._schedule.program(variant), self._schedule.outputs
        buffers, tensors = self._allocate(batch, program)
        if program.dispatches:
            self._device.encode(batch, program, buffers)
        if tensors:
            batch.submit()
            return self._schedule.grouped(tensors)
        for name, kind in types.items():
            is_scrubbed = self._device.scrub and name not in self._schedule.views
            batch.download(buffers[name], kind, guard=is_scrubbed)
        return self._schedule.grouped(dict(zip(types, batch.submit(), strict=True)))

    def _time(
        self, variant: str | None, repeats: int, before: Recorder | None, batch: Batch
    ) -> list[float]:
        device, program = self._device, self._schedule.program(variant)
        queries = device.wgpu.create_query_set(type="timestamp", count=2 * repeats)
        buffers, _tensors = self._allocate(batch, program)  # they own their buffers
        for start in range(0, 2 * repeats, 2):
            if before:
                before(batch.encoder)
            writes = wgpu.ComputePassTimestampWrites(
                query_set=queries,
                beginning_of_pass_write_index=start,
                end_of_pass_write_index=start + 1,
            )
            device.encode(batch, program, buffers, writes)
        usage = wgpu.BufferUsage.QUERY_RESOLVE | wgpu.BufferUsage.COPY_SRC
        resolved = batch.borrow(16 * repeats, usage)
        batch.encoder.resolve_query_set(queries, 0, 2 * repeats, resolved, 0)
        batch.download(resolved, TensorType((repeats, 4), "uint32"))
        ticks = batch.submit()[0].view(np.int64)
        return ((ticks[:, 1] - ticks[:, 0]) * nanoseconds_per_tick(device.wgpu) / 1e6).tolist()

    def _allocate(
        self, batch: Batch, program: Program
    ) -> tuple[dict[str, wgpu.GPUBuffer], dict[str, Tensor]]:
        """A buffer for every tensor, and the outputs themselves if they stay on the device."""
        device = self._device
        for tensor in self._overwritten.values():
            tensor.unshare()
        buffers = {name: self._place(batch, name).buffer for name in self._inputs}
        buffers[FAULT_FLAG] = device.unread_flag
        fresh = {name: batch.borrow(size) for name, size in program.intermediates.items()}
        tensors = self._output_tensors(batch, buffers) if self._resident else {}
        for name, kind in self._schedule.outputs.items():
            if name in self._overwritten:
                buffers[name] = tensors[name].buffer
            elif name in self._schedule.views:
                buffers[name] = buffers[self._schedule.views[name]]
            else:
                fresh[name] = tensors[name].buffer if tensors else batch.borrow(kind.nbytes)
        if device.scrub:
            for buffer in fresh.values():
                device.fill_with_junk(batch, buffer)
        return buffers | fresh, tensors

    def _place(self, batch: Batch, name: str) -> Tensor:
        value = self._inputs[name]
        if isinstance(value, Tensor):
            return value
        if name not in self._uploaded:
            tensor = Tensor(self._device.queue, self._schedule.inputs[name])
            batch.upload(value, tensor.buffer)
            self._uploaded[name] = tensor
        return self._uploaded[name]

    def _output_tensors(
        self, batch: Batch, buffers: dict[str, wgpu.GPUBuffer]
    ) -> dict[str, Tensor]:
        """Each carries the inputs' open index checks, and this call's if it adds a flag."""
        queue = self._device.queue
        checks = frozenset().union(*(tensor.checks for tensor in self._resident.values()))
        if len(checks) >= MAX_PENDING_CHECKS:  # keeps memory flat along an endless chain of calls
            settle(queue, checks)
            checks = frozenset()
            for tensor in self._resident.values():
                tensor.checks = checks
        if self._schedule.ranges.keys() & self._resident.keys():
            check = IndexCheck(queue, batch, self._operator)
            buffers[FAULT_FLAG] = check.flag.buffer
            checks |= {check}
        bases = {name: self._place(batch, base) for name, base in self._schedule.views.items()}
        tensors = {
            name: self._overwritten.get(name) or Tensor(queue, kind, bases.get(name))
            for name, kind in self._schedule.outputs.items()
        }
        for tensor in tensors.values():
            tensor.checks = checks
        return tensors
