"""Index arithmetic in float32, which is exact up to 2^24 and goes wrong in few places after."""

from math import prod
from typing import Any

import numpy as np

from .fault import Large, through

_rounded = through(np.float32)


def _is_huge(k: Any) -> bool:
    return max(k.size, k.case.size) > 2**24


def _past(step: str) -> Any:
    """Whether a step of the right kernel has a value that float32 may not hold."""
    return lambda k: _is_huge(k) and np.max(getattr(k, step), initial=0) > 2**24


def _quotients(count: int, divisor: int) -> np.ndarray:
    return (np.arange(count).astype(np.float32) / np.float32(divisor)).astype(np.int32)


def _places(k: Any) -> np.ndarray:
    return _rounded(k, np.arange(k.size, dtype=np.int32)).reshape(k.shape)


def _batch_offsets(k: Any, data: np.ndarray) -> np.ndarray:
    area = prod(k.shape[-2:])
    starts = _rounded(k, np.arange(0, k.size, area, dtype=np.int32))
    return data.take(starts[:, None] + np.arange(area, dtype=np.int32), mode="clip").reshape(
        k.shape
    )


def _rounded_parts(k: Any, places: list[np.ndarray]) -> list[np.ndarray]:
    return [_rounded(k, each) for each in places]


_OF_PLACES = {"places-in-float32": Large(_past("targets"), targets=_rounded)}
_OF_SLICES = {"slice-offsets-in-float32": Large(_past("offsets"), offsets=_rounded)}
_OF_PARTS = {"places-in-float32": Large(_is_huge, places=_rounded_parts)}

FAULTS = {
    "Trilu": {
        "place-in-float32": Large(
            _is_huge,
            rows=lambda k, _: _places(k) // k.shape[-1] % k.shape[-2],
            columns=lambda k, _: _places(k) % k.shape[-1],
        ),
        "row-by-float32-division": Large(
            _is_huge,
            rows=lambda k, _: _quotients(k.size, k.shape[-1]).reshape(k.shape) % k.shape[-2],
        ),
        "batch-offset-in-float32": Large(lambda k: _is_huge(k) and k.rank > 2, data=_batch_offsets),
        "edge-in-float32": Large(_is_huge, edge=_rounded),
    },
    "ScatterND": _OF_SLICES,
    "ScatterElements": _OF_PLACES,
    "GatherElements": _OF_PLACES,
    "Gather": _OF_SLICES,
    "GatherND": {
        **_OF_PLACES,
        "batch-by-float32-division": Large(
            lambda k: k.count > 2**24 and k.batch_dims,
            batches=lambda k, _: _quotients(k.count, prod(k.indices.shape[k.batch_dims : -1])),
        ),
    },
    "TensorScatter": {**_OF_PLACES, **_OF_SLICES},
    "Concat": _OF_PARTS,
    "Split": _OF_PARTS,
}
