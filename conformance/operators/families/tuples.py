"""Indices as k-tuples, each of which addresses a slice of `data`."""

from ...generate.draft import Draft
from ...generate.features import Count, Extent
from ...generate.shapes import HUGE
from .indexed import DIMENSION, Addressed

TUPLES, WIDTH = Extent("tuples"), Extent("width")
DEPTH = Count("depth", (*range(1, 9), 0), lambda case: case.inputs["indices"].shape[-1], odd=[0])


def tuple_depth(draft: Draft, deepest: int, *, may_be_zero: bool = False) -> int:
    """Draw the length of the index tuples."""
    if draft.cliff >= HUGE and draft.size == TUPLES.name:
        deepest = 1  # or the indices alone would pass what a device can bind
    depths = [depth for depth in range(1, deepest + 1) for _ in range(4)] + [deepest]
    return draft.pick(DEPTH, [*depths, 0] if may_be_zero else depths)


def tuple_axes(first: int, depth: int) -> list[Addressed]:
    """The axes of `data` that the k-tuples address."""
    return [Addressed(DIMENSION, {"data": first + n}, (..., n)) for n in range(depth)]
