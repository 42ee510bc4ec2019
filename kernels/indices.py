"""Check indices on the host, before they are narrowed to 32 bits."""

import numpy as np

from .errors import InvalidCall
from .expressions import Scope
from .manifest import Range


def within_range(name: str, indices: np.ndarray, valid: Range, scope: Scope) -> np.ndarray:
    """Return the indices, wrapped if the manifest says so. Raise if one is out of range."""
    if not indices.size:
        return indices
    low, high = scope(valid.low), scope(valid.high)
    tightest_low = max(low) if isinstance(low, list) else low
    tightest_high = min(high) if isinstance(high, list) else high
    if tightest_low <= indices.min() and indices.max() < tightest_high:
        return indices
    if scope(valid.wrap) and tightest_low < tightest_high:
        return np.asarray((indices % np.subtract(high, low) - low) % np.subtract(high, low) + low)
    outside = (indices < low) | (indices >= high)
    if not outside.any():
        return indices
    place = np.unravel_index(np.argmax(outside), indices.shape)
    low, high = (np.broadcast_to(bound, indices.shape)[place] for bound in (low, high))
    raise InvalidCall(
        f"{name}{[int(i) for i in place]} is {indices[place]}, out of range [{low}, {high - 1}]"
    )
