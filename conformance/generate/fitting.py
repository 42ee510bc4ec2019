"""Draw a node for a graph from its operator's own description, alone or to fit a given tensor."""

import numpy as np

from ...reference.case import Case
from ...reference.contract import check_node
from ...reference.definition import require
from ...reference.dtypes import dtype_name
from ...reference.schema import InvalidCase, holds_values, schema
from . import edits
from .axes import Entry
from .builder import UNFIT, Builder
from .common import DTYPE, FORM, MAX_OPSET, OPSET, RANK, SIDES, VALUES
from .features import Pins
from .subject import Subject

_TRIES = 12
# Those of a node that is drawn with nothing to fit, so that the nodes after it have room.
_MOST_ELEMENTS, _HIGHEST_RANK, _MOST_TENSORS = 160, 5, 6
# A computed shape can give any rank, and a case's size doubles with each axis.
_HIGHEST_FITTED_RANK = 16


def drawn(graph: Builder, subject: Subject, name: str = "", dtype: str = "") -> Case:
    """A small case, which has the input of this name."""
    pins: Pins = {DTYPE: dtype or graph.dtype, MAX_OPSET: graph.opset, VALUES: graph.style}
    require(bool(subject.cells(pins)), f"{subject.name} has no such dtype")
    for _ in range(_TRIES):
        case = _recounted(graph, subject, subject.draw(graph.choices, pins))
        is_small = case.size <= _MOST_ELEMENTS and case.data.ndim <= _HIGHEST_RANK
        is_small = is_small and max(len(case.inputs), len(case.outputs)) <= _MOST_TENSORS
        case = case.replace(opset=graph.opset)
        if is_small and (not name or inputs_named(case, name)) and _is_settled(subject, case):
            return case
    raise ValueError(f"no small {subject.name} was drawn")


def after(graph: Builder, subject: Subject, source: str, name: str = "") -> list[str]:
    """Add a node that reads a tensor, as the input of this name or else as its first of values."""
    case, own = fitted(graph, subject, graph[source], name)
    return graph.include(case, {own: source})


def fitted(
    graph: Builder, subject: Subject, tensor: np.ndarray, name: str = ""
) -> tuple[Case, str]:
    """A case that has a tensor of this shape as an input, and the case's name for that input."""
    require(tensor.ndim <= _HIGHEST_FITTED_RANK, "too many axes")
    formals = [each.name for each in schema(subject.name, graph.opset).inputs.formals]
    name = name or next((n for n in formals if holds_values(subject.name, n)), formals[0])
    dtype = dtype_name(tensor.dtype) if holds_values(subject.name, name) else graph.dtype
    pins = {DTYPE: dtype, OPSET: graph.opset, VALUES: graph.style, FORM: "small"}
    require(bool(subject.cells(pins)), f"{subject.name} has no such dtype")
    if name == formals[0]:
        pins |= {RANK: tensor.ndim, SIDES: " ".join(map(str, tensor.shape))}
    for turn in range(_TRIES):
        if turn == _TRIES // 3:  # its rank may count more axes than that input's
            pins.pop(RANK, None)
        try:
            case = subject.draw(graph.choices, pins)
            own = graph.choices.pick(inputs_named(case, name))
            is_alike = case.inputs[own].ndim == tensor.ndim
            if is_alike and max(len(case.inputs), len(case.outputs)) <= _MOST_TENSORS:
                case = _recounted(graph, subject, _resized(subject, case, own, tensor))
                if _is_settled(subject, case.with_inputs(**{own: tensor})):
                    return case, own
        except UNFIT:
            continue
    raise ValueError(f"no {subject.name} takes this as its {name}")


def inputs_named(case: Case, name: str) -> list[str]:
    """The one with ONNX's name, or all those of a variadic input."""
    signature, names = schema(case.op).inputs, enumerate(case.node.inputs)
    return [own for at, own in names if own and (f := signature.formal(at)) and f.name == name]


def _resized(subject: Subject, case: Case, name: str, tensor: np.ndarray) -> Case:
    for axis in subject.axes(case):
        if name in axis.members and not isinstance(axis, Entry):
            length = tensor.shape[axis.members[name]]
            case = case if axis.length(case) == length else axis.resize(case, length)
    return case


def _recounted(graph: Builder, subject: Subject, case: Case) -> Case:
    """Each case counts from 1, and the tensors of one graph should differ."""
    if graph.style != "counting" or subject.reads_values:
        return case
    return edits.recount(start=graph.choices.below(100))(case)


def _is_settled(subject: Subject, case: Case) -> bool:
    """The quick part of what the builder will check, so that another try can mend it."""
    operator = subject.operator
    try:
        check_node(case)
        operator.check(case)
    except InvalidCase:
        return False
    return not operator.forbidden(case) and operator.unordered_axis(case) is None
