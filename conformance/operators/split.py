"""Split's cases and coverage plan."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.definition import axis_of
from ...reference.operators.split import part_sizes
from ..generate import edits, invalid
from ..generate.axes import Axis
from ..generate.common import (
    AXIS_PLACE,
    BLANK_INPUT,
    CONSTANTS,
    EVERY_AXIS,
    FIRST_AXIS,
    INNER,
    OPSET,
    OUTER,
    PARTS,
    axes_around,
)
from ..generate.draft import Draft
from ..generate.features import BOTH, Crossing, Edit, Extent, Feature, cross
from ..generate.outline import OpsetsWith, from_opset
from ..generate.subject import Subject


def _form(case: Case) -> str:
    if "split" in case.inputs or "split" in case.attributes:
        return "input" if "split" in case.inputs else "attribute"
    return "num_outputs" if "num_outputs" in case.attributes else "absent"


def _spelt(form: str, sizes: Sequence[int]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The inputs and the attributes that ask for some sizes."""
    inputs = {"split": np.array(sizes, np.int64)} if form == "input" else {}
    attributes = {"attribute": {"split": tuple(sizes)}, "num_outputs": {"num_outputs": len(sizes)}}
    return inputs, attributes.get(form, {})


def _with_sizes(case: Case, sizes: Sequence[int]) -> Case:
    inputs, attributes = _spelt(_form(case), sizes)
    return case.with_inputs(**inputs).with_attributes(**attributes).replace(outputs=len(sizes))


def _without_part(case: Case, at: int) -> Case:
    sizes = part_sizes(case)
    start = sum(sizes[:at])
    rest = np.delete(case.data, slice(start, start + sizes.pop(at)), axis_of(case))
    return _with_sizes(case.with_inputs(input=rest), sizes)


def _all_shorter(case: Case) -> Case:
    """By the same amount, which keeps the remainder that `num_outputs` leaves."""
    sizes = part_sizes(case)
    shorter = [size - max(min(sizes) - 1, 0) for size in sizes]
    kept = case.data.take(np.arange(sum(shorter)), axis_of(case))
    return _with_sizes(case.with_inputs(input=kept), shorter)


def _plainer_parts(case: Case) -> Iterator[Edit]:
    yield from (partial(_without_part, at=at) for at in reversed(range(len(case.node.outputs))))
    yield _all_shorter


class _Cut(Axis):
    """The axis that is split. The sizes follow its length."""

    def keep(self, case: Case, kept: np.ndarray) -> Case:
        ends = np.searchsorted(kept, np.cumsum([0, *part_sizes(case)]))
        return _with_sizes(super().keep(case, kept), np.diff(ends).tolist())

    def resize(self, case: Case, length: int) -> Case:
        *others, _ = part_sizes(case)
        return _with_sizes(super().resize(case, length), [*others, length - sum(others)])


def _bad_sizes(form: str) -> dict[str, invalid.Corruption]:
    """Each rewrites two sizes. Those that wrap add up to the length in int64."""
    wrong: dict[str, Callable[[int, int], list[int]]] = {
        "too large": lambda a, b: [a, b + 3],
        "too small": lambda a, b: [a, b - 1],
        "negative": lambda a, b: [a + b + 1, -1],
        "that wrap": lambda a, b: [2**63 - 1, 2**63 - 1, a + b + 2],
        "at their lowest": lambda a, b: [-(2**63), a + b - 2**63],
    }

    def corrupt(case: Case, sizes: Callable[[int, int], list[int]]) -> Case:
        first, second = part_sizes(case)
        return _with_sizes(case, sizes(first, second))

    spoil = {f"sizes {how}": partial(corrupt, sizes=sizes) for how, sizes in wrong.items()}
    spoil |= {"too few sizes": edits.respell(outputs=3), "too many sizes": edits.respell(outputs=1)}
    return invalid.given({SIZES: form}, {f"{name} ({form})": edit for name, edit in spoil.items()})


