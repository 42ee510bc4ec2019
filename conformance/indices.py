"""Index patterns as real models have them."""

from math import gcd

import numpy as np
from numpy.random import Generator

# identity addresses every slot, in order, which invites a rewrite into a plain copy.
PATTERNS = ("uniform", "in-order", "identity", "reversed", "strided", "runs", "hot", "skewed")
REPEATING = ("runs", "hot", "skewed")
DISTINCT = ("in-order", "identity", "reversed", "strided")


def slots(rng: Generator, pattern: str, count: int, space: int, *, unique: bool) -> np.ndarray:
    """Choose `count` of `space` slots. `unique` needs count <= space and no repeating pattern."""
    if not count:
        return np.zeros(0, np.int64)
    if pattern == "uniform":
        return rng.choice(space, count, False) if unique else rng.integers(space, size=count)
    if pattern == "hot":
        return np.full(count, rng.integers(space))
    if pattern == "runs":
        return np.sort(rng.integers(space, size=max(1, count // 3)).repeat(6)[:count])
    if pattern == "skewed":  # Zipf-like, with the hottest slot anywhere
        ranks = np.exp(rng.random(count) ** 2 * np.log(space + 1)).astype(np.int64) - 1
        return (ranks + rng.integers(space)) % space
    fitting = (space - 1) // max(count - 1, 1)  # the longest step that does not wrap
    longest = min(fitting, 17) if fitting > 1 else 17
    step = int(rng.integers(2, longest + 1)) if pattern == "strided" else 1
    while step * count > space and gcd(step, space) != 1:  # so that it wraps onto new slots
        step += 1
    start = rng.integers(max(1, space - step * (count - 1)))
    run = np.arange(start, start + step * count, step)
    if run[-1] >= space:
        run %= space
    return run[::-1].copy() if pattern == "reversed" else run


def coordinates(chosen: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """Spell slots as k-tuples over `sizes`."""
    if len(sizes) == 1:
        return chosen[:, None]
    if not sizes or not chosen.size:
        return np.zeros((chosen.size, len(sizes)), np.int64)
    return np.stack(np.unravel_index(chosen, sizes), axis=-1)


def negate(rng: Generator, indices: np.ndarray, sizes: tuple[int, ...] | int, share: float) -> None:
    """Respell a share of the coordinates, and at least one, as counted from the end."""
    if indices.size:
        chosen = np.asarray(rng.random(indices.shape, np.float32) < share)
        chosen.flat[rng.integers(indices.size)] = True
        np.subtract(indices, sizes, out=indices, where=chosen)
