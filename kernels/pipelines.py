"""Compile the dispatches of a program for one device."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import wgpu

from .package import FAULT_FLAG
from .program import Dispatch


@dataclass(frozen=True, eq=False)
class Layout:
    """The storage bindings of a pass, and then its uniforms.

    Uniforms and flags take their offsets at each dispatch, so that calls can share bind groups.
    """

    wgpu: wgpu.GPUBindGroupLayout
    writable: tuple[bool, ...]
    is_flag: tuple[bool, ...]


class Step(NamedTuple):
    pipeline: wgpu.GPUComputePipeline
    layout: Layout
    tensors: tuple[str, ...]
    flags: int  # how many of those are the flag of the index check
    grid: tuple[int, int]
    uniforms_at: int  # in bytes


class Pipelines:
    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._pipeline = lru_cache(maxsize=2048)(self._compile)
        self._layout = lru_cache(maxsize=None)(self._lay_out)

    def step(self, dispatch: Dispatch) -> Step:
        shader, tensors, grid, uniforms_at = dispatch
        try:
            layout = self._layout(shader.writable, tuple(name == FAULT_FLAG for name in tensors))
            pipeline = self._pipeline(shader.code, layout)
        except wgpu.GPUValidationError as error:
            self._device.create_buffer(size=4, usage=wgpu.BufferUsage.COPY_DST)  # raises if lost
            raise shader.fault(str(error).strip()) from None
        return Step(pipeline, layout, tensors, sum(layout.is_flag), grid, uniforms_at)

    def _compile(self, code: str, layout: Layout) -> wgpu.GPUComputePipeline:
        module = self._device.create_shader_module(code=code)
        whole = self._device.create_pipeline_layout(bind_group_layouts=[layout.wgpu])
        stage = wgpu.ProgrammableStage(module=module, entry_point="main")
        return self._device.create_compute_pipeline(layout=whole, compute=stage)

    def _lay_out(self, writable: tuple[bool, ...], is_flag: tuple[bool, ...]) -> Layout:
        buffers = [
            {"type": "storage" if writes else "read-only-storage", "has_dynamic_offset": flag}
            for writes, flag in zip(writable, is_flag, strict=True)
        ]
        buffers.append({"type": "uniform", "has_dynamic_offset": True})
        entries = [
            {"binding": number, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": buffer}
            for number, buffer in enumerate(buffers)
        ]
        return Layout(self._device.create_bind_group_layout(entries=entries), writable, is_flag)
