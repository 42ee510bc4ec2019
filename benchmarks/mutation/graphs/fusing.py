"""Passes that join a node with the one that feeds it."""

from dataclasses import replace

from opconform.reference.protos import Node

from .graph import (
    INT64_MIN,
    Bounds,
    Graph,
    Skip,
    bounds_of,
    need,
    optional,
    pads_of,
    positions,
    rewrites,
)
from .shapes import broadcast

_OPPOSITES = {"Less": "GreaterOrEqual", "Greater": "LessOrEqual"}


@rewrites("Transpose")
def fuse_transposes(g: Graph, node: Node) -> str:
    [middle] = node.inputs
    inner = g.maker(middle, "Transpose")
    first, second = g.perm(inner), g.perm(node)
    need(first)
    if not inner.attributes and g.slips("fuse_transposes/absent-perm-is-identity"):
        first = sorted(first)
    if g.slips("fuse_transposes/composed-backward"):
        first, second = second, first
    perm = tuple(first[axis] for axis in second)
    is_only_returned = middle in g.outputs and not g.uses(middle)
    if is_only_returned and g.slips("fuse_transposes/returned-middle-edited"):
        g.nodes[g.nodes.index(inner)] = replace(inner, attributes={"perm": perm})
        return middle
    return g.add("Transpose", *inner.inputs, perm=perm)


