"""For each operator, a node that gives a wanted tensor. So any input can be a computed one.

Some can match only its shape and type. The node that reads it then has the last word.
"""

from collections.abc import Callable
from math import prod

import numpy as np
from onnx import helper

from ....reference.definition import require
from ....reference.dtypes import dtype_name, family
from ...generate import fitting
from ...generate.builder import Builder
from .. import SUBJECTS
from .spelling import permutation, pieces, regrouped, reshaped, signed, signed_all, sliced

Maker = Callable[[Builder, np.ndarray], str]


def make(graph: Builder, op: str, wanted: np.ndarray) -> str:
    if op in _MAKERS:
        made = _MAKERS[op](graph, wanted)
    else:  # it keeps the shape of its input
        made = fitting.after(graph, SUBJECTS[op], graph.given(wanted))[0]
    is_alike = (graph[made].shape, graph[made].dtype) == (wanted.shape, wanted.dtype)
    require(is_alike, f"{op} gives no such tensor")
    return made


def _axis(graph: Builder, wanted: np.ndarray) -> tuple[int, int]:
    axis = graph.choices.pick(range(wanted.ndim))
    return axis, signed(graph.choices, axis, wanted.ndim)


def _among_others(graph: Builder, wanted: np.ndarray, axis: int, at: list[int], length: int) -> str:
    """An input that holds it at some positions of a longer axis."""
    whole = graph.fresh((*wanted.shape[:axis], length, *wanted.shape[axis + 1 :]), wanted.dtype)
    np.moveaxis(whole, axis, 0)[at] = np.moveaxis(wanted, axis, 0)
    return graph.given(whole)


def _scattered(graph: Builder, wanted: np.ndarray, axis: int) -> tuple[str, np.ndarray]:
    """An input that holds it in another order, and the indices that bring it back."""
    length = wanted.shape[axis] + graph.choices.below(3)
    at = graph.choices.shuffled(range(length))[: wanted.shape[axis]]
    return _among_others(graph, wanted, axis, at, length), signed_all(graph.choices, at, length)


def _transpose(graph: Builder, wanted: np.ndarray) -> str:
    perm = permutation(graph.choices, wanted.ndim)
    source = graph.given(wanted.transpose(np.argsort(perm)))
    return graph.node("Transpose", source, perm=perm if perm != sorted(perm)[::-1] else None)


def _reshape(graph: Builder, wanted: np.ndarray) -> str:
    source = graph.given(wanted.reshape(regrouped(graph.choices, wanted.shape)))
    return reshaped(graph, source, wanted.shape)


def _flatten(graph: Builder, wanted: np.ndarray) -> str:
    rows, columns = (regrouped(graph.choices, [side]) for side in wanted.shape)
    source = graph.given(wanted.reshape(*rows, *columns))
    return graph.node("Flatten", source, axis=signed(graph.choices, len(rows), graph[source].ndim))


def _squeeze(graph: Builder, wanted: np.ndarray) -> str:
    choices, rank = graph.choices, wanted.ndim + graph.choices.pick((1, 1, 2))
    axes = choices.shuffled(range(rank))[: rank - wanted.ndim]
    spelt = [signed(choices, axis, rank) for axis in axes]
    source = graph.given(np.expand_dims(wanted, axes))
    return graph.node("Squeeze", source, axes=None if choices.one_in(4) else spelt)


def _unsqueeze(graph: Builder, wanted: np.ndarray) -> str:
    ones = graph.choices.shuffled([at for at, side in enumerate(wanted.shape) if side == 1])
    axes = [ones[0], *ones[1 : graph.choices.below(4)]]
    spelt = [signed(graph.choices, axis, wanted.ndim) for axis in axes]
    return graph.node("Unsqueeze", graph.given(wanted.squeeze(tuple(axes))), axes=spelt)


def _concat(graph: Builder, wanted: np.ndarray) -> str:
    axis, spelt = _axis(graph, wanted)
    parts = np.split(wanted, np.cumsum(pieces(graph.choices, wanted.shape[axis]))[:-1], axis)
    return graph.node("Concat", *map(graph.given, parts), axis=spelt)


def _split(graph: Builder, wanted: np.ndarray) -> str:
    (axis, spelt), choices = _axis(graph, wanted), graph.choices
    sizes = [choices.pick((1, 2, wanted.shape[axis])) for _ in range(choices.between(1, 2))]
    place = choices.below(len(sizes) + 1)
    sizes.insert(place, wanted.shape[axis])
    at = [sum(sizes[:place]) + each for each in range(sizes[place])]
    source = _among_others(graph, wanted, axis, at, sum(sizes))
    return graph.several("Split", len(sizes), source, axis=spelt, split=sizes)[place]


