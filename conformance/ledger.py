"""Counts how the cases of one job ended, by coverage bin, and holds its findings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ..reports.bundle import bundle_files
from ..reports.model import CoverageTable, OperatorResult, Run, Tally
from . import features
from .findings import Entry
from .plan import Plan
from .probe import Probe

VARIANTS = "variants"
# A status, and the finding that explains it if it is not a pass.
Ending = tuple[str, str | None]


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.total: Counter[Ending] = Counter()
        self._bins: Counter[tuple[int, tuple[Any, ...], Ending]] = Counter()
        self._variants: defaultdict[str, Counter[Ending]] = defaultdict(Counter)
        self.unsupported: Counter[str] = Counter()
        self.entries: dict[int, Entry] = {}
        self._explained: Counter[int] = Counter()
        self._refused = 0
        self.notes: set[str] = set()

    def count(self, probe: Probe, ending: Ending) -> None:
        self.total[ending] += 1
        self._refused += bool(probe.problem) and ending[0] == "passed"
        bins = probe.bins
        for at, table in enumerate(self._plan.tables):
            if table.axes[-1] in bins and (key := tuple(map(bins.get, table.axes))) in table.bins:
                self._bins[at, key, ending] += 1

    def count_variant(self, variant: str, ending: Ending) -> None:
        self._variants[variant][ending] += 1

    def note(self, entry: Entry, outcome: str = "failed") -> Ending:
        """Record that a finding explains one more case."""
        self.entries[id(entry)] = entry
        self._explained[id(entry)] += 1
        severity = entry.finding.severity
        # The executor is not to blame for our own error, and nothing was compared.
        return {"internal": "", "known": "known"}.get(severity, outcome), entry.finding.id

    def result(self) -> OperatorResult:
        cells: defaultdict[int, defaultdict[str, Counter[Ending]]] = defaultdict(
            lambda: defaultdict(Counter)
        )
        for (at, key, ending), count in self._bins.items():
            cells[at][cell_name(self._plan.tables[at].axes, key)][ending] += count
        named = [
            (self._plan.tables[at].name, self._plan.tables[at].axes, cells[at]) for at in cells
        ]
        if self._variants:
            named.append((VARIANTS, ("variant",), self._variants))
        return OperatorResult(
            total=_tally(self.total),
            tables=[
                CoverageTable(
                    name=name, axes=list(axes), cells={k: _tally(v) for k, v in found.items()}
                )
                for name, axes, found in named
            ],
            unsupported=dict(self.unsupported),
            refused=self._refused,
        )

    def parcel(self, run: Run) -> dict[str, Any]:
        """Everything in plain types, which can cross xdist's channel."""
        findings = []
        for key, entry in self.entries.items():
            finding = entry.finding.model_copy(update={"count": self._explained[key]})
            files = entry.evidence and bundle_files(finding, entry.evidence, run)
            findings.append({"finding": finding.model_dump_json(), "files": files})
            entry.evidence = None
        return {
            "op": self._plan.subject.name,
            "result": self.result().model_dump_json(exclude_defaults=True),
            "findings": findings,
            "rules": [entry.rule.number for entry in self.entries.values() if entry.rule],
            "notes": sorted(self.notes),
        }


def planned(plan: Plan, variants: Sequence[str]) -> OperatorResult:
    """Every bin of a plan, not yet reached."""
    tables = [
        CoverageTable(
            name=table.name,
            axes=list(table.axes),
            cells={cell_name(table.axes, key): Tally() for key in table.bins},
        )
        for table in plan.tables
    ]
    if variants:
        tables.append(
            CoverageTable(name=VARIANTS, axes=["variant"], cells=dict.fromkeys(variants, Tally()))
        )
    return OperatorResult(tables=tables)


def cell_name(axes: Iterable[str], key: Iterable[Any]) -> str:
    return "|".join(
        f"2^{value.bit_length() - 1}" if axis == "cliff" else features.text(value)
        for axis, value in zip(axes, key, strict=True)
    )


def _tally(endings: Counter[Ending]) -> Tally:
    counts: Counter[str] = Counter()
    for (status, _), count in endings.items():
        counts[status] += count
    del counts[""]
    return Tally.model_validate({**counts, "findings": sorted({id_ for _, id_ in endings if id_})})
