"""PyTorch CUDA as a peer: for each operator, the call that a PyTorch user would write.

Indices are flattened and uploaded beforehand, so PyTorch is timed on the operation alone.
Where PyTorch gives a strided view, the call makes it contiguous, as ONNX's outputs are.
"""

import math
import statistics
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from opconform.kernels.bench import FLUSH_BYTES, REPEATS, loop_ms

Call = Callable[[], Tensor | list[Tensor]]
Integers = list[int]
REDUCTIONS = {"mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}
PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def _rows(data: Tensor, tuples: Tensor) -> tuple[Tensor, Tensor]:
    """The data as one row for each addressable slice, and the tuples as row numbers."""
    depth = tuples.shape[-1]
    strides = [math.prod(data.shape[axis + 1 : depth]) for axis in range(depth)]
    rows = (tuples * tuples.new_tensor(strides)).sum(-1).flatten()
    return data.flatten(0, depth - 1), rows


def trilu(input: Tensor, upper: int = 1) -> Call:
    return input.triu if upper else input.tril


def scatter_nd(data: Tensor, indices: Tensor, updates: Tensor, reduction: str = "none") -> Call:
    table, rows = _rows(data, indices)
    updates = updates.reshape(-1, *table.shape[1:])
    if reduction == "none":
        return lambda: table.index_copy(0, rows, updates)
    if reduction == "add":
        return lambda: table.index_add(0, rows, updates)
    return lambda: table.index_reduce(0, rows, updates, REDUCTIONS[reduction])


def scatter_elements(
    data: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none"
) -> Call:
    if reduction == "none":
        return lambda: data.scatter(axis, indices, updates)
    if reduction == "add":
        return lambda: data.scatter_add(axis, indices, updates)
    return lambda: data.scatter_reduce(axis, indices, updates, REDUCTIONS[reduction])


def gather(data: Tensor, indices: Tensor, axis: int = 0) -> Call:
    flat = indices.flatten()
    return lambda: data.index_select(axis, flat)


def gather_nd(data: Tensor, indices: Tensor, batch_dims: int = 0) -> Call:
    places = np.indices(tuple(indices.shape[:-1]))[:batch_dims]
    batches = indices.new_tensor(np.moveaxis(places, 0, -1))
    table, rows = _rows(data, torch.cat([batches, indices], dim=-1))
    return lambda: table.index_select(0, rows)


def gather_elements(data: Tensor, indices: Tensor, axis: int = 0) -> Call:
    return lambda: data.gather(axis, indices)


def tensor_scatter(
    past_cache: Tensor, update: Tensor, write_indices: Tensor, mode: str = "linear", axis: int = -2
) -> Call:
    axis %= past_cache.ndim
    length, capacity = update.shape[axis], past_cache.shape[axis]
    starts = write_indices.repeat_interleave(math.prod(update.shape[1:axis]))
    lanes, steps = (torch.arange(n, device=starts.device) for n in (len(starts), length))
    rows = (lanes[:, None] * capacity + (starts[:, None] + steps) % capacity).flatten()
    table, update = past_cache.flatten(0, axis), update.flatten(0, axis)
    return lambda: table.index_copy(0, rows, update)


def slice_(
    data: Tensor, starts: Integers, ends: Integers, axes: Integers, steps: Integers | None = None
) -> Call:
    cuts = [slice(None)] * data.ndim
    for axis, *bounds in zip(axes, starts, ends, steps or [1] * len(axes), strict=True):
        cuts[axis] = slice(*bounds)
    return data[tuple(cuts)].contiguous


def pad(data: Tensor, pads: Integers, mode: str = "constant") -> Call:
    pairs = list(zip(pads[: data.ndim], pads[data.ndim :], strict=True))
    first = next(axis for axis, pair in enumerate(pairs) if any(pair))
    last_axis_first = [amount for pair in reversed(pairs[first:]) for amount in pair]
    return lambda: functional.pad(data, last_axis_first, PAD_MODES[mode])


def concat(axis: int, **parts: Tensor) -> Call:
    return lambda: torch.cat(list(parts.values()), axis)


def split(input: Tensor, num_outputs: int, axis: int = 0) -> Call:
    return lambda: [part.contiguous() for part in input.chunk(num_outputs, axis)]


def tile(input: Tensor, repeats: Integers) -> Call:
    return lambda: input.repeat(repeats)


def expand(input: Tensor, shape: Integers) -> Call:
    return input.expand(shape).contiguous


def transpose(data: Tensor, perm: Integers) -> Call:
    return data.permute(perm).contiguous


def depth_to_space(input: Tensor, blocksize: int, mode: str = "DCR") -> Call:
    if mode == "CRD":
        return lambda: functional.pixel_shuffle(input, blocksize)
    return input.unflatten(1, (blocksize, blocksize, -1)).permute(0, 3, 4, 1, 5, 2).contiguous


def space_to_depth(input: Tensor, blocksize: int) -> Call:
    blocks = input.unflatten(3, (-1, blocksize)).unflatten(2, (-1, blocksize))
    return blocks.permute(0, 3, 5, 1, 2, 4).contiguous


def reverse_sequence(input: Tensor, sequence_lens: Tensor) -> Call:
    times, batch = (torch.arange(n, device=input.device) for n in input.shape[:2])
    mirrored = sequence_lens - 1 - times[:, None]
    rows = (torch.where(mirrored >= 0, mirrored, times[:, None]) * len(batch) + batch).flatten()
    table = input.flatten(0, 1)
    return lambda: table.index_select(0, rows)


def where(condition: Tensor, X: Tensor, Y: Tensor) -> Call:
    return lambda: torch.where(condition, X, Y)


def reshape(data: Tensor, shape: Integers) -> Call:
    sizes = [size or data.shape[axis] for axis, size in enumerate(shape)]
    return lambda: data.reshape(sizes)


def flatten(input: Tensor, axis: int = 1) -> Call:
    return lambda: input.reshape(math.prod(input.shape[:axis]), -1)


def squeeze(data: Tensor, axes: Integers) -> Call:
    return lambda: data.squeeze(axes)


def unsqueeze(data: Tensor, axes: Integers) -> Call:
    (axis,) = axes
    return lambda: data.unsqueeze(axis)


CALLS: dict[str, Callable[..., Call]] = {
    "Trilu": trilu,
    "ScatterND": scatter_nd,
    "ScatterElements": scatter_elements,
    "Gather": gather,
    "GatherND": gather_nd,
    "GatherElements": gather_elements,
    "TensorScatter": tensor_scatter,
    "Slice": slice_,
    "Pad": pad,
    "Concat": concat,
    "Split": split,
    "Tile": tile,
    "Expand": expand,
    "Transpose": transpose,
    "DepthToSpace": depth_to_space,
    "SpaceToDepth": space_to_depth,
    "ReverseSequence": reverse_sequence,
    "Where": where,
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
}


def prepare(op: str, inputs: Mapping[str, np.ndarray], settings: Mapping[str, Any]) -> Call:
    """The settings are the attributes and the inputs that stay on the host."""
    tensors = {name: torch.from_numpy(array).cuda() for name, array in inputs.items()}
    return CALLS[op](**tensors, **settings)


def results(call: Call) -> list[np.ndarray]:
    result = call()
    tensors = result if isinstance(result, list) else [result]
    if not all(tensor.is_contiguous() for tensor in tensors):
        raise ValueError("the result is a strided view, so its copy would go untimed")
    return [tensor.cpu().numpy() for tensor in tensors]


def wall_ms(call: Call) -> float:
    return loop_ms(call, torch.cuda.synchronize)


def gpu_ms(call: Call) -> float:
    """The median time between two events around the call, each time after a cache flush."""
    scratch = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(REPEATS)]
    call()
    # The GPU is kept busy while Python queues the calls, so that it never waits for one.
    for _ in range(4 * REPEATS):
        scratch.zero_()
    for start, end in events:
        scratch.zero_()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in events)
