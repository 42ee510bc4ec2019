"""Sweep the passes over a graph."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from opconform.reference.graphs import needed
from opconform.reference.protos import Node

from . import dropping, folding, fusing, lowering, narrowing, siblings, transposes
from .graph import Graph, Pass, Skip
from .shapes import infer

# A node goes to the first that applies.
REWRITES = {
    name: each
    for module in (folding, siblings, dropping, fusing, lowering, transposes, narrowing)
    for name, each in vars(module).items()
    if isinstance(each, Pass)
}
_MOST_SWEEPS = 3


def optimise(g: Graph, off: Collection[str] = ()) -> None:
    passes = [each for name, each in REWRITES.items() if name not in off]
    for _ in range(_MOST_SWEEPS):
        g.pending, g.nodes, has_changed = needed(g.nodes, g.outputs), [], False
        while g.pending:
            node = g.pending.pop(0)
            infer(g, node)
            if any(_rewrite(g, node, each) for each in passes):
                has_changed = True
            else:
                g.nodes.append(node)
        if not has_changed:
            break
    g.nodes = needed(g.nodes, g.outputs)


def _rewrite(g: Graph, node: Node, rewrite: Pass) -> bool:
    if rewrite.ops and node.op not in rewrite.ops:
        return False
    if rewrite.spares_outputs and any(name in g.outputs for name in node.outputs):
        return False
    g.added = []
    try:
        made = rewrite.apply(g, node)
    except Skip:
        return False
    _substitute(g, node, [made] if isinstance(made, str) else made)
    return True


def _substitute(g: Graph, node: Node, made: Sequence[str]) -> None:
    """A new tensor takes the name of the output that it stands for. An old one keeps its own."""
    new = {name for added in g.added for name in added.outputs}
    names, returned = {}, []
    for output, name in zip(node.outputs, made, strict=False):
        if output and name in new:
            names[name] = output
        elif output and name:
            names[output] = name
            if output in g.outputs:
                returned.append(Node("Identity", (name,), (output,), {}))
    added, pending = ([_renamed(each, names) for each in nodes] for nodes in (g.added, g.pending))
    g.pending = added + returned + pending


def _renamed(node: Node, names: dict[str, str]) -> Node:
    inputs, outputs = (tuple(names.get(n, n) for n in each) for each in (node.inputs, node.outputs))
    return replace(node, inputs=inputs, outputs=outputs)
