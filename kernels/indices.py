"""Check indices on the host, before they are narrowed to 32 bits for the upload."""

import numpy as np

from .errors import InvalidCall
from .expressions import Scope
from .host import lies_within
from .manifest import Range


class IndexRange:
    """A manifest's range for an input of one shape."""

    def __init__(self, label: str, valid: Range, shape: tuple[int, ...], scope: Scope) -> None:
        self._label = label
        self._low, self._high = (_bounds(end, shape, scope) for end in (valid.low, valid.high))
        # Two passes over the indices clear most calls: those inside every column's bounds.
        self._tightest = max(self._low, default=0), min(self._high, default=0)
        self._wraps = scope(valid.wrap) and self._tightest[0] < self._tightest[1]

    def admit(self, indices: np.ndarray) -> np.ndarray:
        """Return the indices, wrapped if the manifest says so. Raise if one is out of range."""
        if lies_within(indices, *self._tightest):
            return indices
        low, high = np.array(self._low), np.array(self._high)
        if self._wraps:
            span = high - low
            wrapped = indices % span  # reduced first, so that nothing overflows
            wrapped -= low
            wrapped %= span
            wrapped += low
            return wrapped.reshape(indices.shape)
        outside = (indices < low) | (indices >= high)
        if not outside.any():
            return indices
        first = int(np.argmax(outside))
        place = [int(coordinate) for coordinate in np.unravel_index(first, indices.shape)]
        valid = f"[{low[first % low.size]}, {high[first % high.size] - 1}]"
        raise InvalidCall(f"{self._label}{place} is {indices.flat[first]}, out of range {valid}")


def _bounds(source: str, shape: tuple[int, ...], scope: Scope) -> list[int]:
    value = scope(source)
    bounds: list = value if isinstance(value, list) and (len(value),) == shape[-1:] else [value]
    if not all(isinstance(bound, int) for bound in bounds):
        raise scope.fault(source, f"gives {value!r}, not a bound or one for each column")
    return bounds
