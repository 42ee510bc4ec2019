"""Near-twins of a case: what a cache with too short a key would take for the same one."""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from ..reference.case import Case
from ..reference.dtypes import DTYPES, family
from ..reference.operators import operator_of
from ..reference.schema import schema
from . import edits
from .operators import SUBJECTS

_MOST_SHAPE_TWINS = 4


def twins(
    case: Case, dtypes: tuple[str, ...], respects: Collection[str] | None = None
) -> Iterator[tuple[str, Case]]:
    """Valid cases that differ from this one in one respect, each after that respect's name."""
    for respect, edit in _edits(case, dtypes):
        twin = edits.apply(edit, case) if respects is None or respect in respects else None
        if twin and not operator_of(twin).forbidden(twin):
            yield respect, twin


def _edits(case: Case, dtypes: tuple[str, ...]) -> Iterator[tuple[str, edits.Edit]]:
    subject = SUBJECTS[case.op]
    yield "values", edits.recount(start=40)
    for name, tensor in case.inputs.items():
        if name not in subject.value_inputs:
            # Each keeps an index in range: ~i mirrors it, and a lower start still fits.
            for other in (~tensor, tensor // 2):
                yield "indices", lambda c, n=name, t=other: c.with_inputs(**{n: np.asarray(t)})
    if subject.mode:
        for mode in subject.all_modes():
            if mode != case.attribute(subject.mode):
                yield subject.mode, edits.set_attribute(subject.mode, mode)
    for name in sorted(schema(case.op).defaults.keys() - {subject.mode}):
        for step in (1, -1):
            yield "attribute", edits.set_attribute(name, case.attribute(name) + step)
    width = case.data.itemsize
    for dtype in sorted(set(dtypes) - {case.dtype}, key=lambda d: (DTYPES[d].itemsize != width, d))[
        :3
    ]:
        yield "dtype", edits.recount(dtype)
    if family(case.dtype) == "integer":  # the same bits, with or without a sign
        other = case.dtype[1:] if case.dtype[0] == "u" else f"u{case.dtype}"
        if other in dtypes:
            views = {name: case.inputs[name].view(other) for name in subject.value_inputs}
            yield "bits", lambda c: c.with_inputs(**views)
    axes = [axis for axis in subject.axes(case) if axis.extent and axis.length(case) > 1]
    for axis in axes[:_MOST_SHAPE_TWINS]:
        yield "shape", edits.keep(axis, np.arange(axis.length(case) - 1))
    for first, second in list(combinations(axes, 2))[:_MOST_SHAPE_TWINS]:
        yield "shape", edits.exchange(first, second)
