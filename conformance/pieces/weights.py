"""A model's stored tensors, each read only when it is asked for."""

from collections.abc import Iterator, Mapping
from math import prod
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from ...reports.files import FileError, naming

_LFS_POINTER = b"version https://git-lfs"
# Each mapping holds a file descriptor, so smaller tensors are copied.
_MAPPED_FROM = 2**22


class Weights(Mapping[str, np.ndarray]):
    """`path` is the model's file. A missing or short file of external data is an error at once."""

    def __init__(self, path: Path, tensors: Mapping[str, TensorProto]) -> None:
        self._path, self.protos = path, tensors
        self._in_use = WeakValueDictionary[str, np.ndarray]()
        for tensor in filter(uses_external_data, tensors.values()):
            _locate(tensor, path)

    def __getitem__(self, name: str) -> np.ndarray:
        array = self._in_use.get(name)
        if array is None:
            array = self._in_use[name] = to_array(self.protos[name], self._path)
        return array

    def __contains__(self, name: object) -> bool:
        return name in self.protos

    def __iter__(self) -> Iterator[str]:
        return iter(self.protos)

    def __len__(self) -> int:
        return len(self.protos)


def to_array(tensor: TensorProto, model: Path) -> np.ndarray:
    try:
        if not uses_external_data(tensor):
            return numpy_helper.to_array(tensor)
        file, offset, length = _locate(tensor, model)
        dtype, shape = helper.tensor_dtype_to_np_dtype(tensor.data_type), tuple(tensor.dims)
        is_unpacked = length == prod(shape) * dtype.itemsize
        if length >= _MAPPED_FROM and is_unpacked and not dtype.hasobject:
            return np.asarray(np.memmap(file, dtype, "r", offset, shape))
        content = np.fromfile(file, np.uint8, length, offset=offset).tobytes()
        return numpy_helper.to_array(
            TensorProto(data_type=tensor.data_type, dims=shape, raw_data=content)
        )
    except FileError:
        raise
    except (ValueError, TypeError, KeyError) as error:  # from NumPy, or a table of onnx's types
        raise FileError(model, f"its tensor {tensor.name!r} is damaged: {error}") from None


def refuse_lfs_pointer(path: Path) -> None:
    with naming(path, "be read"), path.open("rb") as file:
        start = file.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise FileError(path, "is a Git LFS pointer; `git lfs pull` fetches the file itself")


def _locate(tensor: TensorProto, model: Path) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's external data."""
    try:
        info = ExternalDataInfo(tensor)
    except ValueError as error:
        raise FileError(model, f"its tensor {tensor.name!r} is damaged: {error}") from None
    file = model.parent / info.location
    # Hugging Face's cache links a model and its data into one other folder.
    folders = (model.parent.resolve(), model.resolve().parent)
    is_inside = any(map(file.resolve().is_relative_to, folders))
    if not is_inside or Path(info.location).is_absolute():
        where = f"{info.location!r}, which must be a relative path inside the model's folder"
        raise FileError(model, f"keeps {tensor.name!r} in {where}")
    if not file.is_file():
        raise FileError(
            model, f"keeps {tensor.name!r} in the external file {file}, which is missing"
        )
    refuse_lfs_pointer(file)
    size, offset = file.stat().st_size, info.offset or 0
    length = max(size - offset, 0) if info.length is None else info.length
    if offset + length > size:
        needs = f"{tensor.name!r} ends at byte {offset + length:,}"
        raise FileError(file, f"is cut short: it has {size:,} bytes, and {needs}")
    return file, offset, length
