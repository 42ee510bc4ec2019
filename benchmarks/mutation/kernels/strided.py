"""The operators that copy each output element from a place that its coordinates give."""

from math import prod

import numpy as np

from ..steps import Kernel, step
from .indexing import strides_of


def clamp(value: int, least: int, most: int) -> int:
    return min(max(value, least), most)


class Strided(Kernel):
    """A nest of loops, each of which moves through the data by a stride."""

    @step
    def extents(self) -> list[int]:
        """How often each loop runs."""
        raise NotImplementedError

    @step
    def coordinates(self) -> list[np.ndarray]:
        """For each loop, the coordinate that each of its turns reads."""
        return [np.arange(extent) for extent in self.extents]

    @step
    def strides(self) -> list[int]:
        return strides_of(self.shape)

    @step
    def output_shape(self) -> tuple[int, ...]:
        return tuple(self.extents)

    @step
    def places(self) -> np.ndarray:
        if 0 in self.extents:  # the other extents may be too long to list
            return np.zeros(0, np.int64)
        places = np.zeros(1, np.int64)
        for coordinates, stride in zip(self.coordinates, self.strides, strict=True):
            places = np.add.outer(places, coordinates * stride).ravel()
        return places

    @step
    def flat(self) -> np.ndarray:
        return self.data.take(self.places, mode="clip")

    def by_axis(self, axes: list[int], values: list[int], others: list[int]) -> list[int]:
        """One value for each axis: `values` on `axes`, and `others` elsewhere."""
        given = dict(zip(axes, values, strict=True))
        return [given.get(axis, other) for axis, other in enumerate(others)]


