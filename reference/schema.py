"""What `onnx.defs` knows about an operator."""

from dataclasses import dataclass
from functools import cache

from onnx import TensorProto, defs, helper

from .dtypes import dtype_name

Attribute = int | str
NEWEST_OPSET = defs.onnx_opset_version()


class InvalidCase(ValueError):
    """A case that ONNX does not allow. The message names the cause."""


@dataclass(frozen=True)
class Input:
    name: str
    optional: bool
    type_variable: str
    dtypes: frozenset[str]


@dataclass(frozen=True)
class Schema:
    version: int
    inputs: tuple[Input, ...]
    output: str
    defaults: dict[str, Attribute]


@cache
def schema(op: str, opset: int = NEWEST_OPSET) -> Schema:
    """Return the version of an operator that is in force at an opset."""
    if not 0 < opset <= NEWEST_OPSET or not defs.has(op, opset):
        raise InvalidCase(f"{op} does not exist at opset {opset}")
    found = defs.get_schema(op, opset)
    return Schema(
        version=found.since_version,
        inputs=tuple(
            Input(
                name=formal.name,
                optional=formal.option == defs.OpSchema.FormalParameterOption.Optional,
                type_variable=formal.type_str,
                dtypes=frozenset(map(_dtype_of, formal.types)),
            )
            for formal in found.inputs
        ),
        output=found.outputs[0].name,
        defaults={
            name: attribute.default_value.s.decode() or attribute.default_value.i
            for name, attribute in found.attributes.items()
        },
    )


def _dtype_of(type_string: str) -> str:
    element = type_string.removeprefix("tensor(").removesuffix(")").upper()
    return dtype_name(helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(element)))
