"""A tensor as the bytes of a device buffer."""

from functools import lru_cache

import numpy as np

from .dtypes import DTYPES
from .errors import PackageError
from .functions import ceil_div
from .host import convert
from .tensor_type import TensorType

JUNK = b"\x5a"

_VECTOR = 16
_SMALLEST = 4096  # so that small calls share buffers, and with them bind groups


def largest_buffer(limit: int) -> int:
    """The most bytes that a tensor may take, where the device can bind `limit`."""
    return min(limit, 2**31) // _VECTOR * _VECTOR


@lru_cache(maxsize=1024)
def buffer_size(nbytes: int, largest: int) -> int:
    """Padded to whole vec4, and to one of few sizes."""
    # It wastes a quarter at most, and of a very large one a thirty-second.
    kept_bits = 3 if nbytes < 2**25 else 6
    step = max(_SMALLEST, 1 << max(nbytes.bit_length() - kept_bits, 0))
    return min(_rounded_up(max(nbytes, 1), step), largest)


def to_storage(array: np.ndarray, kind: TensorType) -> np.ndarray:
    """The bytes of its values in that tensor's dtype, in whole words, as transfers must be."""
    dtype = DTYPES[kind.dtype]
    if array.dtype == dtype:
        stored = array.ravel()
    else:
        stored = np.empty(array.size, dtype)
        convert(array, stored.reshape(array.shape))
    data = stored.view(np.uint8)
    return np.append(data, np.zeros(-data.size % 4, np.uint8)) if data.size % 4 else data


def guarded_size(tensor: TensorType, available: int) -> int:
    """The bytes to download for `from_storage` to see a write just past the tensor's end."""
    return min(_rounded_up(tensor.nbytes, _VECTOR) + _VECTOR, available)


def from_storage(data: memoryview, tensor: TensorType) -> np.ndarray:
    """A copy of the tensor. Whatever `data` holds after its last vec4 must still be junk."""
    array = np.empty(tensor.shape, DTYPES[tensor.dtype])
    read_piece(data, 0, tensor, array)
    return array


def read_piece(data: memoryview, start: int, tensor: TensorType, array: np.ndarray) -> None:
    """Do the part of `from_storage` that falls to the bytes from `start` on, a whole vec4."""
    if bytes(data[max(_rounded_up(tensor.nbytes, _VECTOR) - start, 0) :]).strip(JUNK):
        raise PackageError("a pass wrote past the end of its output")
    target = array.reshape(-1).view(np.uint8)[start:][: len(data)]
    convert(np.frombuffer(data, np.uint8, target.size), target)


def _rounded_up(count: int, step: int) -> int:
    return ceil_div(count, step) * step
