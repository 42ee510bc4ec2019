"""Shapes, bounds and indices that the graph works out from the sizes of its tensors."""

import numpy as np
from onnx import TensorProto

from ...generate import fitting
from ...generate.builder import Builder
from .. import SUBJECTS
from .glued import COMPARISONS, glue_after
from .pattern import pattern
from .spelling import (
    any_axis,
    length_of,
    lengths_of,
    permutation,
    shape_of,
    signed,
    signed_all,
    sliced,
    some_positions,
    unsqueezed,
)
from .usual import USUAL


def _side(graph: Builder, name: str, axis: int) -> str:
    return lengths_of(graph, name, range(axis, axis + 1))


def _worked_over(graph: Builder, number: str, other: str) -> str:
    """Some arithmetic on a size, with a constant or with another size."""
    choices = graph.choices
    op = choices.pick(
        ("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Min", "Max", "Max", "Neg", "Abs", "Cast")
    )
    if op == "Cast":
        narrow = choices.pick((TensorProto.INT32, TensorProto.FLOAT, TensorProto.BOOL))
        return graph.node(op, graph.node(op, number, to=narrow), to=TensorProto.INT64)
    if op in ("Neg", "Abs"):
        return graph.node(op, number)
    constant = np.full(graph[number].shape, choices.pick((0, 1, 1, 2, 2, 3, 4, -1, -2, -7)))
    inputs = [number, other if choices.one_in(3) else graph.index(constant)]
    return graph.node(op, *(inputs[::-1] if choices.one_in(3) else inputs))


@pattern("Shape Gather Unsqueeze Concat Reshape", 6, is_dynamic=True)
def dynamic_reshape(graph: Builder) -> None:
    """The sides come in any order, and from the data or from another tensor that has them."""
    choices, data = graph.choices, graph.data(graph.shape(2))
    shape, source = graph[data].shape, data
    order = list(range(len(shape)))
    if choices.one_in(3):
        order = permutation(choices, len(shape)) if choices.one_in(2) else order
        source = graph.data([shape[axis] for axis in order])
    axes = choices.shuffled(range(len(shape))) if choices.one_in(2) else list(range(len(shape)))
    inferred = choices.below(2 * len(axes))
    parts = []
    for at, axis in enumerate(axes):
        if at == inferred:
            parts.append(graph.index([-1]))
        elif choices.one_in(3):
            parts.append(graph.index([0 if at == axis and choices.one_in(3) else shape[axis]]))
        else:
            parts.append(_side(graph, source, order.index(axis)))
    at = choices.below(len(parts) - 1)
    match choices.pick(("", "", "product", "one", "rest")):
        case "product":
            parts[at : at + 2] = [graph.node("Mul", *parts[at : at + 2])]
        case "one":
            parts.insert(at, graph.index([1]))
        case "rest":
            parts[at + 1 :] = [graph.index([-1])]
    allowzero = 1 if graph.opset >= 14 and choices.one_in(3) else None
    sides = graph.node("Concat", *parts, axis=signed(choices, 0, 1))
    graph.node("Reshape", data, sides, allowzero=allowzero)


@pattern("Shape Reshape Expand", 2, is_dynamic=True)
def shaped_as_another(graph: Builder) -> None:
    choices, model = graph.choices, graph.data(graph.shape(1, 3))
    sides = graph[model].shape
    if choices.one_in(2):
        data = graph.data(choices.shuffled(sides)) if choices.one_in(2) else model
        if choices.one_in(2):
            data = fitting.after(graph, SUBJECTS[choices.pick(("Transpose", "Reshape"))], data)[0]
        graph.node("Reshape", data, shape_of(graph, model))
        return
    own = [choices.pick((1, side) if side > 1 else (1, 3)) for side in sides]
    graph.node("Expand", graph.data(own[choices.below(2) :]), shape_of(graph, model))


