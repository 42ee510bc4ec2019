"""Nodes that an optimiser would like to fuse or to remove, and their near misses."""

from functools import partial
from itertools import pairwise

import numpy as np
from onnx import helper

from ....reference.dtypes import zero_of
from ...generate import fitting
from ...generate.builder import Builder
from .. import SUBJECTS
from .makers import make
from .pattern import Pattern, pattern
from .spelling import (
    any_axis,
    permutation,
    pieces,
    reduction,
    regrouped,
    reshaped,
    signed,
    signed_all,
    sliced,
    some_positions,
    unsqueezed,
)

_MAKERS_OF_DATA = ("Concat", "Gather", "ConstantOfShape", "ConstantOfShape", "Expand", "Tile")
_VIEWS = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Transpose", "Slice", "Expand")


def _among(graph: Builder, ops: tuple[str, ...]) -> str:
    return graph.choices.pick([op for op in ops if op in graph.scope.ops])


def _nearly(graph: Builder, axis: int, rank: int) -> int:
    """Mostly this axis, spelt in either way."""
    choices = graph.choices
    return signed(choices, choices.below(rank) if choices.one_in(4) else axis, rank)


def _parts_along(graph: Builder, shape: tuple[int, ...], axis: int) -> list[str]:
    lengths = pieces(graph.choices, shape[axis] + 2)
    return [graph.data((*shape[:axis], length, *shape[axis + 1 :])) for length in lengths]


@pattern("Gather Slice", 7)
def siblings(graph: Builder) -> None:
    """Gathers and Slices of one tensor that cover an axis, or nearly do."""
    choices, data = graph.choices, graph.data()
    axis, _ = any_axis(graph, data)
    length, rank = graph[data].shape[axis], graph[data].ndim
    ways = choices.pick(
        (("scalar",), ("list",), ("slice",), ("slice",), ("scalar", "list", "slice"))
    )
    sizes = [1] * length if "slice" not in ways else pieces(choices, length)
    ends = np.cumsum([0, *sizes]).tolist()
    parts = [(axis, range(start, stop)) for start, stop in pairwise(ends)]
    odd = choices.below(len(parts))
    match choices.pick(("", "", "", "", "missing", "twice", "other", "axis", "backward", "step")):
        case "missing":
            del parts[odd]
        case "twice":
            parts.append(parts[odd])
        case "other":
            parts[odd] = axis, some_positions(choices, length)
        case "axis":
            parts[odd] = choices.below(rank), parts[odd][1]
        case "backward":
            parts[odd] = axis, parts[odd][1][::-1]
        case "step":
            parts[odd] = axis, range(parts[odd][1].start, parts[odd][1].stop, 2)
    for along, kept in choices.shuffled(parts) if choices.one_in(2) else parts:
        way = choices.pick(ways)
        if way == "slice" or not kept:
            sliced(graph, data, along, kept)
            continue
        indices = signed_all(choices, kept, graph[data].shape[along])
        indices = indices.reshape(()) if way == "scalar" and len(kept) == 1 else indices
        graph.node("Gather", data, indices=indices, axis=signed(choices, along, rank))


@pattern("Split Concat", 2)
def split_and_joined(graph: Builder) -> None:
    choices, data = graph.choices, graph.data()
    axis, spelt = any_axis(graph, data)
    length = graph[data].shape[axis]
    sizes = [1] * length if choices.one_in(3) else pieces(choices, length)
    parts = graph.several("Split", len(sizes), data, axis=spelt, split=sizes)
    if set(sizes) == {1} and choices.one_in(2):
        parts = [graph.node("Squeeze", each, axes=[spelt]) for each in parts]
        new = _nearly(graph, axis, graph[data].ndim) % graph[data].ndim
        parts, axis = [unsqueezed(graph, each, new) for each in parts], new
    if choices.one_in(2):
        parts = choices.shuffled(parts * choices.between(1, 2))[
            : choices.between(1, len(parts) + 1)
        ]
    graph.node("Concat", *parts, axis=_nearly(graph, axis, graph[data].ndim))


