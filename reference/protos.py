"""A case's graph to and from ONNX's protobuf messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper, shape_inference

from .dtypes import DTYPES
from .schema import Attribute, InvalidCase, attribute_proto, attribute_value, holds_values, schema

Tensors = Mapping[str, np.ndarray]
# A dimension is fixed, or open under a name, or open without one.
Dims = tuple[int | str | None, ...]
_DOMAINS = ("", "ai.onnx")
# Before IR version 4, an initializer had to be a graph input as well.
_FIRST_IR_WITH_CONSTANTS = 4
_ELEMENT_TYPES = {int(helper.np_dtype_to_tensor_dtype(each)): each for each in DTYPES.values()}
_MOST_SIZES = 4096  # a longer list of integers is data


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    inputs: tuple[str, ...]  # tensor names, with "" for an absent one
    outputs: tuple[str, ...]  # likewise
    attributes: Mapping[str, Attribute]

    @property
    def made(self) -> tuple[str, ...]:
        """The outputs that are present."""
        return tuple(filter(None, self.outputs))


class Declared(NamedTuple):
    """What a model says of a tensor."""

    dtype: np.dtype
    dims: Dims


def make_model(
    nodes: Sequence[Node],
    opset: int,
    outputs: Sequence[str],
    feed_sets: Sequence[Tensors],
    constants: Tensors,
    declared: Mapping[str, Declared],
    *,
    strict: bool,
) -> ModelProto:
    """ONNX's inference gives the outputs their types and shapes."""
    # Filled in place: onnx.helper's copies would cost more than running a small case.
    model = ModelProto(ir_version=_ir_version(opset), producer_name="opconform")
    model.opset_import.add(domain="", version=opset)
    graph = model.graph
    graph.name = nodes[-1].op
    graph.node.extend(map(node_proto, nodes))
    for name, tensor in constants.items():
        graph.initializer.append(numpy_helper.from_array(tensor, name))
    for name, tensor in feed_sets[0].items():
        shape = _common_shape([feeds[name].shape for feeds in feed_sets])
        _declare(graph.input.add(name=name), *declared.get(name, (tensor.dtype, shape)))
    for name in outputs:
        output = graph.output.add(name=name)
        if name in declared:
            _declare(output, *declared[name])
    try:
        model = shape_inference.infer_shapes(model, strict_mode=True)
    except shape_inference.InferenceError as error:
        if strict:
            raise InvalidCase(str(error).rpartition("InferenceError] ")[2].strip()) from None
    if any(_lacks_only_a_shape(output) for output in model.graph.output):
        _infer_ranks(model, feed_sets[0])
    for output in model.graph.output:
        if output.type.tensor_type.elem_type:
            output.type.tensor_type.shape.SetInParent()  # some older rules give a scalar no shape
        else:  # the output of an invalid node has no type, but a model must declare one
            _declare_by_guess(output, nodes[0], {**feed_sets[0], **constants})
    return model


def _declare_by_guess(output: ValueInfoProto, node: Node, tensors: Tensors) -> None:
    """With the right type, or a runtime would refuse the model for that and not for its flaw."""
    formal, names = schema(node.op), list(filter(None, node.inputs))
    values = [tensors[name] for name in names if name in tensors and holds_values(node.op, name)]
    values += [each for each in node.attributes.values() if isinstance(each, np.ndarray)]
    dtype = values[0].dtype if values else DTYPES["float32"]
    own = output.name in node.outputs and formal.outputs.formal(node.outputs.index(output.name))
    if own and len(own.dtypes) == 1:
        dtype = DTYPES[min(own.dtypes)]
    _declare(output, dtype, [None] * (tensors[names[0]].ndim if names else 0))


def node_proto(node: Node) -> NodeProto:
    attributes = [attribute_proto(*each) for each in node.attributes.items()]
    return NodeProto(op_type=node.op, input=node.inputs, output=node.outputs, attribute=attributes)


def read_model(
    model: ModelProto, feed_sets: Sequence[Tensors]
) -> tuple[tuple[Node, ...], int, tuple[str, ...], Tensors]:
    """Return the nodes, the opset, the outputs and the constants of a graph that can be run."""
    opsets = [entry.version for entry in model.opset_import if entry.domain in _DOMAINS]
    if not opsets:
        raise InvalidCase("the model imports no ONNX opset")
    nodes, fed = tuple(map(_node, model.graph.node)), set(feed_sets[0])
    if any(feeds.keys() != fed for feeds in feed_sets):
        raise InvalidCase("the sets of feeds differ in their names")
    constants = {
        tensor.name: numpy_helper.to_array(tensor)
        for tensor in model.graph.initializer
        if tensor.name not in fed and not tensor.external_data
    }
    made: set[str] = set()
    for node in nodes:
        for position, name in enumerate(node.inputs):
            if name and name not in fed and name not in constants and name not in made:
                raise InvalidCase(f"input {position} ({name!r}) is neither fed nor in the model")
        made.update(node.made)
    outputs = tuple(output.name for output in model.graph.output)
    if not outputs or not made.issuperset(outputs):
        raise InvalidCase("the model must have outputs, each made by a node")
    return nodes, opsets[0], outputs, constants


