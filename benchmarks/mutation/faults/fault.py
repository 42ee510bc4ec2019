"""What a planted fault is, and the parts that several are made from."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from opconform.executors.protocol import Broken

from ..steps import Hook

WORKGROUPS = 65_535  # the most along one axis of a dispatch


class Fault:
    """Changes some steps of a kernel in the calls that `when` selects, as a fast path would."""

    def __init__(self, when: Callable[[Any], Any] = lambda _: True, **hooks: Hook) -> None:
        self.when, self.hooks = when, hooks


class Large(Fault):
    """Shows only past some size, so its case cannot shrink to a few elements."""


def of(*dtypes: str) -> Callable[[Any], bool]:
    return lambda k: k.dtype in dtypes


def under(reduction: str, *dtypes: str) -> Callable[[Any], bool]:
    return lambda k: k.reduction == reduction and (not dtypes or k.dtype in dtypes)


def becomes(value: Any) -> Hook:
    return lambda *_: value


def through(dtype: Any) -> Hook:
    """Hold a step's values in another type for a moment."""
    return lambda _, right: np.asarray(right).astype(dtype).astype(np.asarray(right).dtype)


def untouched(k: Any, _: Any) -> np.ndarray:
    return k.data.flatten()


def zeros(k: Any, right: np.ndarray) -> np.ndarray:
    return np.full_like(right, k.zero)


def zero_from(end: Callable[[Any, int], int]) -> Hook:
    """Never write a flat buffer past `end(kernel, its length)`."""
    return lambda k, right: np.where(np.arange(right.size) < end(k, right.size), right, k.zero)


def flush(_: Any, values: np.ndarray) -> np.ndarray:
    tiny = np.finfo(values.dtype).tiny
    return np.where(np.abs(values) < tiny, np.copysign(0, values), values)


def crash(*_: Any) -> None:
    raise Broken("segmentation fault")


def cached(key: Callable[[Any], Any]) -> Hook:
    """Keep a step's value for good, under a key that leaves something out."""
    return lambda k, right: k.memory.setdefault(key(k), right)


def reused(key: Callable[[Any], Any]) -> Hook:
    """Keep a step's value only while the next call has the same key."""

    def hook(k: Any, right: Any) -> Any:
        if key(k) not in k.memory:
            k.memory.clear()
        return k.memory.setdefault(key(k), right)

    return hook


def signature(k: Any) -> tuple[Any, ...]:
    return k.dtype, *(tensor.shape for tensor in k.case.inputs.values())


def duplicates(k: Any) -> bool:
    return k.hits.max(initial=0) > 1


def reduces(k: Any) -> bool:
    return k.reduction != "none"


def race(threads: int) -> Hook:
    """Threads take equal blocks of updates in lockstep. Where two meet, one write is lost."""

    def hook(k: Any, live: np.ndarray) -> np.ndarray:
        block = k.targets.size // threads
        lanes = k.targets[: block * threads].reshape(threads, block)
        live[: block * (threads - 1)] &= (lanes[:-1] != lanes[1:]).ravel()
        return live

    return hook


def refuse(*_: Any) -> None:
    raise RuntimeError("invalid argument")


def removed(k: Any, _: Any) -> np.ndarray:
    """The output of a node that was taken for a no-op."""
    return k.data.copy()


def keeps_shape(k: Any) -> bool:
    return k.output_shape == k.shape


def is_constant(k: Any, *names: str) -> bool:
    """Whether those of these inputs that are present are all initializers."""
    return all(name in k.case.constant_inputs for name in names if name in k.case.inputs)


def output_size(k: Any) -> int:
    return prod(k.output_shape)


def each(change: Callable[[Any], Any]) -> Hook:
    """Change every item of a step's list."""
    return lambda _, right: [change(item) for item in right]


def wrapped(value: Any, bits: int) -> Any:
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def tail_lost(lanes: int) -> Hook:
    """Write only whole vectors of a flat buffer."""
    return zero_from(lambda _, size: size - size % lanes)


def dispatch_capped(per_workgroup: int) -> Large:
    """Nothing is written past the workgroups that one axis of a dispatch holds."""
    most = WORKGROUPS * per_workgroup
    return Large(lambda k: output_size(k) > most, flat=zero_from(lambda *_: most))


def plus_zero(k: Any, values: np.ndarray) -> np.ndarray:
    """A copy by arithmetic, which loses the sign of -0."""
    return values + k.zero


def real_part(_: Any, values: np.ndarray) -> np.ndarray:
    return values.real.astype(values.dtype)


def at_least_a_vector(_: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape or (1,)


def fits_without_zeros(k: Any) -> bool:
    """Whether a fault that takes an extent of 0 for 1 leaves an output that memory holds."""
    return prod(size or 1 for size in k.output_shape) <= 2**24
