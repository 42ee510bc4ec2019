"""A graph being built. Each tensor has its value at once, so each new node can be made to fit."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from math import prod
from typing import Any

import numpy as np

from ...reference import graphs
from ...reference.case import Case
from ...reference.contract import check
from ...reference.definition import Shape, require
from ...reference.dtypes import dtype_name
from ...reference.operators import operator_of
from ...reference.protos import Node
from ...reference.schema import holds_values, schema
from . import values
from .choices import Choices

# No node reads or makes more elements than this. Large tensors are for the tests of one node.
LARGEST = 2048
# What a node that does not fit raises. `InvalidCase` is a `ValueError`.
UNFIT = (LookupError, ValueError, OverflowError)
_CONSTANT = "Constant"
_FIRST_OPSET_WITH_LISTS = 12  # as attributes of a Constant


@dataclass(frozen=True)
class Scope:
    """What a graph may be made of."""

    ops: Collection[str]  # the glue among them
    dtypes: Collection[str]  # that a node may work on, be they data or indices


class Builder:
    """Its methods take and return the names of tensors, and raise one of `UNFIT`."""

    def __init__(self, choices: Choices, scope: Scope, opset: int, dtype: str) -> None:
        self.choices, self.scope, self.opset, self.dtype = choices, scope, opset, dtype
        self.style = choices.pick(("counting",) * 8 + ("exact", "exact", "rough", "special"))
        # Of ten inputs, how many are fed. Most rewrites need constant indices and fed values.
        self._fed_values, self._fed_indices = choices.pick(
            ((10, 0),) * 18 + ((9, 2),) * 3 + ((10, 10), (10, 5), (5, 0), (5, 5), (0, 0))
        )
        self._has_constant_nodes = _CONSTANT in scope.ops and choices.one_in(5)
        self.nodes: list[Node] = []
        self.values: dict[str, np.ndarray] = {}
        self._feeds: list[str] = []
        self._stored: list[str] = []
        self._kept: list[str] = []
        self._counted, self._numbers = 0, count()

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[name]

    def shape(self, lowest: int = 1, highest: int = 4, empty_one_in: int = 20) -> Shape:
        """A small one, of such a rank. Equal sides and sides of 1 invite wrong rewrites."""
        choices = self.choices
        rank = choices.between(lowest, max(lowest, highest))
        sides = (1, 2, 2, 3, 3, 4, 4, 5, 6)[: 9 if rank < 4 else 6]
        shape = [choices.pick(sides) for _ in range(rank)]
        if choices.one_in(8):
            shape = [choices.pick(sides[1:])] * rank
        if rank and choices.one_in(empty_one_in):
            shape[choices.below(rank)] = 0
        return tuple(shape)

    def fresh(self, shape: Sequence[int], dtype: str | np.dtype | None = None) -> np.ndarray:
        """Values that differ from those of the other tensors."""
        name = dtype_name(dtype) if isinstance(dtype, np.dtype) else dtype or self.dtype
        size = prod(shape)
        require(size <= LARGEST, "too large")
        self._counted += size
        if self.style == "counting" or name != self.dtype:
            return values.counting(name, size, self._counted - size).reshape(shape)
        return values.fill(self.choices.rng, name, self.style, size, "add", 8).reshape(shape)

    def data(self, shape: Sequence[int] | None = None, dtype: str | np.dtype | None = None) -> str:
        """A new input that holds values."""
        return self.given(self.fresh(self.shape() if shape is None else shape, dtype))

    def given(self, tensor: np.ndarray, *, is_index: bool = False) -> str:
        """A new input, which is fed or constant."""
        is_fed = self.choices.below(10) < (self._fed_indices if is_index else self._fed_values)
        return self.fed(tensor) if is_fed else self.constant(tensor)

    def index(self, numbers: Any) -> str:
        """A new input that holds indices, sizes or the like."""
        is_array = isinstance(numbers, np.ndarray)
        return self.given(numbers if is_array else np.array(numbers, np.int64), is_index=True)

    def fed(self, tensor: np.ndarray) -> str:
        _require_words(tensor)
        return self._named("x", tensor, self._feeds)

    def constant(self, tensor: np.ndarray) -> str:
        """Equal ones are often shared, as exporters leave them."""
        _require_words(tensor)
        for name in self._stored:
            if graphs.are_same(self[name], tensor) and self.choices.one_in(2):
                return name
        if self._has_constant_nodes and self.choices.one_in(2):
            return self.constant_node(tensor)
        return self._named("c", tensor, self._stored)

    def constant_node(self, tensor: np.ndarray) -> str:
        is_plain = tensor.dtype == np.int64 and tensor.ndim < 2 and tensor.size
        if is_plain and self.opset >= _FIRST_OPSET_WITH_LISTS and self.choices.one_in(2):
            name = "value_ints" if tensor.ndim else "value_int"
            return self.node(_CONSTANT, **{name: tensor.tolist()})
        return self.node(_CONSTANT, value=tensor)

    def node(self, op: str, *inputs: str, **named: Any) -> str:
        return self.several(op, 1, *inputs, **named)[0]

    def several(self, op: str, outputs: int, *inputs: str, **named: Any) -> list[str]:
        """Add a node with so many outputs.

        What is `named` becomes an input or an attribute, as the opset has it. None is left out.
        """
        names, named = list(inputs), {n: each for n, each in named.items() if each is not None}
        for formal in schema(op, self.opset).inputs.formals[len(inputs) :]:
            given = named.pop(formal.name, "")
            names.append(given if isinstance(given, str) else self.index(given))
        while names and not names[-1]:
            names.pop()
        attributes = {n: tuple(x) if isinstance(x, list) else x for n, x in named.items()}
        return self._add(op, names, [True] * outputs, attributes)

    def include(self, case: Case, bound: Mapping[str, str]) -> list[str]:
        """Add a case's node. Its inputs are the tensors that are `bound`, or else new ones."""
        names = [name and (bound.get(name) or self._input(case, name)) for name in case.node.inputs]
        return self._add(case.op, names, list(map(bool, case.node.outputs)), case.attributes)

    def keep(self, *names: str) -> None:
        """Make them outputs, whether or not a node reads them."""
        self._kept += names

    def made(self) -> list[str]:
        return [name for node in self.nodes for name in node.made if node.op != _CONSTANT]

    def alone(self, node: Node) -> Case:
        return graphs.alone(node, self.opset, self.values, self._stored)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If what is added within does not fit, take it all back and go on."""
        lists = (self.nodes, self._feeds, self._stored, self._kept)
        lengths, tensors = list(map(len, lists)), dict(self.values)
        try:
            yield
        except UNFIT:
            self.values = tensors
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]

    def finish(self) -> Case:
        """The outputs are mostly what no node reads, and now and then one that some node does."""
        choices, read = self.choices, {name for node in self.nodes for name in node.inputs}
        outputs = [name for name in self._kept if name in self.made()]
        for node in self.nodes:
            unread = [name for name in node.made if name not in read and node.op != _CONSTANT]
            if len(node.made) > 1 and choices.one_in(3):
                least = 1 if len(unread) == len(node.made) else 0
                unread = choices.shuffled(unread)[: choices.between(least, len(unread))]
            outputs += unread
        if (inner := [name for name in self.made() if name in read]) and choices.one_in(6):
            outputs.append(choices.pick(inner))
        feeds, stored = (
            {name: self[name] for name in each} for each in (self._feeds, self._stored)
        )
        outputs = choices.shuffled(outputs) if choices.one_in(3) else outputs
        return graphs.checked(self.nodes, self.opset, outputs, [feeds], stored)

    def _input(self, case: Case, name: str) -> str:
        return self.given(case.inputs[name], is_index=not holds_values(case.op, name))

    def _add(
        self, op: str, inputs: Sequence[str], wanted: Sequence[bool], attributes: Mapping[str, Any]
    ) -> list[str]:
        require(op in self.scope.ops, f"{op} is out of scope")
        made = tuple(f"t{next(self._numbers)}" if each else "" for each in wanted)
        node = Node(op, tuple(inputs), made, attributes)
        step = Case((node,), self.opset, node.made, ({n: self[n] for n in inputs if n},))
        require(step.dtype in self.scope.dtypes or not step.values, "its dtype is out of scope")
        check(step)
        require(step.size <= LARGEST, "too large")
        graphs.require_room(step, LARGEST)
        outputs = operator_of(step).outputs(step)
        graphs.settled(step, outputs, read=())
        self.nodes.append(node)
        self.values |= zip(node.made, outputs, strict=True)
        return list(node.made)

    def _named(self, prefix: str, tensor: np.ndarray, names: list[str]) -> str:
        name = f"{prefix}{next(self._numbers)}"
        self.values[name] = np.array(tensor, order="C")
        names.append(name)
        return name


def _require_words(tensor: np.ndarray) -> None:
    """NumPy lets a pattern that is made for numbers put them in a tensor of strings."""
    is_of_strings = tensor.dtype.hasobject
    require(not is_of_strings or all(isinstance(x, str) for x in tensor.flat), "it needs numbers")