@pattern("Shape Gather Unsqueeze Concat ConstantOfShape Mul Equal Where Expand", is_dynamic=True)
def dynamic_expand(graph: Builder) -> None:
    """PyTorch's -1 for a side that stays, which its exporter turns into 1."""
    choices, model = graph.choices, graph.data(graph.shape(2, 3))
    sides = graph[model].shape
    stays = choices.below(len(sides))
    parts = [
        graph.index([-1]) if at == stays else _side(graph, model, at) for at in range(len(sides))
    ]
    wanted = graph.node("Concat", *parts, axis=0)
    ones = graph.node("ConstantOfShape", input=[len(sides)], value=np.array([1]))
    is_kept = graph.node("Equal", wanted, graph.node("Mul", ones, graph.index(-1)))
    data = graph.data([3 if at == stays else choices.pick((1, n)) for at, n in enumerate(sides)])
    graph.node("Expand", data, graph.node("Where", is_kept, ones, wanted))


@pattern("Shape Gather Unsqueeze Slice Add Sub", 5, is_dynamic=True)
def computed_bounds(graph: Builder) -> None:
    choices, data = graph.choices, graph.data(graph.shape(1, 3))
    axis, spelt = any_axis(graph, data)
    source = graph.data(graph.shape(1, 3)) if choices.one_in(2) else data
    own = axis if source == data and not choices.one_in(3) else any_axis(graph, source)[0]
    size = bound = _side(graph, source, own)
    for _ in range(choices.pick((0, 0, 1, 2))):
        bound = _worked_over(graph, bound, size)
    step = choices.pick((1, 1, 1, 2, -1))
    first, last = (0, 2**63 - 1) if step > 0 else (-1, -(2**63))
    starts, ends = choices.pick(
        (([first], bound), ([first], bound), (bound, [last]), ([1], bound), (bound, size))
    )
    graph.node("Slice", data, starts=starts, ends=ends, axes=[spelt], steps=[step])


@pattern("Shape Gather Add Sub Mul", 14, is_dynamic=True)
def arithmetic_on_sizes(graph: Builder) -> None:
    """A folder may assume that a size is positive, and that two unknown sizes are alike or not."""
    choices, first = graph.choices, graph.data(graph.shape(1, 3))
    second = graph.data(graph.shape(1, 3)) if choices.one_in(2) else first
    take = choices.pick((_side, length_of))
    number, other = (take(graph, each, any_axis(graph, each)[0]) for each in (first, second))
    if choices.one_in(5):
        number = shape_of(graph, first)
    for _ in range(choices.pick((0, 0, 1, 1, 2, 3))):
        number = _worked_over(graph, number, other)
    match choices.pick(("compare", "compare", "compare", "compare", "abs", "fill", "count", "")):
        case "compare":
            constant = choices.pick((0, 0, 1, -1, *[graph[number].flat[0]] * 2))
            against = other if choices.one_in(3) else graph.index(constant)
            graph.node(choices.pick(("Equal", *COMPARISONS)), *choices.shuffled([number, against]))
        case "abs":
            graph.node("Abs", number)
        case "fill":
            listed = number if graph[number].ndim else unsqueezed(graph, number, 0)
            graph.node("ConstantOfShape", listed, value=graph.fresh([1]))
        case "count":
            ends = choices.shuffled([number, other])
            graph.node("Range", *ends, graph.index(choices.pick((1, 2, -1, -2))))


@pattern("Shape Gather Range ConstantOfShape Expand", 10, is_dynamic=True)
def made_from_sizes(graph: Builder) -> None:
    """A folder may know such a tensor's shape or its values without making it."""
    choices, data = graph.choices, graph.data(graph.shape(1, 3))
    match choices.pick(("count", "count", "fill", "spread")):
        case "count":
            limit = length_of(graph, data, any_axis(graph, data)[0])
            limit = graph.fed(graph[limit]) if choices.one_in(4) else limit
            start, delta = choices.pick(((0, 1),) * 3 + ((1, 1), (-2, 1), (0, 2), (1, 2), (9, -1)))
            made = graph.node("Range", graph.index(start), limit, graph.index(delta))
        case "fill":
            value = choices.pick(
                (None, graph.fresh([1]), np.ones(1, np.int64), np.zeros(1, np.int64))
            )
            made = graph.node("ConstantOfShape", shape_of(graph, data), value=value)
        case _:
            sides = [choices.pick((1, side)) for side in graph[data].shape]
            made = graph.node(
                "Expand", graph.data(sides[choices.below(2) :]), shape_of(graph, data)
            )
    op = choices.pick((*USUAL, "Gather", "Slice", "Shape", "Shape", "Add", "Mul", "Where"))
    if op in USUAL and choices.one_in(2):
        USUAL[op](graph, made)
    elif op in SUBJECTS:
        fitting.after(graph, SUBJECTS[op], made)
    else:
        glue_after(graph, op, made)


