"""Find the conditions that tell some failing cases from the passing ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from math import comb, log

import numpy as np

from ...reports.causes import NUMBER, Cause
from ..generate.common import FLAGS, OPSET, VALUE_FLAGS
from ..generate.features import Count
from ..generate.subject import Subject

Facts = Mapping[str, str]
# What a condition must add to the log-likelihood of the evidence. With hundreds to choose from, one
# that adds less is likely to fit by chance. The less usual forms must add more.
_COST = 5.0
_FOR_A_BOUND, _FOR_A_REMAINDER, _FOR_A_PAIR, _FOR_A_TOTAL, _FOR_AN_ABSENCE = 0.5, 1.5, 2.5, 2.0, 4.0
_MODULI = (2, 3, 4, 8, 16, 32, 64)
_MOST_CONDITIONS, _MANY_VALUES = 5, 6
_MOSTLY = 0.6
# Sizes that follow from the extents. That they pass a few elements says nothing.
_TOTALS, _FEW = ("size", "elements", "last_axis"), 16
# These decide whether a fault shows, and seldom which code runs.
OF_VALUES = ("abs(values)", *(flag.name for flag in VALUE_FLAGS))


@dataclass(frozen=True, eq=False)
class _Condition:
    name: str
    values: Sequence[str]
    holds: np.ndarray  # for each case of the evidence
    extra_cost: float = 0


class Learner:
    """Every condition that it finds holds for the first of the failures."""

    def __init__(
        self,
        subject: Subject,
        failures: Sequence[Facts],
        passes: Sequence[Facts],
        *,
        left_out: Collection[str] = (),
    ) -> None:
        cases = [*failures, *passes]
        self._failures, self._failed = failures, np.arange(len(cases)) < len(failures)
        self._lengths = [extent.name for extent in subject.extents]
        self._counts = [feature.name for feature in subject.features]
        features = (*subject.features, subject.empty, *FLAGS)
        words = [f.name for f in features if not isinstance(f, Count) and f is not OPSET]
        numbers = [name.removeprefix(NUMBER) for name in cases[0] if name.startswith(NUMBER)]
        self._words = {
            name: np.unique([each[name] for each in cases], return_inverse=True)
            for name in words
            if name not in left_out
        }
        self._numbers = {
            name: np.array([float(each.get(NUMBER + name, "nan")) for each in cases])
            for name in numbers
            if name not in left_out
        }

    def necessary(self) -> Cause:
        """Conditions that every failure meets, and that set apart enough of the passes."""
        return self._search([*self._bounds(True), *self._pairs(), *self._remainders()], True)

    def likeliest(self, *, in_words: bool = False) -> Cause:
        """Conditions under which failures are commonest. Those outside may be another fault's."""
        if in_words:
            return self._search([], False)
        return self._search([*self._bounds(False), *self._pairs(), *self._remainders()], False)

    def _search(self, fixed: Sequence[_Condition], strict: bool) -> Cause:
        chosen = self._extended([], fixed, strict)
        for old in list(chosen):  # later ones may do better in an earlier one's place
            other = self._extended([each for each in chosen if each is not old], fixed, strict)
            if self._score(other) > self._score(chosen) + 1e-9:
                chosen = other
        return {each.name: list(each.values) for each in chosen}

    def _extended(
        self, chosen: list[_Condition], fixed: Sequence[_Condition], strict: bool
    ) -> list[_Condition]:
        """Add the best condition, for as long as one pays."""
        while len(chosen) < _MOST_CONDITIONS:
            inside, used = self._inside(chosen), {each.name for each in chosen}
            options = [
                each
                for each in (*self._sets(inside), *fixed)
                if each.name not in used and (not strict or each.holds[self._failed].all())
            ]
            if not options:
                break
            masks = np.array([each.holds for each in options]) & inside
            gains = self._fit(masks) - [_COST + each.extra_cost for each in options]
            if gains.max() <= self._fit(inside):
                break
            chosen = [*chosen, options[gains.argmax()]]
        return chosen

    def _inside(self, chosen: Sequence[_Condition]) -> np.ndarray:
        return np.logical_and.reduce([np.ones_like(self._failed), *(c.holds for c in chosen)])

    def _score(self, chosen: Sequence[_Condition]) -> float:
        return float(self._fit(self._inside(chosen))) - sum(_COST + c.extra_cost for c in chosen)

    def _fit(self, inside: np.ndarray) -> np.ndarray:
        """The log-likelihood of the evidence, with one rate of failure inside and one outside."""
        cases, failures = inside.sum(-1), (inside & self._failed).sum(-1)
        others, missed = self._failed.size - cases, self._failed.sum() - failures
        fit = _log_likelihood(failures, cases) + _log_likelihood(missed, others)
        return np.where(failures * others >= missed * cases, fit, -np.inf)

    def _sets(self, inside: np.ndarray) -> Iterator[_Condition]:
        """For each word: every value that fails, those that mostly do, and the witness's alone."""
        for name, (values, which) in self._words.items():
            cases = np.bincount(which[inside], minlength=values.size)
            failures = np.bincount(which[inside & self._failed], minlength=values.size)
            own = np.arange(values.size) == which[0]
            is_absence = values[which[0]] == "no" and name != "empty"
            for kept in (failures > 0, own | (failures > _MOSTLY * cases), own):
                count, seen = int(kept.sum()), np.count_nonzero(cases)
                if count < seen:
                    # Where most values fail, one that was never tried is taken to fail too.
                    is_most = count > 2 * (seen - count) and count >= _MANY_VALUES
                    wider = kept | (cases == 0) if is_most else kept
                    cost = _FOR_AN_ABSENCE if is_absence else log(comb(seen, count) / seen)
                    yield _Condition(name, values[wider].tolist(), wider[which], cost)

    def _bounds(self, strict: bool) -> Iterator[_Condition]:
        for name, column in self._numbers.items():
            seen = [int(each[NUMBER + name]) for each in self._failures if NUMBER + name in each]
            # A witness is as small as can be, so it lies at the edge of its fault's region.
            low, high = (min(seen), max(seen)) if strict else (seen[0], seen[0])
            low, high = _round_bound(low, seen[0]), -_round_bound(-high, -seen[0])
            if name in _TOTALS:
                if low > _FEW:
                    yield _Condition(f"{name} >= {low}", ["yes"], column >= low, _FOR_A_TOTAL)
                continue
            if low > 0:
                yield _Condition(f"{name} >= {low}", ["yes"], column >= float(low), _FOR_A_BOUND)
            if high < 0:
                yield _Condition(f"{name} <= {high}", ["yes"], column <= float(high), _FOR_A_BOUND)
            elif name in self._counts or (name in self._lengths and max(seen) <= 1):
                # Small cases are the commonest, so an upper bound easily fits by chance.
                high = max(seen) if strict else seen[0]
                yield _Condition(f"{name} <= {high}", ["yes"], column <= high, _FOR_AN_ABSENCE)

    def _pairs(self) -> Iterator[_Condition]:
        """One extent against another, or against the size of an integer input."""
        sizes = [n for n in self._numbers if n.startswith("abs(") and n not in OF_VALUES]
        for first, second in permutations([*self._lengths, *sizes], 2):
            a, b = self._numbers[first], self._numbers[second]
            tests = {">": a > b, ">=": a >= b}
            if first < second:
                tests |= {"==": a == b, "!=": (a < b) | (a > b)}
            for sign, holds in tests.items():
                if holds[0]:
                    yield _Condition(f"{first} {sign} {second}", ["yes"], holds, _FOR_A_PAIR)

    def _remainders(self) -> Iterator[_Condition]:
        """A length is a multiple of a vector's or a tile's, is not, or is off by just so much."""
        for name, modulus in product([*self._lengths, "size", "last_axis"], _MODULI):
            left, cost = self._numbers[name] % modulus, _FOR_A_REMAINDER + log(modulus) / 2
            if name not in self._lengths:
                cost += _FOR_A_TOTAL
            # It says no more than a bound, unless some failure is longer than the modulus.
            if self._numbers[name][self._failed].max() > modulus:
                yield _Condition(f"{name} % {modulus}", [str(int(left[0]))], left == left[0], cost)
                if left[0] and modulus > 2:
                    others = [str(number) for number in range(1, modulus)]
                    yield _Condition(f"{name} % {modulus}", others, left != 0, cost)


def _round_bound(least: int, witnessed: int) -> int:
    """A lower bound. One that the shrinker did not seek out is only the least that was drawn."""
    if least <= _FEW or (least == witnessed and least < 2**24):
        return least
    return 1 << least.bit_length() - 1


def _log_likelihood(failures: np.ndarray, cases: np.ndarray) -> np.ndarray:
    rate = (failures + 0.05) / (cases + 0.1)
    return failures * np.log(rate) + (cases - failures) * np.log1p(-rate)
