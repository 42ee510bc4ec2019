"""One call of a kernel: its checked arguments, and the ways to run them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import wgpu

from .batch import Batch
from .device import Device
from .errors import DeviceError
from .launch import Launch, Tensors
from .schedule import Schedule
from .tensor import Tensor
from .tensor_type import TensorType
from .wgpu_internals import nanoseconds_per_tick

Recorder = Callable[[wgpu.GPUCommandEncoder], None]


class Call:
    """Made by `Kernel.bind`. Outputs are device tensors if any input is one, else NumPy arrays.

    Arrays are uploaded by the first run, and later runs reuse those copies.
    """

    def __init__(
        self, device: Device, schedule: Schedule, inputs: dict[str, np.ndarray | Tensor]
    ) -> None:
        self._device, self._schedule, self._inputs = device, schedule, inputs
        self._resident = {name: x for name, x in inputs.items() if isinstance(x, Tensor)}
        self._uploaded: dict[str, Tensor] = {}
        # The variants that have run on device tensors. They are known to work, and can be queued.
        self.proven: dict[str | None, Launch] = {}

    @property
    def variants(self) -> list[str]:
        """The variants that are correct for this call, with the one that `run` picks first."""
        return self._device.queue.run(lambda: list(self._schedule.variants))

    def shaders(self, variant: str | None = None) -> list[str]:
        """The WGSL of each pass."""
        program = self._device.queue.run(partial(self._schedule.program, variant))
        return [dispatch.shader.code for dispatch in program.dispatches]

    def run(self, variant: str | None = None) -> dict[str, Any]:
        if launch := self.proven.get(variant):
            return launch.queue(self._resident)
        return self._device.queue.run_batch(partial(self._run, variant))

    def is_repeatable(self, tensors: Tensors) -> bool:
        """Whether the host has had no need of the values in any of the call's device tensors."""
        has_read_indices = self._schedule.ranges and self._schedule.has_empty_output
        return bool(tensors) and tensors == self._resident and not has_read_indices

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
        launch = self._launch(variant, batch)
        outputs = launch.outputs(self._resident)
        if self._resident:
            launch.submit(self._resident, outputs, batch)
            self.proven[variant] = launch
            return self._schedule.grouped(outputs)
        launch.record({}, outputs)
        for name, tensor in outputs.items():
            is_scrubbed = self._device.scrub and name not in self._schedule.views
            batch.download(tensor.memory().buffer, tensor.kind, guard=is_scrubbed)
        return self._schedule.grouped(dict(zip(outputs, batch.submit(), strict=True)))

    def _time(
        self, variant: str | None, repeats: int, before: Recorder | None, batch: Batch
    ) -> list[float]:
        gpu, commands = self._device.wgpu, self._device.queue.commands
        queries = gpu.create_query_set(type="timestamp", count=2 * repeats)

        def rounds() -> Iterator[wgpu.ComputePassTimestampWrites]:
            for start in range(0, 2 * repeats, 2):
                if before:
                    before(commands.encoder)
                yield wgpu.ComputePassTimestampWrites(
                    query_set=queries,
                    beginning_of_pass_write_index=start,
                    end_of_pass_write_index=start + 1,
                )

        launch = self._launch(variant, batch)
        launch.record(self._resident, launch.outputs(self._resident), rounds())
        usage = wgpu.BufferUsage.QUERY_RESOLVE | wgpu.BufferUsage.COPY_SRC
        resolved = batch.borrow(16 * repeats, usage)
        commands.encoder.resolve_query_set(queries, 0, 2 * repeats, resolved, 0)
        batch.download(resolved, TensorType((repeats, 4), "uint32"))
        ticks = batch.submit()[0].view(np.int64)
        return ((ticks[:, 1] - ticks[:, 0]) * nanoseconds_per_tick(gpu) / 1e6).tolist()

    def _launch(self, variant: str | None, batch: Batch) -> Launch:
        for name, value in self._inputs.items():
            if not isinstance(value, Tensor) and name not in self._uploaded:
                tensor = Tensor(self._device.queue, self._schedule.inputs[name])
                batch.upload(value, tensor.kind, tensor.allocate(tensor.kind.nbytes))
                self._uploaded[name] = tensor
        return Launch(self._device, self._schedule, variant, self._uploaded)
