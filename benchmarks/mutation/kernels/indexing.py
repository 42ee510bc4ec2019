"""The scatters, the gathers and Trilu."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from ..steps import Kernel, step

UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum, "mean": np.add}
# Reduces (ufunc, accumulator, targets, updates) into the accumulator.
Fold = Callable[[Any, np.ndarray, np.ndarray, np.ndarray], None]


def strides_of(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def in_order(ufunc: Any, into: np.ndarray, targets: np.ndarray, updates: np.ndarray) -> None:
    if ufunc is None:
        into[targets] = updates
    else:
        ufunc.at(into, targets, updates)


class Indexed(Kernel):
    """Each index, or tuple of them, selects a slot: a run of `width` elements of the data."""

    @step
    def indices(self) -> np.ndarray:
        return self.case.inputs["indices"].astype(np.int64, copy=False)

    @step
    def sizes(self) -> np.ndarray:
        """What the indices count up to."""
        return np.array(self.shape[self.axis])

    @step
    def in_range(self) -> bool:
        return bool(((-self.sizes <= self.indices) & (self.indices < self.sizes)).all())

    @step
    def coordinates(self) -> np.ndarray:
        return self.indices + (self.indices < 0) * self.sizes

    @step
    def slots(self) -> np.ndarray:
        raise NotImplementedError

    @step
    def width(self) -> int:
        return 1

    @step
    def offsets(self) -> np.ndarray:
        return self.slots * self.width

    @step
    def lanes(self) -> np.ndarray:
        return np.arange(self.width)

    @step
    def targets(self) -> np.ndarray:
        if not self.in_range:
            raise IndexError("an index is out of range")
        return (self.offsets[:, None] + self.lanes).ravel()


class ByTuple(Indexed):
    @step
    def batch_dims(self) -> int:
        return self.case.attributes.get("batch_dims", 0)  # pyright: ignore[reportReturnType]

    @step
    def depth(self) -> int:
        return self.indices.shape[-1]

    @step
    def count(self) -> int:
        return prod(self.indices.shape[:-1])

    @step
    def sizes(self) -> np.ndarray:
        return np.array(self.shape[self.batch_dims :][: self.depth], np.int64)

    @step
    def strides(self) -> list[int]:
        return strides_of(self.sizes.tolist())

    @step
    def batches(self) -> np.ndarray:
        """The batch of each tuple."""
        return np.arange(self.count) // max(prod(self.indices.shape[self.batch_dims : -1]), 1)

    @step
    def slots(self) -> np.ndarray:
        within = self.coordinates.reshape(self.count, self.depth) @ np.array(self.strides, np.int64)
        return within + self.batches * self.sizes.prod() if self.batch_dims else within

    @step
    def width(self) -> int:
        return prod(self.shape[self.batch_dims + self.depth :])


class ByElement(Indexed):
    @step
    def strides(self) -> list[int]:
        return strides_of(self.shape)

    @step
    def slots(self) -> np.ndarray:
        grid = list(np.indices(self.indices.shape, sparse=True))
        grid[self.axis] = self.coordinates
        return np.ravel(sum(map(np.multiply, grid, self.strides)))


class Scatter(Indexed):
    @step
    def reduction(self) -> str:
        return self.case.attribute("reduction")

    @step
    def updates(self) -> np.ndarray:
        return self.case.inputs["updates"].ravel()

    @step
    def live(self) -> np.ndarray:
        """Which elements of the updates get written."""
        return (self.targets >= 0) & (self.targets < self.size)

    @step
    def writes(self) -> tuple[np.ndarray, np.ndarray]:
        if self.live.all():
            return self.targets, self.updates
        return self.targets[self.live], self.updates[self.live]

    @step
    def accumulator(self) -> Any:
        if self.reduction != "mean":
            return self.data.dtype
        if self.floating:
            return np.longdouble if self.data.itemsize == 8 else np.float64
        return object if self.data.itemsize == 8 else np.int64

    @step
    def fold(self) -> Fold:
        return in_order

    @step
    def start(self) -> np.ndarray:
        return self.data.astype(self.accumulator).ravel()

    @step
    def totals(self) -> np.ndarray:
        (targets, updates), totals = self.writes, self.start.copy()
        self.fold(UFUNCS.get(self.reduction), totals, targets, updates.astype(totals.dtype))
        return totals

    @step
    def hits(self) -> np.ndarray:
        return np.bincount(self.writes[0], minlength=self.size)

    @step
    def divisors(self) -> np.ndarray:
        return self.hits + 1

    @step
    def reduced(self) -> np.ndarray:
        if self.reduction != "mean":
            return self.totals
        divide = np.floor_divide if self.integer else np.divide
        return np.where(self.hits > 0, divide(self.totals, self.divisors), self.totals)

    @step
    def flat(self) -> np.ndarray:
        return self.reduced.astype(self.data.dtype, copy=False)


class Read(Indexed):
    @step
    def flat(self) -> np.ndarray:
        return self.data.take(self.targets, mode="clip")


class ScatterND(Scatter, ByTuple):
    pass


class ScatterElements(Scatter, ByElement):
    pass


class GatherND(Read, ByTuple):
    @step
    def output_shape(self) -> tuple[int, ...]:
        return self.indices.shape[:-1] + self.shape[self.batch_dims + self.depth :]


class GatherElements(Read, ByElement):
    @step
    def output_shape(self) -> tuple[int, ...]:
        return self.indices.shape


class Gather(Read):
    @step
    def outer(self) -> np.ndarray:
        return np.arange(prod(self.shape[: self.axis]))

    @step
    def slots(self) -> np.ndarray:
        return (self.outer[:, None] * self.sizes + self.coordinates.ravel()).ravel()

    @step
    def width(self) -> int:
        return prod(self.shape[self.axis + 1 :])

    @step
    def output_shape(self) -> tuple[int, ...]:
        return self.shape[: self.axis] + self.indices.shape + self.shape[self.axis + 1 :]


class TensorScatter(Scatter):
    reduction = "none"

    @step
    def circular(self) -> bool:
        return self.case.attribute("mode") == "circular"

    @step
    def length(self) -> int:
        return self.case.inputs["update"].shape[self.axis]

    @step
    def updates(self) -> np.ndarray:
        return self.case.inputs["update"].ravel()

    @step
    def indices(self) -> np.ndarray:
        return self.case.inputs.get("write_indices", np.zeros(self.shape[0], np.int64))

    @step
    def in_range(self) -> bool:
        fits = (self.indices >= 0) & (self.indices <= self.sizes - self.length)
        return self.circular or bool(fits.all())

    @step
    def starts(self) -> np.ndarray:
        return self.indices % max(self.sizes, 1) if self.circular else self.indices

    @step
    def samples(self) -> np.ndarray:
        """The sample of each sequence."""
        return np.arange(self.shape[0]).repeat(prod(self.shape[1 : self.axis]))

    @step
    def unwrapped(self) -> np.ndarray:
        return self.starts[self.samples, None] + np.arange(self.length)

    @step
    def coordinates(self) -> np.ndarray:
        return self.unwrapped % max(self.sizes, 1) if self.circular else self.unwrapped

    @step
    def slots(self) -> np.ndarray:
        return (np.arange(self.samples.size)[:, None] * self.sizes + self.coordinates).ravel()

    @step
    def width(self) -> int:
        return prod(self.shape[self.axis + 1 :])


class Trilu(Kernel):
    @step
    def upper(self) -> bool:
        return self.case.attribute("upper") != 0

    @step
    def k(self) -> int:
        return int(self.case.inputs.get("k", 0))

    @step
    def rows(self) -> np.ndarray:
        return np.arange(self.shape[-2])[:, None]

    @step
    def columns(self) -> np.ndarray:
        return np.arange(self.shape[-1])

    @step
    def edge(self) -> np.ndarray:
        """The column in which the diagonal crosses each row."""
        return self.rows + min(max(self.k, -(2**62)), 2**62)

    @step
    def kept(self) -> np.ndarray:
        return self.columns >= self.edge if self.upper else self.columns <= self.edge

    @step
    def flat(self) -> np.ndarray:
        return np.where(self.kept, self.data, self.zero).ravel()
