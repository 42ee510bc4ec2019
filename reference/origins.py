"""Where the wrong elements of a moved output should have come from, and where they did."""

from collections.abc import Iterator, Sequence

import numpy as np

from .case import Case
from .definition import Mover
from .dtypes import same
from .operators import bulk, operator_of

# A source map takes eight bytes an element.
_LARGEST = 2**22


def origins(case: Case, at: int, got: np.ndarray, places: Sequence[int]) -> Iterator[str]:
    """A sentence for each flat place of output `at`, such as "[1] should be data[2], not data[0]".

    It names the source of a wrong value only if just one element of the inputs has that value.
    """
    operator = operator_of(case)
    if not isinstance(operator, Mover) or not case.values or bulk(case) > _LARGEST:
        return
    sources = operator.source_map(case)[at]
    pool = np.concatenate([tensor.ravel() for tensor in case.values.values()])
    for place in places:
        holders = np.flatnonzero(same(pool, np.full_like(pool, got.flat[place])))
        found = f", not {_element(case, holders[0] + 1)}" if holders.size == 1 else ""
        yield f"{_index(place, got)} should be {_element(case, sources.flat[place])}{found}"


def _element(case: Case, number: int) -> str:
    for name, tensor in case.values.items():
        if 0 < number <= tensor.size:
            return name + _index(number - 1, tensor) if tensor.ndim else name
        number -= tensor.size
    return "the default fill"


def _index(place: int, tensor: np.ndarray) -> str:
    return str([int(each) for each in np.unravel_index(place, tensor.shape)])
