"""Trilu's faults."""

from math import prod
from typing import Any

import numpy as np

from ..steps import Hook
from .fault import (
    WORKGROUPS,
    Fault,
    Large,
    becomes,
    cached,
    crash,
    flush,
    of,
    reused,
    signature,
    through,
    untouched,
    wrapped,
    zero_from,
    zeros,
)


def _constant_k(k: Any) -> bool:
    return "k" in k.case.constants


def _batches(k: Any) -> np.ndarray:
    return np.arange(prod(k.shape[:-2])).reshape(*k.shape[:-2], 1, 1)


def _multiplied(k: Any, _: Any) -> np.ndarray:
    return (k.data * k.kept.astype(k.data.dtype)).ravel()


def _by_tile(size: int) -> Hook:
    """Decide a whole tile by its first element, where its last agrees."""

    def hook(k: Any, kept: np.ndarray) -> np.ndarray:
        top, left = k.rows // size * size, k.columns // size * size
        first = kept[top, left]
        last = kept.take(top.ravel() + size - 1, 0, mode="clip").take(
            left + size - 1, 1, mode="clip"
        )
        return np.where((first == last) & (top != left), first, kept)

    return hook


def _rows_by_reciprocal(k: Any, _: Any) -> np.ndarray:
    height, width = k.shape[-2:]
    places = np.arange(height * width, dtype=np.float32) + np.float32(0.5)
    return (places * (np.float32(1) / np.float32(width))).astype(np.int64).reshape(height, width)


