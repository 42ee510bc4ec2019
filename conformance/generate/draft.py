"""A case being drawn. What is pinned is taken as given, and the rest is chosen."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ...reference.case import Case
from ...reference.contract import lowest_opset
from ...reference.definition import Shape
from ...reference.schema import Attribute, holds_values, schema
from . import shapes
from .choices import Choices
from .common import (
    AXIS_PLACE,
    BLANK_INPUT,
    CLIFF,
    CONSTANTS,
    DEFAULTS,
    DTYPE,
    FORM,
    INNER,
    LEAST_RANK,
    MAX_OPSET,
    NEGATIVE_AXIS,
    OPSET,
    OUTER,
    PARTS,
    RANK,
    VALUES,
    is_same,
)
from .features import Extent, Feature, Pins, T, pinned
from .outline import Outline

# In each list of options the plainest comes first, to shrink toward; repeats add weight.
_RANKS = (1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8)
_PARTS = (1, *(2, 3) * 5, 4, 4, 5, 5, *PARTS.values[2:])
_STYLES = ("counting",) * 2 + ("exact",) * 5 + ("rough", "any-bits") + ("special",) * 3
_FORMS = ("small",) * 19 + ("tile",) * 5
_LEAST_FORMS = ("ones", "empty", "empty")
_CONSTANTS = ("none",) * 5 + ("indices", "indices", "values", "all")


class Draft:
    def __init__(self, choices: Choices, outline: Outline, pins: Pins) -> None:
        self.choices, self.outline, self.pins = choices, outline, pins
        cells = outline.cells(pins)
        self.dtype = self.pick(DTYPE, list(cells))
        self.mode: Any = outline.mode and self.pick(outline.mode, cells[self.dtype])
        self.cliff = self.pinned(CLIFF, 0)
        self.size = self.pinned(outline.size, "")
        style = self.pinned(VALUES, "exact" if self.cliff > 2**16 else "")
        self.style = choices.begin(self.dtype, style or None) or choices.pick(_STYLES)
        # Whether no pin needs elements, tuples or axes to show on.
        self.is_free = pins.keys() <= {DTYPE, outline.mode, MAX_OPSET, VALUES}
        self.is_tiny = pins.get(FORM) == "ones"

    def pinned(self, feature: Feature[T], default: T) -> T:
        return pinned(self.pins, feature, default)

    def pick(self, feature: Feature[T], options: Sequence[T] | None = None) -> T:
        """A feature's pin, or else one of the options, which default to all its values."""
        if feature in self.pins:
            return self.pinned(feature, feature.values[0])
        options = feature.values if options is None else options
        if feature not in self.outline.opsets_with:
            return self.choices.pick(options)
        fitting = {value for value in set(options) if self._can_have(feature, value)}
        value = self.choices.pick([value for value in options if value in fitting])
        self.pins = {**self.pins, feature: value}  # since it narrows the choice of opsets
        return value

    def _can_have(self, feature: Feature[T], value: T) -> bool:
        modes = self.outline.cells({**self.pins, feature: value}).get(self.dtype, ())
        return (self.mode if self.outline.mode else "") in modes

    def least(self, extent: Extent) -> int:
        """How many axes an extent needs for what is pinned."""
        is_named = extent.name in (self.size, self.pins.get(self.outline.empty))
        return 1 if is_named or extent in self.pins or self.size == shapes.TOTAL else 0

    def rank(self, lowest: int = 1) -> int:
        highest = 8
        if self.cliff >= 2**16:
            highest = 4 if self.cliff < 2**20 else 2
        ranks = (*_RANKS * 3, 0, *_RANKS * 3) if lowest == 0 and self.is_free else _RANKS
        return self.pick(RANK, [rank for rank in ranks if lowest <= rank <= highest] or [lowest])

    def axis(
        self, before: Extent = OUTER, after: Extent = INNER, *, reserved: int = 0, others: int = 0
    ) -> tuple[int, int, int]:
        """Draw a rank, an axis between two extents, and a way to spell that axis.

        The first `reserved` axes belong to neither extent. At least `others` axes belong to one.
        """
        ahead, behind = self.least(before), self.least(after)
        if ahead and behind and self.size == shapes.TOTAL:  # one other axis is enough
            ahead, behind = self.choices.pick([(0, 1), (1, 0)])
        place = self.pinned(AXIS_PLACE, "")
        lowest = reserved + max(ahead + behind, others) + 1
        rank = self.rank(max(lowest, LEAST_RANK.get(place, 1)))
        named = {"first": [0], "middle": range(1, rank - 1), "last": [rank - 1]}
        axis = self.choices.pick(named.get(place, range(reserved + ahead, rank - behind)))
        return rank, axis, axis - rank if self.pick(NEGATIVE_AXIS) else axis

    def parts(self, lowest: int = 1) -> int:
        """Draw the number of tensors in a variadic input or output."""
        if self.cliff:
            return self.pick(PARTS, (2, 3) if self.cliff < shapes.HUGE else (2,))
        return self.pick(PARTS, [lowest] if self.is_tiny else [n for n in _PARTS if n >= lowest])

    def part_lengths(self, longest: int, count: int, *, has_empty: bool) -> list[int]:
        """Lengths of which one is `longest`. Beside a huge part, memory has room for little."""
        most = min(longest, 3) if self.cliff >= 2**20 else longest
        lengths = (1 + self.choices.slots(count, most)).tolist() if most else [0] * count
        at = self.choices.below(count)
        lengths[at] = longest
        if has_empty and count > 1:
            lengths[(at + self.choices.between(1, count - 1)) % count] = 0
        return lengths

    def extents(self, ranks: shapes.Ranks) -> dict[Extent, Shape]:
        """A shape for each extent, given how many axes it has."""
        choices, apart = self.choices, self.outline.apart
        if self.cliff:
            count = shapes.past(choices, self.cliff)
            if self.size == shapes.TOTAL:
                found = shapes.balanced(choices, ranks, count, apart)
            else:
                (long,) = (extent for extent in ranks if extent.name == self.size)
                found = shapes.pushed(choices, ranks, long, count, apart)
        else:
            found = self._small(ranks)
        for extent, rank in ranks.items():
            if extent in self.pins and rank:
                found[extent] = (1,) * (rank - 1) + (self.pinned(extent, 1),)
            if extent.name == self.pins.get(self.outline.empty):
                found[extent] = self.emptied(found[extent])
        return found

    def _small(self, ranks: shapes.Ranks) -> dict[Extent, Shape]:
        choices = self.choices
        free_forms = _FORMS * 2 * self.outline.rarity_of_least + _LEAST_FORMS
        form = self.pick(FORM, free_forms if self.is_free else _FORMS)
        longest = 1 if form == "ones" else choices.longest()
        found = {}
        for extent, rank in ranks.items():
            budget = 6 if form == "tile" else max(24, (3 << rank) // 2)
            found[extent] = choices.sides(rank, longest, budget)
        spared = self.outline.never_empty if form == "empty" else ()
        options = [extent for extent, rank in ranks.items() if rank and extent not in spared]
        if form in ("tile", "empty") and options:
            odd = choices.pick(options)
            if form == "tile":
                found[odd] = shapes.spread(choices, shapes.near_a_tile(choices), ranks[odd])
            else:
                found[odd] = self.emptied(found[odd])
        return found

    def emptied(self, shape: Shape) -> Shape:
        at = self.choices.below(len(shape))
        return (*shape[:at], 0, *shape[at + 1 :])

    def tensor(self, shape: Shape) -> np.ndarray:
        return self.tensors(shape)[0]

    def tensors(self, *wanted: Shape, reduction: str = "none", terms: int = 1) -> list[np.ndarray]:
        """Tensors whose values differ, and of which up to `terms` will meet in one reduction."""
        counts = [prod(shape) for shape in wanted]
        flat = self.choices.values(self.dtype, self.style, counts, reduction, terms)
        return [tensor.reshape(shape) for tensor, shape in zip(flat, wanted, strict=True)]

    def finish(
        self,
        inputs: Mapping[str, np.ndarray | None],
        *,
        outputs: int | Sequence[str] = 1,
        **attributes: Attribute | None,
    ) -> Case:
        """Decide how the node spells what it was given, and at which opset. None is absent."""
        op, opset = self.outline.name, self.outline.newest_opset(self.pins)
        formal, defaults = schema(op, opset), schema(op).defaults
        spell_out = self.pick(DEFAULTS) == "given"
        tensors = {name: tensor for name, tensor in inputs.items() if tensor is not None}
        spelt = {name: value for name, value in attributes.items() if value is not None}
        for name, default in defaults.items():
            if is_same(spelt.get(name), default) and not (spell_out and name in formal.attributes):
                del spelt[name]
        constants = self._constants(list(tensors))
        last = formal.inputs.formals[-1]
        may_blank = last.optional and last.name not in tensors
        blank = may_blank and self.pick(BLANK_INPUT, (False, False, True))
        case = Case.of(op, opset, tensors, spelt, constants, blank, outputs)
        if filling := self.pinned(self.outline.filling, ""):
            case = self.outline.fillings[filling](case)
        if OPSET in self.pins:
            return case
        lowest, settled = lowest_opset(case), self.outline.operator.settled_from(case)
        return case.replace(opset=settled) if lowest.opset < settled <= opset else lowest

    def _constants(self, names: list[str]) -> list[str]:
        # A model is one protobuf message, which large tensors would make slow to pass around.
        options = _CONSTANTS if self.cliff <= 2**16 else ("none",)
        if self.outline.mixes_constants and len(options) > 1:
            options += ("indices", "indices")
        stored, choices = self.pick(CONSTANTS, options), self.choices
        roles = {name: _role(self.outline.name, name) for name in names}
        constants = [name for name in names if stored in ("all", roles[name])]
        if stored == "values" and len(constants) == len(names) > 1:  # or it would be "all"
            return choices.shuffled(constants)[: choices.between(1, len(names) - 1)]
        may_mix = self.outline.mixes_constants and constants and stored != "all" and len(names) > 2
        if may_mix and choices.one_in(2):
            kept = choices.pick(constants)
            # The first of the others stays fed, and under "indices" so do all values.
            others = [name for name in names if name != kept][1:]
            others = [name for name in others if stored in ("values", roles[name])]
            return [kept, *(name for name in others if not choices.one_in(3))]
        return constants


def _role(op: str, name: str) -> str:
    return "values" if holds_values(op, name) else "indices"
