"""Executors that are right, each in its own way. A suite that fails one raises a false alarm.

pytest conformance --executor benchmarks/correct.py:pairwise
"""

from typing import Any

import numpy as np
from mutation.kernels import Fold, NumPyExecutor, Scatter, Trilu, in_order

_WIDER = {
    "float16": np.float32,
    "bfloat16": np.float32,
    "float32": np.float64,
    "float64": np.longdouble,
    "complex64": np.complex128,
    "int8": np.int32,
    "uint8": np.uint32,
    "int16": np.int32,
    "int32": np.int64,
}


def _shuffle(_: Scatter, writes: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    order = np.random.default_rng().permutation(writes[0].size)
    return tuple(part[order] for part in writes)


def _updates_first(ufunc: Any, into: np.ndarray, targets: np.ndarray, updates: np.ndarray) -> None:
    """Reduce each element's updates among themselves, then with the data."""
    positions, chosen = np.arange(targets.size), np.empty(into.size, np.int64)
    chosen[targets] = positions
    seeds = chosen[targets] == positions
    partial, places = into.copy(), targets[seeds]
    partial[places] = updates[seeds]
    in_order(ufunc, partial, targets[~seeds], updates[~seeds])
    in_order(ufunc, into, places, partial[places])


def _pairwise(ufunc: Any, into: np.ndarray, targets: np.ndarray, updates: np.ndarray) -> None:
    """Reduce each element's updates as a balanced tree, then with the data."""
    if ufunc is None:
        into[targets] = updates
        return
    order = np.argsort(targets, kind="stable")
    targets, values = targets[order], updates[order]
    while (paired := targets[:-1] == targets[1:]).any():
        left = (np.arange(targets.size) - np.searchsorted(targets, targets)) % 2 == 0
        pairs = np.flatnonzero(left[:-1] & paired)
        values[pairs] = ufunc(values[pairs], values[pairs + 1])
        targets, values = targets[left], values[left]
    into[targets] = ufunc(into[targets], values)


def _flush(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, np.copysign(0, values), values)


def _flushes(kernel: Scatter) -> bool:
    return kernel.dtype == "float32" and kernel.reduction in ("add", "mul", "mean")


def _flushing_fold(kernel: Scatter, right: Fold) -> Fold:
    def fold(ufunc: Any, *operands: np.ndarray) -> None:
        _pairwise(lambda a, b: _flush(ufunc(_flush(a), _flush(b))), *operands)

    return fold if _flushes(kernel) else right


def _widen(kernel: Scatter, right: Any) -> Any:
    widens = kernel.reduction != "none" and right == kernel.data.dtype
    return _WIDER.get(kernel.dtype, right) if widens else right


def _refuse_duplicates(kernel: Scatter, right: Fold) -> Fold:
    if kernel.reduction == "none" and kernel.hits.max(initial=0) > 1:
        raise ValueError("duplicate indices need a reduction")
    return right


def _negative_zeros(kernel: Any, right: np.ndarray) -> np.ndarray:
    if isinstance(kernel, Trilu) and kernel.floating:
        return np.where(kernel.kept, right, np.negative(kernel.zero)).astype(right.dtype)
    return right


reversed_order = NumPyExecutor(writes=lambda _, writes: tuple(part[::-1] for part in writes))
random_order = NumPyExecutor(writes=_shuffle)
updates_first = NumPyExecutor(fold=lambda *_: _updates_first)
pairwise = NumPyExecutor(fold=lambda *_: _pairwise)
wider = NumPyExecutor(accumulator=_widen)
flushing = NumPyExecutor(
    fold=_flushing_fold,
    reduced=lambda k, right: np.where(k.hits, _flush(right), right) if _flushes(k) else right,
)
# Takes the freedoms that are not about order: it refuses what ONNX forbids, and its zeros are -0.
liberal = NumPyExecutor(fold=_refuse_duplicates, output=_negative_zeros)

CORRECT = {name: value for name, value in globals().items() if isinstance(value, NumPyExecutor)}
