"""What an operator's module must say, beyond what `onnx.defs` knows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, ClassVar

import numpy as np

from .case import Case
from .schema import Attribute, InvalidCase

Shape = tuple[int, ...]
# An output of so many elements has more bytes than an int64 can count.
_TOO_MANY = 2**60


@dataclass(frozen=True)
class IndexRange:
    """The values that an input may hold: low <= value < stop, broadcast over its last axis."""

    input: str
    low: np.ndarray | int
    stop: np.ndarray | int

    @classmethod
    def signed(cls, sizes: Shape | int) -> IndexRange:
        stop = np.array(sizes, np.int64)
        return cls("indices", -stop, stop)


@dataclass(frozen=True)
class Leeway:
    """A second look at the elements that differ from the oracle's, one entry for each."""

    right: np.ndarray | bool = False  # another answer that ONNX allows
    # Answers on which ONNX is silent, which earn an advisory, under a sentence that says so.
    unspecified: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Sentences that add to the operator's `rule`, each with the elements that it covers.
    rules: Mapping[str, np.ndarray] = field(default_factory=dict)
    low: np.ndarray | None = None  # the ends of what is right, where that is a range
    high: np.ndarray | None = None


class Operator(ABC):
    name: ClassVar[str]
    versions: ClassVar[tuple[int, ...]]  # the opsets that changed it, from 11 on
    rule: ClassVar[str]  # what it computes, in a sentence that holds for every case
    # For an attribute with a fixed set of values: the opset that brought each.
    choices: ClassVar[Mapping[str, Mapping[Any, int]]] = {}
    # The phrases that its `effects` adds, most telling first, each with a title.
    effect_titles: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def compute(self, case: Case) -> np.ndarray | Sequence[np.ndarray]:
        """The vectorised oracle, which a property holds equal to `onnx.reference`."""

    def outputs(self, case: Case) -> Sequence[np.ndarray]:
        with np.errstate(all="ignore"):
            computed = self.compute(case)
        outputs = computed if isinstance(computed, list | tuple) else [computed]
        # NumPy often gives a plain value in place of an array of rank 0.
        return [np.asarray(each, object if isinstance(each, str) else None) for each in outputs]

    def check(self, case: Case) -> None:
        """Raise `InvalidCase` for a broken shape rule, before ONNX's inference has its say."""
        if (shape := self.output_shape(case)) is not None:
            require(min(shape, default=0) >= 0, f"the output cannot have the shape {list(shape)}")
            size = prod(filter(None, shape))
            require(size < _TOO_MANY, f"no tensor is as large as {list(shape)}")

    def output_shape(self, case: Case) -> Shape | None:
        """Needed where the output can outgrow the inputs. It may raise as `check` does."""
        return None

    def rank(self, case: Case) -> int:
        """The rank that the node's axes count in."""
        return case.data.ndim

    def index_range(self, case: Case) -> IndexRange | None:
        return None

    def meaningful(self, dtype: str, attributes: Mapping[str, Attribute]) -> bool:
        """Whether ONNX gives these attributes a meaning for an element type."""
        return True

    def forbidden(self, case: Case) -> str | None:
        """Name what ONNX forbids or leaves open in a case, which then earns advisories at most."""
        return None

    def settled_from(self, case: Case) -> int:
        """The first opset whose text says what a case gives, if an older one leaves it open."""
        return 0

    def unordered_axis(self, case: Case) -> int | None:
        """An axis along which all the outputs may come in any order, so long as it is the same."""
        return None

    def reference_steps(self, case: Case) -> int:
        """How many rounds of a Python loop `onnx.reference` takes."""
        return 0

    def for_reference(self, case: Case) -> Case | None:
        """An equal case that `onnx.reference` gets right, or None if there is none."""
        return case

    def leeway(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Leeway:
        """Review the elements at flat `places`, where `got` differs from `expected`."""
        return Leeway()

    def effects(
        self, case: Case, places: np.ndarray, expected: np.ndarray, got: np.ndarray
    ) -> Iterable[str]:
        """The phrases that only its own rules can show to hold at all these wrong places."""
        return ()


class Mover(Operator):
    """It only moves values, whatever they are. So `compute` on their numbers is its source map."""

    def source_map(self, case: Case) -> Sequence[np.ndarray]:
        """For each output, where each element comes from.

        The elements of `case.values` are numbered from 1, in order. A default fill is 0.
        """
        numbered, first = {}, 1
        for name, tensor in case.values.items():
            numbered[name] = np.arange(first, first + tensor.size).reshape(tensor.shape)
            first += tensor.size
        return self.outputs(case.with_tensors(**numbered))


class Reshaper(Mover):
    """It gives the same elements, in the same order, another shape."""

    rule = "The output holds the input's elements in their order."

    @abstractmethod
    def output_shape(self, case: Case) -> Shape: ...

    def compute(self, case: Case) -> np.ndarray:
        return case.data.reshape(self.output_shape(case))


def switches(since: int, *names: str) -> dict[str, dict[Any, int]]:
    """`choices` for attributes that are 0 or 1."""
    return {name: {0: since, 1: since} for name in names}


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise InvalidCase(problem)


def tensor_of_rank(case: Case, name: str, lowest: int) -> np.ndarray:
    tensor = case.inputs[name]
    require(tensor.ndim >= lowest, f"{name} must have rank {lowest} or more, not {tensor.ndim}")
    return tensor


def require_shape(case: Case, name: str, shape: Shape, reason: str) -> None:
    found = case.inputs[name].shape
    if found != shape:
        raise InvalidCase(f"{name} must have shape {list(shape)} ({reason}), not {list(found)}")


def integers(case: Case, name: str) -> list[int] | None:
    """A list that is an input at some opsets and an attribute at others, or None if absent."""
    if name in case.inputs:
        rank = case.inputs[name].ndim
        require(rank == 1, f"{name} must have rank 1, not {rank}")
        return case.inputs[name].tolist()
    return list(case.attribute(name)) if name in case.attributes else None


def spelt_axis(case: Case) -> int:
    """The `axis` attribute or input. Where it may be absent, that is 0 of the flattened input."""
    return int(case.inputs.get("axis", case.attribute("axis") or 0))


def axis_of(case: Case) -> int:
    """Return the `axis`, counted from the front."""
    return distinct_axes([spelt_axis(case)], case.data.ndim)[0]


def distinct_axes(axes: Sequence[int], rank: int) -> list[int]:
    """Return some axes, counted from the front."""
    for axis in axes:
        require(-rank <= axis < rank, f"axis {axis} is outside [{-rank}, {rank - 1}]")
    counted = [axis % rank for axis in axes]
    require(len(set(counted)) == len(counted), f"an axis is repeated in {list(axes)}")
    return counted


def broadcast(*shapes: Shape) -> Shape:
    """As `np.broadcast_shapes`, but for sides of any size."""
    rank, result = max(map(len, shapes)), []
    for sides in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        others = set(sides) - {1}
        require(len(others) <= 1, f"the shapes {[list(each) for each in shapes]} do not broadcast")
        result.append(others.pop() if others else 1)
    return tuple(result)
