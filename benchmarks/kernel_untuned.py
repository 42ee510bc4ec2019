"""Random cases that no kernel was tuned to, and the yardstick for them and for the cliffs."""

import math

import numpy as np

from opconform.kernels.bench_cases import BenchCase, Indices, Recipe

DTYPES = ["float32", "float16", "int32", "uint32", "int16", "int8", "uint8", "bool"]
REDUCTIONS = ["none", "add", "mul", "max", "min"]
PATTERNS = ["uniform", "sorted", "zipf", "hot", "sequential"]
MOST_ELEMENTS = 2**23
WIDEST_YARDSTICK = 1024


def random_cases(seed: int, count: int = 20) -> list[tuple[str, BenchCase]]:
    """Operators with their cases: four of ScatterND to one of Trilu."""
    rng = np.random.default_rng(seed)
    return [
        ("Trilu", _trilu(rng)) if number % 5 == 4 else ("ScatterND", _scatter(rng))
        for number in range(count)
    ]


def _size(rng: np.random.Generator, low: float, high: float) -> int:
    """Every order of magnitude is as likely as the next."""
    return int(math.exp(rng.uniform(math.log(low), math.log(max(low, high)))))


def _pick(rng: np.random.Generator, choices: list) -> str:
    return choices[rng.integers(len(choices))]


def _trilu(rng: np.random.Generator) -> BenchCase:
    rows, columns, upper = _size(rng, 2, 4096), _size(rng, 2, 4096), int(rng.integers(2))
    batches = _size(rng, 2**20, 4 * MOST_ELEMENTS) // (rows * columns) + 1
    kept = int((np.triu if upper else np.tril)(np.ones((rows, columns), bool)).sum())
    input = Recipe(dtype=_pick(rng, DTYPES), shape=[batches, rows, columns], reads=batches * kept)
    name = f"{'upper' if upper else 'lower'} {input.dtype} {input.shape}"
    return BenchCase(name=name, attributes={"upper": upper}, inputs={"input": input})


def _scatter(rng: np.random.Generator) -> BenchCase:
    dtype, reduction, pattern = (_pick(rng, each) for each in (DTYPES, REDUCTIONS, PATTERNS))
    width = 1 if rng.random() < 0.4 else _size(rng, 2, 2048)
    depth = int(rng.integers(1, 4))
    slots = _size(rng, 2, MOST_ELEMENTS / width)
    sizes = [_size(rng, 1, slots ** (1 / depth)) for _ in range(depth - 1)]
    sizes.append(slots // math.prod(sizes))
    tuples = _size(rng, 2**16, MOST_ELEMENTS) // width
    reads = None
    if reduction == "none":
        pattern, tuples = "unique", min(tuples, math.prod(sizes))
        reads = (math.prod(sizes) - tuples) * width
    near_one = (0.999, 1.001) if reduction == "mul" and dtype.startswith("float") else None
    indices = Indices(below=sizes, pattern=pattern)
    return BenchCase(
        name=f"{reduction} {dtype} {[*sizes, width]}, {tuples:,} {pattern}",
        attributes={"reduction": reduction},
        inputs={
            "data": Recipe(dtype=dtype, shape=[*sizes, width], reads=reads),
            "indices": Recipe(dtype="int64", shape=[tuples, depth], indices=indices),
            "updates": Recipe(dtype=dtype, shape=[tuples, width], between=near_one),
        },
    )


def yardstick(case: BenchCase, least_bytes: int) -> BenchCase:
    """A ScatterND that adds float32 at uniform indices and moves the same bytes as the case.

    It keeps a scatter's slice width and update count where it can. It has at least as many rows
    as tuples, because a crowded yardstick would be a cliff itself.
    """
    width, elements = WIDEST_YARDSTICK, least_bytes
    if "updates" in case.inputs:
        elements = case.inputs["updates"].size
        width = min(width, elements // case.inputs["indices"].shape[0])
    words = least_bytes // 4
    tuples = max(min(elements // width, words // (3 * width + 1)), 1)
    rows = max((words - tuples * (width + 1)) // (2 * width), 1)
    return BenchCase(
        name="yardstick",
        attributes={"reduction": "add"},
        inputs={
            "data": Recipe(dtype="float32", shape=[rows, width]),
            "indices": Recipe(dtype="int64", shape=[tuples, 1], indices=Indices(below=[rows])),
            "updates": Recipe(dtype="float32", shape=[tuples, width]),
        },
    )
