"""Executors that are right, and order, break ties and round otherwise than the NumPy kernels.

They concern TopK, ArgMax, ArgMin, Unique, CumSum and Range. correct.py lists them with the others.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from mutation.kernels import NumPyExecutor
from mutation.kernels.making import Range
from mutation.kernels.ordering import CumSum, Extreme, Scan, TopK, Unique, in_sequence
from mutation.steps import Hook

_BLOCK = 4  # short, so that small cases have several


def _wider(dtype: Any) -> Any:
    return {2: np.float32, 4: np.float64, 8: np.longdouble}[np.dtype(dtype).itemsize]


def _unsorted(arrange: Callable[[np.ndarray], np.ndarray]) -> NumPyExecutor:
    """TopK's values follow its winners, so the two outputs are permuted together."""
    return NumPyExecutor(
        winners=lambda kernel, right: right if kernel.is_sorted else arrange(right)
    )


def _as_a_tree(terms: np.ndarray) -> np.ndarray:
    sums, reach = terms.copy(), 1
    while reach < sums.shape[-1]:
        sums[..., reach:] = sums[..., :-reach] + sums[..., reach:]
        reach *= 2
    return sums


def _in_blocks(terms: np.ndarray) -> np.ndarray:
    *lines, length = terms.shape
    count = -(-length // _BLOCK)
    padded = np.zeros((*lines, count * _BLOCK), terms.dtype)
    padded[..., :length] = terms
    blocks = in_sequence(padded.reshape(*lines, count, _BLOCK))
    blocks[..., 1:, :] += in_sequence(blocks[..., :-1, -1])[..., None]
    return blocks.reshape(padded.shape)[..., :length]


def _from_zero(terms: np.ndarray) -> np.ndarray:
    return in_sequence(terms + np.zeros((), terms.dtype))


def _saturating(terms: np.ndarray) -> np.ndarray:
    limits, sums = np.iinfo(terms.dtype), in_sequence(terms)
    if abs(terms.astype(np.float64)).sum(-1).max(initial=0) < limits.max / 2:
        return sums
    add = np.frompyfunc(lambda a, b: min(max(a + b, limits.min), limits.max), 2, 1)
    return add.accumulate(terms.astype(object), -1).astype(terms.dtype)


def _scanning(scan: Scan) -> NumPyExecutor:
    return NumPyExecutor(scan=lambda *_: scan)


def _wider_sums(kernel: CumSum, right: Any) -> Any:
    return _wider(right) if kernel.floating else right


def _rounded_once(kernel: Range, right: np.ndarray) -> np.ndarray:
    """A wider multiply-add, rounded to the type in which ONNX has it computed."""
    if kernel.integer:
        return right
    wide = np.float64 if right.itemsize < 8 else np.longdouble
    return (wide(kernel.start) + kernel.counter.astype(wide) * wide(kernel.delta)).astype(
        right.dtype
    )


def _added_up(kernel: Range, right: np.ndarray) -> np.ndarray:
    terms = np.full_like(right, kernel.delta)
    terms[:1] = kernel.start
    return in_sequence(terms)


def _last_zero(kernel: Unique, right: np.ndarray) -> np.ndarray:
    """Equal slices differ at most in the signs of their zeros, and this keeps the last's."""
    lasts = np.zeros_like(kernel.firsts)
    np.maximum.at(lasts, kernel.labels, np.arange(kernel.labels.size))
    return kernel.source.take(lasts[kernel.order], kernel.axis) if kernel.floating else right


def _nan_as(stand_in: Callable[[TopK | Extreme], float]) -> Hook:
    """Order NaN as if it were the infinity `stand_in(kernel)`, but further out still."""

    def hook(kernel: Any, keys: np.ndarray) -> np.ndarray:
        if not (isinstance(kernel, TopK | Extreme) and kernel.floating and np.isnan(keys).any()):
            return keys
        ranks = np.unique(keys, return_inverse=True)[1].reshape(keys.shape)
        return np.where(np.isnan(keys), stand_in(kernel), ranks)

    return hook


def _distinct_nans(kernel: Unique, codes: np.ndarray) -> np.ndarray:
    if not kernel.floating:
        return codes
    is_nan = np.isnan(kernel.keys)
    return np.where(is_nan, codes + is_nan.cumsum().reshape(codes.shape) - 1, codes)


top_in_index_order = _unsorted(np.sort)
top_reversed = _unsorted(lambda winners: winners[..., ::-1])
top_shuffled = _unsorted(lambda winners: np.random.default_rng().permuted(winners, axis=-1))
tree_scan = _scanning(_as_a_tree)
block_scan = _scanning(_in_blocks)
scan_from_zero = _scanning(_from_zero)
wider_scan = NumPyExecutor(sum_type=_wider_sums)
fused_range = NumPyExecutor(progression=_rounded_once)
last_zero = NumPyExecutor(distinct=_last_zero)

nan_lowest = NumPyExecutor(keys=_nan_as(lambda _: -np.inf))
nan_first = NumPyExecutor(keys=_nan_as(lambda kernel: np.inf if kernel.largest else -np.inf))
nan_ignored = NumPyExecutor(keys=_nan_as(lambda kernel: -np.inf if kernel.largest else np.inf))
distinct_nans = NumPyExecutor(codes=_distinct_nans)
added_range = NumPyExecutor(progression=_added_up)
saturating_scan = NumPyExecutor(scan=lambda kernel, right: _saturating if kernel.integer else right)

PEDANTIC = {
    "top_in_index_order": top_in_index_order,
    "top_reversed": top_reversed,
    "top_shuffled": top_shuffled,
    "tree_scan": tree_scan,
    "block_scan": block_scan,
    "scan_from_zero": scan_from_zero,
    "wider_scan": wider_scan,
    "fused_range": fused_range,
    "last_zero": last_zero,
}
ADVISED = {
    "nan_lowest": nan_lowest,
    "nan_first": nan_first,
    "nan_ignored": nan_ignored,
    "distinct_nans": distinct_nans,
    "added_range": added_range,
    "saturating_scan": saturating_scan,
}
