"""PyTorch CUDA as a peer: for each operator, the call that a PyTorch user would write.

Indices are flattened and uploaded beforehand, so PyTorch is timed on the operation alone.
"""

import math
import statistics
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from opconform.kernels.bench import FLUSH_BYTES, REPEATS

Call = Callable[[], Tensor]
REDUCTIONS = {"mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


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


CALLS: dict[str, Callable[..., Call]] = {
    "Trilu": trilu,
    "ScatterND": scatter_nd,
    "ScatterElements": scatter_elements,
    "Gather": gather,
    "GatherND": gather_nd,
    "GatherElements": gather_elements,
    "TensorScatter": tensor_scatter,
}


def prepare(op: str, inputs: dict[str, np.ndarray], attributes: dict, device: str = "cuda") -> Call:
    tensors = {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
    return CALLS[op](**tensors, **attributes)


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
