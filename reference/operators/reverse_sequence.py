"""ReverseSequence: reverse the start of each sequence in a batch."""

from typing import ClassVar

import numpy as np

from ..case import Case
from ..definition import Mover, require, require_shape, switches, tensor_of_rank


class ReverseSequence(Mover):
    name = "ReverseSequence"
    versions = (11, 28)
    rule = "In each sequence, the first sequence_lens steps are reversed and the rest are copied."
    choices: ClassVar = switches(11, "batch_axis", "time_axis")

    def check(self, case: Case) -> None:
        shape, time = tensor_of_rank(case, "input", 2).shape, case.attribute("time_axis")
        require(case.attribute("batch_axis") != time, "batch_axis and time_axis must differ")
        require_shape(case, "sequence_lens", (shape[1 - time],), "a length for each sequence")
        lengths = case.inputs["sequence_lens"]
        for length in (lengths.min(initial=0), lengths.max(initial=0)):
            require(
                0 <= length <= shape[time], f"a length of {length} is outside [0, {shape[time]}]"
            )

    def compute(self, case: Case) -> np.ndarray:
        time, lengths = case.attribute("time_axis"), case.inputs["sequence_lens"]
        steps = np.arange(case.data.shape[time])[:, None]
        sources = np.where(steps < lengths, lengths - 1 - steps, steps)
        return case.data.swapaxes(0, time)[sources, np.arange(lengths.size)].swapaxes(0, time)

    def reference_steps(self, case: Case) -> int:
        return case.inputs["sequence_lens"].size


OPERATOR = ReverseSequence()