def declarations(model: ModelProto) -> dict[str, Declared]:
    """Those of a model's inputs, outputs and other tensors that have a type and a rank."""
    graph, found = model.graph, {}
    for info in (*graph.value_info, *graph.input, *graph.output):
        tensor = info.type.tensor_type
        if tensor.elem_type in _ELEMENT_TYPES and tensor.HasField("shape"):
            dims = (
                dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
                for dim in tensor.shape.dim
            )
            found[info.name] = Declared(_ELEMENT_TYPES[tensor.elem_type], tuple(dims))
    return found


def has_fixed_inputs(model: ModelProto) -> bool:
    dims = (dim for info in model.graph.input for dim in info.type.tensor_type.shape.dim)
    return all(dim.HasField("dim_value") for dim in dims)


def open_inputs(
    declared: Mapping[str, Declared], feed_sets: Sequence[Tensors]
) -> dict[str, Declared]:
    """The fed inputs that are declared with an open dimension. The feeds settle the others."""
    found = {}
    for name, tensor in feed_sets[0].items():
        dims = declared[name].dims if name in declared else ()
        if len(dims) == tensor.ndim and not all(isinstance(dim, int) for dim in dims):
            sides = _common_shape([feeds[name].shape for feeds in feed_sets])
            pairs = zip(dims, sides, strict=True)
            found[name] = Declared(
                tensor.dtype, tuple(side if isinstance(dim, int) else dim for dim, side in pairs)
            )
    return found


def _lacks_only_a_shape(info: ValueInfoProto) -> bool:
    return bool(info.type.tensor_type.elem_type) and not info.type.tensor_type.HasField("shape")


def _infer_ranks(model: ModelProto, feeds: Tensors) -> None:
    """A model must declare each output's rank, which some rules give only if they see the sizes."""
    told = ModelProto()
    told.CopyFrom(model)
    for name, tensor in feeds.items():
        if tensor.dtype in (np.int64, np.int32) and tensor.ndim == 1 and tensor.size <= _MOST_SIZES:
            told.graph.initializer.append(numpy_helper.from_array(tensor, name))
    lacking = {each.name: each for each in model.graph.output if _lacks_only_a_shape(each)}
    try:
        inferred = shape_inference.infer_shapes(told, strict_mode=True)
    except shape_inference.InferenceError:  # the sizes are invalid
        for output in lacking.values():
            output.ClearField("type")
        return
    for known in inferred.graph.output:
        for _ in known.type.tensor_type.shape.dim if known.name in lacking else ():
            lacking[known.name].type.tensor_type.shape.dim.add()


def _node(node: NodeProto) -> Node:
    if node.domain not in _DOMAINS:
        raise InvalidCase(f"{node.op_type} is of domain {node.domain!r}, not of ONNX's own")
    if schema(node.op_type).inputs.formals and not any(node.input):
        raise InvalidCase(f"the {node.op_type} node has no inputs")
    attributes = {attribute.name: attribute_value(attribute) for attribute in node.attribute}
    return Node(node.op_type, tuple(node.input), tuple(node.output), attributes)


def _common_shape(shapes: Sequence[tuple[int, ...]]) -> Sequence[int | None]:
    """A dimension in which the sets of feeds differ is left open."""
    if len(shapes) == 1:
        return shapes[0]
    return [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]


def _declare(info: ValueInfoProto, dtype: np.dtype, shape: Sequence[int | str | None]) -> None:
    tensor = info.type.tensor_type
    tensor.elem_type = helper.np_dtype_to_tensor_dtype(dtype)
    tensor.shape.SetInParent()  # a scalar has a shape too
    for size in shape:
        if isinstance(size, str):
            tensor.shape.dim.add(dim_param=size)
        else:
            tensor.shape.dim.add(dim_value=size)


@cache
def _ir_version(opset: int) -> int:
    lowest = helper.find_min_ir_version_for([helper.make_opsetid("", opset)], ignore_unknown=True)
    return max(lowest, _FIRST_IR_WITH_CONSTANTS)
