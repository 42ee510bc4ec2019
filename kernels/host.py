"""Passes over large NumPy arrays, shared among threads."""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import TypeVar

import numpy as np

from .worker import Worker

_THREADS = min(8, os.cpu_count() or 1)
_WORTH_SHARING = 1 << 21  # elements

T = TypeVar("T")


@cache
def _workers() -> list[Worker]:
    return [Worker() for _ in range(_THREADS)]


def _in_parts(function: Callable[..., T], *arrays: np.ndarray) -> list[T]:
    if arrays[0].size < _WORTH_SHARING:
        return [function(*arrays)]
    splits = [np.array_split(array.reshape(-1), _THREADS) for array in arrays]
    jobs = [
        worker.start(partial(function, *parts))
        for worker, *parts in zip(_workers(), *splits, strict=True)
    ]
    return [job.result() for job in jobs]


def convert(source: np.ndarray, target: np.ndarray) -> None:
    """Fill a contiguous array. The first touch of fresh pages costs most, and threads share it."""
    _in_parts(lambda into, values: np.copyto(into, values, "unsafe"), target, source)


def lies_within(array: np.ndarray, low: int, high: int) -> bool:
    """Whether `low <= x < high` for every element."""
    return not array.size or all(_in_parts(lambda x: low <= x.min() and x.max() < high, array))
