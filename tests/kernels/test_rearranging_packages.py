"""The packages that cut, join, rearrange and select, against NumPy and on device tensors."""

# ruff: noqa: C408 - these dicts are keyword arguments

import gc
import math

import numpy as np
import pytest

from opconform.kernels import InvalidCall, UnsupportedCall, get_kernel
from opconform.kernels.schedule import NodeFacts
from opconform.kernels.variadic import MAX_PARTS, flattened

LEAST, MOST = -(2**63), 2**63 - 1
SIZES = [0, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 8, 8, 8, 16, 16]


class Draw:
    """Each operator's method gives the arguments of a valid call, and NumPy's outputs for it."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dtype = np.dtype(self.pick(["float32", "float16", "float16", "int8"]))

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, low=0, high=4):
        return [self.pick(SIZES) for _ in range(self.between(low, high))]

    def tensor(self, shape):
        """Any bits, so NaNs with payloads and subnormals too."""
        bits = self.rng.bytes(math.prod(shape) * self.dtype.itemsize)
        return np.frombuffer(bits, self.dtype).reshape(shape)

    def axes(self, rank):
        chosen = self.rng.permutation(rank)[: self.between(0, rank)]
        return [int(axis) - self.pick([0, rank]) for axis in chosen]

    def stretchable(self, shape):
        return [self.pick([1, size, size]) for size in shape[self.between(0, len(shape)) :]]

    def Slice(self):
        data = self.tensor(self.shape())
        axes, expected, starts, ends, steps = self.axes(data.ndim), data, [], [], []
        for axis in axes:
            size = data.shape[axis]
            starts.append(self.pick([0, 0, 8, MOST, LEAST, self.between(-size - 2, size + 2)]))
            ends.append(self.pick([MOST, MOST, LEAST, self.between(-size - 2, size + 2)]))
            steps.append(self.pick([1, 1, 1, 1, 2, 3, -1, -2, MOST, LEAST]))
            # Unlike NumPy, ONNX brings a start before the first element back to it.
            taken = range(size)[max(starts[-1], -size) : ends[-1] : steps[-1]]
            expected = expected.take(np.array(list(taken), int), axis)
        return dict(data=data, starts=starts, ends=ends, axes=axes, steps=steps), [expected]

    def Pad(self):
        mode = self.pick(["constant", "reflect", "edge", "wrap"])
        least = 0 if mode == "constant" else 1
        data = self.tensor([max(size, least) for size in self.shape(1, 3)])
        axes, pads = self.axes(data.ndim), np.zeros((data.ndim, 2), int)
        for axis in axes:
            pads[axis] = [self.pick([-8, -1, 0, 0, 1, 2, 8, 8, 19]) for _ in range(2)]
            if data.shape[axis] + pads[axis].clip(max=0).sum() < least:
                pads[axis] = abs(pads[axis])
        crops = zip((-pads).clip(0), data.shape, strict=True)
        cropped = data[tuple(slice(front, size - back) for (front, back), size in crops)]
        value, bits = self.tensor([]), f"u{self.dtype.itemsize}"
        options = {"constant_values": value.view(bits)} if mode == "constant" else {}
        expected = np.pad(cropped.view(bits), pads.clip(0), mode, **options).view(self.dtype)
        pads = pads[axes].T.ravel()
        return dict(data=data, pads=pads, constant_value=value, axes=axes, mode=mode), [expected]

    def parts(self):
        shape = self.shape(1, 3)
        axis = self.between(-len(shape), len(shape) - 1)
        lengths = [self.pick(SIZES) for _ in range(self.pick([1, 2, 2, 3, 4, 7, 8, 70]))]
        shape[axis] = sum(lengths)
        whole = self.tensor(shape)
        return whole, np.split(whole, np.cumsum(lengths)[:-1], axis), axis

    def Concat(self):
        whole, parts, axis = self.parts()
        return dict(inputs=parts, axis=axis), [whole]

    def Split(self):
        whole, parts, axis = self.parts()
        return dict(input=whole, split=[part.shape[axis] for part in parts], axis=axis), parts

    def Tile(self):
        data = self.tensor(self.shape(0, 3))
        repeats = [self.pick([0, 1, 1, 1, 2, 2, 3]) for _ in data.shape]
        return dict(input=data, repeats=repeats), [np.tile(data, repeats)]

    def Expand(self):
        whole = self.shape()
        data, shape = self.tensor(self.stretchable(whole)), self.stretchable(whole)
        expected = np.broadcast_to(data, np.broadcast_shapes(data.shape, shape))
        return dict(input=data, shape=shape), [expected]

    def Transpose(self):
        shape = self.pick([self.shape(), [self.between(8, 70), *self.shape(0, 2), 34]])
        data = self.tensor(shape)
        perm = self.pick([None, self.rng.permutation(data.ndim)])
        return dict(data=data, perm=perm), [data.transpose(perm)]

    def Reshape(self):
        data = self.tensor(self.shape())
        shape = self.rng.permutation(data.shape).astype(int)
        if data.size and data.ndim:
            shape[self.between(0, data.ndim - 1)] = -1
        return dict(data=data, shape=shape, allowzero=1), [data.reshape(shape)]

    def Flatten(self):
        data = self.tensor(self.shape())
        axis = self.between(-data.ndim, data.ndim)
        shape = math.prod(data.shape[:axis]), math.prod(data.shape[axis:])
        return dict(input=data, axis=axis), [data.reshape(shape)]

    def Squeeze(self):
        data = self.tensor(self.shape())
        ones = tuple(axis for axis in self.axes(data.ndim) if data.shape[axis] == 1)
        axes = self.pick([None, ones])
        return dict(data=data, axes=axes), [data.squeeze(axes)]

    def Unsqueeze(self):
        rank = self.between(0, 4)
        axes = self.axes(rank)
        data = self.tensor(self.shape(rank - len(axes), rank - len(axes)))
        return dict(data=data, axes=axes), [np.expand_dims(data, axes)]

    def blocks(self):
        (n, c, h, w), block = self.shape(4, 4), self.between(1, 3)
        space, mode = self.tensor([n, c, h * block, w * block]), self.pick(["DCR", "CRD"])
        phases = [space[..., y::block, x::block] for y in range(block) for x in range(block)]
        depth = np.stack(phases, 1 if mode == "DCR" else 2).reshape(n, c * block**2, h, w)
        return space, depth, dict(blocksize=block, mode=mode)

    def DepthToSpace(self):
        space, depth, attributes = self.blocks()
        return dict(input=depth, **attributes), [space]

    def SpaceToDepth(self):
        space, depth, attributes = self.blocks()
        return dict(input=space, **attributes), [depth]

    def ReverseSequence(self):
        data, time = self.tensor(self.shape(2, 4)), self.between(0, 1)
        lengths = self.rng.integers(data.shape[time] + 1, size=data.shape[1 - time])
        expected = data.copy()
        for sequence, length in zip(expected.swapaxes(0, 1 - time), lengths, strict=True):
            sequence[:length] = sequence[:length][::-1]
        arguments = dict(input=data, sequence_lens=lengths, time_axis=time, batch_axis=1 - time)
        return arguments, [expected]

    def Where(self):
        shape = self.shape()
        condition = np.asarray(self.rng.random(self.stretchable(shape)) < 0.5)
        x, y = self.tensor(self.stretchable(shape)), self.tensor(self.stretchable(shape))
        return dict(condition=condition, X=x, Y=y), [np.where(condition, x, y)]


OPERATORS = [name for name in vars(Draw) if name[0].isupper()]


@pytest.fixture(scope="module")
def kernels(device):
    return {op: get_kernel(f"ai.onnx.{op}", device=device) for op in [*OPERATORS, "ScatterND"]}


def bits_of(array):
    return array.dtype, array.shape, array.tobytes()


def uploaded(device, value):
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return [device.upload(part) for part in value]
    return device.upload(value)


@pytest.mark.parametrize("op", OPERATORS)
def test_every_variant_moves_the_bits_that_numpy_does(device, kernels, op):
    kernel, reached = kernels[op], set()
    first = kernel.manifest.inputs[0].name
    for seed in range(150):
        arguments, expected = getattr(Draw(seed), op)()
        if seed % 2:
            arguments[first] = uploaded(device, arguments[first])
        call = kernel.bind(**arguments)
        for variant in call.variants:
            outputs = flattened(call.run(variant)).values()
            got = [bits_of(np.asarray(output)) for output in outputs]
            assert got == list(map(bits_of, expected)), (seed, variant)
        reached.update(call.variants)
    assert reached == set(kernel.variants)


def test_a_dispatch_of_over_65535_workgroups_is_folded(kernels):
    long = np.arange(2**24 + 3, dtype=np.int32)
    output = kernels["Concat"](inputs=[long[:1], long], axis=0)["concat_result"]
    assert output[0] == 0 and np.array_equal(output[1:], long)


def test_the_most_parts_make_a_round_trip(kernels):
    whole = np.arange(2 * MAX_PARTS, dtype=np.float16).reshape(2, -1)
    parts = kernels["Split"](input=whole, axis=1, num_outputs=MAX_PARTS)["outputs"]
    assert len(parts) == MAX_PARTS
    assert np.array_equal(kernels["Concat"](inputs=parts, axis=1)["concat_result"], whole)


def test_a_python_number_takes_the_dtype_of_the_data(kernels):
    data = np.float16([1, 2])
    padded = kernels["Pad"](data=data, pads=[1, 0], constant_value=0.5)["output"]
    assert bits_of(padded) == bits_of(np.float16([0.5, 1, 2]))
    masked = kernels["Where"](condition=[True, False], X=data, Y=-np.inf)["output"]
    assert bits_of(masked) == bits_of(np.float16([1, -np.inf]))


def test_an_empty_list_serves_as_indices(kernels):
    output = kernels["ReverseSequence"](input=ones(3, 0), sequence_lens=[])["Y"]
    assert output.shape == (3, 0)


def test_a_concat_takes_seven_parts_in_a_dispatch(kernels):
    call = kernels["Concat"].bind(inputs=[ones(2, 4)] * 15, axis=1)
    assert [len(call.shaders(variant)) for variant in call.variants] == [3, 3]


class TestViews:
    @pytest.fixture
    def pair(self, device, kernels):
        base = device.upload(np.float32([1, 2, 3, 4]))
        return [base, kernels["Reshape"](data=base, shape=[2, 2])["reshaped"]]

    def test_a_view_shares_the_buffer_and_runs_nothing(self, kernels, pair):
        base, view = pair
        assert view.buffer is base.buffer
        assert kernels["Flatten"].bind(input=view).shaders() == []

    def test_a_view_outlives_its_base(self, device, pair):
        view = pair.pop()
        pair.clear()
        gc.collect()
        others = [device.upload(np.float32([7, 7, 7, 7])) for _ in range(4)]
        assert view.buffer not in [other.buffer for other in others]
        assert view.numpy().tolist() == [[1, 2], [3, 4]]

    @pytest.mark.parametrize("target", range(3))
    def test_a_write_in_place_changes_no_other_tensor(self, kernels, pair, target):
        tensors = [*pair, kernels["Unsqueeze"](data=pair[1], axes=[0])["expanded"]]
        buffer, data = pair[0].buffer, tensors[target]
        corner = [[0] * len(data.shape)]
        kernels["ScatterND"](data=data, indices=corner, updates=np.float32([9]), in_place=True)
        for tensor in tensors:
            assert tensor.numpy().ravel().tolist() == [9 if tensor is data else 1, 2, 3, 4]
        assert pair[0].buffer is buffer

    def test_a_view_can_be_read_while_its_base_is_overwritten(self, kernels, pair):
        base, view = pair
        indices = [[[3], [2]], [[1], [0]]]
        kernels["ScatterND"](data=base, indices=indices, updates=view, in_place=True)
        assert base.numpy().tolist() == [4, 3, 2, 1]

    def test_a_view_without_company_is_overwritten_where_it_is(self, kernels, pair):
        view = pair.pop()
        pair.clear()
        buffer = view.buffer
        kernels["ScatterND"](data=view, indices=[[0, 0]], updates=np.float32([9]), in_place=True)
        assert view.buffer is buffer

    @pytest.mark.parametrize("length", [-1, 3])
    def test_a_view_carries_a_failed_check(self, device, kernels, pair, length):
        lengths = device.upload(np.array([1, length]))
        tainted = kernels["ReverseSequence"](input=pair[1], sequence_lens=lengths)["Y"]
        with pytest.raises(InvalidCall, match="out of range"):
            kernels["Flatten"](input=tainted)["output"].numpy()


def ones(*shape):
    return np.ones(shape, np.float32)


DATA, INPUT = {"data": ones(2, 3)}, {"input": ones(2, 3)}
SLICE = DATA | {"starts": [0, 0], "ends": [1, 1]}
IMAGE = {"input": ones(1, 4, 2, 3)}


@pytest.mark.parametrize(
    ("op", "arguments", "cause"),
    [
        ("Slice", SLICE | {"steps": [1, 0]}, "include 0"),
        ("Slice", SLICE | {"axes": [1, -1]}, "repeat an axis"),
        ("Slice", SLICE | {"axes": [0, 2]}, "rank 2, so not all"),
        ("Slice", SLICE | {"ends": [1]}, "length 2, but ends 1"),
        ("Slice", SLICE | {"starts": [[0, 0]]}, "starts must have rank 1"),
        ("Slice", SLICE | {"ends": np.int32([1, 1])}, "ends is int32, but starts is int64"),
        ("Slice", SLICE | {"ends": [1, None]}, r"ends is \[1, None\], not a list of int64"),
        ("Slice", SLICE | {"ends": [1, MOST + 1]}, "not a list of int64"),
        ("Slice", SLICE | {"data": [[1], [2, 3]]}, "data is not a tensor"),
        ("Pad", DATA | {"pads": [1, 1]}, "2 axes call for 4"),
        ("Pad", DATA | {"pads": [-2, 0, -1, 0]}, "negative size"),
        ("Pad", DATA | {"pads": [-2, 0, 1, 0], "mode": "edge"}, "axis 0 is empty"),
        ("Pad", DATA | {"pads": [MOST, 0, MOST, 0]}, "overflows int64"),
        ("Pad", DATA | {"pads": [0] * 4, "constant_value": ones(2)}, "must be a scalar"),
        ("Pad", {"data": np.int8([1]), "pads": [0, 0], "constant_value": 200}, "cannot hold"),
        ("Pad", {"data": np.ones(1, "bfloat16"), "pads": [0, 0], "constant_value": 1e39}, "hold"),
        ("Pad", {"data": np.int8([1]), "pads": [0, 0], "constant_value": 0.5}, "is float64"),
        ("Concat", {"inputs": [ones(2)]}, "attribute 'axis' is missing"),
        ("Concat", {"inputs": [], "axis": 0}, "'inputs' is missing"),
        ("Concat", {"inputs": ones(2, 2), "axis": 0}, "not a list of tensors"),
        ("Concat", {"inputs_0": ones(2), "inputs_2": ones(2), "axis": 0}, "inputs_0 and onward"),
        ("Concat", {"inputs": [ones(2)], "inputs_0": ones(2), "axis": 0}, "as a list, or as"),
        ("Concat", {"inputs": [ones(2, 1), ones(2)], "axis": 1}, r"has shape \[2\]"),
        ("Concat", {"inputs": [ones(2, 1), ones(3, 1)], "axis": 1}, "only along axis 1"),
        ("Concat", {"inputs": [ones(2), np.int8([1])], "axis": 0}, "inputs_1 is int8"),
        ("Split", INPUT, "needs split or num_outputs"),
        ("Split", INPUT | {"split": [2], "num_outputs": 1}, "exclude each other"),
        ("Split", INPUT | {"split": [3, -1]}, "negative size"),
        ("Split", INPUT | {"split": [MOST, MOST, 4]}, "not to the length 2"),
        ("Split", INPUT | {"num_outputs": 0}, "one part or more"),
        ("Split", INPUT | {"num_outputs": MOST}, "used up before the last"),
        ("Tile", INPUT | {"repeats": [2]}, "length 1, but input has rank 2"),
        ("Tile", INPUT | {"repeats": [1, -1]}, "negative count"),
        ("Tile", INPUT | {"repeats": [2**32, 2**32]}, "overflows int64"),
        ("Expand", INPUT | {"shape": [2]}, "does not broadcast"),
        ("Expand", INPUT | {"shape": [-1, 1, 1]}, "negative size"),
        ("Transpose", DATA | {"perm": [0, 0]}, "each of the 2 axes once"),
        ("Transpose", DATA | {"perm": [0, -1]}, "counting from 0"),
        ("Transpose", DATA | {"perm": 0}, "not of type ints"),
        ("Transpose", DATA | {"perm": [0.0, 1.0]}, "a list of integers"),
        ("Reshape", DATA | {"shape": [-1, -1]}, "more than one -1"),
        ("Reshape", DATA | {"shape": [-2, -3]}, "other than -1"),
        ("Reshape", DATA | {"shape": [4, -1]}, "cannot hold the 6 elements"),
        ("Reshape", DATA | {"shape": [2, 3, 0]}, "does not have"),
        ("Reshape", {"data": ones(0), "shape": [0, -1], "allowzero": 1}, "could be any size"),
        ("Reshape", {"data": ones(0), "shape": [2**32, 2**32]}, "cannot hold the 0 elements"),
        ("Flatten", INPUT | {"axis": 3}, "axis 3 is out of range"),
        ("Squeeze", DATA | {"axes": [0]}, "have size 1"),
        ("Unsqueeze", DATA | {"axes": [0, -4]}, "repeat an axis"),
        ("Unsqueeze", DATA | {"axes": [3]}, "the output has rank 3"),
        ("DepthToSpace", IMAGE | {"blocksize": 0}, "not 1 or more"),
        ("DepthToSpace", IMAGE | {"blocksize": 2**32}, "does not divide the 4 channels"),
        ("SpaceToDepth", IMAGE | {"blocksize": 2}, "does not divide the height and width"),
        ("SpaceToDepth", INPUT | {"blocksize": 1}, "rank 2, not 4"),
        ("ReverseSequence", INPUT | {"sequence_lens": [0, 3, 0]}, r"out of range \[0, 2\]"),
        ("ReverseSequence", INPUT | {"sequence_lens": [0, 0]}, r"calls for \[3\]"),
        ("ReverseSequence", INPUT | {"sequence_lens": [0, 0], "batch_axis": 0}, "both 0"),
        ("Where", {"condition": [True] * 2, "X": ones(3), "Y": ones(3)}, "do not broadcast"),
    ],
)
def test_an_invalid_call_names_its_cause(kernels, op, arguments, cause):
    with pytest.raises(InvalidCall, match=cause):
        kernels[op](**arguments)


@pytest.mark.parametrize(
    ("op", "arguments", "cause"),
    [
        ("Tile", INPUT | {"repeats": [2**20, 2**20]}, "device's limit"),
        ("Expand", {"input": ones(0), "shape": [2**30, 2**30, 2**30, 1]}, "NumPy has no shape"),
        ("Unsqueeze", DATA | {"axes": range(63)}, "rank 65"),
        ("Concat", {"inputs": [ones(1)] * (MAX_PARTS + 1), "axis": 0}, "limit of 1,024"),
        ("Split", {"input": ones(0), "num_outputs": MOST}, "limit of 1,024"),
    ],
)
def test_a_valid_call_past_a_limit_is_unsupported(kernels, op, arguments, cause):
    with pytest.raises(UnsupportedCall, match=cause):
        kernels[op](**arguments)


def test_an_older_split_node_makes_as_many_equal_parts_as_it_has_outputs(kernels):
    bind, data = kernels["Split"].bind, np.int32([1, 2, 3, 4])
    parts = bind(NodeFacts(opset=13, outputs=2), input=data).run()["outputs"]
    assert [part.tolist() for part in parts] == [[1, 2], [3, 4]]
    with pytest.raises(InvalidCall, match="into 3 equal parts"):
        bind(NodeFacts(opset=13, outputs=3), input=data)
    with pytest.raises(InvalidCall, match="needs split or num_outputs"):
        bind(NodeFacts(opset=18, outputs=2), input=data)
    with pytest.raises(InvalidCall, match="the node has 3 outputs"):
        bind(NodeFacts(opset=18, outputs=3), input=data, num_outputs=2)
