"""OneHot: mark the place that each index names along a new axis."""

import numpy as np

from ..case import Case
from ..definition import Mover, Shape, distinct_axes, require, require_shape


class OneHot(Mover):
    name = "OneHot"
    versions = (11, 28)
    rule = (
        "Along the new axis, the place that an index names holds values[1] and every other "
        "values[0]. A negative index has depth added; one that is still outside names no place."
    )

    def output_shape(self, case: Case) -> Shape:
        require_shape(case, "values", (2,), "off and on")
        depth = case.inputs["depth"]
        require(depth.shape in ((), (1,)), f"depth must be one number, not {list(depth.shape)}")
        for name in ("indices", "depth"):
            given = case.inputs[name]
            fits = given.dtype.kind != "f" or (np.abs(given.astype(np.float64)) < 2**63).all()
            require(bool(fits), f"{name} holds a float that int64 cannot")
        shape, axis = case.data.shape, self._axis(case)
        return (*shape[:axis], depth_of(case), *shape[axis:])

    def rank(self, case: Case) -> int:
        return case.data.ndim + 1

    def forbidden(self, case: Case) -> str | None:
        return None if depth_of(case) else "ONNX does not say that there can be no classes."

    def compute(self, case: Case) -> np.ndarray:
        depth, axis, indices = depth_of(case), self._axis(case), _in_int64(case)
        places = np.expand_dims(np.where(indices < 0, indices + depth, indices), axis)
        classes = np.arange(depth).reshape(-1, *[1] * (indices.ndim - axis))
        return case.inputs["values"][(places == classes).view(np.uint8)]

    def for_reference(self, case: Case) -> Case | None:
        # It casts neither input, so that an index with a fraction names no place.
        return case.with_inputs(indices=_in_int64(case), depth=np.array(depth_of(case), np.int64))

    def _axis(self, case: Case) -> int:
        return distinct_axes([case.attribute("axis")], self.rank(case))[0]


def depth_of(case: Case) -> int:
    return int(case.inputs["depth"].item())


def _in_int64(case: Case) -> np.ndarray:
    """A uint64 that int64 cannot hold stays out of range."""
    indices = np.minimum(case.data, 2**63 - 1) if case.data.dtype == np.uint64 else case.data
    return np.asarray(indices).astype(np.int64)


OPERATOR = OneHot()
