"""The many ways to write down one axis, one bound, one shape or the length of an axis."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ....reference.protos import Node
from ...generate.builder import Builder
from ...generate.choices import Choices

_FAR = (2**63 - 1, 2**63 - 1, 2**31 - 1, 1000)


def signed(choices: Choices, position: int, length: int) -> int:
    """An axis or an index, counted from either end."""
    return position - length if choices.below(5) < 2 else position


def signed_all(choices: Choices, positions: Sequence[int] | np.ndarray, length: int) -> np.ndarray:
    """Mostly as they are, and otherwise some or all counted from the end."""
    given = np.array(positions, np.int64)
    is_negative = choices.rng.random(given.shape) < choices.pick((0, 0, 0, 0.5, 1))
    return np.where(is_negative, given - length, given)


def any_axis(graph: Builder, name: str) -> tuple[int, int]:
    """An axis of a tensor, and a way to spell it."""
    axis = graph.choices.pick(range(graph[name].ndim))
    return axis, signed(graph.choices, axis, graph[name].ndim)


def permutation(choices: Choices, rank: int) -> list[int]:
    """Seldom the one that changes nothing."""
    axes = list(range(rank))
    first = choices.shuffled(axes)
    return first if first != axes else choices.shuffled(axes)


def sliced(graph: Builder, name: str, axis: int, kept: range) -> str:
    """A Slice that keeps some positions of one axis."""
    choices, shape = graph.choices, graph[name].shape
    length = shape[axis]

    def bound(position: int) -> int:
        if position >= length:
            return choices.pick((length, length, length + 1, *_FAR))
        if position < 0:
            return choices.pick((-length - 1, *(-each for each in _FAR), -(2**63)))
        return signed(choices, position, length)

    start = bound(kept.start)
    if kept.step < 0 and kept.start == length - 1 and choices.one_in(3):
        start = bound(length)
    needs_steps = kept.step != 1 or choices.one_in(2)
    needs_axes = len(shape) > 1 or needs_steps or choices.one_in(2)
    return graph.node(
        "Slice",
        name,
        starts=[start],
        ends=[bound(kept.stop)],
        axes=[signed(choices, axis, len(shape))] if needs_axes else None,
        steps=[kept.step] if needs_steps else None,
    )


def some_positions(choices: Choices, length: int) -> range:
    """Evenly spaced ones: often all, and often backward."""
    first, last = sorted(choices.below(max(length, 1)) for _ in range(2))
    if choices.one_in(2):
        first, last = 0, length - 1
    step = choices.pick((1, 1, 1, 1, 2, 3, -1, -1, -2))
    return range(first, last + 1, step) if step > 0 else range(last, first - 1, step)


def pieces(choices: Choices, length: int, most: int = 4) -> list[int]:
    """Lengths that add up to one. Now and then one of them is 0."""
    places = range(length + 1) if choices.one_in(6) else range(1, length)
    cuts = sorted(choices.shuffled(places)[: choices.between(1, most - 1)])
    return np.diff([0, *cuts, length]).tolist()


def regrouped(choices: Choices, shape: Sequence[int]) -> list[int]:
    """Another shape of as many elements."""
    sides = list(shape) or [1]
    at = choices.below(len(sides))
    match choices.pick(("join", "split", "shuffle", "flat", "one")):
        case "join":
            sides[at : at + 2] = [prod(sides[at : at + 2])]
        case "split":
            factor = choices.pick([n for n in (2, 3, 4) if sides[at] % n == 0] or [1])
            sides[at : at + 1] = choices.shuffled([sides[at] // factor, factor])
        case "shuffle":
            sides = choices.shuffled(sides)
        case "flat":
            sides = [prod(sides)]
        case _:
            sides.insert(at + choices.below(2), 1)
    return sides


def reshaped(graph: Builder, name: str, shape: Sequence[int]) -> str:
    """A Reshape, with a -1 or some 0 where those give the same."""
    choices, old, sides = graph.choices, graph[name].shape, list(shape)
    if 0 in sides:
        return graph.node("Reshape", name, shape=sides, allowzero=1)
    if sides and choices.one_in(2):
        sides[choices.below(len(sides))] = -1
    if choices.one_in(2):
        sides = [0 if old[at : at + 1] == (side,) else side for at, side in enumerate(sides)]
    may_allow = graph.opset >= 14 and 0 not in sides and choices.one_in(4)
    return graph.node("Reshape", name, shape=sides, allowzero=1 if may_allow else None)


def unsqueezed(graph: Builder, name: str, axis: int) -> str:
    return graph.node("Unsqueeze", name, axes=[signed(graph.choices, axis, graph[name].ndim + 1)])


def shape_node(source: str, output: str) -> Node:
    return Node("Shape", (source,), (output,), {})


def shape_of(graph: Builder, name: str) -> str:
    """Often that of an earlier Shape node."""
    for node in graph.nodes:
        is_same = (node.op, node.inputs) == ("Shape", (name,)) and not node.attributes
        if is_same and not graph.choices.one_in(4):
            return node.outputs[0]
    return graph.node("Shape", name)


def length_of(graph: Builder, name: str, axis: int) -> str:
    """The length of an axis, as a scalar."""
    if graph.choices.one_in(5):
        return graph.node("Squeeze", lengths_of(graph, name, range(axis, axis + 1)))
    index = signed(graph.choices, axis, graph[name].ndim)
    return graph.node("Gather", shape_of(graph, name), indices=index)


def lengths_of(graph: Builder, name: str, axes: range) -> str:
    """The lengths of some axes, as a list."""
    choices, rank = graph.choices, graph[name].ndim
    ways = ("gather", "slice", "attributes")
    way = choices.pick((*ways, "scalar", "scalar") if len(axes) == 1 else (*ways, "attributes"))
    if way == "scalar":
        index = signed(choices, axes[0], rank)
        return unsqueezed(graph, graph.node("Gather", shape_of(graph, name), indices=index), 0)
    if way == "attributes" and axes.step == 1 and graph.opset >= 15:
        start = signed(choices, axes.start, rank) if axes.start else choices.pick((None, 0, -9))
        end = signed(choices, axes.stop, rank) if axes.stop < rank else choices.pick((None, 9))
        return graph.node("Shape", name, start=start, end=end)
    if way == "slice":
        return sliced(graph, shape_of(graph, name), 0, axes)
    return graph.node("Gather", shape_of(graph, name), indices=signed_all(choices, axes, rank))


def reduction(graph: Builder) -> str | None:
    """That of a scatter, of those that the opset has."""
    options = [None, None, None]
    options += ["add", "add", "mul", "none"] if graph.opset >= 16 else []
    options += ["max", "min"] if graph.opset >= 18 else []
    return graph.choices.pick(options)
