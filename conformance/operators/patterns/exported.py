"""What exporters write for indexing, with constants that no exporter would choose."""

import numpy as np

from ...generate import fitting
from ...generate.builder import Builder
from .. import SUBJECTS
from .pattern import pattern
from .spelling import (
    any_axis,
    length_of,
    lengths_of,
    permutation,
    reduction,
    reshaped,
    signed,
    signed_all,
    sliced,
    some_positions,
    unsqueezed,
)


def _scatter(graph: Builder, data: str, indices: str) -> str:
    shape = graph[indices].shape
    updates = graph.data(shape[:-1] + graph[data].shape[shape[-1] :])
    return graph.node("ScatterND", data, indices, updates, reduction=reduction(graph))


@pattern("Expand Unsqueeze Concat Transpose ScatterND")
def index_put(graph: Builder) -> None:
    choices, data = graph.choices, graph.data(graph.shape(2))
    perm = permutation(choices, graph[data].ndim)
    moved = graph.node("Transpose", data, perm=perm)
    sides = graph[moved].shape[:2]
    kept = [choices.shuffled(range(side))[: choices.between(1, side)] for side in sides]
    rows, columns = (signed_all(choices, *each) for each in zip(kept, sides, strict=True))
    grid = [rows.size, columns.size]
    lists = [graph.node("Expand", graph.index(x), shape=grid) for x in (rows[:, None], columns)]
    parts = [unsqueezed(graph, each, 2) for each in lists]
    written = _scatter(graph, moved, graph.node("Concat", *parts, axis=signed(choices, 2, 3)))
    back = permutation(choices, len(perm)) if choices.one_in(4) else np.argsort(perm).tolist()
    graph.node("Transpose", written, perm=back)


@pattern("Shape Gather Range Slice Unsqueeze ScatterND", 2)
def slice_assignment(graph: Builder) -> None:
    """The whole axis or a part of it, and at times a second write into the first."""
    choices, data = graph.choices, graph.data()
    for _ in range(choices.pick((1, 1, 2))):
        axis = 0 if not choices.one_in(4) else choices.below(graph[data].ndim)
        moved, perm = data, [axis, *(each for each in range(graph[data].ndim) if each != axis)]
        if axis or choices.one_in(3):
            moved = graph.node("Transpose", data, perm=perm)
        start, delta = choices.pick(((0, 1),) * 4 + ((1, 1), (0, 2), (-1, 1)))
        limit = length_of(graph, data, axis)
        rows = graph.node("Range", graph.index(start), limit, graph.index(delta))
        if choices.one_in(2):
            rows = sliced(graph, rows, 0, some_positions(choices, graph[rows].size))
        data = _scatter(graph, moved, unsqueezed(graph, rows, 1))


@pattern("ScatterND", 2)
def block_writes(graph: Builder) -> None:
    """Constant indices that form a block, or nearly do, as a cache's are."""
    choices, data = graph.choices, graph.data()
    for _ in range(choices.pick((1, 2, 2))):
        sides = graph[data].shape[: choices.between(1, graph[data].ndim)]
        block = [
            range(side) if choices.one_in(2) else some_positions(choices, side) for side in sides
        ]
        indices = np.stack(np.meshgrid(*block, indexing="ij"), -1)
        if choices.one_in(3):
            indices = indices.reshape(-1, len(sides))
            indices = choices.rng.permutation(indices) if choices.one_in(2) else indices
        if choices.one_in(5):
            indices = indices - sides
        data = _scatter(graph, data, graph.index(indices.astype(np.int64)))
    if choices.one_in(2):
        fitting.after(graph, SUBJECTS[choices.pick(("Slice", "Gather", "Transpose"))], data)


@pattern("NonZero Transpose GatherND ScatterND", is_dynamic=True)
def boolean_mask(graph: Builder) -> None:
    choices, data = graph.choices, graph.data()
    shape = graph[data].shape[: choices.between(1, graph[data].ndim)]
    mask = graph.fed(choices.rng.random(shape) < choices.pick((0, 0.3, 0.6, 0.6, 1)))
    mask = graph.node("Not", mask) if choices.one_in(4) else mask
    indices = graph.node(
        "Transpose", graph.node("NonZero", mask), perm=choices.pick(([1, 0], None))
    )
    picked = graph.node("GatherND", data, indices)
    if choices.one_in(2):
        other = graph.data(graph[data].shape)
        graph.node("ScatterND", other, indices, picked, reduction=reduction(graph))


