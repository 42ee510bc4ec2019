"""A wgpu device with its caches: pipelines, bind groups and idle buffers."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import numpy as np
import wgpu

from .adapters import find_adapter, max_invocations, request_device
from .buffers import Batch, Pool
from .device_queue import DeviceQueue
from .dtypes import STORAGE, name_of
from .errors import InvalidCall, UnsupportedCall
from .forks import claim_webgpu
from .host import lies_within
from .schedule import MAX_DISPATCHES, Program, TensorType
from .shaders import UNIFORM_BYTES, Shader
from .storage import JUNK, largest_buffer
from .tensor import Tensor


class Device:
    """Runs programs on a wgpu device, one submission at a time.

    With `scrub`, outputs and intermediates start as junk. Without it a reused buffer may still
    hold the right answer from an earlier call, which would hide an element left unwritten.
    An output that comes back as an array is also checked for a write just past its end.

    Without `threaded`, work runs on the caller's thread, which is a little quicker. Only one thread
    may then use the device, and none after an interrupt.
    """

    def __init__(
        self, device: wgpu.GPUDevice, *, scrub: bool = False, threaded: bool = True
    ) -> None:
        claim_webgpu()
        self.wgpu = device
        self.features = frozenset(device.features)
        self.software = device.adapter.info["adapter_type"] == "CPU"
        limits = device.limits
        limit = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"])
        self.max_bytes = largest_buffer(limit)
        self.scrub = scrub
        self._pipeline = lru_cache(maxsize=2048)(self._compile)
        self._layout = lru_cache(maxsize=None)(self._lay_out)
        self._bind_group = lru_cache(maxsize=1024)(self._bind)
        budget = 256 << 20 if self.software else 2 << 30
        self.pool = Pool(device, self.max_bytes, budget, self._bind_group.cache_clear)
        # A software device's staging buffers are the host's memory too, and are best kept small.
        piece = 4 << 20 if self.software else 1 << 32
        self.queue = DeviceQueue(device, self.pool, piece, threaded=threaded)
        self.name = self.queue.name
        usage = wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_DST
        self._uniforms = device.create_buffer(size=UNIFORM_BYTES * MAX_DISPATCHES, usage=usage)
        self._uniforms_held = b""
        # WebGPU has no empty bindings, so these stand in where there is nothing to bind.
        self.zeros = self.pool.take(0)
        self.unread_flag = self.pool.take(0)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device cannot be copied or pickled; share it, or open another")

    @classmethod
    def open(
        cls,
        adapter: str | None = None,
        features: Iterable[str] | None = None,
        *,
        scrub: bool = False,
        threaded: bool = True,
    ) -> "Device":
        """Open the best adapter with `adapter` in its name; `features=()` switches all off."""
        return cls(request_device(find_adapter(adapter), features), scrub=scrub, threaded=threaded)

    @property
    def facts(self) -> dict[str, Any]:
        """What expressions see as `device`."""
        backend = self.wgpu.adapter.info["backend_type"]
        invocations = self.wgpu.limits["max-compute-invocations-per-workgroup"]
        return {
            "features": self.features,
            "software": self.software,
            "maxBytes": self.max_bytes,
            # Elsewhere the shaders guard their arithmetic, at some cost in speed.
            "keepsNonFinite": backend == "Vulkan" and not self.software,
            "maxInvocations": max_invocations(invocations, on_metal=backend == "Metal"),
        }

    def upload(self, array: np.ndarray) -> Tensor:
        """Copy an array to the device. int64 is for indices, and must fit in 32 bits."""
        array = np.asarray(array)
        kind = TensorType(array.shape, name_of(array.dtype))
        if kind.dtype not in STORAGE:
            raise UnsupportedCall(f"the array is {kind.dtype}; tensors are {', '.join(STORAGE)}")
        kind.require_fit("the array", self.max_bytes)

        def send(batch: Batch) -> Tensor:
            if kind.dtype == "int64" and not lies_within(array, -(2**31), 2**31):
                extreme = max(int(array.min()), int(array.max()), key=abs)
                raise InvalidCall(f"the index {extreme} is out of range for any device tensor")
            tensor = Tensor(self.queue, kind)
            batch.upload(array, tensor.buffer)
            batch.submit()
            return tensor

        return self.queue.run_batch(send)

    def fill_with_junk(self, batch: Batch, buffer: wgpu.GPUBuffer) -> None:
        junk = self._junk
        for start in range(0, buffer.size, junk.size):
            size = min(junk.size, buffer.size - start)
            batch.encoder.copy_buffer_to_buffer(junk, 0, buffer, start, size)

    @cached_property
    def _junk(self) -> wgpu.GPUBuffer:
        junk = JUNK * (4 << 20)
        return self.wgpu.create_buffer_with_data(data=junk, usage=wgpu.BufferUsage.COPY_SRC)

    def encode(
        self,
        batch: Batch,
        program: Program,
        buffers: Mapping[str, wgpu.GPUBuffer],
        timestamps: wgpu.ComputePassTimestampWrites | None = None,
    ) -> None:
        """Record a program's dispatches as one compute pass, between two timestamps if given."""
        pipelines = [self._pipeline_of(dispatch.shader) for dispatch in program.dispatches]
        if program.uniforms and program.uniforms != self._uniforms_held:
            self._uniforms_held = b""  # unknown, should the write end in an error
            self.wgpu.queue.write_buffer(self._uniforms, 0, program.uniforms)
            self._uniforms_held = program.uniforms
        compute = batch.encoder.begin_compute_pass(timestamp_writes=timestamps)
        for number, (shader, tensors, grid, uniforms_at) in enumerate(program.dispatches):
            bound = tuple(buffers.get(name, self.zeros) for name in tensors)
            compute.set_pipeline(pipelines[number])
            compute.set_bind_group(0, self._bind_group(shader.writable, bound, uniforms_at))
            compute.dispatch_workgroups(*grid)
        compute.end()

    def _pipeline_of(self, shader: Shader) -> wgpu.GPUComputePipeline:
        try:
            return self._pipeline(shader.code, shader.writable)
        except wgpu.GPUValidationError as error:
            self.wgpu.create_buffer(size=4, usage=wgpu.BufferUsage.COPY_DST)  # raises if it is lost
            raise shader.fault(str(error).strip()) from None

    def _compile(self, code: str, writable: tuple[bool, ...]) -> wgpu.GPUComputePipeline:
        module = self.wgpu.create_shader_module(code=code)
        layout = self.wgpu.create_pipeline_layout(bind_group_layouts=[self._layout(writable)])
        stage = wgpu.ProgrammableStage(module=module, entry_point="main")
        return self.wgpu.create_compute_pipeline(layout=layout, compute=stage)

    def _lay_out(self, writable: tuple[bool, ...]) -> wgpu.GPUBindGroupLayout:
        kinds = ["storage" if writes else "read-only-storage" for writes in writable]
        entries = [
            {"binding": number, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
            for number, kind in enumerate([*kinds, "uniform"])
        ]
        return self.wgpu.create_bind_group_layout(entries=entries)

    def _bind(
        self, writable: tuple[bool, ...], buffers: tuple[wgpu.GPUBuffer, ...], uniforms_at: int
    ) -> wgpu.GPUBindGroup:
        # WebGPU forbids binding a buffer for reading and writing at once. So where an output
        # overwrites an input, a pass that binds both must read through the output.
        written = [buffer for buffer, writes in zip(buffers, writable, strict=True) if writes]
        buffers = tuple(
            self.zeros if buffer in written and not writes else buffer
            for buffer, writes in zip(buffers, writable, strict=True)
        )
        uniforms = {"buffer": self._uniforms, "offset": uniforms_at, "size": UNIFORM_BYTES}
        resources = [*({"buffer": buffer} for buffer in buffers), uniforms]
        entries = [{"binding": number, "resource": r} for number, r in enumerate(resources)]
        return self.wgpu.create_bind_group(layout=self._layout(writable), entries=entries)
