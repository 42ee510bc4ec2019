"""A case: an ONNX graph, often of one node, with one or more sets of feeds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from onnx import ModelProto

from . import protos
from .dtypes import dtype_name
from .protos import Declared, Node, Tensors
from .schema import Attribute, InvalidCase, holds_values, schema


@dataclass(frozen=True, eq=False)
class Case:
    """It need not be valid: `contract.check` decides that.

    `op`, `inputs`, `data`, `attributes` and the methods that edit them are for a case of one node.
    """

    nodes: tuple[Node, ...]  # each after those that it reads
    opset: int
    outputs: tuple[str, ...]
    feed_sets: tuple[Tensors, ...]  # one session runs on each in turn
    constants: Tensors = field(default_factory=dict)  # stored as initializers
    # The fed inputs that have open dimensions, and the outputs that inference may not work out.
    declared: Mapping[str, Declared] = field(default_factory=dict)

    @staticmethod
    def of(
        op: str,
        opset: int,
        inputs: Tensors,
        attributes: Mapping[str, Attribute] | None = None,
        constants: Collection[str] = (),
        blank: bool = False,
        outputs: int | Sequence[str] = 1,
    ) -> "Case":
        """A case of one node, whose `inputs` go by ONNX's names for them.

        With `blank`, the absent optional input after the last one is spelt "" and not left off.
        `outputs` is their number, or their names with "" for an absent one.
        """
        names = _input_names(op, tuple(inputs))
        made = _output_names(op, outputs) if isinstance(outputs, int) else tuple(outputs)
        node = Node(op, (*names, "") if blank else names, made, attributes or {})
        feeds = {name: inputs[name] for name in names if name and name not in constants}
        stored = {name: inputs[name] for name in names if name in constants}
        return Case((node,), opset, node.made, (feeds,), stored)

    @staticmethod
    def from_model(model: ModelProto, feeds: Tensors, *more_feeds: Tensors) -> "Case":
        """Read a model, with a set of feeds for each time that it is run."""
        feed_sets = (feeds, *more_feeds)
        nodes, opset, outputs, constants = protos.read_model(model, feed_sets)
        case = Case(nodes, opset, outputs, feed_sets, constants)
        if case.is_single and protos.has_fixed_inputs(model):
            return case
        given = protos.declarations(model)
        declared = protos.open_inputs(given, feed_sets)
        declared |= {name: given[name] for name in outputs if name in given}
        return Case(nodes, opset, outputs, feed_sets, constants, declared)

    def model(self, *, strict: bool = False) -> ModelProto:
        """With `strict`, an objection from ONNX's shape inference raises `InvalidCase`."""
        tensors = self.feed_sets, self.constants, self.declared
        return protos.make_model(self.nodes, self.opset, self.outputs, *tensors, strict=strict)

    def feeds(self) -> dict[str, np.ndarray]:
        """The first set of feeds."""
        return dict(self.feed_sets[0])

    @property
    def tensors(self) -> Tensors:
        """The first set of feeds and the constants, by their names in the model."""
        return {**self.feed_sets[0], **self.constants}

    @cached_property
    def size(self) -> int:
        """The number of input elements."""
        return sum(x.size for each in (*self.feed_sets, self.constants) for x in each.values())

    @property
    def is_single(self) -> bool:
        """Whether it is one node of fixed shapes that runs once, and returns all its outputs."""
        if self.declared or not len(self.nodes) == len(self.feed_sets) == 1:
            return False
        return self.outputs == self.node.made

    def run(
        self, feeds: Tensors, compute: Callable[["Case"], Sequence[np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """Run the graph a node at a time, each as a case of its own. Return every tensor."""
        values = {**feeds, **self.constants}
        for node in self.nodes:
            read = {name: values[name] for name in node.inputs if name}
            step = Case((node,), self.opset, node.made, (read,))
            values.update(zip(node.made, compute(step), strict=True))
        return values

    def evaluate(
        self, compute: Callable[["Case"], Sequence[np.ndarray]]
    ) -> list[tuple["Case", np.ndarray]]:
        """The outputs of each set of feeds in turn, each after the one-node case that made it."""
        if self.is_single:
            return [(self, output) for output in compute(self)]
        results, makers = [], {}

        def note_and_compute(step: Case) -> Sequence[np.ndarray]:
            makers.update(dict.fromkeys(step.outputs, step))
            return compute(step)

        for feeds in self.feed_sets:
            values = self.run(feeds, note_and_compute)
            results += [(makers[name], values[name]) for name in self.outputs]
        return results

    @cached_property
    def node(self) -> Node:
        if len(self.nodes) != 1:
            raise InvalidCase(f"this needs a model of one node, not {len(self.nodes)}")
        return self.nodes[0]

    @cached_property
    def op(self) -> str:
        return self.node.op

    @property
    def attributes(self) -> Mapping[str, Attribute]:
        return self.node.attributes

    @cached_property
    def inputs(self) -> dict[str, np.ndarray]:
        """The inputs that are present, in order, under ONNX's names for them."""
        tensors, signature = self.tensors, schema(self.op).inputs
        return {
            signature.name(position): tensors[name]
            for position, name in enumerate(self.node.inputs)
            if name
        }

    @cached_property
    def data(self) -> np.ndarray:
        """The first input."""
        return next(iter(self.inputs.values()))

    @cached_property
    def values(self) -> dict[str, np.ndarray]:
        """The inputs and attributes that hold values, as opposed to indices, sizes and the like."""
        inputs = {name: x for name, x in self.inputs.items() if holds_values(self.op, name)}
        return inputs | {n: x for n, x in self.attributes.items() if isinstance(x, np.ndarray)}

    @cached_property
    def dtype(self) -> str:
        """That of its values. ONNX makes float32 where there are none."""
        return next((dtype_name(tensor.dtype) for tensor in self.values.values()), "float32")

    @property
    def blank(self) -> bool:
        return self.node.inputs[-1:] == ("",)

    @property
    def constant_inputs(self) -> frozenset[str]:
        """Which of `inputs` are stored as initializers."""
        signature, names = schema(self.op).inputs, enumerate(self.node.inputs)
        return frozenset(signature.name(at) for at, name in names if name in self.constants)

    def attribute(self, name: str) -> Any:
        """Return an attribute, or its default where the node leaves it out, or else None."""
        if name in self.attributes:
            return self.attributes[name]
        return schema(self.op, self.opset).defaults.get(name, schema(self.op).defaults.get(name))

    def replace(self, **changes: Any) -> "Case":
        """Build the case again, with other arguments for `of`."""
        now = {
            "op": self.op,
            "opset": self.opset,
            "inputs": self.inputs,
            "attributes": self.attributes,
            "constants": self.constant_inputs,
            "blank": self.blank,
            "outputs": self.output_names,
        }
        return Case.of(**now | changes)

    def with_inputs(self, **tensors: np.ndarray) -> "Case":
        return self.replace(inputs=self.inputs | tensors)

    def with_tensors(self, **tensors: np.ndarray) -> "Case":
        """Replace some tensors, be they inputs or attributes."""
        attributes = {name: tensors.pop(name) for name in tensors.keys() - self.inputs.keys()}
        return self.replace(
            inputs=self.inputs | tensors, attributes={**self.attributes, **attributes}
        )

    def with_attributes(self, **attributes: Attribute) -> "Case":
        return self.replace(attributes={**self.attributes, **attributes})

    @property
    def output_names(self) -> list[str]:
        """ONNX's names for the node's outputs, with "" for an absent one."""
        outputs, signature = self.node.outputs, schema(self.op).outputs
        return [name and signature.name(position) for position, name in enumerate(outputs)]


@cache
def _input_names(op: str, given: tuple[str, ...]) -> tuple[str, ...]:
    """Put inputs in the schema's order, with "" in each gap. Those that it lacks go last."""
    formals = [formal.name for formal in schema(op).inputs.formals if not formal.variadic]
    names = [name if name in given else "" for name in formals]
    names += [name for name in given if name not in formals]
    while names and not names[-1]:
        names.pop()
    return tuple(names)


@cache
def _output_names(op: str, count: int) -> tuple[str, ...]:
    return tuple(map(schema(op).outputs.name, range(count)))
