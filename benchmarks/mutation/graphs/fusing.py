"""Passes that join a node with the one that feeds it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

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
from .shapes import BROADCASTING, LONGEST_AXIS, broadcast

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
        if axis not in cuts:
            cuts[axis] = bounds
        elif isinstance(length := g.shape(source)[axis], int):
            cuts[axis] = _nested(g, length, cuts[axis], bounds)
        else:
            cuts[axis] = _nested_on_a_symbol(g, cuts[axis], bounds)
    return g.add_slice(source, cuts)


def _nested_on_a_symbol(g: Graph, first: Bounds, second: Bounds) -> Bounds:
    """Bounds that count from the front mean the same on an axis of any length."""
    need(first[2] > 0 and second[2] > 0)
    need(min(first + second) >= 0 or g.slips("fuse_slices/symbol-counted-from-the-back"))
    return bounds_of(positions(LONGEST_AXIS, first)[slice(*second)])


def _nested(g: Graph, length: int, first: Bounds, second: Bounds) -> Bounds:
    outer = positions(length, first)
    inner = positions(len(outer), second)
    kept = [outer[at] for at in inner]
    is_past = second[2] > 0 and second[1] > len(outer)
    if is_past and kept and g.slips("fuse_slices/end-not-clamped-to-the-first"):
        onward = range(outer.start, length if outer.step > 0 else -1, outer.step)
        kept = list(onward[inner.start : second[1] : inner.step])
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
    need(first)
    is_as_long = len(g.integers(inner, 1)) == len(g.integers(node, 1))
    if is_as_long and optional(node, 3) and g.slips("fuse_pads/axes-not-compared"):
        first = g.margins(replace(node, inputs=(*inner.inputs[:2], *node.inputs[2:])))
    if (mode := g.attribute(node, "mode")) == "constant":
        need(g.attribute(inner, "mode") == mode or g.slips("fuse_pads/first-mode-lost"))
    else:
        need(g.attribute(inner, "mode") == mode)
        need(mode == "edge" or g.slips("fuse_pads/reflections-added-up"))
    need(g.identity(optional(inner, 2)) == g.identity(fill) or g.slips("fuse_pads/first-fill-lost"))
    need(min(pads_of(first + second)) >= 0 or g.slips("fuse_pads/crop-cancels-padding"))
    pads = [a + b for a, b in zip(pads_of(first), pads_of(second), strict=True)]
    return g.add("Pad", inner.inputs[0], pads, *filter(None, [fill]), **node.attributes)


@rewrites("Concat")
def fuse_concats(g: Graph, node: Node) -> str:
    for inner in g.nodes:
        if inner.op != "Concat" or (middle := inner.outputs[0]) not in node.inputs:
            continue
        if g.axis(inner) == g.axis(node) or g.slips("fuse_concats/axes-differ"):
            if g.uses(middle) and g.slips("fuse_concats/shared-part-deleted"):
                g.nodes.remove(inner)
            order = list(node.inputs)
            if g.slips("fuse_concats/inner-parts-go-last"):
                order.sort(key=lambda part: part == middle)
            parts = (inner.inputs if part == middle else [part] for part in order)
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
    need(g.attribute(inner, "keepdims") and len(g.integers(node, 1, [])) == 1)
    is_reduced = g.integers(node, 1) in ([axis], [axis - rank])
    need(is_reduced or g.slips("fuse_extreme_squeeze/another-axis-squeezed"))
    is_lost = g.slips("fuse_extreme_squeeze/select-last-index-lost")
    attributes = {"axis": axis} if is_lost else inner.attributes
    return g.add(inner.op, *inner.inputs, **{**attributes, "keepdims": 0})


@rewrites("Gather")
def fuse_gathers(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Gather")
    data, indices = inner.inputs
    need(g.axis(inner) == g.axis(node))
    need(g.rank(indices) or g.slips("fuse_gathers/scalar-index"))
    axis = 0 if g.slips("fuse_gathers/axis-lost") else g.axis(node)
    return g.add("Gather", data, g.add("Gather", indices, node.inputs[1]), axis=axis)


@rewrites("Trilu")
def fuse_trilus(g: Graph, node: Node) -> str:
    inner, upper = g.maker(node.inputs[0], "Trilu"), g.attribute(node, "upper")
    need(g.attribute(inner, "upper") == upper or g.slips("fuse_trilus/sides-differ"))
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
    sides = {g.attribute(each, "blocksize") for each in (inner, node)}
    need(len(sides) == 1 or g.slips("cancel_blocks/sizes-differ"))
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
            offset = 0 if start and g.slips("slice_of_concat/offset-not-taken-off") else start
            return g.add_slice(part, {axis: bounds_of([at - offset for at in kept])})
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
    if g.identity(inner.inputs[1]) != g.identity(node.inputs[1]):
        need(g.shape(inner.inputs[1]) == g.shape(node.inputs[1]))
        need(g.slips("drop_overwritten_scatter/indices-compared-by-shape"))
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
        need(g.axis(node) == g.axis(inner) or g.slips("gather_of_scatter/axes-differ"))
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
    attributes = {} if g.slips("fuse_flipped_sum/exclusive-lost") else total.attributes
    attributes = {**attributes, "reverse": int(reverse)}
    return g.add("CumSum", flip.inputs[0], total.inputs[1], **attributes)


@rewrites("Not")
def negate_comparison(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], *_OPPOSITES)
    need(g.opset >= 12 and g.dtypes[inner.inputs[0]].kind in "iu")
    if g.slips("negate_comparison/operands-swapped-instead"):
        return g.add(inner.op, *reversed(inner.inputs))
    return g.add(_OPPOSITES[inner.op], *inner.inputs)


@rewrites("Cast")
def fuse_casts(g: Graph, node: Node) -> str:
    [source] = g.maker(node.inputs[0], "Cast").inputs
    middle = g.dtypes[node.inputs[0]]
    holds_all = middle.kind in "iu" and np.can_cast(g.dtypes[source], middle)
    need(holds_all or g.slips("fuse_casts/narrow-middle"))
    return g.add("Cast", source, **node.attributes)


@rewrites("Unsqueeze")
def fuse_unsqueezes(g: Graph, node: Node) -> str:
    inner, rank = g.maker(node.inputs[0], "Unsqueeze"), g.rank(node.outputs[0])
    first = [axis % g.rank(node.inputs[0]) for axis in g.integers(inner, 1)]
    second = [axis % rank for axis in g.integers(node, 1)]
    need(first and second)
    if not g.slips("fuse_unsqueezes/first-axes-not-shifted"):
        left = [axis for axis in range(rank) if axis not in second]
        first = [left[axis] for axis in first]
    return g.add("Unsqueeze", inner.inputs[0], sorted(first + second))


@rewrites("Unsqueeze")
def unsqueeze_of_gather(g: Graph, node: Node) -> str:
    """An index in a list keeps the axis that a scalar one removes."""
    inner = g.maker(node.inputs[0], "Gather")
    data, index = inner.inputs
    axes = [axis % g.rank(node.outputs[0]) for axis in g.integers(node, 1)]
    need(g.rank(index) == 0 and len(axes) == 1)
    need(axes == [g.axis(inner)] or g.slips("unsqueeze_of_gather/another-axis-restored"))
    return g.add("Gather", data, g.integers(inner, 1), **inner.attributes)


@rewrites("Slice")
def slice_of_pad(g: Graph, node: Node) -> str:
    """One that cuts the padding off again."""
    inner = g.maker(node.inputs[0], "Pad")
    source, margins, (axis, kept) = inner.inputs[0], g.margins(inner), g.only_cut(node)
    need(min(pads_of(margins)) >= 0 and g.shape(node.outputs[0]) == g.shape(source))
    begin, _ = margins[axis]
    is_undone = kept == range(begin, begin + len(kept))
    need(is_undone or g.slips("slice_of_pad/only-the-length-compared"))
    return source


@rewrites("Split")
def split_of_concat(g: Graph, node: Node) -> Sequence[str]:
    inner, axis = g.maker(node.inputs[0], "Concat"), g.axis(node)
    need(g.axis(inner) == axis and len(inner.inputs) == len(node.outputs))
    lengths = [g.length(part, axis) for part in inner.inputs]
    sizes = g.integers(node, 1, [lengths[0]] * len(lengths))
    need(sizes == lengths or g.slips("split_of_concat/parts-only-counted"))
    return inner.inputs


@rewrites("ReverseSequence")
def cancel_reversals(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "ReverseSequence")
    is_alike = g.attribute(inner, "time_axis") == g.attribute(node, "time_axis")
    need(is_alike or g.slips("cancel_reversals/axes-differ"))
    is_undone = g.identity(inner.inputs[1]) == g.identity(node.inputs[1])
    need(is_undone or g.slips("cancel_reversals/lengths-differ"))
    return inner.inputs[0]


@rewrites("Gather")
def gather_of_range(g: Graph, node: Node) -> str:
    """Each of the numbers from 0 is its own index."""
    counter, indices = g.maker(node.inputs[0], "Range"), node.inputs[1]
    need(g.integers(counter, 0) == [0] and g.integers(counter, 2) == [1])
    need(g.dtypes[indices] == g.dtypes[node.inputs[0]])
    counts_up = indices in g.constants and (g.constants[indices] >= 0).all()
    need(counts_up or g.slips("gather_of_range/negative-index"))
    return indices


@rewrites("ArgMax", "ArgMin")
def extreme_of_negation(g: Graph, node: Node) -> str:
    inner, attributes = g.maker(node.inputs[0], "Neg"), node.attributes
    if g.opset >= 12 and g.slips("extreme_of_negation/ties-turned-too"):
        attributes = {**attributes, "select_last_index": 1 - g.attribute(node, "select_last_index")}
    return g.add("ArgMin" if node.op == "ArgMax" else "ArgMax", *inner.inputs, **attributes)


@rewrites("Where")
def swap_branches(g: Graph, node: Node) -> str:
    negated, chosen, other = node.inputs
    inner = g.maker(negated, "Not")
    is_shared = negated in g.outputs or g.uses(negated)
    if is_shared and g.slips("swap_branches/shared-not-bypassed"):
        g.nodes[g.nodes.index(inner)] = replace(inner, op="Identity")
    return g.add("Where", *inner.inputs, other, chosen)


@rewrites(*BROADCASTING)
def absorb_expand(g: Graph, node: Node) -> str:
    """The node broadcasts by itself, where another operand has the lengths."""
    for inner in g.nodes:
        if inner.op == "Expand" and inner.outputs[0] in node.inputs:
            operands = [inner.inputs[0] if n in inner.outputs else n for n in node.inputs]
            shape, wanted = broadcast(g, list(map(g.shape, operands))), g.shape(node.outputs[0])
            need(len(shape) == len(wanted))
            need(shape == wanted or g.slips("absorb_expand/only-the-rank-compared"))
            return g.add(node.op, *operands, **node.attributes)
    raise Skip


@rewrites("Slice")
def slice_before_elementwise(g: Graph, node: Node) -> str:
    inner, (axis, kept) = g.maker(node.inputs[0], *BROADCASTING), g.only_cut(node)
    shape, operands = g.shape(node.inputs[0]), []
    need(not g.uses(node.inputs[0]))
    for name in inner.inputs:
        own = axis - len(shape) + g.rank(name)
        is_cut = own >= 0 and (
            g.length(name, own) == shape[axis]
            or g.slips("slice_before_elementwise/broadcast-operand-cut")
        )
        operands.append(g.add_slice(name, {own: bounds_of(kept)}) if is_cut else name)
    return g.add(inner.op, *operands, **inner.attributes)


@rewrites("Slice")
def slice_before_trilu(g: Graph, node: Node) -> str:
    inner, (axis, kept) = g.maker(node.inputs[0], "Trilu"), g.only_cut(node)
    source, [k] = inner.inputs[0], g.integers(inner, 1, [0])
    need(kept.step == 1 and abs(k) <= LONGEST_AXIS)
    shift = {-2: kept.start, -1: -kept.start}.get(axis - g.rank(source), 0)
    if shift and not g.slips("slice_before_trilu/diagonal-not-moved"):
        k += shift
    return g.add("Trilu", g.add_slice(source, {axis: bounds_of(kept)}), k, **inner.attributes)
