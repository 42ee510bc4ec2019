"""ScatterND: faults in where updates go."""

from math import prod
from typing import Any

import numpy as np

from ..kernels import strides_of
from .fault import (
    Fault,
    Large,
    becomes,
    cached,
    crash,
    duplicates,
    reduces,
    reused,
    signature,
    through,
    untouched,
    zeros,
)


def _by_rows(k: Any, updates: np.ndarray) -> np.ndarray:
    return updates.reshape(k.count, k.width)


def _spelt_first(k: Any, live: np.ndarray) -> np.ndarray:
    """Group tuples by their raw value: of one slot's spellings, only the first is reduced."""
    signs = (k.indices.reshape(k.count, k.depth) < 0) @ (1 << np.arange(k.depth))
    first = np.zeros(k.sizes.prod(), np.int64)
    first[k.slots[::-1]] = signs[::-1]
    return live & (signs == first[k.slots]).repeat(k.width)


def _constant(k: Any) -> bool:
    return "indices" in k.case.constants and k.count > 1 and k.depth > 0


def _covers(k: Any) -> bool:
    return k.count == k.sizes.prod()


def _strided(k: Any) -> bool:
    steps = np.diff(k.slots)
    return k.count > 2 and steps[0] > 1 and (steps == steps[0]).all()


def _contiguous(k: Any, slots: np.ndarray) -> np.ndarray:
    return slots[0] + np.arange(k.count)


