"""Passes that push a Transpose through its reader, toward one that it may cancel."""

from collections.abc import Sequence

import numpy as np

from opconform.reference.protos import Node

from .graph import INT64_MAX, Graph, need, optional, pads_of, rewrites
from .shapes import BROADCASTING


def _source(g: Graph, name: str) -> tuple[str, list[int]]:
    """The input and the perm of the Transpose that makes a tensor."""
    turn = g.maker(name, "Transpose")
    need(len(g.perm(turn)) > 1)
    return turn.inputs[0], g.perm(turn)


def _turned(g: Graph, name: str, perm: list[int]) -> str:
    return g.add("Transpose", name, perm=tuple(perm))


@rewrites("Gather")
def push_through_gather(g: Graph, node: Node) -> str:
    (source, perm), indices = _source(g, node.inputs[0]), node.inputs[1]
    need(g.rank(indices) <= 1 or g.slips("push_through_gather/indices-add-axes"))
    axis = perm[g.axis(node)]
    taken = g.add("Gather", source, indices, axis=axis)
    if not g.rank(indices):
        gone = g.axis(node) if g.slips("push_through_gather/wrong-axis-leaves-the-perm") else axis
        perm = [each - 1 if each > gone else each for each in perm if each != gone]
    return _turned(g, taken, perm)


@rewrites("Pad")
def push_through_pad(g: Graph, node: Node) -> str:
    (source, perm), margins = _source(g, node.inputs[0]), g.margins(node)
    order = perm if g.slips("push_through_pad/perm-not-inverted") else np.argsort(perm)
    pads, fill = pads_of([margins[axis] for axis in order]), filter(None, [optional(node, 2)])
    if optional(node, 2) and g.slips("push_through_pad/fill-lost"):
        fill = ()
    return _turned(g, g.add("Pad", source, pads, *fill, **node.attributes), perm)


@rewrites("Slice")
def push_through_slice(g: Graph, node: Node) -> str:
    (source, perm), (_, starts, ends, *rest) = _source(g, node.inputs[0]), node.inputs
    spelt = g.integers(node, 3, range(g.length(starts, 0)))
    axes = np.array([perm[axis] for axis in spelt], g.dtypes[starts])
    if (stored := optional(node, 3)) and g.slips("push_through_slice/shared-axes-edited"):
        g.store(axes, stored)
    return _turned(g, g.add("Slice", source, starts, ends, axes, *rest[1:]), perm)


@rewrites("Concat")
def push_through_concat(g: Graph, node: Node) -> str:
    sources, (perm, *others) = zip(*(_source(g, part) for part in node.inputs), strict=True)
    need(all(other == perm for other in others) or g.slips("push_through_concat/perms-differ"))
    return _turned(g, g.add("Concat", *sources, axis=perm[g.axis(node)]), perm)


@rewrites("Trilu")
def push_through_trilu(g: Graph, node: Node) -> str:
    (source, perm), [k] = _source(g, node.inputs[0]), g.integers(node, 1, [0])
    need(perm == [*range(len(perm) - 2), len(perm) - 1, len(perm) - 2])
    if k and not g.slips("push_through_trilu/k-keeps-its-sign"):
        k = min(-k, INT64_MAX)
    return _turned(g, g.add("Trilu", source, k, upper=int(not g.attribute(node, "upper"))), perm)


@rewrites("TopK")
def push_through_top_k(g: Graph, node: Node) -> Sequence[str]:
    source, perm = _source(g, node.inputs[0])
    attributes = {**node.attributes, "axis": perm[g.axis(node)]}
    values, indices = g.add_many("TopK", 2, source, node.inputs[1], **attributes)
    if not g.slips("push_through_top_k/indices-not-turned"):
        indices = _turned(g, indices, perm)
    return _turned(g, values, perm), indices


@rewrites(*BROADCASTING)
def push_through_elementwise(g: Graph, node: Node) -> str:
    """Every operand must be turned alike, or be a single value."""
    rank, operands, perms = g.rank(node.outputs[0]), [], []
    for name in node.inputs:
        if g.rank(name) < rank:
            is_single = set(g.shape(name)) <= {1}
            need(is_single or g.slips("push_through_elementwise/lower-rank-left-as-it-is"))
            operands.append(name)
        else:
            source, perm = _source(g, name)
            operands.append(source)
            perms.append(perm)
    are_alike = all(perm == perms[0] for perm in perms)
    need(are_alike or g.slips("push_through_elementwise/perms-differ"))
    return _turned(g, g.add(node.op, *operands, **node.attributes), perms[0])


@rewrites("Split")
def push_through_split(g: Graph, node: Node) -> Sequence[str]:
    (source, perm), axis = _source(g, node.inputs[0]), g.axis(node)
    axis = perm.index(axis) if g.slips("push_through_split/axis-mapped-backward") else perm[axis]
    attributes = {**node.attributes, "axis": axis}
    parts = g.add_many("Split", len(node.outputs), source, *node.inputs[1:], **attributes)
    return [_turned(g, part, perm) for part in parts]


@rewrites("ScatterElements")
def push_through_scatter(g: Graph, node: Node) -> str:
    source, perm = _source(g, node.inputs[0])
    operands = [_turned(g, name, np.argsort(perm).tolist()) for name in node.inputs[1:]]
    attributes = {} if g.slips("push_through_scatter/reduction-lost") else node.attributes
    attributes = {**attributes, "axis": perm[g.axis(node)]}
    return _turned(g, g.add("ScatterElements", source, *operands, **attributes), perm)


@rewrites("Tile")
def push_through_tile(g: Graph, node: Node) -> str:
    (source, perm), repeats = _source(g, node.inputs[0]), g.integers(node, 1)
    if not g.slips("push_through_tile/repeats-not-turned"):
        repeats = [repeats[axis] for axis in np.argsort(perm)]
    return _turned(g, g.add("Tile", source, repeats), perm)


@rewrites("ArgMax", "ArgMin")
def push_through_extreme(g: Graph, node: Node) -> str:
    source, perm = _source(g, node.inputs[0])
    axis = perm[g.axis(node)]
    found = g.add(node.op, source, **{**node.attributes, "axis": axis})
    if not g.attribute(node, "keepdims"):
        if g.slips("push_through_extreme/remaining-axes-not-turned"):
            return found
        perm = np.argsort(np.argsort([each for each in perm if each != axis])).tolist()
    return _turned(g, found, perm)
