"""Values that chance never brings together, written over those of a drawn case."""

from collections.abc import Iterable

import numpy as np

from ...reference.case import Case
from ...reference.dtypes import family
from . import edits
from .features import Edit
from .values import specials

EVERY_SPECIAL = "every special value"
ENDS = ("lowest", "highest")


def blanks(names: Iterable[str]) -> dict[str, Edit]:
    """One input of zeros or of ones. As a constant, it invites a rewrite of the node."""
    return {f"{name} all {number}": _blank(name, number) for name in names for number in (0, 1)}


def at_limits(name: str, ends: Iterable[str] = ENDS) -> dict[str, Edit]:
    """The last element of an integer input at an end of its type, where sums with it overflow."""
    return {f"{end} {name}": at_limit(name, end) for end in ends}


def at_limit(name: str, end: str) -> Edit:
    def edit(case: Case) -> Case:
        info = np.iinfo(case.inputs[name].dtype)
        return edits.set_element(name, -1, info.min if end == "lowest" else info.max)(case)

    return edit


def every_special(case: Case) -> Case:
    return _specials(next(iter(case.values), ""), 0)(case)


def each_special(name: str) -> dict[str, Edit]:
    """For a tensor with room for only a value or two."""
    return {f"{name} special {n}": _specials(name, n) for n in range(specials("float32").size)}


def _specials(name: str, first: int) -> Edit:
    def edit(case: Case) -> Case:
        if name not in case.values or family(case.dtype) not in ("float", "integer", "string"):
            return case
        stock = np.roll(specials(case.dtype), -first)
        return case.with_tensors(**{name: np.resize(stock, case.values[name].shape)})

    return edit


def _blank(name: str, number: int) -> Edit:
    def edit(case: Case) -> Case:
        value = ("", "1")[number] if case.dtype == "string" else number
        return case.with_inputs(**{name: np.full_like(case.inputs[name], value)})

    return edit
