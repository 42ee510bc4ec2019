"""The kernels in a forked child, and while a program ends."""

import subprocess
import sys

import pytest

HEAD = """
import atexit, multiprocessing, os, threading
import numpy as np
from opconform.kernels import Device, DeviceError, get_kernel

def ones_kept(side):
    return get_kernel("ai.onnx.Trilu")(input=np.ones((side, side), np.int8))["output"].sum()
"""


def printed(program):
    command = [sys.executable, "-P", "-W", "ignore::DeprecationWarning", "-c", HEAD + program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines() or done.stderr


def test_a_forked_child_is_refused_at_once_and_the_parent_goes_on():
    *child, parent = printed("""
trilu = get_kernel("ai.onnx.Trilu")
tensor = trilu.device.upload(np.ones((2, 2), np.int8))
trilu(input=tensor)  # a second call would be queued
if not os.fork():
    for attempt in (lambda: trilu(input=tensor), tensor.numpy, lambda: ones_kept(2), Device.open):
        try:
            attempt()
        except DeviceError as error:
            print(error, flush=True)
    os._exit(0)
print(os.wait()[1], ones_kept(2))
""")
    assert ["does not survive a fork" in line for line in child] == [True] * 4
    assert parent == "0 3"


@pytest.mark.skipif(sys.platform == "darwin", reason="Metal survives no fork")
def test_a_child_forked_before_any_use_of_webgpu_works():
    assert printed("""
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(ones_kept, [2]))
""") == ["3"]


def test_a_thread_makes_a_large_call_after_the_main_thread_has_returned():
    assert printed("""
def late():
    threading.main_thread().join()
    print(ones_kept(2048))
threading.Thread(target=late).start()
""") == [str(2048 * 2049 // 2)]


def test_a_tensor_keeps_its_buffer_in_an_exit_handler():
    assert printed("""
@atexit.register
def last():
    device.upload(np.int32([2]))
    print(tensor.numpy())
device = Device.open()
tensor = device.upload(np.int32([1]))
""") == ["[1]"]
