"""Passes over large NumPy arrays, shared among threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

_THREADS = min(8, os.cpu_count() or 1)
_WORKERS = ThreadPoolExecutor(_THREADS, thread_name_prefix="opconform")
_WORTH_SHARING = 1 << 21  # elements

T = TypeVar("T")


def _in_parts(function: Callable[..., T], *arrays: np.ndarray) -> list[T]:
    if arrays[0].size < _WORTH_SHARING:
        return [function(*arrays)]
    parts = (np.array_split(array.reshape(-1), _THREADS) for array in arrays)
    return list(_WORKERS.map(function, *parts))


def converted(array: np.ndarray, dtype: np.dtype | str) -> np.ndarray:
    """A contiguous copy. The first touch of fresh pages is what costs, and threads share that."""
    result = np.empty(array.shape, dtype)
    _in_parts(lambda target, source: np.copyto(target, source, "unsafe"), result, array)
    return result


def lies_within(array: np.ndarray, low: int, high: int) -> bool:
    """Whether `low <= x < high` for every element."""
    return not array.size or all(_in_parts(lambda x: low <= x.min() and x.max() < high, array))
