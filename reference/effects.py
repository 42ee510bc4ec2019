"""What happened to a wrong answer, as far as the answer shows it. docs/verdicts.md has the list."""

from collections.abc import Iterator
from math import prod

import numpy as np

from .case import Case
from .dtypes import dtype_name, family, is_below_normal, same, spread, zero_of
from .operators import OPERATORS, operator_of
from .precision import (
    FLUSHED,
    NARROWED_TO_16,
    NARROWED_TO_32,
    NARROWED_TO_53,
    ROUNDED,
    SATURATED,
    equal,
    has_passed_through,
    is_clamped,
    narrowings,
)

_MOST_ELEMENTS = 2048
# Looking for wrong values among the inputs stops after about this many comparisons.
_MOST_COMPARISONS = 1 << 24

ZERO_SIGN = "sign of zero"
_BOOL_BYTE = "bool byte above 1"
_NAN_LOST = "NaN lost"
_TAIL = "tail unwritten"
_ZEROED = "zeroed"
_NOT_FINITE = "NaN or infinity appeared"
_NOT_WRITTEN = "not written"
MISPLACED = "misplaced"

# Each phrase with a title. One that implies another comes before it.
EFFECTS = {
    ZERO_SIGN: "A zero has the wrong sign",
    _BOOL_BYTE: "True is stored as a byte other than 1",
    FLUSHED: "Subnormals are flushed to zero",
    _NAN_LOST: "A NaN is lost",
    SATURATED: "Results stop at the type's limit",
    ROUNDED: "Results are rounded the other way",
    NARROWED_TO_53: "64-bit integers pass through float64, which cannot hold them",
    NARROWED_TO_32: "Values pass through a 32-bit type that cannot hold them",
    NARROWED_TO_16: "Values pass through a 16-bit type that cannot hold them",
    _TAIL: "The last elements are not written",
    _ZEROED: "Values are replaced by zero",
    **{
        phrase: title
        for operator in OPERATORS.values()
        for phrase, title in operator.effect_titles.items()
    },
    _NOT_FINITE: "NaN or infinity appears",
    _NOT_WRITTEN: "Elements are left as they were in the first input",
    MISPLACED: "Input values are in the wrong places",
}


@np.errstate(all="ignore")
def effects(
    case: Case, expected: np.ndarray, got: np.ndarray, wrong: np.ndarray | None
) -> tuple[str, ...]:
    """The `EFFECTS` that hold for every wrong element of a node's output, most telling first.

    `wrong` is the verdict's mask. Of very many wrong elements, an even sample is examined.
    """
    if wrong is None or not wrong.any():
        return ()
    places = spread(np.flatnonzero(wrong), _MOST_ELEMENTS)
    right, found = expected.take(places), got.take(places)
    if equal(right, found).all():  # only their bits differ
        return (_BOOL_BYTE if got.dtype == bool else ZERO_SIGN,)
    shown = {
        *_of_values(right, found),
        *_of_places(case, got, places),
        *operator_of(case).effects(case, places, right, found),
    }
    return tuple(phrase for phrase in EFFECTS if phrase in shown)


def _of_values(expected: np.ndarray, got: np.ndarray) -> Iterator[str]:
    if expected.dtype.kind == "c":
        part = np.real(expected).dtype
        expected, got = expected.view(part), got.view(part)
        differs = ~same(expected, got)
        expected, got = expected[differs], got[differs]
    if family(dtype_name(expected.dtype)) == "float":
        yield from _of_floats(expected, got)
    for effect, narrow in narrowings(expected.dtype):
        if has_passed_through(narrow, expected, got):
            yield effect


def _of_floats(expected: np.ndarray, got: np.ndarray) -> Iterator[str]:
    if (is_below_normal(expected) & (got == 0)).all():
        yield FLUSHED
    if np.isnan(expected).all():
        yield _NAN_LOST
    if (np.isnan(got) | np.isinf(got) & np.isfinite(expected)).all():
        yield _NOT_FINITE
    if is_clamped(got, expected).all():
        yield SATURATED


def _of_places(case: Case, got: np.ndarray, places: np.ndarray) -> Iterator[str]:
    # What a buffer may hold before it is written.
    fillers = {_ZEROED: zero_of(got.dtype)}
    if case.inputs and (case.data.shape, case.data.dtype) == (got.shape, got.dtype):
        fillers[_NOT_WRITTEN] = case.data
    found = got.take(places)
    for effect, filler in fillers.items():
        if equal(found, filler.take(places, mode="clip")).all():
            yield effect
            if _lie_in_a_tail(places, ~equal(got, filler)):
                yield _TAIL
    inputs = [tensor for tensor in case.inputs.values() if tensor.dtype == got.dtype]
    sought = spread(found, max(_MOST_COMPARISONS // max(case.size, 1), 8))
    if all(_is_among(value, inputs) for value in sought):
        yield MISPLACED


def _lie_in_a_tail(places: np.ndarray, written: np.ndarray) -> bool:
    """Whether they come after all that was written, in the whole output or in each of its rows."""
    if not written.any():
        return False
    lengths = {prod(written.shape[axis:]) for axis in range(written.ndim)}
    return any(not written.reshape(-1, n)[:, (places % n).min() :].any() for n in lengths)


def _is_among(value: np.generic, tensors: list[np.ndarray]) -> bool:
    is_nan = value != value
    return any(np.any(tensor != tensor if is_nan else tensor == value) for tensor in tensors)
