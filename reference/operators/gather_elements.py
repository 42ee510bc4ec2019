"""GatherElements: read single elements along one axis."""

import numpy as np

from ..addressing import check_element_indices, element_places
from ..case import Case
from ..definition import IndexRange, Mover, axis_of


class GatherElements(Mover):
    name = "GatherElements"
    versions = (11, 13)
    rule = (
        "The output has the shape of indices. Each element is the one of data at the same "
        "coordinates, with the one along axis taken from indices."
    )

    def check(self, case: Case) -> None:
        check_element_indices(case)

    def index_range(self, case: Case) -> IndexRange:
        return IndexRange.signed(case.data.shape[axis_of(case)])

    def compute(self, case: Case) -> np.ndarray:
        return case.data.ravel()[element_places(case)]


OPERATOR = GatherElements()
