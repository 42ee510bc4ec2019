"""Call the functions of a script in headless Chromium.

Needs Chromium or Chrome on PATH, and `pip install websockets`.
"""

import json
import os
import queue
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from websockets.datastructures import Headers
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
FLAGS = (
    "--headless",
    "--log-level=3",
    "--no-first-run",
    "--password-store=basic",
    "--use-mock-keychain",
    "--disable-extensions",
    # The browser's own services get no further than the page does.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # A headless browser draws on SwiftShader, which these open to pages.
    "--enable-unsafe-webgpu",
    "--enable-unsafe-swiftshader",
    "--disable-gpu-watchdog",  # how long a case may take is the caller's to say
)
HEADERS = {
    "Cache-Control": "no-store",  # a profile serves one start, so a cache would only fill the disk
    "Content-Security-Policy": "default-src 'self' blob: 'unsafe-eval'",
    # WebAssembly has threads only in an isolated page.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}
CONTENT_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".wasm": "application/wasm",
}
EXIT_SECONDS = 2
# Removes the profile once the browser's last process has ended, though this one may end sooner.
SWEEPER = "import shutil, sys; sys.stdin.buffer.read(); shutil.rmtree(sys.argv[1], True)"

# The script runs in a worker, so that the page can close the browser once Python is gone, even
# while the script hangs.
PAGE = """
new WebSocket("lifeline").onclose = () => window.close();
new Worker("script.js").onerror = () => window.close();
"""

# A message is a line of JSON, then the bytes of each `{"$bytes": size}` in it, in order.
WORKER = """
const ARRAYS = {
  bool: Uint8Array, int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  int32: Int32Array, uint32: Uint32Array, int64: BigInt64Array, uint64: BigUint64Array,
  float16: Uint16Array, float32: Float32Array, float64: Float64Array,
};

function decode(buffer) {
  let end = new Uint8Array(buffer).indexOf(10) + 1;
  return JSON.parse(new TextDecoder().decode(buffer.slice(0, end)), (_, value) => {
    if (value?.$bytes !== undefined) return new Uint8Array(buffer.slice(end, end += value.$bytes));
    if (ARRAYS[value?.dtype]) value.data = new ARRAYS[value.dtype](value.data.buffer);
    return value;
  });
}

function encode(message) {
  const parts = [];
  const line = JSON.stringify(message, (_, value) => {
    if (!ArrayBuffer.isView(value)) return value;
    parts.push(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
    return {$bytes: value.byteLength};
  });
  parts.unshift(new TextEncoder().encode(line + String.fromCharCode(10)));
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  parts.reduce((start, part) => (whole.set(part, start), start + part.length), 0);
  return whole;
}

const log = [];
console.warn = console.error = (...words) => log.push(words.join(" "));

const socket = new WebSocket("calls");
socket.binaryType = "arraybuffer";
const reply = (message) => socket.send(encode({...message, log: log.splice(0)}));

// Answers the present call, or else the next one: a call that fails in this way may never return.
function breakDown(reason) {
  reply({broken: String(reason)});
  socket.close();
}
self.onerror = (message) => {
  breakDown(message);
  return true;  // handled, so the page stays open for the reply to leave
};

socket.onmessage = async ({data}) => {
  try {
    const [name, ...args] = decode(data);
    reply({result: await self[name](...args)});
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError) return breakDown(error);  // a trap or an abort
    reply({error: String(error?.message ?? error)});
  }
};
"""


