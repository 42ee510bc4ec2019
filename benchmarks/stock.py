"""The suite that one would write in an afternoon, as a peer for opconform.

It takes what Hypothesis and ONNX offer as it comes: `hypothesis.extra.numpy` for the tensors,
`ReferenceEvaluator` for the answer and `assert_allclose` with the tolerances of ONNX's node tests.
`STRATEGIES[op]` draws an `Example`, and `check(run, example)` raises if `run` gets it wrong.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from onnx import ModelProto, helper
from onnx.reference import ReferenceEvaluator

Run = Callable[[ModelProto, dict[str, np.ndarray]], Sequence[np.ndarray]]

_DTYPES = st.sampled_from(
    "float32 float16 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool".split()  # noqa: SIM905
)
_REDUCTIONS = st.sampled_from(["none", "add", "mul", "max", "min"])
_SIDES = st.integers(1, 6)


class Example:
    def __init__(
        self, op: str, opset: int, feeds: dict[str, np.ndarray], outputs: int = 1, **attributes: Any
    ) -> None:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        names, kind = [f"output_{n}" for n in range(outputs)], inputs[0].type.tensor_type.elem_type
        results = [helper.make_tensor_value_info(name, kind, None) for name in names]
        node = helper.make_node(op, list(feeds), names, **attributes)
        self.feeds = feeds
        self.model = helper.make_model_gen_version(
            helper.make_graph([node], op, inputs, results),
            opset_imports=[helper.make_opsetid("", opset)],
        )

    @cached_property
    def expected(self) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return list(map(np.asarray, ReferenceEvaluator(self.model).run(None, self.feeds)))


def check(run: Run, example: Example) -> None:
    expected = example.expected
    assert_close(run(example.model, example.feeds), expected)


def assert_close(got: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> None:
    with np.errstate(all="ignore"):
        for ours, theirs in zip(got, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-7, strict=True)


def _tensors(min_dims: int = 1) -> st.SearchStrategy[np.ndarray]:
    return hnp.arrays(_DTYPES, hnp.array_shapes(min_dims=min_dims, max_dims=4, max_side=6))


def _indices(size: int, shape: Any) -> st.SearchStrategy[np.ndarray]:
    return hnp.arrays(np.int64, shape, elements=st.integers(-size, size - 1))


def _tuples(draw: st.DrawFn, sizes: Sequence[int], shape: tuple[int, ...]) -> np.ndarray:
    return np.stack([draw(_indices(size, shape)) for size in sizes], axis=-1)


def _axes(data: np.ndarray) -> st.SearchStrategy[int]:
    return st.integers(-data.ndim, data.ndim - 1)


@st.composite
def _scatter_nd(draw: st.DrawFn) -> Example:
    data, reduction = draw(_tensors()), draw(_REDUCTIONS)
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
    feeds = {"input": draw(_tensors(min_dims=2))}
    if draw(st.booleans()):
        feeds["k"] = np.array(draw(st.integers(-8, 8)))
    return Example("Trilu", 14, feeds, upper=draw(st.integers(0, 1)))


@st.composite
def _scatter_elements(draw: st.DrawFn) -> Example:
    data, reduction = draw(_tensors()), draw(_REDUCTIONS)
    axis = draw(_axes(data))
    shape = [draw(st.integers(1, size)) for size in data.shape]
    shape[axis] = 1 if reduction == "none" else draw(_SIDES)
    indices = draw(_indices(data.shape[axis], tuple(shape)))
    updates = draw(hnp.arrays(data.dtype, indices.shape))
    feeds = {"data": data, "indices": indices, "updates": updates}
    return Example("ScatterElements", 18, feeds, axis=axis, reduction=reduction)


@st.composite
def _gather_nd(draw: st.DrawFn) -> Example:
    data = draw(_tensors())
    batch = draw(st.integers(0, data.ndim - 1))
    sizes = data.shape[batch:][: draw(st.integers(1, data.ndim - batch))]
    shape = data.shape[:batch] + draw(hnp.array_shapes(min_dims=0, max_dims=2, max_side=6))
    feeds = {"data": data, "indices": _tuples(draw, sizes, shape)}
    return Example("GatherND", 13, feeds, batch_dims=batch)


@st.composite
def _gather_elements(draw: st.DrawFn) -> Example:
    data = draw(_tensors())
    axis, shape = draw(_axes(data)), list(data.shape)
    shape[axis] = draw(_SIDES)
    feeds = {"data": data, "indices": draw(_indices(data.shape[axis], tuple(shape)))}
    return Example("GatherElements", 13, feeds, axis=axis)


@st.composite
def _gather(draw: st.DrawFn) -> Example:
    data = draw(_tensors())
    axis = draw(_axes(data))
    indices = draw(_indices(data.shape[axis], hnp.array_shapes(min_dims=0, max_dims=2, max_side=6)))
    return Example("Gather", 13, {"data": data, "indices": indices}, axis=axis)


@st.composite
def _tensor_scatter(draw: st.DrawFn) -> Example:
    cache, mode = draw(_tensors(min_dims=2)), draw(st.sampled_from(["linear", "circular"]))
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
    first = draw(_tensors())
    axis, shape, feeds = draw(_axes(first)), list(first.shape), {"first": first}
    for number, length in enumerate(draw(st.lists(_SIDES, max_size=4))):
        shape[axis] = length
        feeds[f"other_{number}"] = draw(hnp.arrays(first.dtype, tuple(shape)))
    return Example("Concat", 13, feeds, axis=axis)


@st.composite
def _split(draw: st.DrawFn) -> Example:
    data = draw(_tensors())
    axis = draw(_axes(data))
    cuts = sorted(draw(st.lists(st.integers(0, data.shape[axis]), max_size=4)))
    sizes = np.diff([0, *cuts, data.shape[axis]])
    return Example("Split", 18, {"input": data, "split": sizes}, len(sizes), axis=axis)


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
