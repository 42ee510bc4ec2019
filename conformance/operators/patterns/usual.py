"""The operators that most rewrites start from, in the usual form that rewrites are written for."""

from collections.abc import Callable

from ...generate.builder import Builder
from .spelling import (
    any_axis,
    permutation,
    pieces,
    regrouped,
    reshaped,
    signed,
    signed_all,
    sliced,
    unsqueezed,
)


def _slice(graph: Builder, name: str) -> object:
    axis = any_axis(graph, name)[0]
    ends = graph.choices.shuffled(range(graph[name].shape[axis] + 1))[:2]
    return sliced(graph, name, axis, range(*sorted(ends)))


def _gather(graph: Builder, name: str) -> object:
    (axis, spelt), choices = any_axis(graph, name), graph.choices
    length = graph[name].shape[axis]
    indices = signed_all(choices, [choices.pick(range(length)) for _ in range(2)], length)
    return graph.node("Gather", name, indices=choices.pick((indices[0], indices)), axis=spelt)


def _squeeze(graph: Builder, name: str) -> object:
    axis = graph.choices.pick([at for at, side in enumerate(graph[name].shape) if side == 1])
    return graph.node("Squeeze", name, axes=[signed(graph.choices, axis, graph[name].ndim)])


def _concat(graph: Builder, name: str) -> object:
    other = name if graph.choices.one_in(4) else graph.data(graph[name].shape, graph[name].dtype)
    parts = graph.choices.shuffled([name, other])
    return graph.node("Concat", *parts, axis=any_axis(graph, name)[1])


def _expand(graph: Builder, name: str) -> object:
    sides = [side if side != 1 else graph.choices.pick((1, 3)) for side in graph[name].shape]
    return graph.node("Expand", name, shape=graph.choices.pick((sides, [2, *sides])))


def _pad(graph: Builder, name: str) -> object:
    axis, rank = any_axis(graph, name)[0], graph[name].ndim
    pads = [graph.choices.below(3) if at % rank == axis else 0 for at in range(2 * rank)]
    return graph.node("Pad", name, pads=pads)


def _split(graph: Builder, name: str) -> object:
    axis, spelt = any_axis(graph, name)
    sizes = pieces(graph.choices, graph[name].shape[axis], 3)
    return graph.several("Split", len(sizes), name, axis=spelt, split=sizes)


# Each adds a node that reads a tensor: along one axis, with a step of 1, in the default mode.
USUAL: dict[str, Callable[[Builder, str], object]] = {
    "Slice": _slice,
    "Gather": _gather,
    "Squeeze": _squeeze,
    "Concat": _concat,
    "Expand": _expand,
    "Pad": _pad,
    "Split": _split,
    "Unsqueeze": lambda graph, x: unsqueezed(graph, x, graph.choices.below(graph[x].ndim + 1)),
    "Reshape": lambda graph, x: reshaped(graph, x, regrouped(graph.choices, graph[x].shape)),
    "Flatten": lambda graph, x: graph.node("Flatten", x, axis=any_axis(graph, x)[1]),
    "Transpose": lambda graph, x: graph.node(
        "Transpose", x, perm=permutation(graph.choices, graph[x].ndim) or None
    ),
}
