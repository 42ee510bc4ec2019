"""Read the user's model into one flat graph, with its weights kept apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    checker,
    helper,
    inliner,
    numpy_helper,
    shape_inference,
    version_converter,
)
from onnx.external_data_helper import uses_external_data

from ...reference.protos import Dims
from ...reference.schema import NEWEST_OPSET
from ...reports.files import FileError, read_bytes
from ...reports.wording import one_line
from .weights import Weights, refuse_lfs_pointer, to_array

OLDEST_OPSET = 11
_OWN_DOMAINS = ("", "ai.onnx")
# onnx's passes copy the whole model, so they see no larger tensor. Shapes and axes are smaller.
_MOST_SHOWN = 1024
_PLAIN_CONSTANTS = {"float": np.float32, "int": np.int64, "string": object}


@dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype
    shape: Dims | None  # None if not even its rank is declared


@dataclass(frozen=True, eq=False)
class Model:
    path: Path
    # Its nodes are in an order in which they can run. Constant nodes have become weights.
    proto: ModelProto
    weights: Weights
    inputs: Sequence[Input]
    opset: int
    written_at: int  # the opset in the file

    @cached_property
    def nodes(self) -> Sequence[NodeProto]:
        return list(self.proto.graph.node)

    @cached_property
    def reads(self) -> Sequence[Sequence[str]]:
        """For each node, the tensors that it reads."""
        return [reads(node) for node in self.nodes]

    @cached_property
    def outputs(self) -> frozenset[str]:
        return frozenset(each.name for each in self.proto.graph.output)

    @cached_property
    def shapes(self) -> Mapping[str, Dims]:
        """Those that the model declares, or ONNX infers. They may be wrong."""
        try:
            graph = shape_inference.infer_shapes(self.proto, data_prop=True).graph
        except (shape_inference.InferenceError, checker.ValidationError):
            graph = self.proto.graph
        found = {v.name: _shape(v) for v in (*graph.value_info, *graph.output, *graph.input)}
        return {name: shape for name, shape in found.items() if shape is not None}


def load(path: Path) -> Model:
    """Raises `FileError`, which names the cause."""
    whole = _parse(path)
    stored = {tensor.name: tensor for tensor in whole.graph.initializer}
    inputs = [_input(each, path) for each in whole.graph.input if each.name not in stored]
    written_at = next((e.version for e in whole.opset_import if e.domain in _OWN_DOMAINS), 0)
    if written_at > NEWEST_OPSET:
        raise FileError(path, f"has opset {written_at}; this onnx knows none after {NEWEST_OPSET}")
    proto = _skeleton(whole, _in_order(whole.graph, path), stored, path)
    if proto.functions:
        proto = _inlined(proto, path)
    if 0 < written_at < OLDEST_OPSET:
        proto = _converted(proto, written_at, path)
    stored |= {each.name: each for each in proto.graph.initializer if each.name not in stored}
    nodes = []
    for node in proto.graph.node:
        if tensor := _constant(node):
            stored[node.output[0]] = tensor
        else:
            nodes.append(node)
    proto, opset = _skeleton(proto, nodes, stored, path), max(written_at, OLDEST_OPSET)
    for tensor in filter(uses_external_data, _inner_tensors(proto.graph.node)):
        tensor.CopyFrom(numpy_helper.from_array(to_array(tensor, path), tensor.name))
    return Model(path, proto, Weights(path, stored), inputs, opset, written_at or opset)


def operator_name(node: NodeProto) -> str:
    return node.op_type if node.domain in _OWN_DOMAINS else f"{node.domain}.{node.op_type}"


def label(node: NodeProto) -> str:
    """How the user can find a node in the model."""
    if node.name:
        return f"{operator_name(node)} node {node.name!r}"
    return f"{operator_name(node)} node that makes {next(iter(node.output), '')!r}"


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def inner_nodes(node: NodeProto) -> Iterator[NodeProto]:
    """Those in its branches and loop bodies, at any depth, but for constants."""
    for inner in (each for graph in subgraphs(node) for each in graph.node):
        if operator_name(inner) != "Constant":
            yield inner
            yield from inner_nodes(inner)


def reads(node: NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from the scope around them."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = _given(graph) | {name for inner in graph.node for name in inner.output}
        used = [name for inner in graph.node for name in reads(inner)]
        names += [name for name in (*used, *(v.name for v in graph.output)) if name not in own]
    return list(dict.fromkeys(filter(None, names)))


def _parse(path: Path) -> ModelProto:
    if path.is_dir():
        raise FileError(path, "is a folder; name the .onnx file in it")
    content = read_bytes(path, checker.MAXIMUM_PROTOBUF)
    refuse_lfs_pointer(path)
    try:
        model = ModelProto.FromString(content)
    except DecodeError:
        raise FileError(path, "is not an ONNX model, or is damaged or cut short") from None
    if not model.graph.node or not model.opset_import:
        raise FileError(path, "is not an ONNX model: it has no nodes, or imports no opset")
    return model


def _given(graph: GraphProto) -> set[str]:
    sparse = (each.values for each in graph.sparse_initializer)
    return {each.name for each in (*graph.input, *graph.initializer, *sparse)}


def _in_order(graph: GraphProto, path: Path) -> list[NodeProto]:
    """ONNX demands this order, but some converters break it and runtimes put up with that."""
    known, ordered, waiting = _given(graph), [], list(graph.node)
    while waiting:
        later = []
        for node in waiting:
            if known.issuperset(reads(node)):
                ordered.append(node)
                known.update(node.output)
            else:
                later.append(node)
        if len(later) == len(waiting):
            name = next(name for name in reads(later[0]) if name not in known)
            raise FileError(path, f"its {label(later[0])} reads {name!r}, which never gets a value")
        waiting = later
    return ordered


def _skeleton(
    model: ModelProto, nodes: Sequence[NodeProto], stored: Mapping[str, TensorProto], path: Path
) -> ModelProto:
    """The model with these nodes, and with an input in place of each large tensor."""
    old = model.graph
    graph = GraphProto(
        name=old.name,
        node=nodes,
        input=[each for each in old.input if each.name not in stored],
        output=old.output,
        value_info=[each for each in old.value_info if each.name not in stored],
    )
    for name, tensor in stored.items():
        if prod(tensor.dims) <= _MOST_SHOWN:
            graph.initializer.append(numpy_helper.from_array(to_array(tensor, path), name))
        else:
            graph.input.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
    return ModelProto(
        ir_version=max(model.ir_version, 4),  # before that, an initializer had to be an input too
        opset_import=model.opset_import,
        graph=graph,
        functions=model.functions,
    )


def _inlined(model: ModelProto, path: Path) -> ModelProto:
    try:
        return inliner.inline_local_functions(model)
    except (RuntimeError, checker.ValidationError) as error:
        cause = one_line(str(error))
        raise FileError(path, f"its local functions cannot be inlined: {cause}") from None


def _converted(model: ModelProto, opset: int, path: Path) -> ModelProto:
    try:
        return version_converter.convert_version(model, OLDEST_OPSET)
    except (RuntimeError, version_converter.ConvertError, shape_inference.InferenceError) as error:
        raise FileError(
            path,
            f"has opset {opset}, and opconform starts at {OLDEST_OPSET}. Export it at a later one, "
            f"as onnx cannot convert it: {one_line(str(error))}",
        ) from None


def _constant(node: NodeProto) -> TensorProto | None:
    """The dense tensor of a Constant node."""
    if operator_name(node) != "Constant" or len(node.attribute) != 1 or len(node.output) != 1:
        return None
    attribute = node.attribute[0]
    if attribute.type == AttributeProto.TENSOR:
        return attribute.t
    if dtype := _PLAIN_CONSTANTS.get(attribute.name.removeprefix("value_").removesuffix("s")):
        return numpy_helper.from_array(np.array(helper.get_attribute_value(attribute), dtype))
    return None


def _inner_tensors(nodes: Sequence[NodeProto]) -> Iterator[TensorProto]:
    """Those in attributes and subgraphs, which go wherever their node goes."""
    for node in nodes:
        for attribute in node.attribute:
            yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
        for graph in subgraphs(node):
            yield from graph.initializer
            yield from _inner_tensors(graph.node)


def _input(value: ValueInfoProto, path: Path) -> Input:
    element = value.type.tensor_type.elem_type
    if element not in helper.get_all_tensor_dtypes():
        raise FileError(path, f"its input {value.name!r} is no tensor; opconform feeds no other")
    return Input(value.name, helper.tensor_dtype_to_np_dtype(element), _shape(value))


def _shape(value: ValueInfoProto) -> Dims | None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    # Some exporters write an open dimension as -1, or as "?".
    return tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param.strip("?") or None
        for dim in tensor.shape.dim
    )
