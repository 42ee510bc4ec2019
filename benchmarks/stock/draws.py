"""What the strategies of several operators draw."""

from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

_NUMBERS = "float32 float16 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()  # noqa: SIM905
NUMBERS = st.sampled_from(_NUMBERS)
DTYPES = st.sampled_from([*_NUMBERS, "bool"])
SIDES = st.integers(1, 6)
FLAGS = st.integers(0, 1)


def shapes(min_dims: int = 1) -> st.SearchStrategy[tuple[int, ...]]:
    return hnp.array_shapes(min_dims=min_dims, max_dims=4, max_side=6)


def tensors(min_dims: int = 1) -> st.SearchStrategy[np.ndarray]:
    return hnp.arrays(DTYPES, shapes(min_dims))


def int64s(values: Sequence[int]) -> np.ndarray:
    return np.array(values, np.int64)


def axes(data: np.ndarray) -> st.SearchStrategy[int]:
    return st.integers(-data.ndim, data.ndim - 1)
