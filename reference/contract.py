"""Whether ONNX allows a case."""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import AttributeProto

from .case import Case
from .definition import require
from .dtypes import dtype_name
from .operators import operator_of
from .schema import Attribute, InvalidCase, Signature, attribute_proto, schema
from .spelling import unknown


def check(case: Case) -> None:
    """Raise `InvalidCase`, naming the cause, unless the nodes, shapes and indices are valid."""
    if case.is_single:
        _check_single(case)
    else:
        case.evaluate(_check_and_compute)


def check_node(case: Case) -> None:
    """The part of `check` that reads no shape and no value, for a case of one node."""
    formal, node = schema(case.op, case.opset), case.node
    _check_arity(case.op, "input", node.inputs, formal.inputs)
    _check_arity(case.op, "output", node.outputs, formal.outputs)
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
    for version in operator_of(case).versions:
        try:
            _check_attributes(case, version)
            _check_types(case, version)
        except InvalidCase:
            continue
        return Case(case.nodes, version, case.outputs, case.feed_sets, case.constants)
    return case


def case_of_call(
    op: str, inputs: Mapping[str, np.ndarray], attributes: Mapping[str, Attribute], outputs: int = 1
) -> Case:
    """A call by ONNX's names as a node, at the first opset that allows it."""
    formal = schema(op)
    names = [formal.inputs.name(at) for at in range(max(len(inputs), len(formal.inputs.formals)))]
    for noun, given, known in (
        ("input", inputs, names),
        ("attribute", attributes, formal.attributes),
    ):
        for name in given:
            require(name in known, unknown(noun, name, known))
    require(bool(inputs), f"{op} needs the input {names[0]}")
    return lowest_opset(Case.of(op, formal.version, inputs, attributes, outputs=outputs))


def _check_single(case: Case) -> None:
    check_node(case)
    operator_of(case).check(case)
    case.model(strict=True)
    _check_indices(case)


def _check_and_compute(step: Case) -> Sequence[np.ndarray]:
    _check_single(step)
    return operator_of(step).outputs(step)


def _check_arity(op: str, noun: str, names: Sequence[str], signature: Signature) -> None:
    counts, formals = signature.counts, signature.formals
    if len(names) not in counts:
        most = "more" if formals[-1].variadic else counts[-1]
        count = counts[0] if len(counts) == 1 else f"{counts[0]} or {most}"
        listed = ", ".join(formal.name for formal in formals)
        plural = "" if count == 1 else "s"
        raise InvalidCase(f"{op} has {count} {noun}{plural} ({listed}), not {len(names)}")
    for position, name in enumerate(names):
        if not name and (formal := signature.formal(position)) and not formal.optional:
            raise InvalidCase(f"{op} needs the {noun} {formal.name}")


def _check_attributes(case: Case, opset: int) -> None:
    formal, choices = schema(case.op, opset), operator_of(case).choices
    for name, value in case.attributes.items():
        kind = formal.attributes.get(name) or schema(case.op).attributes.get(name)
        if kind is None:
            raise InvalidCase(unknown("attribute", name, formal.attributes))
        if attribute_proto(name, value).type != kind:
            wanted = AttributeProto.AttributeType.Name(kind).lower()
            raise InvalidCase(f"{name} must be of type {wanted}, not {value!r}")
        if since := choices.get(name):
            if value not in since:
                raise InvalidCase(unknown(name, str(value), map(str, since)))
            if opset < since[value]:
                raise InvalidCase(f"{name}={value} needs opset {since[value]}, not {opset}")
        if name not in formal.attributes:
            raise InvalidCase(f"{case.op} has no {name} at opset {opset}")
    for name in formal.required:
        require(name in case.attributes, f"{case.op} needs the attribute {name}")


def _check_types(case: Case, opset: int) -> None:
    signature, tensors = schema(case.op, opset).inputs, case.tensors
    bound: dict[str, str] = {}
    for position, name in enumerate(case.node.inputs):
        formal = signature.formal(position)
        if formal is None:
            raise InvalidCase(f"{case.op} has no input {position} at opset {opset}")
        if not name:
            continue
        dtype = dtype_name(tensors[name].dtype)
        if dtype not in formal.dtypes:
            allowed = ", ".join(sorted(formal.dtypes))
            raise InvalidCase(f"{formal.name} cannot be {dtype} at opset {opset}; only {allowed}")
        wanted = bound.setdefault(formal.type_variable, dtype)
        if dtype != wanted:
            raise InvalidCase(f"{formal.name} must be {wanted}, like the data, not {dtype}")
    element = schema(case.op, opset).element
    if case.dtype not in element.dtypes:  # that of an attribute
        raise InvalidCase(f"{element.name} cannot be {case.dtype} at opset {opset}")
    if not operator_of(case).meaningful(case.dtype, case.attributes):
        settings = ", ".join(f"{name}={value}" for name, value in case.attributes.items())
        raise InvalidCase(f"{settings or case.op} has no meaning for {case.dtype}")


def _check_indices(case: Case) -> None:
    allowed = operator_of(case).index_range(case)
    if allowed is None:
        return
    given = case.inputs[allowed.input]
    outside = (given < allowed.low) | (given >= allowed.stop)
    if outside.any():
        values, low, stop = np.broadcast_arrays(given, allowed.low, allowed.stop)
        first = np.unravel_index(outside.argmax(), outside.shape)
        raise InvalidCase(
            f"{allowed.input}{[int(n) for n in first]} = {values[first]} is out of range "
            f"[{low[first]}, {stop[first] - 1}]"
        )
