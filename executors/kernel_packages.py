"""What the executors of kernel packages share, wherever their device is."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import onnx
from onnx import ModelProto

from ..kernels import DeviceError, UnsupportedCall
from ..kernels.manifest import Manifest
from ..kernels.package import Package, package_folders
from ..kernels.schedule import NodeFacts
from ..kernels.variadic import flattened
from ..reference.case import Case
from ..reference.contract import check_node
from .protocol import Broken, Description, Executor, Feeds, Limits, Unsupported


class BoundCall(Protocol):
    @property
    def variants(self) -> list[str]: ...
    def shaders(self, variant: str | None = None) -> list[str]: ...
    def run(self, variant: str | None = None) -> dict[str, Any]: ...


class _Listed(NamedTuple):
    """The case whose variants were last asked for."""

    model: ModelProto
    feeds: Feeds
    call: BoundCall
    variants: list[str]


class LoadedKernel(Protocol):
    manifest: Manifest

    @property
    def variants(self) -> list[str]: ...
    def bind(self, node: NodeFacts | None = None, /, **arguments: Any) -> BoundCall: ...


def load_packages(packages: str) -> list[Package]:
    return [Package(folder) for folder in package_folders(packages or None)]


class PackageExecutor(Executor):
    """`packages` is the folder that the kernels came from, or "" for the built-in ones."""

    def __init__(self, kernels: Iterable[LoadedKernel], packages: str, about: Description) -> None:
        self._kernels = {kernel.manifest.name: kernel for kernel in kernels}
        dtypes = set().union(*(_data_dtypes(kernel.manifest) for kernel in self._kernels.values()))
        self._description = replace(
            about,
            name=f"{Path(packages).resolve().name} on {about.name}" if packages else about.name,
            variants={op: kernel.variants for op, kernel in self._kernels.items()},
            limits=Limits(ops=list(filter(onnx.defs.has, self._kernels)), dtypes=dtypes),
        )
        self._listed: _Listed | None = None

    def describe(self) -> Description:
        return self._description

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        with in_protocol_terms():
            return _graph_outputs(model, self._bind(model, feeds).run())

    def variants(self, model: ModelProto, feeds: Feeds) -> Sequence[str]:
        with in_protocol_terms():
            call = self._bind(model, feeds)
        self._listed = _Listed(model, feeds, call, call.variants)
        return self._listed.variants

    def run_variant(self, model: ModelProto, feeds: Feeds, variant: str) -> Sequence[np.ndarray]:
        with in_protocol_terms():
            return _graph_outputs(model, self._bind_as_listed(model, feeds, variant).run(variant))

    def source(self, model: ModelProto, feeds: Feeds, variant: str) -> str:
        return "\n".join(dict.fromkeys(self._bind(model, feeds).shaders(variant)))

    def _bind_as_listed(self, model: ModelProto, feeds: Feeds, variant: str) -> BoundCall:
        """Spare each variant the checks that listing them has just made."""
        listed = self._listed
        if not listed or listed.model is not model or listed.feeds is not feeds:
            return self._bind(model, feeds)
        if variant == listed.variants[-1]:  # its tensors need not stay until the next case
            self._listed = None
        return listed.call

    def _bind(self, model: ModelProto, feeds: Feeds) -> BoundCall:
        nodes = model.graph.node
        if len(nodes) != 1:
            raise Unsupported(f"a kernel runs one node, and the model has {len(nodes)}")
        if nodes[0].op_type not in self._kernels:
            raise Unsupported(f"no kernel package for {nodes[0].op_type}")
        case = Case.from_model(model, feeds)
        check_node(case)
        node = NodeFacts(case.opset, len(case.node.outputs))
        return self._kernels[case.op].bind(node, **case.inputs, **case.attributes)


def _data_dtypes(manifest: Manifest) -> list[str]:
    return list(manifest.type_constraints[manifest.data_type])


def _graph_outputs(model: ModelProto, results: dict[str, Any]) -> list[np.ndarray]:
    """A graph may return only some of its node's outputs, and in any order."""
    made = dict(zip(model.graph.node[0].output, flattened(results).values(), strict=True))
    return [made[output.name] for output in model.graph.output]


@contextmanager
def in_protocol_terms() -> Iterator[None]:
    try:
        yield
    except UnsupportedCall as error:
        raise Unsupported(str(error)) from None
    except DeviceError as error:
        raise Broken(str(error)) from None
