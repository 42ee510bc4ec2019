"""The script that starts workers, in whichever Python the executor needs.

On Linux it imports numpy and onnx once and forks each worker, which makes a restart cheap.
Elsewhere each worker is a new interpreter, as Windows has no fork and Metal does not survive one.
"""

# pyright: reportMissingImports=false

import contextlib
import gc
import importlib
import io
import multiprocessing
import os
import socket
import sys
import traceback
from pathlib import Path
from types import ModuleType

HERE = Path(__file__).resolve().parent
OLDEST_PYTHON = (3, 9)


def provide_opconform() -> None:
    """Make our own package importable, and nothing that is installed beside it."""
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != HERE]
    package = sys.modules["opconform"] = ModuleType("opconform")
    package.__path__ = [str(HERE.parent)]


def main(log: str, method: str) -> None:
    # Nothing that an executor reads or prints may touch the orders.
    orders, reports = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("An executor needs Python {}.{} or newer.".format(*OLDEST_PYTHON))
    provide_opconform()
    from opconform.executors.control import hear, tell
    from opconform.executors.processes import die_with_parent

    die_with_parent()
    sys.path[:] = hear(orders) or sys.path
    multiprocessing.set_start_method(method)
    inherited = []
    if method == "fork":
        importlib.import_module("opconform.executors.worker")
        gc.freeze()  # or each worker's collector would copy the pages that it shares
        inherited = [orders.fileno(), reports.fileno()]
    connection = None
    while order := hear(orders):
        spec, port = order
        again = connection is not None
        if connection:
            connection.close()
        connection = socket.create_connection(("127.0.0.1", port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        worker = multiprocessing.Process(
            target=work, args=(connection, spec, again, log, inherited)
        )
        worker.start()
        tell(reports, "started", worker.pid, connection.getsockname())
        worker.join()
        # Closing now, with queued cases unread, would throw away answers still on their way.
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        tell(reports, "ended", worker.exitcode)


def work(
    connection: socket.socket, spec: str, again: bool, log: str, inherited: "list[int]"
) -> None:
    for descriptor in inherited:
        os.close(descriptor)
    with Path(log).open("a+b") as file:  # Windows hands no open file to a new process
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout, sys.stderr = map(unbuffered, (1, 2))  # a crash must not lose the last words
    code = 0
    try:
        provide_opconform()
        from opconform.executors.processes import die_with_parent
        from opconform.executors.worker import serve

        die_with_parent()
        multiprocessing.set_start_method(None, force=True)  # the executor's to choose
        serve(connection, spec, again)
    except BaseException:
        traceback.print_exc()
        code = 1
    finally:
        os._exit(code)  # without waiting for the executor's threads and children


def unbuffered(descriptor: int) -> io.TextIOWrapper:
    file = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(file, "utf-8", "backslashreplace", write_through=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
