"""The format of a package's bench.json, and the tensors that it describes."""

import math
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from .documents import Document, Model, read_document
from .dtypes import DTYPES
from .manifest import AttributeValue, Dtype
from .variadic import MAX_PARTS

Pattern = Literal["uniform", "unique", "sorted", "zipf", "hot", "sequential"]

# Values repeat with this period. It is prime, so no shape lines up with it and hides a misplaced
# write, and it spares drawing a hundred million numbers for one tensor.
PERIOD = 1_000_003
ZIPF_EXPONENT = 1.2
# Float32 sums of its multiples are exact in any order, which makes them quick to check.
FLOAT_STEP = 2.0**-10
MAX_ELEMENTS = 2**30


class Indices(Model):
    """How the values of an index tensor are drawn."""

    # One bound for plain indices; a list for tuples, with one bound for each coordinate.
    below: PositiveInt | list[PositiveInt]
    pattern: Pattern = "uniform"
    # The pattern holds along this axis alone, as in a top-k. By default it spans the tensor.
    along: int | None = None
    # Draw this shape and broadcast it, as models do to address whole rows element by element.
    drawn: list[PositiveInt] | None = None

    def draw(self, shape: list[int], rng: np.random.Generator) -> np.ndarray:
        drawn = self.drawn or shape
        if isinstance(self.below, int):
            return np.broadcast_to(self._places(drawn, self.below, rng), shape)
        places = self._places(drawn[:-1], math.prod(self.below), rng)
        return np.broadcast_to(np.stack(np.unravel_index(places, self.below), axis=-1), shape)

    def _places(self, shape: list[int], bound: int, rng: np.random.Generator) -> np.ndarray:
        if self.along is None:
            return _lanes(self.pattern, (math.prod(shape),), bound, rng).reshape(shape)
        others = [int(size) for size in np.delete(shape, self.along)]
        lanes = _lanes(self.pattern, (*others, shape[self.along]), bound, rng)
        return np.moveaxis(lanes, -1, self.along)


def _lanes(
    pattern: Pattern, shape: tuple[int, ...], bound: int, rng: np.random.Generator
) -> np.ndarray:
    """Places below `bound` that follow the pattern along the last axis."""
    count = shape[-1]
    match pattern:
        case "uniform":
            return rng.integers(bound, size=shape)
        case "unique":
            if count > bound:
                raise ValueError(f"{count} indices below {bound} cannot be unique")
            gaps = np.sort(rng.integers(bound - count + 1, size=shape))
            return rng.permuted(gaps + np.arange(count), axis=-1)
        case "sorted":
            return np.sort(rng.integers(bound, size=shape))
        case "zipf":
            # The prime scatters the popular places, which would otherwise be neighbours.
            return rng.zipf(ZIPF_EXPONENT, size=shape) % bound * PERIOD % bound
        case "hot":
            return np.full(shape, rng.integers(bound))
        case "sequential":
            return np.broadcast_to(np.arange(count) % bound, shape)


class Recipe(Model):
    """One input. Its values are random, unless `data` gives them or `indices` their pattern."""

    new_in_format_2 = ("data",)

    dtype: Dtype
    shape: list[NonNegativeInt] = Field(max_length=64)
    # Values lie in [low, high). By default floats are normal and integers span their type.
    between: tuple[float, float] | None = None
    indices: Indices | None = None
    data: list[int] | None = None  # flat
    # How many of its elements the result depends on, where that is not all of them.
    reads: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _is_drawable(self) -> Self:
        if self.size > MAX_ELEMENTS:
            raise ValueError(f"shape {self.shape} has more than 2^30 elements")
        if self.indices and math.prod(self.indices.drawn or []) > max(self.size, 1):
            raise ValueError(f"{self.indices.drawn} does not broadcast to {self.shape}")
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes_read(self) -> int:
        return (self.size if self.reads is None else self.reads) * DTYPES[self.dtype].itemsize

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        if self.data is not None:
            return np.array(self.data, DTYPES[self.dtype]).reshape(self.shape)
        if self.indices:
            return self.indices.draw(self.shape, rng).astype(self.dtype, order="C")
        values = self._values(min(self.size, PERIOD), rng).astype(DTYPES[self.dtype])
        return np.resize(values, self.size).reshape(self.shape)

    def _values(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if "float" in self.dtype:
            if self.between:
                return rng.uniform(*self.between, count)
            return np.round(rng.normal(size=count) / FLOAT_STEP) * FLOAT_STEP
        low, high = self.between or (0, 2 if self.dtype == "bool" else 2**32)
        return rng.integers(int(low), int(high), count)


class BenchCase(Model):
    """One call to time."""

    new_in_format_2 = ("outputs", "in_place", "deterministic")

    name: str
    # A workload is compared with other libraries; a cliff is an input that is hard to run fast.
    group: Literal["workload", "cliff", "tuning"] = "workload"
    attributes: dict[str, AttributeValue] = Field(default_factory=dict)
    inputs: dict[str, Recipe]
    outputs: int = Field(1, ge=1, le=MAX_PARTS)  # how many the node has
    in_place: bool = False
    deterministic: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        """All of the call but its inputs."""
        return {**self.attributes, "in_place": self.in_place, "deterministic": self.deterministic}

    def draw(self) -> dict[str, np.ndarray]:
        rng, inputs = np.random.default_rng(0), {}
        for name, recipe in self.inputs.items():
            try:
                inputs[name] = recipe.draw(rng)
            except (ValueError, IndexError, OverflowError) as error:
                raise ValueError(f"case {self.name!r}: cannot draw {name}: {error}") from None
        return inputs

    def least_bytes(self, *outputs: np.ndarray) -> int:
        """The bytes that must move: what the result depends on, and the result unless in place."""
        written = 0 if self.in_place else sum(output.nbytes for output in outputs)
        return written + sum(recipe.bytes_read for recipe in self.inputs.values())


class _BenchFile(Document):
    cases: list[BenchCase]


def read_bench(path: Path) -> list[BenchCase]:
    return read_document(path, _BenchFile).cases
