"""Optimise a model with onnxoptimizer's default passes."""

from collections.abc import Sequence

import onnx
import onnxoptimizer


class OnnxOptimizer:
    def __init__(self) -> None:
        self.version = onnxoptimizer.__version__
        self.device = "CPU"
        self.passes = onnxoptimizer.get_fuse_and_elimination_passes()

    def optimise(self, model: onnx.ModelProto, without: Sequence[str] = ()) -> onnx.ModelProto:
        if not without:
            return onnxoptimizer.optimize(model)
        return onnxoptimizer.optimize(model, [name for name in self.passes if name not in without])