def _slice(graph: Builder, wanted: np.ndarray) -> str:
    axis, choices = _axis(graph, wanted)[0], graph.choices
    first, step = choices.below(3), choices.pick((1, 1, 1, 2))
    kept = range(first, first + step * wanted.shape[axis], step)
    length = max(kept.stop - step + 1, 0) + choices.below(3)
    kept = kept[::-1] if choices.one_in(3) else kept
    return sliced(graph, _among_others(graph, wanted, axis, list(kept), length), axis, kept)


def _gather(graph: Builder, wanted: np.ndarray) -> str:
    if wanted.ndim and not graph.choices.one_in(3):
        axis, spelt = _axis(graph, wanted)
        source, indices = _scattered(graph, wanted, axis)
        return graph.node("Gather", source, indices=indices, axis=spelt)
    axis = graph.choices.below(wanted.ndim + 1)
    source, indices = _scattered(graph, np.expand_dims(wanted, axis), axis)
    return graph.node("Gather", source, indices=indices.reshape(()), axis=axis)


def _gather_elements(graph: Builder, wanted: np.ndarray) -> str:
    axis, spelt = _axis(graph, wanted)
    source, line = _scattered(graph, wanted, axis)
    indices = np.broadcast_to(line.reshape(-1, *[1] * (wanted.ndim - axis - 1)), wanted.shape)
    return graph.node("GatherElements", source, indices=indices, axis=spelt)


def _gather_nd(graph: Builder, wanted: np.ndarray) -> str:
    source, rows = _scattered(graph, np.atleast_1d(wanted), 0)
    return graph.node("GatherND", source, indices=rows[:, None] if wanted.ndim else rows)


def _scatter_nd(graph: Builder, wanted: np.ndarray) -> str:
    choices, length = graph.choices, wanted.shape[0]
    rows = choices.shuffled(range(length))[: choices.between(1, length)]
    data = wanted.copy()
    data[rows] = graph.fresh(wanted[rows].shape, wanted.dtype)
    indices = graph.index(signed_all(choices, rows, length)[:, None])
    return graph.node("ScatterND", graph.given(data), indices, graph.given(wanted[rows]))


def _compress(graph: Builder, wanted: np.ndarray) -> str:
    axis, spelt = _axis(graph, wanted)
    length = wanted.shape[axis] + graph.choices.below(3)
    at = sorted(graph.choices.shuffled(range(length))[: wanted.shape[axis]])
    source = _among_others(graph, wanted, axis, at, length)
    return graph.node("Compress", source, condition=np.isin(range(length), at), axis=spelt)


