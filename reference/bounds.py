"""What a float reduction can give, over all orders of evaluation. docs/verdicts.md derives it."""

from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

_DOUBLE_DIGITS = 53
# One rounding in the element type, with room for one in a wider type before it.
_DOUBLE_ROUNDING = 1.01
# WebGPU allows a division to be 2.5 units in the last place off: 5 unit roundoffs.
_DIVISION_ROUNDINGS = 5


@dataclass(frozen=True)
class Terms:
    """The operands of `count` separate reductions. `owners` says which one each belongs to."""

    values: np.ndarray
    owners: np.ndarray
    count: int

    def sum(self, each: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, each, self.count)

    def any(self, each: np.ndarray) -> np.ndarray:
        return self.sum(each) > 0

    def max(self, each: np.ndarray) -> np.ndarray:
        largest = np.full(self.count, -np.inf)
        np.maximum.at(largest, self.owners, each.astype(np.float64, copy=False))
        return largest


@dataclass(frozen=True)
class Reach:
    """For each reduction: the interval it can land in (NaN if none), and what else it can give."""

    low: np.ndarray
    high: np.ndarray
    plus_infinity: np.ndarray
    minus_infinity: np.ndarray
    nan: np.ndarray
    signed: np.ndarray | bool = False  # the sign of a zero is that of `low`

    def admits(self, got: np.ndarray) -> np.ndarray:
        same_sign = np.signbit(got) == np.signbit(self.low)
        return (
            (self.low <= got) & (got <= self.high) & (same_sign | np.logical_not(self.signed))
            | self.plus_infinity & (got == np.inf)
            | self.minus_infinity & (got == -np.inf)
            | self.nan & np.isnan(got)
        )


class _Format:
    def __init__(self, dtype: np.dtype) -> None:
        info = ml_dtypes.finfo(dtype)
        self.dtype = np.dtype(info.dtype)
        self.digits = info.nmant + 1
        self.unit = 2.0**-self.digits
        self.min_exponent, self.max_exponent = info.minexp, info.maxexp
        # bfloat16 is computed in float32, whose subnormals it shares.
        self.flushes = self.min_exponent == np.finfo(np.float32).minexp
        # Rounding first in a wider type is harmless if that has twice the digits. x87's has not.
        self.rounds_twice = self.digits == _DOUBLE_DIGITS
        self.tiny = 2.0**self.min_exponent

    def growth(self, roundings: np.ndarray) -> np.ndarray:
        """A bound on the relative error that a chain of roundings builds up."""
        return np.expm1(np.minimum(np.maximum(roundings, 0) * self.unit * _DOUBLE_ROUNDING, 700))

    def round(self, values: np.ndarray) -> np.ndarray:
        return values.astype(self.dtype)


def reach(reduction: str, terms: Terms, expected: np.ndarray) -> Reach:
    """`expected` is the result of one order, and so of all orders where they agree."""
    form = _Format(terms.values.dtype)
    terms = replace(terms, values=terms.values.astype(np.float64))
    if reduction == "mul":
        return _product(terms, form, expected)
    return _sum(terms, form, mean=reduction == "mean")


def _lowest_bit(values: np.ndarray) -> np.ndarray:
    """The exponent of each finite value's lowest set bit; infinite for zero."""
    fraction, exponent = np.frexp(values)
    whole = np.ldexp(np.abs(fraction), _DOUBLE_DIGITS).astype(np.int64)
    return np.where(whole == 0, np.inf, np.log2(whole & -whole) + exponent - _DOUBLE_DIGITS)


def _sum(terms: Terms, form: _Format, *, mean: bool) -> Reach:
    values = terms.values
    finite = np.where(np.isfinite(values), values, 0)
    # Scaled so that float64 terms cannot overflow here.
    largest, scale = np.frexp(terms.max(np.abs(finite)))
    scaled = np.ldexp(finite, -scale[terms.owners])
    above, below = terms.sum(np.maximum(scaled, 0)), terms.sum(np.maximum(-scaled, 0))
    nonzero = terms.sum(finite != 0)

    grain = -terms.max(-_lowest_bit(finite))
    steps = np.maximum(above, below) * np.exp2(scale - grain)
    exact = steps <= min(2**form.digits, 2**_DOUBLE_DIGITS - 1)
    # The last rounding of a sum is applied to the interval's ends instead; a mean's comes later.
    roundings = np.where(exact, 0, nonzero - (1 if mean else 2))
    in_doubt = (roundings > 0) | ~exact & form.rounds_twice
    relative = form.growth(roundings) + in_doubt * nonzero * 2.0**-_DOUBLE_DIGITS
    error = relative * (above + below)
    flushed = form.flushes & (grain < form.min_exponent)
    error += np.ldexp(flushed * 2 * nonzero * form.tiny, -scale)
    low, high = above - below - error, above - below + error
    # Rounding never takes a sum of like-signed terms back past the largest of them.
    low = np.where((below == 0) & ~flushed, np.maximum(low, largest), low)
    high = np.where((above == 0) & ~flushed, np.minimum(high, -largest), high)
    if mean:
        low, high = _divide(low, high, terms.sum(np.ones(values.size)), form)
    low, high = np.ldexp(low, scale), np.ldexp(high, scale)
    if mean and form.flushes:
        low = np.where((low > 0) & (low < form.tiny), 0, low)
        high = np.where((high < 0) & (high > -form.tiny), 0, high)

    def overflows(side: np.ndarray) -> np.ndarray:
        return np.isinf(form.round(np.ldexp(side * (1 + relative), scale)))

    nan, plus, minus = map(terms.any, (np.isnan(values), values == np.inf, values == -np.inf))
    rises, falls = plus | overflows(above), minus | overflows(below)
    special = nan | plus | minus
    return Reach(
        low=form.round(np.where(special, np.nan, low)),
        high=form.round(np.where(special, np.nan, high)),
        plus_infinity=rises & ~minus & ~nan,
        minus_infinity=falls & ~plus & ~nan,
        nan=nan | rises & falls,
    )


