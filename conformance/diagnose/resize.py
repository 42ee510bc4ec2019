"""Change all the tensors of a graph at once."""

from collections.abc import Callable

import numpy as np

from ...reference import graphs
from ...reference.case import Case
from ...reference.protos import Tensors

Change = Callable[[str, np.ndarray], np.ndarray]


def changed(case: Case, change: Change, most: int) -> Case:
    """It raises as `graphs.checked` does."""

    def each(tensors: Tensors) -> dict[str, np.ndarray]:
        return {name: change(name, tensor) for name, tensor in tensors.items()}

    feed_sets, constants = list(map(each, case.feed_sets)), each(case.constants)
    return graphs.edited(case, feed_sets=feed_sets, constants=constants, most=most)


def shortening(old: int, new: int) -> Change:
    """Cut every axis of one length, and make the sizes and indices that meant it fit."""

    def change(_: str, tensor: np.ndarray) -> np.ndarray:
        cut = tensor[(*(slice(new if side == old else side) for side in tensor.shape), ...)].copy()
        if cut.dtype not in (np.int64, np.int32) or old > np.iinfo(cut.dtype).max:
            return cut
        wrapped = np.where((cut >= new) & (cut < old), cut % new, cut)
        return np.where(cut == old, new, wrapped)

    return change
