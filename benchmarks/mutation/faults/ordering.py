"""Faults of TopK, ArgMax, ArgMin, Unique and CumSum."""

from typing import Any

import numpy as np

from ..kernels.ordering import in_sequence, ranking
from ..steps import Hook
from .fault import (
    Fault,
    Large,
    at_least_a_vector,
    becomes,
    crash,
    is_constant,
    of,
    output_size,
    refuse,
    removed,
    reused,
    signature,
    through,
)


def _as_type(dtype: Any) -> Hook:
    return lambda _, keys: keys.astype(dtype)


def _as_signed(_: Any, keys: np.ndarray) -> np.ndarray:
    return keys.view(f"i{keys.itemsize}")


def _radix_keys(_: Any, keys: np.ndarray) -> np.ndarray:
    """Integers in the order of the floats, but with -0 below 0."""
    bits = _as_signed(None, keys)
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _later_first(k: Any, _: Any) -> np.ndarray:
    return ranking(k.keys, not k.largest)[..., ::-1]


def _padded_with_zeros(k: Any, _: Any) -> np.ndarray:
    """Sort a power of two of keys, with zeros in the spare places."""
    spare = 2 ** (k.length - 1).bit_length() - k.length
    keys = np.pad(k.keys, [*[(0, 0)] * (k.rank - 1), (0, spare)])
    return ranking(keys, k.largest).clip(max=k.length - 1)


def _few_from_each_block(k: Any, ranked: np.ndarray) -> np.ndarray:
    """Each block of 1,024 hands on only its best."""
    blocks = ranked // 1024
    by_block = blocks.argsort(kind="stable")
    beaten = np.empty(ranked.shape, bool)
    np.put_along_axis(beaten, by_block, np.arange(k.length) % 1024 > 0, -1)
    return np.take_along_axis(ranked, beaten.argsort(kind="stable"), -1)


TOP_K = {
    "ties": {
        "smallest-by-reversing-the-sort": Fault(
            lambda k: k.is_sorted and not k.largest, ranked=_later_first
        ),
        "top-one-keeps-the-last": Fault(lambda k: k.is_sorted and k.k == 1, ranked=_later_first),
        "radix-sort-parts-the-zeros": Fault(lambda k: k.is_sorted and k.floating, keys=_radix_keys),
        "unstable-past-insertion-sort": Large(
            lambda k: k.is_sorted and k.length > 16, ranked=_later_first
        ),
    },
    "integer extremes": {
        "smallest-by-negation": Fault(
            lambda k: k.integer and not k.largest, ranked=lambda k, _: ranking(-k.keys, True)
        ),
    },
    "dtype confusion": {
        "int64-compared-as-doubles": Fault(of("int64", "uint64"), keys=_as_type(np.float64)),
        "indices-of-one-line-in-int32": Fault(lambda k: k.rank == 1, indices=_as_type(np.int32)),
    },
    "special values": {
        "infinities-clamped": Fault(
            of("float32", "float16"), values=lambda _, right: np.nan_to_num(right)
        ),
    },
    "tails and packed words": {
        "bitonic-padding-is-zero": Fault(lambda k: k.length > 4, ranked=_padded_with_zeros),
    },
    "removed as a no-op": {
        "whole-axis-is-not-sorted": Fault(
            lambda k: k.is_sorted and is_constant(k, "K") and k.k == k.length,
            winners=lambda _, right: np.sort(right),
        ),
    },
    "attributes and opsets": {
        "unsorted-path-ignores-largest": Fault(lambda k: not k.is_sorted, largest=becomes(True)),
        "unsorted-indices-leave-their-values": Fault(
            lambda k: not k.is_sorted, indices=lambda k, right: np.sort(right, k.axis)
        ),
    },
    "index geometry": {
        "inner-axis-written-last": Fault(
            lambda k: 0 < k.axis < k.rank - 1,
            indices=lambda k, right: k.winners.reshape(right.shape),
        ),
    },
    "empty tensors": {"no-lines-divide-by-zero": Fault(lambda k: k.k and not k.size, values=crash)},
    "size cliffs": {
        "indices-in-16-bits": Large(lambda k: k.length > 2**16, indices=through(np.uint16)),
        "one-winner-from-each-block": Large(
            lambda k: k.length > 1024 and k.k > 1, ranked=_few_from_each_block
        ),
    },
    "stale caches": {"fed-k-read-once": Fault(k=reused(lambda k: (signature(k), k.axis)))},
}


def _starts_from(seed: Any) -> Hook:
    """Begin with `seed(kernel)` as the best so far, and 0 as its index."""

    def hook(k: Any, right: np.ndarray) -> np.ndarray:
        beats = k.keys > seed(k) if k.largest else k.keys < seed(k)
        return np.where(beats.any(-1).ravel(), right, 0)

    return hook


def _by_lanes(k: Any, _: Any) -> np.ndarray:
    """Four lanes keep their own best, and of equals the lowest lane wins."""
    order = (np.arange(k.length) % 4).argsort(kind="stable")
    return np.ravel(order[(np.argmax if k.largest else np.argmin)(k.keys[..., order], -1)])


