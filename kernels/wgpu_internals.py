"""All that is used of wgpu beyond its public API. pyproject.toml bounds its version for this."""

import wgpu

# A map mode. Plain READ first submits an empty command buffer, of no use right after a submit.
READ_AFTER_SUBMIT = "READ_NOSYNC"


def wait_until_idle(device: wgpu.GPUDevice) -> None:
    """Settles a mapping on this thread, which is quicker than being woken by wgpu's own."""
    device._poll(block=True)  # type: ignore


def nanoseconds_per_tick(device: wgpu.GPUDevice) -> float:
    """WebGPU's timestamps are in nanoseconds, but wgpu's are in the driver's own ticks."""
    from wgpu.backends.wgpu_native._api import libf  # loads the native library

    return libf.wgpuQueueGetTimestampPeriod(device.queue._internal)  # type: ignore
