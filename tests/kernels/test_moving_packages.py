"""The packages that only move data, on what the conformance suite cannot give them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.kernels import InvalidCall, get_kernel
from opconform.reference.contract import case_of_call
from opconform.reference.oracle import expect

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def kernels(device):
    ops = "Trilu", "Gather", "GatherND", "GatherElements", "TensorScatter"
    return {op: get_kernel(f"ai.onnx.{op}", device=device) for op in ops}


def distinct(shape, dtype="float32", start=1):
    return (np.arange(np.prod(shape, dtype=int)) % 1000 + start).reshape(shape).astype(dtype)


def on_device(device, inputs):
    return {name: device.upload(array) for name, array in inputs.items()}


@st.composite
def calls(draw):
    """An operator with valid inputs and attributes, in shapes on both sides of a whole vector."""
    op = draw(st.sampled_from(["Trilu", "Gather", "GatherND", "GatherElements", "TensorScatter"]))
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 4, 7, 8]), min_size=2, max_size=4))
    data = distinct(shape, draw(st.sampled_from(["float32", "float16", "int8", "int64"])))
    rng, axis = (
        np.random.default_rng(draw(st.integers(0, 99))),
        draw(st.integers(1, len(shape) - 1)),
    )
    size = shape[axis]
    if op == "Trilu":
        k = np.array(rng.integers(-4, 5))
        return op, {"input": data, "k": k}, {"upper": int(rng.integers(2))}
    if op == "Gather":
        return op, {"data": data, "indices": rng.integers(-size, size, 5)}, {"axis": axis}
    if op == "GatherND":
        sizes = np.array(shape[1 : axis + 1])
        indices = rng.integers(-sizes, sizes, (shape[0], 3, axis))
        return op, {"data": data, "indices": indices}, {"batch_dims": 1}
    if op == "GatherElements":
        picks = [draw(st.sampled_from([n, max(n - 1, 1)])) for n in shape]
        return op, {"data": data, "indices": rng.integers(-size, size, picks)}, {"axis": axis}
    length = draw(st.integers(0, size))
    update = distinct([*shape[:axis], length, *shape[axis + 1 :]], data.dtype, -1000)
    mode = draw(st.sampled_from(["linear", "circular"]))
    low, high = (
        (0, size - length + 1) if mode == "linear" else (-(2**63), 2**63) if size % 2 else (-99, 99)
    )
    inputs = {"past_cache": data, "update": update}
    return (
        op,
        inputs | {"write_indices": rng.integers(low, high, shape[0])},
        {"axis": axis, "mode": mode},
    )


@settings(seeded, max_examples=400)
@given(calls())
def test_every_variant_is_right_on_device_tensors(device, kernels, drawn):
    op, inputs, attributes = drawn
    call = kernels[op].bind(**on_device(device, inputs), **attributes)
    expected = expect(case_of_call(op, inputs, attributes)).output
    for variant in call.variants:
        (output,) = call.run(variant).values()
        np.testing.assert_array_equal(output.numpy(), expected, err_msg=variant, strict=True)


@pytest.mark.parametrize("width", [256, 768, 772, 2048])
def test_wide_slices_are_gathered_stripe_by_stripe(kernels, width):
    data, indices = (
        np.arange(2 * 5 * width, dtype=np.int32).reshape(2, 5, width),
        [4, 0, 4, 1, 2, 0],
    )
    output = kernels["Gather"](data=data, indices=np.array(indices), axis=1)["output"]
    np.testing.assert_array_equal(output, data[:, indices])


@seeded
@given(calls().filter(lambda drawn: drawn[0] == "TensorScatter"))
def test_a_cache_is_updated_in_place(device, kernels, drawn):
    op, inputs, attributes = drawn
    tensors = on_device(device, inputs)
    output = kernels[op](**tensors, **attributes, in_place=True)["present_cache"]
    assert output is tensors["past_cache"]
    np.testing.assert_array_equal(
        output.numpy(), expect(case_of_call(op, inputs, attributes)).output
    )


@pytest.mark.parametrize("index", [2, -3, 2**32, -(2**32)])
@pytest.mark.parametrize("length", [0, 1])
@pytest.mark.parametrize("op", ["Gather", "GatherND", "GatherElements", "TensorScatter"])
def test_every_variant_reports_a_bad_index_in_a_device_tensor(device, kernels, op, length, index):
    if op == "TensorScatter":
        inputs = {"past_cache": distinct([1, 1 + length, 4]), "update": distinct([1, length, 4])}
        inputs["write_indices"] = np.array([index])
    else:
        indices = np.full((1 + length, 4 if op == "GatherElements" else 1), index)
        inputs = {"data": distinct([2, 4]), "indices": indices}
    call = kernels[op].bind(**on_device(device, inputs))
    for variant in call.variants:
        (output,) = call.run(variant).values()
        with pytest.raises(InvalidCall, match="out of range"):
            output.numpy()


def zeros(*shape):
    return np.zeros(shape, np.int64)


CACHE = {"past_cache": distinct([2, 3, 1]), "update": distinct([2, 2, 1])}
DATA = {"data": distinct([2, 3])}


@pytest.mark.parametrize(
    ("op", "arguments", "cause"),
    [
        ("Trilu", {"input": distinct([3])}, "rank of 2 or more"),
        ("Trilu", {"input": distinct([2, 2]), "k": zeros(1)}, "k must be a scalar"),
        ("Gather", DATA | {"indices": zeros(1), "axis": -3}, "no axis -3"),
        ("Gather", DATA | {"indices": zeros(1) + 2**32}, "is 4294967296, out of range"),
        ("GatherND", DATA | {"indices": zeros(1, 3)}, "3 coordinates"),
        ("GatherND", DATA | {"indices": zeros(1, 0)}, "0 coordinates"),
        ("GatherND", DATA | {"indices": zeros(2, 1), "batch_dims": 2}, "batch_dims is 2"),
        ("GatherND", DATA | {"indices": zeros(3, 1), "batch_dims": 1}, "batch dimensions"),
        ("GatherElements", DATA | {"indices": zeros(2)}, "indices has rank 1"),
        ("GatherElements", DATA | {"indices": zeros(1, 4)}, "larger off the axis"),
        ("TensorScatter", CACHE | {"axis": -3}, "batch dimension"),
        ("TensorScatter", CACHE | {"axis": 2}, "only along axis 2"),
        ("TensorScatter", CACHE | {"update": distinct([2])}, "only along axis 1"),
        ("TensorScatter", CACHE | {"update": distinct([2, 4, 1])}, "room for 3"),
        ("TensorScatter", CACHE | {"write_indices": zeros(3)}, "the batch calls for"),
        ("TensorScatter", CACHE | {"write_indices": zeros(2) + 2}, "out of range"),
        ("TensorScatter", CACHE | {"mode": "ring"}, "linear, circular"),
    ],
)
def test_an_invalid_call_names_its_cause(kernels, op, arguments, cause):
    with pytest.raises(InvalidCall, match=cause):
        kernels[op](**arguments)
