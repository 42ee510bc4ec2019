"""The planted faults. A model wrote them; docs/mutation-score.md says which came before the cases.

In the tables, `k` is the kernel (see ../kernels/) and each keyword names the step it changes.
"""

from typing import NamedTuple

import numpy as np

from opconform.reference.case import Case

from ..kernels import KERNELS, NumPyExecutor
from ..steps import Kernel
from . import (
    cutting,
    family,
    float_indices,
    making,
    masking,
    ordering,
    parts,
    rearranging,
    scatter_addressing,
    scatter_sizes,
    scatter_values,
    trilu,
)
from .fault import Fault, Large


class Planted(NamedTuple):
    op: str
    kind: str
    fault: Fault

    @property
    def needs_size(self) -> bool:
        return isinstance(self.fault, Large)


_TABLES = [
    ("ScatterND", scatter_addressing.FAULTS),
    ("ScatterND", scatter_values.FAULTS),
    ("ScatterND", scatter_sizes.FAULTS),
    ("Trilu", trilu.FAULTS),
    ("ScatterElements", family.SCATTER_ELEMENTS),
    ("GatherND", family.GATHER_ND),
    ("GatherElements", family.GATHER_ELEMENTS),
    ("Gather", family.GATHER),
    ("TensorScatter", family.TENSOR_SCATTER),
    ("Concat", parts.CONCAT),
    ("Split", parts.SPLIT),
    *((op, {"float32 indices": faults}) for op, faults in float_indices.FAULTS.items()),
    *cutting.FAULTS.items(),
    *rearranging.FAULTS.items(),
    *masking.FAULTS.items(),
    *ordering.FAULTS.items(),
    *making.FAULTS.items(),
]
PLANTED = {
    f"{op}/{name}": Planted(op, kind, fault)
    for op, table in _TABLES
    for kind, faults in table.items()
    for name, fault in faults.items()
}


class Faulty(NumPyExecutor):
    """The NumPy kernels with one fault, named as in `PLANTED`."""

    def __init__(self, fault: str) -> None:
        self._planted = PLANTED[fault]
        super().__init__(**self._planted.fault.hooks)

    def is_exposed(self, right: Kernel) -> bool:
        """Whether the call that this unchanged kernel serves would take the faulty path."""
        try:
            with np.errstate(all="ignore"):
                return right.case.op == self._planted.op and bool(self._planted.fault.when(right))
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return False  # an invalid case, which the kernel refuses

    def kernel(self, case: Case) -> Kernel:
        right = KERNELS[case.op](case, {}, {})
        return super().kernel(case) if self.is_exposed(right) else right
