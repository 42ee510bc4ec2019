"""Whether ONNX allows a case."""

import numpy as np

from .case import Case
from .definition import require
from .dtypes import dtype_name
from .schema import InvalidCase, Schema, schema


def check(case: Case) -> None:
    """Raise `InvalidCase`, naming the cause, unless the node, shapes and indices are valid."""
    check_node(case)
    case.operator.output_shape(case)
    _check_indices(case)


def check_node(case: Case) -> None:
    """The part of `check` that reads no shape and no value."""
    _check_arity(case, schema(case.op, case.opset))
    _check_attributes(case, case.opset)
    _check_types(case, case.opset)


def problem(case: Case) -> str | None:
    """Say why a case is invalid, or return None."""
    try:
        check(case)
    except InvalidCase as error:
        return str(error)
    return None


def lowest_opset(case: Case) -> Case:
    """Move a case to the first opset that allows its node. Without one, it stays as it is."""
    for version in case.operator.versions:
        try:
            _check_attributes(case, version)
            _check_types(case, version)
        except InvalidCase:
            continue
        return case.replace(opset=version)
    return case


def _check_arity(case: Case, formal: Schema) -> None:
    least, most = sum(not entry.optional for entry in formal.inputs), len(formal.inputs)
    if not least <= len(case.inputs) <= most - case.blank:
        count = str(most) if least == most else f"{least} or {most}"
        names = ", ".join(entry.name for entry in formal.inputs)
        given = f"{len(case.inputs)}{' and a blank' * case.blank}"
        raise InvalidCase(f"{case.op} takes {count} inputs ({names}), not {given}")
    require(case.outputs == 1, f"{case.op} has 1 output, not {case.outputs}")


def _check_attributes(case: Case, opset: int) -> None:
    formal, newest = schema(case.op, opset), schema(case.op).defaults
    for name, value in case.attributes.items():
        if name not in newest:
            raise InvalidCase(f"{case.op} has no attribute {name!r}; it has: {', '.join(newest)}")
        if isinstance(value, str) != isinstance(newest[name], str):
            raise InvalidCase(f"{name} must be of type {type(newest[name]).__name__}: {value!r}")
        if choices := case.operator.choices.get(name):
            if value not in choices:
                allowed = ", ".join(map(str, choices))
                raise InvalidCase(f"unknown {name} {value!r}; allowed: {allowed}")
            if opset < choices[value]:
                raise InvalidCase(f"{name}={value} needs opset {choices[value]}, not {opset}")
        require(name in formal.defaults, f"{case.op} has no {name} at opset {opset}")


def _check_types(case: Case, opset: int) -> None:
    bound: dict[str, str] = {}
    for entry, tensor in zip(schema(case.op, opset).inputs, case.inputs.values(), strict=False):
        dtype = dtype_name(tensor.dtype)
        if dtype not in entry.dtypes:
            raise InvalidCase(
                f"{entry.name} cannot be {dtype} at opset {opset}; "
                f"allowed: {', '.join(sorted(entry.dtypes))}"
            )
        wanted = bound.setdefault(entry.type_variable, dtype)
        require(dtype == wanted, f"{entry.name} must be {wanted}, like the data, not {dtype}")
    if not case.operator.meaningful(case.dtype, case.attributes):
        settings = ", ".join(f"{name}={value}" for name, value in case.attributes.items())
        raise InvalidCase(f"{settings} has no meaning for {case.dtype}")


def _check_indices(case: Case) -> None:
    allowed = case.operator.index_range(case)
    if allowed is None:
        return
    values, low, stop = np.broadcast_arrays(case.inputs[allowed.input], allowed.low, allowed.stop)
    outside = (values < low) | (values >= stop)
    if outside.any():
        first = np.unravel_index(outside.argmax(), outside.shape)
        raise InvalidCase(
            f"{allowed.input}{[int(n) for n in first]} = {values[first]} is out of range "
            f"[{low[first]}, {stop[first] - 1}]"
        )
