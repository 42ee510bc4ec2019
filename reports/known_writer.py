"""Writing a known-failures file from a report, or bringing one up to date."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from . import store
from .bundle import read_bundle
from .causes import Cause, expression
from .known import FORMAT_VERSION, KnownFailures, packed
from .listing import title_of
from .model import Finding, OperatorResult, Report, Run
from .witness import table_of
from .wording import one_line


def known_text(report: Report, folder: Path, old: KnownFailures, old_text: str = "") -> str:
    """A file that excuses what fails in a report and as little else as it can, and what worked.

    Of an old file, the comments, the reasons and the rules written by hand stay. So does all that
    the report says nothing of.
    """
    document = tomlkit.parse(old_text or f"# Known failures of {one_line(report.run.title)}.\n")
    document["version"] = FORMAT_VERSION
    tables = dict(zip(old.rules, document.pop("rule", []), strict=True))
    worked = dict(document.pop("worked", {}))
    rules = {rule: table for rule, table in tables.items() if rule.id not in report.run.fixed}
    added = []
    for finding in sorted(
        filter(lambda each: _needs_rule(each, report.run), report.findings), key=_place
    ):
        own = next((rule for rule in rules if rule.id == finding.id), None)
        like = next((rule for rule in rules if rule.matches(finding.features)), None)
        if own is None and like and not like.id:
            continue
        new = _rule(finding, folder)
        if own is None:
            if like and like.witness and finding.severity == "known":
                new["reason"] = like.reason
            added.append(new)
        else:
            _refresh(rules[own], new)
    if rules or added:
        document["rule"] = tomlkit.aot()
        for table in (*rules.values(), *added):
            document["rule"].append(table)  # pyright: ignore
    worked |= {
        op: _worked(result, report.run) for op, result in report.operators.items() if result.record
    }
    if worked:
        document["worked"] = dict(sorted(worked.items()))
    return tomlkit.dumps(document)


def _needs_rule(finding: Finding, run: Run) -> bool:
    """A regression needs none: the new record of what worked is what accepts it."""
    if finding.severity == "internal" or finding.is_regression:
        return False
    return finding.severity == "known" or run.is_failed_by(finding.severity)


def _place(finding: Finding) -> tuple[str, str]:
    return finding.op, finding.id


def _rule(finding: Finding, folder: Path) -> Table:
    # With no cause on record, only the case's own features are known to fail.
    first, *others = (
        finding.causes if finding.cause else [{k: [v] for k, v in finding.features.items()}]
    )
    head = {"op": [finding.op], "kind": [finding.kind]}
    table = tomlkit.table()
    table.update(id=finding.id, reason=finding.reason or one_line(title_of(finding), 100))
    table.update(_conditions({**head, **first}))
    if finding.holds:
        table["holds"] = list(finding.holds)
    if others:
        table["also"] = also = tomlkit.array().multiline(True)
        for cause in others:
            also.append(_inline(_conditions({k: v for k, v in cause.items() if v != head.get(k)})))
    if witness := _witness(store.bundle_folder(folder, finding.id)):
        table["witness"] = witness
    return table


def _refresh(old: Table, new: Table) -> None:
    """Change only what differs, so that the user's comments stay and a diff is short."""
    for key in old.keys() - new.keys() - {"witness"}:
        del old[key]
    for key, value in new.items():
        if key != "reason" and old.get(key) != value:
            old[key] = value


def _conditions(cause: Cause) -> dict[str, Any]:
    def value(name: str, word: str) -> object:
        if expression(name) and word.isdecimal():
            return int(word)
        return (
            word == "yes" if word in ("yes", "no") and name not in ("empty", "repeatable") else word
        )

    spelt = {name: [value(name, word) for word in words] for name, words in cause.items()}
    return {name: values[0] if len(values) == 1 else values for name, values in spelt.items()}


def _witness(bundle: Path) -> Any:
    """The bundle's cases, if they are there and small enough to write down."""
    if not (bundle / "model.onnx").exists():
        return None
    cases = [table_of(case) for case in read_bundle(bundle).cases]
    if None in cases:
        return None
    tables = tomlkit.aot()
    for case in filter(None, cases):
        table, inputs = tomlkit.table(), case.pop("inputs")
        table.update({key: _inline(v) if isinstance(v, dict) else v for key, v in case.items()})
        for name, tensor in inputs.items():
            table.append(tomlkit.key(["inputs", name]), _inline(tensor))
        tables.append(table)
    return tables


def _inline(values: Mapping[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _worked(result: OperatorResult, run: Run) -> dict[str, Any]:
    cells = result.tables[0]
    computed: defaultdict[str, list[str]] = defaultdict(list)
    for key, tally in cells.cells.items():
        dtype, _, mode = key.partition("|")
        if tally.answered > 2 * tally.unsupported:
            computed[mode].append(dtype)
    opsets = [
        int(key.partition("|")[0])
        for table in result.tables
        if table.axes[0] == "opset"
        for key, tally in table.cells.items()
        if tally.passed > tally.unsupported
    ]
    return {
        "seed": run.seed,
        "effort": run.effort,
        "dtypes": list(dict.fromkeys(key.partition("|")[0] for key in cells.cells)),
        "max_opset": run.max_opset,
        "newest": max(opsets, default=0),
        "cases": packed(result.record),
        "computed": dict(computed),
    }
