"""GatherElements: read single elements along one axis."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..addressing import check_element_indices, element_places
from ..definition import IndexRange, Operator, Shape, axis_of

if TYPE_CHECKING:
    from ..case import Case


class GatherElements(Operator):
    name = "GatherElements"
    versions = (11, 13)
    rule = (
        "The output has the shape of indices. Each element is the one of data at the same "
        "coordinates, with the one along axis taken from indices."
    )

    def output_shape(self, case: Case) -> Shape:
        check_element_indices(case)
        return case.inputs["indices"].shape

    def index_range(self, case: Case) -> IndexRange:
        return IndexRange.signed(case.data.shape[axis_of(case)])

    def compute(self, case: Case) -> np.ndarray:
        return case.data.ravel()[element_places(case)]


OPERATOR = GatherElements()
