"""The reductions: what they compute, and which other results are right or left open by ONNX."""

import numpy as np

from . import bounds
from .bounds import Liberties, Terms
from .definition import Leeway
from .dtypes import dtype_name, family, is_below_normal, unbounded

UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
_NOUNS = {"add": "sum", "mul": "product", "max": "maximum", "min": "minimum", "mean": "mean"}
NAMES = tuple(_NOUNS)
_MEANINGLESS = {"bool": ("mean",), "complex": ("max", "min", "mean"), "string": NAMES}

OVERFLOW = "ONNX does not say what an integer overflow gives; onnx.reference wraps around."
BOOL_SUM = "ONNX does not say what the sum of two true values is; onnx.reference gives true."
NAN_ORDER = "ONNX is silent on NaN under max and min; onnx.reference lets it spread."
ZERO_SIGN = "ONNX does not give a zero product a sign; onnx.reference follows IEEE 754."
FLUSH = "ONNX does not say that a reduction keeps subnormals; onnx.reference keeps them."
ROUNDING = (
    "ONNX does not say how a reduction rounds; onnx.reference rounds to nearest, and sums for a "
    "mean in float32 or wider."
)
_ROUNDING_AND_FLUSH = "ONNX says neither how a reduction rounds nor that it keeps subnormals."


def has_meaning(reduction: object, kind: str) -> bool:
    """Whether ONNX defines it for a family of element types."""
    return reduction not in _MEANINGLESS.get(kind, ())


def identity(reduction: str, dtype: np.dtype) -> float:
    """The term that changes no total."""
    if reduction in ("add", "mean", "mul"):
        return 1 if reduction == "mul" else 0
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        lowest, highest = (False, True) if dtype.kind == "b" else (-np.inf, np.inf)
    return lowest if reduction == "max" else highest


def apply(reduction: str, output: np.ndarray, targets: np.ndarray, updates: np.ndarray) -> None:
    """Reduce each update into its target, a place in the flat `output`."""
    if reduction != "mean":
        UFUNCS[reduction].at(output, targets, updates)
        return
    counts = np.bincount(targets, minlength=output.size) + 1
    touched = counts > 1
    sums = _sums(for_sums(output), targets, for_sums(updates))[touched]
    means = divided(sums, counts[touched], output.dtype)
    if output.dtype.kind not in "iu" and not np.isfinite(sums).all():
        scale = 2**32  # a sum may have overflowed, but no mean does
        small = _sums(for_sums(output) / scale, targets, for_sums(updates) / scale)[touched]
        again = divided(small, counts[touched], small.dtype) * scale
        means = np.where(np.isfinite(sums), means, again.astype(output.dtype))
    output[touched] = means


def for_sums(values: np.ndarray) -> np.ndarray:
    """A copy in the type in which `onnx.reference` sums for a mean."""
    if values.dtype.kind in "iu":
        return unbounded(values)
    return values.astype(np.result_type(values.dtype, np.float32))


def divided(sums: np.ndarray, counts: np.ndarray | int, dtype: np.dtype) -> np.ndarray:
    """Floats are rounded to the element type; integers stay unbounded."""
    counts = np.asarray(counts).astype(sums.dtype)
    return sums // counts if dtype.kind in "iu" else (sums / counts).astype(dtype)


def _sums(first: np.ndarray, targets: np.ndarray, updates: np.ndarray) -> np.ndarray:
    np.add.at(first, targets, updates)
    return first


def rule(reduction: str, dtype: str) -> str:
    """What an element must hold that some update addresses."""
    result = f"An addressed element becomes the {_NOUNS[reduction]} of its value and its updates"
    kind = family(dtype)
    if kind == "integer" and reduction == "mean":
        return f"{result}, rounded toward negative infinity."
    if kind == "float" and reduction == "mean":
        return (
            f"{result}, converted to {dtype} after the division. It is NaN if they hold a NaN or "
            "both infinities, and otherwise the infinity that they hold, if any."
        )
    if kind in ("float", "complex") and reduction in ("add", "mul"):
        return f"{result}, taken in any order and rounded to {dtype}."
    return f"{result}."


