"""Where: take each element from one of two tensors."""

import numpy as np

from ..case import Case
from ..definition import Mover, Shape, broadcast


class Where(Mover):
    name = "Where"
    versions = (11, 16)
    rule = "With all three inputs broadcast, an element is X's where condition holds, or else Y's."

    def output_shape(self, case: Case) -> Shape:
        return broadcast(*(tensor.shape for tensor in case.inputs.values()))

    def rank(self, case: Case) -> int:
        return max(tensor.ndim for tensor in case.inputs.values())

    def compute(self, case: Case) -> np.ndarray:
        output = np.broadcast_to(case.inputs["Y"], self.output_shape(case)).copy()
        np.copyto(output, case.inputs["X"], where=case.inputs["condition"])
        return output


OPERATOR = Where()
