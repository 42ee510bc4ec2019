"""opconform's own WebGPU kernels, or a kernel author's packages."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import wgpu
from onnx import ModelProto

from ..kernels import Device, Kernel
from ..kernels.adapters import parse_features
from .kernel_graphs import WITHOUT_KERNELS, GraphSession
from .kernel_packages import PackageExecutor, load_packages
from .kernel_queued import QueuedKernel
from .protocol import Description, Feeds, Session

CALLS = ("arrays", "queued", "in-place")


class WgpuExecutor(PackageExecutor):
    """Runs each case on a WebGPU device, and never on the host.

    packages: a kernel package, or a folder of them, to test in place of the built-in ones.
    adapter: part of an adapter's name, such as `nvidia` or `opengl`.
    features: the optional features to switch on, with commas; `none` for none. Default: all.
    calls: `arrays`, `queued` on device tensors, or those `in-place` where the kernel can.
    """

    def __init__(
        self, packages: str = "", adapter: str = "", features: str = "all", calls: str = "arrays"
    ) -> None:
        if calls not in CALLS:
            raise ValueError(f"calls is {calls!r}; choose from {', '.join(CALLS)}")
        loaded = load_packages(packages)
        # Scrubbed, because the suite runs one case through many variants on the same buffers.
        self._device = Device.open(adapter, parse_features(features), scrub=True, threaded=False)
        kernels = [Kernel(package, self._device) for package in loaded]
        about = Description("wgpu", wgpu.__version__, self._device.name)
        queued = (QueuedKernel(kernel, in_place=calls == "in-place") for kernel in kernels)
        super().__init__(kernels if calls == "arrays" else queued, packages, about)
        self._on_device = {kernel.manifest.name: kernel for kernel in kernels}

    def describe(self) -> Description:
        about = super().describe()
        limits = replace(about.limits, ops={*(about.limits.ops or ()), *WITHOUT_KERNELS})
        return replace(about, limits=limits, graphs=True)

    def prepare(self, model: ModelProto) -> Session:
        return GraphSession(model, self._on_device)

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        if self._is_one_call(model):
            return super().run(model, feeds)
        with closing(self.prepare(model)) as session:
            return session.run(feeds)

    def variants(self, model: ModelProto, feeds: Feeds) -> Sequence[str]:
        """In a graph, each kernel picks its own."""
        return super().variants(model, feeds) if self._is_one_call(model) else ()

    def run_variant(self, model: ModelProto, feeds: Feeds, variant: str) -> Sequence[np.ndarray]:
        outputs = super().run_variant(model, feeds, variant)
        # Or a large case's inputs would stay on the device while the next one is drawn.
        self._device.queue.run(self._device.queue.pool.reclaim)
        return outputs

    def _is_one_call(self, model: ModelProto) -> bool:
        nodes = model.graph.node
        return len(nodes) == 1 and nodes[0].op_type in self._on_device
