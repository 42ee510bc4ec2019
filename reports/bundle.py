"""Failure bundles, and ONNX's test-data layout, which they extend."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, numpy_helper

from ..reference.case import Case
from . import pages, wording
from .evidence import Evidence
from .files import MAX_FILE_BYTES, FileError, check_size
from .model import BundleRecord, Finding, Run
from .store import RECORD, read_record

# A runtime's other threads may crash only after the call that doomed them has returned.
CRASH_REPEATS = 20


@dataclass(frozen=True)
class Bundle:
    cases: list[Case]
    # For each case, the stored output if there is one.
    expected: list[np.ndarray | None]
    # None for plain test data, whose cases are independent. A bundle's last case is the failure.
    record: BundleRecord | None = None

    @property
    def repeats(self) -> int:
        return self.record.repeats if self.record else 1


def case_files(case: Case, expected: np.ndarray | None) -> dict[str, bytes]:
    """One case in ONNX's test-data layout."""
    model, feeds = case.model(), case.feeds()
    files = {"model.onnx": model.SerializeToString()}
    for place, name in enumerate(_fed_names(model)):
        files[f"test_data_set_0/input_{place}.pb"] = _tensor_bytes(feeds[name], name)
    if expected is not None:
        files["test_data_set_0/output_0.pb"] = _tensor_bytes(expected, model.graph.output[0].name)
    return files


def bundle_files(finding: Finding, evidence: Evidence, run: Run) -> dict[str, bytes]:
    """Every file of a finding's bundle, by its path in the bundle's folder."""
    before = [f"before_{place}" for place in range(len(evidence.cases) - 1)]
    files = _tensor_files(evidence, before)
    if finding.source:
        files["source.txt"] = finding.source.encode()
    story = [wording.headline(finding, run), *wording.case_lines(finding.view)]
    files["repro.py"] = pages.render(
        "repro.py",
        finding=finding,
        run=run,
        story=wording.printable("\n".join(story)).split("\n"),
        before=before,
        repeats=max(evidence.repeats, CRASH_REPEATS if finding.kind == "crash" else 1),
        may_refuse=finding.kind != "error" and (evidence.expected is None or evidence.may_refuse),
        folder=str(Path.cwd()),
    ).encode()
    files["README.md"] = pages.render("bundle.md", finding=finding, run=run, files=files).encode()
    record = BundleRecord(
        run=run,
        finding=finding,
        repeats=evidence.repeats,
        predecessors=len(before),
        files=list(files),
    )
    return files | {RECORD: record.model_dump_json().encode()}


def _tensor_files(evidence: Evidence, before: list[str]) -> dict[str, bytes]:
    tensors = [array for case in evidence.cases for array in case.inputs.values()]
    if any(t is not None and t.nbytes > MAX_FILE_BYTES for t in (*tensors, evidence.expected)):
        return {}
    files = case_files(evidence.cases[-1], evidence.expected)
    for folder, case in zip(before, evidence.cases, strict=False):
        files |= {f"{folder}/{name}": content for name, content in case_files(case, None).items()}
    lowest, highest = evidence.allowed or (None, None)
    judged = evidence.wrong if evidence.judged is None else evidence.judged
    for name, array in {"judged": judged, "lowest": lowest, "highest": highest}.items():
        if array is not None:
            files[f"{name}.pb"] = _tensor_bytes(array, name)
    if evidence.got is not None and evidence.got.nbytes <= MAX_FILE_BYTES:
        with contextlib.suppress(ValueError, TypeError, NotImplementedError):  # a type ONNX lacks
            files["got.pb"] = _tensor_bytes(evidence.got, "got")
    return files


def _tensor_bytes(array: np.ndarray, name: str) -> bytes:
    return numpy_helper.from_array(np.asarray(array), name).SerializeToString()


def _fed_names(model: ModelProto) -> list[str]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value.name for value in model.graph.input if value.name not in constants]


def find_bundles(path: Path) -> list[Path]:
    """The bundles and test-data folders at or under a folder. A predecessor is not one."""
    folders = {model.parent for model in path.rglob("model.onnx")}
    return sorted(
        folder
        for folder in folders
        if not (folder.name.startswith("before_") and (folder.parent / RECORD).exists())
    )


def read_bundle(path: Path) -> Bundle:
    """Read a bundle or a test-data folder. This runs no code and follows no external data."""
    record = read_record(path) if (path / RECORD).exists() else None
    folders = [path / f"before_{place}" for place in range(record.predecessors if record else 0)]
    pairs = [pair for folder in (*folders, path) for pair in _read_cases(folder)]
    return Bundle([case for case, _ in pairs], [output for _, output in pairs], record)


def _read_cases(folder: Path) -> list[tuple[Case, np.ndarray | None]]:
    path = folder / "model.onnx"
    check_size(path, MAX_FILE_BYTES)
    try:
        model = ModelProto.FromString(path.read_bytes())
    except DecodeError:
        raise FileError(path, "damaged, or not an ONNX model") from None
    for tensor in model.graph.initializer:
        _array(tensor, path)
    data_sets = [
        each for each in folder.iterdir() if re.fullmatch(r"test_data_set_\d+", each.name)
    ] or [folder / "test_data_set_0"]
    pairs = []
    for data in sorted(data_sets, key=lambda each: (len(each.name), each.name)):
        names = enumerate(_fed_names(model))
        feeds = {name: _read_tensor(data / f"input_{place}.pb") for place, name in names}
        output = data / "output_0.pb"
        expected = _read_tensor(output) if output.exists() else None
        try:
            pairs.append((Case.from_model(model, feeds), expected))
        except ValueError as error:
            raise FileError(path, str(error)) from None
    return pairs


def _read_tensor(path: Path) -> np.ndarray:
    check_size(path, MAX_FILE_BYTES)
    try:
        return _array(TensorProto.FromString(path.read_bytes()), path)
    except DecodeError:
        raise FileError(path, "damaged, or not an ONNX tensor") from None


def _array(tensor: TensorProto, path: Path) -> np.ndarray:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise FileError(path, "holds a tensor with external data, which is not followed")
    try:
        return numpy_helper.to_array(tensor)
    except Exception as error:  # onnx raises whatever NumPy or a table look-up does
        raise FileError(path, f"holds a damaged tensor: {error}") from None
