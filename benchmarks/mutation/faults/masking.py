"""Faults of Where, OneHot, Compress and NonZero."""

from typing import Any

import numpy as np

from ..steps import Hook
from .fault import (
    Fault,
    Large,
    becomes,
    crash,
    dispatch_capped,
    is_constant,
    of,
    output_size,
    plus_zero,
    real_part,
    refuse,
    removed,
    reused,
    signature,
    through,
)


def _cycled(name: str) -> Hook:
    """Broadcast an input by its flat place modulo its size."""
    return lambda k, right: np.resize(k.case.inputs[name], right.size)


def _blended(k: Any, _: Any) -> np.ndarray:
    weight = k.condition.astype(k.x.dtype)
    return weight * k.x + (1 - weight) * k.y


def _stretches(k: Any, name: str) -> bool:
    return k.case.inputs[name].size != output_size(k)


def _is_uniform(mask: np.ndarray) -> bool:
    return mask.size > 0 and (mask.all() or not mask.any())


WHERE = {
    "index geometry": {
        "condition-broadcast-by-modulo": Fault(condition=_cycled("condition")),
        "three-way-broadcast-cycles-y": Fault(
            lambda k: all(_stretches(k, name) for name in k.case.inputs), y=_cycled("Y")
        ),
    },
    "special values": {
        "blended-by-arithmetic": Fault(of("float16"), flat=_blended),
        "two-selections-merged-by-nonzero": Fault(of("float32", "float64"), x=plus_zero),
    },
    "dtype confusion": {
        "scalar-y-passed-as-a-float": Fault(
            lambda k: k.dtype == "int64" and k.case.inputs["Y"].size == 1, y=through(np.float32)
        ),
    },
    "graph rewrites": {
        "uniform-condition-picks-an-input-unbroadcast": Fault(
            lambda k: is_constant(k, "condition") and _is_uniform(k.case.inputs["condition"]),
            output=lambda k, _: k.case.inputs["X" if k.case.inputs["condition"].all() else "Y"],
        ),
    },
    "scalars": {
        "three-scalars-make-a-vector": Fault(
            lambda k: not k.output_shape, output=lambda _, right: right.ravel()
        )
    },
    "empty tensors": {
        "one-against-zero-refused": Fault(lambda k: k.size and not output_size(k), flat=refuse),
    },
    "tails and packed words": {
        "last-word-of-the-condition-unread": Fault(
            lambda k: output_size(k) > 4 and not _stretches(k, "condition"),
            condition=lambda _, right: right & (np.arange(right.size) < right.size // 4 * 4),
        ),
    },
    "high rank": {"six-axes-overflow": Fault(lambda k: len(k.output_shape) > 5, flat=crash)},
    "size cliffs": {"dispatch-capped": dispatch_capped(64)},
    "stale caches": {"last-condition-reused": Fault(condition=reused(signature))},
}


def _scaled(k: Any, _: Any) -> np.ndarray:
    off, on = k.data[:1], k.data[1:]
    return k.hot.astype(k.data.dtype) * (on - off) + off


def _has_float_indices(k: Any) -> bool:
    return k.given.dtype.kind == "f"


ONE_HOT = {
    "negative indices": {
        "negative-indices-are-all-off": Fault(_has_float_indices, classes=lambda k, _: k.indices),
        "far-negative-indices-wrap-again": Fault(
            classes=lambda k, right: np.where(right < 0, right % max(k.depth, 1), right)
        ),
        "negative-axis-counts-in-the-indices": Fault(
            lambda k: k.case.attribute("axis") < -1, axis=lambda _, axis: max(axis - 1, 0)
        ),
    },
    "index geometry": {
        "index-at-the-depth-is-clamped": Fault(
            classes=lambda k, right: np.where(right == k.depth, right - 1, right)
        ),
        "inner-axis-written-last": Fault(
            lambda k: 0 < k.axis < k.given.ndim,
            hot=lambda k, _: (k.classes[:, None] == np.arange(k.depth)).ravel(),
        ),
    },
    "rounding": {
        "float-indices-floored": Fault(_has_float_indices, given=lambda _, right: np.floor(right)),
        "float-depth-rounded": Fault(depth=lambda k, _: round(k.case.inputs["depth"].item())),
    },
    "integer extremes": {"indices-cut-to-32-bits": Fault(indices=through(np.int32))},
    "special values": {"mask-scaled-and-shifted": Fault(of("float32"), flat=_scaled)},
    "graph rewrites": {
        "constant-off-value-taken-for-zero": Fault(
            lambda k: is_constant(k, "values", "depth"),
            flat=lambda k, right: np.where(k.hot, right, k.zero),
        ),
    },
    "scalars": {
        "scalar-index-gets-a-batch": Fault(
            lambda k: not k.given.ndim, output_shape=lambda _, shape: (1, *shape)
        ),
    },
    "size cliffs": {
        "depth-added-in-the-indices-type": Large(
            lambda k: k.given.dtype == np.int8 and k.depth > 128, classes=through(np.int8)
        ),
        "classes-compared-in-float16": Large(lambda k: k.depth > 2048, classes=through(np.float16)),
    },
    "stale caches": {"fed-depth-read-once": Fault(depth=reused(signature))},
}


def _is_short(k: Any) -> bool:
    return k.condition.size < k.source.shape[k.axis]


def _block_offsets_lost(block: int) -> Hook:
    """Compact each block of the mask on its own, after only the block before it."""

    def hook(_: Any, places: np.ndarray) -> np.ndarray:
        counts = np.bincount(places // block, minlength=1)
        starts, previous = counts.cumsum() - counts, np.append(0, counts[:-1])
        compacted = np.zeros_like(places)
        compacted[np.arange(places.size) + (previous - starts)[places // block]] = places
        return compacted

    return hook


COMPRESS = {
    "index geometry": {
        "rest-of-a-short-condition-is-kept": Fault(
            _is_short,
            chosen=lambda k, right: np.append(
                right, np.arange(k.condition.size, k.source.shape[k.axis])
            ),
        ),
        "outer-stride-from-the-condition": Fault(
            lambda k: k.axis > 0 and _is_short(k),
            flat=lambda k, _: (
                np.resize(k.data, (*k.shape[: k.axis], k.condition.size, *k.shape[k.axis + 1 :]))
                .take(k.chosen, k.axis)
                .ravel()
            ),
        ),
    },
    "attributes and opsets": {
        "absent-axis-is-zero": Fault(flattens=becomes(False)),
    },
    "negative indices": {
        "minus-one-means-no-axis": Fault(
            lambda k: k.case.attribute("axis") == -1, flattens=becomes(True)
        ),
    },
    "removed as a no-op": {
        "all-true-constant-is-identity": Fault(
            lambda k: is_constant(k, "condition") and not k.flattens and k.condition.all(),
            output=removed,
        ),
    },
    "empty tensors": {
        "nothing-chosen-loses-the-rank": Fault(
            lambda k: not k.chosen.size, output_shape=becomes((0,))
        ),
        "empty-condition-crashes": Fault(lambda k: not k.condition.size, flat=crash),
    },
    "size cliffs": {
        "scan-carries-one-block": Large(
            lambda k: k.condition.size > 512, chosen=_block_offsets_lost(256)
        ),
        "count-in-16-bits": Large(
            lambda k: k.condition.size >= 2**16, chosen=lambda _, right: right[: right.size % 2**16]
        ),
    },
    "stale caches": {
        "output-size-from-the-last-run": Fault(
            chosen=lambda k, right: np.resize(right, reused(signature)(k, right.size))
        ),
    },
}

NON_ZERO = {
    "special values": {
        "bits-compared-with-zero": Fault(
            of("float16", "bfloat16"), mask=lambda k, _: k.data.ravel().view(np.uint16) != 0
        ),
        "nan-is-not-above-zero": Fault(
            lambda k: k.floating, mask=lambda k, _: abs(k.data.ravel()) > 0
        ),
        "doubles-tested-as-floats": Fault(of("float64"), data=through(np.float32)),
    },
    "dtype confusion": {
        "only-the-low-word-tested": Fault(of("int64", "uint64"), data=through(np.uint32)),
        "imaginary-part-untested": Fault(of("complex64", "complex128"), data=real_part),
        "signed-bytes-tested-as-positive": Fault(of("int8"), mask=lambda k, _: k.data.ravel() > 0),
    },
    "index geometry": {
        "coordinates-left-interleaved": Fault(
            lambda k: k.rank > 2, output=lambda _, right: right.T.reshape(right.shape)
        ),
    },
    "scalars": {
        "scalar-is-a-vector": Fault(
            lambda k: not k.rank, output=lambda k, _: np.zeros((1, k.places.size), np.int64)
        ),
    },
    "empty tensors": {
        "all-zeros-give-one-column": Fault(
            lambda k: k.size and not k.places.size, places=becomes(np.zeros(1, np.int64))
        ),
    },
    "size cliffs": {
        "scan-carries-one-block": Large(lambda k: k.size > 2048, places=_block_offsets_lost(1024)),
        "threads-append-out-of-order": Large(
            lambda k: k.size > 2**18, places=lambda _, right: np.roll(right, right.size // 2)
        ),
    },
    "stale caches": {"last-places-reused": Fault(places=reused(signature))},
}

FAULTS = {"Where": WHERE, "OneHot": ONE_HOT, "Compress": COMPRESS, "NonZero": NON_ZERO}