LENGTH = Extent("length")  # of the axis that is split
SIZES = Feature[str](
    "sizes", ("input", "attribute", "num_outputs", "absent"), _form, simplify=_plainer_parts
)
EMPTY_PART = Feature(
    "empty_part", BOTH, lambda case: 0 in part_sizes(case), "an empty part", odd=[True]
)
UNEVEN = Feature("uneven", BOTH, lambda case: len(set(part_sizes(case))) > 1, "unequal parts")
_OF_THE_INPUT = {
    "split of rank 2": invalid.with_extra_axis("split"),
    "split of rank 0": invalid.without_an_axis("split"),
    "split with num_outputs": edits.set_attribute("num_outputs", 2),
}
_OF_NUM_OUTPUTS = {
    **{f"num_outputs of {n}": edits.set_attribute("num_outputs", n) for n in (-1, 0, 1, 3)},
    **invalid.attribute_at_limits("num_outputs"),
    "no split and no num_outputs": edits.without_attribute("num_outputs"),
}


class Split(Subject):
    name = "Split"
    extents = (LENGTH, OUTER, INNER)
    own_features: ClassVar = (SIZES, EMPTY_PART, UNEVEN)
    own_corruptions: ClassVar = {
        **_bad_sizes("input"),
        **_bad_sizes("attribute"),
        **invalid.given({SIZES: "input", OPSET: 18}, _OF_THE_INPUT),
        **invalid.given({SIZES: "num_outputs"}, _OF_NUM_OUTPUTS),
        **invalid.given({SIZES: "absent", LENGTH: 4}, {"no equal parts": edits.respell(outputs=3)}),
    }
    corruptible: ClassVar = {PARTS: 2, EMPTY_PART: False}
    with_every_input: ClassVar = {SIZES: "input"}
    with_a_default = FIRST_AXIS

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        old = {"attribute": range(11, 13), "absent": range(11, 18)}
        return {SIZES: {**old, "input": from_opset(13), "num_outputs": from_opset(18)}}

    def crossings(self) -> Iterator[Crossing]:
        yield EVERY_AXIS
        yield cross(SIZES, (PARTS, PARTS.values[1:]))
        yield cross((SIZES, SIZES.values[:3]), UNEVEN, AXIS_PLACE)
        yield cross((SIZES, SIZES.values[:2]), EMPTY_PART, (CONSTANTS, ("none", "all")))
        yield cross(BLANK_INPUT, given={SIZES: "num_outputs"})

    def build(self, draft: Draft) -> Case:
        rank, axis, spelt = draft.axis()
        shapes = draft.extents({LENGTH: 1, OUTER: axis, INNER: rank - axis - 1})
        form, sizes = _draw_sizes(draft, shapes[LENGTH][0])
        inputs, attributes = _spelt(form, sizes)
        data = draft.tensor((*shapes[OUTER], sum(sizes), *shapes[INNER]))
        return draft.finish({"input": data, **inputs}, outputs=len(sizes), axis=spelt, **attributes)

    def axes(self, case: Case) -> list[Axis]:
        return [*axes_around(case, ["input"]), _Cut(LENGTH, {"input": axis_of(case)})]


def _draw_sizes(draft: Draft, length: int) -> tuple[str, list[int]]:
    """Sizes that add up to the length, or to a little more if the parts need it."""
    has_empty = draft.pinned(EMPTY_PART, False)
    is_uneven = has_empty or draft.pinned(UNEVEN, False)
    forms = ["input", "input", "attribute"]
    if not has_empty:
        forms += ["num_outputs", "num_outputs"] if is_uneven else ["num_outputs", "absent"] * 2
    form, count = draft.pick(SIZES, forms), draft.parts(2 if is_uneven else 1)
    if length == 1 and LENGTH in draft.pins and not is_uneven:
        count = 1
    may_differ = length > 0 and count > 1 and form != "absent"
    if not may_differ or not (is_uneven or draft.pick(UNEVEN, (False, True, True))):
        return form, [-(-length // count)] * count
    if form == "num_outputs":  # the last part is short by less than the number of parts
        size = max(2, -(-length // count) + 1)
        most = min(count - 1, size if draft.is_free else size - 1)
        return form, [size] * (count - 1) + [size - draft.choices.between(1, most)]
    has_empty = draft.pick(EMPTY_PART, (False, False, True) if draft.is_free else [False])
    sizes = draft.part_lengths(max(1, length // count), count, has_empty=has_empty)
    longest = sizes.index(max(sizes))
    sizes[longest] += max(length - sum(sizes), 1 if len(set(sizes)) == 1 else 0)
    return form, sizes


SUBJECT = Split()
