"""Graphs that can be judged bit for bit: make one, see inside it, and cut a part out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from onnx import ModelProto

from .case import Case
from .contract import check
from .definition import require
from .dtypes import differences
from .operators import operator_of
from .oracle import MOST_ELEMENTS
from .protos import Declared, Dims, Node, Tensors, declarations
from .schema import InvalidCase, holds_values, schema
from .verdict import has_exact_bits

_LEAST_ROOM = 2**12
_LONGEST_EMPTY_SIDE = 2**20


def checked(
    nodes: Sequence[Node],
    opset: int,
    outputs: Sequence[str],
    feed_sets: Sequence[Tensors],
    constants: Tensors,
    dims: Mapping[str, Dims] | None = None,
    *,
    most: int = MOST_ELEMENTS,
) -> Case:
    """A graph of what the outputs need. `dims` declares the fed inputs that have open dimensions.

    Raises `InvalidCase` unless it is valid, ONNX settles its answer, ONNX's inference gives it true
    shapes, and no node makes over `most` elements.
    """
    nodes = needed(nodes, outputs)
    read = {name for node in nodes for name in node.inputs}
    made = {name for node in nodes for name in node.made}
    require(bool(outputs) and made.issuperset(outputs), "each output must be made by a node")
    feed_sets = tuple({name: x for name, x in each.items() if name in read} for each in feed_sets)
    constants = {name: x for name, x in constants.items() if name in read}
    case = Case(tuple(nodes), opset, tuple(dict.fromkeys(outputs)), feed_sets, constants)
    runs = [checked_values(case, feeds, most) for feeds in case.feed_sets]
    first = runs[0]
    declared = {
        name: Declared(first[name].dtype, dims[name])
        for name in case.feed_sets[0]
        if dims and not all(isinstance(dim, int) for dim in dims.get(name, ()))
    }
    if declared or not case.is_single:
        declared |= {n: Declared(first[n].dtype, (None,) * first[n].ndim) for n in case.outputs}
        case = replace(case, declared=declared)
    _check_declarations(case.model(strict=True), runs)
    return case


def edited(case: Case, **changes: Any) -> Case:
    """Make a graph again, with other arguments for `checked`. Fixed dimensions follow the feeds."""
    feeds = changes.get("feed_sets", case.feed_sets)[0]
    dims = {
        name: tuple(
            side if isinstance(dim, int) else dim
            for dim, side in zip(old, feeds[name].shape, strict=True)
        )
        for name, old in open_dims(case).items()
        if name in feeds
    }
    parts = {"nodes": case.nodes, "opset": case.opset, "outputs": case.outputs, "dims": dims}
    return checked(**parts | {"feed_sets": case.feed_sets, "constants": case.constants} | changes)


def values(case: Case) -> list[dict[str, np.ndarray]]:
    """For each set of feeds of a valid case, every tensor by its name."""
    return [
        case.run(feeds, lambda step: operator_of(step).outputs(step)) for feeds in case.feed_sets
    ]


def needed(nodes: Sequence[Node], outputs: Collection[str]) -> list[Node]:
    """The nodes that some outputs depend on."""
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.made):
            kept.append(node)
            wanted.update(node.inputs)
    return kept[::-1]


def fixed_names(case: Case) -> set[str]:
    """The tensors that depend on no feed."""
    fixed = {"", *case.constants}
    for node in case.nodes:
        if fixed.issuperset(node.inputs):
            fixed.update(node.made)
    return fixed - {""}


def data_names(case: Case) -> set[str]:
    """The tensors that are read for their values, and lead to no index, size or condition."""
    read, indices = set(), set()
    for node in reversed(case.nodes):
        formal = schema(node.op)
        gives_values = formal.element is formal.outputs.formals[0]
        passes_on = gives_values and not indices.isdisjoint(node.made)
        for at, name in enumerate(node.inputs):
            read.add(name)
            if passes_on or not holds_values(node.op, formal.inputs.name(at)):
                indices.add(name)
    return read - indices


def are_same(first: np.ndarray, second: np.ndarray) -> bool:
    is_alike = first.shape == second.shape and first.dtype == second.dtype
    return first is second or (is_alike and not differences(first, second).size)


def open_dims(case: Case) -> dict[str, Dims]:
    """The `dims` that `checked` was given."""
    return {name: each.dims for name, each in case.declared.items() if name in case.feed_sets[0]}


def alone(node: Node, opset: int, tensors: Tensors, constants: Collection[str] = ()) -> Case:
    """A node as a case of its own, under ONNX's names. `constants` are names in the graph."""
    formal = schema(node.op)
    names = {formal.inputs.name(at): name for at, name in enumerate(node.inputs) if name}
    return Case.of(
        node.op,
        opset,
        {own: tensors[name] for own, name in names.items()},
        node.attributes,
        [own for own, name in names.items() if name in constants],
        blank=node.inputs[-1:] == ("",),
        outputs=[name and formal.outputs.name(at) for at, name in enumerate(node.outputs)],
    )


