"""Make a failing case small and readable, by editing its tensors.

Hypothesis shrinks the choices behind a searched case, and needs a failure that repeats. This works
on the case itself, so it finishes that job and also serves the plan, races, sequences and files.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from random import Random
from typing import Any

import numpy as np

from ...reference.case import Case
from ...reference.dtypes import differences, dtype_name, family
from ...reference.schema import schema
from ..generate import edits
from ..generate.axes import Axis
from ..generate.features import Edit
from ..generate.values import counting
from ..operators import SUBJECTS

# Up to this length, single positions and single values are tried one by one.
FEW = 64
# A long axis is cut to within this share of the shortest length that fails.
_PRECISION = 1 / 128
# A case within these sizes that no single cut helps gets some tries at cutting all axes at once.
_READABLE, _LARGEST_RESHAPED, _RESHAPES = 16, 4096, 60
_LARGEST_FILLED = 2**24  # an empty tensor may have vast sides
_MOST_RECOUNTS = 64  # two for each halving, so enough to single one value out of any tensor
_PLAIN_VALUES = {"string": ("a", "b", ""), "bool": (False, True)}
_PLAIN_OFFSETS = (0, *(sign * n for n in (1, 2, 3, 2**8, 2**16, 2**31, 2**32) for sign in (1, -1)))


class Shrinker:
    """`attempt` tries an edit, keeps it if the failure stays, and returns the new case or None."""

    def __init__(self, case: Case, attempt: Callable[[Edit], Case | None]) -> None:
        self.case, self._attempt = case, attempt
        self._subject = SUBJECTS[case.op]

    def run(self, *, values: bool = True) -> None:
        before = None
        while before is None or not edits.are_equal(before, self.case):
            before = self.case
            self._simplify_node()
            self._fill_empty_axes()
            self._cut_axes()
            self._drop_axes()
            if edits.are_equal(before, self.case):
                self._cut_axes_together()
            for name in edits.other_inputs(self.case):
                self._simplify_elements(name, _PLAIN_OFFSETS, may_grow=False)
            if values:
                self._simplify_kind()
                self._simplify_values()

    def _try(self, edit: Edit) -> bool:
        edited = edits.apply(edit, self.case)
        if edited is None or edits.are_equal(edited, self.case):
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
        signature = schema(self.case.op).inputs
        for position, name in reversed(list(enumerate(self.case.inputs))):
            formal = signature.formal(position)
            if formal and (formal.optional or formal.variadic) and len(self.case.inputs) > 1:
                self._try(edits.without_input(name))
        # In reverse, since the opset comes first and depends on the others.
        for feature in reversed(self._subject.features):
            for edit in list(feature.simplify(self.case)) if feature.simplify else ():
                self._try(edit)

    def _fill_empty_axes(self) -> None:
        """A witness with data in it tells more, if the failure does not need an empty one."""

        def filled(case: Case) -> Case:
            for axis in self._subject.axes(case):
                case = case if axis.length(case) else axis.resize(case, 1)
            return edits.recount()(case)

        has_empty = not all(axis.length(self.case) for axis in self._subject.axes(self.case))
        if has_empty and prod(filter(None, self.case.data.shape)) <= _LARGEST_FILLED:
            self._try(filled)

    def _cut_axes(self) -> None:
        for axis in self._axes():
            used = axis.used(self.case)
            if used is not None and not self._keep(axis, used):
                self._keep(axis, np.union1d(used, used[:-1] + 1))  # a stride needs narrow gaps
            self._cut(axis, lambda length, _: np.arange(length))
            self._cut(axis, lambda length, whole: np.arange(whole - length, whole))
            if axis.length(self.case) <= FEW:
                for at in reversed(range(axis.length(self.case))):
                    if (length := axis.length(self.case)) > 1:
                        self._keep(axis, np.delete(np.arange(length), at))

    def _keep(self, axis: Axis, kept: np.ndarray) -> bool:
        return self._try(partial(axis.keep, kept=kept))

    def _cut_axes_together(self) -> None:
        """Some failures need two lengths to be equal, or a product to be round."""
        if not _READABLE < max(x.size for x in self.case.inputs.values()) <= _LARGEST_RESHAPED:
            return
        axes, random = self._subject.axes(self.case), Random(0)
        longest = [axis.length(self.case) for axis in axes]
        shapes = {
            tuple(min(most, random.choice((1, 1, 2, 2, 3, 4, 6, 8))) for most in longest)
            for _ in range(4 * _RESHAPES)
        }

        def cut(case: Case, lengths: tuple[int, ...], from_end: bool) -> Case:
            for axis, length in zip(axes, lengths, strict=True):
                start = axis.length(case) - length if from_end else 0
                case = axis.keep(case, start + np.arange(length))
            return case

        for lengths in sorted(shapes, key=lambda shape: (prod(shape), shape))[:_RESHAPES]:
            if any(self._try(partial(cut, lengths=lengths, from_end=end)) for end in (False, True)):
                return

    def _cut(self, axis: Axis, part: Callable[[int, int], np.ndarray]) -> None:
        """Find a short part that fails: upward through the likely cliffs, then by bisection."""

        def fails(length: int) -> bool:
            return self._keep(axis, part(length, axis.length(self.case)))

        passing = 0
        for length in (1, 2, 3, 4, *(2**power + 1 for power in range(2, 32))):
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
            axis.length(self.case) == 1 and self._try(axis.drop)
            for axis in self._subject.axes(self.case)
        ):
            pass

    def _simplify_kind(self) -> None:
        """The plainest dtype and mode, so that one fault has one smallest case."""
        if self.case.dtype != "float32" and not self._try(edits.recount("float32")):
            self._try(edits.recast("float32"))
        mode = self._subject.mode
        if mode is None or self._try(edits.without_attribute(mode.name)):
            return
        for value in mode.values[1 : mode.values.index(self.case.attribute(mode.name))]:
            if self._try(edits.set_attribute(mode.name, value)):
                return

    def _simplify_values(self) -> None:
        counted = edits.apply(edits.recount(), self.case)
        if (counted and edits.are_equal(counted, self.case)) or self._try(edits.recount()):
            return
        plain = _PLAIN_VALUES.get(family(self.case.dtype), (0, 1, 2, -1))
        for name in self.case.values:
            self._simplify_elements(name, (*plain, *edits.limits(self.case.dtype)))
            self._recount_stretches(name)

    def _recount_stretches(self, name: str) -> None:
        """Home in on the values of a large tensor that matter: the rest may be a user's weights."""
        tensor = self.case.values[name]
        if tensor.size <= FEW:
            return
        plain, tries = counting(dtype_name(tensor.dtype), tensor.size), 0
        stretches = deque([(0, tensor.size)])
        while stretches and tries < _MOST_RECOUNTS:
            start, stop = stretches.popleft()
            flat = self.case.values[name].flatten()
            if not differences(flat[start:stop], plain[start:stop]).size:
                continue
            flat[start:stop], tries = plain[start:stop], tries + 1
            is_kept = self._try(edits.set_tensor(name, flat.reshape(tensor.shape)))
            if not is_kept and stop - start > 1:
                middle = (start + stop) // 2
                stretches += [(start, middle), (middle, stop)]

    def _simplify_elements(
        self, name: str, ladder: Sequence[Any], *, may_grow: bool = True
    ) -> None:
        """Move each element to the first value on the ladder that keeps the failure."""
        tensor = (self.case.inputs | self.case.values)[name]
        for place, current in enumerate(tensor.flat if tensor.size <= FEW else ()):
            for value in (*ladder, *_rounded(current)):
                if not may_grow and abs(value) > abs(int(current)) + 1:
                    break
                edit = edits.set_element(name, place, value)
                edited = edits.apply(edit, self.case)
                if edited and (edits.are_equal(edited, self.case) or self._try(edit)):
                    break


def _rounded(value: object) -> tuple[float, ...]:
    """A float with fewer digits."""
    if not isinstance(value, np.floating) or not np.isfinite(value):
        return ()
    return tuple(float(f"{value:.{digits}g}") for digits in (1, 2, 4))