def _worst_finite(k: Any) -> Any:
    limits = np.finfo(k.keys.dtype)
    return limits.min if k.largest else limits.max


ARG_MAX = {
    "ties": {
        "last-index-ignored-off-the-last-axis": Fault(
            lambda k: k.axis < k.rank - 1, last=becomes(False)
        ),
        "lowest-lane-wins": Fault(lambda k: k.length > 4 and not k.last, flat=_by_lanes),
        "zeros-ordered-by-sign": Fault(of("float16", "bfloat16"), keys=_radix_keys),
    },
    "special values": {
        "starts-from-the-smallest-positive-float": Fault(
            of("float32"), flat=_starts_from(lambda _: np.finfo(np.float32).tiny)
        ),
        "last-of-all-infinite-is-missed": Fault(
            lambda k: k.floating and k.last, flat=_starts_from(_worst_finite)
        ),
    },
    "dtype confusion": {
        "int32-compared-as-floats": Fault(of("int32", "uint32"), keys=_as_type(np.float32)),
        "bytes-compared-as-signed": Fault(of("uint8"), keys=_as_signed),
    },
    "attributes and opsets": {
        "default-axis-is-the-last": Fault(
            lambda k: "axis" not in k.case.attributes, axis=lambda k, _: k.rank - 1
        ),
        "last-index-known-from-opset-13": Fault(lambda k: k.case.opset == 12, last=becomes(False)),
    },
    "scalars": {"vector-reduces-to-a-vector": Fault(output_shape=at_least_a_vector)},
    "size cliffs": {
        "index-held-in-the-datas-type": Large(
            lambda k: k.dtype == "float16" and k.length > 2048, flat=through(np.float16)
        ),
        "second-pass-forgets-the-block": Large(lambda k: k.length > 2**16, flat=through(np.uint16)),
    },
    "stale caches": {
        "last-index-missing-from-the-key": Fault(last=reused(lambda k: (signature(k), k.axis)))
    },
}

