"""What an operator's module must say, beyond what `onnx.defs` knows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from .case import Case
from .schema import Attribute, InvalidCase

Shape = tuple[int, ...]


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
        return [computed] if isinstance(computed, np.ndarray) else computed

    def check(self, case: Case) -> None:  # noqa: B027 - inference may know every rule
        """Raise `InvalidCase` for a broken shape rule, before ONNX's inference has its say."""

    def index_range(self, case: Case) -> IndexRange | None:
        return None

    def meaningful(self, dtype: str, attributes: Mapping[str, Attribute]) -> bool:
        """Whether ONNX gives these attributes a meaning for an element type."""
        return True

    def forbidden(self, case: Case) -> str | None:
        """Name what ONNX forbids in a case that a runtime cannot cheaply check."""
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


def axis_of(case: Case) -> int:
    """Return the `axis` attribute, counted from the front."""
    axis, rank = case.attribute("axis"), case.data.ndim
    require(-rank <= axis < rank, f"axis {axis} is outside [{-rank}, {rank - 1}]")
    return axis % rank
