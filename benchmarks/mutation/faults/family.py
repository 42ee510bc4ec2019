"""Faults of the other five operators."""

from math import prod
from typing import Any

import numpy as np

from ..kernels import strides_of
from .fault import (
    WORKGROUPS,
    Fault,
    Large,
    becomes,
    crash,
    flush,
    of,
    race,
    reused,
    signature,
    through,
    under,
    untouched,
    zero_from,
    zeros,
)


def _unwrapped(k: Any, _: Any) -> np.ndarray:
    return k.indices


def _int32(k: Any) -> bool:
    return k.case.inputs["indices"].dtype == np.int32


def _negative_axis(k: Any) -> bool:
    return k.case.attribute("axis") < 0


def _strides_of_indices(k: Any, _: Any) -> list[int]:
    return strides_of(k.indices.shape)


def _constant_run(k: Any) -> bool:
    steps = np.diff(k.indices.ravel())
    regular = steps.size > 1 and steps[0] > 1 and (steps == steps[0]).all()
    return "indices" in k.case.constants and regular


SCATTER_ELEMENTS = {
    "index geometry": {
        "strides-from-indices": Fault(strides=_strides_of_indices),
        "axis-loop-bounded-by-data": Fault(
            live=lambda k, live: live & (np.indices(k.indices.shape)[k.axis].ravel() < k.sizes)
        ),
        "every-negative-axis-is-last": Fault(_negative_axis, axis=lambda k, _: k.rank - 1),
    },
    "negative indices": {
        "wrap-by-length-of-indices": Fault(
            coordinates=lambda k, _: k.indices + (k.indices < 0) * k.indices.shape[k.axis]
        ),
        "int32-indices-not-wrapped": Fault(_int32, coordinates=_unwrapped),
    },
    "empty tensors": {"no-updates-no-copy": Fault(lambda k: not k.indices.size, flat=zeros)},
    "high rank": {"six-strides": Fault(strides=lambda _, s: [0] * len(s[:-6]) + s[-6:])},
    "dtype confusion": {
        "uint8-min-is-signed": Fault(under("min", "uint8"), accumulator=becomes(np.int8)),
        "mean-overflows-in-int8": Fault(under("mean", "int8"), accumulator=becomes(np.int8)),
    },
    "special values": {"float16-mul-flushes": Fault(under("mul", "float16"), updates=flush)},
    "races": {
        "threads-race": Large(lambda k: under("add")(k) and k.indices.size >= 2**18, live=race(4)),
    },
    "size cliffs": {
        "coordinates-in-16-bits": Large(coordinates=through(np.uint16)),
        "large-last-axis-max-is-store": Large(
            lambda k: (
                under("max", "float16")(k) and k.axis == k.rank - 1 and k.indices.size >= 4096
            ),
            reduction=becomes("none"),
        ),
    },
    "stale caches": {"last-axis-reused": Fault(axis=reused(signature))},
}

GATHER_ND = {
    "index geometry": {
        "every-batch-reads-the-first": Fault(batches=lambda _, right: right * 0),
        "second-batch-axis-ignored": Fault(
            lambda k: k.batch_dims > 1, batches=lambda k, right: right % max(k.shape[0], 1)
        ),
        "one-tuple-for-each-batch": Fault(batches=lambda k, _: np.arange(k.count)),
        "scalar-output-has-rank-1": Fault(output_shape=lambda _, right: right or (1,)),
    },
    "negative indices": {
        "wrap-ignores-batch-dims": Fault(
            coordinates=lambda k, _: k.indices + (k.indices < 0) * np.array(k.shape[: k.depth])
        ),
        "int32-indices-not-wrapped": Fault(_int32, coordinates=_unwrapped),
    },
    "empty tensors": {
        "empty-batch-crashes": Fault(lambda k: 0 in k.shape[: k.batch_dims], flat=crash)
    },
    "high rank": {"five-strides": Fault(strides=lambda _, s: s[:5] + [0] * len(s[5:]))},
    "dtype confusion": {"int64-through-double": Fault(of("int64"), data=through(np.float64))},
    "tails and packed words": {
        "float16-rows-start-on-words": Fault(
            lambda k: k.dtype == "float16" and k.width > 1, offsets=lambda _, right: right & ~1
        ),
    },
    "size cliffs": {
        "batches-in-16-bits": Large(batches=through(np.uint16)),
        "slice-counter-in-12-bits": Large(lanes=lambda _, right: right % 4096),
    },
    "stale caches": {"last-indices-reused": Fault(indices=reused(signature))},
}

