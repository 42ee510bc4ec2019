"""Draw inputs that a real model will take: token ids, masks, lengths and positions."""

from collections.abc import Iterator
from math import prod

import numpy as np
from numpy.random import Generator

from ...reference.definition import Reshaper, Shape
from ...reference.dtypes import dtype_name
from ...reference.operators import OPERATORS
from ...reference.schema import schema
from ..generate import values
from .data import DataSet
from .engines import Refused
from .loading import Input, Model, operator_name
from .sizes import Sizes, shape_of, sizes_text

_MOST_ELEMENTS = 2**31


def draw(model: Model, sizes: Sizes, rng: Generator) -> DataSet:
    shapes = {each.name: shape_of(each, sizes) for each in model.inputs}
    for each in model.inputs:
        if each.shape is None:
            raise Refused(f"the model gives its input {each.name!r} no shape, so pass --data")
        if prod(shapes[each.name]) > _MOST_ELEMENTS:
            shape = list(shapes[each.name])
            raise Refused(f"{each.name!r} would have the shape {shape}, which is too large")
    feeds = {each.name: _tensor(model, each, shapes, rng) for each in model.inputs}
    return DataSet(f"drawn inputs with {sizes_text(sizes)}" if sizes else "drawn inputs", feeds)


def _tensor(model: Model, wanted: Input, shapes: dict[str, Shape], rng: Generator) -> np.ndarray:
    name, shape, dtype = wanted.name.lower(), shapes[wanted.name], wanted.dtype
    if dtype.hasobject:
        return values.fill(rng, dtype_name(dtype), "exact", prod(shape)).reshape(shape)
    if "mask" in name:
        tensor = np.ones(shape)
        if len(shape) > 1 and shape[-1] > 1:
            tensor[1:, ..., -1] = 0  # all rows but the first are padded
    elif dtype.kind not in "iub":
        tensor = rng.uniform(0.25, 1, shape)  # as a scale must be, and a pixel may
    elif "len" in name:
        tensor = np.full(shape, _longest(shapes, wanted.name))
    elif "pos" in name and shape:
        tensor = np.broadcast_to(np.arange(shape[-1]), shape)
    elif dtype.itemsize == 1 and len(shape) > 2:  # an image
        tensor = rng.integers(2 if dtype.kind == "b" else 128, size=shape)
    else:
        rows = min(_table_rows(model, wanted.name), default=2)
        tensor = rng.integers(max(min(rows, _most(dtype)), 1), size=shape)
    return np.asarray(tensor).astype(dtype)


def _most(dtype: np.dtype) -> int:
    return 2 if dtype.kind == "b" else int(np.iinfo(dtype).max)


def _longest(shapes: dict[str, Shape], name: str) -> int:
    """The length of the sequences that an input of lengths describes."""
    others = [other for other, shape in shapes.items() if len(shape) > 1 and other != name]
    related = [other for other in others if name.startswith(other)] or others
    return shapes[related[0]][1] if related else 1


def _table_rows(model: Model, name: str) -> Iterator[int]:
    """The length of each weight that a tensor indexes, be it reshaped or cast on the way."""
    for node in model.nodes:
        if name not in node.input:
            continue
        op, position = operator_name(node), list(node.input).index(name)
        keeps_values = op in ("Cast", "Identity") or isinstance(OPERATORS.get(op), Reshaper)
        if keeps_values and position == 0:
            yield from _table_rows(model, node.output[0])
        elif op in OPERATORS and schema(op).inputs.name(position) == "indices":
            axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
            dims = model.shapes.get(node.input[0], ())
            if node.input[0] in model.weights:
                dims = model.weights.protos[node.input[0]].dims
            if -len(dims) <= axis < len(dims) and isinstance(rows := dims[axis], int):
                yield rows
