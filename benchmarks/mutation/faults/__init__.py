"""The planted faults. A model wrote them, before it had read the suite's strategies.

In the tables, `k` is the kernel (see ../kernels.py) and each keyword names the step it changes.
"""

from typing import NamedTuple

from . import family, scatter_addressing, scatter_sizes, scatter_values, trilu
from .fault import Fault, FaultyExecutor, Large


class Planted(NamedTuple):
    op: str
    kind: str
    fault: Fault

    @property
    def needs_size(self) -> bool:
        return isinstance(self.fault, Large)

    def executor(self) -> FaultyExecutor:
        return FaultyExecutor(self.op, self.fault)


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
]
PLANTED = {
    f"{op}/{name}": Planted(op, kind, fault)
    for op, table in _TABLES
    for kind, faults in table.items()
    for name, fault in faults.items()
}
