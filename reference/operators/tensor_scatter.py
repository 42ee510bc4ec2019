"""TensorScatter: write a run of positions into each sample of a cache."""

from math import prod
from typing import ClassVar

import numpy as np

from ..case import Case
from ..definition import (
    IndexRange,
    Operator,
    axis_of,
    require,
    require_shape,
    tensor_of_rank,
)


class TensorScatter(Operator):
    name = "TensorScatter"
    versions = (24,)
    rule = (
        "The output is a copy of past_cache in which each sample's update is written along axis "
        "from its write index on; under mode=circular, modulo the length of that axis."
    )
    choices: ClassVar = {"mode": {"linear": 24, "circular": 24}}

    def check(self, case: Case) -> None:
        shape = tensor_of_rank(case, "past_cache", 2).shape
        axis = axis_of(case)
        require(axis != 0, "axis cannot be the batch dimension")
        length = tensor_of_rank(case, "update", len(shape)).shape[axis]
        wanted = (*shape[:axis], length, *shape[axis + 1 :])
        require_shape(case, "update", wanted, "the cache's, except along axis")
        require(
            length <= shape[axis], f"update is longer than the cache ({length} > {shape[axis]})"
        )
        if "write_indices" in case.inputs:
            require_shape(case, "write_indices", shape[:1], "one for each sample")

    def index_range(self, case: Case) -> IndexRange | None:
        if "write_indices" not in case.inputs or case.attribute("mode") == "circular":
            return None
        axis = axis_of(case)
        room = case.data.shape[axis] - case.inputs["update"].shape[axis]
        return IndexRange("write_indices", 0, room + 1)

    def forbidden(self, case: Case) -> str | None:
        if np.any(case.inputs.get("write_indices", 0) < 0):
            return (
                "ONNX's text has no negative write index, though its pseudocode wraps one. "
                "A runtime should refuse it, or wrap it."
            )
        return None

    def compute(self, case: Case) -> np.ndarray:
        output, update, axis = case.data.copy(), case.inputs["update"], axis_of(case)
        if update.size:
            positions = _starts(case)[:, None] + np.arange(update.shape[axis])
            positions %= output.shape[axis]
            samples = np.arange(len(output))[:, None]
            np.moveaxis(output, axis, 1)[samples, positions] = np.moveaxis(update, axis, 1)
        return output

    def reference_steps(self, case: Case) -> int:
        return prod(max(size, 1) for size in case.inputs["update"].shape[: axis_of(case) + 1])

    def for_reference(self, case: Case) -> Case:
        # It overflows on a circular write index near the int64 limit.
        if "write_indices" in case.inputs and case.attribute("mode") == "circular":
            return case.with_inputs(write_indices=_starts(case))
        return case


def _starts(case: Case) -> np.ndarray:
    starts = case.inputs.get("write_indices", np.zeros(len(case.data), np.int64))
    return starts % max(case.data.shape[axis_of(case)], 1)


OPERATOR = TensorScatter()
