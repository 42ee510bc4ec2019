"""Choose a WebGPU adapter and open a device on it."""

import os
from collections.abc import Iterable

import wgpu

from .errors import DeviceError
from .forks import claim_webgpu

# What packages may ask for. None is needed, and browsers lack the float atomics.
OPTIONAL_FEATURES = ("shader-f16", "shader-float32-atomic", "subgroup")

_NO_ADAPTER = (
    "no WebGPU adapter found. Install your GPU's Vulkan driver or a software one: "
    "on Debian and Ubuntu, `sudo apt-get install mesa-vulkan-drivers`"
)
_PORTABLE_INVOCATIONS = 256  # WebGPU's default limit
_BEST_FIRST = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")


def adapter_name(adapter: wgpu.GPUAdapter) -> str:
    info = adapter.info
    return f"{info['device']} on {info['backend_type']}"


def list_adapters() -> list[wgpu.GPUAdapter]:
    """Every adapter, the best first."""
    claim_webgpu()
    # Without this variable, Mesa's search for a display prints errors that mean nothing here.
    lacking = "XDG_RUNTIME_DIR" not in os.environ
    os.environ.setdefault("XDG_RUNTIME_DIR", os.devnull)
    try:
        return sorted(wgpu.gpu.enumerate_adapters_sync(), key=_rank)
    finally:
        if lacking:
            del os.environ["XDG_RUNTIME_DIR"]


def find_adapter(wanted: str | None = None) -> wgpu.GPUAdapter:
    """The best adapter whose name contains `wanted`, in any case."""
    adapters = list_adapters()
    if not adapters:
        raise DeviceError(_NO_ADAPTER)
    for adapter in adapters:
        if (wanted or "").lower() in adapter_name(adapter).lower():
            return adapter
    found = "; ".join(map(adapter_name, adapters))
    raise DeviceError(f"no WebGPU adapter has {wanted!r} in its name. Found: {found}")


def _rank(adapter: wgpu.GPUAdapter) -> tuple[int, bool]:
    return _BEST_FIRST.index(adapter.info["adapter_type"]), adapter.info["backend_type"] == "OpenGL"


def parse_features(text: str) -> set[str] | None:
    """`none` or names with commas, as `Device.open` takes them. `all` gives None."""
    names = {name.strip() for name in text.split(",")} - {"", "none"}
    return None if names == {"all"} else names


def max_invocations(limit: int, *, on_metal: bool) -> int:
    """The largest workgroup that is sure to run on a device that states this limit."""
    if on_metal:
        # Metal has a lower limit for each pipeline, and silently skips a dispatch that is past it.
        return min(limit, _PORTABLE_INVOCATIONS)
    return limit


def request_device(adapter: wgpu.GPUAdapter, features: Iterable[str] | None) -> wgpu.GPUDevice:
    """With the given optional features, or by default with all that the adapter has."""
    offered = [name for name in OPTIONAL_FEATURES if name in adapter.features]
    chosen = set(offered if features is None else features)
    if missing := sorted(chosen - adapter.features):
        raise DeviceError(
            f"{adapter_name(adapter)} lacks the feature {missing[0]!r}; "
            f"it offers {', '.join(offered) or 'none that kernels use'}"
        )
    chosen |= adapter.features & {"timestamp-query"}
    return adapter.request_device_sync(required_features=sorted(chosen))
