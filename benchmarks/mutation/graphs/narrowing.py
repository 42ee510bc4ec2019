"""Passes that look through the node which feeds another, so that less has to be computed."""

from collections.abc import Sequence

import numpy as np

from opconform.reference.protos import Node

from .graph import Graph, bounds_of, need, rewrites


@rewrites("Tile")
def fuse_tiles(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Tile")
    pairs = list(zip(g.integers(inner, 1), g.integers(node, 1), strict=True))
    if g.slips("fuse_tiles/extra-copies-added-up"):
        return g.add("Tile", inner.inputs[0], [a + b - 1 for a, b in pairs])
    return g.add("Tile", inner.inputs[0], [a * b for a, b in pairs])


@rewrites("Gather")
def gather_of_concat(g: Graph, node: Node) -> str:
    """Take from the first part, where it holds all the positions."""
    inner, axis = g.maker(node.inputs[0], "Concat"), g.axis(node)
    indices, part = g.constant(node.inputs[1]), inner.inputs[0]
    need(axis == g.axis(inner) and (indices < g.length(part, axis)).all())
    need((indices >= 0).all() or g.slips("gather_of_concat/negative-index"))
    return g.add("Gather", part, node.inputs[1], axis=axis)


@rewrites("Gather")
def gather_of_slice(g: Graph, node: Node) -> str:
    inner, indices = g.maker(node.inputs[0], "Slice"), g.constant(node.inputs[1])
    axis, kept = g.only_cut(inner)
    need(axis == g.axis(node))
    taken = [kept[index] for index in g.integers(node, 1)]
    if kept.step != 1 and g.slips("gather_of_slice/step-overlooked"):
        taken = [kept.start + kept.index(at) for at in taken]
    moved = np.array(taken, np.int64).reshape(indices.shape)
    return g.add("Gather", inner.inputs[0], moved, axis=axis)


@rewrites("Gather")
def gather_before_trilu(g: Graph, node: Node) -> str:
    """Whole matrices can be picked first."""
    inner, indices = g.maker(node.inputs[0], "Trilu"), node.inputs[1]
    from_the_back = g.rank(node.inputs[0]) - g.axis(node)
    need(from_the_back > 1 and g.rank(indices) == 1)
    need(from_the_back > 2 or g.slips("gather_before_trilu/rows-taken-for-a-batch"))
    picked = g.add("Gather", inner.inputs[0], indices, **node.attributes)
    return g.add("Trilu", picked, *inner.inputs[1:], **inner.attributes)


@rewrites("ArgMax", "ArgMin")
def extreme_of_flip(g: Graph, node: Node) -> str:
    flip, axis = g.maker(node.inputs[0], "Slice"), g.axis(node)
    source = flip.inputs[0]
    length, is_last = g.length(source, axis), g.attribute(node, "select_last_index")
    need(g.opset >= 12 and g.dtypes[source].kind in "iu")
    need(g.only_cut(flip) == (axis, range(length)[::-1]))
    if not g.slips("extreme_of_flip/ties-not-turned"):
        is_last = not is_last
    found = g.add(node.op, source, **{**node.attributes, "select_last_index": int(is_last)})
    return g.add("Sub", length - 1, found)


@rewrites("Slice")
def slice_of_top_k(g: Graph, node: Node) -> str:
    """The first few of the best need a smaller k."""
    inner, (axis, kept) = g.maker(node.inputs[0], "TopK"), g.only_cut(node)
    need(axis == g.axis(inner) and g.attribute(inner, "sorted") and kept and kept.step == 1)
    need(kept.start == 0 or g.slips("slice_of_top_k/start-overlooked"))
    made = g.add_many("TopK", 2, inner.inputs[0], [len(kept)], **inner.attributes)
    return made[inner.outputs.index(node.inputs[0])]


@rewrites("Slice")
def slice_before_cum_sum(g: Graph, node: Node) -> str:
    """The first sums need only the first terms."""
    inner, (axis, kept) = g.maker(node.inputs[0], "CumSum"), g.only_cut(node)
    need(g.dtypes[node.inputs[0]].kind in "iu")
    if axis == g.axis(inner):
        need(kept == range(len(kept)))
        need(not g.attribute(inner, "reverse") or g.slips("slice_before_cum_sum/reverse"))
    terms = g.add_slice(inner.inputs[0], {axis: bounds_of(kept)})
    return g.add("CumSum", terms, inner.inputs[1], **inner.attributes)


@rewrites("Slice")
def slice_of_tile(g: Graph, node: Node) -> str:
    """Cut from the one copy that holds all the positions."""
    inner, (axis, kept) = g.maker(node.inputs[0], "Tile"), g.only_cut(node)
    length, repeats = g.length(inner.inputs[0], axis), g.integers(inner, 1)
    need(0 < len(kept) <= length)
    is_within = kept[0] // length == kept[-1] // length
    need(is_within or g.slips("slice_of_tile/run-across-two-copies"))
    offset, repeats[axis] = kept[0] // length * length, 1
    cut = g.add_slice(inner.inputs[0], {axis: bounds_of([at - offset for at in kept])})
    return g.add("Tile", cut, repeats)


@rewrites("Squeeze")
def squeeze_of_slice(g: Graph, node: Node) -> str:
    """One position, without its axis, is a Gather."""
    inner = g.maker(node.inputs[0], "Slice")
    source, (axis, kept) = inner.inputs[0], g.only_cut(inner)
    need(g.integers(node, 1) in ([axis], [axis - g.rank(source)]))
    is_spelt = g.slips("squeeze_of_slice/start-not-clamped")
    return g.add("Gather", source, g.cuts(inner)[axis][0] if is_spelt else kept[0], axis=axis)


@rewrites("Flatten")
def flatten_of_unsqueeze(g: Graph, node: Node) -> str:
    inner, rank = g.maker(node.inputs[0], "Unsqueeze"), g.rank(node.inputs[0])
    before, added = range(rank)[: g.attribute(node, "axis")], g.integers(inner, 1)
    if not g.slips("flatten_of_unsqueeze/negative-axes-not-counted"):
        added = [axis % rank for axis in added]
    return g.add("Flatten", inner.inputs[0], axis=sum(axis not in added for axis in before))


@rewrites("Where")
def where_to_extreme(g: Graph, node: Node) -> str:
    test, branches = g.maker(node.inputs[0], "Less", "Greater"), node.inputs[1:]
    need(g.opset >= 12 and g.dtypes[branches[0]].kind in "iu")
    need(sorted(test.inputs) == sorted(branches))
    is_in_order = test.inputs == branches or g.slips("where_to_extreme/branches-swapped")
    return g.add("Min" if is_in_order == (test.op == "Less") else "Max", *branches)


@rewrites("ScatterND")
def fuse_scatters(g: Graph, node: Node) -> str:
    """Two lists of updates under one reduction are one list."""
    inner = g.maker(node.inputs[0], "ScatterND")
    first, second = (g.attribute(each, "reduction") for each in (inner, node))
    need(second != "none" and g.dtypes[node.inputs[0]].kind in "iu")
    need(g.rank(inner.inputs[1]) == g.rank(node.inputs[1]) == 2)
    need(g.length(inner.inputs[1], 1) == g.length(node.inputs[1], 1))
    need(first == second or g.slips("fuse_scatters/reductions-differ"))
    joined = (g.add("Concat", inner.inputs[at], node.inputs[at], axis=0) for at in (1, 2))
    return g.add("ScatterND", inner.inputs[0], *joined, **node.attributes)


@rewrites("ScatterND", "ScatterElements")
def scatter_of_gather(g: Graph, node: Node) -> str:
    """Writing back what was just read changes nothing."""
    data, indices, updates = node.inputs
    inner = g.maker(updates, node.op.replace("Scatter", "Gather"))
    need(inner.inputs[0] == data and g.identity(inner.inputs[1]) == g.identity(indices))
    need(not inner.attributes.get("batch_dims"))
    need(node.op == "ScatterND" or g.axis(node) == g.axis(inner))
    need(g.attribute(node, "reduction") == "none" or g.slips("scatter_of_gather/reduction"))
    return data


@rewrites("Transpose")
def transpose_of_one_hot(g: Graph, node: Node) -> str:
    """One that moves only the new axis says where to put it."""
    inner = g.maker(node.inputs[0], "OneHot")
    rank = g.rank(inner.inputs[0]) + 1
    perm = list(g.attribute(node, "perm") or reversed(range(rank)))
    hot = g.attribute(inner, "axis") % rank
    others = [axis for axis in perm if axis != hot]
    need(others == sorted(others) or g.slips("transpose_of_one_hot/other-axes-move-too"))
    return g.add("OneHot", *inner.inputs, axis=perm.index(hot))


@rewrites("Unique")
def unique_of_reordering(g: Graph, node: Node) -> Sequence[str]:
    """Sorted values do not depend on the order in which they came."""
    source = g.maker(node.inputs[0], "Transpose", "ReverseSequence").inputs[0]
    need("axis" not in node.attributes and g.dtypes[source].kind in "iub")
    need(g.attribute(node, "sorted"))
    need(not any(node.outputs[1:3]) or g.slips("unique_of_reordering/indices-overlooked"))
    return g.add_many("Unique", len(node.outputs), source, **node.attributes)
