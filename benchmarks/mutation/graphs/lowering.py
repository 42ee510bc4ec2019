"""Passes that put a cheaper operator in a node's place."""

from collections.abc import Sequence

import numpy as np

from opconform.reference.protos import Node

from .graph import INT64_MAX, Graph, fingerprint, need, pads_of, rewrites


@rewrites("Gather", spares_outputs=True)
def gather_to_slice(g: Graph, node: Node) -> str:
    taken = g.integers(node, 1)
    need(taken and g.rank(node.inputs[1]) == 1)
    start, end = taken[0], taken[-1] + 1
    need(end - start == len(taken))
    need(start >= 0 or end <= 0 or g.slips("gather_to_slice/run-across-zero"))
    need(taken == list(range(start, end)) or g.slips("gather_to_slice/only-the-ends-checked"))
    if end == 0 and not g.slips("gather_to_slice/end-of-zero"):
        end = INT64_MAX
    return g.add_slice(node.inputs[0], {g.axis(node): (start, end, 1)})


@rewrites("GatherND", spares_outputs=True)
def gather_nd_to_gather(g: Graph, node: Node) -> str:
    (data, indices), batch = node.inputs, g.attribute(node, "batch_dims")
    need(g.length(indices, -1) == 1)
    need(batch == 0 or g.slips("gather_nd_to_gather/batch-taken-for-an-axis"))
    if g.slips("gather_nd_to_gather/every-unit-axis-squeezed"):
        return g.add("Gather", data, g.add("Squeeze", indices), axis=batch)
    return g.add("Gather", data, g.add("Squeeze", indices, [g.rank(indices) - 1]), axis=batch)


@rewrites("ScatterND", spares_outputs=True)
def scatter_to_concat(g: Graph, node: Node) -> str:
    """Rows that form a block go between two slices of the data."""
    data, indices, updates = node.inputs
    need(g.shape(indices)[1:] == [1])
    need(g.attribute(node, "reduction") == "none" or g.slips("scatter_to_concat/reduction-lost"))
    length = g.length(data, 0)
    need(rows := [index % length for index in g.integers(node, 1)])
    start, end = min(rows), max(rows) + 1
    need(sorted(rows) == list(range(start, end)))
    need(rows == sorted(rows) or g.slips("scatter_to_concat/rows-out-of-order"))
    before, after = (g.add_slice(data, {0: cut}) for cut in ((0, start, 1), (end, length, 1)))
    return g.add("Concat", before, updates, after, axis=0)


@rewrites("Tile")
def tile_to_expand(g: Graph, node: Node) -> str:
    need(repeats := g.integers(node, 1))
    for dim, count in zip(g.shape(node.inputs[0]), repeats, strict=True):
        if count != 1 and dim != 1:
            need(isinstance(dim, str) and g.slips("tile_to_expand/symbol-taken-for-one"))
    return g.add("Expand", *node.inputs)


@rewrites("GatherND")
def mask_to_compress(g: Graph, node: Node) -> str:
    data, indices = node.inputs
    turn = g.maker(indices, "Transpose")
    [mask] = g.maker(turn.inputs[0], "NonZero").inputs
    need(g.perm(turn) == [1, 0] and not g.attribute(node, "batch_dims"))
    need(g.dtypes[mask].kind == "b" and g.dtypes[data].name != "bfloat16")
    need(g.shape(mask) == g.shape(data)[: g.rank(mask)])
    need(g.rank(mask) == g.rank(data) or g.slips("mask_to_compress/mask-of-lower-rank"))
    return g.add("Compress", data, g.add("Reshape", mask, [-1]))


@rewrites("Compress", spares_outputs=True)
def compress_to_gather(g: Graph, node: Node) -> str:
    data, taken = node.inputs[0], np.flatnonzero(g.constant(node.inputs[1])).tolist()
    need(taken)
    if "axis" not in node.attributes and not g.slips("compress_to_gather/absent-axis-is-zero"):
        data = g.add("Reshape", data, [-1])
    return g.add("Gather", data, taken, **node.attributes)


@rewrites("TopK", spares_outputs=True)
def top_k_to_extreme(g: Graph, node: Node) -> Sequence[str]:
    data, axis = node.inputs[0], g.axis(node)
    need(g.integers(node, 1) == [1] and g.dtypes[data].kind in "iu")
    need(g.opset > 11)  # at which ArgMax and ArgMin take no empty input
    if "axis" not in node.attributes and g.slips("top_k_to_extreme/absent-axis-is-zero"):
        axis = 0
    is_largest = g.attribute(node, "largest") or g.slips("top_k_to_extreme/largest-not-read")
    indices = g.add("ArgMax" if is_largest else "ArgMin", data, axis=axis)
    return g.add("GatherElements", data, indices, axis=axis), indices


@rewrites("Concat", spares_outputs=True)
def concat_to_pad(g: Graph, node: Node) -> str:
    """A constant of one value after the data is padding."""
    need(len(node.inputs) == 2)
    data, tail, axis = node.inputs[0], g.constant(node.inputs[1]), g.axis(node)
    need(tail.size and tail.dtype.kind in "iuf")
    fill = np.array(tail.flat[0])
    is_uniform = fingerprint(np.full_like(tail, fill)) == fingerprint(tail)
    need(is_uniform or g.slips("concat_to_pad/only-the-first-value-read"))
    margins = [(0, length if at == axis else 0) for at, length in enumerate(tail.shape)]
    return g.add("Pad", data, pads_of(margins), fill)
