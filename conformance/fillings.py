"""Values that chance never brings together, written over those of a drawn case."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np

from ..reference.case import Case
from ..reference.dtypes import family
from ..reference.operators import operator_of
from ..reference.scatter import Scatter
from .values import specials

Filling = Callable[[Case], Case]
# Enough elements for every pair of special values.
PAIRS = specials("float32").size ** 2


def blanks(names: Sequence[str]) -> dict[str, Filling]:
    """One input of zeros or of ones. As a constant, it invites a rewrite of the node."""
    return {f"{name} all {n}": partial(_blank, name, n) for name in names for n in (0, 1)}


def _blank(name: str, number: int, case: Case) -> Case:
    value = "1" * number if case.dtype == "string" else number
    return case.with_inputs(**{name: np.full_like(case.inputs[name], value)})


def _special_pairs(case: Case) -> Case:
    """Each special value meets each, itself included, in a reduction of two terms."""
    odd, data, updates = specials(case.dtype), case.data.copy(), case.inputs["updates"]
    turns = np.arange(updates.size).reshape(updates.shape)
    data.put(cast(Scatter, operator_of(case)).targets(case), odd.take(turns, mode="wrap"))
    return case.with_inputs(data=data, updates=odd.take(turns // odd.size, mode="wrap"))


def _one_sign(case: Case) -> Case:
    """Zero would win every comparison, which shows if a kernel starts from it."""
    if family(case.dtype) not in ("float", "integer"):
        return case
    sizes = {name: np.abs(case.inputs[name]) for name in ("data", "updates")}
    negative = case.attribute("reduction") == "max"
    return case.with_inputs(**{name: -size if negative else size for name, size in sizes.items()})


def _all_equal(case: Case) -> Case:
    """Every comparison ties, and every mean divides with no remainder."""
    value = case.data.flat[0]
    return case.with_inputs(**{n: np.full_like(case.inputs[n], value) for n in ("data", "updates")})


FOR_SCATTERS: dict[str, Filling] = {
    "special pairs": _special_pairs,
    "one sign": _one_sign,
    "all equal": _all_equal,
}
