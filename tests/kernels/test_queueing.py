"""A repeated call on device tensors waits in a backlog, and behaves as if it had not."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import wgpu
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from opconform.kernels import Device, DeviceError, InvalidCall, get_kernel
from opconform.kernels.checks import MAX_PAGES, PAGE_FLAGS
from opconform.kernels.commands import Commands
from opconform.kernels.device_queue import MAX_BACKLOG
from opconform.kernels.pool import Pool

OPERATORS = ("ScatterND", "Gather", "Reshape", "Concat", "Pad", "Slice", "Trilu")


@pytest.fixture(scope="module")
def device():
    """Unscrubbed, as junk would end the shared pass at each call."""
    return Device.open()


@pytest.fixture(scope="module")
def kernels(device):
    return {op: get_kernel(f"ai.onnx.{op}", device=device) for op in OPERATORS}


@pytest.fixture
def add(device, kernels):
    """Add 1 to an element in place, with every input on the device."""
    one, places = device.upload(np.int32([1])), [device.upload(np.array([[n]])) for n in range(5)]

    def add(data, at):
        arguments = {"indices": places[at], "updates": one, "reduction": "add"}
        kernels["ScatterND"](data=data, in_place=True, **arguments)

    add(device.upload(np.zeros(4, np.int32)), 0)  # from now on it is queued
    return add


@pytest.fixture
def submits(monkeypatch):
    seen, submit = [], Commands.submit
    monkeypatch.setattr(Commands, "submit", lambda self: seen.append(submit(self)))
    return seen


def read_directly(device, buffer):
    return np.frombuffer(device.wgpu.queue.read_buffer(buffer, 0, 16), np.int32).tolist()


def test_any_program_gives_what_numpy_does(device, kernels, add):
    order = [3, 0, 0, 2]
    orders = {True: device.upload(np.array(order)), False: device.upload(np.array([0, 1, 2, 4]))}
    names = st.integers(0, 2)

    class Program(RuleBasedStateMachine):
        """Each name holds a tensor and its right values, or None after a bad index."""

        def __init__(self):
            super().__init__()
            self.values = [np.int32([1, 2, 3, 4]) * 10**n for n in range(3)]
            self.tensors = list(map(device.upload, self.values))
            self.buffers = {}

        def assign(self, name, tensor, source, change):
            values = self.values[source]
            self.values[name] = None if values is None else change(values)
            self.tensors[name] = tensor
            self.buffers.pop(name, None)

        @rule(name=names, source=names, valid=st.sampled_from([True] * 7 + [False]))
        def gather(self, name, source, valid):
            output = kernels["Gather"](data=self.tensors[source], indices=orders[valid])["output"]
            self.assign(name, output, source, lambda values: values[order] if valid else None)

        @rule(name=names, source=names)
        def view(self, name, source):
            view = kernels["Reshape"](data=self.tensors[source], shape=[4])["reshaped"]
            self.assign(name, view, source, np.copy)

        @rule(name=names, source=names)
        def duplicate(self, name, source):
            self.assign(name, copy.copy(self.tensors[source]), source, np.copy)

        @rule(name=names, at=st.integers(0, 3), times=st.sampled_from([1, 2, 70]))
        def add_in_place(self, name, at, times):
            for _ in range(times):
                add(self.tensors[name], at)
            if self.values[name] is not None:
                self.values[name][at] += times

        @rule(name=names)
        def take_the_buffer(self, name):
            """Of a tensor that is no view, and so never moves."""
            self.duplicate(name, name)
            self.buffers[name] = self.tensors[name].buffer

        @rule(name=names)
        def read(self, name):
            if self.values[name] is None:
                with pytest.raises(InvalidCall, match="Gather: an index"):
                    self.tensors[name].numpy()
                return
            if name in self.buffers:
                assert read_directly(device, self.buffers[name]) == self.values[name].tolist()
            assert self.tensors[name].numpy().tolist() == self.values[name].tolist()

        def teardown(self):
            for name in range(3):
                self.read(name)

    run_state_machine_as_test(Program, settings=settings(max_examples=60, stateful_step_count=30))


def test_calls_share_a_submit_once_enough_have_gathered(device, kernels, submits):
    square = device.upload(np.ones((2, 2), np.int32))
    kernels["Trilu"](input=square)
    submits.clear()
    for _ in range(2 * MAX_BACKLOG + 1):
        output = kernels["Trilu"](input=square)["output"]
    assert len(submits) == 2
    assert output.numpy().tolist() == [[1, 1], [0, 1]]


def test_a_callers_own_write_follows_the_calls_before_it(device, kernels):
    square = device.upload(np.ones((2, 2), np.int32))
    buffer = square.buffer
    outputs = []
    for number in range(1, 4):
        device.wgpu.queue.write_buffer(buffer, 0, np.full(4, number, np.int32))
        outputs.append(kernels["Trilu"](input=square)["output"])
    assert [read_directly(device, each.buffer) for each in outputs] == [
        [n, n, 0, n] for n in (1, 2, 3)
    ]


@pytest.mark.parametrize("bad", [0, PAGE_FLAGS - 2, PAGE_FLAGS, 3 * PAGE_FLAGS])
def test_one_bad_index_in_a_long_chain_taints_that_chain_alone(device, add, bad):
    tainted, clean = (device.upload(np.zeros(4, np.int32)) for _ in range(2))
    calls = MAX_PAGES * PAGE_FLAGS
    for number in range(calls):
        add(tainted, 4 if number == bad else 0)
        add(clean, 1)
    device.wait()
    assert len(clean.checks) <= MAX_PAGES
    assert clean.numpy().tolist() == [0, calls, 0, 0]
    with pytest.raises(InvalidCall, match="ScatterND: an index"):
        tainted.numpy()


def test_threads_lose_no_update(device, add):
    total = device.upload(np.zeros(4, np.int32))

    def work(at):
        for number in range(1, 301):
            add(total, at)
            assert number % 100 or total.numpy()[at] == number

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert total.numpy().tolist() == [300] * 4


def test_calls_that_look_alike_keep_their_own_values(device, kernels):
    data = device.upload(np.float32([1]))
    fills = [0.0, -0.0, 0, 1, True, np.float32(2), np.array(3, np.float32), np.nan, -np.nan] * 2
    outputs = [kernels["Pad"](data=data, pads=[1, 0], constant_value=x)["output"] for x in fills]
    assert [each.numpy()[0].tobytes() for each in outputs] == [
        np.float32(x).tobytes() for x in fills
    ]


def test_a_list_on_the_device_is_read_at_each_call(device, kernels):
    data = device.upload(np.int32([1, 2, 3]))
    for start in (0, 1, 2):
        starts = device.upload(np.array([start]))
        output = kernels["Slice"](data=data, starts=starts, ends=[3])["output"]
        assert output.numpy().tolist() == [1, 2, 3][start:]


def test_a_bad_call_is_refused_after_a_like_one_that_was_good(device, kernels):
    data, other = (device.upload(np.int32([1, 2])) for _ in range(2))
    empty, good, bad = (device.upload(x) for x in (np.ones((2, 0), np.int32), [1], [2]))
    where, foreign = device.upload([[0], [1]]), Device.open().upload(np.int32([1, 2]))
    in_place = {"data": data, "indices": where, "updates": other, "in_place": True}
    for op, call, change, message in [
        ("Reshape", {"data": data, "shape": [2]}, {"shape": [2.0]}, "not a list of int64"),
        ("Reshape", {"data": data, "shape": [2]}, {"data": foreign}, "another device"),
        ("Concat", {"inputs": [data], "axis": 0}, {"inputs": [foreign]}, "another device"),
        ("Gather", {"data": empty, "indices": good}, {"indices": bad}, "out of range"),
        ("ScatterND", in_place, {"updates": data}, "passed twice"),
    ]:
        kernels[op](**call)
        with pytest.raises(InvalidCall, match=message):
            kernels[op](**call | change)


def test_more_uniforms_than_one_submit_holds(device, kernels, monkeypatch):
    monkeypatch.setattr("opconform.kernels.commands._ROOM_FOR_UNIFORMS", 600)
    square = device.upload(np.ones((4, 4), np.int32))
    diagonals = [*range(-3, 4)] * 2
    outputs = [kernels["Trilu"](input=square, k=k)["output"] for k in diagonals]
    for k, output in zip(diagonals, outputs, strict=True):
        assert output.numpy().tolist() == np.triu(np.ones((4, 4)), k).tolist()


def test_a_buffer_is_not_evicted_from_under_a_queued_call(device, kernels, monkeypatch):
    monkeypatch.setattr(device.queue.pool, "_budget", 0)
    row = device.upload(np.int32([1, 2]))
    for _ in range(9):
        row = kernels["Slice"](data=row, starts=[1], ends=[-3], axes=[0], steps=[-1])["output"]
    assert row.numpy().tolist() == [2, 1]


def test_a_lack_of_memory_spoils_what_follows_and_nothing_else(device, kernels, add, monkeypatch):
    def refuse(*arguments):
        raise wgpu.GPUOutOfMemoryError("no room")

    data, total = (device.upload(np.zeros(4, np.int32)) for _ in range(2))
    kernels["Concat"](inputs=[data], axis=0)
    lost = kernels["Concat"](inputs=[data], axis=0)["concat_result"]
    later = kernels["Concat"](inputs=[lost], axis=0)["concat_result"]
    add(total, 0)
    with monkeypatch.context() as patch:
        patch.setattr(Pool, "lend", refuse)
        device.wait()
    assert total.numpy().tolist() == [1, 0, 0, 0]
    for use in (lost.numpy, later.numpy, lambda: later.buffer, lambda: copy.copy(later)):
        with pytest.raises(DeviceError, match="no room"):
            use()


def test_a_submit_that_fails_among_queued_calls_leaves_no_stale_answer(monkeypatch):
    def refuse_once(queue, commands):
        monkeypatch.undo()
        raise wgpu.GPUOutOfMemoryError("no room")

    device = Device.open()
    scatter, flatten = (
        get_kernel(f"ai.onnx.{op}", device=device) for op in ("ScatterND", "Flatten")
    )
    first, second, one, where = map(device.upload, [*np.int32([[0], [0], [1]]), [[0]]])
    add = {"indices": where, "updates": one, "reduction": "add", "in_place": True}
    scatter(data=first, **add)
    _view = flatten(input=second)  # so that the call on its base must submit a copy
    scatter(data=first, **add)
    scatter(data=second, **add)
    monkeypatch.setattr(type(device.wgpu.queue), "submit", refuse_once)
    for _ in range(2):
        with pytest.raises(DeviceError, match="no room"):
            first.numpy()


@pytest.mark.parametrize("calls", ["1", "3"])
def test_a_lost_device_answers_no_more_with_or_without_a_backlog(calls):
    program = """
import sys
import numpy as np
from opconform.kernels import DeviceError, get_kernel
trilu = get_kernel("ai.onnx.Trilu")
square = trilu.device.upload(np.ones((2, 2), np.int32))
outputs = [trilu(input=square)["output"] for _ in range(int(sys.argv[1]))]
trilu.device.wgpu.destroy()
for attempt in (trilu.device.wait, outputs[-1].numpy, square.numpy):
    try:
        print(attempt())
    except DeviceError as error:
        print(error)
"""
    command = [sys.executable, "-P", "-c", program, calls]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.count("failed or was lost") == 3, done.stdout + done.stderr
