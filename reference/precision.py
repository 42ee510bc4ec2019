"""The ways in which a value loses precision or range, and the phrases for them."""

from functools import cache

import ml_dtypes
import numpy as np

from .dtypes import DTYPES, dtype_name, is_below_normal

FLUSHED = "subnormals flushed"
ROUNDED = "rounded the other way"
SATURATED = "saturated"
NARROWED_TO_53 = "narrowed to 53 bits"
NARROWED_TO_32 = "narrowed to 32 bits"
NARROWED_TO_16 = "narrowed to 16 bits"
# Each is one cause, under whichever conditions it shows.
LOSSES = (NARROWED_TO_16, NARROWED_TO_32, NARROWED_TO_53, FLUSHED, ROUNDED, SATURATED)

# The types that runtimes put in place of each one that they lack.
_STAND_INS = {
    "int64": ("float64", "int32", "uint32", "float32", "int16", "float16"),
    "uint64": ("float64", "int32", "uint32", "float32", "uint16", "float16"),
    "int32": ("float32", "int16", "float16"),
    "uint32": ("int32", "float32", "uint16", "float16"),
    "int16": ("float16",),
    "uint16": ("int16", "float16"),
    "float64": ("float32", "float16", "bfloat16"),
    "float32": ("float16", "bfloat16"),
    "bfloat16": ("float16",),
}
_NARROWED = {8: NARROWED_TO_53, 4: NARROWED_TO_32, 2: NARROWED_TO_16}


@cache
def narrowings(dtype: np.dtype) -> list[tuple[str, np.dtype]]:
    """Types that cannot hold every value of this one, each after its phrase."""
    narrower = (DTYPES[name] for name in _STAND_INS.get(dtype_name(dtype), ()))
    return [(_NARROWED[narrow.itemsize], narrow) for narrow in narrower]


def conversions(values: np.ndarray, dtype: np.dtype) -> list[np.ndarray]:
    """As a cast gives them and, if any is out of range, saturated. A runtime may mix the two."""
    plain, (low, high) = values.astype(dtype), _limits(dtype)
    own_low, own_high = _limits(values.dtype)
    # A limit is compared only if it is within the values' own range.
    above = values >= high if high < own_high else False
    below = values <= low if low > own_low else False
    if not np.any(above | below):
        return [plain]
    saturated = plain.copy()
    saturated[above], saturated[below] = high, low
    return [plain, saturated]


def is_widened(got: np.ndarray, narrow: np.ndarray) -> np.ndarray:
    """Whether each is a conversion of its narrow value, which may flush or saturate a float."""
    found = np.logical_or.reduce([equal(got, wide) for wide in conversions(narrow, got.dtype)])
    if narrow.dtype.kind in "iu" or got.dtype.kind in "iu":
        return found
    return found | (got == 0) & is_below_normal(narrow) | is_clamped(got, narrow)


def is_clamped(got: np.ndarray, floats: np.ndarray) -> np.ndarray:
    """Whether each is the largest finite value of the floats' type, in place of an infinity."""
    return np.isinf(floats) & (got == np.copysign(ml_dtypes.finfo(floats.dtype).max, floats))


def has_passed_through(dtype: np.dtype, values: np.ndarray, got: np.ndarray) -> bool:
    ways = [is_widened(got, narrow) for narrow in conversions(values, dtype)]
    return bool(np.logical_or.reduce(ways).all())


@cache
def _limits(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return float(ml_dtypes.finfo(dtype).min), float(ml_dtypes.finfo(dtype).max)


def equal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Like `==`, but a NaN equals a NaN."""
    return (first == second) | (first != first) & (second != second)
