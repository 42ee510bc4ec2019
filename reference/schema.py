"""What `onnx.defs` knows about an operator."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto, defs, helper, numpy_helper

from .dtypes import dtype_name

Attribute = int | float | str | tuple[Any, ...] | np.ndarray
NEWEST_OPSET = defs.onnx_opset_version()
_OPTION = defs.OpSchema.FormalParameterOption


class InvalidCase(ValueError):
    """A case that ONNX does not allow. The message names the cause."""


@dataclass(frozen=True)
class Formal:
    """An input or output of an operator."""

    name: str
    optional: bool
    variadic: bool
    type_variable: str
    dtypes: frozenset[str]


@dataclass(frozen=True)
class Signature:
    """An operator's inputs, or its outputs."""

    formals: tuple[Formal, ...]
    counts: range  # how many a node may have

    def formal(self, position: int) -> Formal | None:
        if position < len(self.formals):
            return self.formals[position]
        return self.formals[-1] if self.formals and self.formals[-1].variadic else None

    def name(self, position: int) -> str:
        """ONNX's name for a position. Those of a variadic one are numbered: `inputs_0`."""
        formal = self.formal(position)
        if formal is None:
            return f"extra_{position}"
        if formal.variadic:
            return f"{formal.name}_{position - len(self.formals) + 1}"
        return formal.name


@dataclass(frozen=True)
class Schema:
    version: int
    inputs: Signature
    outputs: Signature
    attributes: Mapping[str, int]  # with their `AttributeProto` types
    required: frozenset[str]  # attributes
    defaults: Mapping[str, Attribute]  # of the attributes that have one

    @cached_property
    def element(self) -> Formal:
        """Has the type of the values: the output's, unless that is always one of indices."""
        output = self.outputs.formals[0]
        return output if len(output.dtypes) > 1 else self.inputs.formals[0]


@cache
def schema(op: str, opset: int = NEWEST_OPSET) -> Schema:
    """Return the version of an operator that is in force at an opset."""
    if not 0 < opset <= NEWEST_OPSET or not defs.has(op, opset):
        raise InvalidCase(f"{op} does not exist at opset {opset}")
    found = defs.get_schema(op, opset)
    attributes = found.attributes.items()
    return Schema(
        version=found.since_version,
        inputs=_signature(found.inputs, found.min_input, found.max_input),
        outputs=_signature(found.outputs, found.min_output, found.max_output),
        attributes={name: int(each.type) for name, each in attributes},  # pyright: ignore
        required=frozenset(name for name, each in attributes if each.required),
        defaults={
            name: attribute_value(each.default_value)
            for name, each in attributes
            if each.default_value.type != AttributeProto.UNDEFINED
        },
    )


@cache
def holds_values(op: str, name: str) -> bool:
    """Whether an input holds values, as opposed to indices, sizes and conditions."""
    formal = schema(op)
    named = (each for each in formal.inputs.formals if each.name == name)
    return all(each.type_variable == formal.element.type_variable for each in named)


def attribute_value(attribute: AttributeProto) -> Attribute:
    match value := helper.get_attribute_value(attribute):
        case int() | float():
            return value
        case bytes():
            return value.decode(errors="replace")
        case list() if all(isinstance(each, int | float) for each in value):
            return tuple(value)
        case TensorProto() if not value.external_data:
            return numpy_helper.to_array(value)
    raise InvalidCase(f"attribute {attribute.name!r} is no number, list, string or stored tensor")


def attribute_proto(name: str, value: Attribute) -> AttributeProto:
    match value:
        case np.ndarray():
            return helper.make_attribute(name, numpy_helper.from_array(value))
        case ():
            return helper.make_attribute(name, value, attr_type=AttributeProto.INTS)
    return helper.make_attribute(name, value)


def _signature(formals: Any, least: int, most: int) -> Signature:
    return Signature(tuple(map(_formal, formals)), range(least, most + 1))


def _formal(formal: defs.OpSchema.FormalParameter) -> Formal:
    return Formal(
        name=formal.name,
        optional=formal.option == _OPTION.Optional,
        variadic=formal.option == _OPTION.Variadic,
        type_variable=formal.type_str,
        dtypes=frozenset(_dtype_of(each) for each in formal.types if each.startswith("tensor(")),
    )


def _dtype_of(type_string: str) -> str:
    element = type_string.removeprefix("tensor(").removesuffix(")").upper()
    return dtype_name(helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(element)))
