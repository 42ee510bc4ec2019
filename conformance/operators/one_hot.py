"""OneHot's cases and coverage plan."""

from collections.abc import Iterator
from math import prod
from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.dtypes import DTYPES, differences, family
from ..generate import edits, fillings, invalid
from ..generate.axes import Axis, Entry
from ..generate.choices import weights
from ..generate.common import AXIS_PLACE, INNER, NEGATIVE_AXIS, OUTER, RANK
from ..generate.draft import Draft
from ..generate.features import Crossing, Feature, Pins, cross
from .families.along import LENGTH, Along, Lengthwise
from .families.plain import flag

_TYPES = (
    *("int64", "int32", "float32", "float64", "float16"),
    *("int16", "int8", "uint8", "uint16", "uint32", "uint64"),
)
_TYPE_WEIGHTS = weights({"int64": 8, "int32": 2, "float32": 2}) + _TYPES
INDEX_DTYPE = Feature[str]("index_dtype", _TYPES, lambda case: case.data.dtype.name)
DEPTH_DTYPE = Feature[str]("depth_dtype", _TYPES, lambda case: case.inputs["depth"].dtype.name)
DEPTH_RANK = flag("depth_in_a_list", "depth of rank 1", lambda case: case.inputs["depth"].ndim)
INDICES = Feature[str]("classes", ("inside", "negative", "just outside", "far outside"))
_IN_INT64: Pins = {INDEX_DTYPE: "int64", DEPTH_DTYPE: "int64"}
_FAR = (2**8, 2**16, 2**31, 2**32, 2**62)


def _has_fraction(case: Case) -> bool:
    return any((case.inputs[name] % 1).any() for name in ("indices", "depth"))


FRACTION = flag("fraction", "a fraction", _has_fraction)


class _Depth(Lengthwise, Entry):
    """The new axis."""


class OneHot(Along):
    name = "OneHot"
    has_giants = False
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
    usual = corruptible = _IN_INT64
    with_a_default: ClassVar = {AXIS_PLACE: "last", NEGATIVE_AXIS: True}
    revealing: ClassVar = {INDICES: "inside"}

    def crossings(self) -> Iterator[Crossing]:
        yield cross(FRACTION, (INDEX_DTYPE, ("float32", "float64")), INDICES)
        yield from (each for each in super().crossings() if FRACTION not in each.axes)
        yield cross(INDEX_DTYPE, INDICES)
        # More classes than the indices' own type can count.
        deep: Pins = {INDICES: "negative", DEPTH_DTYPE: "int64"}
        yield cross((INDEX_DTYPE, ("int8", "uint8")), (LENGTH, [300]), given=deep)
        yield cross((self.filling, tuple(self.own_fillings)), given=self.usual)

    def build(self, draft: Draft) -> Case:
        shape, axis, spelt = self.lanes(draft)
        has_fraction, is_deep = draft.pick(FRACTION), shape[axis] > 100
        wide = ("int64", "int32")
        index_type = draft.pick(INDEX_DTYPE, wide if draft.cliff else _TYPE_WEIGHTS)
        depth_type = draft.pick(DEPTH_DTYPE, wide if is_deep else _TYPE_WEIGHTS)
        depth = _typed(np.array(shape[axis]), depth_type, has_fraction and not is_deep)
        places = shape[:axis] + shape[axis + 1 :]
        indices = _indices(draft, prod(places), int(depth)).reshape(places)
        inputs = {
            "indices": _typed(indices, index_type, has_fraction),
            "depth": depth.reshape(1) if draft.pick(DEPTH_RANK) else depth,
            "values": _off_and_on(draft),
        }
        return draft.finish(inputs, axis=spelt)

    def axes(self, case: Case) -> list[Axis]:
        rank = case.data.ndim
        axis = case.attribute("axis") % (rank + 1)
        sides = (Axis(OUTER if at < axis else INNER, {"indices": at}) for at in range(rank))
        return [*sides, _Depth(LENGTH, {"depth": 0})]


def _indices(draft: Draft, count: int, depth: int) -> np.ndarray:
    choices, kind = draft.choices, draft.pick(INDICES, ("inside", "negative", *INDICES.values))
    indices = choices.slots(count, depth)
    if count and draft.cliff:  # a great depth is tested only by reaching its far end
        indices[-1] = depth - 1
    if count and kind != "inside":
        far = [sign * size for size in _FAR for sign in (1, -1)]
        shifts = {"negative": [-depth], "just outside": [depth, -2 * depth], "far outside": far}
        moved = choices.flags(count)
        indices[moved] += choices.rng.choice(shifts[kind], moved.sum())
    return indices


def _off_and_on(draft: Draft) -> np.ndarray:
    """Two values that differ. Now and then they are 0 and 1, for which runtimes have a path."""
    pair = draft.tensor((2,))
    if differences(pair[:1], pair[1:]).size and not (draft.is_free and draft.choices.one_in(4)):
        return pair
    return np.array(["", "1"] if draft.dtype == "string" else [0, 1], DTYPES[draft.dtype])


def _typed(numbers: np.ndarray, dtype: str, has_fraction: bool) -> np.ndarray:
    """Held within the type. A fraction goes away from zero, so that a cast takes it off again."""
    highest, lowest = map(int, edits.limits(dtype))
    held = np.clip(numbers, max(lowest, -(2**63)), min(highest, 2**63 - 1))
    if family(dtype) == "float" and has_fraction:
        held = held + np.where(held < 0, -0.75, 0.75)
    return np.array(held).astype(dtype)


SUBJECT = OneHot()
