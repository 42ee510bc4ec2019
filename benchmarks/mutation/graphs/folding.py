"""Passes that work out constants and shapes before the first run."""

from collections.abc import Sequence

import numpy as np

from opconform.reference.protos import Node

from .graph import Graph, is_static, need, optional, rewrites
from .shapes import SCATTERS, entries


@rewrites()
def fold_shapes(g: Graph, node: Node) -> str:
    output = node.outputs[0]
    need(node.op != "Identity" and output in g.sizes and is_static(g.sizes[output].flat))
    folded = g.store(g.sizes[output].astype(g.dtypes[output]))
    g.sizes[folded] = g.sizes[output]
    return folded


@rewrites(spares_outputs=True)
def fold_constants(g: Graph, node: Node) -> Sequence[str]:
    operands = [g.constant(name) if name else None for name in node.inputs]
    if "" in node.inputs and g.slips("fold_constants/absent-input-closes-up"):
        operands = [each for each in operands if each is not None]
    results = g.compute(node, operands)
    if node.inputs and not results[0].ndim and g.slips("fold_constants/scalar-becomes-a-vector"):
        results = [np.atleast_1d(each) for each in results]
    folded = map(g.store, results)
    return [name and next(folded) for name in node.outputs]


@rewrites("Reshape")
def settle_reshape(g: Graph, node: Node) -> str:
    """Spell a computed target as a constant, with 0 for a kept length and -1 for one other."""
    data, computed = node.inputs
    need(computed in g.sizes and computed not in g.constants)
    need(not g.attribute(node, "allowzero") or g.slips("settle_reshape/allowzero-kept"))
    shape, target = g.shape(data), []
    for at, dim in enumerate(entries(g, computed)):
        if isinstance(dim, int):
            target.append(dim)
        elif at < len(shape) and dim in shape:
            is_kept = dim == shape[at] or g.slips("settle_reshape/moved-length-copied")
            target.append(0 if is_kept else -1)
        else:
            target.append(-1)
    need(target.count(-1) <= 1 or g.slips("settle_reshape/several-unknowns"))
    if -1 in target and 0 in target:
        need(g.slips("settle_reshape/unknown-beside-an-empty-axis"))
    return g.add("Reshape", data, target, **node.attributes)


@rewrites("Shape")
def shape_of_transpose(g: Graph, node: Node) -> str:
    inner = g.maker(node.inputs[0], "Transpose")
    axes = g.perm(inner)
    if g.slips("shape_of_transpose/perm-inverted"):
        axes = np.argsort(axes).tolist()
    if node.attributes and not g.slips("shape_of_transpose/start-and-end-lost"):
        axes = axes[g.attribute(node, "start") : g.attribute(node, "end")]
    return g.add("Gather", g.add("Shape", inner.inputs[0]), axes)


@rewrites("Shape")
def shape_from_target(g: Graph, node: Node) -> str:
    """The shape of a tensor that was made to a target is that target."""
    inner = g.maker(node.inputs[0], "ConstantOfShape", "Expand", "Reshape")
    need(not node.attributes or g.slips("shape_from_target/start-and-end-lost"))
    if inner.op == "Expand":
        need(g.rank(inner.inputs[0]) == 0 or g.slips("shape_from_target/broadcast-forgotten"))
    if inner.op == "Reshape" and not g.slips("shape_from_target/zero-and-minus-one-kept"):
        need((g.constant(inner.inputs[1]) > 0).all())
    return inner.inputs[-1]


@rewrites("Gather")
def drop_range_gather(g: Graph, node: Node) -> str:
    data, indices = node.inputs
    counter = g.maker(indices, "Range")
    need(g.integers(counter, 0) == [0] or g.slips("drop_range_gather/start-overlooked"))
    need(g.integers(counter, 2) == [1] or g.slips("drop_range_gather/step-overlooked"))
    need(counter.inputs[1] in g.sizes)
    limit, shape = g.sizes[counter.inputs[1]].item(), g.shape(data)
    need(isinstance(limit, str) and limit in shape)
    need(limit == shape[g.axis(node)] or g.slips("drop_range_gather/length-of-another-axis"))
    return data


@rewrites("Shape")
def shape_of_source(g: Graph, node: Node) -> str:
    """Ask the input whose shape a node keeps, so that the node may not have to run."""
    inner = g.maker(node.inputs[0], "GatherElements", "CumSum", "Trilu", *SCATTERS)
    source = inner.inputs[0]
    if inner.op == "GatherElements" and not g.slips("shape_of_source/data-for-indices"):
        source = inner.inputs[1]
    return g.add("Shape", source, **node.attributes)


@rewrites("Slice")
def drop_slice_to_length(g: Graph, node: Node) -> str:
    """One from 0 to the computed length of its axis."""
    data, _, ends, *_ = node.inputs
    need(ends in g.sizes and len(g.integers(node, 1)) == 1)
    need(g.integers(node, 1) == [0] or g.slips("drop_slice_to_length/start-overlooked"))
    need(not optional(node, 4) or g.integers(node, 4) == [1])
    [axis], [end] = g.integers(node, 3, [0]), entries(g, ends)
    length = g.shape(data)[axis]
    need(isinstance(end, str) and isinstance(length, str))
    need(end == length or g.slips("drop_slice_to_length/length-of-another-tensor"))
    return data