@pattern("Shape Gather Slice", 10, is_dynamic=True)
def parts_of_a_shape(graph: Builder) -> None:
    choices, data = graph.choices, graph.data(graph.shape(2, 4))
    rank = graph[data].ndim
    stretch = range(*sorted(choices.shuffled(range(rank + 1))[:2]))
    sides = lengths_of(graph, data, some_positions(choices, rank) if choices.one_in(3) else stretch)
    if choices.one_in(3):
        sides = graph.node("Concat", *choices.shuffled([sides, graph.index([2, 1])]), axis=0)
    count = graph[sides].size
    match choices.pick(("gather", "scalar", "slice", "any")):
        case "gather":
            graph.node("Gather", sides, indices=signed_all(choices, choices.slots(2, count), count))
        case "scalar":
            graph.node("Gather", sides, indices=signed(choices, choices.below(count), count))
        case "slice":
            sliced(graph, sides, 0, some_positions(choices, count))
        case _:
            fitting.after(graph, choices.pick(list(SUBJECTS.values())), sides)


@pattern("Range Gather", 5, is_dynamic=True)
def gather_of_a_range(graph: Builder) -> None:
    """It is a Slice only while the indices keep their sign."""
    choices, data = graph.choices, graph.data(graph.shape(1, 3))
    axis, spelt = any_axis(graph, data)
    length = graph[data].shape[axis]
    start, limit = choices.between(-length, length - 1), choices.between(-length - 1, length)
    delta = choices.pick((1, 1, 2)) * (1 if start <= limit else -1)
    delta = -delta if choices.one_in(10) else delta
    first = graph.fed(np.array(start)) if choices.one_in(2) else graph.index(start)
    end = graph.index(limit)
    if choices.one_in(2):  # up to the length of this axis, of another, or of another tensor's
        source = graph.data(graph.shape(1, 3)) if choices.one_in(4) else data
        end = length_of(graph, source, any_axis(graph, source)[0])
        if not choices.one_in(3):
            first, delta = graph.index(0), choices.pick((1, 1, 2))
    graph.node("Gather", data, graph.node("Range", first, end, graph.index(delta)), axis=spelt)


@pattern("Shape Gather Unsqueeze Concat Tile Pad Split", is_dynamic=True)
def computed_lists(graph: Builder) -> None:
    """Repeats, pads or the sizes of parts, of which one is the length of an axis."""
    choices, data = graph.choices, graph.data(graph.shape(1, 3))
    axis, spelt = any_axis(graph, data)
    rank, op = graph[data].ndim, choices.pick(("Tile", "Pad", "Split"))
    if op == "Split":
        most = graph.node("Sub", _side(graph, data, axis), graph.index([1]))
        sizes = graph.node("Concat", *choices.shuffled([most, graph.index([1])]), axis=0)
        graph.several(op, 2, data, sizes, axis=spelt)
        return
    usual, count = (1, rank) if op == "Tile" else (0, 2 * rank)
    at = choices.below(count)
    size = _side(graph, graph.data(graph.shape(1, 1)) if choices.one_in(2) else data, 0)
    before, after = graph.index([usual] * at), graph.index([usual] * (count - at - 1))
    parts = [each for each in (before, size, after) if graph[each].size]
    graph.node(op, data, graph.node("Concat", *parts, axis=0))
