"""The axes of a case, which tie its inputs together: to measure it, cut it and reshape it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...reference.case import Case
from ...reference.definition import spelt_axis
from ...reference.dtypes import zero_of
from ...reference.operators import operator_of
from ...reference.schema import schema
from . import edits
from .features import Extent


@dataclass(frozen=True)
class Axis:
    """Axes of several inputs that must keep one length.

    A subclass also moves what refers to positions on it, such as indices.
    """

    extent: Extent | None
    members: Mapping[str, int]  # input name -> which of its axes

    def length(self, case: Case) -> int:
        name, position = next(iter(self.members.items()))
        return case.inputs[name].shape[position]

    def used(self, case: Case) -> np.ndarray | None:
        """The positions that the output can depend on, where that is not all of them."""
        return None

    def keep(self, case: Case, kept: np.ndarray) -> Case:
        """Cut it down to some sorted positions."""
        cut = {
            name: case.inputs[name].take(kept[kept < case.inputs[name].shape[at]], at)
            for name, at in self.members.items()
        }
        return case.with_inputs(**cut)

    def resize(self, case: Case, length: int) -> Case:
        """Give it another length. Each member's elements stay in order, repeated if need be."""
        resized = {}
        for name, at in self.members.items():
            tensor = case.inputs[name]
            # NumPy would fill an empty tensor of strings with the integer 0.
            elements = tensor if tensor.size else zero_of(tensor.dtype)
            resized[name] = np.resize(
                elements, (*tensor.shape[:at], length, *tensor.shape[at + 1 :])
            )
        return case.with_inputs(**resized)

    def drop(self, case: Case) -> Case:
        """Remove it, at a length of 1."""
        squeezed = {name: case.inputs[name].squeeze(at) for name, at in self.members.items()}
        dropped = case.with_inputs(**squeezed)
        gone = self.members.get(next(iter(case.inputs)))
        if gone is None or not takes_an_axis(case.op):
            return dropped
        axis = spelt_axis(case)
        if axis >= 0 and gone < axis:
            return edits.with_integers(dropped, "axis", axis - 1)
        if axis < 0 and gone >= axis + operator_of(case).rank(case):
            return edits.with_integers(dropped, "axis", axis + 1)
        return dropped


class Entry(Axis):
    """An axis whose length is an element of an input. `members` names the input and the place."""

    def length(self, case: Case) -> int:
        ((name, place),) = self.members.items()
        return int(case.inputs[name].flat[place])

    def keep(self, case: Case, kept: np.ndarray) -> Case:
        return self.resize(case, kept.size)

    def resize(self, case: Case, length: int) -> Case:
        ((name, place),) = self.members.items()
        return edits.set_element(name, place, length)(case)

    def drop(self, case: Case) -> Case:
        ((name, place),) = self.members.items()
        return case.with_inputs(**{name: np.delete(case.inputs[name], place)})


def takes_an_axis(op: str) -> bool:
    formal = schema(op)
    return "axis" in (*formal.attributes, *(each.name for each in formal.inputs.formals))
