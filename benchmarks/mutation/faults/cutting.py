"""Faults of Slice, Pad, Tile and Expand."""

from math import prod
from typing import Any

import numpy as np

from ..steps import Hook
from .fault import (
    Fault,
    Large,
    at_least_a_vector,
    becomes,
    cached,
    dispatch_capped,
    each,
    fits_without_zeros,
    is_constant,
    keeps_shape,
    of,
    output_size,
    plus_zero,
    real_part,
    refuse,
    removed,
    reused,
    signature,
    tail_lost,
    through,
    wrapped,
    zeros,
)


def _backward(k: Any) -> bool:
    return min(k.steps, default=1) < 0


def _stops(change: Any) -> Hook:
    """Replace each stop by `change(the end as given, the step, the axis's size, the stop)`."""
    return lambda k, stops: list(map(change, k.ends, k.steps, k.sizes, stops))


def _counts(count: Any) -> Hook:
    """Count each axis by `count(span, step)`."""
    return lambda k, _: [max(n, 0) for n in map(count, k.spans, k.steps)]


def _contiguous(k: Any, places: np.ndarray) -> np.ndarray:
    return places[:1] + np.arange(places.size)


def _quads_read_in_a_row(_: Any, places: np.ndarray) -> np.ndarray:
    return (places[::4, None] + np.arange(4)).ravel()


def _outer_loops_stand_still(most: int) -> Hook:
    return lambda _, strides: [0] * len(strides[:-most]) + strides[-most:]


def _slices_only_the_last_axis(k: Any) -> bool:
    return k.axes == [k.rank - 1]


