"""Optimise a model with `onnxslim.slim`, which folds constants on onnxruntime."""

import os
from collections.abc import Sequence
from typing import Any

import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime
import onnxslim
from onnxslim.core import OptimizationSettings
from onnxslim.core.pattern.registry import get_fusion_patterns

SHAPE_INFERENCE = "shape_infer"
# Its switch stops every pattern, and each of those is a pass of its own here.
ALL_PATTERNS = "graph_fusion"


class OnnxSlim:
    def __init__(self) -> None:
        onnxruntime.disable_telemetry_events()
        self.version = onnxslim.__version__
        self.device = "CPU"
        self.stages = [name for name in OptimizationSettings.keys() if name != ALL_PATTERNS]  # noqa: SIM118
        self.patterns = list(get_fusion_patterns())
        self.passes = [*self.stages, *self.patterns, SHAPE_INFERENCE]

    def optimise(self, model: onnx.ModelProto, without: Sequence[str] = ()) -> onnx.ModelProto:
        stored = {tensor.name for tensor in model.graph.initializer}
        inputs = [info for info in model.graph.input if info.name not in stored]
        switches: dict[str, Any] = {
            "skip_optimizations": [name for name in self.stages if name in without],
            "skip_fusion_patterns": [name for name in self.patterns if name in without],
            "no_shape_infer": SHAPE_INFERENCE in without,
        }
        slimmed = onnxslim.slim(model, **switches)
        assert isinstance(slimmed, onnx.ModelProto)  # other arguments give other results
        _restore_unread(inputs, slimmed.graph)
        return slimmed


def _restore_unread(inputs: Sequence[onnx.ValueInfoProto], graph: onnx.GraphProto) -> None:
    """By design it removes the inputs that nothing reads any more, so they are put back."""
    used = {info.name for info in (*graph.input, *graph.output)}
    used.update(name for node in graph.node for name in node.input)
    for position, info in enumerate(inputs):
        if info.name not in used:
            graph.input.insert(position, info)
