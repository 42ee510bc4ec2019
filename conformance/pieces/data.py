"""Read the user's inputs: ONNX's test data, or NumPy's files by input name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from ...reference.dtypes import dtype_name
from ...reference.protos import Tensors
from ...reference.spelling import unknown
from ...reports.bundle import read_named_tensor
from ...reports.files import FileError, naming
from .loading import Input
from .weights import refuse_lfs_pointer

_FORMS = "input_0.pb and so on, NAME.npy for each input, .npz files, or folders of those"


@dataclass(frozen=True, eq=False)
class DataSet:
    source: str  # where it is from, in words
    feeds: Tensors


@dataclass(frozen=True, eq=False)
class _Found:
    file: Path
    name: str  # of an input, or "input_N" for the N-th
    tensor: np.ndarray


def read_data(path: Path, inputs: Sequence[Input]) -> list[DataSet]:
    """Every data set at a path, or a `FileError` that names the cause."""
    with naming(path, "be read"):
        if path.is_dir():
            folders = [path, *filter(Path.is_dir, _listed(path))]
            sets = [each for folder in folders for each in _sets(folder, _listed(folder), inputs)]
        else:
            path.stat()
            sets = list(_sets(path, [path], inputs))
    if not sets:
        raise FileError(path, f"holds no inputs; --data takes {_FORMS}")
    return sets


def _listed(folder: Path) -> list[Path]:
    """Without hidden files, and with test_data_set_2 before test_data_set_10."""
    paths = [each for each in folder.iterdir() if not each.name.startswith(".")]
    return sorted(paths, key=lambda each: (len(each.name), each.name))


def _sets(source: Path, files: Sequence[Path], inputs: Sequence[Input]) -> Iterator[DataSet]:
    """Each archive is a data set, and the loose tensors together are one."""
    names, loose = [each.name for each in inputs], []
    for file in files:
        suffix = file.suffix.lower()
        is_output = file.stem not in names and re.fullmatch(r"output_\d+", file.stem)
        if suffix not in (".pb", ".npy", ".npz") or is_output or not file.is_file():
            continue
        refuse_lfs_pointer(file)
        if suffix == ".pb":
            # Test data goes by position, but a tensor that names an input knows better.
            name, tensor = read_named_tensor(file)
            loose.append(_Found(file, name if name in names else _place(file, names), tensor))
        elif suffix == ".npy":
            loose += _read_numpy(file)
        else:
            yield _data_set(file, _read_numpy(file), inputs)
    if loose:
        yield _data_set(source, loose, inputs)


def _place(file: Path, names: Sequence[str]) -> str:
    """The input that a file of test data is for. An input may be called input_1 and come first."""
    places = {f"input_{place}": name for place, name in enumerate(names)}
    return places.get(file.stem, file.stem)


def _read_numpy(file: Path) -> list[_Found]:
    try:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return [_Found(file, file.stem, loaded)]
        with loaded:
            return [_Found(file, name, np.asarray(loaded[name])) for name in loaded]
    except (ValueError, EOFError, BadZipFile, ZlibError, TokenError, MemoryError):
        cause = "is damaged, is not NumPy's, or holds pickled objects, which are not loaded"
        raise FileError(file, cause) from None


def _data_set(source: Path, found: Sequence[_Found], inputs: Sequence[Input]) -> DataSet:
    named = {each.name: each for each in inputs}
    # A name with a slash or a colon cannot be a file's.
    places = {f"input_{place}": each for place, each in enumerate(inputs)}
    is_by_place = not named.keys() >= {each.name for each in found}
    is_by_place &= places.keys() >= {each.name for each in found}
    feeds = {}
    for each in found:
        wanted = (places if is_by_place else named).get(each.name)
        if wanted is None:
            raise FileError(each.file, unknown("input", each.name, named))
        if wanted.name in feeds:
            raise FileError(each.file, f"is a second tensor for the input {wanted.name!r}")
        feeds[wanted.name] = _fitted(each, wanted)
    if missing := [name for name in named if name not in feeds]:
        raise FileError(source, f"has no tensor for the input {', '.join(map(repr, missing))}")
    return DataSet(str(source), {name: feeds[name] for name in named})


def _fitted(found: _Found, wanted: Input) -> np.ndarray:
    tensor = found.tensor
    if tensor.dtype.kind in "US":
        tensor = np.asarray(np.char.decode(tensor) if tensor.dtype.kind == "S" else tensor, object)
    # NumPy saves a type that is not its own, such as bfloat16, as bare bytes.
    if wanted.dtype.isbuiltin != 1 and tensor.dtype == f"V{wanted.dtype.itemsize}":
        tensor = tensor.view(wanted.dtype)
    if not tensor.dtype.isnative:
        tensor = tensor.astype(tensor.dtype.newbyteorder())
    if tensor.dtype != wanted.dtype:
        types = f"{dtype_name(wanted.dtype)}, not {dtype_name(tensor.dtype)}"
        raise FileError(found.file, f"the input {wanted.name!r} must be {types}")
    if wanted.shape is not None:
        pairs = zip(wanted.shape, tensor.shape, strict=False)
        differs = any(isinstance(dim, int) and dim != size for dim, size in pairs)
        if differs or tensor.ndim != len(wanted.shape):
            dims = ", ".join("?" if dim is None else str(dim) for dim in wanted.shape)
            shapes = f"[{dims}], not {list(tensor.shape)}"
            raise FileError(found.file, f"the input {wanted.name!r} must have the shape {shapes}")
    return np.asarray(tensor, order="C")
