"""Failure bundles, and ONNX's test-data layout, which they extend."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, numpy_helper

from ..reference.case import Case
from . import pages, wording
from .evidence import Evidence, Outputs
from .files import MAX_FILE_BYTES, FileError, naming, read_bytes
from .model import BundleRecord, Finding, Run
from .store import RECORD, read_record

MODEL = "model.onnx"
# A runtime's other threads may crash only after the call that doomed them has returned.
CRASH_REPEATS = 20


@dataclass(frozen=True)
class Bundle:
    cases: list[Case]
    # For each case, its stored outputs. Empty where there are none.
    expected: list[Outputs]
    # None for plain test data, whose cases are independent. A bundle's last case is the failure.
    record: BundleRecord | None = None

    @property
    def repeats(self) -> int:
        return self.record.repeats if self.record else 1


def case_files(case: Case, expected: Outputs) -> dict[str, bytes]:
    """One case in ONNX's test-data layout, with a data set for each set of feeds."""
    model = case.model()
    files = {MODEL: model.SerializeToString()}
    for number, feeds in enumerate(case.feed_sets):
        for place, name in enumerate(_fed_names(model)):
            files[f"test_data_set_{number}/input_{place}.pb"] = _tensor_bytes(feeds[name], name)
    for position, output in enumerate(expected):
        number, place = divmod(position, len(case.outputs))
        content = _tensor_bytes(output, case.outputs[place])
        files[f"test_data_set_{number}/output_{place}.pb"] = content
    return files


def _earlier_case_files(case: Case, prefix: str) -> dict[str, bytes]:
    """onnx_test_runner takes any folder for a data set and any .onnx file for a model to test."""
    files = case_files(case, ())
    model = files.pop(MODEL)
    flat = {name.removeprefix("test_data_").replace("/", "_"): files[name] for name in files}
    return {f"{prefix}_{name}": content for name, content in {"model.pb": model, **flat}.items()}


def bundle_files(finding: Finding, evidence: Evidence, run: Run) -> dict[str, bytes]:
    """Every file of a finding's bundle, by its path in the bundle's folder."""
    before = [f"before_{place}" for place in range(len(evidence.cases) - 1)]
    files = _tensor_files(evidence, before)
    if finding.source:
        files["source.txt"] = finding.source.encode()
    if evidence.rewritten and MODEL in files:
        files["rewritten.pb"] = evidence.rewritten
    story = [wording.headline(finding, run), *wording.case_lines(finding.view)]
    files["repro.py"] = pages.render(
        "repro.py",
        finding=finding,
        run=run,
        story=wording.printable("\n".join(story)).split("\n"),
        before=before,
        at=evidence.at,
        unordered=evidence.unordered_axis,
        repeats=max(evidence.repeats, CRASH_REPEATS if finding.kind == "crash" else 1),
        may_refuse=finding.kind != "error" and (not evidence.expected or evidence.may_refuse),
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
    *earlier, last = evidence.cases
    if any(size > MAX_FILE_BYTES for size in _file_sizes(evidence)):
        return {}
    files = case_files(last, evidence.expected)
    for prefix, case in zip(before, earlier, strict=True):
        files |= _earlier_case_files(case, prefix)
    lowest, highest = evidence.allowed or (None, None)
    judged = evidence.wrong if evidence.judged is None else evidence.judged
    for name, array in {"judged": judged, "lowest": lowest, "highest": highest}.items():
        if array is not None:
            files[f"{name}.pb"] = _tensor_bytes(array, name)
    got = evidence.got_at
    if got is not None and got.nbytes <= MAX_FILE_BYTES:
        with contextlib.suppress(ValueError, TypeError, NotImplementedError):  # a type ONNX lacks
            files["got.pb"] = _tensor_bytes(got, "got")
    return files


def _file_sizes(evidence: Evidence) -> Iterator[int]:
    yield from (output.nbytes for output in evidence.expected)
    for case in evidence.cases:
        yield sum(constant.nbytes for constant in case.constants.values())
        yield from (tensor.nbytes for feeds in case.feed_sets for tensor in feeds.values())


def _tensor_bytes(array: np.ndarray, name: str) -> bytes:
    return numpy_helper.from_array(np.asarray(array), name).SerializeToString()


def _fed_names(model: ModelProto) -> list[str]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value.name for value in model.graph.input if value.name not in constants]


def find_bundles(path: Path) -> list[Path]:
    """The bundles and test-data folders at or under a folder.

    A folder that cannot be listed may be one too, so it is here for `read_bundle` to name.
    """
    found: list[str] = []
    for folder, inside, files in os.walk(path, onerror=lambda error: found.append(error.filename)):
        if MODEL in files or RECORD in files or "test_data_set_0" in inside:
            found.append(folder)
        if RECORD in files:  # a version 1 bundle has a folder for each earlier case
            inside.clear()
    return sorted(map(Path, found))


