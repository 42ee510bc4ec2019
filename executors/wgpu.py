"""opconform's own WebGPU kernels, or a kernel author's packages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import wgpu
from onnx import ModelProto

from ..kernels import Call, Device, DeviceError, Kernel, UnsupportedCall
from ..kernels.adapters import parse_features
from ..kernels.package import Package, package_folders
from ..reference.case import Case
from ..reference.contract import check_node
from .protocol import Broken, Description, Executor, Feeds, Unsupported


class WgpuExecutor(Executor):
    """Runs each case on a WebGPU device, and never on the host.

    packages: a kernel package, or a folder of them, to test in place of the built-in ones.
    adapter: part of an adapter's name, such as `nvidia` or `opengl`.
    features: the optional features to switch on, with commas; `none` for none. Default: all.
    """

    def __init__(self, packages: str = "", adapter: str = "", features: str = "all") -> None:
        loaded = [Package(folder) for folder in package_folders(packages or None)]
        # Scrubbed, because the suite runs one case through many variants on the same buffers.
        self._device = Device.open(adapter, parse_features(features), scrub=True)
        self._kernels = {package.manifest.name: Kernel(package, self._device) for package in loaded}
        self._name = f"{Path(packages).resolve().name} on wgpu" if packages else "wgpu"
        self._listed: tuple[ModelProto, Feeds, Call] | None = None

    def describe(self) -> Description:
        variants = {op: kernel.variants for op, kernel in self._kernels.items()}
        return Description(self._name, wgpu.__version__, self._device.name, variants)

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        with _in_protocol_terms():
            return list(self._bind(model, feeds).run().values())

    def variants(self, model: ModelProto, feeds: Feeds) -> Sequence[str]:
        with _in_protocol_terms():
            call = self._bind(model, feeds)
        self._listed = model, feeds, call
        return call.variants

    def run_variant(self, model: ModelProto, feeds: Feeds, variant: str) -> Sequence[np.ndarray]:
        with _in_protocol_terms():
            return list(self._bind_as_listed(model, feeds).run(variant).values())

    def source(self, model: ModelProto, feeds: Feeds, variant: str) -> str:
        return "\n".join(self._bind(model, feeds).shaders(variant))

    def _bind_as_listed(self, model: ModelProto, feeds: Feeds) -> Call:
        """Spare each variant the checks that listing them has just made."""
        if self._listed and self._listed[0] is model and self._listed[1] is feeds:
            return self._listed[2]
        return self._bind(model, feeds)

    def _bind(self, model: ModelProto, feeds: Feeds) -> Call:
        nodes = model.graph.node
        if len(nodes) != 1:
            raise Unsupported(f"a kernel runs one node, and the model has {len(nodes)}")
        if nodes[0].op_type not in self._kernels:
            raise Unsupported(f"no kernel package for {nodes[0].op_type}")
        case = Case.from_model(model, feeds)
        check_node(case)
        return self._kernels[case.op].bind(in_place=False, **case.inputs, **case.attributes)


@contextmanager
def _in_protocol_terms() -> Iterator[None]:
    try:
        yield
    except UnsupportedCall as error:
        raise Unsupported(str(error)) from None
    except DeviceError as error:
        raise Broken(str(error)) from None
