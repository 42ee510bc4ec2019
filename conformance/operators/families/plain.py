"""What the operators without `indices` share: a plan that follows from their features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from math import prod
from typing import Any, ClassVar, TypeVar

import numpy as np

from ....reference.case import Case
from ....reference.definition import Shape
from ...generate import edits, fillings, invalid
from ...generate.choices import Choices, Seeded, weights
from ...generate.common import AXIS_PLACE, CLIFF, NEGATIVE_AXIS, OPSET, RANK, VALUES
from ...generate.draft import Draft
from ...generate.features import BOTH, Crossing, Edit, Feature, Pins, Value, cross
from ...generate.shapes import TOTAL
from ...generate.subject import Subject

T = TypeVar("T")
_TRIES = 200
MASK = Feature[str]("mask", ("half", "sparse", "runs", "all", "none"))
_MASKS = weights({"half": 37, "sparse": 5, "runs": 5, "all": 1, "none": 1})


class Plain(Subject):
    """`build` need not aim at a measured feature that chance often gives: it is called again."""

    mixes_constants = True
    rarity_of_least = 2  # its own tables have more of those
    # The features that select a runtime's code. `build` picks them, as large cases meet them too.
    paths: ClassVar[Sequence[Feature[Any]]] = ()

    def crossings(self) -> Iterator[Crossing]:
        mode = [self.mode] if self.mode else []
        yield cross((RANK, self.ranks), *mode)
        # Free draws seldom have these, and runtimes treat them apart.
        yield cross((self.empty, self.empty.values[1:]), (OPSET, self.opsets))
        if 0 in self.ranks:
            yield cross((RANK, [0]), (OPSET, self.opsets))
        yield from (cross(feature, *mode) for feature in self.own_features)
        yield from (cross(*pair) for pair in combinations(self.paths, 2))
        large: Pins = {self.size: TOTAL, CLIFF: 2**20, VALUES: "exact"}
        yield from (cross(feature, given=large, group="large") for feature in (*self.paths, *mode))

    def is_sized(self, draft: Draft) -> bool:
        """Whether a pin fixes the size of some extent."""
        return any(map(draft.least, self.extents))

    def twins(self, case: Case) -> Iterator[tuple[str, Edit]]:
        """One number of a list is one more."""
        for name, tensor in case.inputs.items():
            is_number = name not in case.values or (self.reads_values and not tensor.ndim)
            if is_number and tensor.size and tensor.dtype.kind not in "bO":
                yield "indices", edits.set_element(name, -1, tensor.flat[-1].item() + 1)

    def draw(self, choices: Choices, pins: Pins) -> Case:
        sought = [f for f in (*self.own_features, AXIS_PLACE, NEGATIVE_AXIS) if f in pins]
        for _ in range(_TRIES):
            case = super().draw(choices, pins)
            if all(not each.measure or each.measure(case) == pins[each] for each in sought):
                return case
            # Hypothesis's plainest choices would give the same case again and again.
            choices = choices if isinstance(choices, Seeded) else Seeded(str(choices.below(2**32)))
        raise ValueError(f"no {self.name} case has all of {pins}")


def flag(name: str, phrase: str, test: Callable[[Case], object]) -> Feature[bool]:
    return Feature(name, BOTH, lambda case: bool(test(case)), phrase)


def given(name: str) -> Feature[bool]:
    """Whether an optional input or attribute is there."""
    return flag(f"{name}_given", name, lambda case: name in (*case.inputs, *case.attributes))


def attribute(name: str, values: Sequence[Value]) -> Feature[Any]:
    return Feature(name, tuple(values), lambda case: case.attribute(name))


def integer_type(*names: str) -> Feature[str]:
    """That of some inputs that may be int64 or int32."""

    def in_int64(case: Case) -> Case:
        present = {name: case.inputs[name] for name in names if name in case.inputs}
        return case.with_inputs(**{name: x.astype(np.int64) for name, x in present.items()})

    return Feature(
        "index_dtype",
        ("int64", "int32"),
        lambda case: next((x.dtype.name for n, x in case.inputs.items() if n in names), "int64"),
        simplify=lambda _: [in_int64],
        is_spelling=True,
    )


def at_limits_of(dtype: Feature[str], name: str, pins: Pins) -> Mapping[str, invalid.Corruption]:
    """For an input that may be int64 or int32."""
    return {
        f"{each} {name} at its {end}": invalid.Corruption(
            fillings.at_limit(name, end), {**pins, dtype: each}
        )
        for each in dtype.values
        for end in fillings.ENDS
    }


def some(draft: Draft, items: Sequence[T], most: int) -> list[T]:
    """Up to so many, in any order, and at least one if there is any."""
    choices = draft.choices
    return choices.shuffled(items)[: choices.between(1, max(1, min(most, len(items))))]


def mask(draft: Draft, shape: Shape) -> np.ndarray:
    """Booleans. In a large one the last is true, since a size is tested at its far end."""
    choices, count = draft.choices, prod(shape)
    kinds = ("half", "sparse", "runs") if draft.cliff else _MASKS
    kind = draft.pick(MASK, ["all"] if draft.is_tiny else kinds)
    if kind in ("all", "none") or not count:
        return np.full(shape, kind == "all")
    run = choices.pick((2, 4, 8, 32, 256) if count > 64 else (2, 4)) if kind == "runs" else 1
    dice = choices.rng.integers(16 if kind == "sparse" else 2, size=count // run + 1, dtype="u1")
    flags = (dice == 0).repeat(run)[:count]
    flags[-1 if draft.cliff else choices.below(count)] = True
    return flags.reshape(shape)
