"""Make a failing case small and readable, by editing its tensors.

Hypothesis shrinks a recipe, which redraws every value at each step and needs a failure that
repeats. This works on the case itself, so it also serves races, sequences and cases from files.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from random import Random

import numpy as np

from ..reference.case import Case
from ..reference.contract import lowest_opset
from ..reference.dtypes import differences, family
from ..reference.operators import operator_of
from ..reference.schema import schema
from . import edits
from .edits import Edit
from .operators import SUBJECTS
from .subject import Axis

# Up to this length, single positions and single values are tried one by one.
FEW = 64
# A long axis is cut to within this share of the shortest length that fails.
_PRECISION = 1 / 128
# A case within these sizes that no single cut helps gets some tries at cutting all axes at once.
_READABLE, _LARGEST_RESHAPED, _RESHAPES = 16, 4096, 60
_PLAIN_VALUES = (0, 1, 2, -1)
_PLAIN_OFFSETS = (
    0,
    1,
    -1,
    2,
    -2,
    3,
    -3,
    *(sign * 2**n for n in (8, 16, 31, 32) for sign in (1, -1)),
)


class Shrinker:
    """`attempt` tries an edit, keeps it if the failure stays, and returns the new case or None."""

    def __init__(self, case: Case, attempt: Callable[[Edit], Case | None]) -> None:
        self.case, self._attempt = case, attempt
        self._subject = SUBJECTS[case.op]

    def run(self, *, values: bool = True) -> None:
        before = None
        while not _same(before, self.case):
            before = self.case
            self._simplify_node()
            self._cut_axes()
            self._drop_axes()
            if _same(before, self.case):
                self._cut_axes_together()
            self._simplify_indices()
            if values:
                self._simplify_kind()
                self._simplify_values()

    def _try(self, edit: Edit) -> bool:
        edited = edits.apply(edit, self.case)
        if edited is None or _same(edited, self.case):
            return False
        kept = self._attempt(edit)
        self.case = kept or self.case
        return kept is not None

    def _axes(self) -> Iterator[Axis]:
        """Each axis in turn, as it is by then; the longest first, since that saves most time."""
        lengths = [axis.length(self.case) for axis in self._subject.axes(self.case)]
        for at in sorted(range(len(lengths)), key=lambda at: -lengths[at]):
            yield self._subject.axes(self.case)[at]

    def _simplify_node(self) -> None:
        formal = schema(self.case.op)
        if not self._try(lambda case: case.replace(constants=frozenset())):
            for name in sorted(self.case.constant_inputs):
                self._try(
                    lambda case, name=name: case.replace(constants=case.constant_inputs - {name})
                )
        self._try(lambda case: case.replace(blank=False))
        for name in (each.name for each in formal.inputs.formals if each.optional):
            self._try(lambda case, name=name: _without_input(case, name))
        if "axis" in formal.defaults and self.case.attribute("axis") < 0:
            self._try(_with_positive_axis)
        for name in list(self.case.attributes):
            if self.case.attributes[name] == formal.defaults[name]:
                self._try(lambda case, name=name: _without_attribute(case, name))
        if "indices" in self.case.inputs:
            self._try(
                lambda case: case.with_inputs(indices=case.inputs["indices"].astype(np.int64))
            )
            self._try(_without_negatives)
        self._try(lowest_opset)

    def _cut_axes(self) -> None:
        for axis in self._axes():
            if axis.addressed_by and self.case.inputs["indices"].size:
                used = edits.addressed(self.case, axis)
                if not self._try(edits.keep(axis, used)):  # a stride needs gaps, but not wide ones
                    self._try(edits.keep(axis, np.union1d(used, used[:-1] + 1)))
            self._cut(axis, lambda length, _: np.arange(length))
            self._cut(axis, lambda length, whole: np.arange(whole - length, whole))
            if axis.length(self.case) <= FEW:
                for at in reversed(range(axis.length(self.case))):
                    if (length := axis.length(self.case)) > 1:
                        self._try(edits.keep(axis, np.delete(np.arange(length), at)))

    def _cut_axes_together(self) -> None:
        """Some failures need two lengths to be equal, or a product to be round."""
        if not _READABLE < max(x.size for x in self.case.inputs.values()) <= _LARGEST_RESHAPED:
            return
        axes, random = self._subject.axes(self.case), Random(0)
        shapes = {
            tuple(
                min(axis.length(self.case), random.choice((1, 1, 2, 2, 3, 4, 6, 8)))
                for axis in axes
            )
            for _ in range(4 * _RESHAPES)
        }

        def cut(case: Case, lengths: tuple[int, ...], from_end: bool) -> Case:
            for axis, length in zip(axes, lengths, strict=True):
                start = from_end * (axis.length(case) - length)
                case = edits.keep(axis, start + np.arange(length))(case)
            return case

        for lengths in sorted(shapes, key=lambda shape: (prod(shape), shape))[:_RESHAPES]:
            if any(self._try(partial(cut, lengths=lengths, from_end=end)) for end in (False, True)):
                return

    def _cut(self, axis: Axis, part: Callable[[int, int], np.ndarray]) -> None:
        """Find a short part that fails: upward through the likely cliffs, then by bisection."""

        def fails(length: int) -> bool:
            return self._try(edits.keep(axis, part(length, axis.length(self.case))))

        passing = 0
        for length in (1, *(2**power + 1 for power in range(32))):
            if length >= axis.length(self.case) or fails(length):
                break
            passing = length
        whole = axis.length(self.case)
        if whole == 2 * passing - 1 and whole > 1 and not fails(whole - 1):
            return  # just past a power of two, which passes: that is the cliff
        while (gap := axis.length(self.case) - passing) > max(1, passing * _PRECISION):
            if not fails(passing + gap // 2):
                passing += gap // 2

    def _drop_axes(self) -> None:
        while any(
            axis.length(self.case) == 1 and self._try(edits.drop(axis))
            for axis in self._subject.axes(self.case)
        ):
            pass

    def _simplify_indices(self) -> None:
        for name in self.case.inputs.keys() - self._subject.value_inputs:
            self._simplify_elements(name, _PLAIN_OFFSETS)

    def _simplify_kind(self) -> None:
        """The plainest dtype and mode, so that one fault has one smallest case."""
        if self.case.dtype != "float32":
            _ = self._try(edits.recount("float32")) or self._try(edits.recast("float32"))
        if mode := self._subject.mode:
            self._try(lambda case: _without_attribute(case, mode))

    def _simplify_values(self) -> None:
        counted = edits.apply(edits.recount(), self.case)
        if (counted and _same(counted, self.case)) or self._try(edits.recount()):
            return
        kind = family(self.case.dtype)
        plain = {"string": ("a", "b", ""), "bool": (False, True)}.get(kind, _PLAIN_VALUES)
        if self.case.data.dtype.kind == "u":
            plain = plain[:-1]
        for name in self._subject.value_inputs:
            self._simplify_elements(name, (*plain, *edits.limits(self.case.dtype)))

    def _simplify_elements(self, name: str, ladder: tuple[object, ...]) -> None:
        """Move each element to the first value on the ladder that keeps the failure."""
        size = self.case.inputs[name].size
        for place in range(size if size <= FEW else 0):
            current = self.case.inputs[name].flat[place]
            for value in (*ladder, *_rounded(current)):
                edit = edits.set_element(name, place, value)
                edited = edits.apply(edit, self.case)
                if edited and (_same(edited, self.case) or self._try(edit)):
                    break


def _rounded(value: object) -> tuple[float, ...]:
    """A float with fewer digits."""
    if not isinstance(value, np.floating) or not np.isfinite(value):
        return ()
    return tuple(float(f"{value:.{digits}g}") for digits in (1, 2, 4))


def _same(first: Case | None, second: Case) -> bool:
    if first is None or _spelling(first) != _spelling(second):
        return False
    return all(
        a is b or (a.shape == b.shape and a.dtype == b.dtype and not differences(a, b).size)
        for a, b in zip(first.inputs.values(), second.inputs.values(), strict=True)
    )


def _without_input(case: Case, name: str) -> Case:
    inputs = {other: tensor for other, tensor in case.inputs.items() if other != name}
    return case.replace(inputs=inputs, constants=case.constant_inputs - {name})


def _without_attribute(case: Case, name: str) -> Case:
    return case.replace(attributes={k: v for k, v in case.attributes.items() if k != name})


def _with_positive_axis(case: Case) -> Case:
    return case.with_attributes(axis=case.attribute("axis") % case.data.ndim)


def _without_negatives(case: Case) -> Case:
    allowed, indices = operator_of(case).index_range(case), case.inputs["indices"]
    assert allowed
    return case.with_inputs(
        indices=np.where(indices < 0, indices + allowed.stop, indices).astype(indices.dtype)
    )


def _spelling(case: Case) -> object:
    return case.opset, vars(case.node), case.constant_inputs
