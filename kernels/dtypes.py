"""The element types. A device tensor has the bytes of the same array in NumPy."""

import ml_dtypes
import numpy as np

DTYPES: dict[str, np.dtype] = {
    name: np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    for name in (
        *("float32", "float16", "bfloat16", "float64", "bool"),
        *("int64", "uint64", "int32", "uint32", "int16", "uint16", "int8", "uint8"),
    )
}
# What the shaders of a package with 32-bit slots see in place of these types.
SLOTS = {
    "int64": "int32",
    "int16": "int32",
    "int8": "int32",
    "uint16": "uint32",
    "uint8": "uint32",
    "bool": "uint32",
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def name_of(dtype: np.dtype) -> str:
    """`dtype.name`, which NumPy takes microseconds to work out each time."""
    return _NAMES.get(dtype) or dtype.name


def words(count: int, dtype: str) -> int:
    """The number of 32-bit words that hold `count` elements."""
    return (count * DTYPES[dtype].itemsize + 3) // 4


def words_in_slots(count: int, dtype: str) -> int:
    return words(count, SLOTS.get(dtype, dtype))
