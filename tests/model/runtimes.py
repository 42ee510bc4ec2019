"""Small runtimes for the encoder of conftest.py, right and wrong."""

import numpy as np
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from opconform.executors.protocol import Unsupported


def one_node(model, feeds):
    assert len(model.graph.node) == 1
    return ReferenceEvaluator(model).run(None, feeds)


def without_transpose(model, feeds):
    if any(node.op_type == "Transpose" for node in model.graph.node):
        raise Unsupported("no Transpose")
    return ReferenceEvaluator(model).run(None, feeds)


def _spoilt_if(is_at):
    def run(model, feeds):
        tensors = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        outputs = ReferenceEvaluator(model).run(None, feeds)
        if is_at(model.graph.node, tensors | feeds):
            outputs[-1] = np.zeros_like(outputs[-1])
        return outputs

    run.graphs = True
    return run


def _tables(nodes, tensors):
    return [tensors[node.input[0]] for node in nodes if node.op_type == "Gather"]


def _is_fused(nodes, _):
    reshaped = {node.output[0] for node in nodes if node.op_type == "Reshape"}
    return any(node.op_type == "Transpose" and node.input[0] in reshaped for node in nodes)


def _has_the_weight(table):
    return table.dtype == np.float32 and np.float32(77.25) in table


without_transpose.graphs = True
rows_of_8 = _spoilt_if(lambda *graph: any(x.shape[1:] == (8,) for x in _tables(*graph)))
one_weight = _spoilt_if(
    lambda *graph: any(x.size > 9000 and _has_the_weight(x) for x in _tables(*graph))
)
on_nan = _spoilt_if(lambda _, tensors: any(np.any(x != x) for x in tensors.values()))
fusion = _spoilt_if(_is_fused)
