"""Join the reports of one run's shards."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from . import store
from .files import FileError
from .model import Report, Run
from .wording import listed

# The shards of one run agree on these. Their devices may differ, as CI machines do.
SHARED = ("executor", "options", "version", "seed", "effort", "pedantic", "selection")


def merge_reports(paths: Sequence[Path], folder: Path) -> Report:
    """Write to `folder` the report, with its bundles, that one whole run would have given."""
    shards = sorted(((path, store.read_report(path)) for path in paths), key=_number)
    _check_belong_together(shards)
    store.check_writable(folder)
    merged = Report(run=_joined([report.run for _, report in shards]))
    sources: dict[str, Path] = {}
    for path, report in shards:
        taken = merged.absorb(report.operators, report.findings)
        merged.absorb_share(report.model)
        sources |= dict.fromkeys(taken, store.report_folder(path))
    for finding_id, source in sources.items():
        bundle = store.bundle_folder(source, finding_id)
        if (bundle / store.RECORD).exists():
            store.write_bundle(folder, finding_id, store.stored_files(bundle))
        else:
            merged.run.notes.append(f"{finding_id} has no bundle, since {bundle} is missing")
    store.write_report(merged, folder)
    return merged


def _number(shard: tuple[Path, Report]) -> tuple[int, int]:
    path, report = shard
    if report.run.shard is None:
        raise FileError(path, "is not a shard: it was run without --shard")
    return report.run.shard


def _traits(report: Report) -> dict[str, object]:
    run = report.run
    traits: dict[str, object] = {name: getattr(run, name) for name in SHARED}
    traits["number of shards"] = run.shard and run.shard[1]
    return traits | {f"{name} version": run.versions.get(name) for name in ("opconform", "onnx")}


def _check_belong_together(shards: Sequence[tuple[Path, Report]]) -> None:
    first_path, first = shards[0]
    seen: dict[int, Path] = {}
    for path, report in shards:
        if report.run.stopped and not report.operators:
            raise FileError(path, f"is of a shard that could not start: {report.run.stopped}")
    for path, report in shards:
        for name, value in _traits(report).items():
            if value != (wanted := _traits(first)[name]):
                hint = "; give every shard one --hypothesis-seed" if name == "seed" else ""
                label = "selection of tests" if name == "selection" else name
                raise FileError(
                    path,
                    f"is from another run than {first_path}: "
                    f"its {label} is {value!r}, not {wanted!r}{hint}",
                )
        number, count = _number((path, report))
        if number in seen:
            raise FileError(path, f"is shard {number}/{count}, and so is {seen[number]}")
        seen[number] = path
    count = _number(shards[0])[1]
    missing = list(islice((f"{n}/{count}" for n in range(1, count + 1) if n not in seen), 1000))
    if missing:
        raise ValueError(f"missing shard {listed(missing, 10)}")


def _joined(runs: Sequence[Run]) -> Run:
    update = {
        "shard": None,
        "device": "; ".join(dict.fromkeys(run.device for run in runs)),
        "complete": all(run.complete for run in runs),
        "stopped": next((run.stopped for run in runs if run.stopped), ""),
        "started": min(run.started for run in runs),
        "seconds": sum(run.seconds for run in runs),
        "notes": list(dict.fromkeys(note for run in runs for note in run.notes)),
        "fixed": sorted({name for run in runs for name in run.fixed}),
        "lapsed": sorted({name for run in runs for name in run.lapsed}),
        "unused_rules": [
            rule for rule in runs[0].unused_rules if all(rule in run.unused_rules for run in runs)
        ],
    }
    return runs[0].model_copy(update=update)
