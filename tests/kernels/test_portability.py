"""The kernels need no more than WGSL promises, which is less than the drivers here give."""

import itertools
import re

import numpy as np
import pytest

from opconform.kernels import Device, get_kernel
from opconform.kernels.adapters import find_adapter, request_device

ARITHMETIC = re.compile(r"bitcast<u32>\(bitcast<f32>\(a\) [+*] bitcast<f32>\(b\)\)")
FINITE_MATH = """
fn assumed_finite(a: u32, b: u32, result: u32) -> u32 {
  return select(result, 42u, max(max(a << 1u, b << 1u), result << 1u) >= 0xff000000u);
}
"""
TOP = float(np.finfo(np.float32).max)
EDGES = [0.0, 1.0, 1.5, 2.0, 2.0**-20, 2.0**63, 2.0**64, 2.0**103, 2.0**127, TOP, np.inf, np.nan]


def posing_as(backend, features=None):
    gpu = request_device(find_adapter(), features)
    gpu.adapter.info.update(backend_type=backend, adapter_type="IntegratedGPU")
    return Device(gpu)


@pytest.fixture
def fast_math():
    """A device whose arithmetic gives nonsense wherever it meets or makes a NaN or an infinity."""
    device = posing_as("Metal", features=())
    compile_shader = device.wgpu.create_shader_module
    device.rewritten = 0

    def rewrite(code):
        code, count = ARITHMETIC.subn(r"assumed_finite(a, b, \g<0>)", code)
        device.rewritten += count
        return compile_shader(code=code + FINITE_MATH)

    device.wgpu.create_shader_module = rewrite
    return device


@pytest.mark.parametrize("reduction", ["add", "mul", "mean"])
def test_nan_infinity_and_overflow_need_no_help_from_the_float_unit(fast_math, reduction):
    values = np.float32([*EDGES, *np.negative(EDGES)])
    data, updates = np.array(list(itertools.product(values, repeat=2))).T
    with np.errstate(all="ignore"):
        exact = data.astype(float), updates.astype(float)
        wide = {"add": np.add(*exact), "mul": np.multiply(*exact), "mean": np.add(*exact) / 2}
        expected = wide[reduction].astype(np.float32)
    call = get_kernel("ai.onnx.ScatterElements", device=fast_math).bind(
        data=data, indices=np.arange(data.size), updates=updates, reduction=reduction
    )
    for variant in call.variants:
        np.testing.assert_array_equal(call.run(variant)["output"], expected, err_msg=variant)
    assert fast_math.rewritten >= len(call.variants)


@pytest.mark.parametrize(("backend", "largest"), [("Metal", 256), ("Vulkan", 1024)])
def test_workgroups_on_metal_stay_within_the_default_limit(backend, largest):
    device = posing_as(backend)
    ones, where = np.ones(3000, np.float32), np.arange(3000)[:, None] % 3
    call = get_kernel("ai.onnx.ScatterND", device=device).bind(
        data=ones[:3], indices=where, updates=ones, reduction="add"
    )
    code = "".join(itertools.chain(*map(call.shaders, call.variants)))
    sizes = map(int, re.findall(r"@workgroup_size\((\d+)\)", code))
    assert max(sizes) == min(largest, device.wgpu.limits["max-compute-invocations-per-workgroup"])
    for variant in call.variants:
        assert call.run(variant)["output"].tolist() == [1001] * 3, variant


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("width", [1, 2, 8])
def test_duplicate_indices_never_race_on_a_plain_store(device, dtype, width):
    data = np.zeros((4, width), dtype)
    call = get_kernel("ai.onnx.ScatterND", device=device).bind(
        data=data, indices=[[1], [1]], updates=data[:2]
    )
    code = "".join(itertools.chain(*map(call.shaders, call.variants)))
    # `id` is one invocation's alone.
    assert set(re.findall(r"\b(?:output|owners)\[([^\n]*?)\] = ", code)) == {"id"}
