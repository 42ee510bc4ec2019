"""The host's time for a queued call, against a dispatch written by hand with its own submit."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import wgpu

from opconform.kernels import Device, get_kernel

CALLS, ROUNDS = 1024, 15
_COPY = """
@group(0) @binding(0) var<storage, read_write> output: array<f32>;
@group(0) @binding(1) var<storage> data: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
  output[i] = data[i];
}
"""


def by_hand(gpu: wgpu.GPUDevice) -> Callable[[], None]:
    """Nothing is checked or allocated, and all but the commands is made beforehand."""
    buffers = [gpu.create_buffer(size=256, usage=wgpu.BufferUsage.STORAGE) for _ in range(2)]
    stage = wgpu.ProgrammableStage(module=gpu.create_shader_module(code=_COPY))
    pipeline = gpu.create_compute_pipeline(layout="auto", compute=stage)
    entries = [{"binding": n, "resource": {"buffer": buffer}} for n, buffer in enumerate(buffers)]
    bindings = gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    queue = gpu.queue

    def call() -> None:
        encoder = gpu.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, bindings)
        compute.dispatch_workgroups(1)
        compute.end()
        queue.submit([encoder.finish()])

    return call


def small_calls(device: Device) -> dict[str, Callable[[], Any]]:
    def call(op: str, **arguments: Any) -> Callable[[], Any]:
        return partial(get_kernel(f"ai.onnx.{op}", device=device), **arguments)

    def ones(*shape: int) -> Any:
        return device.upload(np.ones(shape, np.float32))

    row = device.upload(np.array([[2]]))
    return {
        "Trilu": call("Trilu", input=ones(8, 8), k=1),
        "Transpose": call("Transpose", data=ones(2, 4, 8), perm=[1, 0, 2]),
        "Slice": call("Slice", data=ones(8, 8), starts=[4], ends=[8], axes=[1]),
        "Concat": call("Concat", inputs=[ones(4, 8), ones(4, 8)], axis=0),
        "Gather": call("Gather", data=ones(8, 8), indices=row),
        "ScatterND in place": call(
            "ScatterND", data=ones(8, 8), indices=row, updates=ones(1, 8), in_place=True
        ),
    }


def microseconds(device: Device, call: Callable[[], Any]) -> float:
    """Of each call in a loop. The submits count, and the wait for the device does not."""
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    device.queue.run(device.queue.catch_up)
    seconds = time.perf_counter() - start
    device.wait()
    return seconds / CALLS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adapter", help="part of an adapter's name")
    device = Device.open(parser.parse_args().adapter)
    peer = by_hand(device.wgpu)
    print(f"{device.name}\n\n| call | ours µs | by hand µs | ratio |\n| --- | --- | --- | --- |")
    for name, call in small_calls(device).items():
        # The two take turns, so that both meet the same noise.
        rounds = [(microseconds(device, call), microseconds(device, peer)) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f}x |")


if __name__ == "__main__":
    main()