def cut(
    case: Case,
    nodes: Sequence[Node],
    outputs: Sequence[str],
    runs: Sequence[Tensors],
    stored: Collection[str] = (),
) -> Case:
    """Some nodes of a graph, given its `values`. It raises as `checked` does.

    What the others made for them is fed, or is a constant if it is named in `stored`.
    """
    made = {name for node in nodes for name in node.made}
    read = [name for node in nodes for name in node.inputs if name and name not in made]
    constants = {name: runs[0][name] for name in read if name in case.constants or name in stored}
    fed = [name for name in read if name not in constants]
    dims = {}
    if open_dims(case):
        inferred = declarations(case.model())
        dims = {n: inferred[n].dims if n in inferred else (None,) * runs[0][n].ndim for n in fed}
    feed_sets = [{name: run[name] for name in fed} for run in runs]
    return checked(nodes, case.opset, outputs, feed_sets, constants, dims, most=room_beside(runs))


def room_beside(runs: Sequence[Tensors]) -> int:
    """The `most` for an edit of a graph, since one changed integer can ask for a vast output."""
    return max(4 * max(x.size for run in runs for x in run.values()), _LEAST_ROOM)


def links(case: Case) -> Iterator[tuple[str, str, str]]:
    """Each producer's operator, with that of a node which reads it and the input that it is."""
    makers = {name: node.op for node in case.nodes for name in node.made}
    for node in case.nodes:
        for at, name in enumerate(node.inputs):
            if name in makers and (formal := schema(node.op).inputs.formal(at)):
                yield makers[name], node.op, formal.name


def settled(step: Case, outputs: Sequence[np.ndarray], read: Collection[str]) -> None:
    """Raise `InvalidCase` unless a node of a graph leaves the others no choice of inputs."""
    operator = operator_of(step)
    if forbidden := operator.forbidden(step):
        raise InvalidCase(forbidden)
    require(operator.unordered_axis(step) is None, f"ONNX leaves the order of {step.op} open")
    for name, output in zip(step.outputs, outputs, strict=True):
        if name in read and not has_exact_bits(step, output):
            raise InvalidCase(f"{name!r} has several right values, and another node reads it")


def require_room(step: Case, most: int) -> None:
    """An empty output may have a vast side, whose positions would fill the memory."""
    shape = operator_of(step).output_shape(step) or ()
    fits = prod(shape) <= most and max(shape, default=0) <= max(most, _LONGEST_EMPTY_SIDE)
    require(fits, f"{step.op} makes too much")


def checked_values(case: Case, feeds: Tensors, most: int = MOST_ELEMENTS) -> Tensors:
    """Every tensor under some feeds. It raises as `checked` does, but reads no declaration."""
    read = {name for node in case.nodes for name in node.inputs}

    def compute(step: Case) -> Sequence[np.ndarray]:
        check(step)
        require_room(step, most)
        outputs = operator_of(step).outputs(step)
        settled(step, outputs, read)
        return outputs

    return case.run(feeds, compute)


def _check_declarations(model: ModelProto, runs: Sequence[Tensors]) -> None:
    """A runtime may trust what a model declares, and ONNX's inference is not always right."""
    declared = declarations(model)
    for run in runs:
        sizes: dict[str, int] = {}
        for name, (dtype, dims) in declared.items():
            tensor = run[name]
            is_true = tensor.dtype == dtype and tensor.ndim == len(dims)
            for dim, side in zip(dims, tensor.shape, strict=False):
                size = sizes.setdefault(dim, side) if isinstance(dim, str) else dim
                is_true = is_true and size in (None, side)
            require(is_true, f"{name!r} is declared as {list(dims)}, and is {list(tensor.shape)}")
