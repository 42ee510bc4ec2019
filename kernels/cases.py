"""Read a package's fixed correctness cases from its test.json. Opens no device."""

# ruff: noqa: RUF012 - pydantic copies mutable defaults

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from .documents import Document, Model, read_document, require_known
from .dtypes import DTYPES
from .errors import PackageError
from .manifest import AttributeValue, Dtype, Manifest
from .package import BUILT_IN, package_folders
from .variadic import MAX_PARTS, whole_name

__all__ = ["KernelCase", "package_folders", "read_cases"]


@dataclass(frozen=True)
class KernelCase:
    name: str
    op: str
    inputs: dict[str, np.ndarray]
    attributes: dict[str, AttributeValue]
    expected: dict[str, np.ndarray] | None
    outputs: int  # how many the node has


def _number(value: Any) -> Any:
    if not isinstance(value, int | float) and value not in ("nan", "inf", "-inf"):
        raise ValueError(f'{value!r} is not a number, true, false, "nan", "inf" or "-inf"')
    return value


class _Tensor(Model):
    dtype: Dtype
    shape: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(max_length=64)
    data: list[Annotated[Any, AfterValidator(_number)]]

    def array(self) -> np.ndarray:
        if len(self.data) != math.prod(self.shape):
            raise ValueError(f"{len(self.data)} values do not fill the shape {self.shape}")
        values = [float(value) if isinstance(value, str) else value for value in self.data]
        with np.errstate(over="raise"):
            array = np.array(values, dtype=object).astype(DTYPES[self.dtype])
        if "float" not in self.dtype and array.tolist() != self.data:
            raise ValueError(f"not every value is of type {self.dtype}")
        return array.reshape(self.shape)


class _Case(Model):
    new_in_format_2 = ("outputs",)

    name: str
    attributes: dict[str, AttributeValue] = {}
    inputs: dict[str, _Tensor]
    expected: dict[str, _Tensor] | None = None
    outputs: int | None = Field(None, ge=1, le=MAX_PARTS)  # by default, those that are expected


class _TestFile(Document):
    op: str
    cases: list[_Case]


def _check_names(path: Path | str, op: str, cases: list[_Case]) -> None:
    """A misspelt name would leave a case checking nothing. The built-in packages have ONNX's."""
    folder = BUILT_IN / f"ai.onnx.{op}"
    if folder not in package_folders():
        return
    manifest = read_document(folder / "manifest.json", Manifest)
    inputs = [spec.name for spec in manifest.inputs]
    outputs = [spec.name for spec in manifest.outputs]

    def as_declared(names: Iterable[str]) -> list[str]:
        return [whole_name(n) if whole_name(n) in manifest.variadic else n for n in names]

    for case in cases:
        place = f"{path}: case {case.name!r}"
        require_known(case.attributes, manifest.attributes, place, "attribute")
        require_known(as_declared(case.inputs), inputs, place, "input")
        require_known(as_declared(case.expected or ()), outputs, place, "output")


def read_cases(path: Path | str) -> list[KernelCase]:
    file = read_document(Path(path), _TestFile)
    op = file.op.rpartition(".")[2]
    _check_names(path, op, file.cases)

    def arrays(case: _Case, tensors: dict[str, _Tensor]) -> dict[str, np.ndarray]:
        result = {}
        for name, tensor in tensors.items():
            try:
                result[name] = tensor.array()
            except (ValueError, ArithmeticError) as error:
                raise PackageError(f"{path}: case {case.name!r}: {name}: {error}") from None
        return result

    return [
        KernelCase(
            name=case.name,
            op=op,
            inputs=arrays(case, case.inputs),
            attributes=case.attributes,
            expected=arrays(case, case.expected) if case.expected else None,
            outputs=case.outputs or len(case.expected or ()) or 1,
        )
        for case in file.cases
    ]
