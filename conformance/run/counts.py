"""Counts how cases ended, by coverage bin."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...reports.coverage import VARIANTS
from ...reports.model import STATUSES, CoverageTable, OperatorResult, Status, Tally
from ..graphs.plan import AnyPlan, GraphPlan, graph_bins
from .link import Answer
from .trial import Trial


class Ending(NamedTuple):
    status: Status
    finding: str = ""  # the one that explains it, if it is not a pass


class Counts:
    def __init__(self, plan: AnyPlan) -> None:
        self._tables, self._is_of_graphs = plan.tables, isinstance(plan, GraphPlan)
        self.total: Counter[Ending] = Counter()
        self.unsupported: Counter[str] = Counter()
        self._bins: Counter[tuple[int, tuple[Any, ...], Ending]] = Counter()
        self._variants: defaultdict[str, Counter[Ending]] = defaultdict(Counter)
        self._refused = self._empty = self._rewritten = 0
        self._uncompared: Counter[tuple[Any, ...]] = Counter()

    def count(self, answer: Answer, endings: Sequence[Ending]) -> None:
        """`endings` has one for each variant. The case counts as its worst."""
        trial, reply = answer.trial, answer.outcomes[0].reply
        worst = min(endings, key=lambda ending: STATUSES.index(ending.status))
        self.total[worst] += 1
        has_elements = any(x.size for each in answer.outcomes for x in each.reply.outputs)
        if worst.status == "unsupported":
            self.unsupported[reply.message] += 1
        elif worst.status == "passed" and not reply.outputs:
            self._refused += 1
        elif worst.status == "passed" and not has_elements:
            self._empty += 1
        self._rewritten += bool(reply.rewritten)
        for at, key in self._bins_of(trial):
            self._bins[at, key, worst] += 1
            if not at and not has_elements and worst.status != "unsupported":
                self._uncompared[key] += 1
        for outcome, ending in zip(answer.outcomes, endings, strict=True):
            if outcome.reply.variant and not trial.problem:
                self._variants[outcome.reply.variant][ending] += 1

    def _bins_of(self, trial: Trial) -> Iterator[tuple[int, tuple[Any, ...]]]:
        if self._is_of_graphs:
            yield from () if trial.invalid else graph_bins(trial.case, trial.pins)
            return
        bins = trial.bins
        for at, table in enumerate(self._tables):
            if table.axes[-1] in bins and (key := tuple(map(bins.get, table.axes))) in table.bins:
                yield at, key

    def result(self) -> OperatorResult:
        cells: dict[int, defaultdict[str, Counter[Ending]]] = {}
        for (at, key, ending), count in self._bins.items():
            name = self._tables[at].bin_name(key)
            cells.setdefault(at, defaultdict(Counter))[name][ending] += count
        tables = [
            _table(self._tables[at].name, [axis.name for axis in self._tables[at].axes], found)
            for at, found in cells.items()
        ]
        if self._variants:
            tables.append(_table(VARIANTS, ["variant"], self._variants))
        return OperatorResult(
            total=_tally(self.total),
            tables=tables,
            unsupported=dict(self.unsupported),
            refused=self._refused,
            empty=self._empty,
            rewritten=self._rewritten,
            uncompared={self._tables[0].bin_name(k): n for k, n in self._uncompared.items()},
        )


def planned(plan: AnyPlan, variants: Sequence[str]) -> OperatorResult:
    """Every bin of a plan, not yet reached."""
    tables = [
        CoverageTable(
            name=table.name,
            axes=[axis.name for axis in table.axes],
            cells={table.bin_name(key): Tally() for key in table.bins},
        )
        for table in plan.tables
        if table.bins
    ]
    if variants:
        tables.append(_table(VARIANTS, ["variant"], {name: Counter() for name in variants}))
    return OperatorResult(tables=tables)


def _table(name: str, axes: list[str], cells: dict[str, Counter[Ending]]) -> CoverageTable:
    return CoverageTable(name=name, axes=axes, cells={k: _tally(v) for k, v in cells.items()})


def _tally(endings: Counter[Ending]) -> Tally:
    counts: Counter[str] = Counter()
    for ending, count in endings.items():
        counts[ending.status] += count
    findings = sorted({ending.finding for ending in endings if ending.finding})
    return Tally.model_validate({**counts, "findings": findings})
