"""Index patterns as real models have them."""

from math import gcd

import numpy as np

from .choices import Choices

# identity addresses every slot, in order, which invites a rewrite into a plain copy.
PATTERNS = ("uniform", "in-order", "identity", "reversed", "strided", "runs", "hot", "skewed")
REPEATING = ("runs", "hot", "skewed")
DISTINCT = ("in-order", "identity", "reversed", "strided")


def slots(choices: Choices, pattern: str, count: int, space: int, *, unique: bool) -> np.ndarray:
    """Choose `count` of `space` slots. `unique` needs count <= space and no repeating pattern."""
    if not count:
        return np.zeros(0, np.int64)
    if pattern == "uniform":
        return choices.slots(count, space, unique=unique)
    if pattern == "hot":
        return np.full(count, choices.below(space))
    if pattern == "runs":
        return np.sort(choices.slots(max(1, count // 3), space).repeat(6)[:count])
    if pattern == "skewed":  # Zipf-like, with the hottest slot anywhere
        ranks = np.exp(choices.rng.random(count) ** 2 * np.log(space + 1)).astype(np.int64) - 1
        return (ranks + choices.below(space)) % space
    fitting = (space - 1) // max(count - 1, 1)  # the longest step that does not wrap
    longest = min(fitting, 17) if fitting > 1 else 17
    step = choices.between(2, longest) if pattern == "strided" else 1
    while step * count > space and gcd(step, space) != 1:  # so that it wraps onto new slots
        step += 1
    start = choices.below(max(1, space - step * (count - 1)))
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
