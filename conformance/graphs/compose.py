"""Graphs that follow no pattern: one node into another, and free compositions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...reference.case import Case
from ...reference.definition import require
from ...reference.glue import GLUE
from ...reference.schema import holds_values, schema
from ..generate import fitting
from ..generate.builder import Builder, Scope
from ..operators import SUBJECTS
from ..operators.patterns.around import add_twin
from ..operators.patterns.glued import glue_after
from ..operators.patterns.makers import make
from ..operators.patterns.usual import USUAL

_TRIES_A_NODE = 8
_OF_GLUE = ("int64", "int64", "int32", "bool")


class Edge(NamedTuple):
    """An output of one operator that is an input of another."""

    producer: str
    consumer: str
    input: str


def edges_into(consumer: str, scope: Scope, opset: int) -> Iterator[Edge]:
    """Those that the types allow. Shapes rule out some more."""
    formals, is_glue = schema(consumer, opset).inputs.formals, consumer in GLUE
    for formal in formals[:1] if is_glue else formals:
        for producer in (op for op in scope.ops if not (is_glue and op in GLUE)):
            outputs = schema(producer, opset).outputs.formals
            made = {dtype for each in outputs for dtype in each.dtypes}
            if made & formal.dtypes & set(scope.dtypes):
                yield Edge(producer, consumer, formal.name)


def join(graph: Builder, edge: Edge) -> None:
    """One node is drawn as in its own tests, and the other to fit it. Either may be the first."""
    if edge.consumer in GLUE:
        _into_glue(graph, edge)
        return
    consumer, choices = SUBJECTS[edge.consumer], graph.choices
    takes_values = holds_values(edge.consumer, edge.input)
    if _is_usual(edge) and choices.below(8) < 5:
        USUAL[edge.consumer](graph, _any_output(graph, edge.producer))
        return
    if edge.producer in SUBJECTS and choices.one_in(2 if takes_values else 5):
        made = graph.include(fitting.drawn(graph, SUBJECTS[edge.producer]), {})
        fitting.after(graph, consumer, choices.pick(made), edge.input)
        return
    case = fitting.drawn(graph, consumer, edge.input)
    name = choices.pick(fitting.inputs_named(case, edge.input))
    graph.include(case, {name: make(graph, edge.producer, case.inputs[name])})


def draws_for(edge: Edge) -> int:
    """Rewrites look at what made a node's data far more often than at what made its indices."""
    if edge.consumer in GLUE or not holds_values(edge.consumer, edge.input):
        return 1
    return 8 if _is_usual(edge) else 2


def _is_usual(edge: Edge) -> bool:
    return edge.consumer in USUAL and edge.input == schema(edge.consumer).inputs.formals[0].name


def _any_output(graph: Builder, op: str) -> str:
    """Of a node in its usual form, or of one that is drawn as in its own tests."""
    if op in SUBJECTS and graph.choices.one_in(2):
        return graph.choices.pick(graph.include(fitting.drawn(graph, SUBJECTS[op]), {}))
    made = schema(op, graph.opset).outputs.formals[0].dtypes
    own = [name for name in (graph.dtype, *_OF_GLUE) if name in made]
    dtype = graph.choices.pick(own) if op in GLUE else own[0]
    return make(graph, op, graph.fresh(graph.shape(1, 3), dtype))


def _into_glue(graph: Builder, edge: Edge) -> None:
    taken = schema(edge.consumer).inputs.formals[0].dtypes
    dtype = graph.choices.pick([name for name in _OF_GLUE if name in taken])
    made = graph.include(fitting.drawn(graph, SUBJECTS[edge.producer], dtype=dtype), {})
    glue_after(graph, edge.consumer, graph.choices.pick(made))


def compose(graph: Builder, count: int) -> None:
    """Add nodes until there are at least so many, each reading what is there."""
    ops = [op for op in graph.scope.ops if op in SUBJECTS]
    for _ in range(_TRIES_A_NODE * count):
        if len(graph.nodes) >= count:
            return
        with graph.attempt():
            _grow(graph, ops)
    require(len(graph.nodes) > 1, "nothing fits")


def extend(graph: Builder) -> None:
    """Add a reader to some tensor, if one fits."""
    with graph.attempt():
        _grow(graph, [op for op in graph.scope.ops if op in SUBJECTS])


def _grow(graph: Builder, ops: Sequence[str]) -> None:
    choices, subject = graph.choices, SUBJECTS[graph.choices.pick(ops)]
    if not graph.made():
        case = fitting.drawn(graph, subject)
        graph.include(case, _other_inputs(graph, case, {}))
    elif choices.one_in(10):
        add_twin(graph, choices.below(len(graph.nodes)))
    elif choices.one_in(8):
        glue = [op for op in graph.scope.ops if op in GLUE and schema(op).inputs.formals]
        glue_after(graph, choices.pick(glue), choices.pick(graph.nodes[-1].made))
    else:
        # Mostly the chain goes on. Otherwise a tensor gets another reader, be it an input.
        source = choices.pick(graph.nodes[-1].made if choices.below(3) else list(graph.values))
        if subject.name in USUAL and choices.one_in(2):
            USUAL[subject.name](graph, source)
            return
        formals = schema(subject.name, graph.opset).inputs.formals
        name = choices.pick(formals).name if choices.one_in(3) else ""
        case, own = fitting.fitted(graph, subject, graph[source], name)
        graph.include(case, _other_inputs(graph, case, {own: source}))


def _other_inputs(graph: Builder, case: Case, bound: dict[str, str]) -> dict[str, str]:
    """Some are tensors that the graph has already, and some are computed."""
    choices = graph.choices
    for name, tensor in case.inputs.items():
        if name in bound:
            continue
        alike = [each for each, x in graph.values.items() if _is_alike(x, tensor)]
        if alike and choices.one_in(2 if holds_values(case.op, name) else 8):
            bound[name] = choices.pick(alike)
        elif choices.one_in(5):
            glue = [op for op in GLUE if op in graph.scope.ops]
            op = choices.pick(glue if glue and choices.one_in(3) else list(graph.scope.ops))
            with graph.attempt():
                bound[name] = make(graph, op, tensor)
    return bound


def _is_alike(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and first.dtype == second.dtype