def _divide(
    low: np.ndarray, high: np.ndarray, counts: np.ndarray, form: _Format
) -> tuple[np.ndarray, np.ndarray]:
    power_of_two = np.frexp(counts)[0] == 0.5
    slack = np.where(power_of_two, 0, _DIVISION_ROUNDINGS * form.unit)
    return (low - slack * np.abs(low)) / counts, (high + slack * np.abs(high)) / counts


def _product(terms: Terms, form: _Format, expected: np.ndarray) -> Reach:
    values = terms.values
    nan, infinite, zero = map(terms.any, (np.isnan(values), np.isinf(values), values == 0))
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    fraction, exponent = np.frexp(sizes)
    # Whole and fractional logarithms apart, so that large exponents cost no precision.
    fractions, logs = terms.sum(np.log2(2 * fraction)), np.log2(sizes)
    whole = terms.sum(exponent - 1) + np.floor(fractions)
    factors, inexact = terms.sum(sizes != 1), terms.sum(fraction != 0.5)

    exact = terms.sum(logs - _lowest_bit(sizes)) < form.digits - 1e-9
    relative = form.growth(np.where(exact, 0, inexact - 1))
    relative += (inexact > 0) * (inexact + 2) * (1 + fractions) * 2.0 ** (1 - _DOUBLE_DIGITS)
    drift = np.log2(1 + relative) + form.unit
    peak, trough = terms.sum(np.maximum(logs, 0)), terms.sum(np.minimum(logs, 0))
    overflows = (terms.sum(sizes > 1) > 1) & (peak + drift >= form.max_exponent)
    underflows = trough - drift < form.min_exponent
    # What an underflow loses is then multiplied by the remaining factors.
    lost = form.min_exponent - (0 if form.flushes else form.digits)
    absolute = np.where(underflows, factors * np.exp2(lost + peak + drift), 0)

    def scaled(by: np.ndarray) -> np.ndarray:
        return np.ldexp(np.exp2(fractions % 1) * by, np.clip(whole, -4096, 4096).astype(np.int32))

    least = np.where(zero, 0, np.fmax(scaled(1 - relative) - absolute, 0))
    most = np.where(zero, 0, scaled(1 + relative) + absolute)
    negative = terms.sum(np.signbit(values)) % 2 == 1
    low, high = np.where(negative, -most, least), np.where(negative, -least, most)

    flushed = underflows & form.flushes
    one_rounding = (factors <= 2) & ~flushed & ((inexact < 2) | (not form.rounds_twice))
    one_answer = one_rounding | exact & ~overflows & ~underflows
    one_answer &= ~(zero | infinite | nan)
    vanishes = zero | flushed | (trough - drift - inexact <= lost)
    explodes = (infinite | overflows) & ~one_answer

    def settle(end: np.ndarray) -> np.ndarray:
        return np.where(one_answer, expected, form.round(np.where(nan | infinite, np.nan, end)))

    return Reach(
        low=settle(low),
        high=settle(high),
        plus_infinity=explodes & ~negative & ~zero & ~nan,
        minus_infinity=explodes & negative & ~zero & ~nan,
        nan=nan | explodes & vanishes,
        signed=~flushed,
    )


def admits_complex(
    reduction: str, terms: Terms, expected: np.ndarray, got: np.ndarray
) -> np.ndarray:
    if reduction == "add":
        real, imaginary = (
            reach("add", replace(terms, values=part(terms.values)), part(expected)).admits(
                part(got)
            )
            for part in (np.real, np.imag)
        )
        return real & imaginary
    form, values = _Format(terms.values.dtype), terms.values.astype(np.complex128)
    logs = np.log2(np.where(values == 0, 1, np.abs(values)))
    # Near the ends of the range, right ways to multiply disagree wholly.
    tame = terms.sum(np.abs(logs)) < -form.min_exponent - form.digits
    whole = ~terms.any(values != np.round(values))
    exact = whole & (terms.sum(np.maximum(logs, 0)) < form.digits - 1)
    # Each product is off by at most sqrt(5) roundings in norm, on either side of the comparison.
    relative = np.where(exact, 0, form.growth(5 * terms.sum(np.ones(values.size))))
    return ~tame | (np.abs(got - expected) <= relative * np.abs(expected))
