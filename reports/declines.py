"""The bins that a later run declines though an earlier one computed them."""

import math
import re
from collections.abc import Iterator

from . import record
from .coverage import VARIANTS, by_dtype
from .model import CoverageTable, Report, Run, Tally
from .wording import counted, listed

# How rarely two runs of one runtime may differ so much by the luck of their draws.
CHANCE = 1e-5
# More declined cases than this make it no surer.
_ENOUGH = 100


def newly_declined(before: Report, after: Report) -> Iterator[str]:
    """A line for each operator that has any, with the bins of the first table that shows them."""
    same_plan = _plan(before) == _plan(after)
    for op in (op for op in after.operators if op in before.operators):
        exact = _declined_on_record(before.operators[op].record, after.operators[op].record)
        if exact == 0:
            continue
        old = {table.name: table for table in before.operators[op].tables}
        named, is_spread = [], False
        for table in filter(_is_of_valid_cases, after.operators[op].tables):
            cells = old[table.name].cells if table.name in old else {}
            pairs = {key: (cells[key], now) for key, now in table.cells.items() if key in cells}
            keys = [key for key, pair in pairs.items() if _is_lost(*pair, same_plan)]
            then = sum((pair[0] for pair in pairs.values()), Tally())
            now = sum((pair[1] for pair in pairs.values()), Tally())
            is_spread |= _is_lost(then, now, same_plan)
            if keys:
                named.append(f"{op} {table.name}: {listed(keys, 6)}")
        if named:
            yield named[0]
        elif exact:
            yield f"{op}: {counted(exact, 'planned case')}"
        elif is_spread:
            yield f"{op}: cases in many bins"


def _declined_on_record(then: record.Record, now: record.Record) -> int | None:
    """How many cases that were computed are declined. None unless both runs drew the same ones."""
    if not then or then.keys() != now.keys():
        return None
    pairs = (pair for name in then for pair in zip(then[name], now[name], strict=False))
    return sum(b == record.DECLINED and bool(record.how_it_worsened(a, b)) for a, b in pairs)


def newly_lacking(before: Report, after: Report) -> list[str]:
    """What the later executor declares that it lacks, so that none of it was even drawn."""
    dtypes = by_dtype(before.operators.values())
    computed = {op for op, result in before.operators.items() if result.matched}
    computed |= {dtype for dtype, tally in dtypes.items() if tally.passed}
    lost = [name for name in after.run.lacking if name in computed]
    newest = _newest_opset(after.run)
    if before.run.selection == after.run.selection and newest < _newest_opset(before.run):
        lost.append(f"opsets after {newest}")
    return lost


def _newest_opset(run: Run) -> float:
    limits = (re.fullmatch(r"opsets after (\d{1,9})", each) for each in run.lacking)
    return next((int(limit[1]) for limit in limits if limit), math.inf)


def _plan(report: Report) -> tuple[object, ...]:
    run = report.run
    return (
        run.seed,
        run.effort,
        run.selection,
        run.shard,
        run.lacking,
        run.versions.get("opconform"),
    )


def _is_of_valid_cases(table: CoverageTable) -> bool:
    """To decline an invalid case is no loss."""
    return table.name != VARIANTS and "invalid" not in table.axes


def _is_lost(then: Tally, now: Tally, same_plan: bool) -> bool:
    if then.unsupported or not then.passed or not now.unsupported:
        return False
    if same_plan and not now.answered:  # so the plan's very cases were answered before
        return True
    # Were the two runs alike, how likely that every declined case fell to the later one?
    declined = min(now.unsupported, _ENOUGH)
    later = now.answered + now.unsupported
    return math.comb(later, declined) / math.comb(then.answered + later, declined) < CHANCE
