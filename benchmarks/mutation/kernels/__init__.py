"""The operators in vectorised NumPy.

As on a GPU, a stray write is dropped and a stray read is clamped, so a fault in addressing gives
wrong values instead of an exception that any suite would notice.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto

from opconform.executors.protocol import Executor, Feeds
from opconform.reference.case import Case
from opconform.reference.contract import check_node
from opconform.reference.operators import operator_of

from ..steps import Hook, Kernel
from . import indexing, making, masking, ordering, parts, reshaping, strided
from .indexing import UFUNCS, Fold, Scatter, Trilu, in_order, strides_of

__all__ = [
    "KERNELS",
    "UFUNCS",
    "Fold",
    "NumPyExecutor",
    "Scatter",
    "Trilu",
    "in_order",
    "strides_of",
]

KERNELS: dict[str, type[Kernel]] = {
    kernel.__name__: kernel
    for kernel in (
        indexing.ScatterND,
        indexing.Trilu,
        indexing.ScatterElements,
        indexing.GatherND,
        indexing.GatherElements,
        indexing.Gather,
        indexing.TensorScatter,
        parts.Concat,
        parts.Split,
        strided.Slice,
        strided.Pad,
        strided.Tile,
        strided.Expand,
        strided.Transpose,
        strided.DepthToSpace,
        strided.SpaceToDepth,
        strided.ReverseSequence,
        reshaping.Reshape,
        reshaping.Flatten,
        reshaping.Squeeze,
        reshaping.Unsqueeze,
        masking.Where,
        masking.OneHot,
        masking.Compress,
        masking.NonZero,
        ordering.TopK,
        ordering.ArgMax,
        ordering.ArgMin,
        ordering.Unique,
        ordering.CumSum,
        making.Shape,
        making.Range,
        making.ConstantOfShape,
    )
}


class NumPyExecutor(Executor):
    """The kernels with some steps changed. With none changed, it is right."""

    def __init__(self, **hooks: Hook) -> None:
        self.hooks: Mapping[str, Hook] = hooks
        self.memory: dict[Any, Any] = {}

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        case = Case.from_model(model, feeds)
        # A runtime's graph loader refuses these before any kernel runs.
        check_node(case)
        operator_of(case).check(case)
        return self.kernel(case).outputs()

    def kernel(self, case: Case) -> Kernel:
        return KERNELS[case.op](case, self.hooks, self.memory)
