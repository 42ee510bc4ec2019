"""Check and time kernels: on the device with a cold cache, in a loop, and from NumPy to NumPy."""

import copy
import statistics
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import wgpu

from .bench_cases import BenchCase
from .call import Call, Recorder
from .device import Device
from .kernel import Kernel
from .package import Package
from .tensor import Tensor
from .variadic import flattened

# Several times any GPU's cache. Software drivers get less, or flushing would be all they did.
FLUSH_BYTES = 256 << 20
SOFTWARE_FLUSH_BYTES = 16 << 20
# A timing repeats this often, unless that would take longer than the budget.
REPEATS = 25
BUDGET_MS = 200
LOOP_CALLS = 200
WAKE_MARGIN, WAKE_SECONDS = 1.03, 2

_FLUSH = """
@group(0) @binding(0) var<storage, read_write> scratch: array<vec4<u32>>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) { scratch[id.y * 65536u + id.x] = vec4(0u); }
"""
_FLUSH_ROW_BYTES = 16 * 65536

# Takes each output as an argument. Says what is wrong with them, or gives None.
Check = Callable[..., str | None]


class WrongResult(Exception):
    """A variant failed its check, so it has no time."""


@dataclass(frozen=True)
class Timing:
    variant: str
    gpu_ms: float
    least_bytes: int
    copy_share: float  # of the copy bandwidth, on the bytes that must move


@dataclass(frozen=True)
class Prepared:
    """A case as a call on device tensors."""

    case: BenchCase
    call: Call
    overwritten: list[tuple[Tensor, Tensor]]  # each after a copy with its first values

    def restorer(self) -> Recorder:
        """What records the return to those values. A repeated `max` would find nothing to do."""
        buffers = [(first.buffer, target.buffer) for first, target in self.overwritten]

        def restore(encoder: wgpu.GPUCommandEncoder) -> None:
            for first, target in buffers:
                encoder.copy_buffer_to_buffer(first, 0, target, 0, target.size)

        return restore


class Bench:
    """Times calls on one device."""

    def __init__(self, device: Device) -> None:
        self.device = device
        wanted = SOFTWARE_FLUSH_BYTES if device.software else FLUSH_BYTES
        self._flush_bytes = min(wanted, device.max_bytes)
        gpu = device.wgpu
        scratch = gpu.create_buffer(size=self._flush_bytes, usage=wgpu.BufferUsage.STORAGE)
        stage = wgpu.ProgrammableStage(module=gpu.create_shader_module(code=_FLUSH))
        self._flusher = gpu.create_compute_pipeline(layout="auto", compute=stage)
        self._scratch = gpu.create_bind_group(
            layout=self._flusher.get_bind_group_layout(0),
            entries=[{"binding": 0, "resource": {"buffer": scratch}}],
        )
        source = np.random.default_rng(0).integers(2**32, size=self._flush_bytes // 4, dtype="u4")
        copier = Kernel(Package(Path(__file__).with_name("bench_copy")), device)
        self._copy = copier.bind(source=device.upload(source))
        self._full_speed_ms = min(
            self._copy_ms(REPEATS) for _ in range(1 if device.software else 10)
        )
        self.copy_bytes_per_ms = 2 * source.nbytes / self._full_speed_ms  # read and written

    def flush(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Record a write that pushes everything else out of the cache."""
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(self._flusher)
        compute.set_bind_group(0, self._scratch)
        compute.dispatch_workgroups(256, self._flush_bytes // _FLUSH_ROW_BYTES)
        compute.end()

    def _copy_ms(self, repeats: int) -> float:
        return statistics.median(self._copy.time(None, repeats, self.flush))

    def wake(self) -> None:
        """Keep the GPU busy until it copies as fast as it did at first.

        Between timings it is idle for long enough to halve its clock.
        """
        if self.device.software:
            return
        deadline = time.monotonic() + WAKE_SECONDS
        while self._copy_ms(REPEATS) > WAKE_MARGIN * self._full_speed_ms:
            if time.monotonic() > deadline:
                warnings.warn("the GPU is slower than at the start: is it shared?", stacklevel=1)
                return
            self._copy_ms(10 * REPEATS)

    def gpu_ms(self, prepared: Prepared, variant: str | None = None) -> float:
        """The median time over all passes, each run on the first values and after a flush."""
        restore = prepared.restorer()

        def before(encoder: wgpu.GPUCommandEncoder) -> None:
            restore(encoder)
            self.flush(encoder)

        (first,) = prepared.call.time(variant, 1, before)
        self.wake()
        return statistics.median(prepared.call.time(variant, repeats_for(first), before))

    def prepare(
        self, kernel: Kernel, case: BenchCase, inputs: Mapping[str, np.ndarray]
    ) -> Prepared:
        kernel.bind(**inputs, **case.arguments | {"in_place": False})  # refuses before any upload
        tensors = self._on_device(kernel, inputs)
        call = kernel.bind(**tensors, **case.arguments)
        names = kernel.manifest.in_place_outputs.values() if case.in_place else ()
        return Prepared(case, call, [(copy.copy(tensors[name]), tensors[name]) for name in names])

    def loop_ms(self, kernel: Kernel, case: BenchCase, inputs: Mapping[str, np.ndarray]) -> float:
        call = partial(kernel, **self._on_device(kernel, inputs), **case.arguments)
        self.wake()
        return loop_ms(call, self.device.wait)

    def _on_device(self, kernel: Kernel, inputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
        on_host = kernel.manifest.host_inputs
        return {
            name: array if name in on_host else self.device.upload(array)
            for name, array in inputs.items()
        }

    def measure(self, prepared: Prepared, variant: str, check: Check) -> Timing:
        """Time a variant. Raises `WrongResult` instead if its output fails the check."""
        call, gpu = prepared.call, self.device.wgpu
        encoder = gpu.create_command_encoder()
        prepared.restorer()(encoder)
        gpu.queue.submit([encoder.finish()])
        # Unscrubbed, a reused buffer could still hold the previous variant's right answer.
        scrub, self.device.scrub = self.device.scrub, True
        try:
            outputs = [tensor.numpy() for tensor in flattened(call.run(variant)).values()]
        finally:
            self.device.scrub = scrub
        if wrong := check(*outputs):
            raise WrongResult(wrong)
        gpu_ms = self.gpu_ms(prepared, variant)
        is_view = not call.shaders(variant)
        least = 0 if is_view else prepared.case.least_bytes(*outputs)
        share = least / self.copy_bytes_per_ms / gpu_ms if gpu_ms else 0.0
        return Timing(variant, gpu_ms, least, share)


def wall_ms(call: Callable[[], object]) -> float:
    """The median time of a warm call, by the host's clock."""

    def once() -> float:
        start = time.perf_counter()
        call()
        return (time.perf_counter() - start) * 1e3

    call()
    times = [once()]
    times += [once() for _ in range(repeats_for(times[0]) - 1)]
    return statistics.median(times)


def loop_ms(call: Callable[[], object], wait: Callable[[], object]) -> float:
    """The time of each call in a loop that ends with a wait for the device."""

    def loop(calls: int) -> None:
        for _ in range(calls):
            call()
        wait()

    calls = repeats_for(wall_ms(partial(loop, 1)), LOOP_CALLS)
    return wall_ms(partial(loop, calls)) / calls


def repeats_for(first_ms: float, most: int = REPEATS) -> int:
    return most if first_ms * most < BUDGET_MS else max(int(BUDGET_MS / first_ms), 3)
