"""Runtimes that take graphs, most with a fault that one static node does not show."""

import numpy as np

from opconform.executors.protocol import Description, Executor, FunctionSession
from opconform.reference.case import Case
from opconform.reference.oracle import expect


def right(model, feeds):
    return list(expect(Case.from_model(model, feeds)).outputs)


def takes_one_node(model, feeds):
    dims = [dim for each in model.graph.input for dim in each.type.tensor_type.shape.dim]
    if len(model.graph.node) > 1 or not all(dim.HasField("dim_value") for dim in dims):
        raise RuntimeError("this was not promised")
    return right(model, feeds)


def fuses(model, feeds, without=()):
    """Takes two Transposes to cancel out, if they end in the shape that they began with."""
    case = Case.from_model(model, feeds)
    makers = {node.outputs[0]: node for node in case.nodes if node.op == "Transpose"}
    values = {}

    def compute(step):
        (output, *others), first = expect(step).outputs, makers.get([*step.node.inputs, ""][0])
        if step.op == "Transpose" and first and "cancel" not in without:
            source = values[first.inputs[0]]
            output = source if source.shape == output.shape else output
        values.update(step.tensors)
        return [output, *others]

    tensors = case.run(feeds, compute)
    return [tensors[name] for name in case.outputs]


def spoils_a_node(model, feeds):
    """Every Transpose of rank 2 comes out backward, in a graph or alone."""
    case = Case.from_model(model, feeds)

    def compute(step):
        outputs = expect(step).outputs
        return [np.flip(outputs[0])] if step.op == "Transpose" and step.data.ndim == 2 else outputs

    tensors = case.run(feeds, compute)
    return [tensors[name] for name in case.outputs]


right.graphs = fuses.graphs = spoils_a_node.graphs = True
fuses.passes = ["fold", "cancel", "tidy"]


class Remembers(Executor):
    """A session keeps the shapes of its first outputs."""

    def describe(self):
        return Description("remembers", graphs=True)

    def run(self, model, feeds):
        return right(model, feeds)

    def prepare(self, model):
        shapes = []

        def run(feeds):
            outputs = right(model, feeds)
            shapes[:] = shapes or [output.shape for output in outputs]
            pairs = zip(outputs, shapes, strict=True)
            return [np.resize(x, shape) if x.shape != shape else x for x, shape in pairs]

        return FunctionSession(run)
