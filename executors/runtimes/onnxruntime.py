"""Run a model on one execution provider of onnxruntime."""

import ctypes
import os
import re
from typing import Any

import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime as ort

NOT_IMPLEMENTED = re.compile(
    r"NOT_IMPLEMENTED"
    r"|official support for domain ai.onnx is till opset"
    r"|Unsupported model IR version"
    r"|fallback to CPU EP has been explicitly disabled"
)


class OnnxRuntime:
    def __init__(self, provider: str = "CPUExecutionProvider") -> None:
        available = ort.get_available_providers()
        matches = [name for name in available if provider.lower() in _spellings(name)]
        if not matches:
            raise ValueError(f"no provider {provider!r}; this build has {', '.join(available)}")
        ort.disable_telemetry_events()
        self.version = ort.__version__
        self.device = self.provider = matches[0]

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[Any]:
        options = ort.SessionOptions()
        options.log_severity_level = 4  # errors arrive as exceptions
        if self.provider != "CPUExecutionProvider":
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        try:
            return self.open(model.SerializeToString(), options).run(None, feeds)
        except Exception as error:
            if NOT_IMPLEMENTED.search(str(error)):
                raise NotImplementedError(str(error)) from error
            raise

    def open(self, model: bytes, options: ort.SessionOptions) -> ort.InferenceSession:
        return ort.InferenceSession(model, options, [self.provider], enable_fallback=False)


def _spellings(provider: str) -> tuple[str, str]:
    return provider.lower(), provider.removesuffix("ExecutionProvider").lower()
