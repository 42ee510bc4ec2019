"""Executors with one planted fault each, loaded as `faults.py:NAME`."""

import hashlib
import os
import signal
import time
from itertools import count
from pathlib import Path

import numpy as np

from opconform.reference.case import Case
from opconform.reference.contract import check
from opconform.reference.operators import operator_of
from opconform.reference.oracle import expect


def executor(fault):
    def run(model, feeds):
        case = Case.from_model(model, feeds)
        check(case)
        output = expect(case).output
        changed = fault(case, output)
        return [output if changed is None else changed]

    return run


def has_negative(case):
    return (case.inputs["indices"] < 0).any()


@executor
def saturates(case, output):
    if case.dtype in ("int8", "int16") and case.attribute("reduction") == "add":
        wide = {name: case.inputs[name].astype(np.int32) for name in ("data", "updates")}
        limits = np.iinfo(output.dtype)
        exact = expect(case.with_inputs(**wide)).output
        return exact.clip(limits.min, limits.max).astype(output.dtype)
    return None


@executor
def drops_negatives(case, output):
    return case.data.copy() if has_negative(case) else None


@executor
def two_faults(case, output):
    is_deep = case.inputs["indices"].shape[-1] >= 3
    return case.data.copy() if has_negative(case) or is_deep else None


@executor
def aborts(case, output):
    if has_negative(case):
        os.write(2, b"index out of bounds\n")
        os.abort()


@executor
def hangs(case, output):
    if has_negative(case):
        time.sleep(600)


@executor
def short_rows(case, output):
    output[..., 256:, :] = 1


@executor
def ignores_k(case, output):
    return expect(Case.of(case.op, case.opset, {"input": case.data}, case.attributes)).output


_calls = count()


@executor
def races(case, output):
    """Stands in for a race: every third contended run loses all its updates."""
    if operator_of(case).most_hits(case) > 1000 and next(_calls) % 3 == 2:
        return case.data.copy()
    return None


_first_mode = {}


@executor
def stale(case, output):
    """A cache whose key leaves out `upper`."""
    upper = _first_mode.setdefault((case.data.shape, case.dtype), case.attribute("upper"))
    return expect(case.with_attributes(upper=upper)).output


@executor
def drops_nan(case, output):
    if case.attribute("reduction") == "max" and case.dtype == "float32":
        kept = np.nan_to_num(case.inputs["updates"], nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        return expect(case.with_inputs(updates=kept)).output
    return None


@executor
def interrupts(case, output):
    """Wrong on float32; presses Ctrl-C at the first int32 case."""
    if case.dtype == "int32" and not Path("pressed").exists():
        Path("pressed").touch()
        os.kill(os.getpid(), signal.SIGINT)
    return case.data.copy()


@executor
def kills_its_worker(case, output):
    """Under --in-process: takes down one xdist worker in the middle of a test that has failed."""
    if next(_calls) == 6 and not Path("killed").exists():
        Path("killed").touch()
        os._exit(1)
    return case.data.copy() if case.dtype == "float32" else None


@executor
def logs(case, output):
    """Right, and writes down each case it is given."""
    content = case.replace(constants=frozenset(case.inputs)).model().SerializeToString()
    with Path(os.environ["CASE_LOG"]).open("a") as log:
        log.write(hashlib.sha256(content).hexdigest() + "\n")


@executor
def drops_a_tail(case, output):
    if output.shape[-1] % 4 == 3:
        output[..., -1] = 0


@executor
def drops_a_tail_and_negates(case, output):
    if output.shape[-1] % 4 == 3:
        output[..., -1] = 0
    return -output if case.dtype == "int8" else None


@executor
def drops_a_tail_and_folds_it_wrongly(case, output):
    """The second fault lies inside the first, and leaves a zero in another place."""
    if output.shape[-1] % 4 == 3:
        output[..., -1] = 0
        if case.constants:
            output[..., 0] = 0


@executor
def drops_a_tail_and_raises_in_a_corner(case, output):
    if output.shape[-1] % 4 == 3:
        if case.dtype == "int8" and output.shape == (1, 3) and not case.constants:
            raise ValueError("a corner")
        output[..., -1] = 0


@executor
def adds_zero(case, output):
    return output + output.dtype.type(0)


@executor
def narrows(case, output):
    return output.astype(np.int32).astype(np.int64) if case.dtype == "int64" else None


@executor
def narrows_and_flushes(case, output):
    if case.dtype == "float32":
        return np.where(np.abs(output) < np.finfo(np.float32).tiny, np.copysign(0, output), output)
    return output.astype(np.int32).astype(output.dtype)


@executor
def aborts_beside_an_error(case, output):
    if has_negative(case):
        if case.attribute("reduction") == "none":
            raise IndexError("negative index")
        os.abort()