def read_bundle(path: Path) -> Bundle:
    """Read a bundle or a test-data folder, or raise `FileError`.

    This runs no code and follows no external data.
    """
    with naming(path, "be read"):
        if not (path / RECORD).exists():
            model, data_sets = _read_test_data(path)
            cases = [_case(model, [each], path / MODEL) for each in data_sets]
            # One data set fixes the shapes of one node, so that any executor can take it.
            cases = [replace(each, declared={}) if len(each.nodes) == 1 else each for each in cases]
            return Bundle(cases, [each.outputs for each in data_sets])
        record = read_record(path)
        before = [path / f"before_{place}" for place in range(record.predecessors)]
        if record.version == 1:
            earlier = [_case(*_read_test_data(folder), folder / MODEL) for folder in before]
        else:
            earlier = [_read_earlier_case(prefix) for prefix in before]
        model, data_sets = _read_test_data(path)
        expected = tuple(output for each in data_sets for output in each.outputs)
        if expected and not all(each.outputs for each in data_sets):
            raise FileError(path, "some of its data sets have lost their outputs")
        cases = [*earlier, _case(model, data_sets, path / MODEL)]
        return Bundle(cases, [*(() for _ in earlier), expected], record)


@dataclass(frozen=True)
class _DataSet:
    feeds: dict[str, np.ndarray]
    outputs: Outputs = ()


def _case(model: ModelProto, data_sets: Sequence[_DataSet], path: Path) -> Case:
    try:
        return Case.from_model(model, *(each.feeds for each in data_sets))
    except ValueError as error:
        raise FileError(path, str(error)) from None


def _read_test_data(folder: Path) -> tuple[ModelProto, list[_DataSet]]:
    model = _read_model(folder / MODEL)
    names = [each.name for each in folder.iterdir()]
    names = [name for name in names if re.fullmatch(r"test_data_set_\d+", name)]
    names.sort(key=lambda name: (len(name), name))
    return model, [_read_data_set(model, folder / name) for name in names or ["test_data_set_0"]]


def _read_data_set(model: ModelProto, folder: Path) -> _DataSet:
    inputs = [f"input_{place}.pb" for place in range(len(_fed_names(model)))]
    outputs = [f"output_{place}.pb" for place in range(len(model.graph.output))]
    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    # An expected output under a wrong name would go unchecked.
    for name in sorted(present.difference(inputs, outputs)):
        if name.endswith(".pb") and not name.startswith("."):
            raise FileError(folder / name, "is none of the model's inputs and outputs")
    feeds = _read_feeds(model, [folder / name for name in inputs])
    if present.isdisjoint(outputs):
        return _DataSet(feeds)
    return _DataSet(feeds, tuple(_read_tensor(folder / name) for name in outputs))


def _read_earlier_case(prefix: Path) -> Case:
    path = Path(f"{prefix}_model.pb")
    model = _read_model(path)

    def inputs(number: int) -> list[Path]:
        places = range(len(_fed_names(model)))
        return [Path(f"{prefix}_set_{number}_input_{place}.pb") for place in places]

    later = takewhile(lambda paths: any(map(Path.exists, paths)), map(inputs, count(1)))
    data_sets = [_DataSet(_read_feeds(model, paths)) for paths in (inputs(0), *later)]
    return _case(model, data_sets, path)


def _read_feeds(model: ModelProto, paths: Sequence[Path]) -> dict[str, np.ndarray]:
    return dict(zip(_fed_names(model), map(_read_tensor, paths), strict=True))


def _read_model(path: Path) -> ModelProto:
    try:
        model = ModelProto.FromString(read_bytes(path, MAX_FILE_BYTES))
    except DecodeError:
        raise FileError(path, "damaged, or not an ONNX model") from None
    for tensor in model.graph.initializer:
        _array(tensor, path)
    for attribute in (each for node in model.graph.node for each in node.attribute):
        if attribute.HasField("t"):
            _array(attribute.t, path)
    return model


def _read_tensor(path: Path) -> np.ndarray:
    return read_named_tensor(path)[1]


def read_named_tensor(path: Path) -> tuple[str, np.ndarray]:
    try:
        tensor = TensorProto.FromString(read_bytes(path, MAX_FILE_BYTES))
    except DecodeError:
        raise FileError(path, "damaged, or not an ONNX tensor") from None
    return tensor.name, _array(tensor, path)


def _array(tensor: TensorProto, path: Path) -> np.ndarray:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise FileError(path, "holds a tensor with external data, which is not followed")
    try:
        return numpy_helper.to_array(tensor)
    except Exception as error:  # onnx raises whatever NumPy or a table look-up does
        raise FileError(path, f"holds a damaged tensor: {error}") from None