SLICE = {
    "negative steps and pads": {
        "backward-stop-clamped-to-zero": Fault(_backward, stops=each(lambda stop: max(stop, 0))),
        "backward-start-clamped-to-size": Fault(
            _backward,
            firsts=lambda k, firsts: [
                size if start >= size > 0 else first
                for start, size, first in zip(k.starts, k.sizes, firsts, strict=True)
            ],
        ),
        "backward-start-before-the-axis-gives-nothing": Fault(
            lambda k: _backward(k) and k.case.opset >= 13,
            counts=lambda k, counts: [
                0 if by < 0 and start < -size else count
                for start, by, size, count in zip(k.starts, k.steps, k.sizes, counts, strict=True)
            ],
        ),
        "backward-count-rounded-as-forward": Fault(
            lambda k: min(k.steps, default=1) < -1,
            counts=_counts(lambda span, by: span // by if by < 0 else -(-span // by)),
        ),
        "count-ignores-direction": Fault(counts=_counts(lambda span, by: -(-abs(span) // abs(by)))),
        "only-one-axis-reversed": Fault(
            lambda k: sum(by < 0 for by in k.steps) > 1,
            coordinates=lambda _, right: [*map(np.sort, right[:-1]), right[-1]],
        ),
    },
    "sentinel ends": {
        "int32-max-means-the-end-either-way": Fault(
            _backward,
            stops=_stops(lambda end, by, _, stop: -1 if by < 0 and end == 2**31 - 1 else stop),
        ),
        "int64-min-means-the-end-either-way": Fault(
            stops=_stops(lambda end, by, size, stop: size if by > 0 and end == -(2**63) else stop)
        ),
        "minus-one-ends-a-reversal": Fault(
            _backward, stops=_stops(lambda end, by, _, stop: -1 if by < 0 and end == -1 else stop)
        ),
    },
    "integer extremes": {
        "starts-cut-to-32-bits": Fault(starts=each(lambda start: wrapped(start, 32))),
        "count-overflows-on-a-huge-step": Fault(
            lambda k: max(k.steps, default=1) > 2**62,
            counts=_counts(lambda span, by: 0 if span + by > 2**63 else -(-span // by)),
        ),
    },
    "index geometry": {
        "axes-sorted-without-their-bounds": Fault(axes=lambda _, axes: sorted(axes)),
        "strided-rows-copied-whole": Fault(
            lambda k: k.rank > 1 and k.axes == [0] and k.steps[0] > 1, places=_contiguous
        ),
    },
    "optional inputs and outputs": {
        "steps-lost-without-axes": Fault(
            lambda k: "axes" not in k.case.inputs, steps=each(lambda _: 1)
        ),
    },
    "removed as a no-op": {
        "same-shape-is-identity": Fault(
            lambda k: is_constant(k, "starts", "ends", "axes", "steps") and keeps_shape(k),
            output=removed,
        ),
        "whole-range-is-identity-at-any-step": Fault(
            lambda k: (
                is_constant(k, "starts", "ends")
                and not any(k.starts)
                and all(end >= 2**31 - 1 for end in k.ends)
            ),
            output=removed,
        ),
    },
    "empty tensors": {
        "reversal-of-an-empty-axis-refused": Fault(
            lambda k: any(by < 0 and not size for by, size in zip(k.steps, k.sizes, strict=True)),
            flat=refuse,
        ),
    },
    "tails and packed words": {
        "vector-load-aligned-down": Fault(
            lambda k: (
                _slices_only_the_last_axis(k)
                and k.steps == [1]
                and k.shape[-1] % 4 == k.counts[0] % 4 == 0
            ),
            firsts=each(lambda first: first // 4 * 4),
        ),
    },
    "high rank": {"six-loops": Fault(lambda k: k.rank > 6, strides=_outer_loops_stand_still(6))},
    "size cliffs": {
        "first-in-16-bits": Large(
            lambda k: max(k.firsts, default=0) >= 2**16,
            coordinates=lambda _, right: [along - along[0] + along[0] % 2**16 for along in right],
        ),
        "dispatch-capped": dispatch_capped(64),
    },
    "stale caches": {
        "last-steps-reused": Fault(
            steps=reused(lambda k: (signature(k), *k.starts, *k.ends, *k.axes))
        ),
    },
}


def _in_mode(*modes: str) -> Any:
    return lambda k: k.mode in modes


def _crops(k: Any) -> bool:
    return min(k.pads, default=0) < 0


def _padding(k: Any) -> list[np.ndarray]:
    """For each axis, which of its coordinates are padding."""
    return [(at < 0) | (at >= size) for at, size in zip(k.unfolded, k.shape, strict=True)]


def _corners_zeroed(k: Any, flat: np.ndarray) -> np.ndarray:
    sides = sum(np.ix_(*(padding.astype(np.int8) + 1 for padding in _padding(k)))) - k.rank
    return np.where(sides.ravel() > 1, k.zero, flat)


def _refolded(fold: Any) -> Hook:
    """Read each axis at `fold(unfolded coordinates, size)`."""
    return lambda k, _: list(map(fold, k.unfolded, k.shape))


PAD = {
    "negative steps and pads": {
        "negative-pads-ignored-outside-constant-mode": Fault(
            _in_mode("edge"), pads=each(lambda pad: max(pad, 0))
        ),
        "crop-at-the-start-taken-from-the-end": Fault(
            _crops, unfolded=lambda _, right: [at - at[:1].clip(0) for at in right]
        ),
        "crop-drops-the-pad-opposite": Fault(
            lambda k: k.mode == "constant" and _crops(k),
            inside=lambda k, inside: inside | (max(k.begins) <= 0),
        ),
    },
    "attributes and opsets": {
        "reflect-repeats-the-far-edge": Fault(
            lambda k: k.mode == "reflect" and not _crops(k),
            coordinates=_refolded(
                lambda at, size: np.where(at >= size, 2 * size - 1 - at, abs(at))
            ),
        ),
        "wrap-goes-round-once": Fault(
            lambda k: k.mode == "wrap" and not _crops(k),
            coordinates=_refolded(lambda at, size: at + size * (at < 0) - size * (at >= size)),
        ),
        "longest-reflection-refused": Fault(
            lambda k: (
                k.mode == "reflect"
                and any(0 < pad == size - 1 for pad, size in zip(k.begins, k.shape, strict=True))
            ),
            flat=refuse,
        ),
    },
    "index geometry": {
        "pads-read-in-pairs-with-axes": Fault(
            lambda k: "axes" in k.case.inputs and not _crops(k),
            pads=lambda _, pads: pads[::2] + pads[1::2],
        ),
        "axes-sorted-without-their-pads": Fault(
            lambda k: not _crops(k), axes=lambda _, axes: sorted(axes)
        ),
        "edge-corners-unwritten": Fault(
            lambda k: k.mode == "edge" and k.rank > 1 and output_size(k), flat=_corners_zeroed
        ),
        "image-path-skips-batch-and-channels": Fault(
            lambda k: k.rank == 4 and k.mode != "constant",
            begins=lambda _, begins: [0, 0, *begins[2:]],
            ends=lambda _, ends: [0, 0, *ends[2:]],
        ),
    },
    "negative indices": {
        "negative-axes-count-from-their-list": Fault(
            lambda k: "axes" in k.case.inputs and not _crops(k),
            axes=lambda k, axes: [a + len(axes) if a < 0 else a for a in k.integers("axes")],
        ),
    },
    "optional inputs and outputs": {
        "value-lost-when-axes-follow": Fault(lambda k: "axes" in k.case.inputs, value=zeros),
        "default-string-is-a-zero": Fault(
            lambda k: k.dtype == "string" and "constant_value" not in k.case.inputs,
            value=becomes(np.array("0", object)),
        ),
    },
    "dtype confusion": {
        "value-kept-as-a-float-attribute": Fault(
            lambda k: k.dtype in ("int32", "int64", "float64") and is_constant(k, "constant_value"),
            value=through(np.float32),
        ),
    },
    "special values": {
        "zero-value-by-memset": Fault(lambda k: k.floating and k.value == 0, value=zeros),
    },
    "removed as a no-op": {
        "pads-that-sum-to-zero": Fault(
            lambda k: is_constant(k, "pads", "axes") and sum(k.pads) == 0, output=removed
        ),
    },
    "empty tensors": {
        "empty-data-leaves-the-padding-unwritten": Fault(lambda k: not k.size, flat=zeros),
    },
    "high rank": {"five-loops": Fault(lambda k: k.rank > 5, strides=_outer_loops_stand_still(5))},
    "size cliffs": {
        "pads-packed-in-bytes": Large(
            lambda k: max(k.begins, default=0) > 255,
            unfolded=lambda k, right: [
                at + max(begin, 0) // 256 * 256 for at, begin in zip(right, k.begins, strict=True)
            ],
        ),
        "threaded-fill-drops-the-remainder": Large(
            lambda k: output_size(k) > 2**16, flat=tail_lost(8)
        ),
    },
    "stale caches": {
        "value-baked-into-the-shader": Fault(value=cached(lambda k: (signature(k), *k.pads))),
    },
}


def _whole_copies(k: Any, places: np.ndarray) -> np.ndarray:
    return np.arange(places.size) % max(k.size, 1)


def _doubled(k: Any, flat: np.ndarray) -> np.ndarray:
    """Copy what is written so far while it fits, and forget the rest."""
    written = k.size * 2 ** (k.repeats[0].bit_length() - 1)
    return np.where(np.arange(flat.size) < written, flat, k.zero)


TILE = {
    "index geometry": {
        "last-axis-repeats-elements": Fault(
            lambda k: k.rank > 2,
            coordinates=lambda _, right: [*right[:-1], np.sort(right[-1])],
        ),
        "one-repeated-axis-by-memcpy": Fault(
            lambda k: sum(times != 1 for times in k.repeats) == 1, places=_whole_copies
        ),
        "doubling-stops-at-a-power-of-two": Fault(
            lambda k: k.rank and k.repeats[0] > 2 and set(k.repeats[1:]) <= {1}, flat=_doubled
        ),
    },
    "empty tensors": {
        "zero-repeats-count-as-one": Fault(
            fits_without_zeros, repeats=each(lambda times: times or 1)
        )
    },
    "scalars": {
        "scalar-becomes-a-vector": Fault(lambda k: not k.rank, output_shape=at_least_a_vector)
    },
    "removed as a no-op": {
        "no-repeat-above-one": Fault(
            lambda k: is_constant(k, "repeats") and max(k.repeats, default=1) == 1, output=removed
        ),
    },
    "dtype confusion": {"complex128-moved-as-8-bytes": Fault(of("complex128"), flat=real_part)},
    "high rank": {"six-loops": Fault(lambda k: k.rank > 6, strides=_outer_loops_stand_still(6))},
    "size cliffs": {
        "repeats-in-a-byte": Large(
            lambda k: max(k.repeats, default=0) > 255, repeats=each(lambda times: times % 256)
        ),
        "dispatch-capped": dispatch_capped(64),
    },
    "stale caches": {
        "repeats-keyed-by-output-size": Fault(
            repeats=reused(lambda k: (signature(k), prod(k.integers("repeats"))))
        ),
    },
}


def _broadcast_runs(k: Any) -> int:
    """How many separate runs of axes are stretched."""
    stretched = [size != extent for size, extent in zip(k.aligned, k.extents, strict=True)]
    return np.count_nonzero(np.diff([0, *stretched]) == 1)


EXPAND = {
    "index geometry": {
        "ones-in-the-shape-are-taken-as-given": Fault(extents=lambda k, _: k.asked),
        "short-shape-aligned-left": Fault(
            lambda k: k.case.inputs["shape"].size < k.rank,
            asked=lambda k, asked: (k.integers("shape") + [1] * k.rank)[: k.rank],
        ),
        "separate-broadcasts-copied-as-one": Fault(
            lambda k: _broadcast_runs(k) > 1, places=_whole_copies
        ),
    },
    "empty tensors": {
        "extent-is-the-larger-size": Fault(
            fits_without_zeros, extents=lambda k, _: list(map(max, k.aligned, k.asked))
        ),
    },
    "scalars": {
        "empty-shape-refused": Fault(lambda k: not k.case.inputs["shape"].size, flat=refuse),
    },
    "removed as a no-op": {
        "same-count-is-identity": Fault(
            lambda k: is_constant(k, "shape") and output_size(k) == k.size, output=removed
        ),
    },
    "special values": {"added-to-zeros": Fault(of("float32", "float16"), flat=plus_zero)},
    "tails and packed words": {
        "packed-bytes-not-splatted": Fault(
            lambda k: (
                k.data.itemsize == 1 and k.size > 1 and k.shape[-1] == 1 and k.extents[-1] % 4 == 0
            ),
            places=_quads_read_in_a_row,
        ),
    },
    "size cliffs": {
        "source-place-in-16-bits": Large(lambda k: k.size > 2**16, places=through(np.uint16)),
        "dispatch-capped": dispatch_capped(128),
    },
    "stale caches": {"fed-shape-read-once": Fault(asked=reused(signature))},
}

FAULTS = {"Slice": SLICE, "Pad": PAD, "Tile": TILE, "Expand": EXPAND}
