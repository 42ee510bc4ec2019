"""The element types that opconform tests, under their NumPy names."""

import ml_dtypes
import numpy as np

# Plainest first: strategies shrink toward the head of this table.
DTYPES: dict[str, np.dtype] = {
    name: np.dtype({"bfloat16": ml_dtypes.bfloat16, "string": object}.get(name, name))
    for name in (
        *("float32", "int32", "float16", "uint32", "int16", "int8", "uint8", "bool"),
        *("int64", "uint64", "uint16", "float64", "bfloat16", "complex64", "complex128", "string"),
    )
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
FLOATS = ("float32", "float16", "float64", "bfloat16")


def dtype_name(dtype: np.dtype) -> str:
    return _NAMES.get(dtype) or ("string" if dtype.kind in "UT" else str(dtype))


def family(name: str) -> str:
    """Return "float", "complex", "bool", "string" or "integer"."""
    if name in FLOATS:
        return "float"
    if name in ("bool", "string"):
        return name
    return "complex" if name.startswith("complex") else "integer"


def zero_of(dtype: np.dtype) -> np.ndarray:
    return np.array("" if dtype_name(dtype) == "string" else 0, dtype)


def differences(expected: np.ndarray, got: np.ndarray) -> np.ndarray:
    """The flat places where two like tensors differ in their bits. Any NaN matches any NaN."""
    kind = family(dtype_name(expected.dtype))
    expected, got = expected.ravel(), got.ravel()
    if kind == "string":
        return np.flatnonzero(expected != got)
    if kind == "complex":
        return np.union1d(
            differences(np.real(expected), np.real(got)),
            differences(np.imag(expected), np.imag(got)),
        )
    bits = f"u{expected.itemsize}"
    places = np.flatnonzero(expected.view(bits) != got.view(bits))
    if kind == "float" and places.size:
        with np.errstate(invalid="ignore"):
            return places[~(np.isnan(expected[places]) & np.isnan(got[places]))]
    return places


def same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each flat place, whether it is not among the `differences`."""
    alike = np.ones(first.size, bool)
    alike[differences(first, second)] = False
    return alike


def is_below_normal(values: np.ndarray) -> np.ndarray:
    """Whether each float is subnormal or zero."""
    return np.abs(values) < ml_dtypes.finfo(values.dtype).tiny


def comparable(values: np.ndarray) -> np.ndarray:
    """The same values in a type that NumPy sorts quickly, and with NaN last."""
    return values.astype(np.float32) if dtype_name(values.dtype).endswith("float16") else values


def has_nan(values: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return family(dtype_name(values.dtype)) in ("float", "complex") and bool(
            np.isnan(values).any()
        )


def unbounded(integers: np.ndarray) -> np.ndarray:
    """A copy in a type where their sums cannot overflow: for 64 bits, Python's own."""
    return integers.astype(object if integers.itemsize == 8 else np.int64)


def spread(values: np.ndarray, most: int) -> np.ndarray:
    """At most that many of some flat values, evenly from the first to the last."""
    if values.size <= most:
        return values
    return values[np.linspace(0, values.size - 1, most).astype(np.int64)]
