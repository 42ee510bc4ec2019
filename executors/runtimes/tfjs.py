"""Run ScatterND on the WebGL scatter shaders of TensorFlow.js, in headless Chromium.

Needs `npm install @tensorflow/tfjs-core @tensorflow/tfjs-backend-webgl`.
"""

import math

import numpy as np
import onnx

from .chromium import Chromium, find_packages

SCRIPTS = {
    "@tensorflow/tfjs-core": "tf-core.min.js",
    "@tensorflow/tfjs-backend-webgl": "tf-backend-webgl.min.js",
}
DTYPES = ("float32", "int32", "bool")
MAX_DEPTH = 6  # "GPU for rank 7 is not yet supported"

TFJS = """
async function start(scripts) {
  importScripts(...scripts);
  tf.env().set("WEBGL_CPU_FORWARD", false);  // or small tensors never reach a shader
  if (!await tf.setBackend("webgl")) throw new Error("this Chromium has no WebGL");
  const gl = tf.backend().gpgpu.gl;
  const info = gl.getExtension("WEBGL_debug_renderer_info");
  return [tf.version_core, gl.getParameter(info.UNMASKED_RENDERER_WEBGL)];
}

function operate(name, ...args) {
  const tensor = (arg) => arg.dtype ? tf.tensor(arg.data, arg.shape, arg.dtype) : arg;
  try {
    return tf.tidy(() => {
      const result = tf[name](...args.map(tensor)), {dtype, shape} = result;
      return {dtype, shape, data: ARRAYS[dtype].from(result.dataSync() ?? [])};
    });
  } finally {
    if (tf.backend().gpgpu.gl.isContextLost()) breakDown("the WebGL context was lost");
  }
}
"""


class TensorFlowJs:
    def __init__(
        self, node_modules: str = "", max_steps: str = str(2**22), chromium: str = ""
    ) -> None:
        self.max_steps = int(max_steps)
        folder = find_packages(list(SCRIPTS), node_modules)
        files = [folder / package / "dist" / script for package, script in SCRIPTS.items()]
        self.browser = Chromium(TFJS, files, chromium)
        self.version, self.device = self.browser.start(list(SCRIPTS.values()))
        self.limits = {"ops": ["ScatterND"], "dtypes": DTYPES}
        self.graphs = False

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        if len(model.graph.node) != 1:
            raise NotImplementedError("only single nodes are mapped to TensorFlow.js")
        node = model.graph.node[0]
        if node.op_type != "ScatterND":
            raise NotImplementedError(
                f"only ScatterND is mapped to TensorFlow.js, not {node.op_type}"
            )
        # TensorFlow.js never sees the node, nor the types that are converted for it.
        onnx.checker.check_model(model, full_check=True)
        values = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer} | feeds
        data, indices, updates = (values[name] for name in node.input)
        reduction = next((attribute.s.decode() for attribute in node.attribute), "none")
        if indices.ndim == 1:  # one tuple in ONNX, but a list of single indices there
            indices, updates = indices[np.newaxis], updates[np.newaxis]
        self.decline_inexpressible(data, indices, updates, reduction)
        indices = _from_the_front(indices, data.shape).astype(np.int32)
        if reduction == "none":
            return [self.call("tensorScatterUpdate", data, indices, updates)]
        # scatterND sums onto zeros. `data` is added here, and only where the shader wrote, so that
        # whatever is wrong with the result comes from that shader.
        sums = self.call("scatterND", indices, updates, data.shape)
        written = self.call("scatterND", indices, np.ones_like(updates), data.shape) != 0
        with np.errstate(all="ignore"):
            return [np.where(written, data + sums.astype(data.dtype), data)]

    def decline_inexpressible(
        self, data: np.ndarray, indices: np.ndarray, updates: np.ndarray, reduction: str
    ) -> None:
        for array in (data, updates):
            if array.dtype.name not in DTYPES:
                raise NotImplementedError(f"its scatter shaders take only {', '.join(DTYPES)}")
        if reduction != "none" and (reduction != "add" or data.dtype == bool):
            raise NotImplementedError("its scatters only overwrite, or add numbers")
        if indices.ndim and not 1 <= indices.shape[-1] <= MAX_DEPTH:
            raise NotImplementedError(f"its index tuples have 1 to {MAX_DEPTH} coordinates")
        if indices.dtype.kind != "i" or np.any(indices != indices.astype(np.int32)):
            raise NotImplementedError("its indices are int32")
        if data.size * max(1, math.prod(indices.shape[:-1])) > self.max_steps:
            raise NotImplementedError("its shader takes elements x tuples steps: over max_steps")

    def call(self, name: str, *args: np.ndarray | tuple[int, ...]) -> np.ndarray:
        return self.browser.call("operate", name, *args)

    def close(self) -> None:
        self.browser.close()


def _from_the_front(indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """TensorFlow.js documents that it ignores an index out of bounds, negative ones too."""
    if indices.ndim == 0 or indices.shape[-1] > len(shape):
        return indices  # no tuples of this shape: TensorFlow.js's to refuse
    extents = np.array(shape[: indices.shape[-1]])
    if np.any((indices < -extents) | (indices >= extents)):
        raise NotImplementedError("it ignores an index out of bounds, as it documents")
    return np.where(indices < 0, indices + extents, indices)
