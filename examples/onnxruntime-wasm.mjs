// onnxruntime-web's WebAssembly build under Node, as a cmd: program:
//   opconform run --executor "cmd:node examples/onnxruntime-wasm.mjs" --op Gather

import * as ort from "onnxruntime-web";
import {Broken, Unsupported, serve} from "./cmd-client.mjs";

const LACKING = /ERROR_CODE: 9,|unsupported (tensor|data) type|is not supported|IR version|till opset/i;

function explain(error) {
  if (error instanceof WebAssembly.RuntimeError) throw new Broken(error.message);
  throw LACKING.test(error.message) ? new Unsupported(error.message) : error;
}

async function run(session, feeds) {
  const inputs = [...feeds].map(([name, x]) => [name, new ort.Tensor(x.dtype, x.data, x.shape)]);
  const outputs = await session.run(Object.fromEntries(inputs));
  const ordered = session.outputNames.map((name) => outputs[name]);
  return ordered.map(({type, dims, data}) => ({dtype: type, shape: dims, data}));
}

await serve(() => ({
  name: "onnxruntime-web under Node",
  version: ort.env.versions.web,
  device: "CPU",
  async prepare(model) {
    const session = await ort.InferenceSession.create(model).catch(explain);
    return {run: (feeds) => run(session, feeds).catch(explain), close: () => session.release()};
  },
}));
