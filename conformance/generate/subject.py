"""What an operator's module says: how to draw, measure, cut up and spoil its cases.

The plan and the search both draw from this one description.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...reference.case import Case
from ...reference.schema import schema
from . import common, invalid
from .axes import Axis, takes_an_axis
from .choices import Choices
from .draft import Draft
from .features import Crossing, Edit, Extent, Feature, Pins, Value
from .invalid import Corruption
from .outline import Outline

Compute = Callable[[Case], np.ndarray]


@dataclass(frozen=True)
class Law:
    """A relation between the outputs of several cases, which `holds` asks for one by one."""

    holds: Callable[[Case, Compute], bool]
    given: Pins = field(default_factory=dict)


class Subject(Outline, ABC):
    ranks: ClassVar[Sequence[int]] = common.RANK.values
    # Whether its values decide what the output holds where, so that others pose another problem.
    reads_values: ClassVar[bool] = False
    # Its features beyond those of every operator, its mode and those of an `axis` attribute.
    own_features: ClassVar[Sequence[Feature[Any]]] = ()
    # Ways to break its own rules, on a case drawn with `corruptible`.
    own_corruptions: ClassVar[Mapping[str, Edit | Corruption]] = {}
    laws: ClassVar[Mapping[str, Law]] = {}

    # Pins for a case that every corruption spoils,
    corruptible: ClassVar[Pins] = {}
    # that lacks no optional input,
    with_every_input: ClassVar[Pins] = {}
    # in which some attribute has its default, given that the mode has,
    with_a_default: ClassVar[Pins] = {}
    # whose output shows its values, even if it has but one,
    revealing: ClassVar[Pins] = {}
    # that ONNX does not forbid,
    permitted: ClassVar[Pins] = {}
    # and that most runtimes take.
    usual: ClassVar[Pins] = {}

    @abstractmethod
    def build(self, draft: Draft) -> Case:
        """Build a valid case."""

    @abstractmethod
    def axes(self, case: Case) -> Sequence[Axis]:
        """Every axis of a valid case."""

    def crossings(self) -> Iterable[Crossing]:
        """Its own tables of the plan. Those over dtypes, spellings and sizes are added."""
        return ()

    def twins(self, case: Case) -> Iterable[tuple[str, Edit]]:
        """Its own ways to make a near-twin, each after the respect in which that differs."""
        return ()

    def draw(self, choices: Choices, pins: Pins) -> Case:
        return self.build(Draft(choices, self, pins))

    @cached_property
    def features(self) -> Sequence[Feature[Any]]:
        """Those that are measured on every case, apart from `empty` and the extents."""
        formal = schema(self.name)
        found = [common.DTYPE, common.OPSET, common.RANK, common.CONSTANTS]
        if formal.defaults:
            found.append(common.DEFAULTS)
        if formal.inputs.formals[-1].optional:
            found.append(common.BLANK_INPUT)
        if formal.inputs.formals[-1].variadic or formal.outputs.formals[-1].variadic:
            found.append(common.PARTS)
        if takes_an_axis(self.name):
            found += [common.AXIS_PLACE, common.NEGATIVE_AXIS]
        if self.mode:
            found.append(self.mode)
        return [*found, *(feature for feature in self.own_features if feature.measure)]

    @cached_property
    def pinnable(self) -> Mapping[str, Feature[Any]]:
        pins = (common.VALUES, self.size, common.CLIFF, common.MAX_OPSET, self.empty)
        found = (*self.features, *self.own_features, *self.extents, *pins)
        return {feature.name: feature for feature in found}

    @cached_property
    def corruptions(self) -> Mapping[str, Corruption]:
        """Each with all the pins of a case that it spoils."""
        every = {**invalid.of_the_node(self.name, self.with_every_input), **self.own_corruptions}
        base, found = {**self.permitted, **self.corruptible}, {}
        for name, each in every.items():
            edit, given = each if isinstance(each, Corruption) else (each, {})
            found[name] = Corruption(edit, {**base, **given})
        return found

    def lengths(self, case: Case) -> dict[Extent, int]:
        lengths = dict.fromkeys(self.extents, 1)
        for axis in self.axes(case):
            if axis.extent:
                lengths[axis.extent] *= axis.length(case)
        return lengths

    def measure(self, case: Case) -> dict[Feature[Any], Value]:
        """The features of a valid case that are cheap enough to take of every one."""
        found: dict[Feature[Any], Value] = {
            feature: feature.measure(case) for feature in self.features if feature.measure
        }
        lengths = self.lengths(case)
        found[self.empty] = next((e.name for e, length in lengths.items() if not length), "no")
        found.update(lengths.items())
        return found