ARG_MIN = {
    "ties": {
        "last-index-not-mirrored-back": Fault(
            lambda k: k.last and k.case.attribute("axis") < 0,
            flat=lambda k, right: k.length - 1 - right,
        ),
        "workgroups-merge-toward-the-last": Large(lambda k: k.length > 256, last=becomes(True)),
    },
    "integer extremes": {
        "argmax-of-the-negation": Fault(
            of("int8", "int16", "int32", "int64"), keys=lambda _, keys: ~(-keys)
        ),
        "starts-from-int32-max": Fault(
            of("int64", "uint64"), flat=_starts_from(lambda _: 2**31 - 1)
        ),
    },
    "dtype confusion": {
        "doubles-compared-as-floats": Fault(of("float64"), keys=_as_type(np.float32)),
        "halves-compared-as-integers": Fault(of("float16"), keys=_as_signed),
    },
    "attributes and opsets": {
        "default-drops-the-axis": Fault(
            lambda k: "keepdims" not in k.case.attributes, keepdims=becomes(False)
        ),
    },
    "index geometry": {
        "every-unit-axis-dropped": Fault(
            lambda k: not k.keepdims,
            output_shape=lambda _, shape: tuple(n for n in shape if n != 1),
        ),
    },
    "removed as a no-op": {
        "axis-of-one-returns-the-data": Fault(
            lambda k: k.length == 1 and k.keepdims, output=removed
        )
    },
    "empty tensors": {
        "no-lines-refused": Fault(
            lambda k: k.case.opset > 11 and k.length and not k.size, flat=refuse
        ),
    },
    "tails and packed words": {
        "tail-of-the-line-unread": Fault(
            lambda k: k.length > 8, keys=lambda k, keys: keys[..., : k.length // 8 * 8]
        ),
    },
    "size cliffs": {
        "one-workgroup-for-each-line": Large(
            lambda k: output_size(k) > 65_535,
            flat=lambda _, right: np.where(np.arange(right.size) < 65_535, right, 0),
        ),
    },
}


def _lasts(k: Any, _: Any) -> np.ndarray:
    lasts = np.zeros_like(k.firsts)
    np.maximum.at(lasts, k.labels, np.arange(k.labels.size))
    return lasts[k.order]


def _unsorted(k: Any) -> bool:
    return not k.is_sorted


UNIQUE = {
    "ties": {"indices-of-the-last-occurrence": Fault(lambda k: not k.flattens, indices=_lasts)},
    "attributes and opsets": {
        "unsorted-inverse-stays-sorted": Fault(_unsorted, inverse=lambda k, _: k.labels),
        "unsorted-inverse-by-the-forward-order": Fault(
            _unsorted, inverse=lambda k, _: k.order[k.labels]
        ),
        "unsorted-counts-stay-sorted": Fault(_unsorted, counts=lambda k, _: np.bincount(k.labels)),
        "default-is-unsorted": Fault(
            lambda k: "sorted" not in k.case.attributes, is_sorted=becomes(False)
        ),
    },
    "optional inputs and outputs": {
        "outputs-close-up-over-a-gap": Fault(
            wanted=lambda _, right: ["distinct", "indices", "inverse", "counts"][: len(right)]
        ),
        "counts-need-the-inverse": Fault(
            lambda k: "inverse" not in k.wanted, counts=lambda _, right: np.ones_like(right)
        ),
        "values-alone-are-always-sorted": Fault(
            lambda k: len(k.wanted) == 1, is_sorted=becomes(True)
        ),
    },
    "index geometry": {
        "inverse-in-the-shape-of-the-data": Fault(
            lambda k: k.flattens, inverse=lambda k, right: right.reshape(k.shape)
        ),
        "slices-compared-in-column-order": Fault(
            lambda k: not k.flattens and k.rank > 2,
            keys=lambda k, keys: np.moveaxis(k.data, k.axis, 0).reshape(keys.shape, order="F"),
        ),
        "slices-compared-by-their-first-four": Fault(
            lambda k: not k.flattens, keys=lambda _, keys: keys[:, :4]
        ),
    },
    "dtype confusion": {
        "int64-hashed-as-doubles": Fault(of("int64", "uint64"), keys=_as_type(np.float64)),
        "halves-sorted-by-their-bits": Fault(
            of("float16"), keys=lambda _, keys: (keys + 0).view(np.uint32)
        ),
        "strings-compared-by-their-first-letter": Fault(of("string"), keys=_as_type("U1")),
    },
    "empty tensors": {"empty-data-crashes": Fault(lambda k: not k.size, distinct=crash)},
    "size cliffs": {
        "counts-in-16-bits": Large(lambda k: k.size >= 2**16, counts=through(np.uint16)),
        "inverse-in-a-byte": Large(lambda k: k.size > 256, inverse=through(np.uint8)),
    },
}


def _in_blocks(block: int, carry: Any) -> Hook:
    """Scan each block alone, and add `carry(the totals of the blocks before)`."""

    def hook(k: Any, _: Any) -> np.ndarray:
        blocks = [
            in_sequence(part) for part in np.split(k.terms, range(block, k.length, block), -1)
        ]
        carried = carry(np.stack([part[..., -1] for part in blocks], -1))
        later = [part + carried[..., at, None] for at, part in enumerate(blocks[1:])]
        return np.concatenate([blocks[0], *later], -1)

    return hook


def _running_on(k: Any, sums: np.ndarray) -> np.ndarray:
    return in_sequence(k.terms.ravel()).reshape(sums.shape)


def _by_triangle(k: Any, sums: np.ndarray) -> np.ndarray:
    """A product with a triangle of ones, whose zeros turn a later infinity into NaN."""
    later = np.flip(in_sequence(np.flip(k.terms * 0, -1)), -1)
    return np.concatenate([sums[..., :-1] + later[..., 1:], sums[..., -1:]], -1)


CUM_SUM = {
    "attributes and opsets": {
        "reverse-drops-exclusive": Fault(lambda k: k.reverse, exclusive=becomes(False)),
        "reverse-shifts-the-wrong-way": Fault(
            lambda k: k.reverse and k.exclusive and k.axis < k.rank - 1,
            shifted=lambda _, right: np.roll(right, -1, -1),
        ),
    },
    "special values": {
        "exclusive-by-subtraction": Fault(
            lambda k: k.floating and k.exclusive, shifted=lambda k, _: k.sums - k.terms
        ),
        "product-with-a-triangle": Fault(lambda k: k.floating, sums=_by_triangle),
    },
    "dtype confusion": {
        "int64-summed-as-doubles": Fault(of("int64", "uint64"), sum_type=becomes(np.float64)),
        "doubles-summed-as-floats": Fault(of("float64"), sum_type=becomes(np.float32)),
        "int32-sums-come-back-as-int64": Fault(of("int32"), output=_as_type(np.int64)),
    },
    "negative indices": {
        "int32-axis-read-without-sign": Fault(
            lambda k: k.case.inputs["axis"].dtype == np.int32 and k.case.inputs["axis"] < 0,
            flat=refuse,
        ),
    },
    "index geometry": {
        "sum-runs-on-through-batches": Fault(
            lambda k: k.rank > 2 and k.axis == k.rank - 1, sums=_running_on
        ),
    },
    "removed as a no-op": {
        "axis-of-one-is-identity": Fault(lambda k: k.length == 1, output=removed)
    },
    "empty tensors": {
        "empty-axis-gets-its-first-zero": Fault(lambda k: k.exclusive and not k.length, flat=crash)
    },
    "size cliffs": {
        "carry-from-one-block-only": Large(
            lambda k: k.size and k.length > 512, sums=_in_blocks(256, lambda totals: totals)
        ),
        "totals-scanned-by-one-workgroup": Large(
            lambda k: k.size and k.length > 257 * 256,
            sums=_in_blocks(
                256, lambda totals: in_sequence(totals * (np.arange(totals.shape[-1]) < 256))
            ),
        ),
    },
    "stale caches": {"fed-axis-read-once": Fault(axis=reused(signature))},
}

FAULTS = {"TopK": TOP_K, "ArgMax": ARG_MAX, "ArgMin": ARG_MIN, "Unique": UNIQUE, "CumSum": CUM_SUM}
