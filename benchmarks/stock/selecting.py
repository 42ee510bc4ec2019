"""The operators that select, order or add up values, and those that make indices."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from onnx import numpy_helper

from .draws import DTYPES, FLAGS, NUMBERS, SIDES, axes, int64s, shapes, tensors
from .example import Example


def _ordered() -> st.SearchStrategy[np.ndarray]:
    """Tensors without NaN, to which ONNX gives no place in an order."""
    return hnp.arrays(NUMBERS, shapes(), elements={"allow_nan": False})


@st.composite
def _where(draw: st.DrawFn) -> Example:
    dtype = draw(DTYPES)
    drawn = draw(hnp.mutually_broadcastable_shapes(num_shapes=3, max_dims=4, max_side=6))
    inputs = zip(("condition", "X", "Y"), (bool, dtype, dtype), drawn.input_shapes, strict=True)
    feeds = {name: draw(hnp.arrays(kind, shape)) for name, kind, shape in inputs}
    return Example("Where", 16, feeds, [dtype])


@st.composite
def _one_hot(draw: st.DrawFn) -> Example:
    depth, kinds = draw(SIDES), st.sampled_from(["int64", "int32", "float32"])
    indices = draw(hnp.arrays(kinds, shapes(), elements=st.integers(-depth - 2, depth + 1)))
    values = draw(hnp.arrays(NUMBERS, 2, elements=st.integers(0, 100)))
    feeds = {"indices": indices, "depth": np.array(depth, draw(kinds)), "values": values}
    axis = draw(st.integers(-indices.ndim - 1, indices.ndim))
    return Example("OneHot", 11, feeds, [values.dtype], axis=axis)


@st.composite
def _compress(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    axis = draw(st.none() | axes(data))
    length = draw(st.integers(1, data.size if axis is None else data.shape[axis]))
    feeds = {"input": data, "condition": draw(hnp.arrays(bool, length))}
    return Example("Compress", 11, feeds, axis=axis)


@st.composite
def _non_zero(draw: st.DrawFn) -> Example:
    return Example("NonZero", 13, {"X": draw(tensors())}, [np.int64])


@st.composite
def _top_k(draw: st.DrawFn) -> Example:
    data = draw(_ordered())
    axis = draw(axes(data))
    feeds = {"X": data, "K": int64s([draw(st.integers(1, data.shape[axis]))])}
    return Example("TopK", 11, feeds, [data.dtype, np.int64], axis=axis, largest=draw(FLAGS))


@st.composite
def _extreme(draw: st.DrawFn, op: str) -> Example:
    data = draw(_ordered())
    flags = {"keepdims": draw(FLAGS), "select_last_index": draw(FLAGS)}
    return Example(op, 13, {"data": data}, [np.int64], axis=draw(axes(data)), **flags)


@st.composite
def _unique(draw: st.DrawFn) -> Example:
    data = draw(_ordered())
    outputs, axis = [data.dtype, np.int64, np.int64, np.int64], draw(st.none() | axes(data))
    return Example("Unique", 11, {"X": data}, outputs, axis=axis, sorted=draw(FLAGS))


@st.composite
def _cum_sum(draw: st.DrawFn) -> Example:
    kinds = st.sampled_from(["float32", "float16", "float64", "int32", "int64", "uint32", "uint64"])
    data = draw(hnp.arrays(kinds, shapes()))
    feeds = {
        "x": data,
        "axis": np.array(draw(axes(data)), draw(st.sampled_from(["int32", "int64"]))),
    }
    return Example("CumSum", 14, feeds, exclusive=draw(FLAGS), reverse=draw(FLAGS))


@st.composite
def _shape(draw: st.DrawFn) -> Example:
    data = draw(tensors(min_dims=0))
    bounds = st.none() | st.integers(-data.ndim - 2, data.ndim + 2)
    return Example("Shape", 15, {"data": data}, [np.int64], start=draw(bounds), end=draw(bounds))


@st.composite
def _range(draw: st.DrawFn) -> Example:
    dtype = draw(st.sampled_from(["float32", "float64", "int16", "int32", "int64"]))
    # Quarters keep the count clear of rounding.
    unit = 0.25 if "float" in dtype else 1
    bounds, deltas = st.integers(-100, 100), st.integers(-10, 10).filter(bool)
    drawn = {"start": draw(bounds), "limit": draw(bounds), "delta": draw(deltas)}
    return Example("Range", 11, {name: np.array(n * unit, dtype) for name, n in drawn.items()})


@st.composite
def _constant_of_shape(draw: st.DrawFn) -> Example:
    feeds = {"input": int64s(draw(shapes(min_dims=0)))}
    if draw(st.booleans()):
        return Example("ConstantOfShape", 20, feeds, [np.float32])
    value = draw(hnp.arrays(DTYPES, 1))
    return Example(
        "ConstantOfShape", 20, feeds, [value.dtype], value=numpy_helper.from_array(value)
    )


STRATEGIES = {
    "Where": _where(),
    "OneHot": _one_hot(),
    "Compress": _compress(),
    "NonZero": _non_zero(),
    "TopK": _top_k(),
    "ArgMax": _extreme("ArgMax"),
    "ArgMin": _extreme("ArgMin"),
    "Unique": _unique(),
    "CumSum": _cum_sum(),
    "Shape": _shape(),
    "Range": _range(),
    "ConstantOfShape": _constant_of_shape(),
}
