"""A case being drawn: Hypothesis chooses a small recipe, and NumPy builds the tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import prod
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..reference.case import Case
from ..reference.contract import lowest_opset
from ..reference.definition import Shape
from ..reference.schema import Attribute, schema
from . import extents, fillings, indices, values

if TYPE_CHECKING:
    from .subject import Subject

T = TypeVar("T")
Wanted = Mapping[str, Any]

# In each list of options the plainest comes first, to shrink toward; repeats add weight.
_RANKS = (1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8)
_LONGEST = (2, 3, 3, 4, 5, 5, 7, 9, 17)
_STYLES = ("counting",) * 2 + ("exact",) * 5 + ("rough", "any-bits") + ("special",) * 3
_FORMS = ("small",) * 20 + ("tile",) * 5 + ("empty",)
_CONSTANTS = ("none",) * 5 + ("indices", "indices", "values", "all")
# The rank that an axis in each place needs, to be in that place alone.
LEAST_RANK = {"first": 1, "middle": 3, "last": 2}


class Draft:
    """Each choice has a name. A name in `wanted` is pinned; Hypothesis draws the others."""

    def __init__(self, below: Callable[[int], int], subject: Subject, wanted: Wanted) -> None:
        """`below(n)` draws one of 0 to n - 1."""
        self._below, self.subject, self.wanted = below, subject, wanted
        self.dtype: str = self.pick("dtype", subject.dtypes(wanted))
        self.mode: Any = self.pick(subject.mode, subject.modes({**wanted, "dtype": self.dtype}))
        self.cliff: int = wanted.get("cliff", 0)
        self.style = self.pick("values", ("exact",) if self.cliff > 2**16 else _STYLES)
        seed = below(2**32)
        self.random, self.rng = Random(seed), np.random.default_rng(seed)

    def pick(self, name: str, options: Sequence[T]) -> T:
        if name in self.wanted:
            return self.wanted[name]
        return options[self._below(len(options)) if len(options) > 1 else 0]

    @property
    def is_free(self) -> bool:
        """Whether no pin needs elements, tuples or axes to show on."""
        return self.wanted.keys() <= {"dtype", self.subject.mode}

    def least(self, extent: str) -> int:
        """How many axes an extent needs for what is wanted of it."""
        named = self.wanted.get("size") in (extent, extents.TOTAL)
        return int(named or extent in self.wanted or self.wanted.get("empty") == extent)

    def rank(self, lowest: int = 1) -> int:
        highest = 8 if self.cliff < 2**16 else 4 if self.cliff < 2**20 else 2
        return self.pick("rank", [rank for rank in _RANKS if lowest <= rank <= highest] or [lowest])

    def axis(self, before: str, after: str, reserved: int = 0) -> tuple[int, int, int]:
        """Draw a rank, an axis between two extents, and a way to spell that axis.

        The first `reserved` axes belong to neither extent.
        """
        ahead, behind = self.least(before), self.least(after)
        if (ahead and behind) or self.wanted.get("narrower"):  # one other axis is enough
            ahead, behind = self.pick("", [(0, 1), (1, 0)])
        place = self.wanted.get("axis_place", "")
        rank = self.rank(max(reserved + ahead + behind + 1, LEAST_RANK.get(place, 1)))
        named = {"first": [0], "middle": range(1, rank - 1), "last": [rank - 1]}
        axis = self.pick("", named.get(place, range(reserved + ahead, rank - behind)))
        return rank, axis, axis - rank * self.pick("negative_axis", (False, True))

    def extents(self, **ranks: int) -> dict[str, Shape]:
        """A shape for each extent, given how many axes it has."""
        random, apart = self.random, self.subject.apart
        if self.cliff:
            count, name = extents.past(random, self.cliff), self.wanted["size"]
            if name == extents.TOTAL:
                return extents.balanced(random, ranks, count, apart)
            return extents.pushed(random, ranks, name, count, apart)
        present = [name for name, rank in ranks.items() if rank]
        form = self.pick("form", _FORMS if self.is_free else _FORMS[:-1])
        longest = self.pick("", _LONGEST)
        shapes = {
            name: extents.small(
                random, rank, longest, 6 if form == "tile" else max(24, 3 << rank - 1)
            )
            if rank
            else ()
            for name, rank in ranks.items()
        }
        if form == "tile":
            name = random.choice(present)
            shapes[name] = extents.spread(random, extents.near_a_tile(random), ranks[name])
        if all(prod(shapes[name]) == 1 for name in present if name not in apart[1:]):
            shapes[present[0]] = extents.spread(random, 2, ranks[present[0]])
        for name in ranks.keys() & self.wanted.keys():
            shapes[name] = (1,) * (ranks[name] - 1) + (self.wanted[name],)
        empty = random.choice(present) if form == "empty" else self.wanted.get("empty")
        if empty in ranks:
            shapes[empty] = self.emptied(shapes[empty])
        return shapes

    def emptied(self, shape: Shape) -> Shape:
        at = self.random.randrange(len(shape))
        return (*shape[:at], 0, *shape[at + 1 :])

    def tensor(self, shape: Shape) -> np.ndarray:
        return values.fill(self.rng, self.dtype, self.style, prod(shape)).reshape(shape)

    def tensors(
        self, first: Shape, second: Shape, reduction: str = "none", terms: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Two tensors filled in one go, so that they differ and share a scale."""
        split = prod(first)
        both = values.fill(self.rng, self.dtype, self.style, split + prod(second), reduction, terms)
        return both[:split].reshape(first), both[split:].reshape(second)

    def slots(self, pattern: str, count: int, space: int, *, unique: bool = False) -> np.ndarray:
        chosen = indices.slots(self.rng, pattern, count, space, unique=unique)
        if self.cliff and count:  # a large dimension is tested only by reaching its far end
            chosen += space - 1 - chosen.max()
        return chosen

    def spell(self, positions: np.ndarray, sizes: Shape | int, pattern: str) -> np.ndarray:
        """Turn positions into an `indices` input: give them signs and an integer type."""
        signs = (False,) * (3 if pattern == "identity" else 1) + (True,)
        if self.pick("negative_index", signs):
            indices.negate(self.rng, positions, sizes, self.random.choice([0, 0.5, 0.5, 1]))
        dtype = self.pick("index_dtype", self.subject.index_dtypes(self.wanted))
        return positions.astype(dtype, copy=False)

    def finish(self, inputs: dict[str, np.ndarray], **attributes: Attribute) -> Case:
        """Decide how the node spells what it was given, and at which opset."""
        op, opset = self.subject.name, self.wanted.get("opset")
        defaults, known = schema(op).defaults, schema(op, opset or schema(op).version).defaults
        omit = self.pick("defaults", ("omitted", "given")) == "omitted"
        attributes = {
            name: value
            for name, value in attributes.items()
            if value != defaults[name] or (name in known and not omit)
        }
        # A model is one protobuf message, which large tensors would make slow to pass around.
        stored = self.pick("constants", _CONSTANTS if self.cliff <= 2**16 else ("none",))
        constants = frozenset(
            name
            for name in inputs
            if stored in ("all", "values" if name in self.subject.value_inputs else "indices")
        )
        absent = len(inputs) < len(schema(op).inputs.formals)
        blank = absent and self.pick("blank_input", (False, False, True))
        case = Case.of(op, opset or schema(op).version, inputs, attributes, constants, blank)
        if filling := self.wanted.get("filling"):
            fill = (fillings.blanks(self.subject.value_inputs) | fillings.FOR_SCATTERS)[filling]
            case = fill(case)
        return case if opset else lowest_opset(case)
