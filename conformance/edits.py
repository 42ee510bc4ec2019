"""Small changes to a valid case, for shrinking it, varying it and making near-twins of it."""

from collections.abc import Callable

import ml_dtypes
import numpy as np

from ..reference.case import Case
from ..reference.contract import lowest_opset, problem
from ..reference.dtypes import DTYPES, dtype_name, family
from ..reference.schema import schema
from . import values
from .operators import SUBJECTS
from .subject import Axis

Edit = Callable[[Case], Case]


def apply(edit: Edit, case: Case) -> Case | None:
    """Return the edited case, or None where the edit does not fit or leaves it invalid."""
    try:
        with np.errstate(all="ignore"):
            edited = edit(case)
    except (LookupError, ValueError, OverflowError):
        return None
    return None if problem(edited) else edited


def keep(axis: Axis, kept: np.ndarray) -> Edit:
    """Cut an axis down to some sorted positions. Indices follow what they addressed."""

    def edit(case: Case) -> Case:
        cut = {
            name: case.inputs[name].take(kept[kept < case.inputs[name].shape[at]], at)
            for name, at in axis.members.items()
        }
        if axis.addressed_by:
            cut["indices"] = case.inputs["indices"].copy()
            old = cut["indices"][axis.addressed_by]
            new = np.searchsorted(kept, old % axis.length(case)).clip(max=kept.size - 1)
            old[...] = new - kept.size * (old < 0)
        return SUBJECTS[case.op].after_cut(case.with_inputs(**cut), axis, kept)

    return edit


def addressed(case: Case, axis: Axis) -> np.ndarray:
    """The positions on an addressed axis that some index uses."""
    return np.unique(case.inputs["indices"][axis.addressed_by] % axis.length(case))


def drop(axis: Axis) -> Edit:
    """Remove an axis of length 1."""

    def edit(case: Case) -> Case:
        inputs = {name: case.inputs[name].squeeze(at) for name, at in axis.members.items()}
        if axis.addressed_by:
            inputs["indices"] = np.delete(case.inputs["indices"], axis.addressed_by[1], axis=-1)
        dropped = case.with_inputs(**inputs)
        gone = axis.members.get(next(iter(case.inputs)))
        if gone is not None and "axis" in schema(case.op).defaults:
            old = case.attribute("axis")
            ahead = gone < old % case.data.ndim
            new = old - ahead if old >= 0 else old + (not ahead)
            dropped = dropped if new == old else dropped.with_attributes(axis=new)
        return SUBJECTS[case.op].after_drop(dropped, axis)

    return edit


def exchange(first: Axis, second: Axis) -> Edit:
    """Give two axes each other's length, which keeps a tensor's size and rank."""

    def edit(case: Case) -> Case:
        shapes = {name: list(tensor.shape) for name, tensor in case.inputs.items()}
        for axis, other in ((first, second), (second, first)):
            for name, at in axis.members.items():
                shapes[name][at] = other.length(case)
        edited = case.with_inputs(**{n: np.resize(case.inputs[n], s) for n, s in shapes.items()})
        for axis in (first, second):
            if axis.addressed_by and axis.length(edited):
                edited.inputs["indices"][axis.addressed_by] %= axis.length(edited)
        return edited

    return edit


def recount(dtype: str | None = None, start: int = 0) -> Edit:
    """Replace the values by 1, 2, 3…, carrying on from one input to the next."""

    def edit(case: Case) -> Case:
        inputs, at = {}, start
        for name in SUBJECTS[case.op].value_inputs:
            old = case.inputs[name]
            inputs[name] = values.counting(dtype or case.dtype, old.size, at).reshape(old.shape)
            at += old.size
        return _at_an_opset_that_fits(case.with_inputs(**inputs))

    return edit


def recast(dtype: str) -> Edit:
    """Change the element type. A value at the end of its range moves to the end of the new one."""

    def edit(case: Case) -> Case:
        names = SUBJECTS[case.op].value_inputs
        inputs = {name: _converted(case.inputs[name], dtype) for name in names}
        return _at_an_opset_that_fits(case.with_inputs(**inputs))

    return edit


def set_attribute(name: str, value: int | str) -> Edit:
    return lambda case: _at_an_opset_that_fits(case.with_attributes(**{name: value}))


def set_element(name: str, place: int, value: object) -> Edit:
    def edit(case: Case) -> Case:
        tensor = case.inputs[name].copy()
        tensor.flat[place] = value
        return case.with_inputs(**{name: tensor})

    return edit


def limits(dtype: str) -> tuple[object, ...]:
    """The largest and smallest value of a type that has them."""
    if family(dtype) not in ("integer", "float"):
        return ()
    info = (np.iinfo if family(dtype) == "integer" else ml_dtypes.finfo)(DTYPES[dtype])
    return info.max, info.min


def _converted(tensor: np.ndarray, dtype: str) -> np.ndarray:
    source = dtype_name(tensor.dtype)
    if "string" in (source, dtype) and source != dtype:
        raise ValueError("strings and numbers do not convert")
    plain = tensor if family(dtype) == "complex" or source == "string" else np.real(tensor)
    converted = plain.astype(DTYPES[dtype])
    for old, new in zip(limits(source), limits(dtype), strict=False):
        if old:
            converted[tensor == old] = new
    return converted


def _at_an_opset_that_fits(case: Case) -> Case:
    lowest = lowest_opset(case)
    return lowest if lowest.opset > case.opset else case
