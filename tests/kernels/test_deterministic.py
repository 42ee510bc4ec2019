"""`deterministic=True`. No test can wait for a race, so these hold results to a stated order."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.kernels import Device, get_kernel
from opconform.kernels.adapters import find_adapter

CHUNK_BITS = 2
seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def scatter(device):
    # So small that a few thousand tuples take several levels of chunks and bands of blocks.
    tunables = {"chunkBits": CHUNK_BITS, "fan": 2}
    return get_kernel("ai.onnx.ScatterND", device=device, tunables=tunables)


@st.composite
def places(draw):
    """A number of slots, and indices into them that are spread out or crowded."""
    slots = draw(st.sampled_from([1, 5, 256, 257, 70_000]))
    rng, count = np.random.default_rng(draw(st.integers(0, 99))), draw(st.sampled_from([300, 5000]))
    crowded = rng.zipf(1.3, count) * 257 % slots
    return slots, crowded if draw(st.booleans()) else rng.integers(slots, size=count)


def in_the_kernels_order(data, indices, updates):
    """Each slot's updates as they come, an aligned chunk of the sorted ones at a time."""
    order = np.argsort(indices, kind="stable")
    keys, terms, result = indices[order], updates[order], data.copy()
    top = (keys.size - 1).bit_length() - 1

    def walk(total, at, limit, slot):
        while at < min(limit, keys.size) and keys[at] == slot:
            size = 1 << min((at & -at).bit_length() - 1, top) // CHUNK_BITS * CHUNK_BITS
            total += walk(terms[at], at + 1, at + size, slot)
            at += size
        return total

    for slot, first in zip(*np.unique(keys, return_index=True), strict=True):
        result[slot] = walk(data[slot] + terms[first], int(first) + 1, keys.size, slot)
    return result


@seeded
@given(places(), st.booleans())
def test_a_sum_is_taken_in_an_order_that_the_indices_alone_decide(scatter, drawn, in_place):
    slots, indices = drawn
    rng = np.random.default_rng(0)
    data, updates = (rng.normal(size=n).astype(np.float32) for n in (slots, indices.size))
    output = scatter(
        data=scatter.device.upload(data),
        indices=indices[:, None],
        updates=updates,
        reduction="add",
        deterministic=True,
        in_place=in_place,
    )["output"]
    assert output.numpy().tobytes() == in_the_kernels_order(data, indices, updates).tobytes()


@seeded
@given(places(), st.sampled_from(["int8", "float32", "int64"]), st.sampled_from([9, None]))
def test_the_last_of_duplicate_indices_wins(scatter, drawn, dtype, count):
    slots, indices = drawn[0], drawn[1][:count]
    data = np.zeros((slots, 3), dtype)
    updates = np.random.default_rng(0).integers(2**62, size=(indices.size, 3)).astype(dtype)
    call = scatter.bind(data=data, indices=indices[:, None], updates=updates, deterministic=True)
    expected = data.copy()
    for index, update in zip(indices, updates, strict=True):
        expected[index] = update
    for variant in call.variants:
        np.testing.assert_array_equal(call.run(variant)["output"], expected, err_msg=variant)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("reduction", ["max", "min"])
def test_which_nan_or_zero_wins_does_not_depend_on_the_order(scatter, dtype, reduction):
    bits = f"u{np.dtype(dtype).itemsize}"
    nans = np.array([np.nan, -np.nan] * 2, dtype).view(bits) + np.array([1, 2, 3, 4], bits)
    updates = np.concatenate([nans.view(dtype), np.array([0.0, -0.0], dtype)])
    indices, data = np.array([[0]] * 4 + [[1]] * 2), np.zeros(2, dtype)
    forward, backward = (
        scatter.bind(
            data=data,
            indices=indices[::n],
            updates=updates[::n],
            reduction=reduction,
            deterministic=True,
        )
        for n in (1, -1)
    )
    for variant in forward.variants:
        one, other = (call.run(variant)["output"].tobytes() for call in (forward, backward))
        assert one == other, variant


def test_a_queued_call_is_not_mistaken_for_its_deterministic_twin(scatter, device):
    rng = np.random.default_rng(0)
    arrays = np.float32([0]), np.zeros((5000, 1), int), rng.normal(size=5000).astype(np.float32)
    data, indices, updates = map(device.upload, arrays)
    for deterministic in (False, False, True, True):
        output = scatter(
            data=data,
            indices=indices,
            updates=updates,
            reduction="add",
            deterministic=deterministic,
        )["output"]
    assert output.numpy() == in_the_kernels_order(arrays[0], arrays[1].ravel(), arrays[2])


@pytest.mark.parametrize(("reduction", "result"), [("none", 99), ("add", 990), ("mean", 0)])
def test_it_works_where_no_buffer_holds_all_the_slots_or_tuples(reduction, result):
    limits = {"max-storage-buffer-binding-size": 1 << 18}
    device = Device(find_adapter().request_device_sync(required_limits=limits))
    data, count = np.zeros(device.max_bytes // 2, np.int16), device.max_bytes // 8 + 5
    output = get_kernel("ai.onnx.ScatterND", device=device)(
        data=data,
        indices=np.full((count, 1), -1),
        updates=np.where(np.arange(count) < count - 10, 0, 99).astype(np.int16),
        reduction=reduction,
        deterministic=True,
    )["output"]
    assert (output[-1], output[:-1].any()) == (result, False)
