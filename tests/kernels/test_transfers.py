"""A large array goes to a software device and back in pieces."""

import numpy as np
import pytest

from opconform.kernels import PackageError
from opconform.kernels.dtypes import DTYPES
from opconform.kernels.storage import JUNK
from opconform.kernels.tensor_type import TensorType

PIECE = 4 << 20


@pytest.mark.parametrize("dtype", ["float16", "int8", "int64", "uint32"])
@pytest.mark.parametrize("past", [-1, 0, 1])
def test_an_array_survives_whatever_its_last_piece_holds(device, dtype, past):
    size = 2 * PIECE // DTYPES[dtype].itemsize + past
    backwards = np.random.default_rng(0).integers(100, size=size).astype(dtype)[::-1]
    assert np.array_equal(device.upload(backwards).numpy(), backwards)


@pytest.mark.parametrize("last", [JUNK * 4, bytes(4)])
def test_a_write_past_the_end_shows_in_a_piece_of_its_own(device, last):
    tensor = device.upload(np.frombuffer(bytes(PIECE) + JUNK * 12 + last, np.uint32))

    def read(batch):
        batch.download(tensor.buffer, TensorType((PIECE // 4,), "uint32"), guard=True)
        return batch.submit()[0]

    if any(last):
        assert not device.queue.run_batch(read).any()
    else:
        with pytest.raises(PackageError, match="past the end"):
            device.queue.run_batch(read)
