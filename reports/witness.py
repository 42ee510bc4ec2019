"""A small case as a table of plain values, for a known-failures file."""

import json
from collections.abc import Mapping
from math import prod
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    Discriminator,
    Field,
    NonNegativeInt,
    Tag,
    ValidationError,
    model_validator,
)

from ..reference import graphs
from ..reference.case import Case
from ..reference.dtypes import DTYPES, dtype_name, family
from ..reference.operators import OPERATORS
from ..reference.protos import Node
from ..reference.schema import Attribute
from ..reference.spelling import unknown
from .model import GRAPHS

# A tensor is written out up to this many values. A longer one must repeat within that many.
_MOST_VALUES = 256
_ALWAYS_WHOLE, _MOST_NODES = 16, 64
_MOST_ELEMENTS, _MOST_WHEN_EMPTY = 2**26, 2**56
_JSON_TYPES = {"integer": (int,), "bool": (bool,), "string": (str,), "float": (int, float)}


class Tensor(BaseModel, extra="forbid"):
    dtype: str
    shape: list[NonNegativeInt] = Field(max_length=64)
    # A JSON list, repeated to fill the shape. TOML's own has no room for the largest uint64.
    values: str

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.dtype not in DTYPES:
            raise ValueError(unknown("dtype", self.dtype, DTYPES))
        if prod(self.shape) > _MOST_ELEMENTS or prod(filter(None, self.shape)) >= _MOST_WHEN_EMPTY:
            raise ValueError(f"a witness may have {_MOST_ELEMENTS:,} elements in a tensor")
        try:
            count, size = self._period().size, prod(self.shape)
        except (TypeError, ValueError, OverflowError, RecursionError):
            raise ValueError(f"{self.values[:60]!r} is not a list of {self.dtype}") from None
        if not min(size, 1) <= count <= size:
            raise ValueError(f"{count} values do not fill the shape {self.shape}")
        return self

    def array(self) -> np.ndarray:
        return np.resize(self._period(), self.shape)

    def _period(self) -> np.ndarray:
        dtype, words = DTYPES[self.dtype], json.loads(self.values)
        if not isinstance(words, list):
            raise TypeError
        part = _part(dtype)
        return np.concatenate([np.empty(0, part), *(_read(w, part) for w in words)]).view(dtype)


class Witness(BaseModel, extra="forbid"):
    op: str
    opset: int = Field(ge=1, le=1024)
    attributes: dict[str, int | str | list[int] | Tensor] = {}
    constants: list[str] = []
    blank: bool = False
    # Their number or, if some are absent, their names with "" for those.
    outputs: Annotated[int, Field(ge=1, le=1024)] | list[str] = 1
    inputs: dict[str, Tensor] = Field(min_length=1)

    def case(self) -> Case:
        inputs, attributes = _arrays(self.inputs), _attributes(self.attributes)
        return Case.of(
            self.op, self.opset, inputs, attributes, self.constants, self.blank, self.outputs
        )


class _Node(BaseModel, extra="forbid"):
    op: str
    inputs: list[str] = []
    outputs: list[str]
    attributes: dict[str, int | str | list[int] | Tensor] = {}


class GraphWitness(BaseModel, extra="forbid"):
    op: Literal["graphs"]
    opset: int = Field(ge=1, le=1024)
    outputs: list[str]
    dims: dict[str, list[int | str]] = {}  # with "" for an open one that has no name
    nodes: list[_Node] = Field(min_length=1, max_length=_MOST_NODES)
    constants: dict[str, Tensor] = {}
    feeds: list[dict[str, Tensor]] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_valid(self) -> Self:
        try:
            self.case()
        except LookupError as error:
            raise ValueError(f"the graph has no tensor {error}") from None
        return self

    def case(self) -> Case:
        nodes = [
            Node(each.op, (*each.inputs,), (*each.outputs,), _attributes(each.attributes))
            for each in self.nodes
        ]
        dims = {
            name: (*(None if n == "" else n for n in each),) for name, each in self.dims.items()
        }
        tensors = list(map(_arrays, self.feeds)), _arrays(self.constants)
        return graphs.checked(nodes, self.opset, self.outputs, *tensors, dims, most=_MOST_ELEMENTS)