@pattern("Concat Split Slice Gather", 3)
def joined_and_cut(graph: Builder) -> None:
    """The cut is at the seams, or beside them."""
    choices, shape = graph.choices, graph.shape()
    axis = choices.below(len(shape))
    parts = _parts_along(graph, shape, axis)
    whole = graph.node("Concat", *parts, axis=signed(choices, axis, len(shape)))
    sizes = [graph[each].shape[axis] for each in parts]
    at = choices.below(len(parts))
    kept = range(sum(sizes[:at]), sum(sizes[: at + 1]))
    kept = choices.pick((kept, kept, kept[::-1], kept[::2], some_positions(choices, sum(sizes))))
    along = _nearly(graph, axis, len(shape))
    match choices.pick(("Split", "Slice", "Slice", "Gather")):
        case "Split":
            sizes = choices.shuffled(sizes) if choices.one_in(2) else sizes
            graph.several("Split", len(sizes), whole, axis=along, split=sizes)
        case "Slice":
            sliced(graph, whole, along % len(shape), kept)
        case _:
            indices = signed_all(choices, kept, sum(sizes))
            graph.node(
                "Gather", whole, indices=indices[0] if choices.one_in(2) else indices, axis=along
            )


@pattern("Concat", 2)
def nested_joins(graph: Builder) -> None:
    """With empty parts, parts that come twice, and parts that are all one value."""
    choices, shape = graph.choices, graph.shape()
    axis = choices.below(len(shape))
    inner = graph.node(
        "Concat", *_parts_along(graph, shape, axis), axis=signed(choices, axis, len(shape))
    )
    outer = _nearly(graph, axis, len(shape))
    others = _parts_along(graph, graph[inner].shape, outer % len(shape))[: choices.between(1, 2)]
    if choices.one_in(4):
        part = graph[others[0]]
        others[0] = graph.constant(np.full_like(part, zero_of(part.dtype)))
    parts = [inner, *others, *([inner] if choices.one_in(4) else [])]
    graph.node("Concat", *choices.shuffled(parts), axis=outer)


@pattern("Unsqueeze Concat Gather", 1)
def stacked_and_picked(graph: Builder) -> None:
    choices, shape = graph.choices, graph.shape(0, 3)
    axis, count = choices.below(len(shape) + 1), choices.between(1, 3)
    parts = [unsqueezed(graph, graph.data(shape), axis) for _ in range(count)]
    stack = parts[0] if count == 1 else graph.node("Concat", *parts, axis=axis)
    index = signed(choices, choices.below(count), count)
    along = _nearly(graph, axis, len(shape) + 1)
    graph.node("Gather", stack, indices=choices.pick((index, [index], [index, 0])), axis=along)


@pattern("Pad Slice", 2)
def padded_and_cropped(graph: Builder) -> None:
    choices, data = graph.choices, graph.data()
    axis, _ = any_axis(graph, data)
    length, rank = graph[data].shape[axis], graph[data].ndim
    before, after = choices.below(3), choices.below(3)
    pads = [0] * 2 * rank
    pads[axis], pads[rank + axis] = before, after
    mode = choices.pick((None, None, "edge", "reflect"))
    value = graph.index(graph.fresh(())) if choices.one_in(2) else None
    if choices.one_in(3):
        kept = sliced(graph, data, axis, range(before, length - after))
        graph.node("Pad", kept, pads=pads, constant_value=value, mode=mode)
        return
    padded = graph.node("Pad", data, pads=pads, constant_value=value, mode=mode)
    start = choices.pick((before, before, after, 0))
    kept = range(start, start + length)
    sliced(graph, padded, axis, kept[::-1] if choices.one_in(5) else kept)


@pattern("Squeeze Unsqueeze", 3)
def ones_added_and_removed(graph: Builder) -> None:
    choices, shape = graph.choices, graph.shape(1, 3)
    data = graph.data([1 if choices.one_in(3) else side for side in shape])
    last: list[int] = []
    for _ in range(choices.pick((2, 2, 3))):
        rank, count = graph[data].ndim, choices.pick((1, 1, 2))
        ones = [at for at, side in enumerate(graph[data].shape) if side == 1]
        is_added = not ones or choices.one_in(2)
        rank += count if is_added else 0
        axes = choices.shuffled(range(rank) if is_added else ones)[:count]
        is_repeated = len(last) == len(axes) and choices.one_in(2)
        last = last if is_repeated else [signed(choices, axis, rank) for axis in axes]
        axes = None if not is_added and choices.one_in(5) else last
        data = graph.node("Unsqueeze" if is_added else "Squeeze", data, axes=axes)


@pattern("Reshape", 4)
def reshaped_twice(graph: Builder) -> None:
    """A 0 in the second shape is a side of the first one's output."""
    choices, data = graph.choices, graph.data(graph.shape(empty_one_in=5))
    first = fitting.after(graph, SUBJECTS[_among(graph, ("Reshape", *_VIEWS[:4]))], data)[0]
    if choices.one_in(4):
        fitting.after(graph, SUBJECTS[_among(graph, _VIEWS[:4])], first)
        return
    shape = graph[first].shape
    kept = choices.below(len(shape) + 1)
    sides = (
        graph[data].shape
        if choices.one_in(4)
        else [*shape[:kept], *regrouped(choices, shape[kept:])]
    )
    reshaped(graph, first, sides)


@pattern("Transpose Reshape", 2)
def transposes_and_reshapes(graph: Builder) -> None:
    """A reshape may only seem to be a transpose, or to undo one."""
    choices = graph.choices
    data = first = graph.data([1 if choices.one_in(3) else side for side in graph.shape(2)])
    for op in choices.pick(("TR", "RT", "TRT", "RTR", "TT", "TTT")):
        shape = graph[data].shape
        if op == "T":
            perm = None if choices.one_in(5) else permutation(choices, len(shape))
            data = graph.node("Transpose", data, perm=perm)
        else:
            sides = choices.pick(
                (regrouped(choices, shape), choices.shuffled(shape), graph[first].shape)
            )
            data = reshaped(graph, data, sides)


@pattern("DepthToSpace SpaceToDepth", 0.5)
def depth_and_back(graph: Builder) -> None:
    choices, size = graph.choices, graph.choices.pick((2, 2, 3))
    data = graph.data([1, size**2 * choices.between(1, 2), size, size * choices.between(1, 2)])
    for op in choices.pick(("DS", "SD", "DS", "SD", "DD", "SS")):
        mode = choices.pick((None, "DCR", "CRD", "CRD"))
        if op == "D":
            data = graph.node("DepthToSpace", data, blocksize=size, mode=mode)
        else:
            data = graph.node("SpaceToDepth", data, blocksize=size)


def _keeping_the_shape(graph: Builder, data: str) -> str:
    """A node that changes nothing, or that only keeps the shape."""
    choices, tensor = graph.choices, graph[data]
    axis, spelt = any_axis(graph, data)
    length, ones = tensor.shape[axis], [1] * tensor.ndim
    ops = ("Slice", "Slice", "Slice", "Gather", "Pad", "Transpose", "Reshape", "Expand", "Tile")
    match op := _among(
        graph, (*ops, "Concat", "Split", "Identity", "Cast", "Where", "Add", "Mul", "Sub")
    ):
        case "Slice":
            return sliced(graph, data, axis, range(length)[:: choices.pick((1, 1, -1))])
        case "Gather":
            order = choices.pick((range(length), range(length), choices.shuffled(range(length))))
            return graph.node(op, data, indices=signed_all(choices, order, length), axis=spelt)
        case "Pad":
            pads, shift = [0] * 2 * tensor.ndim, choices.pick((0, 1, -1))
            pads[axis], pads[tensor.ndim + axis] = shift, -shift
            return graph.node(op, data, pads=pads)
        case "Transpose":
            other = choices.pick([at for at, side in enumerate(tensor.shape) if side == length])
            perm = list(range(tensor.ndim))
            perm[axis], perm[other] = other, axis
            return graph.node(op, data, perm=perm)
        case "Reshape":
            return reshaped(graph, data, tensor.shape)
        case "Expand":
            shapes = (list(tensor.shape), ones, ones[1:], [1, *tensor.shape], [1, *ones])
            return graph.node(op, data, shape=choices.pick(shapes))
        case "Tile":
            return graph.node(op, data, repeats=ones)
        case "Concat":
            empty = graph.given(tensor.take(range(0), axis))
            return graph.node(op, *choices.pick(([data], [data, empty], [empty, data])), axis=spelt)
        case "Split":
            return graph.node(op, data, axis=spelt, split=[length])
        case "Identity":
            return graph.node(op, data)
        case "Cast":
            return graph.node(op, data, to=helper.np_dtype_to_tensor_dtype(tensor.dtype))
        case "Where":
            shape = choices.pick(((), tensor.shape, (2, *tensor.shape)))
            other = graph.data(choices.pick(((), tensor.shape, (2, *ones))), tensor.dtype)
            mask = graph.constant(np.full(shape, choices.one_in(2)))
            return graph.node(op, mask, *choices.shuffled([data, other]))
        case _:
            shape = choices.pick(((), (1,), tensor.shape, (2, *ones), (1, *ones)))
            neutral = graph.constant(np.full(shape, 1 if op == "Mul" else 0, tensor.dtype))
            return graph.node(op, *choices.shuffled([data, neutral]))


