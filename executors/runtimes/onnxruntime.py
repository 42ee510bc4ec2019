"""Run a model on one execution provider of onnxruntime, and on no other."""

import ctypes
import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, Optional

import numpy as np
import onnx
import onnx.parser

from .onnxruntime_errors import sorted_errors

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime as ort

CPU = "CPUExecutionProvider"
# Starting a thread pool takes longer than all else in a case with fewer elements than this.
THREADED_FROM = 512
BFLOAT16 = onnx.TensorProto.BFLOAT16
PROBE = '<ir_version: 7, opset_import: ["": 13]> probe (float[1] x) => (float[1] y) { y = Neg(x) }'
# The rewrite rules and graph transformers that match indexing, or the glue around it.
OPTIMIZERS = (
    *("EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "ExpandElimination"),
    *("CastElimination", "PreShapeNodeElimination", "NoopElimination", "DivMulFusion"),
    *("NotWhereFusion", "ConstantSharing", "CommonSubexpressionElimination", "ConstantFolding"),
    *("ReshapeFusion", "SliceConcatToSpaceToDepthFusion", "TransposeOptimizer"),
    *("GatherSliceToSplitFusion", "GatherToSliceFusion"),
)
# This one runs again under a second name, and would then do what was left undone.
SECOND_NAMES = {"TransposeOptimizer": f"TransposeOptimizer_{CPU}"}
MEMORY_PATTERN, MEMORY_REUSE = "mem_pattern", "mem_reuse"


class OnnxRuntime:
    def __init__(self, provider: str = CPU) -> None:
        available = ort.get_available_providers()
        spellings = (provider.lower(), f"{provider}ExecutionProvider".lower())
        matches = [name for name in available if name.lower() in spellings]
        if not matches:
            raise ValueError(f"no provider {provider!r}; this build has {', '.join(available)}")
        self.version = ort.__version__
        self.device = self.provider = matches[0]
        self.start()

    def start(self) -> None:
        """A provider finds out that it has no device only when a session is made."""
        ort.disable_telemetry_events()
        probe = onnx.parser.parse_model(PROBE)
        # The CPU folds constants, so it would answer when every input is an initializer.
        self.always_off = [] if self.provider == CPU else ["ConstantFolding"]
        names = (*OPTIMIZERS, MEMORY_PATTERN, MEMORY_REUSE)
        self.passes = [name for name in names if name not in self.always_off]
        self.run(probe, {"x": np.ones(1, np.float32)})
        self.limits = {"max_opset": self.newest_opset(probe)}

    def newest_opset(self, probe: onnx.ModelProto) -> Optional[int]:
        """Its refusal of a later one names it."""
        probe.opset_import[0].version = 1000
        try:
            self.prepare(probe)
        except NotImplementedError as refusal:
            if named := re.search(r"is till opset (\d+)", str(refusal)):
                return int(named[1])
        return None

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[Any]:
        return self.prepare(model)(feeds)

    def prepare(
        self, model: onnx.ModelProto, without: Sequence[str] = ()
    ) -> Callable[[dict[str, np.ndarray]], list[Any]]:
        options = ort.SessionOptions()
        options.log_severity_level = 4  # errors arrive as exceptions
        if _is_small(model.graph):
            options.intra_op_num_threads = 1
        options.enable_mem_pattern = MEMORY_PATTERN not in without
        options.enable_mem_reuse = MEMORY_REUSE not in without
        off = [*self.always_off, *(name for name in without if name in OPTIMIZERS)]
        off += [second for name, second in SECOND_NAMES.items() if name in without]
        settings: dict[str, Any] = {"enable_fallback": False, "disabled_optimizers": off}
        if self.provider != CPU:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        with sorted_errors():
            providers = self.choose_provider(options)
            session = ort.InferenceSession(
                model.SerializeToString(), options, providers, **settings
            )

        ends = [*model.graph.input, *model.graph.output]
        has_bfloat16 = any(value.type.tensor_type.elem_type == BFLOAT16 for value in ends)

        def run(feeds: dict[str, np.ndarray]) -> list[Any]:
            with sorted_errors():
                if has_bfloat16:
                    return _run_bfloat16(session, feeds)
                return list(session.run(None, feeds))

        return run

    def choose_provider(self, options: ort.SessionOptions) -> Optional[list[str]]:
        return [self.provider]


class OnnxRuntimeWebGpu(OnnxRuntime):
    def __init__(self) -> None:
        os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
        import onnxruntime_ep_webgpu as plug_in

        self.provider = plug_in.get_ep_name()
        self.devices = self.find_devices()
        if not self.devices:  # registering twice in one process is an error
            ort.register_execution_provider_library(self.provider, plug_in.get_library_path())
            self.devices = self.find_devices()
        try:
            self.start()
        except Exception as error:
            raise RuntimeError(
                "its WebGPU provider has no adapter that works. Without a GPU, set "
                "VK_DRIVER_FILES and VK_ICD_FILENAMES to Chromium's vk_swiftshader_icd.json.\n"
                f"{error}"
            ) from error
        hardware = self.devices[0].device
        self.version = f"{ort.__version__} (plug-in {self.devices[0].ep_metadata['version']})"
        self.device = f"WebGPU on {hardware.vendor} {hardware.type.name}"

    def find_devices(self) -> list[Any]:
        return [device for device in ort.get_ep_devices() if device.ep_name == self.provider]

    def choose_provider(self, options: ort.SessionOptions) -> Optional[list[str]]:
        options.add_provider_for_devices(self.devices[:1], {})
        return None


def _is_small(graph: onnx.GraphProto) -> bool:
    """Whether the graph's tensors are small, whatever it is fed."""
    elements = sum(math.prod(tensor.dims) for tensor in graph.initializer)
    for value in graph.input:
        dims = value.type.tensor_type.shape.dim
        if not all(dim.HasField("dim_value") for dim in dims):
            return False
        elements += math.prod(dim.dim_value for dim in dims)
    for value in graph.output:
        elements += math.prod(dim.dim_value for dim in value.type.tensor_type.shape.dim)
    return elements < THREADED_FROM


def _run_bfloat16(session: ort.InferenceSession, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
    """`session.run` converts only NumPy's own types, so these cross as bits."""
    try:
        from ml_dtypes import bfloat16
    except ImportError:  # an old onnx does not bring it along
        raise NotImplementedError("bfloat16 needs ml_dtypes in the executor's Python") from None
    values = {}
    for name, array in feeds.items():
        if array.dtype == bfloat16:
            values[name] = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array, BFLOAT16)
        elif array.dtype.hasobject:
            raise NotImplementedError("its Python binding takes no strings beside bfloat16")
        else:
            values[name] = ort.OrtValue.ortvalue_from_numpy(array)
    arrays = []
    for output in session.run_with_ort_values(None, values):
        if output.element_type() == BFLOAT16:
            array = np.empty(output.shape(), bfloat16)
            if array.size:
                ctypes.memmove(array.ctypes.data, output.data_ptr(), array.nbytes)
        else:
            array = output.numpy().copy()  # or it would be a view of memory that `output` frees
        arrays.append(array)
    return arrays