FAULTS = {
    "index geometry": {
        "depth-from-rank-of-indices": Fault(
            lambda k: k.indices.ndim <= k.rank,
            width=lambda k, _: prod(k.shape[k.indices.ndim :]),
            updates=lambda k, right: np.resize(right, k.targets.size),
        ),
        "strides-from-updates": Fault(
            lambda k: k.case.inputs["updates"].ndim == k.rank,
            strides=lambda k, _: strides_of(k.case.inputs["updates"].shape[: k.depth]),
        ),
        "column-major-strides": Fault(strides=lambda k, _: strides_of(k.sizes[::-1])[::-1]),
        "strides-do-not-accumulate": Fault(strides=lambda k, _: [*k.sizes[1:], 1][: k.depth]),
        "tuples-counted-on-two-axes": Fault(
            lambda k: k.indices.ndim > 3,
            live=lambda k, live: (
                live & (np.arange(live.size) < prod(k.indices.shape[:2]) * k.width)
            ),
        ),
        "lone-tuple-is-skipped": Fault(lambda k: k.indices.ndim == 1, flat=untouched),
        "inner-unit-axes-squeezed": Fault(
            lambda k: k.depth > 2 and 1 in k.sizes[1:-1],
            coordinates=lambda k, right: right[..., np.argsort(k.sizes == 1, kind="stable")],
        ),
        "square-updates-transposed": Fault(
            lambda k: k.count == k.width > 1, updates=lambda k, u: _by_rows(k, u).T.ravel()
        ),
        "slices-read-as-nhwc": Fault(
            lambda k: k.rank == 4 and k.depth == 1 and k.dtype == "float16",
            lanes=lambda k, lanes: lanes.reshape(k.shape[1:]).transpose(1, 2, 0).ravel(),
        ),
    },
    "negative indices": {
        "no-wrap": Fault(coordinates=lambda k, _: k.indices),
        "wrap-by-first-size": Fault(
            coordinates=lambda k, _: k.indices + (k.indices < 0) * k.sizes[:1]
        ),
        "wrap-only-three-coordinates": Fault(
            coordinates=lambda k, right: np.where(np.arange(k.depth) < 3, right, k.indices)
        ),
        "minus-size-is-clamped": Fault(
            coordinates=lambda k, right: right + ((k.indices == -k.sizes) & (k.sizes > 1))
        ),
        "wrap-decided-by-first-tuple": Fault(
            lambda k: (k.indices.ravel()[: k.depth] >= 0).all(), coordinates=lambda k, _: k.indices
        ),
        "wrap-written-into-input": Fault(
            lambda k: k.case.inputs["indices"].flags.writeable,
            coordinates=lambda k, right: np.add(right, 0, out=k.indices),
        ),
        "int32-indices-zero-extended": Fault(
            lambda k: k.case.inputs["indices"].dtype == np.int32,
            coordinates=lambda k, _: k.indices & 0xFFFFFFFF,
        ),
        "two-spellings-not-merged": Fault(reduces, live=_spelt_first),
        "no-wrap-in-int8-min-rows": Fault(
            lambda k: k.dtype == "int8" and k.reduction == "min" and k.width > 1,
            coordinates=lambda k, _: k.indices,
        ),
        "no-wrap-when-threaded": Large(
            lambda k: k.count >= 2**15, coordinates=lambda k, _: k.indices
        ),
        "no-wrap-in-wide-rows": Large(lambda k: k.width >= 512, coordinates=lambda k, _: k.indices),
    },
    "empty tensors": {
        "no-tuples-no-copy": Fault(lambda k: k.count == 0, flat=zeros),
        "inner-empty-axis-of-indices": Fault(lambda k: 0 in k.indices.shape[1:-1], flat=zeros),
        "empty-slice-divides-by-zero": Fault(lambda k: k.width == 0 < k.count, flat=crash),
        "empty-indexed-axis-crashes": Fault(lambda k: 0 in k.sizes, flat=crash),
        "depth-0-is-skipped": Fault(lambda k: k.depth == 0, flat=untouched),
        "depth-0-reduces-once": Fault(
            lambda k: k.depth == 0 and reduces(k),
            live=lambda k, live: live & (np.arange(live.size) < k.width),
        ),
        "empty-output-loses-shape": Fault(lambda k: k.size == 0, output_shape=becomes((0,))),
    },
    "high rank": {
        "four-strides": Fault(strides=lambda _, right: right[:4] + [0] * len(right[4:])),
        "seven-strides": Fault(strides=lambda _, right: right[:7] + [0] * len(right[7:])),
        "slice-over-six-axes": Fault(
            lambda k: k.rank > 6, live=lambda k, live: live & (k.targets % prod(k.shape[6:]) == 0)
        ),
        "indices-of-rank-5-overflow": Fault(lambda k: k.indices.ndim >= 5, flat=crash),
        "updates-of-rank-9-overflow": Fault(
            lambda k: k.case.inputs["updates"].ndim > 8, flat=crash
        ),
    },
    "graph rewrites": {
        "identity-indices-drop-reduction": Fault(
            lambda k: _constant(k) and _covers(k) and (k.slots == np.arange(k.count)).all(),
            reduction=becomes("none"),
        ),
        "permutation-taken-for-identity": Fault(
            lambda k: _constant(k) and _covers(k) and not duplicates(k),
            slots=lambda k, _: np.arange(k.count),
        ),
        "range-judged-by-its-ends": Fault(
            lambda k: _constant(k) and k.slots[-1] - k.slots[0] == k.count - 1, slots=_contiguous
        ),
        "slice-rewrite-drops-step": Fault(
            lambda k: _constant(k) and _strided(k), slots=_contiguous
        ),
        "slice-rewrite-drops-reversal": Fault(
            lambda k: _constant(k) and k.count > 2 and (np.diff(k.slots) == -1).all(),
            slots=lambda _, slots: slots[::-1],
        ),
        "folding-drops-reduction": Fault(lambda k: not k.case.feeds(), reduction=becomes("none")),
        "zero-data-add-becomes-store": Fault(
            lambda k: "data" in k.case.constants and k.reduction == "add" and not k.data.any(),
            reduction=becomes("none"),
        ),
        "zero-updates-removed": Fault(
            lambda k: "updates" in k.case.constants and (k.updates == k.zero).all(), flat=untouched
        ),
        "spelt-out-none-means-add": Fault(
            lambda k: k.case.attributes.get("reduction") == "none", reduction=becomes("add")
        ),
        "opset-18-default-is-add": Fault(
            lambda k: k.case.opset == 18 and not k.case.attributes, reduction=becomes("add")
        ),
        "opset-11-has-no-wrap": Fault(
            lambda k: k.case.opset < 13, coordinates=lambda k, _: k.indices
        ),
        "opset-29-swaps-max-and-min": Fault(
            lambda k: k.case.opset >= 29,
            reduction=lambda _, right: {"max": "min", "min": "max"}.get(right, right),
        ),
        "constant-indices-stored-as-int16": Large(_constant, coordinates=through(np.int16)),
    },
    "stale caches": {
        "reduction-not-in-key": Fault(reduction=cached(signature)),
        "strides-keyed-by-element-count": Fault(
            strides=cached(lambda k: (k.dtype, k.reduction, k.rank, k.depth, k.size))
        ),
        "last-reduction-reused": Fault(reduction=reused(signature)),
        "last-constant-indices-reused": Fault(_constant, slots=reused(signature)),
        "last-upload-of-data-reused": Fault(data=reused(signature)),
        "last-sizes-reused": Fault(
            strides=reused(lambda k: (k.dtype, k.reduction, k.rank, k.indices.shape))
        ),
        "last-shader-ignores-signedness": Fault(
            lambda k: k.integer and k.reduction in ("max", "min"),
            accumulator=reused(lambda k: (k.data.itemsize, k.reduction, k.shape, k.indices.shape)),
        ),
        "last-mean-counts-reused": Fault(lambda k: k.reduction == "mean", hits=reused(signature)),
        "pooled-buffer-not-refilled": Large(lambda k: k.size >= 2**14, data=reused(signature)),
    },
    "invalid input": {
        "index-equal-to-size-crashes": Fault(
            lambda k: (k.indices == k.sizes).any(), in_range=crash
        ),
        "index-below-range-crashes": Fault(lambda k: (k.indices < -k.sizes).any(), in_range=crash),
        "range-checked-in-32-bits": Fault(
            lambda k: not k.in_range and (np.abs(k.indices.astype(np.int32)) < k.sizes).all(),
            in_range=crash,
        ),
    },
}
