// Move bytes and dispatch. What to run, and what the bytes mean, is decided in Python.

const MAX_PIPELINES = 2048;
const STORAGE = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC;
const DOWNLOAD = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
const pipelines = new Map();  // by code, least recently used first
const inputs = new Map(), temporary = [];
let device, settings;

async function start(given) {
  settings = given;
  const adapter = await navigator.gpu?.requestAdapter({powerPreference: "high-performance"});
  if (!adapter) throw new Error("this Chromium has no WebGPU adapter");
  const requiredLimits = {};
  if (!settings.defaultLimits) {
    for (const name in adapter.limits) requiredLimits[name] = adapter.limits[name];
  }
  const requiredFeatures = settings.features.filter((name) => adapter.features.has(name));
  device = await adapter.requestDevice({requiredFeatures, requiredLimits});
  device.lost.then(({message}) => breakDown(`the WebGPU device was lost: ${message}`));
  const {fullVersionList} = await navigator.userAgentData.getHighEntropyValues(["fullVersionList"]);
  return {
    version: fullVersionList.find(({brand}) => brand === "Chromium").version,
    name: `${adapter.info.vendor} ${adapter.info.architecture}`,
    software: adapter.info.isFallbackAdapter ?? false,
    features: requiredFeatures,
    maxBytes: Math.min(device.limits.maxStorageBufferBindingSize, device.limits.maxBufferSize),
    maxInvocations: device.limits.maxComputeInvocationsPerWorkgroup,
  };
}

// Gives `outputs`, the bytes of each of `reads`, or a compiler's `message` on the dispatch `faulty`.
async function run(work) {
  device.pushErrorScope("out-of-memory");
  device.pushErrorScope("validation");
  const [outcome] = await Promise.allSettled([submit(work)]);
  const errors = await Promise.all([device.popErrorScope(), device.popErrorScope()]);
  temporary.splice(0).forEach((buffer) => buffer.destroy());
  if (outcome.value?.message) return outcome.value;
  const error = errors.find(Boolean) ?? outcome.reason;
  if (error) throw error;
  return outcome.value;
}

async function submit({uploads, fresh, uniforms, dispatches, reads}) {
  if (uploads) {  // or else the inputs are those of the last run
    inputs.forEach((buffer) => buffer.destroy());
    inputs.clear();
    for (const [name, size, bytes] of uploads) inputs.set(name, filled(size, STORAGE, bytes));
  }
  const buffers = new Map(inputs);
  for (const [name, size, byte] of fresh) buffers.set(name, borrow(filled(size, STORAGE, [], byte)));
  const size = settings.uniformBytes;
  const params = borrow(filled(uniforms.length + size, GPUBufferUsage.UNIFORM, uniforms));

  const encoder = device.createCommandEncoder(), pass = encoder.beginComputePass();
  for (const [number, [code, writable, tensors, grid, offset]] of dispatches.entries()) {
    const {pipeline, layout, message} = await compiled(code, writable);
    if (message) return {faulty: number, message};
    const resources = tensors.map((name) => ({buffer: buffers.get(name)}));
    resources.push({buffer: params, offset, size});
    const entries = resources.map((resource, binding) => ({binding, resource}));
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({layout, entries}));
    pass.dispatchWorkgroups(...grid);
  }
  pass.end();

  const downloads = reads.map(([name, size]) => {
    const download = borrow(device.createBuffer({size, usage: DOWNLOAD}));
    encoder.copyBufferToBuffer(buffers.get(name), 0, download, 0, size);
    return download;
  });
  device.queue.submit([encoder.finish()]);
  await Promise.all(downloads.map((download) => download.mapAsync(GPUMapMode.READ)));
  return {outputs: downloads.map((download) => new Uint8Array(download.getMappedRange()).slice())};
}

function borrow(buffer) {
  temporary.push(buffer);
  return buffer;
}

function filled(size, usage, bytes, padding = settings.junk) {
  const buffer = device.createBuffer({size, usage, mappedAtCreation: true});
  new Uint8Array(buffer.getMappedRange()).fill(padding, bytes.length).set(bytes);
  buffer.unmap();
  return buffer;
}

async function compiled(code, writable) {
  const result = pipelines.get(code) ?? await compile(code, writable);
  pipelines.delete(code);
  pipelines.set(code, result);
  if (pipelines.size > MAX_PIPELINES) pipelines.delete(pipelines.keys().next().value);
  return result;
}

async function compile(code, writable) {
  const types = [...writable.map((writes) => writes ? "storage" : "read-only-storage"), "uniform"];
  const layout = device.createBindGroupLayout({entries: types.map(
    (type, binding) => ({binding, visibility: GPUShaderStage.COMPUTE, buffer: {type}}))});
  const module = device.createShaderModule({code});
  try {
    const pipeline = await device.createComputePipelineAsync({
      layout: device.createPipelineLayout({bindGroupLayouts: [layout]}),
      compute: {module, entryPoint: "main"},
    });
    return {pipeline, layout};
  } catch (refusal) {
    const error = (await module.getCompilationInfo()).messages.find(({type}) => type === "error");
    const {message} = error ?? refusal;
    return {message: error?.lineNum ? `wgsl:${error.lineNum}:${error.linePos}: ${message}` : message};
  }
}
