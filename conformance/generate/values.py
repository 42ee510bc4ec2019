"""Fill tensors with values that differ from place to place, so that a misplaced write shows."""

from functools import cache

import ml_dtypes
import numpy as np
from numpy.random import Generator

from ...reference.dtypes import DTYPES, family

# counting: 1, 2, 3…, to be read by people.
# exact: as many bits as can be used while no order of a reduction rounds or overflows.
# rough: floats that round; small integers that tie and cancel.
# any-bits: the type's whole range.
# special: zeros, infinities, NaN, subnormals and the ends of the range, among exact values.
STYLES = ("counting", "exact", "rough", "any-bits", "special")
# A prime below 128: counting fits every type, and repeats at no power of two.
COUNTING_PERIOD = 113
# So many values are worked on at a time, which keeps their temporaries in the cache.
_PIECE = 1 << 15


def fill(
    rng: Generator, dtype: str, style: str, count: int, reduction: str = "none", terms: int = 1
) -> np.ndarray:
    """Make `count` values, of which up to `terms` will meet in one reduction."""
    kind = family(dtype)
    if style == "counting":
        return counting(dtype, count)
    if kind == "bool":
        return _bools(rng, count, reduction, terms)
    if kind == "complex":
        return _complexes(rng, dtype, style, count, reduction, terms)
    if style == "special":
        values, odd = fill(rng, dtype, "exact", count, reduction, terms), specials(dtype)
        # In a long reduction, many would drown every sum in NaN.
        places = np.flatnonzero(rng.random(count) < min(0.5, 2 / terms))
        values[places] = odd[rng.integers(odd.size, size=places.size)]
        return values
    if kind == "string":
        return _words()[rng.integers(_words().size, size=count)]
    if kind == "integer":
        return _integers(rng, dtype, style, count, reduction, terms)
    if style == "any-bits":
        return _bits(rng, dtype, count)
    if style == "rough":
        return _rough_floats(rng, count, reduction, terms).astype(DTYPES[dtype])
    return _exact_floats(rng, dtype, count, reduction, terms)


def counting(dtype: str, count: int, start: int = 0) -> np.ndarray:
    numbers = (np.arange(min(count, COUNTING_PERIOD)) + start) % COUNTING_PERIOD + 1
    if dtype == "string":
        period = numbers.astype(str).astype(object)
    else:
        period = (numbers % 3 != 0 if dtype == "bool" else numbers).astype(DTYPES[dtype])
    return period if count <= COUNTING_PERIOD else np.resize(period, count)


