"""The suite that one would write in an afternoon, as a peer for opconform.

It takes what Hypothesis and ONNX offer as it comes: `hypothesis.extra.numpy` for the tensors,
`ReferenceEvaluator` for the answer and `assert_allclose` with the tolerances of ONNX's node tests.
`STRATEGIES[op]` draws an `Example`, and `check(run, example)` raises if `run` gets it wrong.
"""

from . import indexing, moving, selecting
from .example import Example, Run, assert_close, check

__all__ = ["STRATEGIES", "Example", "Run", "assert_close", "check"]

STRATEGIES = indexing.STRATEGIES | moving.STRATEGIES | selecting.STRATEGIES
