"""ScatterND: faults of vector widths, size cliffs and threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..steps import Hook
from .fault import (
    WORKGROUPS,
    Fault,
    Large,
    becomes,
    duplicates,
    of,
    race,
    reduces,
    through,
    under,
    zero_from,
)


def _tuples(keep: Callable[[Any, np.ndarray], np.ndarray]) -> Hook:
    return lambda k, live: live & keep(k, np.arange(k.count)).repeat(k.width)


def _lanes(keep: Callable[[Any, np.ndarray], np.ndarray]) -> Hook:
    return lambda k, live: live & np.tile(keep(k, k.lanes), k.count)


def _again(which: Callable[[Any, np.ndarray], np.ndarray]) -> Hook:
    """Apply some elements of the updates twice."""

    def hook(k: Any, writes: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        twice = which(k, np.arange(writes[0].size))
        return tuple(np.concatenate([part, part[twice]]) for part in writes)

    return hook


def _ends_run(k: Any, _: np.ndarray) -> np.ndarray:
    return np.diff(k.slots, append=-1) != 0


def _sorted(k: Any) -> bool:
    return bool((np.diff(k.slots) >= 0).all())


def _among_first_hits(limit: int) -> Hook:
    def keep(k: Any, positions: np.ndarray) -> np.ndarray:
        order = np.argsort(k.slots, kind="stable")
        kept = np.empty(k.count, bool)
        kept[order] = positions - np.searchsorted(k.slots[order], k.slots[order]) < limit
        return kept

    return _tuples(keep)


def _neighbour_written_next(k: Any, live: np.ndarray) -> np.ndarray:
    live[:-1] &= k.targets[:-1] != k.targets[1:] ^ 1
    return live


def _loses_one_every(calls: int) -> Hook:
    def hook(k: Any, live: np.ndarray) -> np.ndarray:
        k.memory["calls"] = k.memory.get("calls", 0) + 1
        live[live.size // 2] &= k.memory["calls"] % calls != 0
        return live

    return hook


def _many(reduction: str, dtype: str, least: int) -> Callable[[Any], bool]:
    return lambda k: under(reduction, dtype)(k) and k.updates.size >= least


FAULTS = {
    "races": {
        "duplicates-last-one-wins": Fault(
            reduces,
            fold=becomes(lambda ufunc, into, at, new: into.put(at, ufunc(into[at], new))),
        ),
        "adjacent-duplicates-collide": Fault(under("mul"), live=_tuples(_ends_run)),
        "only-adjacent-duplicates-seen": Fault(
            lambda k: reduces(k) and (np.diff(k.slots) != 0).all(), live=_among_first_hits(1)
        ),
        "float16-neighbours-share-a-word": Fault(
            lambda k: under("none", "float16")(k) and k.width == 1, live=_neighbour_written_next
        ),
        "threads-race-from-2^18": Large(_many("add", "float32", 2**18), live=race(4)),
        "threads-race-on-int32-max": Large(_many("max", "int32", 2**14), live=race(2)),
        "threads-race-on-float16-mul": Large(_many("mul", "float16", 2**12), live=race(8)),
        "threads-race-on-bool-add": Large(_many("add", "bool", 2**12), live=race(8)),
        "threads-race-on-int8-mul": Large(_many("mul", "int8", 2**12), live=race(8)),
        "threads-race-on-rows": Large(
            lambda k: under("add")(k) and k.width >= 64 and k.count >= 1024, live=race(2)
        ),
        "one-update-lost-every-fifth-call": Large(
            lambda k: under("add")(k) and k.count >= 2**16 and duplicates(k),
            live=_loses_one_every(5),
        ),
        "swap-loop-gives-up-after-64": Large(under("add", "float32"), live=_among_first_hits(64)),
        "min-gives-up-after-1024": Large(under("min", "float32"), live=_among_first_hits(1024)),
        "sorted-run-split-at-a-block": Large(
            lambda k: reduces(k) and k.count > 256 and _sorted(k),
            live=_tuples(lambda k, n: (n % 256 != 255) | _ends_run(k, n)),
        ),
        "copy-overtakes-the-scatter": Large(
            lambda k: k.size >= 2**20, live=lambda k, live: live & (k.targets < k.size * 0.99)
        ),
    },
    "tails and packed words": {
        "vec4-rows-drop-the-tail": Fault(
            lambda k: k.width > 4, live=_lanes(lambda k, n: n < k.width // 4 * 4)
        ),
        "vec4-chosen-by-total-size": Fault(
            lambda k: k.width > 2 and k.size % 4 == 0 and k.updates.size % 4 == 0,
            offsets=lambda _, right: right // 4 * 4,
        ),
        "vec4-path-ignores-min": Fault(
            lambda k: under("min", "float32")(k) and k.width % 4 == 0, reduction=becomes("max")
        ),
        "float16-vec8-swaps-pairs": Fault(
            lambda k: under("mul", "float16")(k) and k.width % 8 == 0, lanes=lambda _, n: n ^ 1
        ),
        "float16-odd-copy-drops-last": Fault(of("float16"), start=zero_from(lambda _, n: n & ~1)),
        "overlapping-tail-reduced-twice": Fault(
            lambda k: under("add")(k) and k.width > 8 and k.width % 8,
            writes=_again(
                lambda k, n: (n % k.width >= k.width - 8) & (n % k.width < k.width // 8 * 8)
            ),
        ),
        "int8-simd-add-saturates": Large(
            lambda k: under("add", "int8")(k) and k.width >= 32,
            accumulator=becomes(np.int64),
            totals=lambda _, totals: totals.clip(-128, 127),
        ),
        "uint8-simd-max-is-signed": Large(
            lambda k: under("max", "uint8")(k) and k.width >= 64, accumulator=becomes(np.int8)
        ),
        "full-last-workgroup-dropped": Large(
            lambda k: k.count % 256 == 0, live=_tuples(lambda k, n: n < k.count - 256)
        ),
        "lone-element-past-a-workgroup": Large(
            lambda k: k.width > 64 and k.width % 64 == 1, live=_lanes(lambda k, n: n < k.width - 1)
        ),
        "thread-blocks-drop-remainder": Large(
            lambda k: k.count >= 4096, live=_tuples(lambda k, n: n < k.count // 8 * 8)
        ),
        "idle-lanes-repeat-the-last": Large(
            lambda k: under("add", "uint32")(k) and k.count > 256 and k.count % 256,
            writes=_again(lambda k, n: n >= (k.count - 1) * k.width),
        ),
    },
    "size cliffs": {
        "coordinates-in-8-bits": Large(coordinates=through(np.uint8)),
        "later-coordinates-in-16-bits": Large(
            coordinates=lambda k, right: np.where(np.arange(k.depth), right & 0xFFFF, right)
        ),
        "strides-in-16-bits": Large(strides=through(np.uint16)),
        "float16-indices-for-float16-data": Large(of("float16"), coordinates=through(np.float16)),
        "offsets-in-float32": Large(lambda k: k.size > 2**24, targets=through(np.float32)),
        "coordinates-in-float32": Large(lambda k: k.size > 2**24, coordinates=through(np.float32)),
        "slice-is-one-workgroup": Large(live=_lanes(lambda _, n: n < 1024)),
        "slice-counter-in-16-bits": Large(lanes=through(np.uint16)),
        "tuples-on-one-dispatch-axis": Large(
            lambda k: k.width > 1, live=_tuples(lambda _, n: n < WORKGROUPS)
        ),
        "scatter-dispatch-not-folded": Large(
            lambda k: k.updates.size > WORKGROUPS * 64,
            live=lambda _, live: live & (np.arange(live.size) < WORKGROUPS * 64),
        ),
        "scatter-dispatch-of-256-not-folded": Large(
            lambda k: k.updates.size > WORKGROUPS * 256,
            live=lambda _, live: live & (np.arange(live.size) < WORKGROUPS * 256),
        ),
        "copy-dispatch-not-folded": Large(
            lambda k: k.size > WORKGROUPS * 256, start=zero_from(lambda *_: WORKGROUPS * 256)
        ),
        "folded-dispatch-overlaps": Large(
            lambda k: reduces(k) and k.updates.size > WORKGROUPS * 64,
            writes=_again(lambda _, n: n // 64 == WORKGROUPS),
        ),
        "mean-counts-in-8-bits": Large(under("mean"), hits=through(np.uint8)),
        "mean-counts-in-16-bits": Large(under("mean"), hits=through(np.uint16)),
        "shared-histogram-starts-from-zero": Large(
            lambda k: under("max")(k) and k.size <= 1024 and k.count >= 4096,
            start=lambda k, right: np.where(k.hits, np.maximum(right, k.zero), right),
        ),
        "parallel-sum-forgets-the-data": Large(
            lambda k: under("add")(k) and k.size == 1 and k.count >= 1024,
            start=lambda _, right: np.zeros_like(right),
        ),
        "large-int16-min-is-unsigned": Large(
            _many("min", "int16", 2**12), accumulator=becomes(np.uint16)
        ),
        "large-int64-sum-in-doubles": Large(_many("add", "int64", 2**12), updates=through(float)),
        "large-float32-sum-in-float16": Large(
            _many("add", "float32", 2**16), updates=through(np.float16)
        ),
        "large-copy-loses-negative-zero": Large(
            lambda k: k.floating and k.size >= 2**16, start=lambda k, right: right + k.zero
        ),
        "long-run-in-order-drops-reduction": Large(
            lambda k: k.count >= 1024 and (np.diff(k.slots) == 1).all(), reduction=becomes("none")
        ),
        "sparse-mul-starts-from-one": Large(
            lambda k: under("mul")(k) and k.size >= 4096 and k.updates.size * 100 < k.size,
            reduction=becomes("none"),
        ),
    },
}
