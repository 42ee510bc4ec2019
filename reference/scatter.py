"""What the scatter operators share: where their updates go, and what those leave there."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from . import reductions, scatter_effects
from .bounds import Terms
from .case import Case
from .definition import Leeway, Operator
from .dtypes import family, same
from .schema import Attribute

_UNTOUCHED = "An element that no update addresses keeps its value from data."
_REPLACED = "Without a reduction, an update replaces the element that it addresses."


class Scatter(Operator):
    versions = (11, 13, 16, 18, 29)
    choices: ClassVar = {
        "reduction": {"none": 16, "add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}
    }
    effect_titles: ClassVar = scatter_effects.TITLES

    @abstractmethod
    def slots(self, case: Case) -> np.ndarray:
        """With `data` and `updates` seen as rows of one width: the row that each update hits."""

    def targets(self, case: Case) -> np.ndarray:
        """The flat place in the output of each element of `updates`."""
        slots = self.slots(case).ravel()
        width = case.inputs["updates"].size // max(slots.size, 1)
        return slots if width == 1 else (slots[:, None] * width + np.arange(width)).ravel()

    def most_hits(self, case: Case) -> int:
        """The largest number of updates that one element receives."""
        return most_repeats(self.slots(case).ravel()) if case.inputs["updates"].size else 0

    def meaningful(self, dtype: str, attributes: Mapping[str, Attribute]) -> bool:
        return reductions.has_meaning(attributes.get("reduction"), family(dtype))

    def forbidden(self, case: Case) -> str | None:
        if case.attribute("reduction") == "none" and self.most_hits(case) > 1:
            return (
                "ONNX forbids duplicate indices without a reduction. A runtime should refuse "
                "them, or give each element one of the updates aimed at it."
            )
        return None

    def compute(self, case: Case) -> np.ndarray:
        output, updates = case.data.flatten(), case.inputs["updates"].ravel()
        targets, reduction = self.targets(case), case.attribute("reduction")
        if reduction == "none":
            output[targets] = updates
        else:
            reductions.apply(reduction, output, targets, updates)
        return output.reshape(case.data.shape)

    def leeway(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Leeway:
        reduction = case.attribute("reduction")
        owners, updates = self._updates_at(case, places)
        touched = np.bincount(owners, minlength=places.size) > 0
        if reduction == "none":
            stored = np.bincount(owners, same(updates, got[owners]), places.size) > 0
            return Leeway(stored, rules={_REPLACED: touched, _UNTOUCHED: ~touched})
        terms = Terms.of(case.data.take(places), updates, owners)
        free = reductions.leeway(reduction, terms, expected, got)
        if free.low is not None and free.high is not None:
            low, high = (np.where(touched, end, expected) for end in (free.low, free.high))
            free = replace(free, low=low, high=high)
        # An element that no update reaches was only moved, and must keep its bits.
        return replace(
            free,
            right=touched & free.right,
            unspecified={silence: touched & where for silence, where in free.unspecified.items()},
            rules={reductions.rule(reduction, case.dtype): touched, _UNTOUCHED: ~touched},
        )

    def effects(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Iterable[str]:
        owners, updates = self._updates_at(case, places)
        reduction, data = case.attribute("reduction"), case.data.take(places)
        return scatter_effects.effects(
            scatter_effects.Elements(reduction, expected, got, data, updates, owners)
        )

    def _updates_at(self, case: Case, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The updates aimed at `places`, after the position in `places` of each one's target."""
        positions = np.full(case.data.size, -1, np.int32)
        positions[places] = np.arange(places.size)
        owners = positions[self.targets(case)]
        aimed = owners >= 0
        return owners[aimed], case.inputs["updates"].ravel()[aimed]


def most_repeats(slots: np.ndarray) -> int:
    """How often the commonest of some slots occurs."""
    if slots.max() > 16 * slots.size + 4096:  # a table of counts would be mostly zeros
        return int(np.unique_counts(slots).counts.max())
    return int(np.bincount(slots).max())