def leeway(reduction: str, terms: Terms, expected: np.ndarray, got: np.ndarray) -> Leeway:
    kind = family(dtype_name(expected.dtype))
    if kind in ("float", "complex"):
        if reduction in ("max", "min"):
            return _of_comparisons(terms, expected, got)
        return _of_arithmetic(reduction, terms, expected, got)
    if kind == "bool" and reduction == "add":
        return Leeway(unspecified={BOOL_SUM: terms.sum(terms.values) > 1})
    if kind == "integer" and reduction == "add":
        return Leeway(unspecified={OVERFLOW: _is_overflowed_sum(terms, got)})
    if kind == "integer" and reduction == "mul":
        return Leeway(unspecified={OVERFLOW: _product_can_overflow(terms, expected)})
    return Leeway()


def _of_comparisons(terms: Terms, expected: np.ndarray, got: np.ndarray) -> Leeway:
    # A comparison that takes subnormals for zero may pick any of them.
    picked = (got == 0) | terms.any(terms.values == got[terms.owners])
    flushed = is_below_normal(expected) & is_below_normal(got) & picked
    return Leeway(got == expected, {NAN_ORDER: np.isnan(expected), FLUSH: flushed})


def _of_arithmetic(reduction: str, terms: Terms, expected: np.ndarray, got: np.ndarray) -> Leeway:
    def admitted(**liberties: bool) -> np.ndarray:
        return bounds.admits(reduction, terms, expected, got, Liberties(**liberties))

    unspecified, low, high = {}, None, None
    if got.dtype.kind == "c":
        right = admitted()
    else:
        reach = bounds.reach(reduction, terms, expected, Liberties())
        right, low, high = reach.admits(got), reach.low, reach.high
        unspecified[ZERO_SIGN] = (got == 0) & reach.admits(-got)
    # The loosest first: it settles most failures.
    if not right.all() and (~right & (loosest := admitted(rounds_freely=True, flushes=True))).any():
        unspecified[ROUNDING] = admitted(rounds_freely=True)
        unspecified[FLUSH] = admitted(flushes=True)
        unspecified[_ROUNDING_AND_FLUSH] = loosest
    return Leeway(right, unspecified, low=low, high=high)


def is_saturated(reduction: str, terms: Terms, wrapped: np.ndarray, got: np.ndarray) -> np.ndarray:
    """Whether holding each integer result within its type, at some steps, could give `got`."""
    if reduction == "add":
        return _is_saturated_sum(*_sides(terms), got)
    info = np.iinfo(got.dtype)
    at_a_limit = (got == info.max) | (got <= -info.max)
    return at_a_limit & (reduction == "mul" and _product_can_overflow(terms, wrapped))


def _sides(terms: Terms) -> tuple[np.ndarray, np.ndarray]:
    """The sums of the positive integers, and of the negative ones."""
    values = unbounded(terms.values)
    return terms.exact_sum(np.maximum(values, 0)), terms.exact_sum(np.minimum(values, 0))


def _is_saturated_sum(above: np.ndarray, below: np.ndarray, got: np.ndarray) -> np.ndarray:
    info, found = np.iinfo(got.dtype), unbounded(got)
    lowest, highest = np.minimum(above, info.max) + below, above + np.maximum(below, info.min)
    return (lowest <= found) & (found <= highest)


def _is_overflowed_sum(terms: Terms, got: np.ndarray) -> np.ndarray:
    """Whether the sum does not fit the type, or saturating on the way to it could give `got`."""
    info, (above, below) = np.iinfo(got.dtype), _sides(terms)
    total = above + below
    return (total < info.min) | (total > info.max) | _is_saturated_sum(above, below, got)


def _product_can_overflow(terms: Terms, wrapped: np.ndarray) -> np.ndarray:
    """A product with a zero factor is zero however its other factors overflow."""
    info, estimate = np.iinfo(wrapped.dtype), np.ones(terms.count)
    np.multiply.at(estimate, terms.owners, terms.values.astype(np.float64))
    # Wrapping changes a product by a multiple of 2^bits, far more than rounding does.
    overflows = np.abs(estimate - wrapped) > 2.0 ** (info.bits - 1)
    # The lowest value fits, but not without its factor of -1.
    return overflows | (wrapped == info.min) & (wrapped != 0) & terms.any(terms.values == -1)
