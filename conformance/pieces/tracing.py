"""Run a model a node at a time, and keep what the nodes in scope read.

The oracle computes those, so a fault of a runtime's in one of them never spoils another's inputs.
Only one node's weights are in memory at a time.
"""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod

import numpy as np
from onnx import NodeProto

from ...reference import graphs
from ...reference.case import Case
from ...reference.contract import check, check_node
from ...reference.dtypes import DTYPES
from ...reference.glue import GLUE
from ...reference.operators import OPERATORS, operator_of
from ...reference.oracle import MOST_ELEMENTS
from ...reference.protos import Node, Tensors
from ...reference.schema import InvalidCase, attribute_value
from ...reports.wording import one_line
from .data import DataSet
from .engines import Engines, NoEngine, Refused, Value, reference
from .loading import Model, label, operator_name

# Glue computes shapes, indices and masks. To tell whether it is exact on more would take long.
_MOST_GLUED = 2**20


@dataclass(eq=False)
class Trace:
    """One run. Nodes go by their places in the model."""

    data: DataSet
    kept: dict[str, np.ndarray] = field(default_factory=dict)
    # The nodes that the oracle computed, and those of them whose outputs have one right value.
    judged: dict[int, Node] = field(default_factory=dict)
    exact: set[int] = field(default_factory=set)
    # Nodes of the suite's operators that ONNX does not allow, though they run; with the cause.
    invalid: dict[int, str] = field(default_factory=dict)
    # The nodes that nothing here implements, and those that depend on them.
    unknown: list[int] = field(default_factory=list)
    starved: set[int] = field(default_factory=set)


class Tracer:
    def __init__(self, model: Model) -> None:
        self._model, self._engines = model, Engines(model)
        self._last_readers = {name: at for at, names in enumerate(model.reads) for name in names}

    def trace(self, data: DataSet) -> Trace:
        """Raises `Refused`, naming the node, if the model does not take these inputs."""
        model, trace = self._model, Trace(data)
        live: dict[str, Value] = dict(data.feeds)
        for at, (node, names) in enumerate(zip(model.nodes, model.reads, strict=True)):
            if all(name in live or name in model.weights for name in names):
                read = {name: live[name] if name in live else model.weights[name] for name in names}
                try:
                    outputs = self._compute(at, read, trace)
                    live.update(zip(filter(None, node.output), outputs, strict=False))
                except NoEngine:
                    trace.unknown.append(at)
                except Refused as refusal:
                    raise Refused(
                        f"its {label(node)} fails: {one_line(str(refusal), 300)}"
                    ) from None
            else:
                trace.starved.add(at)
            for name in (*names, *node.output):
                if self._last_readers.get(name, at) == at:
                    live.pop(name, None)
        return trace

    def _compute(self, at: int, read: Mapping[str, Value], trace: Trace) -> Sequence[Value]:
        model, engines = self._model, self._engines
        node = model.nodes[at]
        try:
            step = _in_scope(node, model.opset, read)
        except InvalidCase as error:
            if node.op_type not in OPERATORS:
                return engines.compute(node, read, engines.usual)
            trace.invalid[at] = str(error)
            try:  # a runtime may crash on an invalid node, and would take this process with it
                return engines.compute(node, read, [reference])
            except (Refused, NoEngine):
                raise Refused(str(error)) from None
        if step is None:
            return engines.compute(node, read, engines.usual)
        outputs = operator_of(step).outputs(step)
        trace.judged[at] = step.node
        trace.kept |= {name: x for name, x in read.items() if name not in model.weights}
        with suppress(InvalidCase):
            graphs.settled(step, outputs, self._last_readers)
            trace.exact.add(at)
        return outputs


def tensors_of(trace: Trace, model: Model) -> Tensors:
    """All that the nodes in scope read."""
    return ChainMap(trace.kept, model.weights)  # pyright: ignore[reportArgumentType] - never written


def _in_scope(node: NodeProto, opset: int, read: Mapping[str, Value]) -> Case | None:
    """The node as a case, if it is in scope. An invalid one raises `InvalidCase`."""
    op = operator_name(node)
    if op not in OPERATORS and op not in GLUE:
        return None
    if not all(isinstance(x, np.ndarray) and x.dtype in DTYPES.values() for x in read.values()):
        return None
    attributes = {each.name: attribute_value(each) for each in node.attribute}
    own = Node(op, tuple(node.input), tuple(node.output), attributes)
    step = Case((own,), opset, own.made, (read,))
    check_node(step)
    operator = operator_of(step)
    if op in GLUE:
        size = max(step.size, prod(operator.output_shape(step) or ()))
        if size > _MOST_GLUED or operator.forbidden(step):
            return None
    check(step)
    if prod(shape := operator.output_shape(step) or ()) > MOST_ELEMENTS:
        raise Refused(f"its output would have the shape {list(shape)}")
    return step
