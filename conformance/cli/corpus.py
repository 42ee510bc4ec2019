"""A frozen corpus for runners outside Python: cases that need nothing but an equality check."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...reference.schema import NEWEST_OPSET
from ...reference.verdict import has_one_answer
from ...reports.bundle import case_files
from ...reports.causes import NUMBER
from ..generate.choices import Seeded
from ..generate.common import CLIFF
from ..generate.features import Pins, pinned
from ..generate.plan import EFFORTS, Plan
from ..operators import SUBJECTS
from ..run.trial import Trial

FORMAT_VERSION = 1
_TRIES = 40


def export(
    folder: Path,
    ops: Sequence[str],
    dtypes: tuple[str, ...],
    seed: int,
    largest: int,
    max_opset: int | None,
) -> dict[str, Any]:
    """Write a folder for each case, and index.json. Return what that holds."""
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty; name a new folder")
    index: dict[str, Any] = {"format": "opconform-corpus", "version": FORMAT_VERSION, "seed": seed}
    cases, left_out = {}, []
    for op in ops:
        plan = Plan(SUBJECTS[op], EFFORTS["default"], dtypes, max_opset or NEWEST_OPSET)
        for number, trial in enumerate(_fill(plan, seed, largest, left_out)):
            name = f"test_{op.lower()}_{trial.case.dtype}_{number:04}"
            for path, content in case_files(trial.case, trial.expectation.outputs).items():
                (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / name / path).write_bytes(content)
            cases[name] = {k: word for k, word in trial.facts.items() if not k.startswith(NUMBER)}
    index |= {"cases": cases, "left_out": left_out}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "index.json").write_text(json.dumps(index, indent=1), encoding="utf-8")
    return index


def _fill(plan: Plan, seed: int, largest: int, left_out: list[str]) -> Iterator[Trial]:
    """A case for each bin that no earlier case has filled."""
    tables = [*plan.tables_of("small"), *plan.tables_of("large")]
    filled: set[tuple[str, tuple[Any, ...]]] = set()
    # Tables with more axes first: their cases fill the coarser ones on the way.
    for table in sorted(tables, key=lambda table: -len(table.axes)):
        for turn, (key, pins) in enumerate(table.bins.items()):
            size = pinned(pins, CLIFF, 2**24) if table.group == "large" else 0
            if (table.name, key) in filled or size > largest:
                continue
            name = f"{plan.subject.name} {table.name}: {table.bin_name(key)}"
            if trial := _first_with_one_answer(plan, pins, turn, Seeded(f"{seed} {name}")):
                filled |= {(each.name, tuple(map(trial.bins.get, each.axes))) for each in tables}
                yield trial
            else:
                left_out.append(name)


def _first_with_one_answer(plan: Plan, pins: Pins, turn: int, choices: Seeded) -> Trial | None:
    for attempt in range(_TRIES):
        usual = plan.commonplace(pins, turn + attempt)
        trial = Trial(plan.draw(choices, usual), usual)
        if all(has_one_answer(trial.case, output) for output in trial.expectation.outputs):
            return trial
    return None
