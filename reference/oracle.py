"""The expected outputs of a valid case."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np
from onnx import GraphProto, NodeProto
from onnx.reference import ReferenceEvaluator

from .case import Case
from .operators import operator_of
from .protos import node_proto

REFERENCE = "onnx.reference"
VECTORISED = "vectorised NumPy"
# onnx.reference loops in Python, at a few microseconds a step.
MOST_REFERENCE_STEPS = 4096
# A few bytes of input can ask for an output that would fill any memory.
MOST_ELEMENTS = 2**32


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


def expect(case: Case) -> Expectation:
    """Ask `onnx.reference` for each node, unless it is too slow there or known to be wrong."""
    oracles: dict[str, None] = {}

    def compute(step: Case) -> Sequence[np.ndarray]:
        operator = operator_of(step)
        if (size := prod(operator.output_shape(step) or ())) > MOST_ELEMENTS:
            raise MemoryError(f"an output may have {MOST_ELEMENTS:,} elements, not {size:,}")
        quick = operator.reference_steps(step) <= MOST_REFERENCE_STEPS
        if guarded := quick and operator.for_reference(step):
            oracles[REFERENCE] = None
            return run_reference(guarded)
        oracles[VECTORISED] = None
        return operator.outputs(step)

    try:
        makers, outputs = zip(*case.evaluate(compute), strict=True)
    except Exception as error:
        raise OracleError(f"{type(error).__name__}: {error}") from error
    return Expectation(outputs, makers, " and ".join(oracles))


def run_reference(case: Case) -> list[np.ndarray]:
    """Run `onnx.reference` on a case of one node, with no guard."""
    evaluator = _evaluator(node_proto(case.node).SerializeToString(), case.opset)
    with np.errstate(all="ignore"):
        outputs = evaluator.run(list(case.outputs), dict(case.tensors))
    arrays = map(np.asarray, outputs)
    return [array.astype(object) if array.dtype.kind == "U" else array for array in arrays]


@lru_cache(1024)
def _evaluator(node: bytes, opset: int) -> ReferenceEvaluator:
    """Making one takes longer than running a small case on it."""
    # Given a bare node, it would ignore the opset.
    graph = GraphProto(node=[NodeProto.FromString(node)])
    return ReferenceEvaluator(graph, opsets={"": opset})
