"""The format of a package's bench.json, and the tensors that it describes."""

import math
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

DType = Literal["float32", "float16", "int64", "int32", "uint32", "int16", "int8", "uint8", "bool"]
Pattern = Literal["uniform", "unique", "sorted", "zipf", "hot", "sequential"]

# Values repeat with this period. It is prime, so no shape lines up with it and hides a misplaced
# write, and it spares drawing a hundred million numbers for one tensor.
PERIOD = 1_000_003
ZIPF_EXPONENT = 1.2
MAX_ELEMENTS = 2**31


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Indices(_Strict):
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


class Tensor(_Strict):
    """One input. Its values are random unless `indices` says how to draw them."""

    dtype: DType
    shape: list[NonNegativeInt]
    # Values lie in [low, high). By default floats are normal and integers span their type.
    between: tuple[float, float] | None = None
    indices: Indices | None = None
    # How many of its elements the result depends on, where that is not all of them.
    reads: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _fits_a_device(self) -> Self:
        if self.size > MAX_ELEMENTS:
            raise ValueError(f"shape {self.shape} has more than 2^31 elements")
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        if self.indices:
            return self.indices.draw(self.shape, rng).astype(self.dtype, order="C")
        values = self._values(min(self.size, PERIOD), rng).astype(self.dtype)
        return np.resize(values, self.size).reshape(self.shape)

    def _values(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.dtype.startswith("float"):
            return rng.uniform(*self.between, count) if self.between else rng.normal(size=count)
        low, high = self.between or (0, 2 if self.dtype == "bool" else 2**32)
        return rng.integers(int(low), int(high), count)


class BenchCase(_Strict):
    """One call to time."""

    name: str
    # A workload is compared with other libraries; a cliff is an input that is hard to run fast.
    group: Literal["workload", "cliff", "tuning"] = "workload"
    attributes: dict[str, int | str] = {}
    inputs: dict[str, Tensor]

    def draw(self, seed: int = 0) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(seed)
        return {name: tensor.draw(rng) for name, tensor in self.inputs.items()}

    def least_bytes(self, output: np.ndarray) -> int:
        """The bytes that any kernel must move: what the result depends on, and the result."""
        read = sum(
            (tensor.size if tensor.reads is None else tensor.reads) * slot_bytes(tensor.dtype)
            for tensor in self.inputs.values()
        )
        return read + output.size * slot_bytes(output.dtype.name)


def slot_bytes(dtype: str) -> int:
    """The room that one element takes on the device."""
    return 2 if dtype == "float16" else 4


class _BenchFile(_Strict):
    version: Literal[1]
    cases: list[BenchCase]


def read_bench(path: Path) -> list[BenchCase]:
    try:
        return _BenchFile.model_validate_json(path.read_text(encoding="utf-8-sig")).cases
    except (ValidationError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not a version 1 bench.json: {error}") from None