def _kind(witness: object) -> str:
    op = witness.get("op") if isinstance(witness, dict) else getattr(witness, "op", None)
    return "graph" if op == GRAPHS else "node"


AnyWitness = Annotated[
    Annotated[Witness, Tag("node")] | Annotated[GraphWitness, Tag("graph")], Discriminator(_kind)
]


def witness_of(case: Case) -> Witness | GraphWitness | None:
    """None for a case that cannot be written down, such as a large one with no pattern."""
    try:
        if case.is_single and case.op in OPERATORS:
            return Witness.model_validate(_node_fields(case))
        return GraphWitness.model_validate(_graph_fields(case))
    except ValidationError:
        return None


def _graph_fields(case: Case) -> dict[str, object]:
    dims = graphs.open_dims(case)
    return {
        "op": GRAPHS,
        "opset": case.opset,
        "outputs": case.outputs,
        "dims": {name: ["" if n is None else n for n in each] for name, each in dims.items()},
        "nodes": [{**vars(node), "attributes": _table(node.attributes)} for node in case.nodes],
        "constants": _table(case.constants),
        "feeds": list(map(_table, case.feed_sets)),
    }


def _node_fields(case: Case) -> dict[str, object]:
    return {
        "op": case.op,
        "opset": case.opset,
        "attributes": _table(dict(sorted(case.attributes.items()))),
        "constants": sorted(case.constant_inputs),
        "blank": case.blank,
        "outputs": len(case.outputs) if all(case.node.outputs) else case.output_names,
        "inputs": _table(case.inputs),
    }


def _table(values: Mapping[str, Attribute]) -> dict[str, object]:
    return {name: _fields(x) if isinstance(x, np.ndarray) else x for name, x in values.items()}


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.array() for name, tensor in tensors.items()}


def _attributes(table: Mapping[str, int | str | list[int] | Tensor]) -> dict[str, Attribute]:
    return {name: _attribute(value) for name, value in table.items()}


def _attribute(value: int | str | list[int] | Tensor) -> Attribute:
    if isinstance(value, Tensor):
        return value.array()
    return tuple(value) if isinstance(value, list) else value


def _fields(array: np.ndarray) -> dict[str, object] | None:
    flat, name = np.ascontiguousarray(array).ravel(), dtype_name(array.dtype)
    period = flat.size if flat.size <= _ALWAYS_WHOLE else _period(flat)
    if period is None or name not in DTYPES:
        return None
    parts = flat[:period].astype(DTYPES[name]).view(_part(DTYPES[name]))
    words = [_word(parts[at : at + 1]) for at in range(parts.size)]
    return {"dtype": name, "shape": array.shape, "values": json.dumps(words)}


def _period(flat: np.ndarray) -> int | None:
    items = flat if flat.dtype.hasobject else flat.view(np.uint8).reshape(flat.size, -1)
    for period in range(1, min(flat.size, _MOST_VALUES) + 1):
        # The start rules out most periods, and cheaply.
        if all(np.array_equal(x[period:], x[:-period]) for x in (items[: 2 * _MOST_VALUES], items)):
            return period
    return None


def _word(one: np.ndarray) -> object:
    """An element in its shortest spelling, or as its bits where that would lose some of a NaN's."""
    if family(dtype_name(one.dtype)) != "float":
        return one.item()
    number = float(str(one[0]))
    is_exact = _read(number, one.dtype).tobytes() == one.tobytes()
    return number if is_exact else hex(one.view(f"u{one.itemsize}").item())


def _read(word: object, dtype: np.dtype) -> np.ndarray:
    kind = family(dtype_name(dtype))
    if kind == "float" and isinstance(word, str) and word.startswith("0x"):
        return np.array([int(word, 16)], f"u{dtype.itemsize}").view(dtype)
    if type(word) not in _JSON_TYPES[kind]:
        raise TypeError
    with np.errstate(over="ignore"):
        return np.array([word], dtype)


def _part(dtype: np.dtype) -> np.dtype:
    """A complex number is written as two reals."""
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype
