"""An exception at any point of a call leaves the device usable and right."""

import itertools
import signal
import sys
import threading

import numpy as np
import pytest

from opconform.kernels import Device, InvalidCall, get_kernel
from opconform.kernels.package import BUILT_IN

SQUARE = np.arange(1, 17, dtype=np.float32).reshape(4, 4)
ON_THE_DEVICE = ("batch", "call", "checks", "commands", "device", "launch", "pool", "tensor")
DEVICE_FILES = {str(BUILT_IN.with_name(f"{name}.py")) for name in ON_THE_DEVICE}


class Fuse:
    """A trace or profile function that raises at the nth event that it counts."""

    def __init__(self, events, counts, error):
        self.events, self.counts, self.error, self.blown = events, counts, error, False

    def __call__(self, frame, event, _):
        if self.counts(frame, event):
            self.events -= 1
            if self.events < 0 and not self.blown:
                self.blown = True
                raise self.error
        return self


def where_a_signal_can_land(frame, event):
    return event in ("call", "c_return")


def lines_on_the_device(frame, event):
    return event == "line" and frame.f_code.co_filename in DEVICE_FILES


def interrupt(device, events, call):
    """Ctrl-C in the caller's thread, be that in our code, in wgpu's or in the standard library."""
    fuse = Fuse(events, where_a_signal_can_land, KeyboardInterrupt)
    try:
        sys.setprofile(fuse)
        call()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return fuse.blown


def exhaust_memory(device, events, call):
    fuse = Fuse(events, lines_on_the_device, MemoryError)
    device.queue.run(lambda: sys.settrace(fuse))
    try:
        call()
    except MemoryError:
        pass
    finally:
        device.queue.run(lambda: sys.settrace(None))
    return fuse.blown


def each_point(mishap, device, call):
    """Make the call again and again, and break it one point later each time."""
    for events in itertools.count():
        if not mishap(device, events, call):
            assert events > 10
            return
        yield


mishaps = pytest.mark.parametrize("mishap", [interrupt, exhaust_memory])
# Python drops an exception that is raised in a finalizer.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@mishaps
def test_a_broken_call_does_not_change_the_next(device, mishap):
    trilu = get_kernel("ai.onnx.Trilu", device=device)
    for _ in each_point(mishap, device, lambda: trilu(input=SQUARE, k=2)):
        np.testing.assert_array_equal(trilu(input=SQUARE, k=0)["output"], np.triu(SQUARE))


@pytest.mark.parametrize(
    ("mishap", "is_queued"), [(interrupt, False), (interrupt, True), (exhaust_memory, False)]
)
def test_a_call_in_place_happens_wholly_or_not_at_all(device, mishap, is_queued):
    scatter = get_kernel("ai.onnx.ScatterND", device=device)
    total, where = device.upload(np.int32([0, 0])), device.upload(np.array([[0], [1]]))
    ones = device.upload(np.int32([1, 1])) if is_queued else np.int32([1, 1])

    def add():
        for _ in range(2 if is_queued else 1):
            scatter(data=total, indices=where, updates=ones, reduction="add", in_place=True)

    before = 0
    for _ in each_point(mishap, device, add):
        first, second = total.numpy()
        assert first == second in range(before, before + 2 + is_queued)
        before = first


@mishaps
def test_a_broken_read_does_not_forget_a_bad_index(device, mishap):
    gather = get_kernel("ai.onnx.Gather", device=device)
    tainted = gather(data=SQUARE, indices=device.upload(np.array([4])))["output"]

    def read():
        with pytest.raises(InvalidCall, match="out of range"):
            tainted.numpy()

    for _ in each_point(mishap, device, read):
        read()


@mishaps
def test_a_broken_transfer_of_a_large_array_spoils_no_buffer(mishap):
    device, array = Device.open(), np.arange(1 << 18, dtype=np.int32)
    for _ in each_point(mishap, device, lambda: device.upload(-array).numpy()):
        np.testing.assert_array_equal(device.upload(array).numpy(), array)


def test_a_signal_handlers_own_error_comes_out_as_itself(device):
    def ring(number, frame):
        raise RuntimeError("time is up")

    def send_signal(encoder):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    call = get_kernel("ai.onnx.Trilu", device=device).bind(input=SQUARE)
    previous = signal.signal(signal.SIGUSR1, ring)
    try:
        with pytest.raises(RuntimeError, match="time is up"):
            call.time(before=send_signal)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    np.testing.assert_array_equal(call.run()["output"], np.triu(SQUARE))
