"""Faults of Concat and Split."""

from typing import Any

import numpy as np

from .fault import Fault, Large, crash, reused, signature, through


def _constants_last(k: Any, parts: list[np.ndarray]) -> list[np.ndarray]:
    stored = [name in k.case.constants for name in k.case.inputs]
    return [parts[at] for at in np.argsort(stored, kind="stable")]


def _evenly(k: Any, _: Any) -> list[int]:
    return [part.size for part in np.array_split(np.arange(k.shape[k.axis]), len(k.case.outputs))]


_SHARED = {
    "index geometry": {
        "starts-from-first-size": Fault(starts=lambda k, right: np.arange(right.size) * k.sizes[0]),
        "starts-restart-after-32-parts": Fault(
            starts=lambda _, right: right - right[np.arange(right.size) // 32 * 32]
        ),
    },
    "empty tensors": {
        "empty-part-takes-a-place": Fault(
            starts=lambda k, _: np.cumsum([0, *np.maximum(k.sizes[:-1], 1)])
        ),
    },
    "size cliffs": {"starts-in-16-bits": Large(starts=through(np.uint16))},
}

CONCAT = {
    **_SHARED,
    "graph rewrites": {"constants-folded-to-the-end": Fault(parts=_constants_last)},
    "high rank": {"seven-axes-overflow": Fault(lambda k: k.rank > 6, flat=crash)},
    "stale caches": {"last-inputs-reused": Fault(parts=reused(signature))},
}

SPLIT = {
    **_SHARED,
    "graph rewrites": {
        "attribute-ignored": Fault(lambda k: "split" in k.case.attributes, sizes=_evenly),
    },
    "rounding": {
        "remainder-spread-over-parts": Fault(
            lambda k: "num_outputs" in k.case.attributes, sizes=_evenly
        ),
    },
    "stale caches": {
        "last-sizes-reused": Fault(
            lambda k: "split" in k.case.inputs, sizes=reused(lambda k: (signature(k), k.axis))
        ),
    },
}
