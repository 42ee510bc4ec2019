"""Coverage tables laid out as grids, and the bins that a run did not fill."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

from .model import CoverageTable, OperatorResult, Report, Status, Tally

VARIANTS = "variants"


@dataclass(frozen=True)
class Grid:
    """The first axis runs down and the others across. None is a cell that is not in the plan."""

    columns: list[tuple[str, ...]]
    rows: dict[str, list[Tally | None]]

    @property
    def groups(self) -> dict[str, int]:
        """The second axis's values, with the number of columns under each."""
        return Counter(column[0] for column in self.columns if column)

    def folded(self, width: int) -> list["Grid"]:
        """Cut between groups into grids of about `width` columns, so that none scrolls away."""
        cuts, end = [0], 0
        for span in self.groups.values():
            if end > cuts[-1] and end + span - cuts[-1] > width:
                cuts.append(end)
            end += span
        return [
            Grid(
                self.columns[a:b],
                {name: row[a:b] for name, row in self.rows.items() if any(row[a:b])},
            )
            for a, b in pairwise([*cuts, len(self.columns)])
        ]


def grid_of(table: CoverageTable, depth: int = 3) -> Grid:
    """Lay out the first `depth` axes, summing over the rest."""
    cells: dict[tuple[str, ...], Tally] = {}
    for key, tally in table.cells.items():
        at = tuple(table.coordinates(key)[:depth])
        cells[at] = cells[at] + tally if at in cells else tally
    order = [_in_order([at[axis] for at in cells]) for axis in range(min(depth, len(table.axes)))]
    columns = sorted(
        {at[1:] for at in cells},
        key=lambda column: [order[axis][value] for axis, value in enumerate(column, 1)],
    )
    return Grid(columns, {row: [cells.get((row, *c)) for c in columns] for row in order[0]})


def _in_order(values: list[str]) -> dict[str, int]:
    """The plan's order, but numbers ascend: a plan lists its plainest value first."""
    distinct = list(dict.fromkeys(values))
    if all(value.isdecimal() for value in distinct):
        distinct.sort(key=lambda value: (len(value), value))
    return {value: place for place, value in enumerate(distinct)}


def bins(result: OperatorResult, *, variants: bool = False) -> Counter[Status]:
    """How many bins of the plan, or else how many kernel variants, ended in each status."""
    tables = [table for table in result.tables if (table.name == VARIANTS) == variants]
    return Counter(tally.status for table in tables for tally in table.cells.values())


def variant_tables(operators: dict[str, OperatorResult]) -> dict[str, CoverageTable]:
    return {
        name: table
        for name, result in operators.items()
        for table in result.tables
        if table.name == VARIANTS and table.cells
    }


def filled(statuses: Counter[Status]) -> str:
    """Such as "310 of 312". A bin that the executor declines is no gap, so it is left out."""
    possible = statuses.total() - statuses["unsupported"]
    return f"{possible - statuses['not reached']:,} of {possible:,}" if possible else "-"


def gaps(result: OperatorResult) -> dict[str, list[str]]:
    """For each table that has any, the bins that no case reached."""
    found = {
        table.name: [key for key, tally in table.cells.items() if not tally.counts]
        for table in result.tables
    }
    return {name: keys for name, keys in found.items() if keys}


def declined_operators(report: Report) -> list[str]:
    """Those of which the executor declined every valid case that has an output element."""
    at_fault = {finding.op for finding in report.findings if not finding.is_on_invalid_case}
    return [
        name
        for name, result in report.operators.items()
        if result.total.unsupported and not result.matched and name not in at_fault
    ]


def by_dtype(results: Iterable[OperatorResult]) -> dict[str, Tally]:
    """The sum of each dtype's bins, in which a case counts once for each table that has it."""
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for table in (table for result in results for table in result.tables):
        if "dtype" in table.axes:
            for key, tally in table.cells.items():
                tallies[table.coordinates(key)[table.axes.index("dtype")]] += tally
    return dict(tallies)


def declined_dtypes(results: Collection[OperatorResult]) -> list[str]:
    """Those of which the executor declined every case of these operators that has data."""
    cells: defaultdict[str, Tally] = defaultdict(Tally)
    uncompared: Counter[str] = Counter()
    for result in results:
        for table in (table for table in result.tables[:1] if table.axes[0] == "dtype"):
            for key, tally in table.cells.items():
                dtype = table.coordinates(key)[0]
                cells[dtype] += tally
                uncompared[dtype] += result.uncompared.get(key, 0)
    return [
        dtype
        for dtype, tally in cells.items()
        if tally.unsupported and tally.answered == tally.passed == uncompared[dtype]
    ]


def overview(operators: dict[str, OperatorResult]) -> list[list[str]]:
    """A header and a row for each operator, without the columns that would hold nothing."""
    counted = ("failed", "advisory", "known", "unsupported")
    header = ["operator", "cases passed", *counted, "empty", "refused", "rewritten"]
    rows = [[*header, "bins filled", "bins unsupported", "variants run"]]
    for name, result in operators.items():
        statuses = bins(result)
        cases = [result.matched, *(getattr(result.total, status) for status in counted)]
        rows.append(
            [
                name,
                *(f"{n:,}" for n in (*cases, result.empty, result.refused, result.rewritten)),
                filled(statuses),
                f"{statuses['unsupported']:,}",
                filled(bins(result, variants=True)),
            ]
        )
    columns = [
        column
        for place, column in enumerate(zip(*rows, strict=True))
        if place < 3 or set(column[1:]) - {"0", "-"}
    ]
    return [list(row) for row in zip(*columns, strict=True)]
