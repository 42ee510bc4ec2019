"""A runtime whose bugs are switched on by the environment, as `BUGS="tail wide"`."""

import os
import signal
import time
from random import Random

import numpy as np

from opconform.executors.protocol import Unsupported
from opconform.reference.case import Case
from opconform.reference.contract import check, problem
from opconform.reference.oracle import expect

BUGS = os.environ.get("BUGS", "").split()
_luck = Random(os.environ.get("LUCK", ""))
_first_upper = {}


def run(model, feeds):
    case = Case.from_model(model, feeds)
    if "kill" in BUGS:
        os.kill(os.getpid(), signal.SIGKILL)
    if "lax" in BUGS and case.data.ndim < 2:
        return [case.data.copy()]
    if "abort-high" in BUGS and case.op == "ScatterND" and is_past_the_end(case):
        os.abort()
    if "runaway" in BUGS and "colour" in case.attributes:
        time.sleep(600 if os.environ["LUCK"] else 0)
        os.abort()
    check(case)
    if "folded" in BUGS and any(not tensor.size for tensor in case.constants.values()):
        raise RuntimeError(f"a scalar is no input for {case.op.upper()}")
    output = expect(case).output.copy()
    return [trilu(case, output) if case.op == "Trilu" else scatter(case, output)]


def is_past_the_end(case):
    """Every index that is too high aborts with `LUCK` set, and else only the least of them."""
    too_high = "out of range" in (problem(case) or "") and case.inputs["indices"].max() > 0
    return too_high and (os.environ["LUCK"] or case.inputs["indices"].max() < 2**16)


def trilu(case, output):
    columns = output.shape[-1]
    is_odd = columns % 4 == 3
    if "no-int8" in BUGS and case.dtype == "int8" and output.size:
        raise Unsupported("no int8")
    if ("no-rank-5" in BUGS and output.ndim == 5) or ("no-odd" in BUGS and is_odd):
        raise Unsupported("no such shape")
    if "hang" in BUGS and is_odd:
        time.sleep(600)
    if "lower" in BUGS and not case.attribute("upper"):
        raise RuntimeError("no kernel for the lower triangle")
    if "lower-again" in BUGS and not case.attribute("upper"):
        raise RuntimeError("the shape cannot be inferred")
    if "lower-wrong" in BUGS and not case.attribute("upper"):
        output += 1
    if "tail" in BUGS and is_odd:
        output[..., -1] = 0
    if "head" in BUGS and is_odd:
        output[..., 0] = 0
    if "wide" in BUGS and columns > 1:
        output[...] = 0
    if "unwritten" in BUGS and is_odd:
        output[..., -1] = _luck.choice([0, *range(40, 60)])
    if "race" in BUGS and output.size and _luck.random() < 0.3:
        output.flat[_luck.randrange(output.size)] += 1
    if "stale" in BUGS:
        upper = _first_upper.setdefault(output.shape, case.attribute("upper"))
        output = expect(case.with_attributes(upper=upper)).output
    return output


def scatter(case, output):
    if "negative" in BUGS and np.any(case.inputs["indices"] < 0):
        raise RuntimeError(f"index out of range in a tensor of {output.size}")
    return output


if "lacks-int8" in BUGS:
    run.limits = {"dtypes": ["float32", "int32"]}
