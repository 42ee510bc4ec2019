"""Find the conditions that best tell the failing cases from the passing ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from ...reports.causes import NUMBER, Cause

Facts = Mapping[str, str]
# What a condition must add to the log-likelihood of the evidence. With hundreds to choose from, one
# that adds less is likely to fit by chance. The less usual forms must add a little more.
_COST, _COST_OF_A_VALUE, _COST_OF_A_REMAINDER, _COST_OF_A_PAIR = 4.0, 0.4, 2.0, 1.5
# A failure left outside costs this much more: "only with" must hold above all.
_COST_OF_A_MISS = 1.5
_MODULI = (2, 3, 4, 8, 16, 32, 64)
_MOST_THRESHOLDS = 24
_MOST_CONDITIONS = 6


@dataclass(frozen=True, eq=False)
class _Condition:
    name: str
    values: Sequence[str]
    holds: np.ndarray  # for each case of the evidence
    cost: float


class Learner:
    """`words` and `numbers` name the facts that it may use, and `lengths` those that are sizes."""

    def __init__(
        self,
        witness: Facts,
        cases: Sequence[Facts],
        failed: Sequence[bool],
        words: Sequence[str],
        lengths: Sequence[str],
    ) -> None:
        # The witness is the first case, and every condition holds for it.
        cases, self._failed = [witness, *cases], np.array([True, *failed])
        self._words = {name: np.array([each.get(name, "") for each in cases]) for name in words}
        names = [name.removeprefix(NUMBER) for name in witness if name.startswith(NUMBER)]
        self._numbers = {
            name: np.array([float(each.get(NUMBER + name, "nan")) for each in cases])
            for name in names
        }
        self._fixed = [*self._thresholds(cases), *self._pairs(lengths)]
        self._remainders = {
            f"{name} % {modulus}": (self._numbers[name] % modulus).astype(int).astype(str)
            for name in lengths
            for modulus in _MODULI
        }

    def cause(self) -> Cause:
        """Add the best condition while one pays; then try each one's removal or replacement."""
        chosen = self._extended([])
        for _ in range(2):
            for old in list(chosen):
                other = self._extended([each for each in chosen if each is not old])
                if old in chosen and self._score(other) > self._score(chosen) + 1e-9:
                    chosen = other
        return {each.name: list(each.values) for each in chosen}

    def _extended(self, chosen: list[_Condition]) -> list[_Condition]:
        while len(chosen) < _MOST_CONDITIONS:
            inside, used = self._inside(chosen), {each.name for each in chosen}
            options = [c for c in (*self._sets(inside), *self._fixed) if c.name not in used]
            if not options:
                break
            masks = np.array([each.holds for each in options]) & inside
            gains = self._fit(masks) - np.array([each.cost for each in options])
            if gains.max() <= self._fit(inside):
                break
            chosen = [*chosen, options[gains.argmax()]]
        return chosen

    def _inside(self, chosen: Sequence[_Condition]) -> np.ndarray:
        return np.logical_and.reduce([np.ones_like(self._failed), *(c.holds for c in chosen)])

    def _score(self, chosen: Sequence[_Condition]) -> float:
        return float(self._fit(self._inside(chosen))) - sum(each.cost for each in chosen)

    def _fit(self, inside: np.ndarray) -> np.ndarray:
        """The log-likelihood of the evidence, with one rate of failure inside and one outside."""
        cases, failures = inside.sum(-1), (inside & self._failed).sum(-1)
        others, missed = self._failed.size - cases, self._failed.sum() - failures
        fit = _log_likelihood(failures, cases) + _log_likelihood(missed, others)
        is_higher_inside = failures * others >= missed * cases
        return np.where(is_higher_inside, fit - _COST_OF_A_MISS * np.sqrt(missed), -np.inf)

    def _sets(self, inside: np.ndarray) -> Iterator[_Condition]:
        """For each word and remainder: its values that fail most often, down to each rate."""
        for columns, extra in ((self._words, 0.0), (self._remainders, _COST_OF_A_REMAINDER)):
            for name, column in columns.items():
                values, which = np.unique(column, return_inverse=True)
                cases = np.bincount(which[inside], minlength=values.size)
                failures = np.bincount(which[inside & self._failed], minlength=values.size)
                rates = failures / np.maximum(cases, 1)
                rates[which[0]] = 2  # the witness's
                for least in (rates[failures > 0].min(), 0.6, 2):
                    kept = rates >= least
                    spelt = min(kept.sum(), (cases > 0).sum() - kept.sum())
                    cost = _COST + extra + _COST_OF_A_VALUE * max(spelt - 1, 0)
                    yield _Condition(name, values[kept].tolist(), kept[which], cost)

    def _thresholds(self, cases: Sequence[Facts]) -> Iterator[_Condition]:
        for name, column in self._numbers.items():
            own = int(cases[0][NUMBER + name])
            words = (each.get(NUMBER + name) for each in cases)
            seen = {
                int(word) for word, bad in zip(words, self._failed, strict=True) if word and bad
            }
            for sign, compare, bounds in (
                (">=", np.greater_equal, sorted((n for n in seen if n <= own), reverse=True)),
                ("<=", np.less_equal, sorted(n for n in seen if n >= own)),
            ):
                step = max(1, len(bounds) // _MOST_THRESHOLDS)
                for bound in {*bounds[::step], bounds[-1]}:
                    holds = compare(column, float(bound))
                    if not holds.all():
                        # A witness is small, so an upper bound fits by chance more easily.
                        cost = _COST + (1.5 if sign == "<=" else 0.5)
                        yield _Condition(f"{name} {sign} {bound}", ["yes"], holds, cost)

    def _pairs(self, lengths: Sequence[str]) -> Iterator[_Condition]:
        """One size against another, or against the size of an integer input."""
        names = [name for name in self._numbers if name in lengths or name.startswith("abs(")]
        for first, second in permutations(names, 2):
            if "abs(values)" in (first, second):
                continue
            a, b = self._numbers[first], self._numbers[second]
            tests = {">": a > b, ">=": a >= b}
            if first < second:
                tests |= {"==": a == b, "!=": (a < b) | (a > b)}
            for sign, holds in tests.items():
                if holds[0] and not holds.all():
                    cost = _COST + _COST_OF_A_PAIR
                    yield _Condition(f"{first} {sign} {second}", ["yes"], holds, cost)


def _log_likelihood(failures: np.ndarray, cases: np.ndarray) -> np.ndarray:
    rate = (failures + 0.05) / (cases + 0.1)
    return failures * np.log(rate) + (cases - failures) * np.log1p(-rate)
