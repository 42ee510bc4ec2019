"""Packages with 32-bit slots, such as all of release 0.1.0, on tensors that are packed."""

from pathlib import Path

import numpy as np
import pytest

from opconform.kernels import InvalidCall, Kernel, UnsupportedCall, get_kernel
from opconform.kernels.cases import package_folders, read_cases
from opconform.kernels.package import Package

RELEASED = Path(__file__).parents[1] / "released/0.1.0/packages"


@pytest.fixture(scope="module")
def scatter(device):
    return get_kernel("ai.onnx.ScatterND", device=device, packages=RELEASED)


@pytest.mark.parametrize("folder", package_folders(RELEASED), ids=lambda folder: folder.name)
def test_a_released_package_passes_its_cases_on_arrays_and_on_the_device(folder, device):
    kernel = Kernel(Package(folder), device)
    for case in read_cases(folder / "test.json"):
        calls = [case.inputs]
        if all(abs(int(x.max(initial=0))) < 2**31 for x in case.inputs.values() if x.dtype == int):
            calls.append({name: device.upload(array) for name, array in case.inputs.items()})
        for inputs in calls:
            call = kernel.bind(**inputs, **case.attributes)
            for variant in call.variants[:2]:
                outputs = {name: np.asarray(x) for name, x in call.run(variant).items()}
                np.testing.assert_equal(outputs, case.expected, f"{case.name}, {variant}")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "bool"])
def test_it_shares_tensors_with_a_packed_one_and_works_in_place(scatter, device, dtype):
    data, updates = np.array([-1, 0, 127, -128, 5]).astype(dtype), np.array([1, -2]).astype(dtype)
    expected = data.copy()
    expected[[0, 3]] = np.maximum(data[[0, 3]], updates)
    tensor = get_kernel("ai.onnx.Transpose", device=device)(data=device.upload(data))["transposed"]
    indices = device.upload(np.array([[0], [-2]]))
    scatter(data=tensor, indices=indices, updates=updates, reduction="max", in_place=True)
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


@pytest.mark.parametrize(("op", "more"), [("Gather", {}), ("TensorScatter", {"mode": "circular"})])
def test_an_index_too_wide_for_a_slot_is_not_cut_to_fit(device, op, more):
    kernel = get_kernel(f"ai.onnx.{op}", device=device, packages=RELEASED)
    values, index = np.ones((1, 3, 1), np.float32), device.upload(np.array([2**32]))
    inputs = (index if spec.range else values for spec in kernel.manifest.inputs)
    names = (spec.name for spec in kernel.manifest.inputs)
    (output,) = kernel(**dict(zip(names, inputs, strict=True)), **more).values()
    with pytest.raises(InvalidCall, match="out of range"):
        output.numpy()


def test_a_tensor_must_fit_in_slots(scatter, device):
    data = np.broadcast_to(np.int8(0), device.max_bytes // 2)
    with pytest.raises(UnsupportedCall, match=r"data in slots .* device's limit"):
        scatter(data=data, indices=[[0]], updates=np.int8([1]))


def test_a_package_that_promises_no_determinism_is_not_taken_to_have_it(device):
    trilu = get_kernel("ai.onnx.Trilu", device=device, packages=RELEASED)
    with pytest.raises(UnsupportedCall, match="no deterministic Trilu variant"):
        trilu(input=np.ones((2, 2), np.float32), deterministic=True)
