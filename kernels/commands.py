"""The commands that are recorded and not yet submitted."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import wgpu

from .pipelines import Layout, Step
from .program import MAX_DISPATCHES, OFFSET_ALIGNMENT
from .shaders import UNIFORM_BYTES

_USAGE = wgpu.BufferUsage
_ROOM_FOR_UNIFORMS = UNIFORM_BYTES * MAX_DISPATCHES


class Commands:
    """Dispatches share one compute pass, until another kind of command comes between them."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device, self._queue = device, device.queue
        self._bind_group = lru_cache(maxsize=1024)(self._bind)
        self._uniforms = device.create_buffer(
            size=_ROOM_FOR_UNIFORMS + UNIFORM_BYTES, usage=_USAGE.UNIFORM | _USAGE.COPY_DST
        )
        self._uniforms_held = b""
        # WebGPU has no empty bindings, so this stands in where there is nothing to bind.
        self.zeros = device.create_buffer(size=4096, usage=_USAGE.STORAGE)
        self.were_lost = False  # whether the last submit failed
        self.discard()

    def discard(self) -> None:
        self._encoder: wgpu.GPUCommandEncoder | None = None
        self._compute: wgpu.GPUComputePassEncoder | None = None
        self._pipeline: wgpu.GPUComputePipeline | None = None
        self._uniforms_due = bytearray()
        self._places: dict[bytes, int] = {}  # of each program's uniforms in those

    @property
    def encoder(self) -> wgpu.GPUCommandEncoder:
        """For any command but a dispatch."""
        if self._compute:
            self._compute.end()
            self._compute = self._pipeline = None
        self._encoder = self._encoder or self._device.create_command_encoder()
        return self._encoder

    def dispatch(
        self,
        steps: Sequence[Step],
        uniforms: bytes,
        buffers: Mapping[str, wgpu.GPUBuffer],
        flag_at: int,
        timestamps: wgpu.ComputePassTimestampWrites | None,
    ) -> None:
        """With timestamps, the steps start a pass of their own."""
        place = self._places.get(uniforms)
        if place is None:
            place = self._place(uniforms)
        if timestamps or not self._compute:
            self._compute = self.encoder.begin_compute_pass(timestamp_writes=timestamps)
        compute = self._compute
        for pipeline, layout, tensors, flags, grid, uniforms_at in steps:
            if pipeline is not self._pipeline:
                compute.set_pipeline(pipeline)
                self._pipeline = pipeline
            group = self._bind_group(layout, *map(buffers.get, tensors))
            compute.set_bind_group(0, group, [flag_at] * flags + [place + uniforms_at])
            compute.dispatch_workgroups(*grid)

    def submit(self) -> None:
        self.were_lost = True  # until the end
        if self._uniforms_due and self._uniforms_due != self._uniforms_held:
            self._uniforms_held = b""  # unknown, should the write end in an error
            self._queue.write_buffer(self._uniforms, 0, self._uniforms_due)
            self._uniforms_held = self._uniforms_due
        # Even with no command: on a lost device this raises, where a submit would abort.
        recorded = self.encoder.finish()
        self.discard()
        self._queue.submit([recorded])
        self.were_lost = False

    def release_buffers(self) -> None:
        """After this, any buffer of the pool may be destroyed."""
        if self._encoder:
            self.submit()
        self._bind_group.cache_clear()

    def _place(self, uniforms: bytes) -> int:
        if len(self._uniforms_due) + len(uniforms) > _ROOM_FOR_UNIFORMS:
            self.submit()
        self._uniforms_due += bytes(-len(self._uniforms_due) % OFFSET_ALIGNMENT)
        place = len(self._uniforms_due)
        self._uniforms_due += uniforms
        self._places[uniforms] = place
        return place

    def _bind(self, layout: Layout, *buffers: wgpu.GPUBuffer | None) -> wgpu.GPUBindGroup:
        # WebGPU forbids binding a buffer for reading and writing at once. So where an output
        # overwrites an input, a pass that binds both must read through the output.
        written = [each for each, writes in zip(buffers, layout.writable, strict=True) if writes]
        resources = []
        for buffer, writes, is_flag in zip(buffers, layout.writable, layout.is_flag, strict=True):
            if not buffer or (buffer in written and not writes):
                buffer = self.zeros
            size = OFFSET_ALIGNMENT if is_flag else buffer.size
            resources.append({"buffer": buffer, "size": size})
        resources.append({"buffer": self._uniforms, "size": UNIFORM_BYTES})
        entries = [{"binding": number, "resource": r} for number, r in enumerate(resources)]
        return self._device.create_bind_group(layout=layout.wgpu, entries=entries)
