"""ScatterND: faults in arithmetic and element types."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels import in_order
from ..steps import Hook
from .fault import Fault, becomes, duplicates, flush, of, reduces, through, under


def _fold_as(encode: Callable[[np.ndarray], np.ndarray]) -> Hook:
    """Reduce on a view of the bits, as integer atomics do."""
    return becomes(lambda ufunc, into, at, updates: ufunc.at(encode(into), at, encode(updates)))


def _fold_with(other: Any) -> Hook:
    return becomes(lambda _, *operands: in_order(other, *operands))


def _from_identity(identity: Callable[[Any], Any]) -> Hook:
    """Reduce the updates from a supposed identity."""

    def hook(k: Any, _: Any) -> Any:
        def fold(ufunc: Any, into: np.ndarray, targets: np.ndarray, updates: np.ndarray) -> None:
            into[targets] = ufunc(into[targets], np.array(identity(k), into.dtype))
            ufunc.at(into, targets, updates)

        return fold

    return hook


def _saturate(k: Any, totals: np.ndarray) -> np.ndarray:
    limits = np.iinfo(k.data.dtype)
    return totals.clip(limits.min, limits.max)


def _toward_zero(k: Any, wide: np.ndarray) -> np.ndarray:
    near = wide.astype(k.data.dtype)
    past = (np.abs(near.astype(wide.dtype)) > np.abs(wide)) & np.isfinite(near)
    return (near.view(np.uint16) - past).view(near.dtype)


def _ties_away(_: Any, wide: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(wide), wide * np.float32(1 + 2**-22), wide)


def _carry(k: Any, totals: np.ndarray) -> np.ndarray:
    """One 32-bit atomic add on four packed bytes lets a sum carry into its neighbour."""
    totals[1:] += (totals[:-1] >> 8) * (np.arange(1, k.size) % 4 > 0)
    return totals


def _split_halves(_: Any, into: np.ndarray, targets: np.ndarray, updates: np.ndarray) -> None:
    for half in (0, 1):
        np.add.at(into.view(np.uint32)[half::2], targets, updates.view(np.uint32)[half::2])


def _each_string(change: Callable[[str], str]) -> Hook:
    return lambda _, strings: np.frompyfunc(change, 1, 1)(strings)


def _orders(*dtypes: str) -> Callable[[Any], bool]:
    return lambda k: k.reduction in ("max", "min") and k.dtype in dtypes


def _stores_floats(k: Any) -> bool:
    return k.floating and k.reduction == "none"


def _integer_mean(k: Any) -> bool:
    return k.integer and k.reduction == "mean"


FAULTS = {
    "special values": {
        "store-by-blending": Fault(
            _stores_floats, updates=lambda k, right: right + k.data.take(k.targets) * k.zero
        ),
        "copy-adds-zero": Fault(of("float32"), start=lambda k, right: right + k.zero),
        "store-skipped-when-equal": Fault(
            _stores_floats, live=lambda k, live: live & (k.updates != k.data.take(k.targets))
        ),
        "one-hot-matmul-spreads-nan": Fault(
            lambda k: under("add", "float32")(k) and k.width > 1,
            totals=lambda k, right: np.where(
                np.tile(np.isinf(k.updates).reshape(-1, k.width).any(0), k.size // k.width),
                np.nan,
                right,
            ),
        ),
        "copy-flushes-subnormals": Fault(of("float32"), start=flush),
        "float16-sums-flush-subnormals": Fault(under("add", "float16"), updates=flush),
        "float64-products-flush-subnormals": Fault(under("mul", "float64"), updates=flush),
        "max-flushes-subnormals": Fault(under("max", "float32"), updates=flush),
        "max-starts-from-lowest-finite": Fault(
            under("max", "float32"), fold=_from_identity(lambda _: np.finfo(np.float32).min)
        ),
        "max-starts-from-flt-min": Fault(
            under("max", "float32"), fold=_from_identity(lambda _: np.finfo(np.float32).tiny)
        ),
        "float16-min-starts-from-65504": Fault(
            under("min", "float16"), fold=_from_identity(lambda _: 65504)
        ),
        "mul-stops-at-zero": Fault(
            under("mul", "float32"), live=lambda k, live: live & (k.data.take(k.targets) != 0)
        ),
        "nan-update-ends-the-swap-loop": Fault(
            under("add", "float32"), live=lambda k, live: live & ~np.isnan(k.updates)
        ),
        "float16-overflow-saturates": Fault(
            under("add", "float16"),
            accumulator=becomes(np.float32),
            totals=lambda _, t: np.where(np.isfinite(t), t.clip(-65504, 65504), t),
        ),
        "all-ones-marks-no-update": Fault(
            under("none", "uint32"), live=lambda k, live: live & (k.updates != 2**32 - 1)
        ),
        "int32-min-negated-for-max": Fault(
            under("min", "int32"),
            start=lambda _, right: -right,
            updates=lambda _, right: -right,
            fold=_fold_with(np.maximum),
            totals=lambda _, right: -right,
        ),
    },
    "dtype confusion": {
        "float-max-on-integer-bits": Fault(
            _orders("float32"), fold=_fold_as(lambda values: values.view(np.int32))
        ),
        "uint32-compared-signed": Fault(_orders("uint32"), accumulator=becomes(np.int32)),
        "uint64-compared-signed": Fault(under("min", "uint64"), accumulator=becomes(np.int64)),
        "int16-not-sign-extended": Fault(under("max", "int16"), accumulator=becomes(np.uint16)),
        "int8-add-saturates": Fault(
            under("add", "int8"), accumulator=becomes(np.int64), totals=_saturate
        ),
        "uint16-mul-saturates": Fault(
            under("mul", "uint16"), accumulator=becomes(np.float64), totals=_saturate
        ),
        "int32-summed-as-float32": Fault(under("add", "int32"), updates=through(np.float32)),
        "int32-mul-has-24-bits": Fault(under("mul", "int32"), updates=lambda _, u: u << 8 >> 8),
        "int64-stored-as-double": Fault(under("none", "int64"), updates=through(np.float64)),
        "int64-max-in-32-bits": Fault(under("max", "int64"), updates=through(np.int32)),
        "int64-add-loses-carry": Fault(under("add", "int64"), fold=becomes(_split_halves)),
        "float64-summed-as-float32": Fault(under("add", "float64"), updates=through(np.float32)),
        "float32-mul-in-tf32": Fault(
            under("mul", "float32"),
            updates=lambda _, u: (u.view(np.int32) & ~0x1FFF).view(np.float32),
        ),
        "duplicates-summed-in-float16": Fault(
            lambda k: under("add", "float32")(k) and duplicates(k), updates=through(np.float16)
        ),
        "bfloat16-moved-as-float16": Fault(under("min", "bfloat16"), updates=through(np.float16)),
        "bool-add-is-xor": Fault(under("add", "bool"), fold=_fold_with(np.logical_xor)),
        "bool-add-leaves-a-two": Fault(
            under("add", "bool"), fold=_fold_as(lambda values: values.view(np.uint8))
        ),
        "bool-min-is-or": Fault(under("min", "bool"), fold=_fold_with(np.logical_or)),
        "complex-mul-part-by-part": Fault(
            under("mul", "complex64"),
            fold=becomes(
                lambda ufunc, into, at, updates: [
                    ufunc.at(part(into), at, part(updates)) for part in (np.real, np.imag)
                ]
            ),
        ),
        "complex128-moved-as-8-bytes": Fault(of("complex128"), updates=lambda _, u: u.real + 0j),
        "strings-cut-to-ascii": Fault(
            of("string"), updates=_each_string(lambda s: s.encode("ascii", "replace").decode())
        ),
        "strings-cut-to-15-bytes": Fault(of("string"), updates=_each_string(lambda s: s[:15])),
        "empty-string-not-stored": Fault(
            of("string"), live=lambda k, live: live & (k.updates != "")
        ),
        "output-left-in-the-wide-type": Fault(
            lambda k: k.dtype == "int16" and reduces(k), output=lambda _, out: out.astype(np.int32)
        ),
    },
    "rounding": {
        "float16-sum-truncated": Fault(
            under("add", "float16"), accumulator=becomes(np.float32), reduced=_toward_zero
        ),
        "bfloat16-product-truncated": Fault(
            under("mul", "bfloat16"), accumulator=becomes(np.float32), reduced=_toward_zero
        ),
        "float16-ties-round-away": Fault(
            under("add", "float16"), accumulator=becomes(np.float32), reduced=_ties_away
        ),
        "sum-in-fixed-point": Fault(
            under("add", "float32"),
            updates=lambda _, u: np.where(np.abs(u) < 128, np.round(u * 2**24) / 2**24, u),
        ),
        "product-through-logarithms": Fault(
            under("mul", "float32"), updates=lambda _, u: np.copysign(np.exp(np.log(np.abs(u))), u)
        ),
        "mean-truncates-toward-zero": Fault(
            _integer_mean,
            reduced=lambda k, right: right + ((k.totals < 0) & (k.totals % k.divisors != 0)),
        ),
        "mean-overflows-in-int32": Fault(under("mean", "int32"), accumulator=becomes(np.int32)),
        "mean-overflows-in-uint64": Fault(under("mean", "uint64"), accumulator=becomes(np.uint64)),
        "mean-by-float-reciprocal": Fault(
            under("mean", "int16"),
            reduced=lambda k, _: np.floor(
                k.totals.astype(np.float32) * (1 / k.divisors.astype(np.float32))
            ),
        ),
        "mean-leaves-out-the-data": Fault(
            under("mean"),
            start=lambda k, right: right * (k.hits == 0),
            divisors=lambda k, _: np.maximum(k.hits, 1),
        ),
        "mean-always-halves": Fault(under("mean"), divisors=lambda _, right: right.clip(1, 2)),
    },
    "tails and packed words": {
        "packed-bytes-carry": Fault(under("add", "uint8"), accumulator=becomes(int), totals=_carry),
    },
}
