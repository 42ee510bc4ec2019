"""CumSum: running sums along an axis."""

from typing import ClassVar

import numpy as np

from .. import reductions
from ..bounds import Prefixes
from ..case import Case
from ..definition import Leeway, Operator, axis_of, require_shape, switches


class CumSum(Operator):
    name = "CumSum"
    versions = (11, 14)
    rule = (
        "Each element is the sum, taken in any order, of those up to it along axis: without itself "
        "under exclusive, and from the far end under reverse."
    )
    choices: ClassVar = switches(11, "exclusive", "reverse")

    def check(self, case: Case) -> None:
        require_shape(case, "axis", (), "a scalar")
        axis_of(case)

    def compute(self, case: Case) -> np.ndarray:
        sums = _delayed(case, _lanes(case).cumsum(axis=-1, dtype=case.data.dtype))
        return np.moveaxis(
            sums[..., ::-1] if case.attribute("reverse") else sums, -1, axis_of(case)
        )

    def leeway(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Leeway:
        terms = _delayed(case, _lanes(case))
        coordinates = list(np.unravel_index(places, case.data.shape))
        length, steps = terms.shape[-1], coordinates.pop(axis_of(case))
        steps = length - 1 - steps if case.attribute("reverse") else steps
        lanes = np.ravel_multi_index((*coordinates, np.zeros_like(steps)), (*terms.shape[:-1], 1))
        used, rows = np.unique(lanes, return_inverse=True)
        values = terms.reshape(-1, length)[used, : steps.max() + 1]
        prefixes = Prefixes(values, rows * values.shape[1] + steps, places.size)
        return reductions.leeway("add", prefixes, expected, got)


def _lanes(case: Case) -> np.ndarray:
    """The input, with the axis last and in the order of summing."""
    lanes = np.moveaxis(case.data, axis_of(case), -1)
    return lanes[..., ::-1] if case.attribute("reverse") else lanes


def _delayed(case: Case, lanes: np.ndarray) -> np.ndarray:
    if not case.attribute("exclusive"):
        return lanes
    return np.concatenate([np.zeros_like(lanes[..., :1]), lanes[..., :-1]], axis=-1)


OPERATOR = CumSum()