@rewrites("Slice")
def fuse_slices(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Slice")
    source, cuts, later = inner.inputs[0], g.cuts(inner), g.cuts(node)
    if g.slips("fuse_slices/axes-compared-as-spelt"):
        cuts = dict(zip(g.integers(inner, 3, cuts), cuts.values(), strict=True))
        later = dict(zip(g.integers(node, 3, later), later.values(), strict=True))
    for axis, bounds in later.items():
        is_shared = axis in cuts
        cuts[axis] = _nested(g, g.length(source, axis), cuts[axis], bounds) if is_shared else bounds
    return g.add_slice(source, cuts)


def _nested(g: Graph, length: int, first: Bounds, second: Bounds) -> Bounds:
    outer = positions(length, first)
    inner = positions(len(outer), second)
    kept = [outer[at] for at in inner]
    if outer.step != 1 and g.slips("fuse_slices/start-not-scaled-by-the-step"):
        kept = [each - kept[0] + outer.start + inner.start for each in kept]
    start, end, step = bounds_of(kept)
    if end == INT64_MIN and g.slips("fuse_slices/end-before-the-front-is-minus-one"):
        end = -1
    return start, end, step


@rewrites("Pad")
def fuse_pads(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Pad")
    first, second, fill = g.margins(inner), g.margins(node), optional(node, 2)
    need(first and g.attribute(node, "mode") == "constant")
    need(g.attribute(inner, "mode") == "constant" or g.slips("fuse_pads/first-mode-lost"))
    need(g.identity(optional(inner, 2)) == g.identity(fill) or g.slips("fuse_pads/first-fill-lost"))
    need(min(pads_of(first + second)) >= 0 or g.slips("fuse_pads/crop-cancels-padding"))
    pads = [a + b for a, b in zip(pads_of(first), pads_of(second), strict=True)]
    return g.add("Pad", inner.inputs[0], pads, *filter(None, [fill]))


@rewrites("Concat")
def fuse_concats(g: Graph, node: Node) -> str:
    for inner in g.nodes:
        if inner.op != "Concat" or (middle := inner.outputs[0]) not in node.inputs:
            continue
        if g.axis(inner) == g.axis(node) or g.slips("fuse_concats/axes-differ"):
            if g.uses(middle) and g.slips("fuse_concats/shared-part-deleted"):
                g.nodes.remove(inner)
            parts = (inner.inputs if part == middle else [part] for part in node.inputs)
            return g.add("Concat", *(name for part in parts for name in part), **node.attributes)
    raise Skip


@rewrites("Reshape")
def fuse_reshapes(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Reshape", "Flatten", "Squeeze", "Unsqueeze")
    attributes = node.attributes
    if 0 in g.integers(node, 1):
        if not g.attribute(node, "allowzero"):
            need(g.slips("fuse_reshapes/zero-copies-from-the-source"))
        elif g.slips("fuse_reshapes/allowzero-lost"):
            attributes = {}
    return g.add("Reshape", inner.inputs[0], node.inputs[1], **attributes)


@rewrites("Squeeze")
def fuse_squeezes(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Squeeze")
    rank, first, second = g.rank(inner.inputs[0]), g.integers(inner, 1), g.integers(node, 1)
    need(first and second)
    axes = [axis % rank for axis in first]
    left = [axis for axis in range(rank) if axis not in axes]
    for axis in second:
        is_left_as_spelt = axis < 0 and g.slips("fuse_squeezes/negative-axis-not-shifted")
        axes.append(axis if is_left_as_spelt else left[axis])
    return g.add("Squeeze", inner.inputs[0], axes)


@rewrites("Squeeze", "Unsqueeze")
def cancel_squeezes(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Unsqueeze" if node.op == "Squeeze" else "Squeeze")
    first, second = g.integers(inner, 1), g.integers(node, 1)
    need(first and second and len(first) == len(second))
    rank = max(g.rank(inner.inputs[0]), g.rank(node.inputs[0]))
    is_undone = {axis % rank for axis in first} == {axis % rank for axis in second}
    need(is_undone or g.slips("cancel_squeezes/axes-only-counted"))
    return inner.inputs[0]


@rewrites("Squeeze")
def fuse_extreme_squeeze(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "ArgMax", "ArgMin")
    axis, rank = g.axis(inner), g.rank(inner.inputs[0])
    need(g.attribute(inner, "keepdims") and g.integers(node, 1) in ([axis], [axis - rank]))
    is_lost = g.slips("fuse_extreme_squeeze/select-last-index-lost")
    attributes = {"axis": axis} if is_lost else inner.attributes
    return g.add(inner.op, *inner.inputs, **{**attributes, "keepdims": 0})


@rewrites("Gather")
def fuse_gathers(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Gather")
    data, indices = inner.inputs
    need(g.axis(inner) == g.axis(node))
    need(g.rank(indices) or g.slips("fuse_gathers/scalar-index"))
    return g.add("Gather", data, g.add("Gather", indices, node.inputs[1]), axis=g.axis(node))


@rewrites("Trilu")
def fuse_trilus(g: Graph, node: Node) -> str:
    inner, upper = g.maker(node.inputs[0], "Trilu"), g.attribute(node, "upper")
    need(g.attribute(inner, "upper") == upper)
    offsets = g.integers(inner, 1, [0]) + g.integers(node, 1, [0])
    k = max(offsets) if upper or g.slips("fuse_trilus/lower-takes-the-larger-k") else min(offsets)
    return g.add("Trilu", inner.inputs[0], k, upper=upper)


@rewrites("Expand")
def fuse_expands(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Expand")
    first, second = g.integers(inner, 1), g.integers(node, 1)
    target = second if g.slips("fuse_expands/first-target-lost") else broadcast(g, [first, second])
    return g.add("Expand", inner.inputs[0], target)


@rewrites("DepthToSpace", "SpaceToDepth")
def cancel_blocks(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "SpaceToDepth" if node.op == "DepthToSpace" else "DepthToSpace")
    need(g.attribute(inner, "blocksize") == g.attribute(node, "blocksize"))
    modes = {each.attributes.get("mode", "DCR") for each in (inner, node)}
    need(len(modes) == 1 or g.slips("cancel_blocks/modes-differ"))
    return inner.inputs[0]


@rewrites("Slice")
def slice_of_concat(g: Graph, node: Node) -> str:
    """Cut from the one part that holds all the positions."""
    inner = g.maker(node.inputs[0], "Concat")
    axis, kept = g.only_cut(node)
    need(kept and axis == g.axis(inner))
    low, high = kept[0], kept[-1]
    if low > high and not g.slips("slice_of_concat/taken-to-step-forward"):
        low, high = high, low
    start = 0
    for part in inner.inputs:
        if start <= low and high < start + g.length(part, axis):
            return g.add_slice(part, {axis: bounds_of([at - start for at in kept])})
        start += g.length(part, axis)
    raise Skip


@rewrites("Concat")
def rejoin_split(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Split")
    need(sorted(node.inputs) == sorted(inner.outputs))
    need(node.inputs == inner.outputs or g.slips("rejoin_split/parts-reordered"))
    need(g.axis(node) == g.axis(inner) or g.slips("rejoin_split/axes-differ"))
    return inner.inputs[0]


@rewrites("ScatterND")
def drop_overwritten_scatter(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "ScatterND")
    need(g.identity(inner.inputs[1]) == g.identity(node.inputs[1]))
    need(g.attribute(node, "reduction") == "none" or g.slips("drop_overwritten_scatter/reduction"))
    return g.add("ScatterND", inner.inputs[0], *node.inputs[1:], **node.attributes)


@rewrites("GatherND", "GatherElements")
def gather_of_scatter(g: Graph, node: Node) -> str:
    """Reading back what was just written gives the updates."""
    inner = g.maker(node.inputs[0], node.op.replace("Gather", "Scatter"))
    need(g.identity(inner.inputs[1]) == g.identity(node.inputs[1]))
    if node.op == "GatherND":
        need(not g.attribute(node, "batch_dims"))
    else:
        need(g.axis(node) == g.axis(inner))
    need(g.attribute(inner, "reduction") == "none" or g.slips("gather_of_scatter/reduction"))
    return inner.inputs[2]


@rewrites("Slice")
def fuse_flipped_sum(g: Graph, node: Node) -> str:
    """A CumSum between two reversals runs the other way."""
    total = g.maker(node.inputs[0], "CumSum")
    flip, axis = g.maker(total.inputs[0], "Slice"), g.axis(total)
    backward = range(g.length(flip.inputs[0], axis))[::-1]
    need(g.only_cut(flip) == g.only_cut(node) == (axis, backward))
    reverse = not g.attribute(total, "reverse") or g.slips("fuse_flipped_sum/reverse-not-toggled")
    attributes = {**total.attributes, "reverse": int(reverse)}
    return g.add("CumSum", flip.inputs[0], total.inputs[1], **attributes)


@rewrites("Not")
def negate_comparison(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], *_OPPOSITES)
    need(g.opset >= 12 and g.dtypes[inner.inputs[0]].kind in "iu")
    if g.slips("negate_comparison/operands-swapped-instead"):
        return g.add(inner.op, *reversed(inner.inputs))
    return g.add(_OPPOSITES[inner.op], *inner.inputs)
