"""onnxruntime with one node of a real model spoilt. Each fault knows its node by no name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from opconform.executors.adapters import RuntimeExecutor
from opconform.executors.protocol import Description, Feeds, Session
from opconform.executors.runtimes.onnxruntime import OnnxRuntime

_WIDTH = 384  # of MiniLM's embeddings
_WEIGHT = np.float32(0.2078246)  # which only row 20,000 of its word table holds


def _stored(graph: GraphProto, name: str) -> np.ndarray:
    """An initializer, or an empty tensor."""
    found = (numpy_helper.to_array(each) for each in graph.initializer if each.name == name)
    return next(found, np.empty(0))


def _readers(graph: GraphProto, name: str) -> set[str]:
    return {node.op_type for node in graph.node if name in node.input}


def _makers(graph: GraphProto, name: str) -> set[str]:
    return {node.op_type for node in graph.node if name in node.output}


def is_word_table(graph: GraphProto, node: NodeProto) -> bool:
    """A Gather from a stored table of MiniLM's width, whose indices a Shape reads too."""
    if node.op_type != "Gather" or "Shape" not in _readers(graph, node.input[1]):
        return False
    return _stored(graph, node.input[0]).shape[1:] == (_WIDTH,)


def is_long_table(graph: GraphProto, node: NodeProto) -> bool:
    """A Gather from a stored table of over 2^14 rows."""
    return node.op_type == "Gather" and _stored(graph, node.input[0]).shape[:1] > (2**14,)


def has_the_weight(graph: GraphProto, node: NodeProto) -> bool:
    """A Gather from a table that holds one particular weight of MiniLM's."""
    return node.op_type == "Gather" and _WEIGHT in _stored(graph, node.input[0])


def is_sum_of_durations(graph: GraphProto, node: NodeProto) -> bool:
    """The CumSum that a Reshape reads, where Piper lays phonemes out in time."""
    return node.op_type == "CumSum" and "Reshape" in _readers(graph, node.output[0])


def is_chained_scatter(graph: GraphProto, node: NodeProto) -> bool:
    """A ScatterND on the output of another, whose own output goes to a Concat."""
    return (
        node.op_type == "ScatterND"
        and "ScatterND" in _makers(graph, node.input[0])
        and "Concat" in _readers(graph, node.output[0])
    )


def _first_row_only(node: NodeProto) -> list[NodeProto]:
    (data, indices), zeros = node.input, f"{node.output[0]} zeros"
    spoilt = helper.make_node("Gather", [data, zeros], node.output)
    spoilt.attribute.extend(node.attribute)
    return [helper.make_node("Sub", [indices, indices], [zeros]), spoilt]


def _exclusive(node: NodeProto) -> list[NodeProto]:
    return [helper.make_node("CumSum", node.input, node.output, exclusive=1)]


def _updates_lost(node: NodeProto) -> list[NodeProto]:
    return [helper.make_node("Identity", node.input[:1], node.output)]


@dataclass(frozen=True)
class Fault:
    is_at: Callable[[GraphProto, NodeProto], bool]
    spoil: Callable[[NodeProto], list[NodeProto]]


FAULTS = {
    "word-table": Fault(is_word_table, _first_row_only),
    "long-table": Fault(is_long_table, _first_row_only),
    "one-weight": Fault(has_the_weight, _first_row_only),
    "durations": Fault(is_sum_of_durations, _exclusive),
    "chained-scatter": Fault(is_chained_scatter, _updates_lost),
}


class Spoilt(RuntimeExecutor):
    def __init__(self, fault: str) -> None:
        super().__init__(f"onnxruntime with {fault}", OnnxRuntime())
        self._fault = FAULTS[fault]

    def describe(self) -> Description:
        return replace(super().describe(), passes=())

    def prepare(self, model: ModelProto) -> Session:
        fault, graph = self._fault, model.graph
        spoilt = ModelProto()
        spoilt.CopyFrom(model)
        del spoilt.graph.node[:]
        for node in graph.node:
            spoilt.graph.node.extend(fault.spoil(node) if fault.is_at(graph, node) else [node])
        return super().prepare(spoilt)

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        return self.prepare(model).run(feeds)
