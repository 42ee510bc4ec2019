"""Indices of the rank of `data`, each of which replaces the coordinate along one axis."""

import numpy as np

from ....reference.case import Case
from ....reference.definition import Shape, axis_of
from ...generate import invalid
from ...generate.axes import Axis
from ...generate.common import FIRST_AXIS, INNER, OUTER, RANK
from ...generate.draft import Draft
from ...generate.features import BOTH, Edit, Extent, Feature, Pins
from .indexed import DIMENSION, Addressed, turn_lanes


def _is_narrower(case: Case) -> bool:
    sizes = enumerate(zip(case.inputs["indices"].shape, case.data.shape, strict=True))
    return any(count < size for at, (count, size) in sizes if at != axis_of(case))


def _is_longer(case: Case) -> bool:
    return case.inputs["indices"].shape[axis_of(case)] > case.data.shape[axis_of(case)]


ENTRIES = Extent("entries")  # of `indices`, along the axis
NARROWER = Feature(
    "narrower", BOTH, _is_narrower, phrase="indices smaller than data off the axis", odd=[True]
)
LONGER = Feature(
    "longer",
    BOTH,
    _is_longer,
    phrase="indices longer than data on the axis",
    odd=[True],
    implies={True: {DIMENSION: 3, ENTRIES: 7}, False: {DIMENSION: 7, ENTRIES: 3}},
)
CORRUPTIBLE: Pins = {RANK: 2, **FIRST_AXIS, NARROWER: False}


def corruptions(*names: str) -> dict[str, Edit]:
    """`names` are `indices` and the inputs of its shape."""
    return {
        "indices wider than data": invalid.widened(*names),
        "indices of a higher rank": invalid.with_extra_axis(*names),
        "indices of a lower rank": invalid.without_an_axis(*names),
    }


def lane_shapes(draft: Draft) -> tuple[int, dict[Extent, Shape]]:
    """Draw the `axis` attribute and the extents."""
    rank, axis, spelt = draft.axis(others=int(draft.pinned(NARROWER, False)))
    return spelt, draft.extents({DIMENSION: 1, ENTRIES: 1, OUTER: axis, INNER: rank - axis - 1})


def lanes(
    draft: Draft, shapes: dict[Extent, Shape], space: int, pattern: str, line: np.ndarray
) -> tuple[Shape, np.ndarray]:
    """Repeat a line of positions in every lane. Return the shape of `data`, and the positions."""
    outer, inner = shapes[OUTER], shapes[INNER]
    shape = [*outer, space, *inner]
    others = [at for at, size in enumerate(shape) if at != len(outer) and size]
    if others and draft.pick(NARROWER, [False] if draft.cliff >= 2**20 or draft.is_tiny else BOTH):
        for at in {draft.choices.pick(others), draft.choices.pick(others)}:
            shape[at] += draft.choices.between(1, 2)
    return tuple(shape), turn_lanes(draft, pattern, line, space, outer, inner)


def lane_axes(case: Case, *followers: str) -> list[Axis]:
    """`followers` are the other inputs that have the shape of `indices`."""
    along, axes = axis_of(case), []
    for position in range(case.data.ndim):
        own = dict.fromkeys(("indices", *followers), position)
        if position == along:
            axes += [Addressed(DIMENSION, {"data": position}), Axis(ENTRIES, own)]
        else:
            extent = OUTER if position < along else INNER
            axes += [Axis(extent, {"data": position, **own}), Axis(None, own)]
    return axes