class Chromium:
    """Runs `script`, which may load `files` by name and reach nothing else.

    Arguments and results are JSON, bytes, which are a Uint8Array there, and NumPy arrays, which
    are `{dtype, shape, data}`. The script calls `breakDown(reason)` when it cannot go on.
    `command` is the browser's program and further flags.
    """

    def __init__(self, script: str, files: Sequence[Path] = (), command: str = "") -> None:
        program, *flags = _command_line(command)
        self._folder = f"/{secrets.token_urlsafe()}/"  # other pages on this machine cannot guess it
        self._files = {path.name: path.read_bytes() for path in files} | {
            "page.html": b'<!doctype html><script src="page.js"></script>',
            "page.js": PAGE.encode(),
            "script.js": (WORKER + script).encode(),
        }
        self._callers: queue.Queue[ServerConnection] = queue.Queue()
        self._closing = threading.Event()
        with ExitStack() as stack:
            profile, sweeper = stack.enter_context(_profile())
            self.address = stack.enter_context(self._serving())
            self.process = subprocess.Popen(
                [program, *FLAGS, f"--user-data-dir={profile}", *flags, self.address],
                stdin=subprocess.DEVNULL,
                stdout=sweeper,
                # All that it writes goes into the profile. TMPDIR is relative, as it gets a socket,
                # whose path must be short.
                cwd=profile,
                env=os.environ | {"BREAKPAD_DUMP_LOCATION": profile, "TMPDIR": "."},
            )
            stack.callback(self._end_browser)
            self._socket = self._await_page()
            self.close = stack.pop_all().close

    def start(self, *args: Any) -> Any:
        """Call the script's `start`, and leave no browser behind if that fails."""
        with ExitStack() as stack:
            stack.callback(self.close)
            result = self.call("start", *args)
            stack.pop_all()
        return result

    def call(self, function: str, *args: Any) -> Any:
        """Raises RuntimeError if the function throws, and ConnectionError if the page is lost."""
        try:
            with suppress(ConnectionClosed):  # its last words may be waiting
                self._socket.send(_encode([function, *args]))
            reply = _decode(self._socket.recv(decode=False))
        except ConnectionClosed:
            raise ConnectionError("the browser or its page crashed") from None
        except KeyboardInterrupt:
            self.close()  # or the next call would get this one's reply
            raise
        for line in reply["log"]:
            if "is invalid due to a previous error" not in line:  # WebGPU's echoes of the first
                print(line, file=sys.stderr)
        if "broken" in reply:
            raise ConnectionError(reply["broken"])
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply.get("result")

    @contextmanager
    def _serving(self) -> Iterator[str]:
        with serve(
            self._hold,
            "127.0.0.1",
            0,
            process_request=self._respond,
            compression=None,
            max_size=None,
            ping_interval=None,
        ) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.socket.getsockname()[1]}{self._folder}page.html"

    def _respond(self, connection: ServerConnection, request: Request) -> Response | None:
        name = request.path.removeprefix(self._folder)
        if name in ("calls", "lifeline"):
            return None
        if name not in self._files:
            return connection.respond(404, "")
        kind = {"Content-Type": CONTENT_TYPES[Path(name).suffix], "Connection": "close"}
        return Response(200, "OK", Headers(HEADERS | kind), self._files[name])

    def _hold(self, connection: ServerConnection) -> None:
        if connection.request and connection.request.path.endswith("/calls"):
            self._callers.put(connection)
        self._closing.wait()

    def _await_page(self) -> ServerConnection:
        while self.process.poll() is None:
            with suppress(queue.Empty):
                return self._callers.get(timeout=0.1)
        raise OSError(f"the browser exited with status {self.process.returncode} at its start")

    def _end_browser(self) -> None:
        self._closing.set()
        try:
            self.process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def find_packages(names: Sequence[str], node_modules: str = "") -> Path:
    """The folder of these npm packages. By default look as Node would: upward, then NODE_PATH."""
    folders = [folder / "node_modules" for folder in (Path.cwd(), *Path.cwd().parents)]
    folders += map(Path, filter(None, os.environ.get("NODE_PATH", "").split(os.pathsep)))
    for folder in [Path(node_modules)] if node_modules else folders:
        if all((folder / name).is_dir() for name in names):
            return folder
    raise FileNotFoundError(
        f"its scripts are not in {node_modules or 'a node_modules folder here'}. "
        f"Run `npm install {' '.join(names)}`, or pass the option node_modules=DIR."
    )


@contextmanager
def _profile() -> Iterator[tuple[str, Any]]:
    """A folder, and a pipe. The folder lasts while any process holds the pipe."""
    # A supervisor kills the sweeper with the rest, and then empties this place itself.
    folder = tempfile.mkdtemp(prefix="chromium-", dir=os.environ.get("OPCONFORM_SCRATCH"))
    command = [sys.executable, "-ISc", SWEEPER, folder]
    sweeper = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        yield folder, sweeper.stdin
    finally:
        with suppress(subprocess.TimeoutExpired):
            sweeper.communicate(timeout=EXIT_SECONDS)


def _command_line(command: str) -> list[str]:
    words = shlex.split(command)
    names = [words.pop(0)] if words else BROWSERS
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        raise FileNotFoundError(
            f"no {names[0]} on PATH. Install Chromium (on Debian: `apt-get install chromium`), "
            "or pass the option chromium=PROGRAM."
        )
    if sys.platform == "linux" and os.geteuid() == 0:
        words.append("--no-sandbox")  # Chromium has no sandbox for root, and says so by exiting
    return [str(Path(program).absolute()), *words]


def _encode(message: Any) -> bytes:
    parts = []

    def describe(value: np.ndarray | bytes | memoryview) -> Any:
        if not isinstance(value, np.ndarray):
            parts.append(value)
            return {"$bytes": len(value)}
        if value.dtype.hasobject:
            return {"dtype": "string", "shape": value.shape, "data": value.ravel().tolist()}
        data = value.ravel().view(np.uint8).data
        return {"dtype": value.dtype.name, "shape": value.shape, "data": data}

    line = json.dumps(message, default=describe)
    return b"".join([line.encode(), b"\n", *parts])


def _decode(message: bytes) -> Any:
    end = message.index(b"\n") + 1

    def revive(value: dict[str, Any]) -> Any:
        nonlocal end
        if "$bytes" in value:
            start, end = end, end + value["$bytes"]
            return np.frombuffer(message, np.uint8)[start:end].copy()
        if value.get("dtype") == "string":
            return np.array(value["data"], object).reshape(value["shape"])
        if "dtype" in value:
            return value["data"].view(value["dtype"]).reshape(value["shape"])
        return value

    return json.loads(message[:end], object_hook=revive)