FAULTS = {
    "k and upper": {
        "diagonal-left-out": Fault(edge=lambda k, edge: edge + (1 if k.upper else -1)),
        "k-negated-for-lower": Fault(k=lambda k, right: right if k.upper else -right),
        "k-without-sign": Fault(k=lambda _, right: abs(right)),
        "fed-k-is-ignored": Fault(lambda k: not _constant_k(k), k=becomes(0)),
        "default-is-lower": Fault(lambda k: not k.case.attributes, upper=becomes(False)),
        "upper-tested-against-one": Fault(upper=lambda k, _: k.case.attribute("upper") == 1),
        "blank-k-is-read": Fault(lambda k: k.case.blank, k=crash),
        "k-clamped-to-shorter-side": Fault(
            k=lambda k, right: min(max(right, -min(k.shape[-2:])), min(k.shape[-2:]))
        ),
        "k-clamped-inside-the-corner": Fault(k=lambda k, right: min(right, k.shape[-1] - 1)),
        "tall-lower-corner-zeroed": Fault(
            lambda k: not k.upper and k.shape[-2] > k.shape[-1] and k.k == 1 - k.shape[-2],
            flat=zeros,
        ),
        "diagonal-from-bottom-right": Fault(k=lambda k, right: right + k.shape[-1] - k.shape[-2]),
        "negative-edge-counts-from-end": Fault(
            edge=lambda k, edge: np.where(edge < -1, edge + k.shape[-1], edge)
        ),
        "single-row-is-copied": Fault(lambda k: k.shape[-2] == 1, flat=untouched),
    },
    "index geometry": {
        "rows-run-on-through-batches": Fault(rows=lambda k, rows: rows + _batches(k) * k.shape[-2]),
        "only-last-batch-axis-masked": Fault(
            lambda k: k.rank > 3, kept=lambda k, kept: kept | (_batches(k) >= k.shape[-3])
        ),
        "masked-in-place": Fault(
            lambda k: k.data.flags.writeable and k.rank == 2,
            output=lambda k, right: np.copyto(k.data, right) or right,
        ),
    },
    "high rank": {
        "batch-over-five-axes": Fault(
            lambda k: k.rank > 7, flat=zero_from(lambda k, n: n // max(k.shape[0], 1))
        ),
    },
    "empty tensors": {
        "no-columns-divides-by-zero": Fault(lambda k: k.shape[-1] == 0 < k.shape[-2], flat=crash),
        "empty-batch-becomes-a-matrix": Fault(
            lambda k: 0 in k.shape[:-2], output=lambda k, _: np.full(k.shape[-2:], k.zero)
        ),
    },
    "integer extremes": {
        "k-cut-to-32-bits": Fault(k=lambda _, right: wrapped(right, 32)),
        "k-cut-to-16-bits-after-clamp": Fault(
            lambda k: abs(k.k) < 2**31, k=lambda _, n: wrapped(n, 16)
        ),
        "row-plus-k-overflows-int32": Fault(
            lambda k: abs(k.k) < 2**31, edge=lambda _, edge: wrapped(edge, 32)
        ),
        "row-plus-k-overflows-int64": Fault(edge=lambda k, _: k.rows + np.int64(k.k)),
        "negating-lowest-k-overflows": Fault(lambda k: k.k == -(2**63), k=becomes(2**63 - 1)),
        "k-fits-if-high-word-is-zero": Fault(
            lambda k: k.k >> 32 == 0, k=lambda _, right: wrapped(right, 32)
        ),
    },
    "special values": {
        "mask-by-multiplying": Fault(lambda k: k.floating, flat=_multiplied),
        "float16-lower-by-subtracting": Fault(
            lambda k: k.dtype == "float16" and not k.upper,
            flat=lambda k, _: (k.data - np.where(k.kept, k.zero, k.data)).ravel(),
        ),
        "kept-values-added-to-zero": Fault(of("float32"), data=lambda k, data: data + k.zero),
        "subnormals-flushed": Fault(of("float32"), data=flush),
        "infinities-clamped": Fault(of("float16"), data=lambda _, data: data.clip(-65504, 65504)),
        "large-mask-by-multiplying": Large(
            lambda k: k.dtype == "float32" and k.size >= 2**14, flat=_multiplied
        ),
    },
    "dtype confusion": {
        "int32-through-float32": Fault(of("int32"), data=through(np.float32)),
        "uint64-through-double": Fault(of("uint64"), data=through(np.float64)),
        "float64-through-float32": Fault(of("float64"), data=through(np.float32)),
        "imaginary-part-not-zeroed": Fault(
            of("complex64"),
            flat=lambda k, _: np.where(k.kept, k.data, k.data - k.data.real).ravel(),
        ),
        "bool-returned-as-uint8": Fault(of("bool"), output=lambda _, out: out.view(np.uint8)),
    },
    "graph rewrites": {
        "folding-drops-upper": Fault(lambda k: not k.case.feeds(), upper=becomes(True)),
        "constant-zero-k-drops-upper": Fault(
            lambda k: _constant_k(k) and k.k == 0, upper=becomes(True)
        ),
        "removed-one-diagonal-early": Fault(
            lambda k: _constant_k(k) and not k.upper and k.k == k.shape[-1] - 2, flat=untouched
        ),
        "causal-mask-of-ones-assumed": Fault(
            lambda k: "input" in k.case.constants and k.size > 1 and (k.data == 1).all(),
            k=becomes(0),
        ),
    },
    "tails and packed words": {
        "vec4-decided-by-first-lane": Fault(
            lambda k: k.shape[-1] % 4 == 0, columns=lambda _, n: n // 4 * 4
        ),
        "vec4-straddles-rows": Fault(
            lambda k: k.shape[-1] > 4 and prod(k.shape[-2:]) % 4 == 0,
            rows=lambda k, rows: (rows * k.shape[-1] + k.columns) // 4 * 4 // k.shape[-1],
        ),
        "float16-pair-decided-once": Fault(
            lambda k: k.dtype == "float16" and k.shape[-1] % 8 == 0, columns=lambda _, n: n & ~1
        ),
        "last-packed-bytes-dropped": Fault(of("int8"), flat=zero_from(lambda _, n: n // 4 * 4)),
        "tile-judged-by-two-corners": Large(lambda k: min(k.shape[-2:]) >= 32, kept=_by_tile(32)),
        "row-mask-in-64-bits": Large(
            lambda k: k.shape[-1] == 64, edge=lambda _, edge: np.where(edge >= 64, edge % 64, edge)
        ),
    },
    "size cliffs": {
        "rows-in-8-bits": Large(of("uint8"), rows=through(np.uint8)),
        "rows-in-16-bits": Large(rows=through(np.uint16)),
        "columns-in-16-bits": Large(columns=through(np.uint16)),
        "k-clamped-to-16-bits": Large(k=lambda _, right: min(max(right, -(2**15)), 2**15 - 1)),
        "coordinates-in-float16": Large(of("float16"), columns=through(np.float16)),
        "coordinates-in-bfloat16": Large(of("bfloat16"), rows=through("bfloat16")),
        "row-by-float-reciprocal": Large(lambda k: k.size > 2**22, rows=_rows_by_reciprocal),
        "batches-on-one-dispatch-axis": Large(
            flat=zero_from(lambda k, _: WORKGROUPS * prod(k.shape[-2:]))
        ),
        "dispatch-not-folded": Large(
            lambda k: k.size > WORKGROUPS * 256, flat=zero_from(lambda *_: WORKGROUPS * 256)
        ),
        "threads-restart-row-count": Large(
            lambda k: k.size >= 2**16 and k.rank == 2, rows=lambda _, n: n % -(-n.size // 4)
        ),
        "large-square-path-drops-k": Large(
            lambda k: k.shape[-1] == k.shape[-2] >= 128, k=becomes(0)
        ),
        "large-int16-lower-is-upper": Large(
            lambda k: k.dtype == "int16" and k.size >= 4096, upper=becomes(True)
        ),
    },
    "stale caches": {
        "upper-not-in-key": Fault(upper=cached(signature)),
        "last-k-reused": Fault(k=reused(lambda k: (signature(k), k.upper))),
        "last-constant-k-reused": Fault(_constant_k, k=reused(lambda k: (signature(k), k.upper))),
        "last-upper-reused": Fault(upper=reused(lambda k: (signature(k), k.k))),
        "last-mask-keyed-by-area": Fault(
            kept=lambda k, kept: reused(lambda k: (k.dtype, kept.size, k.k, k.upper))(
                k, kept
            ).reshape(kept.shape)
        ),
    },
}
