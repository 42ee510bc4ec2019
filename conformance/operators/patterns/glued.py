"""Integer arithmetic, logic and casts, on the values where their identities hold or just fail."""

from math import prod

import numpy as np
from onnx import helper

from ....reference.definition import Shape
from ....reference.dtypes import DTYPES
from ....reference.schema import schema
from ...generate import fitting
from ...generate.builder import Builder
from .. import SUBJECTS
from .pattern import pattern

COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
_CAST_TYPES = ("bool", "bool", "int32", "int64", "float32", "float16", "float64")
_CAST_TYPES += ("int8", "uint8", "int16", "uint32", "uint64")
_ARITHMETIC = ("Add", "Add", "Sub", "Sub", "Sub", "Mul", "Mul", "Div", "Mod", "Min", "Max")


def _small(graph: Builder, shape: Shape, dtype: str, lowest: int = -2) -> np.ndarray:
    """Few values, so that many are equal."""
    return (graph.choices.slots(prod(shape), 6) + lowest).reshape(shape).astype(DTYPES[dtype])


def _operand(graph: Builder, other: str) -> str:
    """A neutral or another small constant, the same tensor, or a new one. It may broadcast."""
    choices, tensor = graph.choices, graph[other]
    shape = choices.pick(((), (), (1,), tensor.shape, tensor.shape[-1:], (2, *[1] * tensor.ndim)))
    match choices.pick(("constant",) * 5 + ("same", "fed")):
        case "constant":
            return graph.constant(
                np.full(shape, choices.pick((0, 0, 1, 1, 2, 3, -1)), tensor.dtype)
            )
        case "same":
            return other
        case _:
            return graph.fed(_small(graph, shape, tensor.dtype.name))


def glue_after(graph: Builder, op: str, name: str) -> None:
    """Add a node of the glue that reads a tensor."""
    choices = graph.choices
    if op == "Cast":
        _cast(graph, name, choices.pick(_CAST_TYPES))
    elif schema(op).inputs.formals[-1].variadic or len(schema(op).inputs.formals) > 1:
        graph.node(op, *choices.shuffled([name, _operand(graph, name)]))
    else:
        graph.node(op, name)


def _cast(graph: Builder, name: str, dtype: str) -> str:
    return graph.node("Cast", name, to=helper.np_dtype_to_tensor_dtype(DTYPES[dtype]))


@pattern("Add Sub Mul", 6)
def arithmetic(graph: Builder) -> None:
    choices = graph.choices
    dtype, lowest = choices.pick(("int64", "int64", "int32")), choices.pick((-2, 0, 1))
    number = graph.given(_small(graph, graph.shape(1, 3), dtype, lowest))
    op = choices.pick(_ARITHMETIC)
    for _ in range(choices.between(1, 3)):
        if choices.one_in(5):
            number = graph.node(choices.pick(("Neg", "Abs")), number)
            continue
        inputs = [number, _operand(graph, number)]
        number = graph.node(op, *(inputs[::-1] if choices.one_in(3) else inputs))
        op = op if choices.one_in(2) else choices.pick(_ARITHMETIC)
    if choices.one_in(2):
        graph.node("Concat", number, number, axis=0)


@pattern("Not And Or Equal Less Greater", 4)
def logic(graph: Builder) -> None:
    choices, dtype = graph.choices, graph.choices.pick(("int64", "int32", "float32"))
    number = graph.given(_small(graph, graph.shape(1, 3), dtype))

    def compared() -> str:
        return graph.node(
            choices.pick(COMPARISONS), *choices.shuffled([number, _operand(graph, number)])
        )

    truth = compared()
    for _ in range(choices.between(1, 2)):
        op = choices.pick(("Not", "Not", "Not", "And", "Or", "Xor", "Equal"))
        if op == "Not":
            truth = graph.node(op, truth)
        else:
            other = compared() if choices.one_in(2) else _operand(graph, truth)
            truth = graph.node(op, *choices.shuffled([truth, other]))
    if choices.one_in(2):
        graph.node("Where", truth, *choices.shuffled([number, _operand(graph, number)]))


@pattern("Cast", 4)
def casts_in_a_row(graph: Builder) -> None:
    """One through bool changes the values, though it ends in the type that it began with."""
    choices = graph.choices
    first = choices.pick((graph.dtype, *_CAST_TYPES))
    data = graph.given(_small(graph, graph.shape(), first, choices.pick((0, 0, -2))))
    for dtype in (choices.pick(_CAST_TYPES), choices.pick((first, *_CAST_TYPES[2:5]))):
        data = _cast(graph, data, dtype)
        if choices.one_in(2):
            data = fitting.after(graph, choices.pick(list(SUBJECTS.values())), data)[0]
            if choices.one_in(2):
                return
