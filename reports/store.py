"""A report's folder. Nothing here deletes or replaces a file that opconform did not write."""

import contextlib
import re
import tempfile
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from .files import (
    MAX_FILE_BYTES,
    FileError,
    check_ours,
    naming,
    read_bytes,
    read_json,
    write_atomically,
    zipped,
)
from .model import BundleRecord, Report, Run, is_id
from .triage import faults_of

RECORD, RECORD_MARK = "bundle.json", '"opconform-bundle"'
# The page holds a copy of each bundle whose files are this small, while it has room.
MAX_EMBEDDED_FILE, MAX_EMBEDDED = 256 << 10, 4 << 20
# What each file of ours holds near its start.
MARKS = {
    "report.json": '"opconform-report"',
    "index.html": '<meta name="generator" content="opconform">',
    "summary.md": "<!-- Written by opconform -->",
}


def check_writable(folder: Path) -> None:
    """Fail before a run, not after it, if its report could not be written."""
    with naming(folder, "write a report here"):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    for name, mark in MARKS.items():
        check_ours(folder / name, mark)
    if (folder / "failures").is_file():
        raise FileError(folder / "failures", "a file is in the way of the failures folder")


def write_report(report: Report, folder: Path) -> None:
    """Write the three forms, after noting in `report.kept` the bundles of earlier runs."""
    from . import pages  # Jinja is slow to import, and `show` only reads.

    for name, mark in MARKS.items():
        check_ours(folder / name, mark)
    found = {finding.id for finding in report.findings}
    report.kept = [path.name for path in stored_bundles(folder) if path.name not in found]
    texts = {
        "report.json": report.model_dump_json(),
        "index.html": pages.report_page(report, folder, _archives(report, folder)),
        "summary.md": pages.report_summary(report, folder),
    }
    _withdraw_report(folder)
    for name, text in texts.items():
        write_atomically(folder / name, text.encode())


def _withdraw_report(folder: Path) -> None:
    """If a write fails, an earlier run's verdict must not pass for this one's."""
    for name, mark in MARKS.items():
        check_ours(folder / name, mark)
        with naming(folder / name, "be replaced"):
            (folder / name).unlink(missing_ok=True)


def _archives(report: Report, folder: Path) -> dict[str, bytes]:
    """Bundles as zip files, for a page that is opened without its folder. The worst come first."""
    archives, room = {}, MAX_EMBEDDED
    for finding in (each for fault in faults_of(report) for each in fault.findings):
        bundle = bundle_folder(folder, finding.id)
        try:
            files = stored_files(bundle, MAX_EMBEDDED_FILE)
        except FileError:
            continue  # the page then names the folder
        archive = zipped({f"{finding.id}/{name}": content for name, content in files.items()})
        if len(archive) <= room and _is_from(bundle, report.run):
            archives[finding.id] = archive
            room -= len(archive)
    return archives


def report_folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def read_report(path: Path) -> Report:
    """Read a report.json, or the one in a folder."""
    return read_json(path / "report.json" if path.is_dir() else path, Report)


def read_record(bundle: Path) -> BundleRecord:
    return read_json(bundle / RECORD, BundleRecord)


def stored_files(bundle: Path, limit: int = MAX_FILE_BYTES) -> dict[str, bytes]:
    """The files that a bundle's record lists, each of at most `limit` bytes."""
    files = {}
    for name in (*read_record(bundle).files, RECORD):
        if not is_inside(bundle / name, bundle):
            raise FileError(bundle / name, "is a link out of its bundle")
        files[name] = read_bytes(bundle / name, limit)
    return files


def stored_bundles(folder: Path) -> list[Path]:
    records = sorted(folder.glob(f"failures/*/{RECORD}"))
    return [path.parent for path in records if is_id(path.parent.name)]


def bundle_folder(folder: Path, finding_id: str) -> Path:
    if not is_id(finding_id):
        raise ValueError(f"{finding_id!r} is not the id of a finding")
    return folder / "failures" / finding_id


def write_bundle(folder: Path, finding_id: str, files: Mapping[str, bytes]) -> None:
    """Store what `bundle_files` made, in place of this executor's earlier bundle of the finding.

    Another executor's bundle of that id moves to a name of its own.
    """
    bundle = bundle_folder(folder, finding_id)
    record = BundleRecord.model_validate_json(files[RECORD])
    with naming(bundle, "be written"):
        check_ours(bundle / RECORD, RECORD_MARK)
        is_anothers = (bundle / RECORD).exists() and not _is_from(bundle, record.run)
        in_the_way = [] if is_anothers else set(record.files) - set(_own_files(bundle))
        for path in (bundle / name for name in in_the_way):
            if path.exists():
                raise FileError(path, "opconform did not write this, and will not replace it")
        # All is written before anything is replaced, so a full disk costs no earlier failure.
        bundle.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=bundle.parent, prefix=".draft-") as scratch:
            draft = Path(scratch, finding_id)
            for name, content in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            if is_anothers:
                _set_aside(bundle)
            remove_bundle(folder, finding_id)
            _move_in(draft, bundle, [RECORD, *record.files])
        for aside in bundle.parent.glob(f"{finding_id}=*"):
            if _is_from(aside, record.run):
                remove_bundle(folder, aside.name)


def _is_from(bundle: Path, run: Run) -> bool:
    try:
        return read_record(bundle).run.has_executor_of(run)
    except FileError:
        return False


def _set_aside(bundle: Path) -> None:
    """Rename a bundle to ID=EXECUTOR."""
    try:
        label = re.sub(r"[^A-Za-z0-9.]+", "-", read_record(bundle).run.title)[-40:].strip("-")
    except FileError:
        label = "unreadable"
    aside = bundle.with_name(f"{bundle.name}={label}")
    numbers = count(2)
    while aside.exists():
        aside = bundle.with_name(f"{bundle.name}={label}-{next(numbers)}")
    bundle.rename(aside)


def _move_in(draft: Path, bundle: Path, names: list[str]) -> None:
    if not bundle.exists():
        draft.rename(bundle)
        return
    for name in names:  # the folder stayed because the user keeps files in it
        (bundle / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(bundle / name)


def remove_bundle(folder: Path, finding_id: str) -> None:
    """Delete the files that a bundle's record lists, and the folders that this leaves empty."""
    bundle = bundle_folder(folder, finding_id)
    for name in _own_files(bundle):
        if not is_inside(bundle / name, bundle):
            continue
        (bundle / name).unlink(missing_ok=True)
        for parent in Path(name).parents:
            with contextlib.suppress(OSError):
                (bundle / parent).rmdir()


def is_inside(path: Path, folder: Path) -> bool:
    """False if a link leads out of the folder."""
    return path.resolve().is_relative_to(folder.resolve())


def _own_files(bundle: Path) -> list[str]:
    try:
        return [*read_record(bundle).files, RECORD]
    except FileError:
        return []
