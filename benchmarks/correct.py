"""Executors that are right, each in its own way. A suite that fails one raises a false alarm.

Those in PEDANTIC pass under --pedantic too. Those in ADVISED depart from onnx.reference where ONNX
is silent, and so earn advisories.

pytest conformance --executor benchmarks/correct.py:pairwise
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import correct_orders
import ml_dtypes
import numpy as np
from mutation.kernels import Fold, NumPyExecutor, Scatter, Trilu, in_order
from mutation.steps import Hook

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


def _each_step(applies: Callable[[Scatter], bool], step: Callable[..., np.ndarray]) -> Hook:
    """Combine values by `step(kernel, ufunc, a, b)`, in the calls that it applies to."""

    def hook(kernel: Scatter, right: Fold) -> Fold:
        def fold(ufunc: Any, *operands: np.ndarray) -> None:
            _pairwise(partial(step, kernel, ufunc), *operands)

        return fold if applies(kernel) else right

    return hook


def _at_the_end(applies: Callable[[Scatter], bool], finish: Hook) -> Hook:
    """Change the elements that updates reach, in the calls that it applies to."""

    def hook(kernel: Scatter, right: np.ndarray) -> np.ndarray:
        return np.where(kernel.hits > 0, finish(kernel, right), right) if applies(kernel) else right

    return hook


def _reduces_floats(kernel: Scatter) -> bool:
    return kernel.floating and kernel.reduction != "none"


def _rounds(kernel: Scatter) -> bool:
    return kernel.floating and kernel.reduction in ("add", "mul", "mean")


def _rounds_in_float32(kernel: Scatter) -> bool:
    return _rounds(kernel) and kernel.dtype in ("float32", "bfloat16")


def _can_overflow(kernel: Scatter) -> bool:
    return kernel.integer and kernel.reduction in ("add", "mul")


def _multiplies_floats(kernel: Scatter) -> bool:
    return kernel.floating and kernel.reduction == "mul"


def _flush(kernel: Scatter, values: np.ndarray) -> np.ndarray:
    tiny = ml_dtypes.finfo(kernel.data.dtype).tiny
    return np.where(np.abs(values) < tiny, values * np.zeros_like(values), values)


def _flushing_step(kernel: Scatter, ufunc: Any, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _flush(kernel, ufunc(_flush(kernel, a), _flush(kernel, b)))


def _flushing(applies: Callable[[Scatter], bool]) -> NumPyExecutor:
    fold, reduced = _each_step(applies, _flushing_step), _at_the_end(applies, _flush)
    return NumPyExecutor(fold=fold, reduced=reduced)


def _toward_zero(wide: np.ndarray, dtype: np.dtype) -> np.ndarray:
    nearest = wide.astype(dtype)
    went_out = np.abs(nearest.astype(wide.dtype)) > np.abs(wide)
    return np.where(went_out, np.nextafter(nearest, np.zeros_like(nearest)), nearest)


def _truncate(kernel: Scatter, wide: np.ndarray) -> np.ndarray:
    return _toward_zero(wide, kernel.data.dtype).astype(wide.dtype)


def _truncating_step(_: Scatter, ufunc: Any, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    wide = np.longdouble if a.itemsize >= 8 else np.float64
    return _toward_zero(ufunc(a.astype(wide), b.astype(wide)), a.dtype)


def _saturate(kernel: Scatter, unbounded: np.ndarray) -> np.ndarray:
    limits = np.iinfo(kernel.data.dtype)
    return unbounded.clip(limits.min, limits.max)


def _saturating_step(kernel: Scatter, ufunc: Any, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _saturate(kernel, ufunc(a.astype(object), b.astype(object))).astype(a.dtype)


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
flushing = _flushing(_rounds_in_float32)
# Takes the freedoms that are not about order: it refuses what ONNX forbids, and its zeros are -0.
liberal = NumPyExecutor(fold=_refuse_duplicates, output=_negative_zeros)

saturating = NumPyExecutor(fold=_each_step(_can_overflow, _saturating_step))
saturating_once = NumPyExecutor(
    accumulator=lambda kernel, right: object if _can_overflow(kernel) else right,
    reduced=_at_the_end(_can_overflow, _saturate),
)
truncating = NumPyExecutor(
    fold=_each_step(_rounds, _truncating_step), reduced=_at_the_end(_rounds, _truncate)
)
truncating_once = NumPyExecutor(accumulator=_widen, reduced=_at_the_end(_rounds, _truncate))
flushing_everything = _flushing(_reduces_floats)
positive_zeros = NumPyExecutor(reduced=_at_the_end(_multiplies_floats, lambda k, x: x + k.zero))

PEDANTIC = {
    "reversed_order": reversed_order,
    "random_order": random_order,
    "updates_first": updates_first,
    "pairwise": pairwise,
    "wider": wider,
    "flushing": flushing,
    "liberal": liberal,
    **correct_orders.PEDANTIC,
}
ADVISED = {
    "saturating": saturating,
    "saturating_once": saturating_once,
    "truncating": truncating,
    "truncating_once": truncating_once,
    "flushing_everything": flushing_everything,
    "positive_zeros": positive_zeros,
    **correct_orders.ADVISED,
}
CORRECT = PEDANTIC | ADVISED
