"""How each element type is stored on the device."""

import numpy as np

# float16 packs two to a word. All others take a word each, sign-extended where they are signed.
STORAGE: dict[str, np.dtype] = {
    name: np.dtype(stored)
    for name, stored in {
        "float32": "float32",
        "float16": "float16",
        "int64": "int32",  # indices only
        "int32": "int32",
        "uint32": "uint32",
        "int16": "int32",
        "int8": "int32",
        "uint8": "uint32",
        "bool": "uint32",
    }.items()
}
_NAMES = {np.dtype(name): name for name in STORAGE}


def name_of(dtype: np.dtype) -> str:
    """`dtype.name`, which NumPy takes microseconds to work out each time."""
    return _NAMES.get(dtype) or dtype.name


def words(count: int, dtype: str) -> int:
    """The number of 32-bit words that hold `count` elements."""
    return (count * STORAGE[dtype].itemsize + 3) // 4
