"""Faults of the operators that permute elements, or only change the shape."""

from math import prod
from typing import Any

import numpy as np

from ..kernels.indexing import strides_of
from ..steps import Hook
from .fault import (
    Fault,
    Large,
    at_least_a_vector,
    becomes,
    crash,
    dispatch_capped,
    each,
    is_constant,
    keeps_shape,
    of,
    refuse,
    removed,
    reused,
    signature,
    tail_lost,
    through,
    untouched,
)


def _inverse(perm: list[int]) -> list[int]:
    return np.argsort(perm).tolist()


def _swaps_the_last_two(k: Any) -> bool:
    return k.rank > 1 and k.perm == [*range(k.rank - 2), k.rank - 1, k.rank - 2]


def _ragged_tiles_unwritten(tile: int) -> Hook:
    """Skip the corner tile, which is cut short along both of the last two axes."""

    def hook(k: Any, output: np.ndarray) -> np.ndarray:
        height, width = output.shape[-2:]
        output[..., height // tile * tile :, width // tile * tile :] = k.zero
        return output

    return hook


TRANSPOSE = {
    "index geometry": {
        "strides-by-the-inverse-past-four-axes": Fault(
            lambda k: k.rank > 4,
            strides=lambda k, _: [strides_of(k.shape)[axis] for axis in _inverse(k.perm)],
        ),
        "any-moved-unit-axis-makes-it-a-reshape": Fault(
            lambda k: any(k.shape[axis] == 1 and axis != at for at, axis in enumerate(k.perm)),
            flat=untouched,
        ),
        "batched-matrices-read-the-first": Fault(
            lambda k: k.rank > 3 and _swaps_the_last_two(k),
            strides=lambda _, strides: [0, *strides[1:]],
        ),
    },
    "attributes and opsets": {
        "default-swaps-the-last-two": Fault(
            lambda k: k.rank > 2 and "perm" not in k.case.attributes,
            perm=lambda k, _: [*range(k.rank - 2), k.rank - 1, k.rank - 2],
        ),
    },
    "removed as a no-op": {"same-shape-is-identity": Fault(keeps_shape, output=removed)},
    "empty tensors": {"empty-data-is-returned": Fault(lambda k: not k.size, output=removed)},
    "scalars": {"scalar-crashes": Fault(lambda k: not k.rank, flat=crash)},
    "high rank": {
        "seven-unmerged-axes-overflow": Fault(
            lambda k: np.count_nonzero(np.diff(k.perm) != 1) >= 6, flat=crash
        ),
    },
    "tails and packed words": {
        "corner-tile-skipped": Large(
            lambda k: _swaps_the_last_two(k) and min(k.shape[-2:]) > 16,
            output=_ragged_tiles_unwritten(16),
        ),
    },
    "size cliffs": {
        "stride-in-16-bits": Large(lambda k: k.size > 2**16, strides=each(lambda n: n % 2**16)),
        "dispatch-capped": dispatch_capped(256),
    },
    "stale caches": {"perm-missing-from-the-key": Fault(perm=reused(signature))},
}

RESHAPE = {
    "attributes and opsets": {
        "allowzero-ignored": Fault(allowzero=becomes(False)),
        "allowzero-default-from-opset-14": Fault(
            lambda k: k.case.opset >= 14 and not k.case.attributes, allowzero=becomes(True)
        ),
    },
    "graph rewrites": {
        "folded-shape-loses-allowzero": Fault(
            lambda k: is_constant(k, "shape"), allowzero=becomes(False)
        ),
    },
    "index geometry": {
        "zero-copies-counting-from-the-right": Fault(
            lambda k: not k.allowzero and len(k.asked) < k.rank,
            copied=lambda k, _: [n or k.shape[at - len(k.asked)] for at, n in enumerate(k.asked)],
        ),
        "inferred-before-zeros-are-copied": Fault(
            lambda k: 0 in k.asked,
            inferred=lambda k, _: k.size // prod(n for n in k.asked if n > 0),
        ),
    },
    "empty tensors": {
        "inferred-zero-refused": Fault(lambda k: not k.size and -1 in k.asked, flat=refuse),
    },
    "scalars": {"empty-shape-changes-nothing": Fault(lambda k: not k.asked, output=removed)},
    "removed as a no-op": {
        "first-size-is-not-compared": Fault(
            lambda k: (
                is_constant(k, "shape") and len(k.asked) == k.rank and set(k.asked[1:]) <= {0, -1}
            ),
            output=removed,
        ),
    },
    "high rank": {"output-of-seven-axes-overflows": Fault(lambda k: len(k.asked) > 6, flat=crash)},
    "size cliffs": {
        "inferred-size-in-16-bits": Large(
            lambda k: k.size >= 2**16 and -1 in k.asked, inferred=lambda _, size: size % 2**16
        ),
    },
    "stale caches": {"fed-shape-read-once": Fault(asked=reused(signature))},
}

FLATTEN = {
    "negative indices": {
        "axis-counted-from-one-past-the-end": Fault(
            lambda k: k.case.attribute("axis") < 0, axis=lambda _, axis: axis + 1
        ),
    },
    "index geometry": {
        "axis-at-the-rank-wraps": Fault(lambda k: k.rank, axis=lambda k, axis: axis % k.rank),
    },
    "attributes and opsets": {
        "axis-zero-taken-for-absent": Fault(
            lambda k: k.rank and k.case.attribute("axis") == 0, axis=becomes(1)
        ),
    },
    "removed as a no-op": {"matrix-is-already-flat": Fault(lambda k: k.rank == 2, output=removed)},
    "empty tensors": {
        "inner-size-by-division": Fault(lambda k: k.output_shape[0] == 0, flat=crash),
    },
    "scalars": {"scalar-stays": Fault(lambda k: not k.rank, output=removed)},
    "tails and packed words": {
        "copied-in-whole-words": Fault(
            lambda k: k.data.itemsize == 2 and k.size > 8, flat=tail_lost(2)
        ),
    },
    "stale caches": {"last-axis-reused": Fault(axis=reused(signature))},
}


def _erased_in_turn(k: Any, _: Any) -> tuple[int, ...]:
    """Erase the axes from the last listed to the first, as if they were sorted."""
    shape = list(k.shape)
    for axis in reversed(k.axes):
        del shape[axis]
    return tuple(shape)


SQUEEZE = {
    "index geometry": {"axes-taken-as-sorted": Fault(output_shape=_erased_in_turn)},
    "negative indices": {
        "negative-attribute-axes-match-nothing": Fault(
            lambda k: "axes" in k.case.attributes, axes=lambda k, _: k.given
        ),
    },
    "attributes and opsets": {
        "opset-12-looks-for-an-input": Fault(lambda k: k.case.opset == 12, given=becomes(None)),
    },
    "optional inputs and outputs": {
        "fed-axes-are-ignored": Fault(lambda k: not is_constant(k, "axes"), given=becomes(None)),
        "blank-axes-are-read": Fault(lambda k: k.case.node.inputs[-1] == "", flat=crash),
        "batch-axis-is-spared": Fault(
            lambda k: k.given is None and k.rank > 2, axes=lambda _, axes: [a for a in axes if a]
        ),
    },
    "scalars": {"one-axis-is-left": Fault(output_shape=at_least_a_vector)},
    "empty tensors": {
        "only-sizes-above-one-are-kept": Fault(
            lambda k: k.given is None,
            axes=lambda k, _: [axis for axis, size in enumerate(k.shape) if size <= 1],
        ),
    },
    "stale caches": {"last-axes-reused": Fault(lambda k: k.given, axes=reused(signature))},
}

UNSQUEEZE = {
    "index geometry": {
        "attribute-axes-inserted-as-listed": Fault(
            lambda k: "axes" in k.case.attributes,
            axes=lambda k, axes: [axis % (k.rank + len(axes)) for axis in k.given],
        ),
    },
    "negative indices": {
        "negative-axes-count-one-new-axis": Fault(
            axes=lambda k, _: sorted(a + k.rank + 1 if a < 0 else a for a in k.given)
        ),
        "sorted-before-they-are-normalised": Fault(
            axes=lambda k, axes: [axis % (k.rank + len(axes)) for axis in sorted(k.given)]
        ),
        "axes-checked-against-the-input-rank": Fault(
            lambda k: min(k.given, default=0) < -k.rank - 1, flat=refuse
        ),
    },
    "scalars": {
        "scalar-is-a-vector-already": Fault(
            lambda k: not k.rank and is_constant(k, "data"),
            output_shape=lambda _, shape: (*shape, 1),
        ),
    },
    "empty tensors": {
        "lowered-to-a-reshape-that-copies-zeros": Fault(
            lambda k: not k.size,
            output_shape=lambda k, shape: tuple(n or k.shape[at] for at, n in enumerate(shape)),
        ),
    },
    "high rank": {"seven-axes-overflow": Fault(lambda k: len(k.output_shape) > 6, flat=crash)},
    "stale caches": {
        "fed-axes-read-once": Fault(lambda k: not is_constant(k, "axes"), given=reused(signature)),
    },
}


def _swapped(items: Any, first: int, second: int) -> list[int]:
    swapped = list(items)
    swapped[first], swapped[second] = items[second], items[first]
    return swapped


_OF_BLOCKS = {
    "empty tensors": {"empty-data-is-returned": Fault(lambda k: not k.size, output=removed)},
    "stale caches": {
        "mode-missing-from-the-key": Fault(mode=reused(lambda k: (signature(k), k.block)))
    },
    "size cliffs": {
        "place-in-16-bits": Large(lambda k: k.size > 2**16, places=through(np.uint16)),
        "dispatch-capped": dispatch_capped(64),
    },
}

DEPTH_TO_SPACE = {
    **_OF_BLOCKS,
    "attributes and opsets": {
        "default-is-pixel-shuffle": Fault(
            lambda k: "mode" not in k.case.attributes, mode=becomes("CRD")
        ),
        "byte-kernel-knows-one-mode": Fault(of("uint8", "int8"), mode=becomes("DCR")),
    },
    "index geometry": {
        "general-crd-block-transposed": Fault(
            lambda k: k.mode == "CRD" and k.block > 2,
            strides=lambda _, right: _swapped(right, 3, 5),
        ),
        "row-stride-from-the-height": Fault(
            strides=lambda k, right: [*right[:2], k.shape[2], *right[3:]]
        ),
        "batch-stride-from-output-channels": Fault(
            lambda k: k.mode == "CRD", strides=lambda k, right: [right[0] // k.block**2, *right[1:]]
        ),
    },
    "graph rewrites": {
        "one-pixel-becomes-a-reshape": Fault(lambda k: k.shape[2:] == (1, 1), flat=untouched),
    },
}

SPACE_TO_DEPTH = {
    **_OF_BLOCKS,
    "attributes and opsets": {
        "new-mode-is-ignored": Fault(mode=becomes("DCR")),
        "old-opsets-unshuffle-pixels": Fault(lambda k: k.case.opset < 13, mode=becomes("CRD")),
    },
    "index geometry": {
        "block-size-as-a-shift": Fault(
            lambda k: k.mode == "DCR" and k.block & (k.block - 1),
            strides=lambda k, right: [*right[:-1], 2 ** (k.block.bit_length() - 1)],
        ),
        "height-and-width-exchanged": Fault(
            output_shape=lambda _, shape: tuple(_swapped(shape, 2, 3))
        ),
    },
    "graph rewrites": {
        "one-block-becomes-a-reshape": Fault(
            lambda k: k.output_shape[2:] == (1, 1), flat=untouched
        ),
    },
    "dtype confusion": {"lowered-to-a-convolution": Fault(of("int32"), flat=through(np.float32))},
}


def _rest_unwritten(k: Any, flat: np.ndarray) -> np.ndarray:
    return np.where((k.times < k.lengths).repeat(k.width), flat, k.zero)


def _middle_unwritten(k: Any, flat: np.ndarray) -> np.ndarray:
    return np.where((2 * k.times + 1 == k.lengths).repeat(k.width), k.zero, flat)


REVERSE_SEQUENCE = {
    "index geometry": {
        "rest-unwritten-when-batch-major": Fault(lambda k: k.axis == 1, flat=_rest_unwritten),
        "pairwise-swap-skips-the-middle": Fault(lambda k: k.rank > 2, flat=_middle_unwritten),
        "width-is-the-third-axis": Fault(lambda k: k.rank > 3, width=lambda k, _: k.shape[2]),
        "batch-axis-guessed-from-the-lengths": Fault(
            lambda k: k.shape[0] == k.shape[1], axis=becomes(1)
        ),
    },
    "graph rewrites": {
        "equal-lengths-become-a-flip": Fault(
            lambda k: is_constant(k, "sequence_lens") and np.unique(k.lengths).size == 1,
            lengths=lambda k, right: np.full_like(right, k.shape[k.axis]),
        ),
    },
    "removed as a no-op": {
        "one-sequence-taken-for-one-step": Fault(lambda k: k.shape[0] == 1, output=removed)
    },
    "empty tensors": {"empty-rows-divide-by-zero": Fault(lambda k: not k.width, flat=crash)},
    "size cliffs": {
        "lengths-in-a-byte": Large(lambda k: k.shape[k.axis] > 255, lengths=through(np.uint8)),
        "one-workgroup-of-sequences": Large(
            lambda k: k.lengths.size > 1024,
            lengths=lambda _, right: np.resize(right.ravel()[:1024], right.shape),
        ),
    },
    "stale caches": {
        "last-lengths-reused": Fault(lengths=reused(lambda k: (signature(k), k.axis)))
    },
}

FAULTS = {
    "Transpose": TRANSPOSE,
    "Reshape": RESHAPE,
    "Flatten": FLATTEN,
    "Squeeze": SQUEEZE,
    "Unsqueeze": UNSQUEEZE,
    "DepthToSpace": DEPTH_TO_SPACE,
    "SpaceToDepth": SPACE_TO_DEPTH,
    "ReverseSequence": REVERSE_SEQUENCE,
}
