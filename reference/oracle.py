"""The expected output of a valid case."""

from dataclasses import dataclass

import numpy as np
from onnx import ModelProto
from onnx.reference import ReferenceEvaluator

from .case import Case

REFERENCE = "onnx.reference"
VECTORISED = "vectorised NumPy"
# onnx.reference loops in Python, at a few microseconds a step.
MOST_REFERENCE_STEPS = 4096


class OracleError(Exception):
    """The oracle failed on a valid case: opconform's fault, never the executor's."""


@dataclass(frozen=True)
class Expectation:
    output: np.ndarray
    oracle: str


def expect(case: Case, model: ModelProto | None = None) -> Expectation:
    """Ask `onnx.reference`, unless it is too slow for the case or known to be wrong on it.

    `model` saves building the case's model again.
    """
    operator = case.operator
    try:
        quick = operator.reference_steps(case) <= MOST_REFERENCE_STEPS
        if guarded := quick and operator.for_reference(case):
            return Expectation(
                run_reference(guarded, model if guarded is case else None), REFERENCE
            )
        with np.errstate(all="ignore"):
            return Expectation(operator.compute(case), VECTORISED)
    except Exception as error:
        raise OracleError(f"{type(error).__name__}: {error}") from error


def run_reference(case: Case, model: ModelProto | None = None) -> np.ndarray:
    """Run `onnx.reference` with no guard."""
    with np.errstate(all="ignore"):
        (output,) = ReferenceEvaluator(model or case.model()).run(None, case.feeds())
    return np.asarray(output, object if case.dtype == "string" else None)
