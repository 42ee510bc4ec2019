"""A graph under rewriting, and what is known of its tensors."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from opconform.reference.case import Case
from opconform.reference.operators import operator_of
from opconform.reference.operators.slice import Cut
from opconform.reference.protos import Node, node_proto
from opconform.reference.schema import attribute_value, schema

Dim = int | str  # equal symbols stand for equal lengths
Bounds = tuple[int, int, int]  # a Slice's start, end and step on one axis
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


class Skip(Exception):
    """A pass or a rule does not apply, or lacks a fact that it needs."""


def need(condition: Any) -> None:
    if not condition:
        raise Skip


class Slips:
    """Asked wherever a fault could be: `guard or slips(name)` is a guard that one leaves out."""

    def __init__(self, planted: str = "") -> None:
        self._planted = planted
        # A fault that a correct run never asked about would have changed nothing in it.
        self.asked: set[str] = set()

    def __call__(self, fault: str) -> bool:
        self.asked.add(fault)
        return fault == self._planted


class Graph:
    """The methods that look a fact up raise `Skip` where it is not known."""

    def __init__(self, model: ModelProto, slips: Slips) -> None:
        self.slips, self._numbers = slips, count()
        self.opset = next(each.version for each in model.opset_import if not each.domain)
        self.inputs = [fed.name for fed in model.graph.input]
        self.outputs = [output.name for output in model.graph.output]
        self.constants: dict[str, np.ndarray] = {}
        self.dtypes: dict[str, np.dtype] = {}
        self.shapes: dict[str, list[Dim]] = {}
        self.sizes: dict[str, np.ndarray] = {}  # the `Dim`s in tensors that come from a Shape
        # A sweep moves the nodes from `pending` to `nodes`. A pass puts its new ones in `added`.
        self.pending: list[Node] = []
        self.added: list[Node] = []
        self.nodes = [
            Node(
                node.op_type,
                tuple(node.input),
                tuple(node.output),
                {each.name: attribute_value(each) for each in node.attribute},
            )
            for node in model.graph.node
        ]
        for tensor in model.graph.initializer:
            self.store(numpy_helper.to_array(tensor), tensor.name)
        for fed in model.graph.input:
            declared = fed.type.tensor_type
            self.dtypes[fed.name] = helper.tensor_dtype_to_np_dtype(declared.elem_type)
            if declared.HasField("shape"):
                self.shapes[fed.name] = list(map(self._dim, declared.shape.dim))

    def _dim(self, declared: Any) -> Dim:
        if declared.HasField("dim_value"):
            return declared.dim_value
        if declared.dim_param or self.slips("infer_shapes/unnamed-dimensions-equal"):
            return declared.dim_param
        return self.new_name()

    def model(self, original: ModelProto) -> ModelProto:
        """The original's inputs and outputs around these nodes."""
        read = {name for node in self.nodes for name in node.inputs}
        stored = [numpy_helper.from_array(x, n) for n, x in self.constants.items() if n in read]
        nodes, old = list(map(node_proto, self.nodes)), original.graph
        graph = helper.make_graph(nodes, old.name, old.input, old.output, stored)
        return helper.make_model(
            graph, ir_version=original.ir_version, opset_imports=original.opset_import
        )

    def compute(self, node: Node, tensors: Sequence[np.ndarray | None]) -> Sequence[np.ndarray]:
        """Run a node on a tensor for each input, with None for an absent one."""
        feeds = {f"input_{at}": x for at, x in enumerate(tensors) if x is not None}
        names = tuple("" if x is None else f"input_{at}" for at, x in enumerate(tensors))
        step = Case((replace(node, inputs=names),), self.opset, node.made, (feeds,))
        return operator_of(step).outputs(step)

    def new_name(self) -> str:
        return f"rewritten_{next(self._numbers)}"

    def store(self, tensor: Any, name: str = "") -> str:
        """Add a constant. Plain integers become int64."""
        name = name or self.new_name()
        tensor = tensor if isinstance(tensor, np.ndarray) else np.array(tensor, np.int64)
        self.constants[name], self.dtypes[name] = tensor, tensor.dtype
        self.shapes[name] = list(tensor.shape)
        return name

    def add(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return its output."""
        return self.add_many(op, 1, *inputs, **attributes)[0]

    def add_many(self, op: str, outputs: int, *inputs: Any, **attributes: Any) -> tuple[str, ...]:
        if (
            op in ("Squeeze", "Unsqueeze", "Split") and self.opset < 13 and inputs[1:]
        ):  # then an attribute
            attributes[schema(op).inputs.name(1)], inputs = tuple(inputs[1]), inputs[:1]
        names = tuple(each if isinstance(each, str) else self.store(each) for each in inputs)
        made = tuple(self.new_name() for _ in range(outputs))
        self.added.append(Node(op, names, made, attributes))
        return made

    def add_slice(self, source: str, cuts: dict[int, Bounds]) -> str:
        need(cuts)
        starts, ends, steps = zip(*cuts.values(), strict=True)
        return self.add("Slice", source, starts, ends, list(cuts), steps)

    def maker(self, name: str, *ops: str) -> Node:
        for node in self.nodes:
            if name in node.outputs and node.op in ops:
                return node
        raise Skip

    def uses(self, name: str) -> int:
        """How often the nodes read a tensor, beside the node in hand."""
        return sum(node.inputs.count(name) for node in (*self.nodes, *self.pending))

    def shape(self, name: str) -> list[Dim]:
        need(name in self.shapes)
        return list(self.shapes[name])

    def rank(self, name: str) -> int:
        return len(self.shape(name))

    def length(self, name: str, axis: int) -> int:
        length = self.shape(name)[axis]
        if isinstance(length, str):
            raise Skip
        return length

    def constant(self, name: str) -> np.ndarray:
        need(name in self.constants)
        return self.constants[name]

    def identity(self, name: str) -> Hashable:
        """Equal for tensors that are known to be the same."""
        return fingerprint(self.constants[name]) if name in self.constants else name

    def attribute(self, node: Node, name: str) -> Any:
        return node.attributes.get(name, schema(node.op).defaults.get(name))

    def integers(self, node: Node, position: int, absent: Any = None) -> Any:
        """A constant input as a list, or the attribute that it is at older opsets."""
        if name := optional(node, position):
            return self.constant(name).ravel().tolist()
        given = node.attributes.get(schema(node.op).inputs.name(position))
        return list(given) if isinstance(given, tuple) else absent

    def axis(self, node: Node) -> int:
        """Counted from the front."""
        spelt = self.integers(node, 1)[0] if node.op == "CumSum" else self.attribute(node, "axis")
        return spelt % self.rank(node.inputs[0])

    def perm(self, node: Node) -> list[int]:
        return list(self.attribute(node, "perm") or reversed(range(self.rank(node.inputs[0]))))

    def cuts(self, node: Node) -> dict[int, Bounds]:
        """A Slice's bounds, by axis."""
        starts, rank = self.integers(node, 1), self.rank(node.inputs[0])
        axes = [axis % rank for axis in self.integers(node, 3, range(len(starts)))]
        steps = self.integers(node, 4, [1] * len(starts))
        bounds = zip(starts, self.integers(node, 2), steps, strict=True)
        return dict(zip(axes, bounds, strict=True))

    def only_cut(self, node: Node) -> tuple[int, range]:
        """The axis and the positions of a Slice that cuts just one."""
        need(len(cuts := self.cuts(node)) == 1)
        [(axis, bounds)] = cuts.items()
        return axis, positions(self.length(node.inputs[0], axis), bounds)

    def margins(self, node: Node) -> list[tuple[int, int]]:
        """What a Pad adds before and after each axis."""
        pads, rank = self.integers(node, 1), self.rank(node.inputs[0])
        axes, margins = self.integers(node, 3, range(rank)), [(0, 0)] * rank
        for at, axis in enumerate(axes):
            margins[axis] = pads[at], pads[at + len(axes)]
        return margins


@dataclass(frozen=True)
class Pass:
    """`apply` returns the tensors that stand for a node's outputs, or raises `Skip`."""

    apply: Callable[[Graph, Node], str | Sequence[str]]
    ops: tuple[str, ...]  # none for all
    spares_outputs: bool  # it leaves alone a node that makes one of the graph's outputs


def rewrites(*ops: str, spares_outputs: bool = False) -> Callable[[Any], Pass]:
    return lambda apply: Pass(apply, ops, spares_outputs)


def optional(node: Node, position: int) -> str:
    return node.inputs[position] if position < len(node.inputs) else ""


def is_static(dims: Any) -> bool:
    return not any(isinstance(dim, str) for dim in dims)


def fingerprint(tensor: np.ndarray) -> tuple[np.dtype, Hashable, tuple[int, ...]]:
    content = tuple(tensor.flat) if tensor.dtype == object else tensor.tobytes()
    return tensor.dtype, content, tensor.shape


def positions(length: int, bounds: Bounds) -> range:
    return Cut(0, length, *bounds).positions


def bounds_of(kept: Sequence[int]) -> Bounds:
    """Those that keep some evenly spaced positions."""
    if not kept:
        return 0, 0, 1
    step = kept[1] - kept[0] if len(kept) > 1 else 1
    end = kept[-1] + (1 if step > 0 else -1)
    return kept[0], INT64_MIN if end == -1 else end, step


def pads_of(margins: Sequence[tuple[int, int]]) -> list[int]:
    return [begin for begin, _ in margins] + [end for _, end in margins]
