"""For each planted fault, the graph of fewest nodes that its author found to show it.

A fault's name starts with that of the pass which it is in.
"""

from typing import NamedTuple

from . import first_set, second_set, third_set
from .witness import Witness


class Planted(NamedTuple):
    set: str
    area: str
    kind: str
    witness: Witness


SETS = {"first": first_set.TABLES, "second": second_set.TABLES, "third": third_set.TABLES}
PLANTED = {
    name: Planted(title, area, kind, witness)
    for title, tables in SETS.items()
    for area, kind, table in tables
    for name, witness in table.items()
}
