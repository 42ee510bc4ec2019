"""A list named `axes`, which is an attribute at some opsets and an input at others."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ....reference.case import Case
from ....reference.definition import integers
from ...generate import edits, invalid
from ...generate.draft import Draft
from ...generate.features import BOTH, Edit, Feature
from .plain import flag
from .shaped import renumbered, without_entry


class AxisList:
    """Its features, and how it is drawn and spoilt.

    `forms` are the ways to give it. `companions` are the lists with an entry for each of its own.
    With `adds`, it counts in the output, which has an axis more for each.
    """

    def __init__(
        self, forms: Sequence[str], companions: Sequence[str] = (), *, adds: bool = False
    ) -> None:
        self._companions, self._adds = companions, adds
        self.form = Feature[str]("axes_form", forms, _form, simplify=self._shorter)
        self.negative = Feature(
            "negative_axis",
            BOTH,
            lambda case: min(_listed(case), default=0) < 0,
            "a negative axis",
            simplify=lambda case: [self._from_the_front] if _listed(case) else [],
            is_spelling=True,
        )
        self.unsorted = flag("unsorted_axes", "axes out of order", self._is_unsorted)
        self.features = (self.form, self.negative, self.unsorted)

    def pick_form(self, draft: Draft, options: Sequence[str]) -> str:
        is_needed = draft.pins.get(self.negative) or draft.pins.get(self.unsorted)
        return draft.pick(
            self.form, [each for each in options if each != "absent" or not is_needed]
        )

    def spell(
        self, draft: Draft, form: str, axes: Sequence[int], rank: int, dtype: str = "int64"
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The inputs and the attributes that give some axes, with signs of its choosing."""
        spelt = np.array(axes, dtype)
        if form != "absent" and axes and draft.pick(self.negative):
            spelt[draft.choices.flags(len(axes))] -= rank
        inputs = {"axes": spelt} if form == "input" else {}
        return inputs, {"axes": tuple(spelt.tolist())} if form == "attribute" else {}

    def corruptions(self) -> dict[str, invalid.Corruption]:
        def last_becomes(wrong: Callable[[int, int], int]) -> Edit:
            return lambda case: invalid.relisted(
                "axes", lambda axes: [*axes[:-1], wrong(axes[0], self._rank(case))]
            )(case)

        spoil = {
            "axis too high": last_becomes(lambda _, rank: rank),
            "axis too low": last_becomes(lambda _, rank: -rank - 1),
            "axis + 2^32": last_becomes(lambda axis, _: axis + 2**32),
            "axis at its lowest": last_becomes(lambda *_: -(2**63)),
            "axis at its highest": last_becomes(lambda *_: 2**63 - 1),
            "axis repeated": partial(self._repeated, other_sign=False),
            "axis repeated with the other sign": partial(self._repeated, other_sign=True),
        }
        found = invalid.given({self.form: "input"}, {**spoil, **invalid.of_a_list("axes")})
        if "attribute" in self.form.values:
            named = {f"{name} (attribute)": edit for name, edit in spoil.items()}
            found |= invalid.given({self.form: "attribute"}, named)
        return found

    def _rank(self, case: Case) -> int:
        return case.data.ndim + (len(_listed(case)) if self._adds else 0)

    def _axes(self, case: Case) -> list[int]:
        return [axis % self._rank(case) for axis in _listed(case)]

    def _from_the_front(self, case: Case) -> Case:
        return edits.with_integers(case, "axes", self._axes(case))

    def _is_unsorted(self, case: Case) -> bool:
        return self._axes(case) != sorted(self._axes(case))

    def _repeated(self, case: Case, other_sign: bool) -> Case:
        axes = self._axes(case)
        for name in case.inputs.keys() & self._companions:
            entries = case.inputs[name].reshape(-1, len(axes))
            case = case.with_inputs(**{name: np.hstack([entries, entries[:, :1]]).ravel()})
        rank = self._rank(case) + (1 if self._adds else 0)
        return edits.with_integers(case, "axes", [*axes, axes[0] - rank if other_sign else axes[0]])

    def _shorter(self, case: Case) -> Iterator[Edit]:
        def without(now: Case, entry: int) -> Case:
            axes, rank = _listed(now), self._rank(now)
            gone = axes.pop(entry) % rank
            now = without_entry(now, self._companions, entry, len(axes) + 1)
            return edits.with_integers(
                now, "axes", renumbered(axes, gone, rank) if self._adds else axes
            )

        count = len(_listed(case))
        return (partial(without, entry=entry) for entry in reversed(range(count)) if count > 1)


def _listed(case: Case) -> list[int]:
    return integers(case, "axes") or []


def _form(case: Case) -> str:
    if "axes" in case.inputs:
        return "input"
    return "attribute" if "axes" in case.attributes else "absent"
