"""Run a model on one provider of onnxruntime-web, and on no other, in headless Chromium.

Needs `npm install onnxruntime-web`.
"""

import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx

from .chromium import Chromium, find_packages
from .onnxruntime_errors import sorted_errors


class Build(NamedTuple):
    provider: str
    script: str
    binary: str


BUILDS = {
    "wasm": Build("wasm", "ort.wasm.min.mjs", "ort-wasm-simd-threaded"),
    "jsep": Build("webgpu", "ort.min.mjs", "ort-wasm-simd-threaded.jsep"),
    "webgpu": Build("webgpu", "ort.webgpu.min.mjs", "ort-wasm-simd-threaded.asyncify"),
}
# The types of `ort.Tensor`.
DTYPES = (
    *("float16", "float32", "float64", "bool", "string"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)

ORT = """
let ort, options, prepared = 0;
const sessions = new Map();

async function start(script, provider, probe) {
  ort = await import(`./${script}`);
  ort.env.logLevel = "fatal";  // errors arrive as exceptions
  options = {executionProviders: [provider], logSeverityLevel: 4};
  if (provider === "webgpu") {
    options.extra = {
      session: {disable_cpu_ep_fallback: "1"},
      // The CPU folds constants, so it would answer when every input is an initializer.
      optimization: {disable_specified_optimizers: "ConstantFolding"},
    };
  }
  await prepare(probe, []);  // and kept: the native provider destroys its device with the last one
  if (provider === "wasm") return [ort.env.versions.web, "the CPU"];
  const device = await ort.env.webgpu.device;
  device.lost.then(({message}) => breakDown(`the WebGPU device was lost: ${message}`));
  return [ort.env.versions.web, `${device.adapterInfo.vendor} ${device.adapterInfo.architecture}`];
}

async function prepare(model, dropped) {
  for (const number of dropped) {
    await sessions.get(number).release();
    sessions.delete(number);
  }
  sessions.set(++prepared, await ort.InferenceSession.create(model, options));
  return prepared;
}

async function run(number, feeds) {
  const session = sessions.get(number);
  const inputs = feeds.map(([name, x]) => [name, new ort.Tensor(x.dtype, x.data, x.shape)]);
  const outputs = await session.run(Object.fromEntries(inputs), {logSeverityLevel: 4});
  return session.outputNames.map((name) => {
    const {type, dims, data} = outputs[name];
    return {dtype: type, shape: dims, data};
  });
}
"""


class OnnxRuntimeWeb:
    def __init__(self, provider: str = "wasm", node_modules: str = "", chromium: str = "") -> None:
        if provider not in BUILDS:
            raise ValueError(f"no provider {provider!r}; choose from {', '.join(BUILDS)}")
        build = BUILDS[provider]
        folder = find_packages(["onnxruntime-web"], node_modules) / "onnxruntime-web/dist"
        names = [build.script, f"{build.binary}.mjs", f"{build.binary}.wasm"]
        self.browser = Chromium(ORT, [folder / name for name in names], chromium)
        probe = _empty_model(13).SerializeToString()
        self.version, device = self.browser.start(build.script, build.provider, probe)
        self.device = f"{device}, by provider {provider}"
        self.dropped: list[int] = []  # sessions for the page to release
        opsets = range(onnx.defs.onnx_opset_version(), 0, -1)
        self.limits = {"dtypes": DTYPES, "max_opset": next(filter(self.loads, opsets))}

    def loads(self, opset: int) -> bool:
        try:
            self.prepare(_empty_model(opset))
        except NotImplementedError:
            return False
        return True

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self.prepare(model)(feeds)

    def prepare(self, model: onnx.ModelProto) -> Callable[[dict[str, np.ndarray]], list]:
        dropped = [self.dropped.pop() for _ in range(len(self.dropped))]
        with sorted_errors():
            number = self.browser.call("prepare", model.SerializeToString(), dropped)

        def run(feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
            with sorted_errors():
                return self.browser.call("run", number, list(feeds.items()))

        weakref.finalize(run, self.dropped.append, number)
        return run

    def close(self) -> None:
        self.browser.close()


def _empty_model(opset: int) -> onnx.ModelProto:
    """It has no node, so whether it loads depends on the opset alone."""
    x = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1])
    graph = onnx.helper.make_graph([], "probe", [x], [x])
    opsets = [onnx.helper.make_opsetid("", opset)]
    return onnx.helper.make_model_gen_version(graph, opset_imports=opsets)
