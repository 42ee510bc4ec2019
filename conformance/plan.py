"""Coverage plans: the bins that a run of an operator must fill, and the pins that fill each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import psutil

from ..reference.dtypes import DTYPES
from ..reference.operators import OPERATORS
from .draft import Wanted
from .extents import GIANT, TOTAL
from .features import CONSTANTS
from .fillings import blanks
from .indexed import Indexed
from .indices import PATTERNS
from .invalid import corruptions
from .subject import BOTH, Crossing, Subject

# Every opset up to this one is tested, and after it those that changed the operator.
_EVERY_OPSET_UNTIL = 18
# Where fast paths begin, counters wrap and dispatches run out of workgroups.
MEDIUM_CLIFFS = (2**8, 2**10, 2**12, 2**16)
# 2^31 one-byte elements, with the copies that the executor and the verdict need.
_GIANT_MEMORY = 20 * 2**30
# Laws add and compare outputs, which these types can do exactly.
LAW_DTYPES = ("float32", "int32")


@dataclass(frozen=True)
class Effort:
    draws: int  # free small cases for each dtype and mode
    medium: tuple[int, ...]  # cliffs that are crossed with every dtype and mode
    large: tuple[int, ...]  # cliffs that each size passes on its own
    repeats: int  # of a contended case
    twins: int  # cases whose near-twins follow them
    rounds: int = 1
    thorough: bool = True  # whether every small bin is filled
    giant: bool = False  # whether offsets pass 2^31, on a machine with the memory


EFFORTS = {
    "quick": Effort(draws=2, medium=(), large=(2**8, 2**12), repeats=0, twins=2, thorough=False),
    "default": Effort(draws=24, medium=MEDIUM_CLIFFS, large=(2**20, 2**24), repeats=8, twins=24),
    "deep": Effort(
        draws=48,
        medium=(*MEDIUM_CLIFFS, 2**18),
        large=(2**20, 2**22, 2**24),
        repeats=24,
        twins=48,
        rounds=4,
        giant=True,
    ),
}


@dataclass(frozen=True)
class Table:
    """The planned bins of one crossing, each with the pins of a case that fills it."""

    group: str  # the property that fills it
    axes: tuple[str, ...]
    bins: Mapping[tuple[Any, ...], Wanted]

    @property
    def name(self) -> str:
        return " x ".join(self.axes)


@dataclass(frozen=True)
class Plan:
    subject: Subject
    effort: Effort
    selected: tuple[str, ...] = tuple(DTYPES)

    @cached_property
    def dtypes(self) -> tuple[str, ...]:
        return tuple(name for name in self.subject.dtypes({}) if name in self.selected)

    @cached_property
    def mode(self) -> dict[str, Sequence[Any]]:
        return {self.subject.mode: self.subject.all_modes()} if self.subject.mode else {}

    @cached_property
    def tables(self) -> list[Table]:
        tables = [self._table(group, crossing) for group, crossing in self._crossings()]
        return [table for table in tables if table.bins]

    def wants(self, group: str) -> Iterator[tuple[Table, Wanted]]:
        for table in self.tables:
            if table.group == group:
                yield from ((table, wanted) for wanted in table.bins.values())

    def _crossings(self) -> Iterator[tuple[str, Crossing]]:
        subject, effort, mode = self.subject, self.effort, self.mode
        sizes, cell = (*subject.extents, TOTAL), {"dtype": self.dtypes, **mode}
        yield "small", Crossing(cell)
        if effort.thorough:
            yield from (
                ("small", crossing) for crossing in (*subject.crossings, *self._spellings())
            )
        if effort.medium:
            yield "medium", Crossing({**cell, "cliff": effort.medium})
            yield "medium", Crossing({**cell, "size": sizes})
            if isinstance(subject, Indexed):
                yield (
                    "medium",
                    Crossing({"pattern": PATTERNS, **mode, "cliff": effort.medium[1:4:2]}),
                )
        yield "large", Crossing({"size": sizes, "cliff": (*effort.medium, *effort.large)})
        if effort.repeats:
            yield "contended", Crossing({**cell, "contention": tuple(subject.contention)})
        yield "twins", Crossing({"twin": ("values", "indices", *mode, "shape")})
        yield "invalid", Crossing({"invalid": tuple(corruptions(subject))})
        if set(LAW_DTYPES) & set(self.dtypes):
            yield "laws", Crossing({"law": tuple(subject.laws)})
        if effort.giant and psutil.virtual_memory().total >= _GIANT_MEMORY:
            pins = {"size": TOTAL, "dtype": "uint8", "negative_index": False}
            yield "giant", Crossing({"cliff": (GIANT,)}, given=pins)

    def _spellings(self) -> Iterator[Crossing]:
        """Crossings over how a node is written down, which every operator has."""
        subject, mode = self.subject, self.mode
        versions = OPERATORS[subject.name].versions
        opsets = sorted({*range(versions[0], _EVERY_OPSET_UNTIL + 1), *versions})
        yield Crossing({"opset": opsets, **mode})
        yield Crossing({"constants": CONSTANTS, **mode}, given=subject.with_every_input)
        yield Crossing(
            {"filling": tuple(blanks(subject.value_inputs)), **mode, "constants": CONSTANTS[2:]},
            given=subject.with_every_input,
        )
        yield Crossing({"empty": subject.extents, **mode})
        if isinstance(subject, Indexed):
            yield Crossing({"index_dtype": ("int64", "int32"), "negative_index": BOTH, **mode})

    def _table(self, group: str, crossing: Crossing) -> Table:
        bins = {}
        for key in product(*crossing.features.values()):
            wanted = {**crossing.given, **dict(zip(crossing.features, key, strict=True))}
            fitting = [name for name in self.subject.dtypes(wanted) if name in self.dtypes]
            allowed = crossing.where is None or crossing.where(*key)
            if allowed and fitting and self.subject.modes(wanted):
                bins[key] = wanted
        return Table(group, tuple(crossing.features), bins)

    def commonplace(self, wanted: Wanted, turn: int = 0) -> dict[str, Any]:
        """Pin what is open to what every runtime has, so that its bin is compared, not declined."""
        subject = self.subject
        dtype = next(name for name in subject.dtypes(wanted) if name in self.dtypes)
        pins = {"dtype": dtype, "index_dtype": "int64", **wanted}
        if subject.mode:
            since = OPERATORS[subject.name].choices.get(subject.mode, {})
            modes = subject.modes(pins)
            common = [m for m in modes if since.get(m, 0) <= _EVERY_OPSET_UNTIL] or modes
            pins[subject.mode] = common[turn % len(common)]
        return pins
