"""The two ways in which indices address `data`, each shared by a gather and a scatter."""

import numpy as np

from .case import Case
from .definition import Shape, axis_of, require, tensor_of_rank


def tuple_slots(indices: np.ndarray, sizes: Shape) -> np.ndarray:
    """Number the slice that each k-tuple addresses, in row-major order over `sizes`."""
    slots = np.zeros(indices.shape[:-1], np.int64)
    for position, size in enumerate(sizes):
        coordinate = indices[..., position]
        slots *= size
        slots += coordinate
        np.add(slots, size, out=slots, where=coordinate < 0)
    return slots


def check_element_indices(case: Case) -> None:
    data, indices = tensor_of_rank(case, "data", 1), case.inputs["indices"]
    axis = axis_of(case)
    require(
        indices.ndim == data.ndim, f"indices must have data's rank {data.ndim}, not {indices.ndim}"
    )
    for other, (count, size) in enumerate(zip(indices.shape, data.shape, strict=True)):
        require(
            other == axis or count <= size,
            f"indices is longer than data along axis {other} ({count} > {size})",
        )


def element_places(case: Case) -> np.ndarray:
    """The flat place in `data` of each entry of `indices`, which replaces one coordinate."""
    indices, axis = case.inputs["indices"], axis_of(case)
    places = np.zeros(indices.shape, np.int64)
    for other, size in enumerate(case.data.shape):
        places *= size
        if other == axis:
            places += indices
            np.add(places, size, out=places, where=indices < 0)
        else:
            places += np.arange(indices.shape[other]).reshape(-1, *[1] * (indices.ndim - other - 1))
    return places
