"""Passes that join nodes which read the same tensor."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from opconform.reference.protos import Node

from .graph import Graph, Skip, bounds_of, fingerprint, need, positions, rewrites

Part = TypeVar("Part")


@rewrites()
def merge_twins(g: Graph, node: Node) -> Sequence[str]:
    """Common subexpressions."""
    need(node.op != "Identity")
    for other in g.nodes:
        if other.op == node.op and _reads_alike(g, node, other) and _is_set_alike(g, node, other):
            is_alike = list(map(bool, node.outputs)) == list(map(bool, other.outputs))
            if is_alike or g.slips("merge_twins/outputs-not-compared"):
                return other.outputs
    raise Skip


def _reads_alike(g: Graph, node: Node, other: Node) -> bool:
    mine, theirs = ([g.identity(name) for name in each.inputs] for each in (node, other))
    if mine == theirs:
        return True
    if set(mine) == set(theirs):
        return g.slips("merge_twins/inputs-compared-as-sets")
    flat = [[x[:2] if isinstance(x, tuple) else x for x in each] for each in (mine, theirs)]
    return flat[0] == flat[1] and g.slips("merge_twins/shapes-of-constants-not-compared")


def _is_set_alike(g: Graph, node: Node, other: Node) -> bool:
    def settings(each: Node) -> dict[str, Hashable]:
        pairs = each.attributes.items()
        return {name: fingerprint(np.asarray(value)) for name, value in pairs}

    mine, theirs = settings(node), settings(other)
    if mine == theirs:
        return True
    if node.op == "ConstantOfShape" and g.dtypes[node.outputs[0]] == g.dtypes[other.outputs[0]]:
        is_set = mine.keys() == theirs.keys()
        if is_set and g.slips("merge_twins/tensor-attributes-compared-by-type"):
            return True
    return mine.items() < theirs.items() and g.slips("merge_twins/absent-attribute-matches-any")


def _family(g: Graph, node: Node, part_of: Callable[[Node], Part]) -> dict[Node, Part]:
    """The node and its later siblings, each with the part that it takes."""
    family = {node: part_of(node)}
    for other in g.pending:
        with suppress(Skip):
            need(other.op == node.op and other.inputs[0] == node.inputs[0])
            family[other] = part_of(other)
    need(len(family) > 1)
    return family


def _hand_out(g: Graph, node: Node, parts: dict[Node, str]) -> str:
    for at, other in enumerate(g.pending):
        if other in parts:
            g.pending[at] = Node("Identity", (parts[other],), other.outputs, {})
    return parts[node]


@rewrites("Gather")
def gathers_to_split(g: Graph, node: Node) -> str:
    data, axis = node.inputs[0], g.axis(node)
    length = g.length(data, axis)

    def index_of(gather: Node) -> int:
        need(g.shape(gather.inputs[1]) in ([], [1]))
        need(g.axis(gather) == axis or g.slips("gathers_to_split/axes-differ"))
        return g.integers(gather, 1)[0] % length

    indices = _family(g, node, index_of)
    need(len(indices) == length)
    need(len(set(indices.values())) == length or g.slips("gathers_to_split/index-repeated"))
    order = list(indices)
    if not g.slips("gathers_to_split/parts-in-the-order-of-the-nodes"):
        order.sort(key=indices.__getitem__)
    made = g.add_many("Split", length, data, [1] * length, axis=axis)
    parts = dict(zip(order, made, strict=True))
    for gather, part in parts.items():
        asked = node if g.slips("gathers_to_split/first-index-sets-every-rank") else gather
        if not g.rank(asked.inputs[1]):
            parts[gather] = g.add("Squeeze", part, [axis])
    return _hand_out(g, node, parts)


@rewrites("Slice")
def slices_to_split(g: Graph, node: Node) -> str:
    data, (axis, _) = node.inputs[0], g.only_cut(node)
    length = g.length(data, axis)

    def run_of(cut: Node) -> range:
        need(len(g.cuts(cut)) == 1)
        [(own, (start, end, step))] = g.cuts(cut).items()
        need(own == axis or g.slips("slices_to_split/axes-differ"))
        need(step == 1 or g.slips("slices_to_split/steps-ignored"))
        return positions(length, (start, end, 1))

    runs = _family(g, node, run_of)
    order = sorted(runs, key=lambda cut: runs[cut].start)
    covered = [at for cut in order for at in runs[cut]]
    need(all(runs.values()) and len(covered) == length)
    need(covered == list(range(length)) or g.slips("slices_to_split/only-the-sizes-added-up"))
    made = g.add_many("Split", len(order), data, [len(runs[cut]) for cut in order], axis=axis)
    return _hand_out(g, node, dict(zip(order, made, strict=True)))


@rewrites("Concat")
def join_slices(g: Graph, node: Node) -> str:
    """Neighbouring slices, joined again, are one slice."""
    cuts, axis = [g.maker(part, "Slice") for part in node.inputs], g.axis(node)
    axes, runs = zip(*map(g.only_cut, cuts), strict=True)
    kept = [at for run in runs for at in run]
    if kept != sorted(kept) and g.slips("join_slices/order-of-the-parts-lost"):
        kept.sort()
    if kept and kept == sorted(set(kept)) and g.slips("join_slices/gap-overlooked"):
        kept = list(range(kept[0], kept[-1] + 1))
    need(set(axes) == {axis} and kept and kept == list(range(kept[0], kept[-1] + 1)))
    need(len({cut.inputs[0] for cut in cuts}) == 1 or g.slips("join_slices/sources-differ"))
    return g.add_slice(cuts[0].inputs[0], {axis: bounds_of(kept)})


@rewrites("Concat")
def join_gathers(g: Graph, node: Node) -> str:
    """Gathers of one tensor, joined along their axis, are one Gather."""
    gathers = [g.maker(part, "Gather") for part in node.inputs]
    data, axis = gathers[0].inputs[0], g.axis(gathers[0])
    need(all(each.inputs[0] == data and g.axis(each) == axis for each in gathers))
    lists = [each.inputs[1] for each in gathers]
    need(all(g.rank(each) == 1 and g.dtypes[each] == g.dtypes[lists[0]] for each in lists))
    need(g.axis(node) == axis or g.slips("join_gathers/joined-along-another-axis"))
    return g.add("Gather", data, g.add("Concat", *lists, axis=0), axis=axis)
