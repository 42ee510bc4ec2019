"""Unsqueeze: insert axes of length 1."""

from ..case import Case
from ..definition import Reshaper, Shape, distinct_axes, integers


class Unsqueeze(Reshaper):
    name = "Unsqueeze"
    versions = (11, 13, 21, 23, 24, 25)

    def output_shape(self, case: Case) -> Shape:
        shape, axes = list(case.data.shape), integers(case, "axes") or []
        for axis in sorted(distinct_axes(axes, len(shape) + len(axes))):
            shape.insert(axis, 1)
        return tuple(shape)

    def for_reference(self, case: Case) -> Case | None:
        return None if "axes" in case.attributes else case  # it inserts those one after another


OPERATOR = Unsqueeze()