def _pad(graph: Builder, wanted: np.ndarray) -> str:
    """Negative pads give it exactly."""
    axis, choices = _axis(graph, wanted)[0], graph.choices
    length, pads = wanted.shape[axis], [0] * 2 * wanted.ndim
    before, after = (min(choices.between(-2, 2), (length - 1) // 2) for _ in range(2))
    pads[axis], pads[axis + wanted.ndim] = before, after
    kept = wanted.take(range(max(before, 0), length - max(after, 0)), axis)
    at = [max(-before, 0) + each for each in range(kept.shape[axis])]
    source = _among_others(graph, kept, axis, at, length - before - after)
    mode = choices.pick((None, None, "edge", "reflect")) if min(pads) >= 0 else None
    value = graph.index(np.array(wanted.flat[0], wanted.dtype)) if choices.one_in(2) else None
    return graph.node("Pad", source, pads=pads, constant_value=value, mode=mode)


def _expand(graph: Builder, wanted: np.ndarray) -> str:
    choices = graph.choices
    part = wanted[(*(slice(choices.pick((1, None))) for _ in wanted.shape), ...)]
    sides = zip(wanted.shape, part.shape, strict=True)
    shape = [1 if side == own and choices.one_in(3) else side for side, own in sides]
    if part.shape[:1] == (1,) and choices.one_in(2):
        part = part.squeeze(0)
    return graph.node("Expand", graph.given(part), shape=shape)


def _tile(graph: Builder, wanted: np.ndarray) -> str:
    repeats = [
        graph.choices.pick([1, *(n for n in range(2, side + 1) if side % n == 0)])
        for side in wanted.shape
    ]
    part = wanted[(*(slice(side // n) for side, n in zip(wanted.shape, repeats, strict=True)), ...)]
    return graph.node("Tile", graph.given(part), repeats=repeats)


def _where(graph: Builder, wanted: np.ndarray) -> str:
    mask = np.asarray(graph.choices.rng.random(wanted.shape) < 0.5)
    other = graph.fresh(wanted.shape, wanted.dtype)
    branches = np.where(mask, wanted, other), np.where(mask, other, wanted)
    return graph.node("Where", graph.index(mask), *map(graph.given, branches))


def _depth_to_space(graph: Builder, wanted: np.ndarray) -> str:
    batch, channels, height, width = wanted.shape
    size = max(n for n in (1, 2, 3) if height % n == width % n == 0)
    source = graph.given(wanted.reshape(batch, channels * size**2, height // size, width // size))
    mode = graph.choices.pick((None, "DCR", "CRD"))
    return graph.node("DepthToSpace", source, blocksize=size, mode=mode)


def _space_to_depth(graph: Builder, wanted: np.ndarray) -> str:
    batch, channels, height, width = wanted.shape
    size = max(n for n in (1, 2, 3) if channels % n**2 == 0)
    source = graph.given(wanted.reshape(batch, channels // size**2, height * size, width * size))
    return graph.node("SpaceToDepth", source, blocksize=size)


def _shape(graph: Builder, wanted: np.ndarray) -> str:
    require(wanted.dtype == np.int64 and wanted.ndim == 1, "a shape is a list")
    sides = [side if 0 <= side < 64 else 1 for side in wanted.tolist()]
    require(len(sides) <= 6, "too many axes")
    if graph.opset < 15 or graph.choices.one_in(2):
        return graph.node("Shape", graph.data(sides))
    start = graph.choices.pick((1, -len(sides) - 1))
    return graph.node("Shape", graph.data([2, *sides, 3]), start=start, end=-1)


def _range(graph: Builder, wanted: np.ndarray) -> str:
    require(wanted.ndim == 1 and wanted.dtype.kind in "if", "a range is a list of numbers")
    start, *rest = (int(each) for each in np.clip(np.nan_to_num(wanted), -99, 99))
    delta = (rest[0] - start if len(rest) == 1 else 0) or (1 if start <= 0 else -1)
    numbers = (start, start + delta * wanted.size, delta)
    return graph.node("Range", *(graph.index(np.array(each, wanted.dtype)) for each in numbers))


def _constant_of_shape(graph: Builder, wanted: np.ndarray) -> str:
    return graph.node("ConstantOfShape", input=list(wanted.shape), value=wanted.ravel()[:1])


def _one_hot(graph: Builder, wanted: np.ndarray) -> str:
    axis, spelt = _axis(graph, wanted)
    depth, shape = wanted.shape[axis], np.delete(wanted.shape, axis).tolist()
    indices = graph.given(graph.choices.slots(prod(shape), depth).reshape(shape))
    values = graph.index(wanted.ravel()[[0, -1]])
    return graph.node("OneHot", indices, depth=depth, values=values, axis=spelt)


def _cum_sum(graph: Builder, wanted: np.ndarray) -> str:
    if family(dtype_name(wanted.dtype)) != "integer":
        return fitting.after(graph, SUBJECTS["CumSum"], graph.given(wanted))[0]
    axis, spelt = _axis(graph, wanted)
    steps = np.diff(wanted, axis=axis, prepend=wanted.dtype.type(0))
    return graph.node("CumSum", graph.given(steps), axis=spelt)


def _extreme(op: str, sign: int) -> Maker:
    def maker(graph: Builder, wanted: np.ndarray) -> str:
        require(wanted.dtype == np.int64, "it gives indices")
        places = np.where((wanted >= 0) & (wanted < 16), wanted, 0)
        marks = sign * (np.arange(places.max(initial=0) + 2) == places[..., None])
        axis = graph.choices.below(marks.ndim)
        source = graph.given(np.moveaxis(marks, -1, axis).astype(np.float32))
        return graph.node(op, source, axis=signed(graph.choices, axis, marks.ndim), keepdims=0)

    return maker


def _top_k(graph: Builder, wanted: np.ndarray) -> str:
    axis, spelt = _axis(graph, wanted)
    is_index = wanted.dtype == np.int64
    shuffled = np.arange(wanted.shape[axis] + (0 if is_index else 1))
    graph.choices.rng.shuffle(shuffled)
    shape = (*wanted.shape[:axis], shuffled.size, *wanted.shape[axis + 1 :])
    source = graph.given(
        graph.fresh(shape, None if is_index else wanted.dtype).take(shuffled, axis)
    )
    largest = graph.choices.below(2)
    made = graph.several("TopK", 2, source, K=[wanted.shape[axis]], axis=spelt, largest=largest)
    return made[1] if is_index else made[0]


def _non_zero(graph: Builder, wanted: np.ndarray) -> str:
    rank, count = wanted.shape
    require(wanted.dtype == np.int64 and 0 < rank < 5, "it gives indices")
    mask = np.zeros([next(side for side in range(1, 999) if side**rank >= count)] * rank, bool)
    mask.flat[graph.choices.slots(count, mask.size, unique=True)] = True
    return graph.node("NonZero", graph.given(mask))


def _unique(graph: Builder, wanted: np.ndarray) -> str:
    (count,) = wanted.shape
    distinct = wanted if len(set(wanted.tolist())) == count else graph.fresh([count], wanted.dtype)
    return graph.node("Unique", graph.given(np.append(distinct, distinct[:1])), sorted=0)


def _with_constant(
    op: str, undo: Callable[[np.ndarray, np.ndarray], np.ndarray], *numbers: int
) -> Maker:
    """Integer arithmetic with small numbers, which may broadcast."""

    def maker(graph: Builder, wanted: np.ndarray) -> str:
        require(wanted.dtype.kind == "i", "it needs signed integers")
        shape = graph.choices.pick(((), (), (1,) * wanted.ndim, wanted.shape[-1:], wanted.shape))
        number = np.asarray(graph.choices.rng.choice(numbers, shape), wanted.dtype)
        with np.errstate(over="ignore"):
            source = graph.given(np.asarray(undo(wanted, number)))
        return graph.node(op, source, graph.given(number, is_index=not graph.choices.one_in(3)))

    return maker


def _of_one(op: str, undo: Callable[[np.ndarray], np.ndarray], kinds: str) -> Maker:
    def maker(graph: Builder, wanted: np.ndarray) -> str:
        require(wanted.dtype.kind in kinds, f"{op} gives no such dtype")
        with np.errstate(over="ignore"):
            return graph.node(op, graph.given(np.asarray(undo(wanted))))

    return maker


def _comparison(op: str, if_true: int, if_false: int) -> Maker:
    """With 5."""

    def maker(graph: Builder, wanted: np.ndarray) -> str:
        require(wanted.dtype == bool, "it gives booleans")
        dtype = graph.choices.pick(("int64", "int32", "float32"))
        source = graph.given(np.where(wanted, if_true, if_false).astype(dtype))
        return graph.node(op, source, graph.index(np.array(5, dtype)))

    return maker


def _logical(op: str, neutral: bool) -> Maker:
    def maker(graph: Builder, wanted: np.ndarray) -> str:
        require(wanted.dtype == bool, "it gives booleans")
        other = np.where(graph.choices.rng.random(wanted.shape) < 0.5, wanted, neutral)
        return graph.node(op, *graph.choices.shuffled([graph.given(wanted), graph.index(other)]))

    return maker


def _cast(graph: Builder, wanted: np.ndarray) -> str:
    require(wanted.dtype.kind in "biuf", "only plain numbers are cast")
    with np.errstate(all="ignore"):
        source = wanted.astype(graph.choices.pick(("int64", "int32", "int32", "float32")))
    return graph.node("Cast", graph.given(source), to=helper.np_dtype_to_tensor_dtype(wanted.dtype))


_MAKERS: dict[str, Maker] = {
    "Transpose": _transpose,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "ScatterND": _scatter_nd,
    "Compress": _compress,
    "Pad": _pad,
    "Expand": _expand,
    "Tile": _tile,
    "Where": _where,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
    "Shape": _shape,
    "Range": _range,
    "ConstantOfShape": _constant_of_shape,
    "OneHot": _one_hot,
    "CumSum": _cum_sum,
    "ArgMax": _extreme("ArgMax", 1),
    "ArgMin": _extreme("ArgMin", -1),
    "TopK": _top_k,
    "NonZero": _non_zero,
    "Unique": _unique,
    "Add": _with_constant("Add", np.subtract, 0, 1, 2, -1, -3),
    "Sub": _with_constant("Sub", np.add, 0, 1, 2, -1, -3),
    "Mul": _with_constant("Mul", np.multiply, 1, -1, -1),
    "Div": _with_constant("Div", lambda x, n: x * n + n - 1, 1, 2, 3),
    "Mod": _with_constant("Mod", np.add, 7, 128),
    "Min": _with_constant("Min", lambda x, _: x, 2, 200),
    "Max": _with_constant("Max", lambda x, _: x, 0, -200),
    "Neg": _of_one("Neg", np.negative, "i"),
    "Abs": _of_one("Abs", np.negative, "i"),
    "Not": _of_one("Not", np.logical_not, "b"),
    "Equal": _comparison("Equal", 5, -5),
    "Less": _comparison("Less", -1, 5),
    "LessOrEqual": _comparison("LessOrEqual", 5, 6),
    "Greater": _comparison("Greater", 6, 5),
    "GreaterOrEqual": _comparison("GreaterOrEqual", 5, -1),
    "And": _logical("And", neutral=True),
    "Or": _logical("Or", neutral=False),
    "Xor": _logical("Xor", neutral=False),
    "Cast": _cast,
    "Identity": lambda graph, wanted: graph.node("Identity", graph.given(wanted)),
    "Constant": lambda graph, wanted: graph.constant_node(wanted),
}