GATHER_ELEMENTS = {
    "index geometry": {
        "strides-from-indices": Fault(strides=_strides_of_indices),
        "index-clamped-to-length-of-indices": Fault(
            coordinates=lambda k, right: np.minimum(right, k.indices.shape[k.axis] - 1)
        ),
        "default-axis-is-last": Fault(
            lambda k: not k.case.attributes, axis=lambda k, _: k.rank - 1
        ),
        "inner-axes-merged": Fault(
            lambda k: k.rank - k.axis > 2,
            strides=lambda k, s: s[: k.axis + 1] + strides_of(k.indices.shape[k.axis + 1 :]),
        ),
    },
    "negative indices": {
        "last-axis-path-has-no-wrap": Fault(
            lambda k: k.axis == k.rank - 1 > 0 and _int32(k), coordinates=_unwrapped
        ),
    },
    "empty tensors": {
        "no-indices-crashes": Fault(lambda k: k.indices.size == 0 < k.size, flat=crash)
    },
    "special values": {"gather-by-summing": Fault(of("float32"), data=lambda k, d: d + k.zero)},
    "tails and packed words": {
        "last-packed-bools-dropped": Fault(of("bool"), flat=zero_from(lambda _, n: n // 4 * 4)),
    },
    "size cliffs": {
        "indices-in-16-bits": Large(coordinates=through(np.int16)),
        "dispatch-not-folded": Large(flat=zero_from(lambda *_: WORKGROUPS * 64)),
    },
    "stale caches": {"last-axis-reused": Fault(axis=reused(signature))},
}

GATHER = {
    "index geometry": {
        "scalar-index-keeps-the-axis": Fault(
            lambda k: k.indices.ndim == 0,
            output_shape=lambda k, right: (*right[: k.axis], 1, *right[k.axis :]),
        ),
        "outer-is-the-first-axis": Fault(outer=lambda k, right: right % max(k.shape[0], 1)),
        "indices-read-transposed": Fault(lambda k: k.axis > 0, coordinates=lambda _, c: c.T),
    },
    "negative indices": {
        "wrap-by-first-size": Fault(
            coordinates=lambda k, _: k.indices + (k.indices < 0) * k.shape[0]
        ),
    },
    "graph rewrites": {
        "last-element-slice-is-empty": Fault(
            lambda k: "indices" in k.case.constants and k.indices.size == 1 and k.indices == -1,
            flat=zeros,
        ),
        "slice-rewrite-drops-step": Fault(
            _constant_run, coordinates=lambda _, c: c.flat[0] + np.arange(c.size)
        ),
    },
    "empty tensors": {
        "empty-rows-crash": Fault(lambda k: k.width == 0 < k.indices.size, flat=crash)
    },
    "special values": {"embedding-flushes": Fault(of("float16"), flat=flush)},
    "tails and packed words": {
        "wide-rows-drop-the-tail": Large(
            lambda k: k.width > 128, lanes=lambda k, n: np.minimum(n, k.width // 16 * 16 - 1)
        ),
    },
    "size cliffs": {
        "vocabulary-in-16-bits": Large(lambda k: k.width > 1, coordinates=through(np.uint16)),
        "offsets-in-float32": Large(lambda k: k.size > 2**24, targets=through(np.float32)),
        "outer-on-one-dispatch-axis": Large(outer=lambda _, n: np.minimum(n, WORKGROUPS - 1)),
    },
    "invalid input": {
        "index-equal-to-size-crashes": Fault(
            lambda k: (k.indices == k.sizes).any(), in_range=crash
        ),
    },
    "stale caches": {"last-table-reused": Fault(data=reused(signature))},
}

TENSOR_SCATTER = {
    "index geometry": {
        "first-write-index-for-all": Fault(samples=lambda _, right: right * 0),
        "heads-taken-for-samples": Fault(
            samples=lambda k, s: np.arange(s.size) % max(k.shape[0], 1)
        ),
        "sample-wrapped-with-position": Fault(
            lambda k: k.circular, samples=lambda k, right: right % max(k.sizes, 1)
        ),
        "run-does-not-wrap": Fault(lambda k: k.circular, coordinates=lambda k, _: k.unwrapped),
        "wraps-only-once": Fault(
            lambda k: k.circular,
            starts=_unwrapped,
            coordinates=lambda k, _: k.unwrapped - (k.unwrapped >= k.sizes) * k.sizes,
        ),
        "absent-indices-append": Fault(
            lambda k: "write_indices" not in k.case.inputs,
            starts=lambda k, right: right + k.sizes - k.length,
        ),
    },
    "integer extremes": {"write-index-cut-to-32-bits": Fault(indices=through(np.int32))},
    "graph rewrites": {
        "full-update-replaces-cache": Fault(
            lambda k: k.length == k.sizes, starts=lambda _, right: right * 0
        ),
    },
    "empty tensors": {"no-update-no-copy": Fault(lambda k: k.length == 0, flat=zeros)},
    "tails and packed words": {
        "float16-decode-step-drops-odd-rows": Fault(
            lambda k: k.dtype == "float16" and k.length == 1 and k.width % 2, flat=untouched
        ),
    },
    "size cliffs": {
        "positions-in-16-bits": Large(coordinates=through(np.uint16)),
        "sequences-on-one-dispatch-axis": Large(
            live=lambda k, live: (
                live & (np.arange(live.size) < WORKGROUPS * k.length * prod(k.shape[k.axis + 1 :]))
            )
        ),
    },
    "stale caches": {
        "last-write-indices-reused": Fault(starts=reused(lambda k: (signature(k), k.axis))),
    },
}
