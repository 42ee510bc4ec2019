"""Whether two models are one graph, however each spells it."""

from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, defs, helper, numpy_helper

# By the type of a Constant's attribute.
_PLAIN_CONSTANTS = {
    AttributeProto.INT: np.int64,
    AttributeProto.INTS: np.int64,
    AttributeProto.FLOAT: np.float32,
    AttributeProto.FLOATS: np.float32,
}


def same_graph(first: ModelProto, second: ModelProto) -> bool:
    """Whether the same nodes give the same outputs from the same inputs and constants.

    Names inside the graph do not count, nor the order of nodes, declared shapes, doc strings,
    attributes at their defaults, or how and how often a constant is stored. Neither need be valid.
    """
    numbers: dict[Hashable, int] = {}
    return _structure(first, numbers) == _structure(second, numbers)


def opsets_of(model: ModelProto) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in model.opset_import}


def _structure(model: ModelProto, numbers: dict[Hashable, int]) -> tuple[list[int], Counter[int]]:
    """Number each tensor and node by what it computes. Return the outputs, and the nodes."""

    def number(*meaning: Hashable) -> int:
        return numbers.setdefault(meaning, len(numbers))

    def read(name: str) -> int:
        return tensors[name] if name in tensors else number("input", name)

    graph, opsets, nodes = model.graph, opsets_of(model), Counter[int]()
    tensors = {each.name: number("constant", _content(each)) for each in graph.initializer}
    for node in graph.node:
        if (constant := _constant(node)) is not None:
            tensors[node.output[0]] = number("constant", _content(constant))
            continue
        inputs = tuple((at, read(name)) for at, name in enumerate(node.input) if name)
        outputs = {at: name for at, name in enumerate(node.output) if name}
        own = number("node", _operation(node, opsets), inputs, tuple(outputs))
        nodes[own] += 1
        tensors.update({name: number("output", own, at) for at, name in outputs.items()})
    return [read(info.name) for info in graph.output], nodes


def _operation(node: NodeProto, opsets: Mapping[str, int]) -> Hashable:
    domain = _domain(node.domain)
    version, attributes = opsets.get(domain, 0), {}
    if defs.has(node.op_type, version, domain):
        schema = defs.get_schema(node.op_type, version, domain)
        version = schema.since_version
        defaults = {name: each.default_value for name, each in schema.attributes.items()}
        attributes = {name: _setting(each) for name, each in defaults.items() if each.type}
    attributes |= {each.name: _setting(each) for each in node.attribute}
    return domain, node.op_type, version, frozenset(attributes.items())


def _setting(attribute: AttributeProto) -> Hashable:
    if attribute.type == AttributeProto.TENSOR:
        return _content(attribute.t)
    return repr(helper.get_attribute_value(attribute)) if not attribute.ref_attr_name else None


def _constant(node: NodeProto) -> TensorProto | None:
    if (node.op_type, len(node.attribute), len(node.output)) != ("Constant", 1, 1):
        return None
    (attribute,) = node.attribute
    if attribute.type in _PLAIN_CONSTANTS:
        value = helper.get_attribute_value(attribute)
        return numpy_helper.from_array(np.array(value, _PLAIN_CONSTANTS[attribute.type]))
    return attribute.t if attribute.type == AttributeProto.TENSOR else None


def _content(tensor: TensorProto) -> Hashable:
    if tensor.HasField("raw_data") or tensor.external_data:
        data: Hashable = tensor.raw_data
    elif tensor.string_data or 0 in tensor.dims:
        data = tuple(tensor.string_data)
    else:
        try:
            data = numpy_helper.to_array(tensor).tobytes()
        except (KeyError, TypeError, ValueError):
            data = tensor.SerializeToString()
    return tensor.data_type, tuple(tensor.dims), data or None


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name
