"""Exit with 1 while this fault is there, with 0 once it is gone, and with 2 if it cannot tell."""

# Trilu-14 float32 on acme.py:run: accepted though Trilu has 1 output, not 2
# input    [[1.0]]

import faulthandler
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

HERE = Path(__file__).resolve().parent
# Folders whose cases run first, in the same process.
BEFORE = []
REPEATS = 1
TIMEOUT = 20.0
MAY_REFUSE = True
MUST_REFUSE = True


class Fault(Exception):
    pass


def start():
    """Return `run(model, feeds)`."""
    from opconform.executors.runner import open_runner

    folder = Path('/home/acme')  # where the suite ran
    if folder.is_dir():
        os.chdir(folder)
    runner = open_runner('acme.py:run', {}, timeout=TIMEOUT)

    def run(model, feeds):
        reply = runner.run(model.SerializeToString(), feeds, None)[0]
        if reply.status == "ok":
            return [reply.output]
        errors = {"unsupported": NotImplementedError, "error": RuntimeError}
        raise errors.get(reply.status, Fault)(f"{reply.message}\n{reply.stderr}".strip())

    return run


def read(path):
    return numpy_helper.to_array(onnx.load_tensor(path)).copy() if path.exists() else None


def load(folder):
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    tensors = map(onnx.load_tensor, sorted(folder.glob("test_data_set_0/input_*.pb")))
    return model, {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def same(a, b):
    """For each element: the same bits, or NaN in both."""
    if a.dtype.hasobject or b.dtype.hasobject:
        return np.asarray(a == b)
    if a.dtype.kind == "c":
        return same(a.real, b.real) & same(a.imag, b.imag)
    bits = f"u{a.itemsize}"
    return np.asarray((a.view(bits) == b.view(bits)) | ((a != a) & (b != b)))


def compare(got):
    expected = read(HERE / "test_data_set_0/output_0.pb")
    if expected is None:
        return
    if got.shape != expected.shape:
        raise Fault(f"the output has shape {got.shape}, not {expected.shape}")
    if got.dtype != expected.dtype and not {got.dtype.kind, expected.dtype.kind} <= {"O", "U"}:
        raise Fault(f"the output is {got.dtype}, not {expected.dtype}")
    names = ("judged", "got", "lowest", "highest")
    judged, first_seen, low, high = (read(HERE / f"{name}.pb") for name in names)
    if judged is None:
        return
    right = same(got, expected)
    if first_seen is not None and got.dtype != bool:  # 0 is -0, unless that was the fault
        right = right | ((got == expected) & (first_seen != expected))
    if low is not None and got.dtype.kind != "c":  # rounding allows a range
        right = right | ((low < high) & (low <= got) & (got <= high))
    wrong = np.argwhere(judged & ~right)
    if len(wrong):
        at = tuple(wrong[0].tolist())
        raise Fault(
            f"{len(wrong)} of {got.size} elements wrong; "
            f"at {list(at)} expected {expected.item(at)!r}, got {got.item(at)!r}"
        )


def attempt(run, model, feeds):
    """Return the output, or the exception with which the runtime refused."""
    given = {name: array.copy() for name, array in feeds.items()}
    faulthandler.dump_traceback_later(TIMEOUT, exit=True)  # a hang ends the process
    try:
        outputs = run(model, dict(given))
    except Fault:
        raise
    except Exception as error:
        return error
    finally:
        faulthandler.cancel_dump_traceback_later()
    for name, array in feeds.items():
        if array.shape != given[name].shape or not same(array, given[name]).all():
            raise Fault(f"the runtime changed its input {name!r}")
    is_one = isinstance(outputs, (list, tuple)) and len(outputs) == len(model.graph.output)
    if not is_one or not isinstance(outputs[0], (np.ndarray, np.generic, str)):
        raise Fault("the runtime did not return one array for each output")
    return np.asarray(outputs[0])


def check():
    try:
        cases = [load(HERE / name) for name in (*BEFORE, ".")]
        run = start()
    except Exception as error:
        return 2, f"Cannot tell: {type(error).__name__}: {error}"
    verdict = f"The fault did not show in {REPEATS} run(s)."
    for count in range(1, REPEATS + 1):
        try:
            result = [attempt(run, model, feeds) for model, feeds in cases][-1]
            if isinstance(result, NotImplementedError):
                verdict = f"The runtime now declines this case: {result}"
            elif isinstance(result, Exception):
                if not MAY_REFUSE:
                    raise Fault(f"{type(result).__name__}: {result}")
            elif MUST_REFUSE:
                raise Fault("the runtime accepted an invalid case")
            else:
                compare(result)
        except Fault as fault:
            return 1, f"The fault is there (run {count} of {REPEATS}): {fault}"
    return 0, verdict


if __name__ == "__main__":
    # The runtime lives in a child, whose answer is offset so that no crash can pass for one.
    OFFSET = 40
    np.seterr(invalid="ignore")
    if sys.argv[1:] == ["--child"]:
        status, message = check()
        print(message, flush=True)
        os._exit(OFFSET + status)
    code = subprocess.run([sys.executable, __file__, "--child"]).returncode
    if code - OFFSET in (0, 1, 2):
        sys.exit(code - OFFSET)
    sys.exit(f"The fault is there: the runtime crashed or hung (exit code {code}).")
