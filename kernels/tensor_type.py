"""A tensor's shape and element type."""

import math
from typing import NamedTuple

from .dtypes import words
from .errors import UnsupportedCall

MAX_DIMENSION = 2**31 - 1  # shaders work out positions in 32 bits
MAX_SIZE = 2**63 - 1  # of a tensor, in ONNX and in NumPy


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """On the device, in whole words."""
        return 4 * words(self.size, self.dtype)

    def require_fit(self, name: str, limit: int) -> None:
        if self.nbytes > limit or max(self.shape, default=0) > MAX_DIMENSION:
            raise UnsupportedCall(
                f"{name} ({self.dtype} {list(self.shape)}) takes {self.nbytes:,} bytes, but this "
                f"device's limit is {limit:,} bytes a tensor and {MAX_DIMENSION:,} a dimension"
            )
        if 0 in self.shape and 8 * math.prod(filter(None, self.shape)) > MAX_SIZE:
            raise UnsupportedCall(f"{name} is empty, but NumPy has no shape {list(self.shape)}")
