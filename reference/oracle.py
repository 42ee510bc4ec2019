"""The expected outputs of a valid case."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto
from onnx.reference import ReferenceEvaluator

from .case import Case
from .operators import operator_of

REFERENCE = "onnx.reference"
VECTORISED = "vectorised NumPy"
# onnx.reference loops in Python, at a few microseconds a step.
MOST_REFERENCE_STEPS = 4096


class OracleError(Exception):
    """The oracle failed on a valid case: opconform's fault, never the executor's."""


@dataclass(frozen=True)
class Expectation:
    outputs: tuple[np.ndarray, ...]  # those of each set of feeds in turn
    makers: tuple[Case, ...]  # for each output, the node that made it, with its inputs
    oracle: str

    @property
    def output(self) -> np.ndarray:
        """The first output."""
        return self.outputs[0]


def expect(case: Case, model: ModelProto | None = None) -> Expectation:
    """Ask `onnx.reference` for each node, unless it is too slow there or known to be wrong.

    `model` saves building the case's model again.
    """
    oracles: dict[str, None] = {}

    def compute(step: Case) -> Sequence[np.ndarray]:
        operator = operator_of(step)
        quick = operator.reference_steps(step) <= MOST_REFERENCE_STEPS
        if guarded := quick and operator.for_reference(step):
            oracles[REFERENCE] = None
            return run_reference(guarded, model if guarded is case else None)
        oracles[VECTORISED] = None
        return operator.outputs(step)

    try:
        makers, outputs = zip(*case.evaluate(compute), strict=True)
    except Exception as error:
        raise OracleError(f"{type(error).__name__}: {error}") from error
    return Expectation(outputs, makers, " and ".join(oracles))


def run_reference(case: Case, model: ModelProto | None = None) -> list[np.ndarray]:
    """Run `onnx.reference` with no guard."""
    with np.errstate(all="ignore"):
        outputs = ReferenceEvaluator(model or case.model()).run(None, case.feeds())
    arrays = map(np.asarray, outputs)
    return [array.astype(object) if array.dtype.kind == "U" else array for array in arrays]
