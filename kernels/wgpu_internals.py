"""All that is used of wgpu beyond its public API. pyproject.toml bounds its version for this."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import wgpu

# A map mode. Plain READ first submits an empty command buffer, of no use right after a submit.
READ_AFTER_SUBMIT = "READ_NOSYNC"

# How each buffer's mapping ended, by its native pointer.
_map_statuses: dict[Any, int] = {}


@cache
def _native() -> Any:
    from wgpu.backends.wgpu_native import _api  # loads the native library

    return _api


@cache
def _map_callback() -> Any:
    def note(status: int, _message: Any, pointer: Any, _unused: Any) -> None:
        _map_statuses[pointer] = status

    return _native().ffi.callback("void(WGPUMapAsyncStatus, WGPUStringView, void *, void *)", note)


@contextmanager
def contents(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer) -> Iterator[memoryview]:
    """A readable buffer's bytes, once the submitted work is done. No view may outlive the block.

    `map_async` would wake a polling thread, which takes a quarter of a small call's time.
    """
    native, handle = _native(), buffer._internal  # type: ignore
    pointer = native.ffi.cast("void *", handle)
    callback = {
        "mode": native.lib.WGPUCallbackMode_AllowProcessEvents,
        "callback": _map_callback(),
        "userdata1": pointer,
    }
    _map_statuses.pop(pointer, None)  # left by a call that ended in an error
    native.libf.wgpuBufferMapAsync(handle, wgpu.MapMode.READ, 0, buffer.size, callback)
    while pointer not in _map_statuses:
        device._poll(block=True)  # type: ignore
    if _map_statuses.pop(pointer) != native.lib.WGPUMapAsyncStatus_Success:
        raise wgpu.GPUError("a buffer could not be mapped")
    address = native.libf.wgpuBufferGetMappedRange(handle, 0, buffer.size)
    yield memoryview(native.ffi.buffer(address, buffer.size))
    native.libf.wgpuBufferUnmap(handle)


def nanoseconds_per_tick(device: wgpu.GPUDevice) -> float:
    """WebGPU's timestamps are in nanoseconds, but wgpu's are in the driver's own ticks."""
    return _native().libf.wgpuQueueGetTimestampPeriod(device.queue._internal)  # type: ignore
