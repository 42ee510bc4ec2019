"""The plan: an enumerated, seeded sweep that fills an operator's coverage bins, bit for bit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Protocol

import psutil

from ...reference.case import Case
from ...reference.dtypes import DTYPES
from ...reference.schema import NEWEST_OPSET, holds_values, schema
from . import fillings
from .choices import Choices, Seeded
from .common import CLIFF, CONSTANTS, DEFAULTS, DTYPE, FORM, MAX_OPSET, OPSET, PARTS, RANK, VALUES
from .features import Crossing, Feature, Pins, Value, cross, kinds_of_case
from .outline import COMMON_OPSET
from .shapes import GIANT, TOTAL
from .subject import Subject
from .twins import TWIN

# Where fast paths begin, counters wrap and dispatches run out of workgroups.
MEDIUM_CLIFFS = (2**8, 2**10, 2**12, 2**16)
# 2^31 one-byte elements, with the copies that the executor and the verdict need.
_GIANT_MEMORY = 20 * 2**30
# Laws add and compare outputs, which these types can do exactly.
LAW_DTYPES = ("float32", "int32")
# The first so many dtypes are the ones that most runtimes have.
_COMMON_DTYPES = 8
# The names of a subject's corruptions and laws are their values.
INVALID: Feature[str] = Feature("invalid", ())
LAW: Feature[str] = Feature("law", ())


@dataclass(frozen=True)
class Effort:
    draws: int  # free small cases for each dtype and mode
    medium: tuple[int, ...]  # cliffs that are crossed with every dtype and mode
    large: tuple[int, ...]  # cliffs that each size passes on its own
    repeats: int  # of a contended case
    twins: int  # cases whose near-twins follow them
    rounds: int = 1
    thorough: bool = True  # whether features are crossed, or each value is only met once
    giant: bool = False  # whether offsets pass 2^31, on a machine with the memory


EFFORTS = {
    "quick": Effort(0, (), large=(2**8, 2**12), repeats=0, twins=2, thorough=False),
    "default": Effort(12, MEDIUM_CLIFFS, large=(2**20, 2**24), repeats=8, twins=12),
    "deep": Effort(
        48,
        (*MEDIUM_CLIFFS, 2**18),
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

    group: str
    axes: tuple[Feature[Any], ...]
    bins: Mapping[tuple[Value, ...], Pins]

    @property
    def name(self) -> str:
        return " x ".join(axis.name for axis in self.axes)

    def bin_name(self, key: Sequence[Value]) -> str:
        return "|".join(axis.word(value) for axis, value in zip(self.axes, key, strict=True))


@dataclass(frozen=True)
class Plan:
    subject: Subject
    effort: Effort
    selected: tuple[str, ...] = tuple(DTYPES)
    max_opset: int = NEWEST_OPSET

    @property
    def name(self) -> str:
        return self.subject.name

    @cached_property
    def dtypes(self) -> tuple[str, ...]:
        return tuple(self.fitting({}))

    @cached_property
    def tables(self) -> list[Table]:
        """The first is that of the cells: each dtype under each mode."""
        tables = _joined(map(self._table, self._crossings()))
        if not self.effort.thorough:
            small = [table for table in tables[1:] if table.group == "small"]
            others = [table for table in tables[1:] if table.group != "small"]
            tables = [tables[0], *self._each_value_once(small, tables[0].axes), *others]
        return [table for table in tables if table.bins]

    @property
    def searched(self) -> int:
        """How many cases the search draws: over half as many as the plan's small ones."""
        effort, bins = self.effort, sum(len(t.bins) for t in self.tables_of("small"))
        cells, invalid = len(self.tables[0].bins), len(self.subject.corruptions)
        name = self.subject.name
        lists = sum(not holds_values(name, each.name) for each in schema(name).inputs.formals)
        twins = (24 + 6 * max(lists, 1)) * effort.twins
        planned = bins + cells * effort.draws + 2 * invalid + twins
        return round(planned * effort.rounds * (0.9 if effort.thorough else 0.6))

    @property
    def with_every_input(self) -> Pins:
        """The subject's pins of that name, unless they need a newer opset."""
        pins = self.subject.with_every_input
        return pins if self.fitting(pins) else {}

    def tables_of(self, group: str) -> list[Table]:
        return [table for table in self.tables if table.group == group]

    def fitting(self, pins: Pins) -> list[str]:
        """The selected dtypes that a case with these pins can have."""
        cells = self.subject.cells({**pins, MAX_OPSET: self.max_opset})
        return [name for name in cells if name in self.selected]

    def commonplace(self, pins: Pins, turn: int = 0) -> Pins:
        """Pin what is open to what every runtime has, so that its bin is compared, not declined."""
        subject, dtype = self.subject, self.fitting(pins)[0]
        found = {DTYPE: dtype, **subject.usual, **pins}
        if subject.mode:
            since = subject.operator.choices.get(subject.mode.name, {})
            modes = subject.cells({**found, MAX_OPSET: self.max_opset})[dtype]
            common = [mode for mode in modes if since.get(mode, 0) <= COMMON_OPSET] or modes
            found[subject.mode] = common[turn % len(common)]
        return found

    def with_any_dtype(self, pins: Pins, choices: Choices) -> Pins:
        return {DTYPE: choices.pick(weighted(self.fitting(pins))), **pins}

    def draw(self, choices: Choices, pins: Pins) -> Case:
        return self.subject.draw(choices, {**pins, MAX_OPSET: self.max_opset})

    def _crossings(self) -> Iterator[Crossing]:
        subject, effort = self.subject, self.effort
        mode = [subject.mode] if subject.mode else []
        yield cross(DTYPE, *mode)
        yield cross(DTYPE, *mode, VALUES)
        yield from self._spellings(mode)
        if effort.medium:
            yield cross(DTYPE, *mode, (CLIFF, effort.medium), group="medium")
            yield cross(DTYPE, *mode, subject.size, group="medium")
        modest = [extent.name for extent in subject.modest]
        yield cross(
            subject.size,
            (CLIFF, (*effort.medium, *effort.large)),
            where=lambda size, cliff: size not in modest or cliff <= MEDIUM_CLIFFS[-1],
            group="large",
        )
        yield from (c for c in subject.crossings() if effort.thorough or c.group == "small")
        yield cross((TWIN, ("values", "shape")), group="twins")
        for name, corruption in subject.corruptions.items():
            yield cross((INVALID, [name]), given=corruption.given, group="invalid")
        for name, law in subject.laws.items() if set(LAW_DTYPES) & set(self.dtypes) else ():
            yield cross((LAW, [name]), given=law.given, group="laws")
        if effort.giant and subject.has_giants and psutil.virtual_memory().total >= _GIANT_MEMORY:
            pins = {subject.size: TOTAL, DTYPE: "uint8"}
            yield cross((CLIFF, [GIANT]), given=pins, group="giant")

    def _spellings(self, mode: list[Feature[Any]]) -> Iterator[Crossing]:
        """Crossings that every operator has: how a node is written down, and the least sizes."""
        subject, full = self.subject, self.with_every_input
        formal = schema(subject.name, subject.newest_opset({MAX_OPSET: self.max_opset}))
        yield cross((OPSET, subject.opsets), *mode)
        stored = CONSTANTS.values
        if len({holds_values(subject.name, each.name) for each in formal.inputs.formals}) == 1:
            stored = ("none", "values", "all") if formal.inputs.counts[-1] > 1 else ("none", "all")
        yield cross((CONSTANTS, stored), *mode, given=full)
        if formal.defaults:
            default_mode = {each: each.values[0] for each in mode}
            yield cross(DEFAULTS, given={**default_mode, **subject.with_a_default})
        blanks = (subject.filling, tuple(subject.blanks))
        yield cross(blanks, *mode, (CONSTANTS, stored[2:] or ["all"]), given=full)
        room = {subject.size: TOTAL, CLIFF: 32}
        if fillings.EVERY_SPECIAL in subject.fillings:
            yield cross((subject.filling, [fillings.EVERY_SPECIAL]), *mode, given=room)
        yield cross((subject.empty, subject.empty.values[1:]), *mode)
        # A loader may take an initializer with no bytes for a scalar, or for one of another type.
        empties = {
            f"empty {name}": {subject.empty: name, CONSTANTS: "all"}
            for name in subject.empty.values[1:]
        }
        yield cross(kinds_of_case("folded", empties))
        if PARTS in subject.features:
            yield cross(PARTS, (CONSTANTS, ("none", "all")))
        revealing = {**subject.permitted, **subject.revealing, VALUES: "counting"}
        yield cross(DTYPE, *mode, (FORM, ["ones"]), given=revealing)
        ranks = (RANK, subject.ranks[:3])
        yield cross((FORM, ["ones"]), ranks, *mode, given=subject.permitted)

    def _table(self, crossing: Crossing) -> Table:
        bins = {}
        for key in product(*crossing.axes.values()):
            pins = dict(crossing.given)
            for axis, value in zip(crossing.axes, key, strict=True):
                pins |= {**axis.implies.get(value, {}), axis: value}
            if (crossing.where is None or crossing.where(*key)) and self.fitting(pins):
                bins[key] = pins
        return Table(crossing.group, tuple(crossing.axes), bins)

    def _each_value_once(
        self, tables: Sequence[Table], known: Sequence[Feature[Any]]
    ) -> list[Table]:
        """A table of one axis for each feature that the tables cross. The modes take turns."""
        options: dict[Feature[Any], dict[Value, list[Pins]]] = {}
        for table in tables:
            for axis in (axis for axis in table.axes if axis not in known):
                by_value = options.setdefault(axis, {})
                # A value's first table is the one that was made for it.
                new = [pins for pins in table.bins.values() if pins[axis] not in by_value]
                for pins in new:
                    by_value.setdefault(pins[axis], []).append(pins)
        mode = self.subject.mode
        used: Counter[Value | None] = Counter()

        def choose(candidates: list[Pins]) -> Pins:
            def cost(pins: Pins) -> tuple[bool, int]:
                is_rare = not self.subject.cells({MAX_OPSET: COMMON_OPSET, **pins})
                return is_rare, used[pins.get(mode) if mode else None]

            # Only the mode may differ from the first, which is the plainest.
            alike = [pins for pins in candidates if {**pins, mode: 0} == {**candidates[0], mode: 0}]
            chosen = min(alike, key=cost)
            used[chosen.get(mode) if mode else None] += 1
            return chosen

        return [
            Table("small", (axis,), {(value,): choose(each) for value, each in by_value.items()})
            for axis, by_value in options.items()
        ]


