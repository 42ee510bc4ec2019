"""What the suite needs from an operator's module: how to draw, measure and cut up its cases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..reference.case import Case
from ..reference.dtypes import DTYPES
from ..reference.operators import OPERATORS
from ..reference.schema import Attribute, schema
from .draft import Draft, Wanted

Run = Callable[[Case], np.ndarray]
Corruption = Callable[[Case], Case]
RANKS = tuple(range(1, 9))
BOTH = (False, True)
AXIS_PLACES = ("first", "middle", "last")


@dataclass(frozen=True)
class Axis:
    """Axes of several inputs that must keep one length."""

    extent: str
    members: Mapping[str, int]  # input name -> which of its axes
    # If `indices` addresses this axis: the subscript that selects those coordinates.
    addressed_by: tuple[Any, ...] | None = None

    def length(self, case: Case) -> int:
        name, position = next(iter(self.members.items()))
        return case.inputs[name].shape[position]


@dataclass(frozen=True)
class Crossing:
    """A table of the coverage plan: a bin for each mix of values that `where` allows."""

    features: Mapping[str, Sequence[Any]]
    where: Callable[..., bool] | None = None  # takes one value for each feature
    given: Wanted = field(default_factory=dict)  # further pins for the cases that fill it


@dataclass(frozen=True)
class Law:
    """A relation between outputs that needs no oracle."""

    holds: Callable[[Case, Run], bool]
    given: Wanted = field(default_factory=dict)


class Subject(ABC):
    name: ClassVar[str]
    # Named groups of axes. One whose emptiness empties others comes before them.
    extents: ClassVar[tuple[str, ...]]
    # Two extents that no tensor multiplies: the addressed one, then the addressing one.
    apart: ClassVar[tuple[str, ...]] = ()
    # The attribute that selects what is computed, if any.
    mode: ClassVar[str] = ""
    # Every value of the features that `measure` adds, plainest first.
    features: ClassVar[Mapping[str, Sequence[Any]]] = {}
    crossings: ClassVar[Sequence[Crossing]] = ()
    # Cases that make threads collide, by name. They run many times.
    contention: ClassVar[Mapping[str, Wanted]] = {}
    # Ways to break this operator's own shape rules, on a case drawn with `corruptible`.
    corruptions: ClassVar[Mapping[str, Corruption]] = {}
    corruptible: ClassVar[Wanted] = {}
    # Pins under which no optional input is absent.
    with_every_input: ClassVar[Wanted] = {}
    # Whether an index can be out of range.
    bounded: ClassVar[bool] = True
    laws: ClassVar[Mapping[str, Law]] = {}

    @abstractmethod
    def draw(self, draft: Draft) -> Case:
        """Build a valid case."""

    @abstractmethod
    def axes(self, case: Case) -> list[Axis]:
        """Every axis of a valid case, for measuring and shrinking it."""

    def measure(self, case: Case) -> dict[str, Any]:
        """The operator's own features of a valid case."""
        return {}

    def vocabulary(self) -> dict[str, Sequence[Any]]:
        """Every value of the features that this operator has and some others lack."""
        found = {**self.features, "empty": ("no", *self.extents)}
        if self.mode:
            found[self.mode] = self.all_modes()
        if "axis" in schema(self.name).defaults:
            found |= {"axis_place": AXIS_PLACES, "negative_axis": BOTH}
        return found

    def variations(self, case: Case) -> Mapping[str, Iterable[Case]]:
        """The case at each value of the features of its own that a failure may depend on."""
        return {}

    def after_cut(self, cut: Case, axis: Axis, kept: np.ndarray) -> Case:
        """Adjust inputs that refer to positions on an axis of which only `kept` remain."""
        return cut

    def after_drop(self, dropped: Case, axis: Axis) -> Case:
        """Adjust attributes that count axes, now that one is gone."""
        return dropped

    def all_modes(self) -> Sequence[Attribute]:
        return tuple(OPERATORS[self.name].choices.get(self.mode, ("",)))

    @cached_property
    def value_inputs(self) -> tuple[str, ...]:
        """The inputs that share the output's element type."""
        inputs = schema(self.name).inputs.formals
        return tuple(each.name for each in inputs if each.type_variable == inputs[0].type_variable)

    def dtypes(self, wanted: Wanted) -> Sequence[str]:
        """The element types that fit what is wanted."""
        names = [wanted["dtype"]] if "dtype" in wanted else DTYPES
        allowed = schema(self.name, self._opset(wanted)).inputs.formals[0].dtypes
        attributes = {self.mode: wanted[self.mode]} if self.mode in wanted else {}
        meaningful = OPERATORS[self.name].meaningful
        return [name for name in names if name in allowed and meaningful(name, attributes)]

    def modes(self, wanted: Wanted) -> Sequence[Attribute]:
        """The values of the mode attribute that fit what is wanted."""
        operator, opset = OPERATORS[self.name], self._opset(wanted)
        since, default = operator.choices.get(self.mode, {}), schema(self.name).defaults
        return [
            mode
            for mode in self.all_modes()
            if wanted.get(self.mode, mode) == mode
            and (since.get(mode, 0) <= opset or mode == default[self.mode])
            and operator.meaningful(wanted.get("dtype", "float32"), {self.mode: mode})
        ]

    def index_dtypes(self, wanted: Wanted) -> Sequence[str]:
        """Weighted: where int32 came late, few runtimes have it, and it would waste cases."""
        first, asked = OPERATORS[self.name].versions[0], self._opset(wanted)
        early, now = (
            "int32" in schema(self.name, at).inputs.formals[1].dtypes for at in (first, asked)
        )
        if not now or wanted.get("cliff", 0) >= (2**31 if early else 1):
            return ("int64",)
        return ("int64",) * (2 if early else 15) + ("int32",)

    def _opset(self, wanted: Wanted) -> int:
        return wanted.get("opset") or OPERATORS[self.name].versions[-1]
