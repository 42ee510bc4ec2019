"""Runtimes with something amiss other than their answers, loaded as `acme.py:NAME`."""

import hashlib
import os
import signal
import time
from itertools import count
from pathlib import Path

from opconform.executors.protocol import Unsupported
from opconform.reference.case import Case
from opconform.reference.contract import check
from opconform.reference.oracle import expect


def right(model, feeds):
    case = Case.from_model(model, feeds)
    check(case)
    return list(expect(case).outputs)


def copies(model, feeds):
    right(model, feeds)
    return [Case.from_model(model, feeds).data.copy()]


def raises(model, feeds):
    raise RuntimeError("no licence")


def declines_data(model, feeds):
    outputs = right(model, feeds)
    if outputs[0].size:
        raise Unsupported("only empty tensors")
    return outputs


def hangs(model, feeds):
    if Case.from_model(model, feeds).attribute("upper") == 0:
        time.sleep(600)
    return right(model, feeds)


def logs(model, feeds):
    """Writes down each case that it is given."""
    case = Case.from_model(model, feeds)
    whole = case.replace(constants=frozenset(case.inputs)).model()
    content = model.SerializeToString() + whole.SerializeToString()
    line = f"{case.op} {case.dtype} {case.opset} {hashlib.sha256(content).hexdigest()}\n"
    with Path(os.environ.get("CASE_LOG", "cases.log")).open("a") as log:
        log.write(line)
    return right(model, feeds)


def is_first_time(name):
    try:
        Path(name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def interrupts(model, feeds):
    """Under --in-process: wrong, and presses Ctrl-C at the first int32 case."""
    if Case.from_model(model, feeds).dtype == "int32" and is_first_time("pressed"):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        signal.raise_signal(signal.SIGINT)
    return copies(model, feeds)


_calls = count()


def dies(model, feeds):
    """Under --in-process: takes its process down once, in a test that has failed."""
    if next(_calls) == 6 and is_first_time("killed"):
        os._exit(1)
    return copies(model, feeds)


def has_two_faults(model, feeds):
    """Wrong on rank 3 and over, and raises on a single lower triangle."""
    case, (output,) = Case.from_model(model, feeds), right(model, feeds)
    if case.data.ndim == 2 and case.attribute("upper") == 0:
        raise RuntimeError("no kernel")
    return [output + 1 if case.data.ndim > 2 else output]


def fails_on_one_case(model, feeds):
    """The one whose line of the log is in the file `doomed`."""
    outputs = logs(model, feeds)
    if Path("cases.log").read_text().splitlines()[-1] == Path("doomed").read_text():
        raise RuntimeError("doomed")
    return outputs


def limited(model, feeds):
    return logs(model, feeds)


limited.limits = {"ops": ["ScatterND"], "dtypes": ["int32"], "max_opset": 16}


def old(model, feeds):
    """Declares none of its limits."""
    case = Case.from_model(model, feeds)
    if case.op == "Trilu" or case.dtype == "int8" or case.opset > 16:
        raise RuntimeError("no such kernel")
    return right(model, feeds)


def slow(model, feeds):
    time.sleep(0.1)
    return logs(model, feeds)
