"""ScatterElements: write single updates along one axis."""

import numpy as np

from ..addressing import check_element_indices, element_places
from ..case import Case
from ..definition import IndexRange, axis_of, require_shape
from ..dtypes import FLOATS
from ..scatter import Scatter


class ScatterElements(Scatter):
    name = "ScatterElements"
    rule = (
        "Each update addresses the element of data at its own coordinates, with the one along "
        "axis taken from indices."
    )

    def check(self, case: Case) -> None:
        check_element_indices(case)
        require_shape(case, "updates", case.inputs["indices"].shape, "that of indices")

    def index_range(self, case: Case) -> IndexRange:
        return IndexRange.signed(case.data.shape[axis_of(case)])

    def slots(self, case: Case) -> np.ndarray:
        return element_places(case)

    def reference_steps(self, case: Case) -> int:
        return case.size if case.attribute("reduction") == "mean" else case.inputs["updates"].size

    def for_reference(self, case: Case) -> Case | None:
        # Its max and min are Python's, which drop a NaN among the updates; ScatterND's keep it.
        compares = case.attribute("reduction") in ("max", "min") and case.dtype in FLOATS
        return None if compares and np.isnan(case.inputs["updates"]).any() else case


OPERATOR = ScatterElements()
