"""Small changes to a valid case, for shrinking it, varying it and making near-twins of it."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ...reference.case import Case
from ...reference.contract import lowest_opset, problem
from ...reference.dtypes import DTYPES, differences, dtype_name, family
from ...reference.operators import bulk
from ...reference.schema import Attribute, holds_values, schema
from . import values
from .features import Edit

# One changed integer can ask for a vast output, so an edit may make a case only so much larger.
_MOST_GROWTH, _ANY_GROWTH_UP_TO = 4, 2**17


def apply(edit: Edit, case: Case) -> Case | None:
    """Return the edited case, or None where the edit does not fit, or leaves it invalid or vast."""
    try:
        with np.errstate(all="ignore"):
            edited = edit(case)
    except (LookupError, ValueError, OverflowError):
        return None
    if problem(edited):
        return None
    is_vast = bulk(edited) > max(edited.size, _MOST_GROWTH * bulk(case), _ANY_GROWTH_UP_TO)
    return None if is_vast else edited


def other_inputs(case: Case) -> list[str]:
    """The inputs that hold indices, offsets, sizes or conditions."""
    return [name for name in case.inputs if not holds_values(case.op, name)]


def recount(dtype: str | None = None, start: int = 0) -> Edit:
    """Replace the values by 1, 2, 3…, carrying on from one input to the next."""

    def edit(case: Case) -> Case:
        inputs, at = {}, start
        for name, old in case.values.items():
            inputs[name] = values.counting(dtype or case.dtype, old.size, at).reshape(old.shape)
            at += old.size
        return _at_an_opset_that_fits(case.with_tensors(**inputs))

    return edit


def recast(dtype: str) -> Edit:
    """Change the element type. A value at the end of its range moves to the end of the new one."""

    def edit(case: Case) -> Case:
        inputs = {name: converted(tensor, dtype) for name, tensor in case.values.items()}
        return _at_an_opset_that_fits(case.with_tensors(**inputs))

    return edit


def set_attribute(name: str, value: Attribute) -> Edit:
    return lambda case: _at_an_opset_that_fits(case.with_attributes(**{name: value}))


def without_attribute(name: str) -> Edit:
    def edit(case: Case) -> Case:
        kept = {other: value for other, value in case.attributes.items() if other != name}
        return case.replace(attributes=kept)

    return edit


def with_defaults(case: Case) -> Case:
    """Spell out the attributes that are left to their defaults."""
    return case.replace(attributes={**schema(case.op, case.opset).defaults, **case.attributes})


def without_input(name: str) -> Edit:
    """Leave an input out. Those after it in a variadic list move up."""

    def edit(case: Case) -> Case:
        signature = schema(case.op).inputs
        kept = [other for other in case.inputs if other != name]
        renamed = map(signature.name, range(len(kept))) if signature.formals[-1].variadic else kept
        names = dict(zip(kept, renamed, strict=True))
        return case.replace(
            inputs={names[old]: case.inputs[old] for old in kept},
            constants=[names[old] for old in kept if old in case.constant_inputs],
        )

    return edit


def set_input(name: str, tensor: np.ndarray) -> Edit:
    return lambda case: case.with_inputs(**{name: np.asarray(tensor)})


def set_tensor(name: str, tensor: np.ndarray) -> Edit:
    """Replace an input or an attribute."""
    return lambda case: case.with_tensors(**{name: tensor})


def set_element(name: str, place: int, value: object) -> Edit:
    def edit(case: Case) -> Case:
        tensor = (case.inputs | case.values)[name].copy()
        tensor.flat[place] = value
        return case.with_tensors(**{name: tensor})

    return edit


def with_integers(case: Case, name: str, numbers: int | Sequence[int]) -> Case:
    """Replace a number or a list, be it an input or an attribute."""
    if name in case.inputs:
        return case.with_inputs(**{name: np.array(numbers, case.inputs[name].dtype)})
    return case.with_attributes(**{name: numbers if isinstance(numbers, int) else tuple(numbers)})


def respell(**changes: object) -> Edit:
    """Change how the node is written down: its opset, constants or blank input."""
    return lambda case: case.replace(**changes)


def limits(dtype: str) -> tuple[Any, ...]:
    """The largest and smallest value of a type that has them."""
    if family(dtype) not in ("integer", "float"):
        return ()
    info = (np.iinfo if family(dtype) == "integer" else ml_dtypes.finfo)(DTYPES[dtype])
    return info.max, info.min


def converted(tensor: np.ndarray, dtype: str) -> np.ndarray:
    source = dtype_name(tensor.dtype)
    if "string" in (source, dtype) and source != dtype:
        raise ValueError("strings and numbers do not convert")
    plain = tensor if family(dtype) == "complex" or source == "string" else np.real(tensor)
    result = np.array(plain).astype(DTYPES[dtype])
    for old, new in zip(limits(source), limits(dtype), strict=False):
        if old:
            result[tensor == old] = new
    return result


def _at_an_opset_that_fits(case: Case) -> Case:
    lowest = lowest_opset(case)
    return lowest if lowest.opset > case.opset else case


def are_equal(first: Case, second: Case) -> bool:
    if spelling(first) != spelling(second):
        return False
    return all(
        a is b or (a.shape == b.shape and a.dtype == b.dtype and not differences(a, b).size)
        for a, b in zip(first.inputs.values(), second.inputs.values(), strict=True)
    )


def spelling(case: Case) -> object:
    """All of a case but its inputs' contents, to compare with another's."""
    node = case.node
    attributes = {name: repr(value) for name, value in node.attributes.items()}
    return case.opset, node.inputs, node.outputs, attributes, set(case.constants)
