"""float16 reductions round once, and leave all else as it was."""

import numpy as np
import pytest

from opconform.kernels import Device, get_kernel
from opconform.kernels.adapters import find_adapter

LIMIT = 1 << 18  # bytes
# Updates that give the result with data of 1, but not if a step rounds to float16.
RUNS = {
    "add": ([2048, *[1] * 31], 2080),
    "mul": ([2.0**15] * 8 + [2.0**-14] * 8 + [3], 768),
    "mean": ([2048] * 2 + [1] * 61, 4158 / 64),
}


@pytest.fixture(scope="module")
def cramped():
    limits = {"max-storage-buffer-binding-size": LIMIT}
    device = Device(find_adapter().request_device_sync(required_limits=limits), scrub=True)
    assert device.max_bytes == LIMIT
    return get_kernel("ai.onnx.ScatterND", device=device)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("reduction", RUNS)
@pytest.mark.parametrize(
    ("slots", "width", "touched"),
    [(20_001, 1, 3), (LIMIT // 2, 1, 3), (LIMIT // 6, 3, 5), (LIMIT // 16, 8, 256)],
    ids=["sparse", "full", "odd rows", "many updates"],
)
def test_every_variant_rounds_once_up_to_the_devices_limit(
    cramped, reduction, slots, width, touched, in_place
):
    run, result = RUNS[reduction]
    places = np.linspace(0, slots - 1, touched, dtype=int)
    data = np.ones((slots, width), np.float16)
    expected = data.copy()
    expected[places] = result

    def bind():
        return cramped.bind(
            data=cramped.device.upload(data),
            indices=np.tile(places, len(run))[:, None],
            updates=np.float16(run).repeat(touched * width).reshape(-1, width),
            reduction=reduction,
            in_place=in_place,
        )

    for variant in bind().variants:
        np.testing.assert_array_equal(bind().run(variant)["output"], expected, err_msg=variant)


def test_many_ones_add_up_in_a_large_output(device):
    rng = np.random.default_rng(0)
    slots = rng.choice(10**7, 200, replace=False)
    indices = rng.permutation(slots.repeat(5000))[:, None]
    output = get_kernel("ai.onnx.ScatterND", device=device)(
        data=np.zeros(10**7, np.float16),
        indices=indices,
        updates=np.ones(10**6, np.float16),
        reduction="add",
    )["output"]
    assert output[output != 0].tolist() == [5000] * 200


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min", "mean"])
def test_an_untouched_value_keeps_its_bits_beside_a_touched_one(device, reduction):
    every = np.arange(2**16, dtype=np.uint16)
    for bits in (every, every[0x7C00:0x8000]):  # the NaNs alone fit the routes for small outputs
        data = np.stack([bits, np.zeros_like(bits)], axis=1).ravel().view(np.float16)
        call = get_kernel("ai.onnx.ScatterND", device=device).bind(
            data=data,
            indices=np.arange(1, data.size, 2)[:, None],
            updates=np.ones(bits.size, np.float16),
            reduction=reduction,
        )
        for variant in call.variants:
            untouched = call.run(variant)["output"][::2]
            np.testing.assert_array_equal(untouched.view(np.uint16), bits, err_msg=variant)
