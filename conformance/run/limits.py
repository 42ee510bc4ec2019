"""What an executor has declared that it does not take."""

from ...executors.protocol import Description
from ...reference.case import Case
from ...reference.dtypes import dtype_name
from ...reference.protos import Node
from ...reference.schema import holds_values, schema


def outside_limits(executor: Description, case: Case) -> str:
    """Say which declaration a case goes against, or return ""."""
    limits = executor.limits
    if len(case.nodes) > 1 and not executor.graphs:
        return "it does not declare that it takes models of several nodes"
    if limits.max_opset and case.opset > limits.max_opset:
        return f"it declares no opset after {limits.max_opset}"
    for node in case.nodes:
        if limits.ops is not None and node.op not in limits.ops:
            return f"it declares that it lacks {node.op}"
        if limits.dtypes is not None and (dtype := _dtype(case, node)) not in (*limits.dtypes, ""):
            return f"it declares that it lacks {dtype}"
    return ""


def _dtype(case: Case, node: Node) -> str:
    """That of a node's values, or "" if another node makes them."""
    if len(case.nodes) == 1:
        return case.dtype
    inputs, tensors = schema(node.op).inputs, case.tensors
    names = (n for at, n in enumerate(node.inputs) if holds_values(node.op, inputs.name(at)))
    return dtype_name(tensors[name].dtype) if (name := next(names, "")) in tensors else ""
