"""What may have happened to a scatter's updates: other ways to combine them, tried in turn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import ml_dtypes
import numpy as np

from . import precision, reductions
from .bounds import Terms
from .dtypes import dtype_name, family, is_below_normal, spread
from .precision import conversions, equal, is_widened

_UNTOUCHED_CHANGED = "untouched element changed"
_DROPPED = "update dropped"
_REDUCTION_IGNORED = "reduction ignored"
_DATA_IGNORED = "data ignored"
_REPEATED = "update applied twice"
_SIGNEDNESS = "signedness confused"
_OTHER_REDUCTION = "another reduction applied"
TITLES = {
    _UNTOUCHED_CHANGED: "Elements that no update addresses are changed",
    _SIGNEDNESS: "Signed integers are reduced as unsigned ones, or the reverse",
    _DROPPED: "Updates are dropped",
    _REDUCTION_IGNORED: "An update is stored in place of being reduced",
    _DATA_IGNORED: "The reduction leaves out the value in data",
    _OTHER_REDUCTION: "Another reduction is applied",
    _REPEATED: "Updates are applied twice",
}

_MOST_TERMS = 1 << 16
# Up to this many updates, every subset of them is tried as the ones that were kept.
_FEW_UPDATES = 6
# With more updates, some order in a narrow type could give almost anything.
_MOST_REORDERED = 64
# How many units in the last place another order may put between a float and a hypothesis.
_SLACK = 4


@dataclass(frozen=True)
class Elements:
    """Some wrong elements of an output, with what went into them."""

    reduction: str
    expected: np.ndarray
    got: np.ndarray
    data: np.ndarray
    updates: np.ndarray
    owners: np.ndarray  # the element of each update

    @cached_property
    def hits(self) -> np.ndarray:
        return np.bincount(self.owners, minlength=self.data.size)

    @cached_property
    def kind(self) -> str:
        return family(dtype_name(self.data.dtype))

    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.data, self.updates, self.owners)

    @cached_property
    def tolerance(self) -> np.ndarray:
        """Small beside the error too, or any rounding would pass for any hypothesis."""
        size, error = np.abs(self.got).astype(float), np.abs(self.got - self.expected)
        slack = _SLACK * float(ml_dtypes.finfo(self.got.dtype).eps) * size
        return np.where(np.isfinite(size), np.fmin(slack, error.astype(float) / 4), 0)

    def are(self, candidates: np.ndarray) -> np.ndarray:
        """Whether each is its candidate. Leading axes of `candidates` hold more of them."""
        if self.kind not in ("float", "complex"):
            return candidates == self.got
        return equal(candidates, self.got) | (np.abs(candidates - self.got) <= self.tolerance)

    def reduced(self) -> np.ndarray:
        result = self.data.copy()
        reductions.apply(self.reduction, result, self.owners, self.updates)
        return result

    def thinned(self) -> "Elements":
        """An even sample of them that has few enough terms."""
        most = max(_MOST_TERMS // (int(self.hits.max()) + 1), 1)
        if self.data.size <= most:
            return self
        chosen = spread(np.arange(self.data.size), most)
        kept = np.isin(self.owners, chosen)
        expected, got, data = self.expected[chosen], self.got[chosen], self.data[chosen]
        owners = np.searchsorted(chosen, self.owners[kept])
        return Elements(self.reduction, expected, got, data, self.updates[kept], owners)


def effects(wrong: Elements) -> Iterator[str]:
    if not wrong.hits.any():
        yield _UNTOUCHED_CHANGED
        return
    wrong = wrong.thinned()
    if wrong.reduction != "none":
        yield from _of_precision(wrong)
    if not wrong.hits.all():
        return
    if equal(wrong.got, wrong.data).all():
        yield _DROPPED
    if wrong.hits.max() > _MOST_TERMS:
        return
    for other in reductions.NAMES:
        applies = other != wrong.reduction and reductions.has_meaning(other, wrong.kind)
        if applies and wrong.are(replace(wrong, reduction=other).reduced()).all():
            yield _OTHER_REDUCTION
    if wrong.reduction != "none":
        yield from _of_terms(wrong)


def _of_terms(wrong: Elements) -> Iterator[str]:
    """Reduce other selections of the terms. Each column is an element, and each row a term."""
    mean, depth = wrong.reduction == "mean", int(wrong.hits.max())
    combine = reductions.UFUNCS["add" if mean else wrong.reduction]
    data, updates = (reductions.for_sums(x) if mean else x for x in (wrong.data, wrong.updates))
    terms = wrong.hits + 1
    present = np.arange(depth)[:, None] < wrong.hits
    neutral = np.full_like(data, reductions.identity(wrong.reduction, data.dtype))
    table = np.tile(neutral, (depth, 1))
    table.T[present.T] = updates[np.argsort(wrong.owners, kind="stable")]

    def is_one_of(totals: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
        results = reductions.divided(totals, counts, wrong.got.dtype) if mean else totals
        return np.logical_or.reduce(wrong.are(np.atleast_2d(results)))

    if np.bincount(wrong.owners, equal(wrong.updates, wrong.got[wrong.owners])).all():
        yield _REDUCTION_IGNORED
    total = combine.reduce(table, dtype=table.dtype)
    if is_one_of(total, wrong.hits).all():
        yield _DATA_IGNORED
    some, counts = _selections(combine, table, neutral, present)
    # A mean may have miscounted along with its sum, or not.
    for effect, first, counted in ((_DROPPED, data, 1), (_REPEATED, combine(data, total), terms)):
        totals = combine(first, some)
        explained = is_one_of(totals, counted + counts)
        if np.all(explained | (mean and is_one_of(totals, terms))):
            yield effect


def _selections(
    combine: np.ufunc, table: np.ndarray, neutral: np.ndarray, present: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The totals of some subsets of each column, and how many updates are in each.

    Of many updates, some subset gives almost any total, which would show nothing. So those are
    kept only from the first on, up to the last, one alone, or all but one.
    """

    def totals(ufunc: np.ufunc, rows: np.ndarray, nothing: np.ndarray) -> np.ndarray:
        if len(rows) <= _FEW_UPDATES:
            subsets = nothing[None]
            for row in rows:
                subsets = np.concatenate([subsets, ufunc(subsets, row)])
            return subsets
        heads, tails = (
            ufunc.accumulate(np.concatenate([nothing[None], each]), dtype=rows.dtype)
            for each in (rows, rows[::-1])
        )
        return np.concatenate([heads, tails, rows, ufunc(heads[:-1], tails[-2::-1])])

    counts = present.astype(np.int64)
    return totals(combine, table, neutral), totals(np.add, counts, np.zeros_like(counts[0]))


