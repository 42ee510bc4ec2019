"""What a wrong answer needs of a case, beyond the problem that the case poses.

One problem can be spelt in many ways: with constants or feeds, with negative indices or positive
ones, with any values. If an element that is wrong comes right under another spelling, its fault
needs the first. Failures that need different things are the work of different faults, even where
one lies inside the other.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from ...reference.case import Case
from ..generate import common, edits
from ..generate.features import Edit
from ..operators import SUBJECTS
from ..run.link import Link
from ..run.outcome import Outcome, Sighting
from ..run.trial import Trial
from .losses import losses_in

Needs = frozenset[str] | None  # None where they are unknown
# Every failure is run again, which must stay cheap.
_LARGEST = 2**13
_VALUES = "values"  # and their dtype, since most types cannot hold another's values
_MEASURED: WeakKeyDictionary[Outcome, Sighting] = WeakKeyDictionary()
_TRIED: WeakKeyDictionary[Outcome, dict[tuple[Edit, ...], Outcome | None]] = WeakKeyDictionary()


class _Unknown(Exception):
    """A respelt case gave no elements to compare."""


def with_needs(link: Link, outcome: Outcome) -> Sighting:
    """An outcome's sighting, with its needs where they can be measured."""
    if outcome not in _MEASURED:
        needs, wrong = None, outcome.verdict.wrong
        if wrong is not None and _can_respell(outcome):
            with suppress(_Unknown):
                needs = _measure(link, outcome, wrong)
        _MEASURED[outcome] = Sighting(outcome.symptom, outcome.facts, needs)
    return _MEASURED[outcome]


def may_need_more(own: frozenset[str], other: frozenset[str]) -> bool:
    """A fault that misreads one spelling may be set right by luck when another changes."""
    return bool(own - {_VALUES}) and own < other


def are_of_two_faults(first: Needs, second: Needs, *, in_one_place: bool) -> bool:
    """Plain values may come right by luck, so those alone part no two failures in one place."""
    if first is None or second is None or first == second:
        return False
    if in_one_place and first ^ second == {_VALUES}:
        return False
    return not may_need_more(first, second) and not may_need_more(second, first)


def needs_of_both(first: Needs, second: Needs) -> Needs:
    """Those of one fault that was measured twice."""
    if first is None or second is None:
        return second if first is None else first
    return None if first ^ second == {_VALUES} else first & second


def with_plain_values(link: Link, outcome: Outcome) -> Outcome | None:
    """The same failure on plain values, unless it needs its own. Those may disguise its effect."""
    wrong = outcome.verdict.wrong
    if wrong is None or not _can_respell(outcome):
        return None
    plain = _after(link, outcome, _FILLS[:1])
    if plain is None or plain.verdict.wrong is None or plain.at != outcome.at:
        return None
    return None if (wrong & ~plain.verdict.wrong).any() else plain


def _measure(link: Link, outcome: Outcome, wrong: np.ndarray) -> frozenset[str]:
    def mends(*tries: Sequence[Edit]) -> bool:
        """Whether some wrong element is right in every one of these respelt cases."""
        mended = wrong
        for changes in tries:
            mended = mended & ~_wrong_after(link, outcome, changes)
            if not mended.any():
                return False
        return True

    def only_mends(changes: Sequence[Edit]) -> bool:
        """A spelling that also spoils some elements merely stirs what another fault does."""
        still = _wrong_after(link, outcome, changes)
        return bool((wrong & ~still).any() and not (still & ~wrong).any())

    spellings = dict(_respellings(outcome.trial.case))
    every = [edit for changes in spellings.values() for edit in changes]
    if not mends(*([fill, *every] for fill in _FILLS)):
        return frozenset()
    needs = {name for name, changes in spellings.items() if only_mends(changes)}
    if mends(*([fill] for fill in _FILLS)):
        needs.add(_VALUES)
    if not needs:  # either of two spellings will do
        raise _Unknown
    return frozenset(needs)


def _wrong_after(link: Link, outcome: Outcome, changes: Sequence[Edit]) -> np.ndarray:
    """Which elements of the same output are wrong once the case is edited."""
    other = _after(link, outcome, changes)
    if other and other.verdict.outcome == "passed" and other.reply.outputs:
        return np.array(False)
    if other is None or other.verdict.wrong is None or other.at < outcome.at:
        raise _Unknown
    return other.verdict.wrong if other.at == outcome.at else np.array(False)


def _after(link: Link, outcome: Outcome, changes: Sequence[Edit]) -> Outcome | None:
    tried, case = _TRIED.setdefault(outcome, {}), outcome.trial.case
    if (key := tuple(changes)) not in tried:
        for edit in changes:
            case = edits.apply(edit, case) or case
        tried[key] = next(iter(link.ask(Trial(case), outcome.reply.variant or None).outcomes), None)
    return tried[key]


def _can_respell(outcome: Outcome) -> bool:
    trial = outcome.trial
    if outcome.verdict.outcome != "failed" or not trial.is_editable:
        return False
    # A loss of precision is exact evidence already.
    return trial.size <= _LARGEST and not losses_in(outcome.facts)


def _respellings(case: Case) -> Iterator[tuple[str, list[Edit]]]:
    """For each feature that is only spelling, the edits that give the case another."""
    # In reverse, since the opset comes first and depends on the others.
    for feature in reversed(SUBJECTS[case.op].features):
        if not (feature.is_spelling and feature.measure and feature.simplify):
            continue
        changes = list(feature.simplify(case))
        if feature is common.DEFAULTS and not changes:
            changes = [edits.with_defaults]
        others = filter(None, (edits.apply(edit, case) for edit in changes))
        if any(feature.measure(other) != feature.measure(case) for other in others):
            yield feature.name, changes


def _plain(case: Case, order: int) -> Case:
    """Distinct float32 values near 1, ranked as the case's own are, or in reverse."""
    if SUBJECTS[case.op].reads_values:
        return case
    tensors = case.values
    old = np.concatenate([tensor.ravel() for tensor in tensors.values()])
    rising = np.sort(np.random.default_rng(0).uniform(0.75, 1.3, old.size))
    new = np.empty(old.size, np.float32)
    new[old.argsort(kind="stable")[::order]] = rising
    parts = np.split(new, np.cumsum([tensor.size for tensor in tensors.values()]))
    shaped = {n: part.reshape(tensors[n].shape) for n, part in zip(tensors, parts, strict=False)}
    return case.with_tensors(**shaped)


# A maximum hides a lost update that is small, so each is tried as a large one too.
_FILLS = (partial(_plain, order=1), partial(_plain, order=-1))
