"""opconform's own WebGPU kernels, or a kernel author's packages."""

import wgpu

from ..kernels import Device, Kernel
from ..kernels.adapters import parse_features
from .kernel_packages import PackageExecutor, load_packages
from .protocol import Description


class WgpuExecutor(PackageExecutor):
    """Runs each case on a WebGPU device, and never on the host.

    packages: a kernel package, or a folder of them, to test in place of the built-in ones.
    adapter: part of an adapter's name, such as `nvidia` or `opengl`.
    features: the optional features to switch on, with commas; `none` for none. Default: all.
    """

    def __init__(self, packages: str = "", adapter: str = "", features: str = "all") -> None:
        loaded = load_packages(packages)
        # Scrubbed, because the suite runs one case through many variants on the same buffers.
        self._device = Device.open(adapter, parse_features(features), scrub=True, threaded=False)
        kernels = [Kernel(package, self._device) for package in loaded]
        about = Description("wgpu", wgpu.__version__, self._device.name)
        super().__init__(kernels, packages, about)