class Slice(Strided):
    @step
    def starts(self) -> list[int]:
        return self.integers("starts")

    @step
    def ends(self) -> list[int]:
        return self.integers("ends")

    @step
    def steps(self) -> list[int]:
        return self.integers("steps") or [1] * len(self.starts)

    @step
    def axes(self) -> list[int]:
        return [axis % self.rank for axis in self.integers("axes") or range(len(self.starts))]

    @step
    def sizes(self) -> list[int]:
        return [self.shape[axis] for axis in self.axes]

    @step
    def firsts(self) -> list[int]:
        return [
            clamp(start + size if start < 0 else start, 0, size if by > 0 else size - 1)
            for start, size, by in zip(self.starts, self.sizes, self.steps, strict=True)
        ]

    @step
    def stops(self) -> list[int]:
        ends = [end + n if end < 0 else end for end, n in zip(self.ends, self.sizes, strict=True)]
        return [
            clamp(end, 0, size) if by > 0 else clamp(end, -1, size - 1)
            for end, size, by in zip(ends, self.sizes, self.steps, strict=True)
        ]

    @step
    def spans(self) -> list[int]:
        return [stop - first for first, stop in zip(self.firsts, self.stops, strict=True)]

    @step
    def counts(self) -> list[int]:
        return [max(-(-span // by), 0) for span, by in zip(self.spans, self.steps, strict=True)]

    @step
    def extents(self) -> list[int]:
        return self.by_axis(self.axes, self.counts, list(self.shape))

    @step
    def coordinates(self) -> list[np.ndarray]:
        firsts = self.by_axis(self.axes, self.firsts, [0] * self.rank)
        steps = self.by_axis(self.axes, self.steps, [1] * self.rank)
        loops = zip(firsts, steps, self.extents, strict=True)
        return [first + by * np.arange(extent) for first, by, extent in loops]


class Pad(Strided):
    @step
    def mode(self) -> str:
        return self.case.attribute("mode")

    @step
    def value(self) -> np.ndarray:
        return self.case.inputs.get("constant_value", self.zero).reshape(())

    @step
    def pads(self) -> list[int]:
        return self.integers("pads")

    @step
    def axes(self) -> list[int]:
        given = self.integers("axes")
        return list(range(self.rank)) if given is None else [axis % self.rank for axis in given]

    @step
    def begins(self) -> list[int]:
        return self.by_axis(self.axes, self.pads[: len(self.axes)], [0] * self.rank)

    @step
    def ends(self) -> list[int]:
        return self.by_axis(self.axes, self.pads[len(self.axes) :], [0] * self.rank)

    @step
    def extents(self) -> list[int]:
        return list(map(sum, zip(self.begins, self.shape, self.ends, strict=True)))

    @step
    def kept(self) -> list[range]:
        """What cropping leaves of each axis."""
        sides = zip(self.begins, self.shape, self.ends, strict=True)
        return [range(max(-begin, 0), size + min(end, 0)) for begin, size, end in sides]

    @step
    def unfolded(self) -> list[np.ndarray]:
        """Coordinates in the data, which lie outside it in the padding."""
        return [np.arange(n) - begin for n, begin in zip(self.extents, self.begins, strict=True)]

    @step
    def coordinates(self) -> list[np.ndarray]:
        return [
            kept.start + self._folded(unfolded - kept.start, max(len(kept), 1))
            for unfolded, kept in zip(self.unfolded, self.kept, strict=True)
        ]

    @step
    def inside(self) -> np.ndarray:
        """Which output elements are no padding."""
        inside = np.ones(1, bool)
        for unfolded, size in zip(self.unfolded, self.shape, strict=True):
            inside = np.logical_and.outer(inside, (unfolded >= 0) & (unfolded < size)).ravel()
        return inside

    @step
    def flat(self) -> np.ndarray:
        if not self.size or 0 in self.extents:
            return np.full(prod(self.extents), self.value)
        copied = self.data.take(self.places, mode="clip")
        return np.where(self.inside, copied, self.value) if self.mode == "constant" else copied

    def _folded(self, coordinates: np.ndarray, length: int) -> np.ndarray:
        if self.mode == "wrap":
            return coordinates % length
        if self.mode == "reflect" and length > 1:
            return length - 1 - abs(coordinates % (2 * length - 2) - (length - 1))
        return coordinates.clip(0, length - 1)


class Tile(Strided):
    @step
    def repeats(self) -> list[int]:
        return self.integers("repeats")

    @step
    def extents(self) -> list[int]:
        return [size * times for size, times in zip(self.shape, self.repeats, strict=True)]

    @step
    def coordinates(self) -> list[np.ndarray]:
        return [np.arange(n) % size for n, size in zip(self.extents, self.shape, strict=True)]


class Expand(Strided):
    @step
    def asked(self) -> list[int]:
        given = self.integers("shape")
        return [1] * (self.rank - len(given)) + given

    @step
    def aligned(self) -> list[int]:
        """The data's shape at the output's rank."""
        return [1] * (len(self.asked) - self.rank) + list(self.shape)

    @step
    def extents(self) -> list[int]:
        return [n if size == 1 else size for size, n in zip(self.aligned, self.asked, strict=True)]

    @step
    def strides(self) -> list[int]:
        axes = zip(self.aligned, strides_of(self.aligned), strict=True)
        return [0 if size == 1 else stride for size, stride in axes]


class Permuted(Strided):
    @step
    def view(self) -> tuple[int, ...]:
        """The shape whose axes are permuted."""
        return self.shape

    @step
    def perm(self) -> list[int]:
        raise NotImplementedError

    @step
    def extents(self) -> list[int]:
        return [self.view[axis] for axis in self.perm]

    @step
    def strides(self) -> list[int]:
        return [strides_of(self.view)[axis] for axis in self.perm]


class Transpose(Permuted):
    @step
    def perm(self) -> list[int]:
        return self.integers("perm") or list(reversed(range(self.rank)))


class Blocks(Permuted):
    @step
    def block(self) -> int:
        return self.case.attribute("blocksize")

    @step
    def mode(self) -> str:
        return self.case.attributes.get("mode", "DCR")


class DepthToSpace(Blocks):
    @step
    def view(self) -> tuple[int, ...]:
        (batch, channels, *image), block = self.shape, self.block
        if self.mode == "DCR":
            return batch, block, block, channels // block**2, *image
        return batch, channels // block**2, block, block, *image

    @step
    def perm(self) -> list[int]:
        return [0, 3, 4, 1, 5, 2] if self.mode == "DCR" else [0, 1, 4, 2, 5, 3]

    @step
    def output_shape(self) -> tuple[int, ...]:
        batch, channels, height, width = self.shape
        return batch, channels // self.block**2, height * self.block, width * self.block


class SpaceToDepth(Blocks):
    @step
    def view(self) -> tuple[int, ...]:
        (batch, channels, height, width), block = self.shape, self.block
        return batch, channels, height // block, block, width // block, block

    @step
    def perm(self) -> list[int]:
        return [0, 3, 5, 1, 2, 4] if self.mode == "DCR" else [0, 1, 3, 5, 2, 4]

    @step
    def output_shape(self) -> tuple[int, ...]:
        batch, channels, height, width = self.shape
        return batch, channels * self.block**2, height // self.block, width // self.block


class ReverseSequence(Kernel):
    @step
    def axis(self) -> int:
        return self.case.attribute("time_axis")

    @step
    def lengths(self) -> np.ndarray:
        return np.expand_dims(self.case.inputs["sequence_lens"], self.axis)

    @step
    def times(self) -> np.ndarray:
        return np.indices(self.shape[:2])[self.axis]

    @step
    def sources(self) -> np.ndarray:
        """The time that each row of the first two axes is read from."""
        return np.where(self.times < self.lengths, self.lengths - 1 - self.times, self.times)

    @step
    def rows(self) -> np.ndarray:
        grid = list(np.indices(self.shape[:2], sparse=True))
        grid[self.axis] = self.sources
        return (grid[0] * self.shape[1] + grid[1]).ravel()

    @step
    def width(self) -> int:
        return prod(self.shape[2:])

    @step
    def places(self) -> np.ndarray:
        return np.add.outer(self.rows * self.width, np.arange(prod(self.shape[2:]))).ravel()

    @step
    def flat(self) -> np.ndarray:
        return self.data.take(self.places, mode="clip")
