"""Near-twins of a case: what a cache with too short a key would take for the same one."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from ...reference.case import Case
from ...reference.dtypes import DTYPES, family
from ...reference.schema import schema
from . import edits
from .axes import Axis
from .features import Edit, Feature
from .subject import Subject

# In what a twin differs. "bits" is the same integers with or without a sign.
TWIN = Feature[str]("twin", ("values", "indices", "mode", "shape", "attribute", "dtype", "bits"))
_MOST_DTYPES, _MOST_SHAPES = 3, 4


def twin_edits(subject: Subject, case: Case, dtypes: Sequence[str]) -> Iterator[tuple[str, Edit]]:
    """Edits that change a case in one respect, each after that respect's name."""
    yield "values", edits.recount(start=40)
    for name in edits.other_inputs(case):
        # Each tends to keep an index in range: ~i mirrors it, and a lower start still fits.
        tensor = case.inputs[name]
        mirrored = -1 - tensor if tensor.dtype.kind == "f" else ~tensor
        for other in (mirrored, tensor // 2, np.flip(tensor).copy()):
            if not np.array_equal(other, tensor):
                yield "indices", edits.set_input(name, other)
    yield from subject.twins(case)
    mode = subject.mode
    for value in mode.values if mode else ():
        if mode and value != case.attribute(mode.name):
            yield "mode", edits.set_attribute(mode.name, value)
    for name, options in subject.operator.choices.items():
        for value in options if not (mode and name == mode.name) else ():
            if isinstance(value, str) and value != case.attribute(name):
                yield "attribute", edits.set_attribute(name, value)
    for name in schema(case.op).attributes:
        if isinstance(value := case.attribute(name), int) and not (mode and name == mode.name):
            yield "attribute", edits.set_attribute(name, value + 1)
            yield "attribute", edits.set_attribute(name, value - 1)
    for name, value in case.attributes.items():
        if isinstance(value, tuple) and len(set(value)) > 1:
            yield "attribute", edits.set_attribute(name, value[1:] + value[:1])
        elif isinstance(value, tuple) and value:
            yield "attribute", edits.set_attribute(name, tuple(~each for each in value))
    others = [name for name in dtypes if name != case.dtype]
    others.sort(key=lambda name: (DTYPES[name].itemsize != DTYPES[case.dtype].itemsize, name))
    for dtype in others[:_MOST_DTYPES]:
        yield "dtype", edits.recount(dtype)
    other_sign = case.dtype.removeprefix("u") if case.dtype.startswith("u") else f"u{case.dtype}"
    if family(case.dtype) == "integer" and other_sign in dtypes:
        views = {name: tensor.view(other_sign) for name, tensor in case.values.items()}
        yield "bits", lambda now: now.with_tensors(**views)
    axes = [axis for axis in subject.axes(case) if axis.extent and axis.length(case) > 1]
    for axis in axes[:_MOST_SHAPES]:
        yield "shape", lambda now, axis=axis: axis.keep(now, np.arange(axis.length(now) - 1))
    for first, second in list(combinations(axes, 2))[:_MOST_SHAPES]:
        if first.length(case) != second.length(case):
            yield "shape", _exchange(first, second)


def twin(subject: Subject, edit: Edit, case: Case, max_opset: int) -> Case | None:
    """The edited case, if it is one that ONNX permits."""
    edited = edits.apply(edit, case)
    if edited is None or edited.opset > max_opset or subject.operator.forbidden(edited):
        return None
    return edited


def _exchange(first: Axis, second: Axis) -> Edit:
    """Give two axes each other's length, which keeps a tensor's size and rank."""
    return lambda case: second.resize(first.resize(case, second.length(case)), first.length(case))
