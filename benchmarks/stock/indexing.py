"""The scatters, the gathers, Trilu, Concat and Split."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from .draws import SIDES, axes, tensors
from .example import Example

_REDUCTIONS = st.sampled_from(["none", "add", "mul", "max", "min"])


def _indices(size: int, shape: Any) -> st.SearchStrategy[np.ndarray]:
    return hnp.arrays(np.int64, shape, elements=st.integers(-size, size - 1))


def _tuples(draw: st.DrawFn, sizes: Sequence[int], shape: tuple[int, ...]) -> np.ndarray:
    return np.stack([draw(_indices(size, shape)) for size in sizes], axis=-1)


@st.composite
def _scatter_nd(draw: st.DrawFn) -> Example:
    data, reduction = draw(tensors()), draw(_REDUCTIONS)
    sizes = data.shape[: draw(st.integers(1, data.ndim))]
    if reduction == "none":  # ONNX forbids duplicates here
        slots = draw(st.lists(st.integers(0, prod(sizes) - 1), min_size=1, unique=True))
        indices = np.stack(np.unravel_index(slots, sizes), axis=-1)
    else:
        indices = _tuples(draw, sizes, draw(hnp.array_shapes(min_dims=0, max_dims=2, max_side=6)))
    updates = draw(hnp.arrays(data.dtype, indices.shape[:-1] + data.shape[len(sizes) :]))
    feeds = {"data": data, "indices": indices, "updates": updates}
    return Example("ScatterND", 18, feeds, reduction=reduction)


@st.composite
def _trilu(draw: st.DrawFn) -> Example:
    feeds = {"input": draw(tensors(min_dims=2))}
    if draw(st.booleans()):
        feeds["k"] = np.array(draw(st.integers(-8, 8)))
    return Example("Trilu", 14, feeds, upper=draw(st.integers(0, 1)))


@st.composite
def _scatter_elements(draw: st.DrawFn) -> Example:
    data, reduction = draw(tensors()), draw(_REDUCTIONS)
    axis = draw(axes(data))
    shape = [draw(st.integers(1, size)) for size in data.shape]
    shape[axis] = 1 if reduction == "none" else draw(SIDES)
    indices = draw(_indices(data.shape[axis], tuple(shape)))
    updates = draw(hnp.arrays(data.dtype, indices.shape))
    feeds = {"data": data, "indices": indices, "updates": updates}
    return Example("ScatterElements", 18, feeds, axis=axis, reduction=reduction)


@st.composite
def _gather_nd(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    batch = draw(st.integers(0, data.ndim - 1))
    sizes = data.shape[batch:][: draw(st.integers(1, data.ndim - batch))]
    shape = data.shape[:batch] + draw(hnp.array_shapes(min_dims=0, max_dims=2, max_side=6))
    feeds = {"data": data, "indices": _tuples(draw, sizes, shape)}
    return Example("GatherND", 13, feeds, batch_dims=batch)


@st.composite
def _gather_elements(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    axis, shape = draw(axes(data)), list(data.shape)
    shape[axis] = draw(SIDES)
    feeds = {"data": data, "indices": draw(_indices(data.shape[axis], tuple(shape)))}
    return Example("GatherElements", 13, feeds, axis=axis)


@st.composite
def _gather(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    axis = draw(axes(data))
    indices = draw(_indices(data.shape[axis], hnp.array_shapes(min_dims=0, max_dims=2, max_side=6)))
    return Example("Gather", 13, {"data": data, "indices": indices}, axis=axis)


@st.composite
def _tensor_scatter(draw: st.DrawFn) -> Example:
    cache, mode = draw(tensors(min_dims=2)), draw(st.sampled_from(["linear", "circular"]))
    axis, shape = draw(st.integers(1, cache.ndim - 1)), list(cache.shape)
    shape[axis] = draw(st.integers(1, cache.shape[axis]))
    feeds = {"past_cache": cache, "update": draw(hnp.arrays(cache.dtype, tuple(shape)))}
    if draw(st.booleans()):
        last = cache.shape[axis] - shape[axis] if mode == "linear" else 3 * cache.shape[axis]
        starts = hnp.arrays(np.int64, len(cache), elements=st.integers(0, last))
        feeds["write_indices"] = draw(starts)
    return Example("TensorScatter", 24, feeds, axis=axis, mode=mode)


@st.composite
def _concat(draw: st.DrawFn) -> Example:
    first = draw(tensors())
    axis, shape, feeds = draw(axes(first)), list(first.shape), {"first": first}
    for number, length in enumerate(draw(st.lists(SIDES, max_size=4))):
        shape[axis] = length
        feeds[f"other_{number}"] = draw(hnp.arrays(first.dtype, tuple(shape)))
    return Example("Concat", 13, feeds, axis=axis)


@st.composite
def _split(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    axis = draw(axes(data))
    cuts = sorted(draw(st.lists(st.integers(0, data.shape[axis]), max_size=4)))
    sizes = np.diff([0, *cuts, data.shape[axis]])
    return Example(
        "Split", 18, {"input": data, "split": sizes}, [data.dtype] * len(sizes), axis=axis
    )


STRATEGIES = {
    "ScatterND": _scatter_nd(),
    "Trilu": _trilu(),
    "ScatterElements": _scatter_elements(),
    "GatherND": _gather_nd(),
    "GatherElements": _gather_elements(),
    "Gather": _gather(),
    "TensorScatter": _tensor_scatter(),
    "Concat": _concat(),
    "Split": _split(),
}
