"""A warm call on tiny tensors, against the same round trip written by hand in wgpu."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import wgpu

from opconform.kernels import Device, get_kernel
from opconform.kernels.wgpu_internals import READ_AFTER_SUBMIT

CALLS = 1000
_HEAD = """
@group(0) @binding(0) var<storage, read_write> output: array<f32>;
@group(0) @binding(1) var<storage> data: array<f32>;
"""
_TRILU = """
@compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {
  output[i] = select(0.0, data[i], i % 4u >= i / 4u);
}
"""
_SCATTER = """
@group(0) @binding(2) var<storage> indices: array<u32>;
@group(0) @binding(3) var<storage> updates: array<f32>;
@compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {
  output[i] = data[i];
  storageBarrier();
  if i < 8u { output[indices[i / 4u] * 4u + i % 4u] = updates[i]; }
}
"""
_DATA = np.arange(1, 17, dtype=np.float32).reshape(4, 4)
CASES = {
    "Trilu": (_TRILU, {"input": _DATA}),
    "ScatterND": (
        _SCATTER,
        {"data": _DATA, "indices": np.array([[2], [0]], np.int32), "updates": -_DATA[:2]},
    ),
}


def by_hand(gpu: wgpu.GPUDevice, code: str, arrays: list[np.ndarray]) -> Callable[[], np.ndarray]:
    """Shapes are fixed, nothing is checked, and all but the commands is made beforehand."""
    usage = wgpu.BufferUsage
    storage = usage.STORAGE | usage.COPY_SRC | usage.COPY_DST
    buffers = [gpu.create_buffer(size=array.nbytes, usage=storage) for array in (_DATA, *arrays)]
    staging = gpu.create_buffer(size=_DATA.nbytes, usage=usage.MAP_READ | usage.COPY_DST)
    stage = wgpu.ProgrammableStage(module=gpu.create_shader_module(code=_HEAD + code))
    pipeline = gpu.create_compute_pipeline(layout="auto", compute=stage)
    entries = [{"binding": n, "resource": {"buffer": buffer}} for n, buffer in enumerate(buffers)]
    bindings = gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)

    def call() -> np.ndarray:
        for buffer, array in zip(buffers[1:], arrays, strict=True):
            gpu.queue.write_buffer(buffer, 0, array)
        encoder = gpu.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, bindings)
        compute.dispatch_workgroups(1)
        compute.end()
        encoder.copy_buffer_to_buffer(buffers[0], 0, staging, 0, _DATA.nbytes)
        gpu.queue.submit([encoder.finish()])
        staging.map_sync(READ_AFTER_SUBMIT)
        output = np.frombuffer(staging.read_mapped(), np.float32).reshape(_DATA.shape)
        staging.unmap()
        return output

    return call


def measure(device: Device, op: str) -> dict[str, float]:
    """Median milliseconds. The two take turns, so that both meet the same noise."""
    code, inputs = CASES[op]
    ours = partial(get_kernel(f"ai.onnx.{op}", device=device), **inputs)
    theirs = by_hand(device.wgpu, code, list(inputs.values()))
    np.testing.assert_array_equal(ours()["output"], theirs())
    times = {"numpy_ms": [], "by_hand_ms": []}
    for _ in range(CALLS):
        for call, record in zip((ours, theirs), times.values(), strict=True):
            start = time.perf_counter()
            call()
            record.append((time.perf_counter() - start) * 1e3)
    return {name: statistics.median(record) for name, record in times.items()}