@cache
def specials(dtype: str) -> np.ndarray:
    kind = family(dtype)
    if kind == "string":
        return np.array(["", " ", "0", "naïve", "行列", "a\nb", "long " * 60], object)
    if kind == "integer":
        info = np.iinfo(DTYPES[dtype])
        # Also the first integers that float32 and float64 cannot hold.
        near = [0, 1, -1, info.max - 1, info.min + 1, info.max // 2 + 1, 2**24 + 1, 2**53 + 1]
        held = [value for value in near if info.min <= value <= info.max]
        return np.array([info.max, info.min, *held], DTYPES[dtype])
    info = ml_dtypes.finfo(DTYPES[dtype])
    least, tiny = float(info.smallest_subnormal), float(info.tiny)
    sizes = [0.0, np.inf, np.nan, 1.0, float(info.max), tiny, tiny - least, least, 3 * least]
    return np.array([*sizes, *(-size for size in sizes)]).astype(DTYPES[dtype])


@cache
def _words() -> np.ndarray:
    return np.array([f"w{number}" for number in range(997)], object)


def _bits(rng: Generator, dtype: str, count: int) -> np.ndarray:
    words = rng.bit_generator.random_raw(count * DTYPES[dtype].itemsize // 8 + 1)
    return words.view(DTYPES[dtype])[:count]


def _bools(rng: Generator, count: int, reduction: str, terms: int) -> np.ndarray:
    # About one deciding value in each reduction: with more, a lost one would not show.
    deciding = rng.random(count, np.float32) < min(0.5, 1.2 / terms)
    return ~deciding if reduction in ("mul", "min") else deciding


def _integers(
    rng: Generator, dtype: str, style: str, count: int, reduction: str, terms: int
) -> np.ndarray:
    """An overflow earns an advisory at most and so could hide a fault: `exact` avoids it."""
    info = np.iinfo(DTYPES[dtype])
    can_overflow = reduction in ("add", "mul") and terms > 1
    if style == "rough":
        small = rng.integers(-5, 6, count, np.int8)
        return (np.abs(small) if can_overflow and not info.min else small).astype(DTYPES[dtype])
    if style == "exact" and can_overflow:
        return (_factors if reduction == "mul" else _addends)(rng, dtype, count, terms)
    # A mean must be right even where its sum outgrows the type, so both kinds are drawn. Addends
    # smaller than the count would leave a lost one unseen.
    if style == "exact" and reduction == "mean" and terms**2 < info.max and rng.random() < 0.5:
        return _addends(rng, dtype, count, terms)
    values = _bits(rng, dtype, count)
    if reduction == "mul":  # even factors would soon wrap every product to zero
        values |= 1
    return values


def _addends(rng: Generator, dtype: str, count: int, terms: int) -> np.ndarray:
    info = np.iinfo(DTYPES[dtype])
    largest = max(info.max // terms, 1)
    low, high = 0, largest
    if info.min:  # unless one sign prevails, a long sum cancels and stays out of the high bits
        few = largest // 8 + 1
        low, high = [(-largest, largest), (-few, largest), (-largest, few)][rng.integers(3)]
    values = rng.integers(low, high, count, DTYPES[dtype])
    values += values >= 0  # never zero, whose loss would not show
    if terms > info.max:  # room for only a few terms other than zero
        values *= rng.random(count, np.float32) < 0.6 * info.max / terms
    return values


def _factors(rng: Generator, dtype: str, count: int, terms: int) -> np.ndarray:
    info = np.iinfo(DTYPES[dtype])
    largest = int(info.max ** (1 / terms) * (1 - 1e-12))  # the root itself may be rounded up
    if largest >= 3:
        values = rng.integers(2, largest + 1, count, DTYPES[dtype])
    else:  # room for only a few factors other than ±1: about one product in 200 overflows
        values, room = np.ones(count, DTYPES[dtype]), info.max.bit_length() / 2 - 2
        few = np.flatnonzero(rng.random(count, np.float32) < min(0.5, room / terms))
        values[few] = rng.integers(2, 4, few.size)
    if info.min:
        np.negative(values, out=values, where=rng.integers(2, size=count, dtype=bool))
    return values


def _rough_floats(rng: Generator, count: int, reduction: str, terms: int) -> np.ndarray:
    normal = rng.standard_normal(count, np.float32 if count > 1 << 16 else np.float64)
    if reduction == "mul":  # near one, so that long products stay finite
        return np.copysign(np.exp2(normal * min(1, 4 / terms)), rng.random(count) - 0.5)
    return normal * 2.0 ** rng.integers(-6, 7)


def _exact_floats(rng: Generator, dtype: str, count: int, reduction: str, terms: int) -> np.ndarray:
    digits = ml_dtypes.finfo(DTYPES[dtype]).nmant + 1
    if reduction == "mul":
        largest, scale = 2 ** (digits // terms) - 1, 1.0
    else:
        largest = 2**digits // (terms if reduction in ("add", "mean") else 1) - 1
        scale = 2.0 ** -rng.integers(4)
    values = np.empty(count, np.promote_types(DTYPES[dtype], np.float32))
    for start in range(0, count, _PIECE):
        piece = values[start : start + _PIECE]
        wholes = rng.integers(-max(largest, 1), max(largest, 1), piece.size)
        wholes += wholes >= 0  # never zero, whose loss would not show
        piece[:] = wholes
    if reduction == "mul" and largest < 3:  # room for only a few factors other than ±1
        few = np.flatnonzero(rng.random(count, np.float32) < min(0.5, digits / 3 / terms))
        values[few] *= rng.choice([2, 0.5, 3], few.size)
    elif largest < 1:  # room for only a few terms other than zero
        values *= rng.random(count, np.float32) < 2**digits / terms
    values *= scale
    return values.astype(DTYPES[dtype], copy=False)


def _complexes(
    rng: Generator, dtype: str, style: str, count: int, reduction: str, terms: int
) -> np.ndarray:
    part = str(np.finfo(DTYPES[dtype]).dtype)
    if reduction != "mul":
        return fill(rng, part, style, 2 * count, reduction, terms).view(DTYPES[dtype])
    # Right ways to multiply disagree on infinities and overflow, so products stay tame.
    if style == "rough":
        turns = np.exp(2j * np.pi * rng.random(count))
        return (turns * _rough_floats(rng, count, reduction, terms)).astype(DTYPES[dtype])
    values = rng.choice(np.array([1, 1j, -1, -1j], DTYPES[dtype]), count)
    few = np.flatnonzero(rng.random(count) < 4 / terms)
    values[few] *= rng.choice([1 + 1j, 2 - 1j, 2, 1 + 2j], few.size)
    return values
