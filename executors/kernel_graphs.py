"""Run a graph on kernels, with its tensors staying on the device from node to node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto

from ..kernels import Device, InvalidCall, Kernel, Tensor
from ..kernels.manifest import Input
from ..kernels.schedule import NodeFacts
from ..kernels.variadic import flattened, whole_name
from ..reference.case import Case
from ..reference.contract import check_node
from ..reference.dtypes import DTYPES, dtype_name
from ..reference.protos import Node
from ..reference.schema import schema
from .kernel_packages import in_protocol_terms
from .protocol import Feeds, Session, Unsupported

# These only give a tensor a name.
WITHOUT_KERNELS = ("Constant", "Identity")
_CONSTANT_DTYPES = {
    "value": None,
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}


class _Value:
    """One of a graph's tensors. No kernel runs in place, so any number of nodes may share it."""

    def __init__(self, held: np.ndarray | Tensor) -> None:
        self.held = held
        self._uploaded: Tensor | None = None

    def for_shaders(self, device: Device) -> Tensor:
        if isinstance(self.held, Tensor):
            return self.held
        if self._uploaded is None:
            self._uploaded = device.upload(self.held)
        return self._uploaded

    def as_output(self) -> np.ndarray:
        return self.held.numpy() if isinstance(self.held, Tensor) else self.held.copy()


class GraphSession(Session):
    """Refuses a graph before any of it runs, unless the cause lies in its shapes or values."""

    def __init__(self, model: ModelProto, kernels: Mapping[str, Kernel]) -> None:
        for node in model.graph.node:
            if node.op_type not in kernels:
                _require_no_kernel(node)
        self._model, self._kernels = model, kernels
        self._graph: _Graph | None = None

    def run(self, feeds: Feeds) -> Sequence[np.ndarray]:
        # A feed may stand in for an initializer, so only the feeds show what is constant.
        if not self._graph or self._graph.fed != _dtypes_of(feeds):
            self._graph = _Graph(Case.from_model(self._model, feeds), self._kernels)
        with in_protocol_terms():
            return self._graph.run(feeds)

    def close(self) -> None:
        self._graph = None


class _Graph:
    """A checked graph, for feeds of some names and dtypes."""

    def __init__(self, case: Case, kernels: Mapping[str, Kernel]) -> None:
        self._kernels, self._opset, self._outputs = kernels, case.opset, case.outputs
        self.fed = _dtypes_of(case.feeds())
        case.run(case.feeds(), self._check)
        self._constants = {name: _Value(array) for name, array in case.constants.items()}
        self._nodes: list[Node] = []
        for node in case.nodes:
            if node.op == "Constant":
                self._constants[node.outputs[0]] = _Value(_constant(node))
            else:
                self._nodes.append(node)
        self._last_readers = {name: node for node in self._nodes for name in node.inputs if name}

    def run(self, feeds: Feeds) -> list[np.ndarray]:
        values = self._constants | {name: _Value(array) for name, array in feeds.items()}
        for node in self._nodes:
            values.update(zip(node.outputs, self._run_node(node, values), strict=True))
            for name in set(node.inputs).difference(self._outputs):
                if self._last_readers.get(name) is node:
                    del values[name]  # frees its buffer for the nodes that follow
        return [values[name].as_output() for name in self._outputs]

    def _run_node(self, node: Node, values: Mapping[str, _Value]) -> list[_Value]:
        kernel = self._kernels.get(node.op)
        if not kernel:  # an Identity
            return [values[node.inputs[0]]]
        arguments: dict[str, Any] = dict(node.attributes)
        for position, name in enumerate(node.inputs):
            if name:
                formal, value = schema(node.op).inputs.name(position), values[name]
                is_on_host = _spec(kernel, formal).on_host
                arguments[formal] = value.held if is_on_host else value.for_shaders(kernel.device)
        call = kernel.bind(NodeFacts(self._opset, len(node.outputs)), **arguments)
        return list(map(_Value, flattened(call.run()).values()))

    def _check(self, step: Case) -> list[np.ndarray]:
        """Check one node, and return empty stand-ins that have the dtypes of its outputs."""
        check_node(step)
        if kernel := self._kernels.get(step.op):
            for formal, array in step.inputs.items():
                allowed = kernel.manifest.type_constraints[_spec(kernel, formal).type]
                _require_dtype(f"{step.op}: {formal}", array, allowed)
            return [np.empty(0, _output_dtype(step, name)) for name in step.outputs]
        named = _constant(step.node) if step.op == "Constant" else step.data
        constraints = (each.manifest.type_constraints for each in self._kernels.values())
        allowed = {dtype for types in constraints for dtypes in types.values() for dtype in dtypes}
        _require_dtype(f"{step.op}: the tensor", named, sorted(allowed))
        return [named]


def _require_no_kernel(node: NodeProto) -> None:
    if node.op_type not in WITHOUT_KERNELS:
        raise Unsupported(f"no kernel package for {node.op_type}")
    for attribute in node.attribute:
        if node.op_type == "Constant" and attribute.name not in _CONSTANT_DTYPES:
            raise Unsupported(f"no kernel takes a Constant's {attribute.name}")


def _require_dtype(label: str, array: np.ndarray, allowed: Sequence[str]) -> None:
    if (dtype := dtype_name(array.dtype)) not in allowed:
        raise Unsupported(f"{label} is {dtype}; the kernels take {', '.join(allowed)}")


def _constant(node: Node) -> np.ndarray:
    if len(node.attributes) != 1:
        raise InvalidCall(f"Constant: it has {len(node.attributes)} attributes, and needs one")
    ((name, value),) = node.attributes.items()
    return np.asarray(value, _CONSTANT_DTYPES[name])


def _spec(kernel: Kernel, formal: str) -> Input:
    for spec in kernel.manifest.inputs:
        if spec.name == (whole_name(formal) if spec.variadic else formal):
            return spec
    raise Unsupported(f"the {kernel.manifest.name} package has no input {formal}")


def _output_dtype(step: Case, name: str) -> np.dtype:
    """The only one that ONNX allows the output, or else that of the node's values."""
    formal = schema(step.op, step.opset).outputs.formal(step.node.outputs.index(name))
    return DTYPES[min(formal.dtypes) if formal and len(formal.dtypes) == 1 else step.dtype]


def _dtypes_of(feeds: Feeds) -> dict[str, np.dtype]:
    return {name: array.dtype for name, array in feeds.items()}
