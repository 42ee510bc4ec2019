import socket
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.executors.channel import Channel

DTYPES = [bool, np.int8, np.uint64, np.float16, ml_dtypes.bfloat16, np.complex128, object]


@st.composite
def arrays(draw):
    shape = draw(st.lists(st.sampled_from([0, 1, 3, 200]), max_size=2))
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 251
    dtype = draw(st.sampled_from(DTYPES))
    array = np.array(numbers.astype(str) if dtype is object else numbers).astype(dtype)
    array = array.T if draw(st.booleans()) else array
    array.flags.writeable = draw(st.booleans())
    return array


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(arrays(), max_size=3))
def test_arrays_arrive_equal_writable_and_contiguous(sent):
    left, right = socket.socketpair()
    with left, right, ThreadPoolExecutor(1) as pool:
        arriving = pool.submit(Channel(right).receive)
        Channel(left).send(sent)
        for array, got in zip(sent, arriving.result(), strict=True):
            np.testing.assert_array_equal(got, array, strict=True)
            assert got.flags.writeable
            assert got.flags.c_contiguous
