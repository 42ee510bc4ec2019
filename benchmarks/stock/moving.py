"""The operators that cut, repeat and rearrange a tensor."""

from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from .draws import DTYPES, FLAGS, int64s, shapes, tensors
from .example import Example


def _either_sign(draw: st.DrawFn, chosen: Sequence[int], rank: int) -> np.ndarray:
    return int64s([draw(st.sampled_from([axis, axis - rank])) for axis in chosen])


def _some_axes(draw: st.DrawFn, rank: int) -> np.ndarray:
    chosen = draw(st.lists(st.integers(0, rank - 1), min_size=1, unique=True))
    return _either_sign(draw, chosen, rank)


@st.composite
def _slice(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    chosen = _some_axes(draw, data.ndim)
    sizes = [data.shape[axis] for axis in chosen]
    feeds = {
        "data": data,
        # Before the axis, onnx.reference clamps a start otherwise than ONNX's text does.
        "starts": int64s([draw(st.integers(-size, size + 2)) for size in sizes]),
        "ends": int64s([draw(st.integers(-size - 2, size + 2)) for size in sizes]),
        "axes": chosen,
    }
    if draw(st.booleans()):
        feeds["steps"] = int64s([draw(st.sampled_from([1, 2, 3, -1, -2, -3])) for _ in sizes])
    return Example("Slice", 13, feeds)


@st.composite
def _pad(draw: st.DrawFn) -> Example:
    data, mode = draw(tensors()), draw(st.sampled_from(["constant", "reflect", "edge", "wrap"]))
    chosen = _some_axes(draw, data.ndim) if draw(st.booleans()) else None
    sizes = data.shape if chosen is None else [data.shape[axis] for axis in chosen]
    pads = [draw(st.integers(0, size - 1 if mode == "reflect" else 3)) for size in (*sizes, *sizes)]
    feeds = {"data": data, "pads": int64s(pads)}
    if chosen is not None or draw(st.booleans()):
        feeds["constant_value"] = draw(hnp.arrays(data.dtype, ()))
    if chosen is not None:
        feeds["axes"] = chosen
    return Example("Pad", 19, feeds, mode=mode)


@st.composite
def _tile(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    repeats = draw(hnp.arrays(np.int64, data.ndim, elements=st.integers(0, 3)))
    return Example("Tile", 13, {"input": data, "repeats": repeats})


@st.composite
def _expand(draw: st.DrawFn) -> Example:
    data = draw(tensors(min_dims=0))
    shape = draw(hnp.broadcastable_shapes(data.shape, max_dims=4, max_side=6))
    return Example("Expand", 13, {"input": data, "shape": int64s(shape)})


@st.composite
def _transpose(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    perm = draw(st.none() | st.permutations(range(data.ndim)))
    return Example("Transpose", 13, {"data": data}, perm=perm)


@st.composite
def _reshape(draw: st.DrawFn) -> Example:
    data, allowzero = draw(tensors()), draw(FLAGS)
    shape, left = [], data.size
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([n for n in range(1, left + 1) if left % n == 0])))
        left //= shape[-1]
    shape.append(left)
    for axis, size in enumerate(data.shape[: len(shape)]):
        if not allowzero and shape[axis] == size and draw(st.booleans()):
            shape[axis] = 0
    if draw(st.booleans()):
        shape[draw(st.integers(0, len(shape) - 1))] = -1
    return Example("Reshape", 14, {"data": data, "shape": int64s(shape)}, allowzero=allowzero)


@st.composite
def _flatten(draw: st.DrawFn) -> Example:
    data = draw(tensors())
    return Example("Flatten", 13, {"input": data}, axis=draw(st.integers(-data.ndim, data.ndim)))


@st.composite
def _squeeze(draw: st.DrawFn) -> Example:
    feeds = {"data": (data := draw(tensors()))}
    ones = [axis for axis, size in enumerate(data.shape) if size == 1]
    if ones and draw(st.booleans()):
        chosen = draw(st.lists(st.sampled_from(ones), min_size=1, unique=True))
        feeds["axes"] = _either_sign(draw, chosen, data.ndim)
    return Example("Squeeze", 13, feeds)


@st.composite
def _unsqueeze(draw: st.DrawFn) -> Example:
    data, count = draw(tensors(min_dims=0)), draw(st.integers(1, 3))
    rank = data.ndim + count
    chosen = _either_sign(draw, draw(st.permutations(range(rank)))[:count], rank)
    return Example("Unsqueeze", 13, {"data": data, "axes": chosen})


@st.composite
def _depth_to_space(draw: st.DrawFn) -> Example:
    block, mode = draw(st.integers(1, 3)), draw(st.sampled_from(["DCR", "CRD"]))
    batch, channels, height, width = draw(shapes(min_dims=4))
    data = draw(hnp.arrays(DTYPES, (batch, channels * block**2, height, width)))
    return Example("DepthToSpace", 13, {"input": data}, blocksize=block, mode=mode)


@st.composite
def _space_to_depth(draw: st.DrawFn) -> Example:
    block = draw(st.integers(1, 3))
    batch, channels, height, width = draw(shapes(min_dims=4))
    data = draw(hnp.arrays(DTYPES, (batch, channels, height * block, width * block)))
    return Example("SpaceToDepth", 13, {"input": data}, blocksize=block)


@st.composite
def _reverse_sequence(draw: st.DrawFn) -> Example:
    data, time = draw(tensors(min_dims=2)), draw(FLAGS)
    lengths = hnp.arrays(np.int64, data.shape[1 - time], elements=st.integers(1, data.shape[time]))
    feeds = {"input": data, "sequence_lens": draw(lengths)}
    return Example("ReverseSequence", 13, feeds, time_axis=time, batch_axis=1 - time)


STRATEGIES = {
    "Slice": _slice(),
    "Pad": _pad(),
    "Tile": _tile(),
    "Expand": _expand(),
    "Transpose": _transpose(),
    "Reshape": _reshape(),
    "Flatten": _flatten(),
    "Squeeze": _squeeze(),
    "Unsqueeze": _unsqueeze(),
    "DepthToSpace": _depth_to_space(),
    "SpaceToDepth": _space_to_depth(),
    "ReverseSequence": _reverse_sequence(),
}
