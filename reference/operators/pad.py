"""Pad: add or remove elements at both ends of some axes."""

from typing import ClassVar, NamedTuple

import numpy as np

from ..case import Case
from ..definition import Mover, Shape, distinct_axes, integers, require, require_shape
from ..dtypes import zero_of


class Pad(Mover):
    name = "Pad"
    versions = (11, 13, 18, 19, 21, 23, 24, 25)
    rule = (
        "Each axis loses elements at an end whose pad is negative, and gains them where it is "
        "positive: the constant, a reflection, the edge, or those from the other end."
    )
    choices: ClassVar = {"mode": {"constant": 11, "reflect": 11, "edge": 11, "wrap": 19}}

    def output_shape(self, case: Case) -> Shape:
        if "constant_value" in case.inputs:
            require_shape(case, "constant_value", (), "a scalar")
        margins = margins_of(case)
        for each in margins if case.attribute("mode") != "constant" else ():
            require(bool(each.kept) or not each.gained, "only a constant can pad an empty axis")
        return tuple(each.begin + each.length + each.end for each in margins)

    def compute(self, case: Case) -> np.ndarray:
        margins, mode = margins_of(case), case.attribute("mode")
        output = case.data[(*(slice(m.kept.start, m.kept.stop) for m in margins), ...)]
        if mode != "constant":
            for axis, each in enumerate(margins):
                output = output.take(each.sources(mode), axis) if each.gained else output
            return output
        fill = case.inputs.get("constant_value", zero_of(output.dtype))
        padded = np.full(self.output_shape(case), fill, output.dtype)
        if output.size:
            padded[(*(slice(m.before, m.before + len(m.kept)) for m in margins), ...)] = output
        return padded

    def forbidden(self, case: Case) -> str | None:
        mode = case.attribute("mode")
        if not case.inputs["pads"].size:
            return "ONNX does not say that the list of axes can be empty."
        for each in margins_of(case):
            if mode != "constant" and each.length and not each.kept:
                return "ONNX does not say that this mode allows removing a whole axis."
            if each.kept.start > each.length + min(each.end, 0):
                return "ONNX does not say what removing more elements than an axis has gives."
            if mode == "reflect" and each.gained >= max(len(each.kept), 1):
                return (
                    "ONNX does not say how a reflection goes on past the far end; NumPy repeats it."
                )
            if mode == "wrap" and each.gained and len(each.kept) < each.length:
                return "ONNX does not say whether removed elements wrap; opconform drops them."
        return None

    def for_reference(self, case: Case) -> Case | None:
        # It refuses a long reflection or an emptied axis, and pads strings with the integer 0.
        is_plain = all(each.kept for each in margins_of(case))
        return case if is_plain and case.dtype != "string" and not self.forbidden(case) else None


class Margins(NamedTuple):
    length: int
    begin: int = 0
    end: int = 0

    @property
    def kept(self) -> range:
        return range(max(-self.begin, 0), max(self.length + min(self.end, 0), 0))

    @property
    def before(self) -> int:
        return max(self.begin, 0)

    @property
    def gained(self) -> int:
        """At the end that gains more."""
        return max(self.begin, self.end, 0)

    def sources(self, mode: str) -> np.ndarray:
        """For each position of the output, one among those that are kept."""
        count = len(self.kept)
        positions = np.arange(-self.before, count + max(self.end, 0))
        if mode == "wrap":
            return positions % count
        if mode == "edge" or count == 1:
            return positions.clip(0, count - 1)
        period = 2 * (count - 1)
        return np.minimum(positions % period, -positions % period)


def margins_of(case: Case) -> list[Margins]:
    """Those of every axis of the data."""
    shape, pads, given = case.data.shape, integers(case, "pads") or [], integers(case, "axes")
    axes = range(len(shape)) if given is None else distinct_axes(given, len(shape))
    require(len(pads) == 2 * len(axes), f"pads has {len(pads)} entries for {len(axes)} axes")
    pairs = {axis: pads[at :: len(axes)] for at, axis in enumerate(axes)}
    return [Margins(length, *pairs.get(axis, ())) for axis, length in enumerate(shape)]


OPERATOR = Pad()
