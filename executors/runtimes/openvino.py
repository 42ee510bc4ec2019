"""Run a model on one device of OpenVINO."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import onnx

# Importing OpenVINO imports its model converter where it can, and that sends telemetry.
sys.modules.setdefault("openvino.tools.ovc", None)  # pyright: ignore[reportArgumentType]
import openvino as ov  # noqa: E402

NOT_IMPLEMENTED = re.compile(
    r"No conversion rule found"
    r"|Unsupported value of attribute: `reduction`.*got: mean"
    r"|Loading input model\s+Unsupported type"
    r"|does not support string|input precision: string|unsupported src_prc: string"
    r"|Unsupported padding mode: \[wrap\]|doesn't support \w+ operation with dynamic rank"
    r"|Normalized axis of \w+ is unknown|rank must be static"
    r"|element_type.hpp:\d+:\s+Unknown type"
)
# What its messages open with, which would push the cause out of a one-line summary.
PREAMBLE = re.compile(
    r"Exception from \S+\s+|Check 'false' failed at \S+\s+"
    r"|While validating ONNX node '[^']*':\s+"
    r"|FrontEnd API failed with OpConversionFailure:.*?with a message:\s+|\s+Summary:.*",
    re.DOTALL,
)
BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
# Left alone, it computes float32 in a narrower type where the processor has one.
CONFIG = {"INFERENCE_PRECISION_HINT": "f32"}


class OpenVino:
    def __init__(self, device: str = "CPU") -> None:
        self.core = ov.Core()
        if device not in self.core.available_devices:
            found = ", ".join(self.core.available_devices)
            raise ValueError(f"no device {device!r}; OpenVINO has {found}")
        self.target = device
        self.version = ov.__version__.partition("-")[0]
        self.device = str(self.core.get_property(device, "FULL_DEVICE_NAME")).strip()

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self.prepare(model)(feeds)

    def prepare(self, model: onnx.ModelProto) -> Callable[[dict[str, np.ndarray]], list]:
        with _sorted_errors():
            graph = self.core.read_model(model.SerializeToString())
            request = self.core.compile_model(graph, self.target, CONFIG).create_infer_request()

        def run(feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
            names = [value.name for value in model.graph.input if value.name in feeds]
            with _sorted_errors():
                for position, name in enumerate(names):
                    request.set_input_tensor(position, _to_tensor(feeds[name]))
                request.infer()
            return [_to_array(tensor) for tensor in request.output_tensors]

        return run


@contextmanager
def _sorted_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        kind = NotImplementedError if NOT_IMPLEMENTED.search(str(error)) else RuntimeError
        raise kind(PREAMBLE.sub("", str(error)).strip()) from error


def _to_tensor(array: np.ndarray) -> ov.Tensor:
    if array.dtype == BFLOAT16:
        return ov.Tensor(array.view(np.uint16), ov.Shape(array.shape), ov.Type.bf16)
    return ov.Tensor(array.astype(str) if array.dtype == object else array)


def _to_array(tensor: ov.Tensor) -> np.ndarray:
    if tensor.element_type == ov.Type.string:
        return tensor.str_data.astype(object)
    if tensor.element_type == ov.Type.bf16:  # the binding labels these bits float16
        return tensor.data.view(BFLOAT16).copy()
    return tensor.data.copy()
