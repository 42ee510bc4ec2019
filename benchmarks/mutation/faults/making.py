"""Faults of Shape, Range and ConstantOfShape."""

from math import ceil
from typing import Any

import numpy as np

from .fault import (
    Fault,
    Large,
    at_least_a_vector,
    becomes,
    cached,
    crash,
    dispatch_capped,
    each,
    fits_without_zeros,
    is_constant,
    of,
    output_size,
    refuse,
    reused,
    tail_lost,
    through,
    wrapped,
    zeros,
)


def _given(k: Any, name: str) -> int:
    return k.case.attributes.get(name, 0)


SHAPE = {
    "attributes and opsets": {
        "end-of-zero-taken-for-absent": Fault(
            lambda k: _given(k, "end") == 0, end=lambda k, _: k.rank
        ),
        "end-ignored-without-start": Fault(
            lambda k: "start" not in k.case.attributes, end=lambda k, _: k.rank
        ),
    },
    "negative indices": {
        "start-before-the-first-wraps-again": Fault(
            lambda k: _given(k, "start") < -k.rank < 0,
            start=lambda k, _: _given(k, "start") % k.rank,
        ),
        "start-clamped-to-the-last-axis": Fault(
            lambda k: k.rank, start=lambda k, start: min(start, k.rank - 1)
        ),
    },
    "integer extremes": {
        "end-cut-to-32-bits": Fault(
            lambda k: _given(k, "end") >= 2**31, end=lambda k, _: wrapped(_given(k, "end"), 32)
        ),
    },
    "empty tensors": {
        "start-past-end-crashes": Fault(lambda k: k.start > k.end, output=crash),
        "zero-size-taken-for-unknown": Fault(
            lambda k: not k.size, sizes=each(lambda size: size or -1)
        ),
    },
    "scalars": {
        "scalar-has-one-axis": Fault(
            lambda k: not k.rank and not k.case.attributes, output=becomes(np.ones(1, np.int64))
        )
    },
    "graph rewrites": {
        "folding-ignores-start": Fault(lambda k: is_constant(k, "data"), start=becomes(0)),
    },
    "high rank": {"six-sizes": Fault(sizes=lambda _, sizes: sizes[:6])},
    "size cliffs": {
        "sizes-through-float16": Large(
            lambda k: max(k.shape, default=0) > 2048 and k.dtype == "float16",
            output=through(np.float16),
        ),
    },
    "stale caches": {
        "shape-keyed-by-rank-and-count": Fault(sizes=reused(lambda k: (k.dtype, k.rank, k.size)))
    },
}


def _span_overflows(k: Any) -> bool:
    return k.integer and k.span != wrapped(k.span, 8 * k.data.itemsize)


RANGE = {
    "rounding": {
        "integer-count-truncated": Fault(
            lambda k: k.integer, count=lambda k, _: max(k.span // k.delta, 0)
        ),
        "float-count-rounded-to-nearest": Fault(
            lambda k: k.floating, count=lambda k, _: max(round(k.span / k.delta), 0)
        ),
    },
    "negative steps and pads": {
        "count-rounded-for-positive-steps": Fault(
            lambda k: k.integer and k.delta < 0,
            count=lambda k, _: max((k.span + k.delta - 1) // k.delta, 0),
        ),
    },
    "empty tensors": {
        "negative-count-refused": Fault(lambda k: k.span * k.delta < 0, output=refuse),
        "start-is-always-written": Fault(lambda k: k.span == 0, count=becomes(1)),
    },
    "integer extremes": {
        "span-overflows": Fault(_span_overflows, count=becomes(0)),
        "loop-runs-past-the-largest-integer": Fault(
            lambda k: (
                k.integer and k.count and k.start + k.count * k.delta > np.iinfo(k.data.dtype).max
            ),
            output=crash,
        ),
        "count-from-doubles": Fault(
            lambda k: k.dtype == "int64" and abs(k.delta) < 2**32,
            count=lambda k, _: max(ceil((float(k.limit) - float(k.start)) / k.delta), 0),
        ),
    },
    "dtype confusion": {
        "int32-computed-in-floats": Fault(of("int32"), work_type=becomes(np.float32)),
        "doubles-computed-in-floats": Fault(of("float64"), work_type=becomes(np.float32)),
    },
    "graph rewrites": {
        "constant-unit-step-becomes-an-iota": Fault(
            lambda k: is_constant(k, "delta") and k.delta == 1, progression=lambda k, _: k.counter
        ),
    },
    "size cliffs": {
        "counter-in-16-bits": Large(lambda k: k.count > 2**16, counter=through(np.uint16)),
        "counter-ignores-stash-type": Large(
            lambda k: (
                k.floating
                and k.data.itemsize == 2
                and k.count > 256
                and k.work_type != k.data.dtype
            ),
            counter=lambda k, right: through(k.data.dtype)(k, right),
        ),
    },
    "stale caches": {
        "start-baked-into-the-shader": Fault(
            progression=reused(lambda k: (k.dtype, k.count, k.delta))
        ),
    },
}


def _first_byte_everywhere(_: Any, value: np.ndarray) -> np.ndarray:
    return value.ravel().view(np.uint8)[:1].repeat(value.itemsize).view(value.dtype)


CONSTANT_OF_SHAPE = {
    "attributes and opsets": {
        "default-takes-the-type-of-the-shape": Fault(
            lambda k: not k.case.attributes, data=becomes(np.zeros(1, np.int64))
        ),
    },
    "dtype confusion": {
        "int64-value-through-a-double": Fault(of("int64", "uint64"), data=through(np.float64)),
        "double-value-through-a-float": Fault(of("float64"), data=through(np.float32)),
        "two-byte-integers-by-memset": Fault(of("int16", "uint16"), data=_first_byte_everywhere),
    },
    "special values": {
        "zero-value-by-memset": Fault(lambda k: k.floating and k.data.item() == 0, data=zeros),
        "value-printed-into-the-shader": Fault(
            lambda k: k.floating and not np.isfinite(k.data).all(), flat=refuse
        ),
    },
    "scalars": {"empty-shape-gives-a-vector": Fault(output_shape=at_least_a_vector)},
    "empty tensors": {
        "folding-takes-zero-for-one": Fault(
            lambda k: is_constant(k, "input") and fits_without_zeros(k),
            output_shape=lambda _, shape: tuple(n or 1 for n in shape),
        ),
    },
    "tails and packed words": {
        "bytes-filled-by-the-word": Fault(
            lambda k: k.data.itemsize == 1 and output_size(k) > 4, flat=tail_lost(4)
        ),
    },
    "size cliffs": {"dispatch-capped": dispatch_capped(64)},
    "stale caches": {
        "constant-keyed-by-shape": Fault(data=cached(lambda k: (k.dtype, k.output_shape)))
    },
}

FAULTS = {"Shape": SHAPE, "Range": RANGE, "ConstantOfShape": CONSTANT_OF_SHAPE}
