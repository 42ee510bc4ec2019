"""A case: one ONNX node and its input tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np
from onnx import AttributeProto, ModelProto, ValueInfoProto, helper, numpy_helper

from .definition import Operator
from .dtypes import dtype_name
from .operators import OPERATORS
from .schema import Attribute, InvalidCase, schema

# Before IR version 4, an initializer had to be a graph input as well.
_FIRST_IR_WITH_CONSTANTS = 4


@dataclass(frozen=True, eq=False)
class Case:
    """A node and its inputs. It need not be valid: `contract.check` decides that."""

    op: str
    opset: int
    inputs: dict[str, np.ndarray]  # in the schema's order, under the schema's names
    attributes: dict[str, Attribute] = field(default_factory=dict)
    constants: frozenset[str] = frozenset()  # inputs stored as initializers
    blank: bool = False  # an absent optional input is spelt "" instead of being left off
    outputs: int = 1

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.op]

    @property
    def data(self) -> np.ndarray:
        """The first input, whose element type the output has."""
        return next(iter(self.inputs.values()))

    @property
    def dtype(self) -> str:
        return dtype_name(self.data.dtype)

    @property
    def size(self) -> int:
        return sum(tensor.size for tensor in self.inputs.values())

    def attribute(self, name: str) -> Any:
        """Return an attribute, or its default where the node leaves it out."""
        return self.attributes.get(name, schema(self.op).defaults[name])

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def with_inputs(self, **tensors: np.ndarray) -> Self:
        return replace(self, inputs=self.inputs | tensors)

    def with_attributes(self, **attributes: Attribute) -> Self:
        return replace(self, attributes=self.attributes | attributes)

    def feeds(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in self.inputs.items() if name not in self.constants}

    def model(self) -> ModelProto:
        # Filled in place: onnx.helper's copies would cost more than running a small case.
        model = ModelProto(ir_version=_ir_version(self.opset), producer_name="opconform")
        model.opset_import.add(domain="", version=self.opset)
        graph = model.graph
        graph.name = self.op
        outputs = [schema(self.op).output, *(f"output_{n}" for n in range(1, self.outputs))]
        node = graph.node.add(
            op_type=self.op, input=[*self.inputs, *[""] * self.blank], output=outputs
        )
        for name, value in self.attributes.items():
            if isinstance(value, str):
                node.attribute.add(name=name, type=AttributeProto.STRING, s=value.encode())
            else:
                node.attribute.add(name=name, type=AttributeProto.INT, i=value)
        for name, tensor in self.inputs.items():
            if name in self.constants:
                graph.initializer.append(numpy_helper.from_array(tensor, name))
            else:
                _declare(graph.input.add(name=name), tensor.dtype, tensor.shape)
        for name in outputs:
            _declare(graph.output.add(name=name), self.data.dtype, self._declared_shape())
        return model

    def _declared_shape(self) -> tuple[int | None, ...]:
        try:
            return self.operator.output_shape(self)
        except (InvalidCase, KeyError):  # an invalid case has no output shape to declare
            return (None,) * self.data.ndim

    @classmethod
    def from_model(cls, model: ModelProto, feeds: Mapping[str, np.ndarray]) -> Self:
        """Read a model of one node, whatever it calls its tensors."""
        if len(model.graph.node) != 1:
            raise InvalidCase(f"a case is a model of one node, not {len(model.graph.node)}")
        node = model.graph.node[0]
        if node.op_type not in OPERATORS or node.domain not in ("", "ai.onnx"):
            raise InvalidCase(f"unknown operator {node.op_type!r}; known: {', '.join(OPERATORS)}")
        opsets = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
        if not opsets:
            raise InvalidCase("the model imports no ONNX opset")
        stored = {tensor.name: tensor for tensor in model.graph.initializer}
        formal = [formal.name for formal in schema(node.op_type).inputs]
        blank = bool(node.input) and not node.input[-1]
        inputs, constants = {}, set()
        for position, given in enumerate(node.input[: len(node.input) - blank]):
            name = formal[position] if position < len(formal) else f"input_{position}"
            if given in feeds:
                inputs[name] = feeds[given]
            elif given in stored and not stored[given].external_data:
                inputs[name] = numpy_helper.to_array(stored[given])
                constants.add(name)
            else:
                raise InvalidCase(f"input {position} ({given!r}) is neither fed nor in the model")
        if not inputs:
            raise InvalidCase(f"the {node.op_type} node has no inputs")
        attributes = {attribute.name: _value(attribute) for attribute in node.attribute}
        return cls(
            node.op_type,
            opsets[0],
            inputs,
            attributes,
            frozenset(constants),
            blank,
            len(node.output),
        )


@cache
def _ir_version(opset: int) -> int:
    lowest = helper.find_min_ir_version_for([helper.make_opsetid("", opset)], ignore_unknown=True)
    return max(lowest, _FIRST_IR_WITH_CONSTANTS)


def _declare(info: ValueInfoProto, dtype: np.dtype, shape: tuple[int | None, ...]) -> None:
    tensor = info.type.tensor_type
    tensor.elem_type = helper.np_dtype_to_tensor_dtype(dtype)
    tensor.shape.SetInParent()  # a scalar has a shape too
    for size in shape:
        tensor.shape.dim.add(dim_value=size)


def _value(attribute: AttributeProto) -> Attribute:
    if attribute.type == AttributeProto.STRING:
        return attribute.s.decode(errors="replace")
    if attribute.type == AttributeProto.INT:
        return attribute.i
    raise InvalidCase(f"attribute {attribute.name!r} is neither an integer nor a string")
