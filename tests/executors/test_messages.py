import io

import ml_dtypes
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.executors import messages
from opconform.executors.replies import Request
from opconform.executors.wire import frame, read_message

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
@given(st.lists(st.dictionaries(st.text(), arrays(), max_size=2), min_size=1, max_size=2))
def test_feeds_arrive_equal_writable_aligned_and_contiguous(feed_sets):
    sent = Request("run", b"model", feed_sets, None)
    stream = io.BufferedReader(io.BytesIO(b"".join(frame(messages.request_message(sent)))))
    arrived = messages.read_request(read_message(stream))
    assert (arrived.verb, arrived.model, arrived.variant) == ("run", b"model", None)
    for feeds, got in zip(feed_sets, arrived.feed_sets, strict=True):
        assert list(got) == list(feeds)
        for name, array in got.items():
            np.testing.assert_array_equal(array, feeds[name], strict=True)
            assert array.flags.writeable and array.flags.aligned and array.flags.c_contiguous