@pattern("Slice Gather Pad Transpose Reshape Expand", 6)
def seemingly_idle(graph: Builder) -> None:
    """At a graph's start, at its end or within it, and at times with its input returned too."""
    choices, tensor = graph.choices, graph.fresh(graph.shape())
    place = choices.pick(("first", "first", "last", "within", "within", "twice"))
    data = graph.given(tensor)
    if place in ("last", "within"):
        data = make(graph, _among(graph, ("Concat", "Gather", "Transpose", "Slice")), tensor)
        if choices.one_in(4):
            graph.keep(data)
    idle = _keeping_the_shape(graph, data)
    if place == "twice":
        _keeping_the_shape(graph, choices.pick((data, idle)))
    elif place != "last":
        fitting.after(graph, SUBJECTS[_among(graph, ("Concat", "Gather", "Tile", "Pad"))], idle)


def _beside_a_reader(graph: Builder, op: str) -> None:
    """A scatter must not write in place into an input, an output, or a view of one."""
    choices, case = graph.choices, fitting.drawn(graph, SUBJECTS[op])
    name, tensor = next(iter(case.inputs.items()))
    match choices.pick(("fed", "constant", "made", "made", "view", "view", "view")):
        case "fed":
            data = owner = graph.fed(tensor)
        case "constant":
            data = owner = graph.constant(tensor)
        case "made":
            data = owner = make(graph, _among(graph, (*_MAKERS_OF_DATA, op)), tensor)
        case _:
            data = make(graph, _among(graph, _VIEWS), tensor)
            owner = graph.nodes[-1].inputs[0]
    reader = SUBJECTS[_among(graph, (op, *_VIEWS[:4], "Gather"))]
    way = choices.pick(("before", "after", "after", "joined", "returned", "later run"))
    if way == "before":
        fitting.after(graph, reader, owner)
    bound = {name: data}
    if way == "later run":  # which writes elsewhere
        bound |= {own: graph.fed(x) for own, x in case.inputs.items() if own != name}
    (written,) = graph.include(case, bound)
    if way == "after":
        fitting.after(graph, reader, owner)
    elif way == "joined":
        graph.node("Concat", written, data, axis=0)
    elif way == "returned":
        graph.keep(choices.pick((data, owner)))


READERS = [
    Pattern(
        f"{op} beside a reader",
        frozenset([op]),
        partial(_beside_a_reader, op=op),
        weight,
        is_dynamic=True,
    )
    for op, weight in {"ScatterND": 4, "ScatterElements": 2, "TensorScatter": 1}.items()
]


@pattern("ScatterND GatherND", 5)
def written_and_read(graph: Builder) -> None:
    """At the same indices: what was written is read, is written again, or was just read."""
    choices = graph.choices
    kind = choices.pick([each for each in ("ND", "Elements") if f"Gather{each}" in graph.scope.ops])
    case = fitting.drawn(graph, SUBJECTS[f"Scatter{kind}"])
    data, indices = graph.given(case.data), graph.index(case.inputs["indices"])
    axis = case.attributes.get("axis")
    bound = {"data": data, "indices": indices}
    way = choices.pick(("read", "again", "before"))
    if way == "before":
        source = data if choices.one_in(2) else graph.data(case.data.shape)
        bound["updates"] = graph.node(f"Gather{kind}", source, indices, axis=axis)
    written = graph.include(case, bound)[0]
    if way == "read":
        graph.node(f"Gather{kind}", written, indices, axis=axis)
    elif way == "again":
        updates = graph.data(case.inputs["updates"].shape)
        graph.node(case.op, written, indices, updates, axis=axis, reduction=reduction(graph))


@pattern("Expand Where", 2)
def expanded_for_a_broadcast(graph: Builder) -> None:
    """The Expand can go only if another input has the whole shape."""
    choices, shape = graph.choices, graph.shape()

    def part() -> list[int]:
        return [choices.pick((1, side)) for side in shape][choices.below(len(shape)) :]

    mask = graph.given(np.asarray(choices.rng.random(part()) < 0.5))
    inputs = [mask, graph.data(part()), graph.data(part())]
    at = choices.below(3)
    inputs[at] = graph.node("Expand", inputs[at], shape=list(shape))
    if at and choices.one_in(2):
        graph.node(choices.pick(("Add", "Mul", "Sub", "Equal", "Less", "Max")), *inputs[1:])
    else:
        graph.node("Where", *inputs)


@pattern("Where Not", 1)
def nested_choices(graph: Builder) -> None:
    choices, shape = graph.choices, graph.shape()
    mask = graph.fed(choices.rng.random(shape[choices.below(len(shape)) :]) < 0.5)
    data = graph.data(shape)
    for _ in range(choices.between(1, 2)):
        condition = mask
        for _ in range(choices.pick((0, 1, 1, 2))):
            condition = graph.node("Not", condition)
        other = graph.data(choices.pick((shape, (), shape[-1:])))
        data = graph.node("Where", condition, *choices.shuffled([data, other]))
