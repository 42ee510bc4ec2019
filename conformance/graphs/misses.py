"""Near misses of any graph: what a rewrite takes for its pattern if it leaves out one check."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...reference import graphs
from ...reference.case import Case
from ...reference.dtypes import dtype_name
from ...reference.protos import Node
from ..generate import values
from ..generate.builder import LARGEST, UNFIT
from ..generate.choices import Choices
from ..generate.twins import twin_edits
from ..operators import SUBJECTS

_TRIES = 4
_OF_A_NODE = ("indices", "mode", "attribute")


def near_miss(choices: Choices, case: Case) -> Case:
    """A graph of one run that differs in one respect, or the same one if none is valid."""
    for _ in range(_TRIES):
        change = choices.pick((_other_source, _other_detail) * 2 + (_shared_constant,))
        with suppress(*UNFIT):
            return change(choices, case)
    return case


def _other_source(choices: Choices, case: Case) -> Case:
    """One of several readers of a tensor reads another, of the same shape."""
    (run,), data = graphs.values(case), graphs.data_names(case)
    reads = [(node, name) for node in case.nodes for name in node.inputs if name]
    names = [name for _, name in reads]
    node, name = choices.pick([read for read in reads if names.count(read[1]) > 1])
    other = f"{name}_like"
    feeds, constants = dict(case.feed_sets[0]), dict(case.constants)
    tensor = (
        _other_values(choices, run[name]) if name in data else _other_indices(choices, run[name])
    )
    (constants if name in constants else feeds)[other] = tensor
    at = node.inputs.index(name)
    changed = replace(node, inputs=(*node.inputs[:at], other, *node.inputs[at + 1 :]))
    return _edited(case, nodes=_with(case, node, changed), feed_sets=[feeds], constants=constants)


def _other_detail(choices: Choices, case: Case) -> Case:
    """One node becomes its near-twin, in an attribute or a constant."""
    node = choices.pick([node for node in case.nodes if node.op in SUBJECTS])
    own = graphs.alone(node, case.opset, graphs.values(case)[0])
    edits = [edit for how, edit in twin_edits(SUBJECTS[node.op], own, ()) if how in _OF_A_NODE]
    twin, constants = choices.pick(edits)(own), dict(case.constants)
    names = dict(zip(own.inputs, filter(None, node.inputs), strict=True))
    for name, tensor in twin.inputs.items():
        if tensor is not own.inputs[name]:
            names[name] = f"{names[name]}_near"
            constants[names[name]] = tensor
    inputs = tuple(name and names[name] for name in twin.node.inputs)
    changed = Node(node.op, inputs, node.outputs, twin.attributes)
    return _edited(case, nodes=_with(case, node, changed), constants=constants)


def _shared_constant(choices: Choices, case: Case) -> Case:
    """A second node reads a node's constants, which a rewrite of the first must leave alone."""
    (run,), data = graphs.values(case), graphs.data_names(case)
    node = choices.pick([each for each in case.nodes if case.constants.keys() & each.inputs])
    fresh = {name: f"{name}_like" for name in node.inputs if name in data - case.constants.keys()}
    feeds = {new: _other_values(choices, run[old]) for old, new in fresh.items()}
    inputs = tuple(fresh.get(name, name) for name in node.inputs)
    second = replace(node, inputs=inputs, outputs=tuple(n and f"{n}_too" for n in node.outputs))
    changes = {"nodes": [*case.nodes, second], "outputs": [*case.outputs, *second.made]}
    return _edited(case, feed_sets=[{**case.feed_sets[0], **feeds}], **changes)


def _other_values(choices: Choices, tensor: np.ndarray) -> np.ndarray:
    counted = values.counting(dtype_name(tensor.dtype), tensor.size, choices.below(100))
    return counted.reshape(tensor.shape)


def _other_indices(choices: Choices, indices: np.ndarray) -> np.ndarray:
    """Each way tends to keep them in range."""
    return np.asarray(
        choices.pick(
            (np.roll(indices, 1), np.flip(indices), indices // 2, -1 - indices.astype(np.int64))
        ),
        indices.dtype,
    )


def _with(case: Case, old: Node, new: Node) -> list[Node]:
    return [new if node is old else node for node in case.nodes]


def _edited(case: Case, **changes: object) -> Case:
    return graphs.edited(case, most=LARGEST, **changes)
