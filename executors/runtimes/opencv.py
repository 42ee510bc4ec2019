"""Run a model on the DNN module of OpenCV 5, in its own engine."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np
import onnx

NOT_IMPLEMENTED = re.compile(
    r"-213:The function/feature is not implemented"
    r"|Unsupported operation|Unsupported data type|data type = \w+ is not supported"
    r"|unsupported output type|input == CV_32F \|\| "
    r"|(dims_ <=|shape_size <) \(size_t\)MAX_DIMS|ndims <= PAD_MAX_DIMS"  # limits on the rank
)
# An error may quote another, so the last one is the cause.
ERROR = re.compile(r".*[/\\](?P<place>[\w.]+:\d+): error: \(-\d+:(?P<kind>[^)]*)\) (?P<cause>.*)")
DTYPES = (
    *("float16", "float32", "float64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)
# It takes any opset, but lacks what opset 29 added to the indexing operators.
MAX_OPSET = 28


class OpenCv:
    def __init__(self) -> None:
        if not hasattr(cv2.dnn, "ENGINE_OPENCV"):
            raise ValueError(f"it needs OpenCV 5.1 or newer, and found {cv2.__version__}")
        self.version = cv2.__version__
        self.device = "CPU"
        self.limits = {"dtypes": DTYPES, "max_opset": MAX_OPSET}

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self.prepare(model)(feeds)

    def prepare(self, model: onnx.ModelProto) -> Callable[[dict[str, np.ndarray]], list]:
        ends = [*model.graph.input, *model.graph.output]
        if any(value.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16 for value in ends):
            raise NotImplementedError("its Python binding turns bfloat16 into float32")
        serialized = np.frombuffer(model.SerializeToString(), np.uint8)
        with _sorted_errors():
            # Left to choose, it may hand the model to onnxruntime.
            net = cv2.dnn.readNetFromONNX(serialized, cv2.dnn.ENGINE_OPENCV)
            if net.empty():  # only this call says why
                net.setInput(np.zeros(1))
        names = [value.name for value in model.graph.output]

        def run(feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
            with _sorted_errors():
                for name, array in feeds.items():
                    net.setInput(array, name)
                return list(net.forward(names))

        return run


@contextmanager
def _sorted_errors() -> Iterator[None]:
    try:
        yield
    except cv2.error as error:
        message = " ".join(str(error).replace("\n>", " ").split())
        kind = NotImplementedError if NOT_IMPLEMENTED.search(message) else RuntimeError
        raise kind(_cause_first(message)) from error


def _cause_first(message: str) -> str:
    if not (error := ERROR.match(re.sub(r" in function '[^']*'", "", message))):
        return message
    kind = "" if error["kind"] == "Unspecified error" else f"{error['kind']}: "
    return f"{kind}{error['cause']}, at {error['place']}"
