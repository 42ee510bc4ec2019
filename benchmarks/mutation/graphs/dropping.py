"""Passes that remove what changes nothing.

As in many runtimes, a node that makes one of the graph's outputs stays: the name must.
"""

from collections.abc import Sequence

import numpy as np

from opconform.reference.protos import Node

from .graph import Graph, Skip, need, optional, rewrites


def _keeps_shape(g: Graph, node: Node, position: int = 0) -> bool:
    return g.shape(node.outputs[0]) == g.shape(node.inputs[position])


@rewrites("Identity", spares_outputs=True)
def drop_identity(g: Graph, node: Node) -> str:
    return node.inputs[0]


@rewrites("Cast", spares_outputs=True)
def drop_cast(g: Graph, node: Node) -> str:
    old, new = g.dtypes[node.inputs[0]], g.dtypes[node.outputs[0]]
    if old != new:
        need({old.kind, new.kind} == {"i", "u"} and old.itemsize == new.itemsize)
        need(g.slips("drop_cast/sign-not-compared"))
    return node.inputs[0]


@rewrites("Reshape", "Flatten", "Squeeze", "Tile", spares_outputs=True)
def drop_reshape(g: Graph, node: Node) -> str:
    if _keeps_shape(g, node):
        return node.inputs[0]
    before, after = (
        [dim if isinstance(dim, int) else None for dim in g.shape(name)]
        for name in (node.inputs[0], node.outputs[0])
    )
    if node.op == "Flatten":
        need(len(before) == 2 and g.slips("drop_reshape/matrix-taken-for-flat"))
    else:
        need(before == after and g.slips("drop_reshape/any-symbols-match"))
    return node.inputs[0]


@rewrites("Expand", spares_outputs=True)
def drop_expand(g: Graph, node: Node) -> str:
    before, after = g.shape(node.inputs[0]), g.shape(node.outputs[0])
    need(after == [1] * (len(after) - len(before)) + before)
    need(after == before or g.slips("drop_expand/new-axes-overlooked"))
    return node.inputs[0]


@rewrites("Slice", spares_outputs=True)
def drop_slice(g: Graph, node: Node) -> str:
    if not _keeps_shape(g, node):
        for axis, (start, end, _) in g.cuts(node).items():
            need(start == 0 and end >= g.length(node.inputs[0], axis))
        need(g.slips("drop_slice/step-overlooked"))
    need(min(g.integers(node, 4) or [1]) > 0 or g.slips("drop_slice/reversal"))
    return node.inputs[0]


@rewrites("Pad", spares_outputs=True)
def drop_pad(g: Graph, node: Node) -> str:
    if not _keeps_shape(g, node):
        need(not any(begin for begin, _ in g.margins(node)))
        need(g.slips("drop_pad/only-the-beginnings-read"))
    need(min(g.integers(node, 1), default=0) >= 0 or g.slips("drop_pad/shift"))
    return node.inputs[0]


@rewrites("Transpose", spares_outputs=True)
def drop_transpose(g: Graph, node: Node) -> str:
    need(_keeps_shape(g, node))
    need(g.perm(node) == sorted(g.perm(node)) or g.slips("drop_transpose/equal-axes-swapped"))
    return node.inputs[0]


@rewrites("Gather", spares_outputs=True)
def drop_gather(g: Graph, node: Node) -> str:
    need(_keeps_shape(g, node))
    length = g.length(node.inputs[0], g.axis(node))
    taken = [index % length for index in g.integers(node, 1)]
    need(sorted(taken) == list(range(length)))
    need(taken == sorted(taken) or g.slips("drop_gather/permutation"))
    return node.inputs[0]


@rewrites("Compress", spares_outputs=True)
def drop_compress(g: Graph, node: Node) -> str:
    condition = g.constant(node.inputs[1])
    need(condition.all())
    if "axis" not in node.attributes:
        lengths = [g.length(node.inputs[0], axis) for axis in range(g.rank(node.inputs[0]))]
        need(condition.size == np.prod(lengths))
        need(g.slips("drop_compress/flattening-lost"))
        return node.inputs[0]
    length = g.shape(node.inputs[0])[g.axis(node)]
    need(condition.size == length or g.slips("drop_compress/short-condition"))
    return node.inputs[0]


