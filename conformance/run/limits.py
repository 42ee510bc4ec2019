"""What an executor has declared that it does not take."""

from collections.abc import Iterator

from ...executors.protocol import Description
from ...reference.case import Case
from ...reference.dtypes import dtype_name
from ...reference.protos import Node
from ...reference.schema import holds_values, schema

# An executor need not declare these to be sent indices, sizes and conditions.
_OF_INDICES = ("int64", "int32", "bool")


def outside_limits(executor: Description, case: Case) -> str:
    """Say which declaration a case goes against, or return ""."""
    limits = executor.limits
    if not case.is_single and not executor.graphs:
        return "it does not declare that it takes several nodes, runs or open dimensions"
    if limits.max_opset and case.opset > limits.max_opset:
        return f"it declares no opset after {limits.max_opset}"
    for node in case.nodes:
        if limits.ops is not None and node.op not in limits.ops:
            return f"it declares that it lacks {node.op}"
        for dtype in _dtypes(case, node) if limits.dtypes is not None else ():
            if dtype not in (limits.dtypes or ()):
                return f"it declares that it lacks {dtype}"
    return ""


def _dtypes(case: Case, node: Node) -> Iterator[str]:
    """Those that a node needs, as far as the case's own tensors show."""
    if len(case.nodes) == 1:
        yield case.dtype
    inputs, tensors = schema(node.op).inputs, case.tensors
    for at, name in enumerate(node.inputs):
        dtype = dtype_name(tensors[name].dtype) if name in tensors else ""
        if dtype and (holds_values(node.op, inputs.name(at)) or dtype not in _OF_INDICES):
            yield dtype
