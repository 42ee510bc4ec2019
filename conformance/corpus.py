"""A frozen corpus for runners outside Python: cases that need nothing but an equality check."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..reference.case import Case
from ..reference.verdict import has_one_answer
from ..reports.bundle import case_files
from .draft import Wanted
from .drawing import draw_each
from .jobs import labels_of
from .ledger import cell_name
from .operators import SUBJECTS
from .plan import EFFORTS, Plan
from .probe import Probe

FORMAT_VERSION = 1
_TRIES = 40


def export(
    folder: Path, ops: Sequence[str], dtypes: tuple[str, ...], seed: int, largest: int
) -> dict[str, Any]:
    """Write a folder for each case, and index.json. Return what that holds."""
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty; name a new folder")
    index: dict[str, Any] = {"format": "opconform-corpus", "version": FORMAT_VERSION, "seed": seed}
    cases, left_out = {}, []
    for op in ops:
        plan = Plan(SUBJECTS[op], EFFORTS["default"], dtypes)
        for number, probe in enumerate(_fill(plan, seed, largest, left_out)):
            name = f"test_{op.lower()}_{probe.case.dtype}_{number:04}"
            for path, content in case_files(probe.case, (probe.expectation.output,)).items():
                (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / name / path).write_bytes(content)
            cases[name] = probe.features
    index |= {"cases": cases, "left_out": left_out}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "index.json").write_text(json.dumps(index, indent=1), encoding="utf-8")
    return index


def _fill(plan: Plan, seed: int, largest: int, left_out: list[str]) -> Iterator[Probe]:
    """A case for each bin that no earlier case has filled."""
    tables = [table for table in plan.tables if table.group in ("small", "large")]
    filled: set[tuple[str, tuple[Any, ...]]] = set()
    # Tables with more axes first: their cases fill the coarser ones on the way.
    for table in sorted(tables, key=lambda table: -len(table.axes)):
        for turn, (key, wanted) in enumerate(table.bins.items()):
            if (table.name, key) in filled or wanted.get("cliff", 0) > largest:
                continue
            name = f"{plan.subject.name} {table.name}: {cell_name(table.axes, key)}"
            pins = [plan.commonplace(wanted, turn + attempt) for attempt in range(_TRIES)]
            if probe := _first_with_one_answer(plan, pins, f"{seed} {name}"):
                filled |= {(each.name, tuple(map(probe.bins.get, each.axes))) for each in tables}
                yield probe
            else:
                left_out.append(name)


def _first_with_one_answer(plan: Plan, pins: list[dict[str, Any]], seed: str) -> Probe | None:
    found: list[Probe] = []

    def take(case: Case, wanted: Wanted) -> bool:
        probe = Probe(case, labels_of(wanted))
        if has_one_answer(case, probe.expectation.output):
            found.append(probe)
        return not found

    draw_each(plan.subject, pins, seed, take)
    return found[0] if found else None
