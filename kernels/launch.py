"""One variant of a schedule, compiled, to run on any tensors of the schedule's types."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import wgpu

from .batch import Batch
from .checks import MAX_PAGES, UNREAD, Failure, Page, settled
from .device import Device
from .errors import DeviceError
from .package import FAULT_FLAG
from .program import OFFSET_ALIGNMENT
from .schedule import Schedule
from .tensor import Tensor

Tensors = Mapping[str, Tensor]

_BYTES_OF_A_DISPATCH = 4 << 20  # a GPU writes about as many in the time that one costs the host


class Launch:
    """`uploaded` are the inputs that came as arrays, and are the same in every run."""

    def __init__(
        self, device: Device, schedule: Schedule, variant: str | None, uploaded: Tensors
    ) -> None:
        self._device, self._queue, self._schedule = device, device.queue, schedule
        self._uploaded = uploaded
        self._program = schedule.program(variant)
        self._steps = list(map(device.pipelines.step, self._program.dispatches))
        self._fresh = {
            name: kind.nbytes
            for name, kind in schedule.outputs.items()
            if name not in schedule.overwritten and name not in schedule.views
        }
        self._checks_indices = bool(schedule.checked - uploaded.keys())
        written = sum(self._fresh.values()) + sum(self._program.intermediates.values())
        self._weight = max(len(self._steps), 1) + written / _BYTES_OF_A_DISPATCH

    def outputs(self, inputs: Tensors) -> Tensors:
        """Those that overwrite no input have no memory yet."""
        outputs, overwritten = {}, self._schedule.overwritten
        for name, kind in self._schedule.outputs.items():
            is_new = name not in overwritten
            outputs[name] = Tensor(self._queue, kind) if is_new else inputs[overwritten[name]]
        return outputs

    def queue(self, inputs: Tensors) -> dict[str, Any]:
        """Run it some time before the outputs are needed. Any thread may call this."""
        queue, outputs = self._queue, self.outputs(inputs)
        exposures = queue.exposures
        if exposures and any(tensor.exposed for tensor in inputs.values()):
            queue.run_batch(partial(self.submit, inputs, outputs))
        else:
            queue.defer(partial(self._record_or_fail, inputs, outputs), self._weight)
            if queue.exposures != exposures:  # another thread may have taken an input's buffer
                queue.run(queue.catch_up)
        return self._schedule.grouped(outputs)

    def submit(self, inputs: Tensors, outputs: Tensors, batch: Batch) -> None:
        self.record(inputs, outputs)
        batch.submit()

    def record(
        self,
        inputs: Tensors,
        outputs: Tensors,
        rounds: Iterable[wgpu.ComputePassTimestampWrites | None] = (None,),
    ) -> None:
        """Record the passes once, or once between each of some pairs of timestamps."""
        device, pool, program = self._device, self._queue.pool, self._program
        flag = self._hand_checks_on(inputs, outputs)
        for name in self._schedule.overwritten:
            outputs[name].unshare()
        if self._uploaded:
            inputs = {**inputs, **self._uploaded}
        buffers = {FAULT_FLAG: device.flags.buffer}
        for name, tensor in inputs.items():
            buffers[name] = tensor.memory().buffer
        for name, tensor in outputs.items():
            if name in self._fresh:
                buffers[name] = tensor.allocate(self._fresh[name])
            elif name in self._schedule.views:
                tensor.become_view_of(inputs[self._schedule.views[name]])
            else:
                buffers[name] = tensor.memory().buffer
        for name, nbytes in program.intermediates.items():
            buffers[name] = pool.take(nbytes)
        if device.scrub:
            for name in (*self._fresh, *program.intermediates):
                device.fill_with_junk(buffers[name])
        for timestamps in rounds:
            self._queue.commands.dispatch(
                self._steps, program.uniforms, buffers, flag * OFFSET_ALIGNMENT, timestamps
            )
        if program.intermediates:  # last first, so that the next run gets the same ones
            pool.give([buffers[name] for name in reversed(program.intermediates)])

    def _record_or_fail(self, inputs: Tensors, outputs: Tensors) -> None:
        """The caller has gone on, so an error such as a lack of memory stays with the outputs."""
        try:
            self.record(inputs, outputs)
        except (wgpu.GPUError, DeviceError, MemoryError) as error:
            if self._queue.commands.were_lost:  # and with them the calls before this one
                raise
            failure = Failure(DeviceError, self._queue.cause_of(error))
            for tensor in outputs.values():
                tensor.checks = {failure: 1}

    def _hand_checks_on(self, inputs: Tensors, outputs: Tensors) -> int:
        """Give the outputs the inputs' open checks and this call's own. Return its flag."""
        checks: dict[Page | Failure, int] = {}
        for tensor in inputs.values():
            if tensor.checks:
                if len(tensor.checks) >= MAX_PAGES:  # keeps memory flat along an endless chain
                    tensor.checks = settled(self._queue, tensor.checks)
                for page, bits in tensor.checks.items():
                    checks[page] = checks.get(page, 0) | bits
        flag = UNREAD
        if self._checks_indices:
            page, flag = self._device.flags.claim(self._schedule.operator)
            checks[page] = checks.get(page, 0) | 1 << flag
        for tensor in outputs.values():
            tensor.checks = checks
        return flag
