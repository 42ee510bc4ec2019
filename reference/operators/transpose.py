"""Transpose: put the axes in another order."""

import numpy as np

from ..case import Case
from ..definition import Mover, integers, require


class Transpose(Mover):
    name = "Transpose"
    versions = (11, 13, 21, 23, 24, 25)
    rule = "Axis i of the output is axis perm[i] of the input. Without perm, they are reversed."

    def check(self, case: Case) -> None:
        perm, rank = perm_of(case), case.data.ndim
        require(sorted(perm) == list(range(rank)), f"perm {perm} does not order {rank} axes")

    def compute(self, case: Case) -> np.ndarray:
        return case.data.transpose(perm_of(case))


def perm_of(case: Case) -> list[int]:
    perm = integers(case, "perm")
    return list(reversed(range(case.data.ndim))) if perm is None else perm


OPERATOR = Transpose()
