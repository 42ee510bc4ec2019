"""A small case as a table of plain values, for a known-failures file."""

import json
from math import prod
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from ..reference.case import Case
from ..reference.dtypes import DTYPES, differences, dtype_name
from ..reference.spelling import unknown

# A tensor is written out up to this many values. A longer one must repeat within that many.
_MOST_VALUES = 256
_MOST_ELEMENTS = 2**26


class _Tensor(BaseModel, extra="forbid"):
    dtype: str
    shape: list[NonNegativeInt] = Field(max_length=64)
    # A JSON list, repeated to fill the shape. TOML's own has no room for the largest uint64.
    values: str

    def array(self) -> np.ndarray:
        if self.dtype not in DTYPES:
            raise ValueError(unknown("dtype", self.dtype, DTYPES))
        if prod(self.shape) > _MOST_ELEMENTS:
            raise ValueError(f"a witness may have {_MOST_ELEMENTS:,} elements in a tensor")
        dtype = DTYPES[self.dtype]
        try:
            flat = np.array(json.loads(self.values), _part(dtype)).ravel().view(dtype)
        except (TypeError, ValueError, OverflowError, RecursionError):
            raise ValueError(f"{self.values[:60]!r} is not a list of {self.dtype}") from None
        if prod(self.shape) and not flat.size:
            raise ValueError(f"a tensor of shape {self.shape} needs values")
        return np.resize(flat, self.shape)


class Witness(BaseModel, extra="forbid"):
    op: str
    opset: int
    attributes: dict[str, int | str | list[int]] = {}
    constants: list[str] = []
    blank: bool = False
    outputs: int = Field(default=1, ge=1, le=1024)
    inputs: dict[str, _Tensor] = Field(min_length=1)

    def case(self) -> Case:
        inputs = {name: tensor.array() for name, tensor in self.inputs.items()}
        attributes = {n: tuple(v) if isinstance(v, list) else v for n, v in self.attributes.items()}
        return Case.of(
            self.op, self.opset, inputs, attributes, self.constants, self.blank, self.outputs
        )


def table_of(case: Case) -> dict[str, Any] | None:
    """What `Witness` reads. None for a case that is too large to write down, or a graph."""
    if not case.is_single:
        return None
    inputs = {name: _tensor(array) for name, array in case.inputs.items()}
    if None in inputs.values():
        return None
    fields = {
        "op": case.op,
        "opset": case.opset,
        "attributes": case.attributes,
        "constants": sorted(case.constant_inputs),
        "blank": case.blank,
        "outputs": len(case.outputs),
        "inputs": inputs,
    }
    return Witness.model_validate(fields).model_dump(exclude_defaults=True)


def _tensor(array: np.ndarray) -> _Tensor | None:
    flat = array.ravel()
    period = flat.size if flat.size <= 16 else _period(flat)
    if period is None or flat.size > _MOST_ELEMENTS:
        return None
    values = np.ascontiguousarray(flat[:period]).view(_part(array.dtype)).tolist()
    text = json.dumps(values, ensure_ascii=False)
    return _Tensor(dtype=dtype_name(array.dtype), shape=list(array.shape), values=text)


def _period(flat: np.ndarray) -> int | None:
    for period in range(1, min(flat.size, _MOST_VALUES) + 1):
        for part in (flat[: 2 * _MOST_VALUES], flat):  # the start rules out most, and cheaply
            if differences(part[period:], part[: part.size - period]).size:
                break
        else:
            return period
    return None


def _part(dtype: np.dtype) -> np.dtype:
    """A complex number is written as two reals."""
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype
