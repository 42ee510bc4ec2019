"""A report's folder. Nothing here deletes or replaces a file that opconform did not write."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .files import FileError, check_ours, read_json, write_atomically
from .model import BundleRecord, Report, is_id

RECORD, RECORD_MARK = "bundle.json", '"opconform-bundle"'
# What each file of ours holds near its start.
MARKS = {
    "report.json": '"opconform-report"',
    "index.html": '<meta name="generator" content="opconform">',
    "summary.md": "<!-- Written by opconform -->",
}


def check_writable(folder: Path) -> None:
    """Fail before a run, not after it, if its report could not be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FileError(folder, f"cannot write a report here: {error.strerror}") from None
    for name, mark in MARKS.items():
        check_ours(folder / name, mark)
    if (folder / "failures").is_file():
        raise FileError(folder / "failures", "a file is in the way of the failures folder")


def write_report(report: Report, folder: Path) -> None:
    """Write the three forms, after noting in `report.kept` the bundles of earlier runs."""
    from . import pages  # Jinja is slow to import, and `show` only reads.

    check_writable(folder)
    found = {finding.id for finding in report.findings}
    report.kept = [path.name for path in stored_bundles(folder) if path.name not in found]
    write_atomically(folder / "report.json", report.model_dump_json().encode())
    write_atomically(folder / "index.html", pages.report_page(report, folder).encode())
    write_atomically(folder / "summary.md", pages.report_summary(report, folder).encode())


def report_folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def read_report(path: Path) -> Report:
    """Read a report.json, or the one in a folder."""
    return read_json(path / "report.json" if path.is_dir() else path, Report)


def read_record(bundle: Path) -> BundleRecord:
    return read_json(bundle / RECORD, BundleRecord)


def stored_bundles(folder: Path) -> list[Path]:
    records = sorted(folder.glob(f"failures/*/{RECORD}"))
    return [path.parent for path in records if is_id(path.parent.name)]


def bundle_folder(folder: Path, finding_id: str) -> Path:
    if not is_id(finding_id):
        raise ValueError(f"{finding_id!r} is not the id of a finding")
    return folder / "failures" / finding_id


def write_bundle(folder: Path, finding_id: str, files: Mapping[str, bytes]) -> None:
    """Store what `bundle_files` made, in place of an earlier bundle of that finding."""
    bundle = bundle_folder(folder, finding_id)
    names = BundleRecord.model_validate_json(files[RECORD]).files
    check_ours(bundle / RECORD, RECORD_MARK)
    # A damaged record lists nothing, and must not cost the new finding its bundle.
    earlier = _own_files(bundle) or (names if (bundle / RECORD).exists() else [])
    for name in names:
        if name not in earlier and (bundle / name).exists():
            raise FileError(bundle / name, "opconform did not write this, and will not replace it")
    # All is written before anything is replaced, so a full disk costs no earlier failure.
    bundle.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=bundle.parent, prefix=".draft-") as scratch:
        draft = Path(scratch, finding_id)
        for name in (RECORD, *names):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(files[name])
        remove_bundle(folder, finding_id)
        if not bundle.exists():
            draft.rename(bundle)
            return
        for name in (RECORD, *names):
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
