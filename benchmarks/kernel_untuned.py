"""Random calls that no kernel was tuned to. As a script, it writes them for `opconform bench`."""

import argparse
import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from opconform.kernels.bench_cases import BenchCase, Indices, Pattern, Recipe
from opconform.kernels.dtypes import DTYPES

T = TypeVar("T")

LEAST_BYTES, MOST_BYTES = 4 << 10, 256 << 20  # of a call's largest tensor
FLOATS = ["float32", "float16", "bfloat16"]
INTEGERS = ["int32", "uint32", "int16", "uint16", "int8", "uint8", "bool"]
PATTERNS: list[Pattern] = ["uniform", "uniform", "sorted", "zipf", "hot", "sequential"]
# Where PyTorch has no atomic it retries, and a million updates to one place then take minutes.
MOST_RETRIED = 2**13
ROUND_WIDTHS = [16, 32, 64, 96, 128, 256, 512, 768, 1024, 2048, 4096]


class Draw:
    """The choices for one call, whose largest tensor has about `nbytes`."""

    def __init__(self, rng: np.random.Generator, nbytes: float) -> None:
        self.rng, self.nbytes = rng, nbytes
        self.dtype = self.pick(list(DTYPES))

    @property
    def elements(self) -> int:
        return int(self.nbytes) // DTYPES[self.dtype].itemsize

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.rng.integers(len(choices))]

    def size(self, low: float, high: float) -> int:
        """Every order of magnitude is as likely as the next."""
        return int(math.exp(self.rng.uniform(math.log(low), math.log(max(low, high) + 1))))

    def width(self, most: int, least: int = 1) -> int:
        """Half of all rows have a length that models like. The others are short or arbitrary."""
        liked = self.pick(ROUND_WIDTHS)
        width = self.pick([liked, liked, self.pick([1, 1, 2, 3, 4, 6]), self.size(8, 4096)])
        return max(min(width, most), least)

    def shape(self, rank: int, elements: int) -> list[int]:
        """Of about that many elements, and at least 2 along each axis."""
        shape = [self.width(elements >> (rank - 1), 2)]
        for left in range(rank - 2, 0, -1):
            shape.insert(0, self.size(2, elements // math.prod(shape) >> left))
        return [max(elements // math.prod(shape), 2), *shape]

    def tensor(self, *shape: int, **more: Any) -> Recipe:
        return Recipe(dtype=self.dtype, shape=list(shape), **more)

    def most_indices(self, depth: int = 1) -> int:
        return int(self.nbytes) // (8 * depth)

    def case(self, inputs: dict[str, Recipe], *notes: object, **more: Any) -> BenchCase:
        shape = next(iter(inputs.values())).shape
        words = [*notes, *["in place"] * more.get("inPlace", False)]
        name = ", ".join([f"{self.dtype} {shape}", *map(str, words)])
        return BenchCase(name=name, inputs=inputs, **more)


def _indices(shape: list[int], below: int | list[int], pattern: Pattern, **more: Any) -> Recipe:
    indices = Indices(below=below, pattern=pattern, **more)
    return Recipe(dtype="int64", shape=shape, indices=indices)


def _list(*values: int) -> Recipe:
    return Recipe(dtype="int64", shape=[len(values)], data=list(values))


def _slots(d: Draw, count: int) -> list[int]:
    """The sizes of up to three axes that hold about so many slots."""
    depth = d.pick([1, 1, 2, 3])
    sizes = [d.size(1, count ** (1 / depth)) for _ in range(depth - 1)]
    return [*sizes, max(count // math.prod(sizes), 1)]


def _two_counts(d: Draw, most: int) -> tuple[int, int]:
    """Of the data's slices and of the indexed ones. One of them fills the call's size."""
    other = d.size(max(most >> 12, 1), most)
    return d.pick([(most, other), (other, most)])


def _reduction(d: Draw, given: str | None) -> tuple[str, Pattern, dict[str, Any]]:
    """With its pattern, and how to draw values. It narrows the dtype to those that have it."""
    reduction = given or d.pick(["none", "none", "add", "add", "mul", "max", "min", "mean"])
    if reduction == "none":
        return reduction, "unique", {}
    is_float = given or reduction == "mean" or d.pick([True, False])
    d.dtype = d.pick(FLOATS if is_float else INTEGERS)
    values = {}
    if is_float and reduction == "mul":
        values["between"] = 0.999, 1.001
    elif d.dtype.startswith("uint"):  # PyTorch takes them for signed
        values["between"] = 0, 2 ** (8 * DTYPES[d.dtype].itemsize - 1)
    return reduction, d.pick(PATTERNS), values


def _bearable(d: Draw, reduction: str, pattern: Pattern, places: int, updates: int) -> int:
    """As many of the updates to some places as PyTorch gets through."""
    is_narrow_integer = "int" in d.dtype and DTYPES[d.dtype].itemsize < 4
    if reduction == "mul" or (reduction == "add" and is_narrow_integer):
        return min(updates, MOST_RETRIED * (1 if pattern in ("hot", "zipf") else places))
    return min(updates, places) if reduction == "none" else updates


def scatter_nd(d: Draw, reduction: str | None = None) -> BenchCase:
    reduction, pattern, values = _reduction(d, reduction)
    width = d.pick([1, d.width(d.elements), d.width(d.elements)])
    slots, tuples = _two_counts(d, d.elements // width)
    sizes = _slots(d, slots)
    tuples = min(tuples, d.most_indices(len(sizes)))
    tuples = _bearable(d, reduction, pattern, math.prod(sizes), tuples)
    inputs = {
        "data": d.tensor(*sizes, width, **values),
        "indices": _indices([tuples, len(sizes)], sizes, pattern),
        "updates": d.tensor(tuples, width, **values),
    }
    notes = reduction, f"{tuples:,} {pattern}"
    in_place = d.pick([False, True])
    return d.case(inputs, *notes, attributes={"reduction": reduction}, inPlace=in_place)


def _along_an_axis(d: Draw) -> tuple[int, list[int], list[int]]:
    """An axis of a matrix, the matrix's shape, and that of the indices into it."""
    axis, elements = d.pick([0, 1]), min(d.elements, d.most_indices())
    other = d.width(elements)
    length, picks = _two_counts(d, elements // other)
    shapes = [[n, other] for n in (length, picks)]
    return axis, *(shape[::-1] if axis else shape for shape in shapes)


def scatter_elements(d: Draw, reduction: str | None = None) -> BenchCase:
    reduction, pattern, values = _reduction(d, reduction)
    axis, shape, picks = _along_an_axis(d)
    picks[axis] = _bearable(d, reduction, pattern, shape[axis], picks[axis])
    inputs = {
        "data": d.tensor(*shape, **values),
        "indices": _indices(picks, shape[axis], pattern, along=axis),
        "updates": d.tensor(*picks, **values),
    }
    notes = reduction, f"{picks} {pattern}"
    attributes = {"axis": axis, "reduction": reduction}
    return d.case(inputs, *notes, attributes=attributes, inPlace=d.pick([False, True]))


def tensor_scatter(d: Draw) -> BenchCase:
    batch, heads, capacity, width = d.shape(4, d.elements)
    length, mode = d.pick([1, d.size(1, capacity)]), d.pick(["linear", "circular"])
    inputs = {
        "past_cache": d.tensor(batch, heads, capacity, width),
        "update": d.tensor(batch, heads, length, width),
        "write_indices": _indices([batch], capacity - length + 1, "uniform"),
    }
    notes = f"{length:,} {mode}"
    return d.case(inputs, notes, attributes={"mode": mode}, inPlace=d.pick([False, True]))


def gather(d: Draw) -> BenchCase:
    width, pattern = d.width(d.elements), d.pick(PATTERNS)
    rows, picks = _two_counts(d, d.elements // width)
    picks = min(picks, d.most_indices())
    inputs = {"data": d.tensor(rows, width), "indices": _indices([picks], rows, pattern)}
    return d.case(inputs, f"{picks:,} {pattern}")


def gather_nd(d: Draw) -> BenchCase:
    width, pattern = d.width(d.elements), d.pick(PATTERNS)
    slots, tuples = _two_counts(d, d.elements // width)
    sizes = _slots(d, slots)
    tuples = min(tuples, d.most_indices(len(sizes)))
    indices = _indices([tuples, len(sizes)], sizes, pattern)
    return d.case({"data": d.tensor(*sizes, width), "indices": indices}, f"{tuples:,} {pattern}")


def gather_elements(d: Draw) -> BenchCase:
    (axis, shape, picks), pattern = _along_an_axis(d), d.pick(PATTERNS)
    indices = _indices(picks, shape[axis], pattern, along=axis)
    inputs = {"data": d.tensor(*shape), "indices": indices}
    return d.case(inputs, f"{picks} {pattern}", attributes={"axis": axis})


def trilu(d: Draw) -> BenchCase:
    columns, upper = d.width(math.isqrt(d.elements), 2), d.pick([0, 1])
    rows = d.pick([columns, d.size(2, min(d.elements // columns, 4096))])
    input = d.tensor(max(d.elements // (rows * columns), 1), rows, columns)
    return d.case({"input": input}, "upper" if upper else "lower", attributes={"upper": upper})


def slice_(d: Draw) -> BenchCase:
    shape, axis, step = d.shape(3, d.elements), d.pick([1, 2]), d.pick([1, 1, 2])
    start = d.pick([shape[axis] // 2, d.size(1, shape[axis] // 2)])
    lists = {"starts": start, "ends": shape[axis], "axes": axis, "steps": step}
    inputs = {"data": d.tensor(*shape)} | {name: _list(value) for name, value in lists.items()}
    return d.case(inputs, f"{start}::{step} on axis {axis}")


def pad(d: Draw) -> BenchCase:
    shape, mode = d.shape(4, d.elements // 2), d.pick(["constant", "constant", "reflect", "edge"])
    amounts = [0, 0, *(min(d.size(1, 8), size // 5) for size in shape[2:])]
    ends = [*amounts[:3], max(amounts[3], 1)]
    inputs = {"data": d.tensor(*shape), "pads": _list(*amounts, *ends)}
    return d.case(inputs, f"{mode} {ends[2:]}", attributes={"mode": mode})


def concat(d: Draw) -> BenchCase:
    count, axis = d.pick([2, 2, 3, 4, 12]), d.pick([0, 1, 2])
    shape = d.shape(3, d.elements // count)
    last = [*shape[:axis], d.pick([1, shape[axis]]), *shape[axis + 1 :]]
    shapes = [*[shape] * (count - 1), last]
    inputs = {f"inputs_{number}": d.tensor(*each) for number, each in enumerate(shapes)}
    return d.case(inputs, f"{count} parts on axis {axis}", attributes={"axis": axis})


def split(d: Draw) -> BenchCase:
    count, axis = d.pick([2, 2, 3, 4]), d.pick([1, 2])
    shape = d.shape(3, d.elements // count)
    shape[axis] *= count
    notes, attributes = f"{count} parts on axis {axis}", {"axis": axis, "num_outputs": count}
    return d.case({"input": d.tensor(*shape)}, notes, attributes=attributes, outputs=count)


def tile(d: Draw) -> BenchCase:
    repeats = d.rng.permutation([1, d.pick([1, 2]), d.size(2, 8)]).tolist()
    input = d.tensor(*d.shape(3, d.elements // math.prod(repeats)))
    return d.case({"input": input, "repeats": _list(*repeats)}, f"times {repeats}")


def expand(d: Draw) -> BenchCase:
    shape, axis = d.shape(3, d.elements), d.pick([0, 1, 2])
    input = d.tensor(*shape[:axis], 1, *shape[axis + 1 :])
    return d.case({"input": input, "shape": _list(*shape)}, f"to {shape}")


def transpose(d: Draw) -> BenchCase:
    perm = d.pick([(1, 0), (0, 2, 1), (1, 0, 2), (0, 2, 1, 3), (0, 2, 3, 1), (0, 3, 1, 2)])
    data = d.tensor(*d.shape(len(perm), d.elements))
    return d.case({"data": data}, f"to {list(perm)}", attributes={"perm": perm})


def depth_to_space(d: Draw) -> BenchCase:
    block, mode = d.pick([2, 2, 3, 4]), d.pick(["DCR", "CRD"])
    batch, channels, *image = d.shape(4, d.elements // block**2)
    input = d.tensor(batch, channels * block**2, *image)
    attributes = {"blocksize": block, "mode": mode}
    return d.case({"input": input}, f"{mode} by {block}", attributes=attributes)


def space_to_depth(d: Draw) -> BenchCase:
    block = d.pick([2, 2, 3, 4])
    batch, channels, height, width = d.shape(4, d.elements // block**2)
    input = d.tensor(batch, channels, height * block, width * block)
    return d.case({"input": input}, f"by {block}", attributes={"blocksize": block})


def reverse_sequence(d: Draw) -> BenchCase:
    times, batch, width = d.shape(3, d.elements)
    lengths = _indices([batch], times + 1, "uniform")
    return d.case({"input": d.tensor(times, batch, width), "sequence_lens": lengths})


def where(d: Draw) -> BenchCase:
    shape = d.shape(3, d.elements)
    mask, other = d.pick([shape, [1, *shape[1:]], [*shape[:2], 1]]), d.pick([shape, [1]])
    condition = Recipe(dtype="bool", shape=mask)
    inputs = {"X": d.tensor(*shape), "Y": d.tensor(*other), "condition": condition}
    return d.case(inputs, f"or {other} by {mask}")


def reshape(d: Draw) -> BenchCase:
    shape = d.shape(3, d.elements)
    return d.case({"data": d.tensor(*shape), "shape": _list(-1, shape[2])})


def flatten(d: Draw) -> BenchCase:
    return d.case({"input": d.tensor(*d.shape(3, d.elements))})


def squeeze(d: Draw) -> BenchCase:
    return d.case({"data": d.tensor(1, *d.shape(2, d.elements)), "axes": _list(0)})


def unsqueeze(d: Draw) -> BenchCase:
    return d.case({"data": d.tensor(*d.shape(2, d.elements)), "axes": _list(1)})


# How to draw each operator, and how many of the 60 calls are its.
OPERATORS: dict[str, tuple[Callable[[Draw], BenchCase], int]] = {
    "ScatterND": (scatter_nd, 16),
    "ScatterElements": (scatter_elements, 8),
    "TensorScatter": (tensor_scatter, 2),
    "Gather": (gather, 2),
    "GatherND": (gather_nd, 2),
    "GatherElements": (gather_elements, 2),
    "Trilu": (trilu, 2),
    "Slice": (slice_, 2),
    "Pad": (pad, 2),
    "Concat": (concat, 2),
    "Split": (split, 2),
    "Tile": (tile, 2),
    "Expand": (expand, 2),
    "Transpose": (transpose, 2),
    "DepthToSpace": (depth_to_space, 2),
    "SpaceToDepth": (space_to_depth, 2),
    "ReverseSequence": (reverse_sequence, 2),
    "Where": (where, 2),
    "Reshape": (reshape, 1),
    "Flatten": (flatten, 1),
    "Squeeze": (squeeze, 1),
    "Unsqueeze": (unsqueeze, 1),
}


def _draws(rng: np.random.Generator, count: int) -> list[Draw]:
    """One from each of so many equal stretches of the sizes, on a logarithmic scale."""
    shares = (np.arange(count) + rng.random(count)) / count
    return [Draw(rng, LEAST_BYTES * (MOST_BYTES / LEAST_BYTES) ** share) for share in shares]


def random_calls(seed: int) -> list[tuple[str, BenchCase]]:
    rng = np.random.default_rng(seed)
    return [(op, make(d)) for op, (make, count) in OPERATORS.items() for d in _draws(rng, count)]


def random_sums(seed: int) -> list[tuple[str, BenchCase]]:
    """Scatters that add floats, which is what a deterministic mode is for."""
    rng = np.random.default_rng([seed, 1])
    rows = [("ScatterND", scatter_nd(d, "add")) for d in _draws(rng, 12)]
    return rows + [("ScatterElements", scatter_elements(d, "add")) for d in _draws(rng, 4)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets a file for each operator")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    calls = random_calls(args.seed)
    for op in OPERATORS:
        cases = [c.model_dump(by_alias=True, exclude_defaults=True) for o, c in calls if o == op]
        text = json.dumps({"formatVersion": 2, "cases": cases}, indent=1)
        (args.folder / f"{op}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