def _of_precision(wrong: Elements) -> Iterator[str]:
    dtype = wrong.data.dtype
    if wrong.kind in ("float", "complex"):
        yield from _of_liberties(wrong)
    elif wrong.kind == "integer":
        if reductions.is_saturated(wrong.reduction, wrong.terms, wrong.expected, wrong.got).all():
            yield precision.SATURATED
        other = np.dtype(f"{'u' if dtype.kind == 'i' else 'i'}{dtype.itemsize}")
        recast = replace(wrong, data=wrong.data.view(other), updates=wrong.updates.view(other))
        if (recast.reduced() == wrong.got.view(other)).all():
            yield _SIGNEDNESS
    for effect, narrow in precision.narrowings(dtype):
        if _is_reduced_in(narrow, wrong) or _has_updates_from(narrow, wrong):
            yield effect


def _of_liberties(wrong: Elements) -> Iterator[str]:
    free = reductions.leeway(wrong.reduction, wrong.terms, wrong.expected, wrong.got).unspecified
    lost = (wrong.got == 0) & is_below_normal(wrong.expected)
    if np.all(lost | free.get(reductions.FLUSH, False) & (wrong.hits > 0)):
        yield precision.FLUSHED
    if np.all(free.get(reductions.ROUNDING, False) & (wrong.hits > 0)):
        yield precision.ROUNDED


def _is_reduced_in(dtype: np.dtype, wrong: Elements) -> bool:
    """Whether the whole reduction took place in a narrower type."""
    got = wrong.got
    if not precision.has_passed_through(dtype, got, got):
        return False
    tries_other_orders = wrong.kind == "float" and wrong.hits.max() <= _MOST_REORDERED
    explained = np.zeros(got.size, bool)
    for data, updates in product(conversions(wrong.data, dtype), conversions(wrong.updates, dtype)):
        narrow = replace(wrong, data=data, updates=updates)
        result = narrow.reduced()
        explained |= is_widened(got, result)
        if tries_other_orders and not explained.all():
            free = reductions.leeway(wrong.reduction, narrow.terms, result, got.astype(dtype))
            explained |= free.right | free.unspecified.get(reductions.FLUSH, False)
    return bool(explained.all())


def _has_updates_from(dtype: np.dtype, wrong: Elements) -> bool:
    updates = wrong.updates.astype(dtype).astype(wrong.updates.dtype)
    changed = not equal(updates, wrong.updates).all()
    return changed and bool(wrong.are(replace(wrong, updates=updates).reduced()).all())
