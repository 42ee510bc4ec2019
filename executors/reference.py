"""The oracle as an executor: it must pass, so it checks the suite itself."""

from collections.abc import Sequence

import numpy as np
import onnx

from ..reference.case import Case
from ..reference.contract import check
from ..reference.oracle import expect
from .protocol import Description, Executor, Feeds


class ReferenceExecutor(Executor):
    def run(self, model: onnx.ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        case = Case.from_model(model, feeds)
        check(case)
        return expect(case).outputs

    def describe(self) -> Description:
        return Description("reference", f"onnx {onnx.__version__}", "CPU", graphs=True)
