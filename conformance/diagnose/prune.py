"""Shrink a failing graph to the fewest nodes, runs, outputs and open dimensions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from ...reference import graphs
from ...reference.case import Case
from ...reference.definition import require
from ...reference.protos import Node
from ...reference.schema import schema
from ..generate.builder import LARGEST, UNFIT
from ..operators.patterns.spelling import shape_node
from .resize import changed, shortening

# Makes a smaller graph, or raises one of `UNFIT`.
Candidate = Callable[[], Case]
IDENTITY = "Identity"
# A piece of a real model may have too many nodes to try each, or a tensor of so many elements.
_MANY_NODES, _HEAVY = 16, 2**18
# With more rows, fewer of the graph's other integers are taken for indices of the table.
_FEWER_ROWS = (4, 64, 1024, 16384)


def made(candidate: Candidate) -> Case | None:
    with suppress(*UNFIT), np.errstate(all="ignore"):
        return candidate()
    return None


class Pruner:
    """`fails` runs a graph, and says whether it shows the failure."""

    def __init__(self, case: Case, fails: Callable[[Case], bool]) -> None:
        self.case, self._fails = case, fails
        self._runs = graphs.values(case)

    def run(self) -> None:
        before = None
        while before is not self.case:
            before = self.case
            self._exhaust(self._lighter, self._fewer_runs, self._fixed)
            if len(self.case.nodes) > _MANY_NODES:
                self._drop_nodes()
            self._exhaust(self._first_failing, self._fewer_outputs)
            self._drop_nodes()
            self._exhaust(self._bypasses, self._shapes)
        # What stands for any node at all then has one name.
        self._exhaust(self._identities)

    def _exhaust(self, *steps: Callable[[], Iterator[Candidate]]) -> None:
        for candidates in steps:
            while self._take(candidates()):
                pass

    def _take(self, candidates: Iterator[Candidate]) -> bool:
        for case in filter(None, map(made, candidates)):
            if self._fails(case):
                self.case, self._runs = case, graphs.values(case)
                return True
        return False

    def _cut(
        self, nodes: Sequence[Node], outputs: Sequence[str], stored: Sequence[str] = ()
    ) -> Candidate:
        return partial(graphs.cut, self.case, nodes, outputs, self._runs, stored)

    def _lighter(self) -> Iterator[Candidate]:
        """A large table would make every try slow, so its rows go first."""
        heavy = [tensor for tensor in self.case.tensors.values() if tensor.size > _HEAVY]
        for old in sorted({max(tensor.shape) for tensor in heavy}, reverse=True):
            for new in (each for each in _FEWER_ROWS if each < old):
                yield partial(
                    changed, self.case, shortening(old, new), graphs.room_beside(self._runs)
                )

    def _fewer_runs(self) -> Iterator[Candidate]:
        runs = self.case.feed_sets
        if len(runs) > 2:
            yield from (partial(graphs.edited, self.case, feed_sets=[each]) for each in runs)
        for at in reversed(range(len(runs) if len(runs) > 1 else 0)):
            yield partial(graphs.edited, self.case, feed_sets=runs[:at] + runs[at + 1 :])

    def _fixed(self) -> Iterator[Candidate]:
        shapes = {tuple(x.shape for x in feeds.values()) for feeds in self.case.feed_sets}
        if graphs.open_dims(self.case) and len(shapes) == 1:
            yield partial(graphs.edited, self.case, dims={})

    def _first_failing(self) -> Iterator[Candidate]:
        """One node's outputs, with only what they need."""
        nodes = self.case.nodes
        for node in nodes:
            if node.inputs and len(graphs.needed(nodes, node.made)) < len(nodes):
                yield self._cut(nodes, node.made)

    def _fewer_outputs(self) -> Iterator[Candidate]:
        nodes, outputs = self.case.nodes, self.case.outputs
        if len(nodes) > 1:
            yield from (self._cut(nodes, [n for n in outputs if n != gone]) for gone in outputs)
        elif outputs != self.case.node.made:  # all of one node's, in order, are the plainest
            yield self._cut(nodes, self.case.node.made)

    def _drop_nodes(self) -> None:
        """Long stretches first, and then one at a time."""
        count = max(len(self.case.nodes) // 2, 1)
        while count:
            start = 0
            while start < len(self.case.nodes):
                if not self._take(self._without(self.case.nodes[start : start + count])):
                    start += count
            count //= 2

    def _without(self, gone: Sequence[Node]) -> Iterator[Candidate]:
        """What they made becomes an input, and what only they read may become an output."""
        case, nodes = self.case, [node for node in self.case.nodes if node not in gone]
        left = {name for node in nodes for name in node.made}
        read = {name for node in nodes for name in node.inputs}
        kept = [name for name in case.outputs if name in left]
        loose = [name for node in gone for name in node.inputs if name in left - read]
        lost = [name for node in gone for name in node.made if name in read]
        steady = [
            n for n in lost if all(graphs.are_same(run[n], self._runs[0][n]) for run in self._runs)
        ]
        fixed = graphs.fixed_names(case)
        for outputs in dict.fromkeys([(*kept,), (*kept, *loose)]):
            for stored in dict.fromkeys([(*(n for n in lost if n in fixed),), (*steady,), ()]):
                yield self._cut(nodes, outputs, stored)

    def _bypasses(self) -> Iterator[Candidate]:
        """Those who read a node's output read one of its inputs, or an equal earlier tensor."""
        nodes, earlier = self.case.nodes, list(self.case.tensors)
        for node in nodes if len(nodes) > 1 else ():
            for old in node.made:
                dtype = self._runs[0][old].dtype
                inputs = [n for n in node.inputs if n and self._runs[0][n].dtype == dtype]
                equal = [
                    n for n in earlier if all(graphs.are_same(r[n], r[old]) for r in self._runs)
                ]
                for new in dict.fromkeys([*equal, *inputs]):
                    rewired = [_reading(each, old, new) for each in nodes]
                    outputs = [new if name == old else name for name in self.case.outputs]
                    yield partial(self._fewer, self._cut(rewired, outputs))
            earlier += node.made
        for node in nodes:
            if len(node.inputs) > 1 and schema(node.op).inputs.formals[-1].variadic:
                for at in range(len(node.inputs)):
                    fewer = replace(node, inputs=node.inputs[:at] + node.inputs[at + 1 :])
                    yield self._cut(
                        [fewer if each is node else each for each in nodes], self.case.outputs
                    )

    def _shapes(self) -> Iterator[Candidate]:
        """A list of sizes that several nodes work out becomes the shape of one new input."""
        case, names = self.case, {}
        for name, dims in graphs.open_dims(case).items():
            sides = zip(*(run[name].shape for run in self._runs), strict=True)
            names |= {
                each: dim for each, dim in zip(sides, dims, strict=True) if isinstance(dim, str)
            }
        for node in reversed(case.nodes) if graphs.open_dims(case) else ():
            name, first = node.made[0], self._runs[0][node.made[0]]
            if len(node.made) > 1 or first.dtype != np.int64 or first.ndim != 1:
                continue
            # A -1 or a 0 in it is what its reader makes of that.
            readers = [each.made[0] for each in case.nodes if name in each.inputs]
            own = [run[name].tolist() for run in self._runs]
            for shapes in (own, *([run[each].shape for run in self._runs] for each in readers)):
                yield partial(self._as_a_shape, node, shapes, names)

    def _as_a_shape(
        self, node: Node, shapes: Sequence[Sequence[int]], names: Mapping[tuple[int, ...], str]
    ) -> Case:
        case, fresh = self.case, f"{node.made[0]}_of"
        require(all(abs(prod(filter(None, each))) <= LARGEST for each in shapes), "too large")
        nodes = [shape_node(fresh, node.made[0]) if each is node else each for each in case.nodes]
        dims = tuple(names.get(sides) for sides in zip(*shapes, strict=True))
        feeds = zip(case.feed_sets, shapes, strict=True)
        feed_sets = [{**each, fresh: np.zeros(shape, np.float32)} for each, shape in feeds]
        changes = {"feed_sets": feed_sets, "dims": {**graphs.open_dims(case), fresh: dims}}
        return self._fewer(partial(graphs.edited, case, nodes=nodes, **changes))

    def _fewer(self, candidate: Candidate) -> Case:
        if len((case := candidate()).nodes) >= len(self.case.nodes):
            raise ValueError("no node has gone")
        return case

    def _identities(self) -> Iterator[Candidate]:
        """An Identity of a node's input, or of a new input with the node's result."""
        case = self.case
        for node in case.nodes if len(case.nodes) > 1 else ():
            if node.op == IDENTITY or not node.inputs or len(node.made) != 1:
                continue
            fresh = f"{node.made[0]}_in"
            runs = [{**run, fresh: run[node.made[0]]} for run in self._runs]
            for source in (fresh, *filter(None, node.inputs)):
                identity = Node(IDENTITY, (source,), node.made, {})
                nodes = [identity if each is node else each for each in case.nodes]
                yield partial(graphs.cut, case, nodes, case.outputs, runs)


def _reading(node: Node, old: str, new: str) -> Node:
    return replace(node, inputs=tuple(new if name == old else name for name in node.inputs))
