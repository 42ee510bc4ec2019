"""`get_kernel` as a library: its errors, device tensors, threads and memory."""

import copy
import gc
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import wgpu

from opconform.kernels import (
    Device,
    DeviceError,
    InvalidCall,
    PackageError,
    UnsupportedCall,
    get_kernel,
)
from opconform.kernels.adapters import find_adapter
from opconform.kernels.checks import MAX_PAGES

CALL = {"data": np.float32([1, 2, 3]), "indices": np.array([[-1]]), "updates": np.float32([9])}


@pytest.fixture(scope="module")
def scatter(device):
    return get_kernel("ai.onnx.ScatterND", device=device)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"reduction": "sum"}, InvalidCall, "'sum'; choose from none, add, mul"),
        ({"reduction": ["add"]}, InvalidCall, "not an integer, a string or a list"),
        ({"reduce": "add"}, InvalidCall, "unknown argument 'reduce'; it takes data"),
        ({"updates": None}, InvalidCall, "'updates' is missing"),
        ({"updates": np.float32([[9]])}, InvalidCall, r"shape \[1, 1\], but .* call for \[1\]"),
        ({"updates": np.int32([9])}, InvalidCall, "updates is int32, but data is float32"),
        ({"indices": [[0, 0]]}, InvalidCall, "2 coordinates, but data has rank 1"),
        ({"indices": [[3]]}, InvalidCall, r"indices\[0, 0\] is 3, out of range \[-3, 2\]"),
        ({"indices": [[2**32]]}, InvalidCall, "is 4294967296, out of range"),
        ({"data": [1j], "updates": [1j]}, UnsupportedCall, "complex128; the kernel takes float32"),
        ({"data": [1.0], "updates": [1.0], "reduction": "add"}, UnsupportedCall, "only moves"),
        ({"data": np.broadcast_to(np.float32(0), 2**30)}, UnsupportedCall, "device's limit"),
        ({"in_place": True}, InvalidCall, "needs data on the device"),
    ],
)
def test_a_bad_call_names_its_cause(scatter, change, error, message):
    with pytest.raises(error, match=message):
        scatter(**CALL | change)


def test_a_missing_package_adapter_or_feature_lists_what_there_is():
    with pytest.raises(PackageError, match=r"version 2; there are: .*ScatterND \(version 1\)"):
        get_kernel("ai.onnx.ScatterND", version=2)
    with pytest.raises(DeviceError, match=r"'no such card' in its name\. Found: .+"):
        Device.open("no such card")
    with pytest.raises(DeviceError, match="lacks the feature 'telepathy'"):
        Device.open(features=["telepathy"])


def test_no_adapter_says_what_to_install(monkeypatch):
    monkeypatch.setattr(wgpu.gpu, "enumerate_adapters_sync", list)
    with pytest.raises(DeviceError, match="mesa-vulkan-drivers"):
        Device.open()


@pytest.mark.parametrize("dtype", ["float16", "int8", ">f4"])
@pytest.mark.parametrize("size", [0, 3, 2**22 + 1])
def test_strided_arrays_survive_a_round_trip(device, dtype, size):
    array = (np.arange(2 * size) % 251 - 125).astype(dtype)[::-2]
    np.testing.assert_array_equal(device.upload(array).numpy(), array)


def test_in_place_returns_the_same_tensor(scatter, device):
    data = device.upload(CALL["data"])
    assert scatter(**CALL | {"data": data}, in_place=True)["output"] is data
    assert data.numpy().tolist() == [1, 2, 9]
    with pytest.raises(InvalidCall, match="passed twice"):
        scatter(data=data, indices=[[0], [1], [2]], updates=data, in_place=True)


def test_a_bad_index_taints_what_follows_from_it_and_nothing_else(scatter, device):
    good, bad = device.upload(CALL["indices"]), device.upload(np.array([[3]]))
    tainted = scatter(**CALL | {"indices": bad})["output"]
    later = scatter(**CALL | {"data": tainted, "indices": good})["output"]
    assert scatter(**CALL | {"indices": good})["output"].numpy().tolist() == [1, 2, 9]
    for tensor in (later, tainted, later):
        with pytest.raises(InvalidCall, match="ScatterND: an index"):
            tensor.numpy()


