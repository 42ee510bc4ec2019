"""onnxruntime's WebGPU provider as a peer.

Its profiler reports no GPU times. So a graph of cache flushes runs many times on device tensors,
with and without the node, and the node's GPU time is the difference. The flushes keep the GPU
behind the host, which hides onnxruntime's own overhead.
"""

import functools
import os
import statistics
import time
from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opconform.kernels.bench import FLUSH_BYTES

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Without this the plug-in offers no device where it cannot list the PCI bus, as in a VM.
os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"

import onnxruntime as ort
import onnxruntime_ep_webgpu as plugin

FLUSHES = 4
ROUNDS = 5
# A round holds about this much GPU work, in at most this many runs.
ROUND_MS, MOST_RUNS = 40, 40


@functools.cache
def _device() -> ort.OrtEpDevice:
    ort.set_default_logger_severity(3)
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    return next(d for d in ort.get_ep_devices() if d.ep_name == plugin.get_ep_name())


def _session(model: onnx.ModelProto) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.add_provider_for_devices([_device()], {})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    # The optimiser would merge the flushes.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model.SerializeToString(), options)


def _allocate(shape: tuple[int, ...], dtype: np.dtype) -> ort.OrtValue:
    memory = _device().memory_info(ort.OrtDeviceMemoryType.DEFAULT)
    return ort.OrtValue.ortvalue_from_shape_and_type(list(shape), dtype.type, memory_info=memory)


def _upload(array: np.ndarray) -> ort.OrtValue:
    value = _allocate(array.shape, array.dtype)
    ort.copy_tensors([ort.OrtValue.ortvalue_from_numpy(array)], [value])
    return value


def _with_flushes(model: onnx.ModelProto) -> onnx.ModelProto:
    flushed = onnx.ModelProto()
    flushed.CopyFrom(model)
    graph, shape = flushed.graph, [FLUSH_BYTES // 16, 4]
    graph.input.append(helper.make_tensor_value_info("fill", onnx.TensorProto.FLOAT, [4]))
    graph.initializer.append(numpy_helper.from_array(np.array(shape), "flush_shape"))
    for name in (f"flush{n}" for n in range(FLUSHES)):
        graph.node.append(helper.make_node("Expand", ["fill", "flush_shape"], [name]))
        graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
    return flushed


def _timer(
    model: onnx.ModelProto, feeds: dict[str, np.ndarray], outputs: list[np.ndarray]
) -> Callable[[int], float]:
    """A function that gives the milliseconds a run of the model and the flushes, over n runs."""
    session = _session(_with_flushes(model))
    fill = np.zeros(4, np.float32)
    inputs = {name: _upload(array) for name, array in {**feeds, "fill": fill}.items()}
    results = [_allocate(output.shape, output.dtype) for output in outputs]
    results += [_allocate((FLUSH_BYTES // 16, 4), fill.dtype) for _ in range(FLUSHES)]
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_ortvalue_input(name, value)
    for output, value in zip(session.get_outputs(), results, strict=True):
        binding.bind_ortvalue_output(output.name, value)

    def milliseconds(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            session.run_with_iobinding(binding)
        # Reading anything back waits for the queue.
        ort.copy_tensors([inputs["fill"]], [ort.OrtValue.ortvalue_from_numpy(fill)])
        return (time.perf_counter() - start) * 1e3 / runs

    milliseconds(1)
    return milliseconds


def prepare(model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> Callable[[], list[np.ndarray]]:
    """The call from NumPy to NumPy. Raises where the provider lacks the operator."""
    session = _session(model)
    return lambda: [np.asarray(output) for output in session.run(None, feeds)]


def gpu_ms(
    model: onnx.ModelProto, feeds: dict[str, np.ndarray], outputs: list[np.ndarray]
) -> float:
    empty = helper.make_model(
        helper.make_graph([], "empty", [], []),
        opset_imports=model.opset_import,
        ir_version=model.ir_version,
    )
    with_node, without = _timer(model, feeds, outputs), _timer(empty, {}, [])
    runs = int(np.clip(ROUND_MS / with_node(2), 3, MOST_RUNS))
    return statistics.median(with_node(runs) - without(runs) for _ in range(ROUNDS))