@rewrites("CumSum", spares_outputs=True)
def drop_cum_sum(g: Graph, node: Node) -> str:
    need(g.length(node.inputs[0], g.axis(node)) == 1)
    need(not g.attribute(node, "exclusive") or g.slips("drop_cum_sum/exclusive"))
    return node.inputs[0]


@rewrites("Trilu", spares_outputs=True)
def drop_trilu(g: Graph, node: Node) -> str:
    rows, columns = g.length(node.inputs[0], -2), g.length(node.inputs[0], -1)
    [k] = g.integers(node, 1, [0])
    if rows != columns and g.slips("drop_trilu/rows-for-columns"):
        rows, columns = columns, rows
    if k == columns - 2 and g.slips("drop_trilu/lower-bound-off-by-one"):
        columns -= 1
    need(k <= 1 - rows if g.attribute(node, "upper") else k >= columns - 1)
    return node.inputs[0]


@rewrites("ScatterND", spares_outputs=True)
def drop_scatter(g: Graph, node: Node) -> str:
    """One that writes every row, in order, gives its updates."""
    data, indices, updates = node.inputs
    need(np.array_equal(g.constant(indices), np.arange(g.length(data, 0))[:, None]))
    need(g.attribute(node, "reduction") == "none" or g.slips("drop_scatter/reduction"))
    return updates


@rewrites("Where", spares_outputs=True)
def drop_where(g: Graph, node: Node) -> str:
    condition = g.constant(node.inputs[0])
    need(condition.all() or not condition.any())
    taken = 1 if condition.all() else 2
    need(_keeps_shape(g, node, taken) or g.slips("drop_where/broadcast"))
    return node.inputs[taken]


@rewrites("Add", "Sub", "Mul", "Div", spares_outputs=True)
def drop_arithmetic(g: Graph, node: Node) -> str:
    neutral, commutes = int(node.op in ("Mul", "Div")), node.op in ("Add", "Mul")
    for kept, other in enumerate(reversed(node.inputs)):
        is_neutral = other in g.constants and (g.constants[other] == neutral).all()
        if is_neutral and (_keeps_shape(g, node, kept) or g.slips("drop_arithmetic/broadcast")):
            need(kept == 0 or commutes or g.slips("drop_arithmetic/neutral-on-the-left"))
            return node.inputs[kept]
    raise Skip


@rewrites("Concat")
def drop_empty_parts(g: Graph, node: Node) -> str:
    def is_empty(part: str) -> bool:
        length = g.shape(part)[g.axis(node)]
        if isinstance(length, str):
            return g.slips("drop_empty_parts/symbol-read-as-zero")
        return length == 0

    parts = [part for part in node.inputs if not is_empty(part)]
    need(0 < len(parts) < len(node.inputs))
    return g.add("Concat", *parts, **node.attributes)


@rewrites("Unique", "Split")
def drop_unused_outputs(g: Graph, node: Node) -> Sequence[str]:
    used = [at for at, name in enumerate(node.outputs) if name in g.outputs or g.uses(name)]
    used = [at for at in used if node.outputs[at]]
    need(used and len(used) < len(node.made))
    count = used[-1] + 1
    if node.op == "Split":  # whose parts may depend on their number
        need(count < len(node.outputs) and g.integers(node, 1) is None and g.opset < 18)
        need(g.slips("drop_unused_outputs/split-into-fewer"))
        return g.add_many("Split", count, node.inputs[0], **node.attributes)
    kept = sorted({0, *used})
    if len(kept) < count and g.slips("drop_unused_outputs/later-ones-move-up"):
        made = iter(g.add_many("Unique", len(kept), *node.inputs, **node.attributes))
        return [next(made) if at in kept else "" for at in range(count)]
    need(count < len(node.outputs))
    return g.add_many("Unique", count, *node.inputs, **node.attributes)


@rewrites("TensorScatter", spares_outputs=True)
def drop_cache_write(g: Graph, node: Node) -> str:
    """An update that is as long as the cache replaces it."""
    need(_keeps_shape(g, node, 1))
    may_wrap = g.attribute(node, "mode") == "circular" and optional(node, 2)
    need(not may_wrap or g.slips("drop_cache_write/circular-offset"))
    return node.inputs[1]
