"""Squeeze: remove axes of length 1."""

from ..case import Case
from ..definition import Reshaper, Shape, distinct_axes, integers, require


class Squeeze(Reshaper):
    name = "Squeeze"
    versions = (11, 13, 21, 23, 24, 25)

    def output_shape(self, case: Case) -> Shape:
        shape, given = case.data.shape, integers(case, "axes")
        if given is None:
            return tuple(side for side in shape if side != 1)
        axes = distinct_axes(given, len(shape))
        for axis in axes:
            require(shape[axis] == 1, f"axis {axis} has the length {shape[axis]}, not 1")
        return tuple(side for axis, side in enumerate(shape) if axis not in axes)

    def forbidden(self, case: Case) -> str | None:
        if integers(case, "axes") == [] and 1 in case.data.shape:
            return "ONNX does not say whether an empty list of axes counts as none being given."
        return None

    def for_reference(self, case: Case) -> Case | None:
        return None if "axes" in case.attributes else case  # it removes those one after another


OPERATOR = Squeeze()
