"""Vary a shrunk failure one feature at a time, to learn what it depends on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from ..reference.case import Case
from ..reference.contract import lowest_opset
from ..reference.operators import operator_of
from ..reference.schema import schema
from . import edits, features
from .operators import SUBJECTS
from .probe import Attempt
from .reproduce import Reproduction
from .shrink import FEW
from .subject import Axis
from .values import COUNTING_PERIOD

# Shrinking tries to be rid of each of these, so one that is still there is needed.
_FLAGS = ("negative_index", "duplicates", "negative_axis", "blank_input", "narrower", "longer")
# For features that count something: the highest value that still says nothing about a failure.
_ORDINARY = {"rank": 2, "index_rank": 2, "depth": 1, "batch_dims": 0}
_HIGHEST_RANK = 8
_TELLING_LENGTH = 16


@dataclass
class Explanation:
    cause: dict[str, list[str]]
    # The features of `cause` that were varied, as opposed to read off the shrunk case.
    varied: set[str] = field(default_factory=set)
    passing_dtypes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_known: bool = True  # False where the cause only groups failures that were not looked into


def explain(found: Reproduction) -> Explanation:
    seen, probe = found.attempt.features, found.attempt.probe
    subject = SUBJECTS[probe.case.op]
    result = Explanation({name: [seen[name]] for name in ("op", "kind", "invalid") if name in seen})
    if found.cut_short:
        result.notes.append("shrinking ran out of time, so a smaller case may fail too")
    if "invalid" in seen:
        return result
    if found.repeatable == "after other cases":
        result.cause["repeatable"] = [found.repeatable]
        count = len(found.predecessors)
        result.notes.append(f"passes alone; needs the {count} case{'s' * (count > 1)} before it")
        return result
    if found.repeatable == "sometimes":
        _explain_race(found, result)
        return result
    found.allow(1)
    result.cause |= _what_survived_shrinking(probe.case, seen, found.cut_short)
    for name, cases in _variations(probe.case).items():
        _vary(found, name, cases, result)
    _vary_variant(found, result)
    result.notes += _size_notes(found, [a for a in subject.axes(probe.case) if a.extent])
    return result


def unexplained(attempt: Attempt, reason: str) -> Explanation:
    seen = attempt.features
    names = ("op", "kind", "invalid") if "invalid" in seen else ("op", "kind", "dtype")
    return Explanation(
        {name: [seen[name]] for name in names},
        notes=[f"not fully shrunk: {reason}"],
        is_known=False,
    )


def _explain_race(found: Reproduction, result: Explanation) -> None:
    """A varied case that passes proves nothing here, so nothing is varied."""
    seen = found.attempt.features
    if found.wrong_runs:
        result.notes.append(f"wrong in {found.wrong_runs} of {found.runs} runs")
    else:
        result.notes.append(f"seen once, and not in {found.runs} more runs")
    result.cause["repeatable"] = [found.repeatable]
    if seen.get("duplicates") == "yes":
        result.cause["duplicates"] = ["yes"]
    if (size := features.LENGTHS.index(seen["elements"])) > 3:
        result.cause["elements"] = list(features.LENGTHS[size - 1 :])


def _what_survived_shrinking(
    case: Case, seen: dict[str, str], cut_short: bool
) -> dict[str, list[str]]:
    subject = SUBJECTS[case.op]
    # Values are simplified one by one only in small tensors.
    tidy = not cut_short and all(tensor.size <= FEW for tensor in case.inputs.values())
    flags = (*_FLAGS, *features.VALUE_FLAGS[: None if tidy else 0])
    cause = {name: ["yes"] for name in flags if seen.get(name) == "yes"}
    for name, plain in (("empty", "no"), ("index_dtype", "int64"), ("constants", "none")):
        if seen.get(name, plain) != plain:
            cause[name] = [seen[name]]
    if seen["constants"] in ("indices", "values"):
        cause["constants"].append("all")
    for name, ordinary in _ORDINARY.items():
        count = int(seen.get(name, ordinary))
        if count > ordinary:
            cause[name] = [str(n) for n in range(count, max(count, _HIGHEST_RANK) + 1)]
        elif count == 0 < ordinary:
            cause[name] = ["0"]
    for name in subject.extents:
        if seen[name].endswith("+"):
            cause[name] = list(features.LENGTHS[features.LENGTHS.index(seen[name]) :])
    return cause


def _variations(case: Case) -> dict[str, Iterable[Case | None]]:
    subject, formal = SUBJECTS[case.op], schema(case.op, case.opset)
    found: dict[str, Iterable[Case | None]] = {
        "dtype": (
            edits.apply(edit, case)
            for dtype in subject.dtypes({})
            for edit in (edits.recast(dtype), *_refills(dtype))
        )
    }
    if subject.mode:
        refilled = [case, *(edits.apply(edit, case) for edit in _refills(case.dtype))]
        found[subject.mode] = (
            edits.apply(edits.set_attribute(subject.mode, mode), each)
            for mode in subject.all_modes()
            for each in filter(None, refilled)
        )
    if lowest_opset(case).opset != case.opset:
        opsets = {
            *range(operator_of(case).versions[0], case.opset + 3),
            *operator_of(case).versions,
        }
        found["opset"] = (
            edits.apply(lambda c, n=n: c.replace(opset=n), case) for n in sorted(opsets)
        )
    left_out = {name: v for name, v in formal.defaults.items() if name not in case.attributes}
    spelt = {name: v for name, v in case.attributes.items() if v != formal.defaults[name]}
    found["defaults"] = [case.with_attributes(**left_out), case.replace(attributes=spelt)]
    for name, cases in subject.variations(case).items():
        found[name] = chain(found.get(name, ()), cases)
    return found


def _refills(dtype: str) -> list[edits.Edit]:
    """One set of values may hide a fault by luck: a lost update that would not have won, say."""
    starts = (0, 1, 2) if dtype == "bool" else (1, COUNTING_PERIOD - 1)
    return [edits.recount(dtype, start) for start in starts]


def _vary(
    found: Reproduction, name: str, cases: Iterable[Case | None], result: Explanation
) -> None:
    original = found.attempt
    failing, passing, finished = {original.features[name]: None}, {}, True
    for case in filter(None, cases):
        probe = original.probe.with_case(case)
        value = features.text(probe.bins[name])
        if value in failing or bool(operator_of(case).forbidden(case)) != bool(
            operator_of(case).forbidden(original.probe.case)
        ):
            continue
        if not found.has_time:
            finished = False
            break
        attempt = found.run(probe)[0]
        if found.matches(attempt):
            failing[value] = None
        elif attempt.verdict.outcome in ("passed", "failed"):
            passing[value] = attempt.verdict.outcome == "passed"
    others = {value: passed for value, passed in passing.items() if value not in failing}
    if others or not finished:
        order = list(features.vocabulary()[name] or ())
        result.cause[name] = sorted(failing, key=order.index)
        result.varied.add(name)
    if name == "dtype":
        result.passing_dtypes = [value for value, passed in others.items() if passed]


def _vary_variant(found: Reproduction, result: Explanation) -> None:
    if own := found.attempt.reply.variant:
        attempts = found.run(found.attempt.probe, every_variant=True)
        if not all(map(found.matches, attempts)):
            failing = {own, *(each.reply.variant for each in attempts if found.matches(each))}
            result.cause["variant"] = sorted(failing)
            result.varied.add("variant")


def _size_notes(found: Reproduction, axes: list[Axis]) -> Iterator[str]:
    """For each axis that stayed long, a shorter length at which the case passes."""
    probe = found.attempt.probe
    for axis in axes:
        length = axis.length(probe.case)
        for shorter in (length - 1, length - length // 64, length // 2) * (
            length > _TELLING_LENGTH
        ):
            cut = edits.apply(edits.keep(axis, np.arange(shorter)), probe.case)
            if shorter < length and cut and not found.matches(found.run(probe.with_case(cut))[0]):
                now, then = (features.measure(each)[axis.extent] for each in (probe.case, cut))
                yield f"size matters: fails with {axis.extent} = {now:,}, not with {then:,}"
                break
