"""NonZero: list the coordinates of the elements that are not zero."""

from collections.abc import Mapping

import numpy as np

from ..case import Case
from ..definition import Operator
from ..schema import Attribute


class NonZero(Operator):
    name = "NonZero"
    versions = (11, 13)
    rule = (
        "The output has a row for each axis, and in row-major order a column for each element that "
        "is not zero. -0 is zero, and NaN and subnormals are not."
    )

    def meaningful(self, dtype: str, attributes: Mapping[str, Attribute]) -> bool:
        return dtype != "string"

    def compute(self, case: Case) -> np.ndarray:
        return np.argwhere(case.data != 0).T.astype(np.int64, order="C")


OPERATOR = NonZero()
