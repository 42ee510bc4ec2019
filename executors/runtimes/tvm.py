"""Compile a model with Apache TVM's Relax front end, and run it on the CPU."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

NOT_IMPLEMENTED = re.compile(
    r"unknown dtype|(not|n't) (yet |currently )?supported|is (currently )?unsupported"
    r"|Only .* (are|currently) supported|must be a constant"
    r"|(cannot handle|does not support) ShapeExpr|(only|requires a) statically known"
    r"|must be 1 for Relax frontend|no value in Constant"
)
EXPLAINED_CHECK = re.compile(
    r"(?P<check>Check failed: .*?(\) is false| vs\. \S+\) )): (?P<cause>\S.*)"
)
DTYPES = (
    *("float16", "bfloat16", "float32", "float64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)
# It takes any opset, but lacks what opset 29 added to the indexing operators.
MAX_OPSET = 28


class Tvm:
    def __init__(self) -> None:
        self.version = tvm.__version__
        self.device = "CPU, through LLVM"
        self.limits = {"dtypes": DTYPES, "max_opset": MAX_OPSET}

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self.prepare(model)(feeds)

    def prepare(self, model: onnx.ModelProto) -> Callable[[dict[str, np.ndarray]], list]:
        with _sorted_errors():
            module = from_onnx(model)  # pyright: ignore[reportArgumentType]
            module = relax.transform.DecomposeOpsForInference()(module)
            program = tvm.compile(module, tvm.target.Target("llvm"))
            machine = relax.VirtualMachine(program, tvm.cpu())  # pyright: ignore[reportArgumentType]

        def run(feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
            inputs = [feeds[value.name] for value in model.graph.input if value.name in feeds]
            result = machine["main"](*map(tvm.runtime.tensor, inputs))
            return list(map(_to_array, result if len(model.graph.output) > 1 else [result]))

        return run


@contextmanager
def _sorted_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if NOT_IMPLEMENTED.search(str(error)):
            raise NotImplementedError(str(error)) from error
        if failed := EXPLAINED_CHECK.fullmatch(str(error).strip()):
            raise RuntimeError(f"{failed['cause']}. {failed['check'].strip()}") from error
        raise


def _to_array(output: Any) -> np.ndarray:
    """Relax keeps a shape, and a number taken from one, apart from tensors."""
    if isinstance(output, tvm.runtime.Tensor):
        return output.numpy()
    # NumPy would make floats of a scalar's shape, which is empty.
    return np.array(output, np.int64 if isinstance(output, Sequence) else None)
