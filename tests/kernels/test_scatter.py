"""The scatter packages, on what the conformance suite cannot ask of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.kernels import InvalidCall, get_kernel
from opconform.reference.case import Case
from opconform.reference.oracle import expect
from opconform.reference.verdict import judge

REDUCTIONS = ["none", "add", "mul", "max", "min", "mean"]


@pytest.fixture(scope="module")
def kernels(device):
    # Tiles so small that little tensors span several.
    return {
        op: get_kernel(f"ai.onnx.{op}", device=device, tunables={"tileWords": 1024})
        for op in ("ScatterND", "ScatterElements")
    }


@st.composite
def cases(draw):
    """Values are ±1 and runs are short enough that every order gives the same result."""
    op = draw(st.sampled_from(["ScatterND", "ScatterElements"]))
    dtype = draw(st.sampled_from(["float32", "float16", "bfloat16", "int8", "int16"]))
    reduction = draw(st.sampled_from(REDUCTIONS))
    slots, width = draw(st.sampled_from([1, 3, 700])), draw(st.sampled_from([1, 3, 6, 8, 32]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    picks = rng.integers(-slots, slots, draw(st.sampled_from([1, 5, 200])))
    if reduction == "none":
        picks = np.unique(picks % slots)
    inputs = {
        "data": rng.integers(2, 9, (slots, width)).astype(dtype),
        "indices": np.repeat(picks[:, None], 1 if op == "ScatterND" else width, axis=1),
        "updates": rng.choice([-1, 1], (picks.size, width)).astype(dtype),
    }
    return Case.of(op, 29, inputs, {"reduction": reduction})


def bind_on_device(kernel, case, **options):
    tensors = {name: kernel.device.upload(array) for name, array in case.inputs.items()}
    return lambda: kernel.bind(
        **tensors | {"data": kernel.device.upload(case.data)}, **case.attributes, **options
    )


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(cases(), st.booleans())
def test_every_variant_is_right_on_device_tensors(kernels, case, in_place):
    bind = bind_on_device(kernels[case.op], case, in_place=in_place)
    for variant in bind().variants:
        got = bind().run(variant)["output"].numpy()
        assert judge(case, expect(case).output, got).outcome == "passed", variant


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(cases(), st.sampled_from([700, -701, 2**31 - 1, -(2**31), 2**32]))
def test_a_bad_index_on_the_device_raises_and_writes_nothing(kernels, case, bad):
    case.inputs["indices"][:] = bad
    bind = bind_on_device(kernels[case.op], case)
    for variant in bind().variants:
        output = bind().run(variant)["output"]
        with pytest.raises(InvalidCall, match="out of range"):
            output.numpy()
        output.checks = {}  # to look at what was written
        np.testing.assert_array_equal(output.numpy(), case.data, err_msg=variant)


@pytest.mark.parametrize("reduction", ["add", "mul"])
def test_one_float16_operation_rounds_as_numpy_does(kernels, reduction):
    data = np.arange(2**16, dtype=np.uint16).view(np.float16)
    updates = np.random.default_rng(0).permutation(data)
    with np.errstate(all="ignore"):
        expected = data + updates if reduction == "add" else data * updates
    indices = np.arange(data.size)[:, None]
    call = kernels["ScatterND"].bind(
        data=data, indices=indices, updates=updates, reduction=reduction
    )
    for variant in call.variants:
        np.testing.assert_array_equal(call.run(variant)["output"], expected, err_msg=variant)


def test_narrow_integers_are_wrapped_before_the_next_call_sees_them(kernels, device):
    scatter, where = kernels["ScatterND"], [[0]]
    data = device.upload(np.array([127], np.int8))
    call = scatter.bind(data=data, indices=where, updates=np.int8([1]), reduction="add")
    for variant in call.variants:
        wrapped = call.run(variant)["output"]
        mean = scatter(data=wrapped, indices=where, updates=np.int8([0]), reduction="mean")
        assert mean["output"].numpy().tolist() == [-64], variant


@pytest.mark.parametrize("dtype", ["int32", "uint32", "float32"])
def test_a_mean_of_the_largest_values_does_not_overflow(kernels, dtype):
    top = np.array([2.0**127 if dtype == "float32" else np.iinfo(dtype).max], dtype)
    call = kernels["ScatterND"].bind(
        data=top, indices=np.zeros((127, 1), int), updates=top.repeat(127), reduction="mean"
    )
    for variant in call.variants:
        assert call.run(variant)["output"] == top, variant