@pattern("Shape Gather Concat Expand Trilu", is_dynamic=True)
def causal_mask_by_trilu(graph: Builder) -> None:
    choices, data = graph.choices, graph.data(graph.shape(2))
    axes = [choices.below(graph[data].ndim) for _ in range(2)]
    shape = graph.node("Concat", *(lengths_of(graph, data, range(n, n + 1)) for n in axes), axis=0)
    if choices.one_in(2):
        full = graph.node("ConstantOfShape", shape, value=graph.fresh([1]))
    else:
        full = graph.node("Expand", graph.data(choices.pick(((), (1,), (1, 1, 1)))), shape)
    k = choices.pick((None, choices.between(-2, 2), "computed"))
    if k == "computed":
        k = graph.node("Sub", *(length_of(graph, data, axis) for axis in axes))
    graph.node("Trilu", full, k=k, upper=choices.pick((None, 0, 1)))


@pattern("Shape Gather Range Unsqueeze Where Less", is_dynamic=True)
def causal_mask_by_range(graph: Builder) -> None:
    choices, scores = graph.choices, graph.data(graph.shape(2))
    lists = []
    for axis in (graph[scores].ndim - 2, graph[scores].ndim - 1):
        count = graph.node("Range", graph.index(0), length_of(graph, scores, axis), graph.index(1))
        shift = choices.between(-1, 2)
        lists.append(graph.node("Add", count, graph.index(shift)) if shift else count)
    op = choices.pick(("Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"))
    mask = graph.node(op, *choices.shuffled([unsqueezed(graph, lists[0], 1), lists[1]]))
    graph.node("Where", mask, *choices.shuffled([scores, graph.index(graph.fresh(()))]))


@pattern("Concat Slice", is_dynamic=True)
def growing_cache(graph: Builder) -> None:
    """The past may be empty. A window of it is kept, or its heads are repeated."""
    choices = graph.choices
    *outer, steps, width = graph.shape(3)
    past = graph.data([*outer, choices.pick((0, 1, 2, 5)), width])
    axis = len(outer)
    present = graph.node(
        "Concat", past, graph.data([*outer, steps, width]), axis=signed(choices, axis, axis + 2)
    )
    graph.keep(present)
    length = graph[present].shape[axis]
    if choices.one_in(2):
        sliced(graph, present, axis, range(choices.below(length), length))
        return
    shape = [*outer, choices.between(1, 3), length, width]
    heads = graph.node("Expand", unsqueezed(graph, present, axis), shape=shape)
    reshaped(graph, heads, [*outer[:-1], outer[-1] * shape[axis], length, width])


@pattern("TopK OneHot Transpose NonZero Gather Unsqueeze ScatterND", is_dynamic=True)
def expert_routing(graph: Builder) -> None:
    choices = graph.choices
    tokens, experts, width = (choices.between(2, 4) for _ in range(3))
    scores = choices.rng.permutation(tokens * experts).reshape(tokens, experts).astype(np.float32)
    count = [choices.between(1, experts)]
    _, chosen = graph.several("TopK", 2, graph.fed(scores), K=count, largest=choices.below(2))
    marks = graph.node("OneHot", chosen, depth=experts, values=choices.pick(([0, 1], [1, 0])))
    marks = graph.node("Transpose", marks, perm=[2, 1, 0])
    own = graph.node("Gather", marks, indices=signed(choices, choices.below(experts), experts))
    rows = graph.node("Gather", graph.node("NonZero", own), indices=signed(choices, 1, 2))
    states = graph.node("Gather", graph.data([tokens, width]), rows)
    sums = graph.data([tokens, width])
    graph.node("ScatterND", sums, unsqueezed(graph, rows, 1), states, reduction="add")


