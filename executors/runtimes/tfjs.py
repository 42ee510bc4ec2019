"""Run ScatterND on the WebGL scatter shaders of TensorFlow.js, in headless Chromium.

Needs `chromium` on PATH, `pip install playwright` and
`npm install @tensorflow/tfjs-core @tensorflow/tfjs-backend-webgl`.
"""

import base64
import math
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from playwright.sync_api import Error, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
SCRIPTS = {
    "@tensorflow/tfjs-core": "dist/tf-core.min.js",
    "@tensorflow/tfjs-backend-webgl": "dist/tf-backend-webgl.min.js",
}
DTYPES = ("float32", "int32", "bool")
MAX_DEPTH = 6  # "GPU for rank 7 is not yet supported"

START = """async () => {
  tf.env().set("WEBGL_CPU_FORWARD", false);  // or small tensors never reach a shader
  if (!await tf.setBackend("webgl")) throw new Error("this Chromium has no WebGL");
  const gl = tf.backend().gpgpu.gl;
  const info = gl.getExtension("WEBGL_debug_renderer_info");
  return [tf.version_core, gl.getParameter(info.UNMASKED_RENDERER_WEBGL)];
}"""

CALL = """([name, args]) => tf.tidy(() => {
  const arrays = {float32: Float32Array, int32: Int32Array, bool: Uint8Array};
  const decode = ({base64, shape, dtype}) => {
    const text = atob(base64), bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return tf.tensor(new arrays[dtype](bytes.buffer), shape, dtype);
  };
  const result = tf[name](...args.map(arg => arg.dtype ? decode(arg) : arg));
  const bytes = new Uint8Array(arrays[result.dtype].from(result.dataSync() ?? []).buffer);
  let text = "";
  for (let i = 0; i < bytes.length; i += 8192)
    text += String.fromCharCode(...bytes.subarray(i, i + 8192));
  return {base64: btoa(text), shape: result.shape, dtype: result.dtype};
})"""


class TensorFlowJs:
    def __init__(self, node_modules: str = "", max_steps: str = str(2**22)) -> None:
        self.max_steps = int(max_steps)
        scripts = _find_scripts(node_modules)
        program = next(filter(None, map(shutil.which, BROWSERS)), None)
        if program is None:
            raise FileNotFoundError("no chromium on PATH. On Debian: `apt-get install chromium`")
        self.playwright = sync_playwright().start()
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        self.browser = self.playwright.chromium.launch(executable_path=program, args=flags)
        self.page = self.browser.new_page(offline=True)
        for script in scripts:
            self.page.add_script_tag(path=script)
        self.version, self.device = self.page.evaluate(START)

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        node = model.graph.node[0]
        if node.op_type != "ScatterND":
            raise NotImplementedError(
                f"only ScatterND is mapped to TensorFlow.js, not {node.op_type}"
            )
        onnx.checker.check_model(model)  # TensorFlow.js never sees the node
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

    def call(self, name: str, *args: Any) -> np.ndarray:
        try:
            result = self.page.evaluate(CALL, [name, [_encode(arg) for arg in args]])
        except Error as error:
            self.check_alive()
            message = error.message.removeprefix("Page.evaluate: ")
            raise RuntimeError(message.partition("\n")[0]) from None
        self.check_alive()
        flat = np.frombuffer(base64.b64decode(result["base64"]), result["dtype"])
        return flat.reshape(result["shape"])

    def check_alive(self) -> None:
        try:
            lost = self.page.evaluate("tf.backend().gpgpu.gl.isContextLost()")
        except Error as error:
            raise ConnectionError(f"the browser is gone: {error.message}") from None
        if lost:
            raise ConnectionError("the WebGL context was lost")

    def close(self) -> None:
        self.browser.close()
        self.playwright.stop()


def _from_the_front(indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """TensorFlow.js documents that it ignores an index out of bounds, negative ones too."""
    if indices.ndim == 0 or indices.shape[-1] > len(shape):
        return indices  # no tuples of this shape: TensorFlow.js's to refuse
    extents = np.array(shape[: indices.shape[-1]])
    if np.any((indices < -extents) | (indices >= extents)):
        raise NotImplementedError("it ignores an index out of bounds, as it documents")
    return np.where(indices < 0, indices + extents, indices)


def _encode(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return list(value)
    text = base64.b64encode(value.tobytes()).decode()
    return {"base64": text, "shape": list(value.shape), "dtype": value.dtype.name}


def _find_scripts(node_modules: str) -> list[Path]:
    """Look where Node would: upward from here, then on NODE_PATH."""
    folders = [folder / "node_modules" for folder in (Path.cwd(), *Path.cwd().parents)]
    folders += map(Path, os.environ.get("NODE_PATH", "").split(os.pathsep))
    for folder in [Path(node_modules)] if node_modules else folders:
        scripts = [folder / package / script for package, script in SCRIPTS.items()]
        if all(script.is_file() for script in scripts):
            return scripts
    raise FileNotFoundError(
        f"TensorFlow.js is not in {node_modules or 'a node_modules folder here'}. "
        f"Run `npm install {' '.join(SCRIPTS)}`, or pass the option node_modules=DIR."
    )
