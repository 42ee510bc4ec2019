"""The part of an operator's description that drawing a case depends on."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar

from ...reference.definition import Operator
from ...reference.dtypes import DTYPES
from ...reference.operators import OPERATORS
from ...reference.schema import NEWEST_OPSET, holds_values, schema
from . import fillings
from .common import DTYPE, MAX_OPSET, OPSET
from .features import Edit, Extent, Feature, Pins, Value, pinned
from .shapes import TOTAL

# Most runtimes have this opset. Each up to it is tested, and after it those that changed something.
COMMON_OPSET = 18
OpsetsWith = Mapping[Feature[Any], Mapping[Any, range]]


class Outline:
    name: ClassVar[str]
    # Named groups of axes. One whose emptiness empties others comes before them.
    extents: ClassVar[tuple[Extent, ...]]
    # Two extents that no tensor multiplies: the addressed one, then the addressing one.
    apart: ClassVar[tuple[Extent, ...]] = ()
    # Those that ONNX does not let be empty.
    never_empty: ClassVar[tuple[Extent, ...]] = ()
    # Those that pass the largest cliffs only as part of the total.
    modest: ClassVar[tuple[Extent, ...]] = ()
    # Whether a case past 2^31 elements fits in memory: not with an index or a flag for each.
    has_giants: ClassVar[bool] = True
    # Whether some inputs of one role may be constants while others are fed.
    mixes_constants: ClassVar[bool] = False
    # How seldom a free case is empty or has one element, beside the usual share.
    rarity_of_least: ClassVar[int] = 1
    # The attribute that selects what is computed, if any.
    mode: ClassVar[Feature[Any] | None] = None
    # Edits of a drawn case, by name, beside those that every operator has.
    own_fillings: ClassVar[Mapping[str, Edit]] = {}

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.name]

    @cached_property
    def opsets(self) -> Sequence[int]:
        versions = self.operator.versions
        return sorted({*range(versions[0], COMMON_OPSET + 1), *versions})

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        """The values of its features that only some opsets have, each with those opsets."""
        return {}

    @cached_property
    def size(self) -> Feature[str]:
        """A pin: which extent is to pass the pinned cliff."""
        return Feature("size", (*(extent.name for extent in self.extents), TOTAL))

    @cached_property
    def empty(self) -> Feature[str]:
        """The first extent that has no element."""
        return Feature(
            "empty", ("no", *(e.name for e in self.extents if e not in self.never_empty))
        )

    @cached_property
    def blanks(self) -> Mapping[str, Edit]:
        inputs = schema(self.name).inputs
        names = (inputs.name(at) for at, each in enumerate(inputs.formals) if not each.optional)
        return fillings.blanks(name for name in names if holds_values(self.name, name))

    @cached_property
    def fillings(self) -> Mapping[str, Edit]:
        return {**self.blanks, fillings.EVERY_SPECIAL: fillings.every_special, **self.own_fillings}

    @cached_property
    def filling(self) -> Feature[str]:
        return Feature("filling", tuple(self.fillings))

    def newest_opset(self, pins: Pins) -> int:
        """The newest opset whose features a case may use."""
        ends = [opsets[-1] for opsets in self._needed(pins)]
        allowed = min(pinned(pins, MAX_OPSET, NEWEST_OPSET), self.operator.versions[-1], *ends)
        return pinned(pins, OPSET, allowed)

    def cells(self, pins: Pins) -> Mapping[str, Sequence[Value]]:
        """The element types that fit some pins, each with the modes that do ("" for no mode)."""
        mode = pins.get(self.mode) if self.mode else None
        opset, newest = self.newest_opset(pins), pinned(pins, MAX_OPSET, NEWEST_OPSET)
        if opset > newest or any(opset not in opsets for opsets in self._needed(pins)):
            return {}
        return _cells(self, opset, pins.get(DTYPE), mode)

    def _needed(self, pins: Pins) -> list[range]:
        limited = self.opsets_with.items()
        return [
            by[pins[feature]] for feature, by in limited if feature in pins and pins[feature] in by
        ]


def from_opset(first: int) -> range:
    return range(first, NEWEST_OPSET + 1)


@cache
def _cells(
    outline: Outline, opset: int, dtype: Value | None, mode: Value | None
) -> Mapping[str, Sequence[Value]]:
    operator = outline.operator
    if opset < operator.versions[0]:
        return {}
    allowed = schema(outline.name, opset).element.dtypes
    dtypes = [name for name in DTYPES if name in allowed and dtype in (None, name)]
    if outline.mode is None:
        return {name: ("",) for name in dtypes if operator.meaningful(name, {})}
    attribute = outline.mode.name
    since, default = operator.choices.get(attribute, {}), schema(outline.name).defaults[attribute]
    modes = [each for each in outline.mode.values if mode in (None, each)]
    modes = [each for each in modes if since.get(each, 0) <= opset or each == default]
    cells = {
        name: [each for each in modes if operator.meaningful(name, {attribute: each})]
        for name in dtypes
    }
    return {name: modes for name, modes in cells.items() if modes}


def mode_feature(attribute: str, values: Sequence[Value]) -> Feature[Any]:
    """An attribute that selects what is computed. Its default comes first."""
    return Feature(attribute, tuple(values), lambda case: case.attribute(attribute))