class Drawable(Protocol):
    """What a job needs of a plan, be it an operator's or that of the graphs."""

    @property
    def name(self) -> str: ...

    @property
    def effort(self) -> Effort: ...

    def draw(self, choices: Choices, pins: Pins) -> Case | None: ...


@dataclass(frozen=True)
class Job:
    """A part of a plan that one test draws. Its cases depend on nothing but its seed."""

    plan: Drawable
    name: str
    wants: Callable[[Choices], Iterable[Pins]]
    seed: str = ""
    rounds: int | None = None  # None for as many as the effort has

    @property
    def id(self) -> str:
        return f"{self.plan.name}-{self.name}".strip("-").replace(" ", "_")

    def draw(self) -> Iterator[tuple[Case, Pins]]:
        """Each case, with the pins that it was drawn with."""
        choices = Seeded(f"{self.seed} {self.id}")
        for _ in range(self.rounds or self.plan.effort.rounds):
            for pins in self.wants(choices):
                if case := self.plan.draw(choices, pins):
                    yield case, pins


def by_cell(plan: Plan, group: str) -> Iterator[tuple[str, Pins, list[Pins]]]:
    """For each dtype and mode: its name, its pins, and the pins of the group's bins in it."""
    cells = plan.tables[0]
    found: dict[tuple[Value, ...], list[Pins]] = {key: [] for key in cells.bins}
    for table in plan.tables_of(group):
        for pins in table.bins.values() if DTYPE in table.axes else ():
            found[tuple(pins[axis] for axis in cells.axes)].append(pins)
    for key, wants in found.items():
        words = (
            value if isinstance(value, str) else f"{axis.name}={value}"
            for axis, value in zip(cells.axes, key, strict=True)
        )
        yield "-".join(words), cells.bins[key], wants


def weighted(dtypes: Sequence[str]) -> list[str]:
    """Some dtypes, with repeats of those that most runtimes have."""
    common = list(DTYPES)[:_COMMON_DTYPES]
    return [name for name in dtypes for _ in range(4 if name in common else 1)]


def _joined(tables: Iterable[Table]) -> list[Table]:
    """One table for those of the same axes and group, which reports could not tell apart."""
    bins: dict[tuple[str, tuple[Feature[Any], ...]], dict[tuple[Value, ...], Pins]] = {}
    for table in tables:
        bins.setdefault((table.group, table.axes), {}).update(table.bins)
    return [Table(group, axes, each) for (group, axes), each in bins.items()]