@pattern("Concat Reshape Slice Transpose Pad")
def pads_in_pairs(graph: Builder) -> None:
    """PyTorch lists pads in pairs from the last axis, and its exporter reorders them."""
    choices, data = graph.choices, graph.data()
    rank = graph[data].ndim
    given = [choices.between(-1, 2) for _ in range(2 * choices.between(1, rank))]
    rest = graph.index([0] * (2 * rank - len(given)))
    pairs = reshaped(graph, graph.node("Concat", graph.index(given), rest, axis=0), [rank, 2])
    ends = graph.node("Transpose", sliced(graph, pairs, 0, range(rank)[::-1]), perm=[1, 0])
    mode = choices.pick((None, "edge", "reflect"))
    graph.node("Pad", data, reshaped(graph, ends, [2 * rank]), mode=mode)


@pattern("Slice Concat", 5)
def roll(graph: Builder) -> None:
    """Slices that are joined again, in their order or not, and on their axis or not."""
    choices, data = graph.choices, graph.data()
    axis, spelt = any_axis(graph, data)
    length = graph[data].shape[axis]
    cut, slip = choices.between(0, length), choices.pick((0, 0, 0, 1))
    kept = [range(cut), range(max(cut - slip, 0), length)]
    if choices.one_in(4):
        kept = [range(0, length, 2), range(1, length, 2)]
    sources = [data, graph.data(graph[data].shape) if choices.one_in(4) else data]
    parts = [
        sliced(graph, source, axis, each[::-1] if choices.one_in(6) else each)
        for source, each in zip(sources, kept, strict=True)
    ]
    along = any_axis(graph, data)[1] if choices.one_in(4) else spelt
    graph.node("Concat", *choices.shuffled(parts), axis=along)


@pattern("Reshape Transpose")
def pixel_shuffle(graph: Builder) -> None:
    """Three nodes that a runtime turns into one between depth and space, and near misses."""
    choices = graph.choices
    n, c, h, w = (choices.between(1, 2) for _ in range(4))
    a = choices.pick((2, 2, 3))
    b = a if not choices.one_in(5) else 5 - a
    deep, wide = [n, c * a * b, h, w], [n, c, h * a, w * b]
    first, six, perm, last = choices.pick(
        (
            (deep, [n, c, a, b, h, w], [0, 1, 4, 2, 5, 3], wide),
            (deep, [n, a, b, c, h, w], [0, 3, 4, 1, 5, 2], wide),
            (wide, [n, c, h, a, w, b], [0, 3, 5, 1, 2, 4], deep),
            (wide, [n, c, h, a, w, b], [0, 1, 3, 5, 2, 4], deep),
        )
    )
    if choices.one_in(3):
        i, j = choices.shuffled(range(1, 6))[:2]
        perm[i], perm[j] = perm[j], perm[i]
    moved = graph.node("Transpose", reshaped(graph, graph.data(first), six), perm=perm)
    reshaped(graph, moved, last if not choices.one_in(6) else [n, *choices.shuffled(last[1:])])


@pattern("Slice Concat", 0.5)
def focus(graph: Builder) -> None:
    """Four strided parts of an image, joined as channels."""
    choices = graph.choices
    image = graph.data([1, choices.between(1, 2), 2 * choices.between(1, 2), 4])
    corners = [(0, 0), (1, 0), (0, 1), (1, 1)]
    parts = [
        graph.node("Slice", image, starts=list(at), ends=[2**63 - 1] * 2, axes=[2, 3], steps=[2, 2])
        for at in (choices.shuffled(corners) if choices.one_in(2) else corners)
    ]
    graph.node("Concat", *parts, axis=choices.pick((1, 1, -3, 0, 3)))


@pattern("TopK GatherElements", 0.5)
def sort_and_take(graph: Builder) -> None:
    choices, shape = graph.choices, graph.shape()
    keys = graph.given(choices.rng.permutation(graph.fresh(shape).ravel()).reshape(shape))
    axis, spelt = any_axis(graph, keys)
    count = [choices.between(1, shape[axis])]
    _, order = graph.several("TopK", 2, keys, K=count, axis=spelt, largest=choices.below(2))
    along = any_axis(graph, keys)[1] if choices.one_in(3) else axis
    graph.node(
        "GatherElements", keys if choices.one_in(2) else graph.data(shape), order, axis=along
    )
