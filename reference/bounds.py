"""What a float reduction can give, over all orders of evaluation. docs/verdicts.md derives it."""

from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

_DOUBLE_DIGITS = 53
# One rounding in the element type, with room for one in a wider type before it.
_DOUBLE_ROUNDING = 1.01
# WebGPU allows a division to be 2.5 units in the last place off: 5 unit roundoffs.
_DIVISION_ROUNDINGS = 5
# More than a sum of logarithms in float64 is off.
_LOG_ERROR = 1e-9


@dataclass(frozen=True)
class Terms:
    """The operands of `count` separate reductions. `owners` says which one each belongs to."""

    values: np.ndarray
    owners: np.ndarray
    count: int

    @staticmethod
    def of(firsts: np.ndarray, others: np.ndarray, owners: np.ndarray) -> "Terms":
        """One first operand for each reduction, and others that `owners` assigns."""
        everyone = np.concatenate([np.arange(firsts.size), owners])
        return Terms(np.concatenate([firsts, others]), everyone, firsts.size)

    def sum(self, each: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, each, self.count)

    def scaled_sum(self, each: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Each sum over 2 to the power of its `scale`, though the sum itself may overflow."""
        return self.sum(np.ldexp(each, -scale[self.owners]))

    def exact_sum(self, integers: np.ndarray) -> np.ndarray:
        sums = np.zeros(self.count, integers.dtype)
        np.add.at(sums, self.owners, integers)
        return sums

    def any(self, each: np.ndarray) -> np.ndarray:
        return self.sum(each) > 0

    def max(self, each: np.ndarray) -> np.ndarray:
        largest = np.full(self.count, -np.inf)
        np.maximum.at(largest, self.owners, each.astype(np.float64, copy=False))
        return largest


class Prefixes(Terms):
    """Reductions that share their terms. `values` has rows, and each takes the start of one.

    `owners` holds the flat place of each reduction's last term.
    """

    def sum(self, each: np.ndarray) -> np.ndarray:
        return each.cumsum(axis=1, dtype=np.float64).take(self.owners)

    def scaled_sum(self, each: np.ndarray, scale: np.ndarray) -> np.ndarray:
        sums = np.ldexp(self.sum(each), -scale)
        return np.where(np.isinf(sums), np.ldexp(self.sum(each / 2.0**64), 64 - scale), sums)

    def exact_sum(self, integers: np.ndarray) -> np.ndarray:
        return integers.cumsum(axis=1).take(self.owners)

    def max(self, each: np.ndarray) -> np.ndarray:
        return np.maximum.accumulate(each, axis=1, dtype=np.float64).take(self.owners)


@dataclass(frozen=True)
class Liberties:
    """What a runtime may do beyond reordering and widening. ONNX is silent on both."""

    rounds_freely: bool = False  # toward either neighbour, and a mean's sum in 16 bits
    flushes: bool = False  # the subnormals of every type, not only those of float32's range


@dataclass(frozen=True)
class Reach:
    """For each reduction: the interval it can land in (NaN if none), and what else it can give."""

    low: np.ndarray
    high: np.ndarray
    plus_infinity: np.ndarray
    minus_infinity: np.ndarray
    nan: np.ndarray
    zero: np.ndarray | bool = False  # of either sign
    signed: bool = False  # a zero in the interval has the sign of `low`

    def admits(self, got: np.ndarray) -> np.ndarray:
        within = (self.low <= got) & (got <= self.high)
        if self.signed:
            within &= np.signbit(got) == np.signbit(self.low)
        return (
            within
            | self.zero & (got == 0)
            | self.plus_infinity & (got == np.inf)
            | self.minus_infinity & (got == -np.inf)
            | self.nan & np.isnan(got)
        )


class _Format:
    """An element type, and the least precise way in which a reduction on it may be carried out."""

    def __init__(self, dtype: np.dtype, reduction: str, liberties: Liberties) -> None:
        info, single = ml_dtypes.finfo(dtype), np.finfo(np.float32)
        self.dtype = np.dtype(info.dtype)
        self.directed = liberties.rounds_freely
        self.digits = info.nmant + 1
        if reduction == "mean" and not liberties.rounds_freely:
            self.digits = max(self.digits, single.nmant + 1)
        self.unit = 2.0**-self.digits
        self.min_exponent, self.max_exponent = info.minexp, info.maxexp
        self.tiny, self.max = float(info.tiny), float(info.max)
        self.least = float(info.smallest_subnormal)
        # bfloat16 is computed in float32, whose subnormals it shares.
        self.flushes = liberties.flushes or self.min_exponent == single.minexp
        # Rounding first in a wider type is harmless if that has twice the digits. x87's has not.
        self.rounds_twice = self.digits == _DOUBLE_DIGITS
        # Whether `down` and `up` account for the last rounding. float64 is their own type.
        self.rounds_outward = self.directed and not self.rounds_twice

    def growth(self, roundings: np.ndarray) -> np.ndarray:
        """A bound on the relative error that a chain of roundings builds up."""
        each = _DOUBLE_ROUNDING * (2 * self.unit if self.directed else self.unit)
        return np.expm1(np.minimum(np.maximum(roundings, 0) * each, 700))

    def down(self, values: np.ndarray) -> np.ndarray:
        """The lowest floats that these values may round to."""
        nearest = values.astype(self.dtype)
        if not self.directed:
            return nearest
        lower = np.nextafter(nearest, np.array(-np.inf, self.dtype))
        return np.where(nearest.astype(np.float64) > values, lower, nearest)

    def up(self, values: np.ndarray) -> np.ndarray:
        return -self.down(-values)


def reach(reduction: str, terms: Terms, expected: np.ndarray, liberties: Liberties) -> Reach:
    """`expected` is the result of one order, and so of all orders where they agree."""
    form = _Format(terms.values.dtype, reduction, liberties)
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
    ceiling, tiny = np.ldexp(form.max, -scale), np.ldexp(form.tiny, -scale)
    above, below = (terms.scaled_sum(np.maximum(side, 0), scale) for side in (finite, -finite))
    nonzero = terms.sum(finite != 0)
    # Rounded toward zero, a partial sum that overflows stays at the largest float.
    cap = ceiling if form.directed and not mean else np.inf

    grain = -terms.max(-_lowest_bit(finite))
    peak = np.maximum(above, below)
    steps = peak * np.exp2(scale - grain)
    exact = (steps <= min(2**form.digits, 2**_DOUBLE_DIGITS - 1)) & (peak <= cap)
    # The last rounding of a sum is applied to the interval's ends instead; a mean's comes later.
    counts_last = mean or (form.directed and not form.rounds_outward)
    roundings = np.where(exact, 0, nonzero - (1 if counts_last else 2))
    in_doubt = (roundings > 0) | ~exact & (form.rounds_twice or form.directed)
    relative = form.growth(roundings) + np.where(in_doubt, nonzero * 2.0**-_DOUBLE_DIGITS, 0)
    error = relative * (above + below)

    subnormal_term = terms.any((finite != 0) & (np.abs(finite) < form.tiny))
    cancels = (above > 0) & (below > 0) & ((nonzero > 2) | (np.abs(above - below) < tiny))
    flushed = form.flushes & (grain < form.min_exponent) & (subnormal_term | cancels)
    error += np.where(flushed, 2 * nonzero * tiny, 0)
    low = np.minimum(above, cap) - below - error
    high = above - np.minimum(below, cap) + error
    # Rounding never takes a sum of like-signed terms back past the largest of them.
    low = np.where((below == 0) & ~flushed, np.maximum(low, largest), low)
    high = np.where((above == 0) & ~flushed, np.minimum(high, -largest), high)

    nan, rises, falls = map(terms.any, (np.isnan(values), values == np.inf, values == -np.inf))
    plus, minus, special = rises, falls, nan | rises | falls
    if mean:  # converted to the element type only after the division, so its sum cannot overflow
        counts = terms.sum(np.ones(values.size))
        low, high = np.maximum(low, -counts * ceiling), np.minimum(high, counts * ceiling)
        low, high = (
            -_highest_mean(-low, scale, counts, form),
            _highest_mean(high, scale, counts, form),
        )
    else:
        low, high = np.ldexp(low, scale), np.ldexp(high, scale)
        rises = plus | np.isinf(form.up(np.ldexp(above * (1 + relative), scale)))
        falls = minus | np.isinf(form.up(np.ldexp(below * (1 + relative), scale)))
    return Reach(
        low=form.down(np.where(special, np.nan, low)),
        high=form.up(np.where(special, np.nan, high)),
        plus_infinity=rises & ~minus & ~nan,
        minus_infinity=falls & ~plus & ~nan,
        nan=nan | rises & falls,
    )


def _highest_mean(
    highest_sum: np.ndarray, scale: np.ndarray, counts: np.ndarray, form: _Format
) -> np.ndarray:
    power_of_two = np.frexp(counts)[0] == 0.5
    slack = np.where(power_of_two, 0, _DIVISION_ROUNDINGS * form.unit)
    mean = np.ldexp((highest_sum + slack * np.abs(highest_sum)) / counts, scale)
    if form.directed and not form.rounds_outward:  # ldexp has rounded a subnormal to nearest
        mean = np.where((highest_sum != 0) & (np.abs(mean) < form.tiny), mean + form.least, mean)
    return np.where(form.flushes & (mean < 0) & (mean > -form.tiny), 0, mean)


def _product(terms: Terms, form: _Format, expected: np.ndarray) -> Reach:
    values = terms.values
    nan, infinite, zero = map(terms.any, (np.isnan(values), np.isinf(values), values == 0))
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    fraction, exponent = np.frexp(sizes)
    # Whole and fractional logarithms apart, so that large exponents cost no precision.
    fractions, logs = terms.sum(np.log2(2 * fraction)), np.log2(sizes)
    whole = terms.sum(exponent - 1) + np.floor(fractions)
    factors, inexact = terms.sum(sizes != 1), terms.sum(fraction != 0.5)

    exact = terms.sum(logs - _lowest_bit(sizes)) < form.digits - _LOG_ERROR
    roundings = np.where(exact, 0, inexact - 1)
    own_error = (
        np.where(inexact > 0, inexact + 2, 0) * (1 + fractions) * 2.0 ** (1 - _DOUBLE_DIGITS)
    )
    drift = np.log2(1 + form.growth(roundings) + own_error) + max(form.unit, _LOG_ERROR)
    relative = form.growth(roundings - 1 if form.rounds_outward else roundings) + own_error
    peak, trough = terms.sum(np.maximum(logs, 0)), terms.sum(np.minimum(logs, 0))
    overflows = (terms.sum(sizes > 1) > 1) & (peak + drift >= form.max_exponent)
    underflows = trough - drift < form.min_exponent
    # What an underflow loses is then multiplied by the remaining factors.
    lost = form.min_exponent - form.digits + (1 if form.directed else 0)
    absolute = np.where(underflows, np.exp2(np.log2(factors) + lost + peak + drift), 0)

    def scaled(by: np.ndarray) -> np.ndarray:
        return np.ldexp(np.exp2(fractions % 1) * by, np.clip(whole, -4096, 4096).astype(np.int32))

    least, most = scaled(1 - relative), scaled(1 + relative)
    if form.directed:  # rounded toward zero, a product that overflows stays at the largest float
        capped = np.exp2(form.max_exponent + trough) * (1 - form.growth(factors + 1) - _LOG_ERROR)
        least = np.where(overflows, np.minimum(least, np.minimum(capped, form.max)), least)
    least, most = (
        np.where(zero, 0, np.fmax(least - absolute, 0)),
        np.where(zero, 0, most + absolute),
    )
    negative = terms.sum(np.signbit(values)) % 2 == 1
    low, high = np.where(negative, -most, least), np.where(negative, -least, most)

    one_rounding = (factors <= 2) & ((inexact < 2) | (not form.rounds_twice))
    one_answer = (factors <= 1) if form.directed else one_rounding
    one_answer = (one_answer | exact & ~overflows & ~underflows) & ~(zero | infinite | nan)
    flushed = underflows & form.flushes
    vanishes = zero | flushed | (trough - drift - inexact <= lost)
    explodes = (infinite | overflows) & ~one_answer
    return Reach(
        low=np.where(one_answer, expected, form.down(np.where(nan | infinite, np.nan, low))),
        high=np.where(one_answer, expected, form.up(np.where(nan | infinite, np.nan, high))),
        plus_infinity=explodes & ~negative & ~zero & ~nan,
        minus_infinity=explodes & negative & ~zero & ~nan,
        nan=nan | explodes & vanishes,
        zero=flushed & ~infinite & ~nan,
        signed=True,
    )


def admits(
    reduction: str, terms: Terms, expected: np.ndarray, got: np.ndarray, liberties: Liberties
) -> np.ndarray:
    """Whether some order of evaluation could give `got`, for real or complex terms."""
    if got.dtype.kind != "c":
        return reach(reduction, terms, expected, liberties).admits(got)
    if reduction == "add":
        real, imaginary = (
            admits("add", replace(terms, values=of(terms.values)), of(expected), of(got), liberties)
            for of in (np.real, np.imag)
        )
        return real & imaginary
    form, values = _Format(got.dtype, reduction, liberties), terms.values.astype(np.complex128)
    logs = np.log2(np.where(values == 0, 1, np.abs(values)))
    # Near the ends of the range, right ways to multiply disagree wholly.
    tame = terms.sum(np.abs(logs)) < -form.min_exponent - form.digits
    whole = ~terms.any(values != np.round(values))
    exact = whole & (terms.sum(np.maximum(logs, 0)) < form.digits - 1)
    # Each product is off by at most sqrt(5) roundings in norm, on either side of the comparison.
    relative = np.where(exact, 0, form.growth(5 * terms.sum(np.ones(values.size))))
    return ~tame | (np.abs(got - expected) <= relative * np.abs(expected))
