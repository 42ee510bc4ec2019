// Version 2 of the cmd: protocol for Node, with no dependencies. Copy it beside your executor.

export class Unsupported extends Error {}  // declines a case; any other error refuses it
export class Broken extends Error {}  // fails a case as a crash, and has the program restarted

// float16 and bfloat16 are their bits.
const ARRAYS = {
  bool: Uint8Array, int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  int32: Int32Array, uint32: Uint32Array, int64: BigInt64Array, uint64: BigUint64Array,
  float16: Uint16Array, bfloat16: Uint16Array, float32: Float32Array, float64: Float64Array,
  complex64: Float32Array, complex128: Float64Array,  // real and imaginary parts in turn
};

/**
 * Answer requests until stdin closes. `start(options)` gives the executor:
 *
 *   {name, version, device, limits, prepare(model) => {run(feeds) => outputs, close()}}
 *
 * `model` is a serialized ModelProto, `feeds` a Map from names to tensors and `outputs` a list of
 * tensors. A tensor is `{dtype, shape, data}`, whose data is a typed array or a list of strings.
 * Every function may be async. Only `prepare` and `run` are required.
 */
export async function serve(start) {
  globalThis.console = new console.Console(process.stderr);  // stdout is for replies
  let executor;
  const handlers = {
    async hello(_version, ...pairs) {
      const options = pairs.map((pair) => text(pair).split(/=(.*)/s, 2));
      executor = await start(Object.fromEntries(options));
      const {name = "", version = "", device = "", limits = {}} = executor;
      return ["ok", name, version, device, JSON.stringify({protocol: 2, limits})];
    },
    run: (...parts) => run(executor, ...parts),
    source: () => ["unsupported", "it has no variants"],
  };
  for await (const [verb, ...parts] of messages(process.stdin)) {
    try {
      send(await handlers[text(verb)](...parts));
    } catch (error) {
      send([statusOf(error), String(error?.message ?? error)]);
    }
  }
  process.exit();  // a runtime's threads would keep it alive
}

function statusOf(error) {
  if (error instanceof Unsupported) return "unsupported";
  return error instanceof Broken ? "crash" : "error";
}

async function run(executor, head, model, ...parts) {
  const session = await executor.prepare(model), types = [], results = [];
  try {
    for (const tensors of JSON.parse(text(head)).feeds) {
      const feeds = new Map(tensors.map(({name, dtype, shape}) => (
        [name, {dtype, shape, data: decode(dtype, parts.shift())}])));
      for (const {dtype, shape, data} of await session.run(feeds)) {
        types.push({dtype, shape});
        results.push(encode(dtype, data));
      }
    }
  } finally {
    await session.close?.();
  }
  return ["ok", JSON.stringify(types), ...results];
}

const text = (bytes) => new TextDecoder().decode(bytes);

function decode(dtype, bytes) {
  return dtype === "string" ? JSON.parse(text(bytes)) : new ARRAYS[dtype](bytes.buffer);
}

function encode(dtype, data) {
  if (dtype === "string") return JSON.stringify(data);
  return Buffer.copyBytesFrom(data);  // before the session can reuse or free them
}

async function* messages(stream) {
  const chunks = stream[Symbol.asyncIterator]();
  let chunk = Buffer.alloc(0);

  async function read(size) {
    const bytes = Buffer.alloc(size);  // has an ArrayBuffer to itself, for typed arrays to view
    for (let filled = 0; filled < size;) {
      if (!chunk.length) chunk = (await chunks.next()).value;
      if (!chunk) return null;
      const copied = chunk.copy(bytes, filled);
      chunk = chunk.subarray(copied);
      filled += copied;
    }
    return bytes;
  }

  for (let header; (header = await read(8));) {
    const parts = [];
    while (parts.length < header.readUInt32LE(4)) {
      parts.push(await read(Number((await read(8)).readBigUInt64LE())));
    }
    yield parts;
  }
}

function send(parts) {
  const header = Buffer.from("OPCF....");
  header.writeUInt32LE(parts.length, 4);
  process.stdout.write(header);
  for (const part of parts) {
    const size = Buffer.alloc(8);
    size.writeBigUInt64LE(BigInt(Buffer.byteLength(part)));
    process.stdout.write(size);
    process.stdout.write(part);
  }
}
