"""OneHot's cases and coverage plan."""

from collections.abc import Iterator
from math import prod
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.dtypes import DTYPES, differences, family
from ..generate import edits, fillings, invalid
from ..generate.axes import Axis, Entry
from ..generate.common import AXIS_PLACE, INNER, NEGATIVE_AXIS, OUTER, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, Feature, cross
from .families.along import LENGTH, Along, Lengthwise
from .families.plain import flag

_WIDE = ("int64", "int32", "float64")
_TYPES = (*_WIDE, "float32", "float16", "int16", "int8", "uint8", "uint16", "uint32", "uint64")
INDEX_DTYPE = Feature[str]("index_dtype", _TYPES, lambda case: case.data.dtype.name)
DEPTH_DTYPE = Feature[str]("depth_dtype", _TYPES, lambda case: case.inputs["depth"].dtype.name)
DEPTH_RANK = flag("depth_in_a_list", "depth of rank 1", lambda case: case.inputs["depth"].ndim)
INDICES = Feature[str]("classes", ("inside", "negative", "just outside", "far outside"))
_FAR = (2**8, 2**16, 2**31, 2**32, 2**62)


def _has_fraction(case: Case) -> bool:
    return any((case.inputs[name] % 1).any() for name in ("indices", "depth"))


FRACTION = flag("fraction", "a fraction", _has_fraction)


class _Depth(Lengthwise, Entry):
    """The new axis."""


class OneHot(Along):
    name = "OneHot"
    never_empty = (LENGTH,)
    ranks = RANK.values[1:]  # of the output: ONNX's shape inference refuses a single index
    own_features: ClassVar = (INDEX_DTYPE, DEPTH_DTYPE, DEPTH_RANK, INDICES, FRACTION)
    paths: ClassVar = (INDICES,)
    own_fillings: ClassVar = {**fillings.each_special("values"), **fillings.at_limits("indices")}
    own_corruptions: ClassVar = {
        **invalid.at_limits("depth"),
        **invalid.of_a_list("values"),
        "three values": lambda case: case.with_inputs(values=np.resize(case.inputs["values"], 3)),
        "one value": lambda case: case.with_inputs(values=case.inputs["values"][:1]),
        "two depths": invalid.with_extra_axis("depth"),
        "negative depth": edits.set_element("depth", 0, -2),
    }
    usual = corruptible = {INDEX_DTYPE: "int64", DEPTH_DTYPE: "int64"}  # noqa: RUF012
    with_a_default: ClassVar = {AXIS_PLACE: "last", NEGATIVE_AXIS: True}
    revealing: ClassVar = {INDICES: "inside"}

    def crossings(self) -> Iterator[Crossing]:
        yield cross(FRACTION, (INDEX_DTYPE, ("float32", "float64")), INDICES)
        yield from (each for each in super().crossings() if FRACTION not in each.axes)
        yield cross(INDEX_DTYPE, INDICES)
        yield cross((self.filling, tuple(self.own_fillings)), given=self.usual)

    def build(self, draft: Draft) -> Case:
        (shape, axis, spelt), choices = self.lanes(draft), draft.choices
        types = (
            _WIDE[:2] if shape[axis] > 100 else ("int64",) * 8 + ("int32", "float32") * 2 + _TYPES
        )
        index_type, depth_type = (draft.pick(each, types) for each in (INDEX_DTYPE, DEPTH_DTYPE))
        has_fraction = draft.pick(FRACTION)
        depth = _typed(np.array(shape[axis]), depth_type, has_fraction and shape[axis] < 100)
        places = shape[:axis] + shape[axis + 1 :]
        indices = _indices(draft, prod(places), int(depth)).reshape(places)
        pair = draft.tensor((2,))
        if not differences(pair[:1], pair[1:]).size or (draft.is_free and choices.one_in(4)):
            pair = np.array(["", "1"] if draft.dtype == "string" else [0, 1], DTYPES[draft.dtype])
        inputs = {
            "indices": _typed(indices, index_type, has_fraction),
            "depth": depth.reshape(1) if draft.pick(DEPTH_RANK) else depth,
            "values": pair,
        }
        return draft.finish(inputs, axis=spelt)

    def axes(self, case: Case) -> list[Axis]:
        axis = case.attribute("axis") % (case.data.ndim + 1)
        sides = (
            Axis(OUTER if at < axis else INNER, {"indices": at}) for at in range(case.data.ndim)
        )
        return [*sides, _Depth(LENGTH, {"depth": 0})]


def _indices(draft: Draft, count: int, depth: int) -> np.ndarray:
    choices, kind = draft.choices, draft.pick(INDICES, ("inside", "negative", *INDICES.values))
    indices = choices.slots(count, depth)
    if count and draft.cliff:
        indices[-1] = depth - 1
    if kind != "inside" and count:
        odd = choices.flags(count)
        shifts = {"negative": [-depth], "just outside": [depth, -2 * depth]}
        indices[odd] += choices.rng.choice(
            shifts.get(kind, [*_FAR, *(-n for n in _FAR)]), odd.sum()
        )
    return indices


def _typed(numbers: np.ndarray, dtype: str, has_fraction: bool) -> np.ndarray:
    """Held within the type. A fraction goes away from zero, so that a cast takes it off again."""
    highest, lowest = (max(min(int(end), 2**63 - 1), -(2**63)) for end in edits.limits(dtype))
    held = np.clip(numbers, lowest, highest)
    if family(dtype) == "float" and has_fraction:
        held = held + np.where(held < 0, -0.75, 0.75)
    return np.array(held).astype(dtype)


SUBJECT = OneHot()