def test_a_callers_own_device_is_used_and_its_tensors_stay_apart(scatter):
    own = find_adapter().request_device_sync()
    kernel = get_kernel("ai.onnx.ScatterND", device=own)
    assert kernel.device.wgpu is own
    assert kernel.device is get_kernel("ai.onnx.ScatterElements", device=own).device
    data = kernel.device.upload(CALL["data"])
    assert kernel(**CALL | {"data": data})["output"].numpy().tolist() == [1, 2, 9]
    with pytest.raises(InvalidCall, match="another device"):
        scatter(**CALL | {"data": data})


def test_threads_each_get_their_own_results(scatter, device):
    def work(number):
        data = np.full(1 + number % 5, number, np.int32)
        source = device.upload(data) if number % 2 else data
        out = scatter(data=source, indices=[[0]], updates=np.int32([number]), reduction="add")
        return np.asarray(out["output"]).tolist() == [2 * number, *data[1:]]

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(work, range(400)))


def test_buffers_do_not_pile_up(scatter, device):
    total, where = device.upload(np.int32([0])), device.upload(np.array([[0]]))

    def live_buffers_after(sizes):
        for size in sizes:
            updates = np.int32([1])
            scatter(data=total, indices=where, updates=updates, reduction="add", in_place=True)
            scatter(data=device.upload(np.zeros(size, np.int32)), indices=where, updates=updates)
        gc.collect()
        return sum(isinstance(thing, wgpu.GPUBuffer) for thing in gc.get_objects())

    # A chain holds up to some pages of flags.
    assert live_buffers_after(range(1, 301)) + 2 * MAX_PAGES >= live_buffers_after(range(301, 901))
    assert total.numpy().tolist() == [900]


LOSE_THE_DEVICE = """
import numpy as np
from opconform.kernels import DeviceError, get_kernel
scatter = get_kernel("ai.onnx.ScatterND")
call = dict(data=np.float32([1]), indices=[[0]], updates=np.float32([2]))
scatter(**call)
tensor = scatter.device.upload(call["data"])
scatter.device.wgpu.destroy()
for attempt in (lambda: scatter(**call), lambda: scatter(**call, reduction="mul"), tensor.numpy):
    try:
        print(attempt())
    except DeviceError as error:
        print(error)
"""


def test_a_lost_device_raises():
    done = subprocess.run(
        [sys.executable, "-P", "-c", LOSE_THE_DEVICE], capture_output=True, text=True, check=False
    )
    assert done.stdout.count("failed or was lost") == 3, done.stdout + done.stderr


def test_a_call_that_dies_in_a_reference_cycle_leaves_its_buffers_usable():
    kernel = get_kernel("ai.onnx.ScatterND", version=1, device=Device.open())
    cycle = [kernel.bind(**CALL)]
    cycle.append(cycle)
    cycle[0].run()
    kernel.device.queue.commands.release_buffers()  # the bind groups held them too
    del cycle
    gc.collect()
    assert kernel(**CALL)["output"].tolist() == [1, 2, 9]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_tensor_has_values_of_its_own(scatter, device, duplicate):
    original = device.upload(CALL["data"])
    twin = duplicate(original)
    scatter(**CALL | {"data": original}, in_place=True)
    del original
    device.upload(np.float32([7, 7, 7]))
    assert twin.numpy().tolist() == [1, 2, 3]
    tainted = scatter(**CALL | {"indices": device.upload(np.array([[3]]))})["output"]
    with pytest.raises(InvalidCall, match="out of range"):
        duplicate(tainted).numpy()


def test_a_copy_of_a_call_outlives_the_original(scatter):
    call = scatter.bind(**CALL)
    call.run()
    twin = copy.copy(call)
    del call
    scatter(**CALL | {"data": np.float32([7, 7, 7]), "updates": np.float32([7])})
    assert twin.run()["output"].tolist() == [1, 2, 9]


def test_what_cannot_be_pickled_or_copied_says_what_to_do(device):
    with pytest.raises(TypeError, match=r"pickle its numpy\(\)"):
        pickle.dumps(device.upload(CALL["data"]))
    with pytest.raises(TypeError, match="share it, or open another"):
        copy.copy(device)


def test_a_dropped_device_takes_its_threads_with_it():
    before = set(threading.enumerate())
    device = Device.open()
    device.upload(CALL["data"]).numpy()
    threads = set(threading.enumerate()) - before
    del device
    gc.collect()
    gc.collect()  # wgpu's device is held until the finalizers of the first round have run
    for thread in threads:
        thread.join(60)
    assert threads
    assert not any(thread.is_alive() for thread in threads)
