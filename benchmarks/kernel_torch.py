"""PyTorch CUDA as a peer: for each operator, the call that a PyTorch user would write.

Indices are flattened and uploaded beforehand, so PyTorch is timed on the operation alone.
Where PyTorch gives a strided view, the call makes it contiguous, as ONNX's outputs are.
PyTorch has few kernels for unsigned types and bool, so it gets the same bits as a type that it has.
"""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from opconform.kernels.bench import FLUSH_BYTES, REPEATS, loop_ms, repeats_for

Call = Callable[[], Tensor | list[Tensor]]
Integers = list[int]
REDUCTIONS = {"mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}
BOOL_REDUCTIONS = {"add": "max", "mul": "min"}
STAND_INS = {"uint16": "int16", "uint32": "int32", "uint64": "int64", "bool": "uint8"}
PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def _rows(data: Tensor, tuples: Tensor) -> tuple[Tensor, Tensor]:
    """The data as one row for each addressable slice, and the tuples as row numbers."""
    depth = tuples.shape[-1]
    strides = [math.prod(data.shape[axis + 1 : depth]) for axis in range(depth)]
    rows = (tuples * tuples.new_tensor(strides)).sum(-1).flatten()
    return data.flatten(0, depth - 1), rows


def _copy_of(view: Tensor) -> Call:
    return lambda: view.contiguous()  # torch.compile cannot trace a bound method


def trilu(input: Tensor, upper: int = 1) -> Call:
    return lambda: input.triu() if upper else input.tril()


def _method(name: str, *, in_place: bool) -> Callable[..., Tensor]:
    return getattr(Tensor, f"{name}_" if in_place else name)


def scatter_nd(
    data: Tensor, indices: Tensor, updates: Tensor, reduction: str = "none", in_place: bool = False
) -> Call:
    table, rows = _rows(data, indices)
    arguments = 0, rows, updates.reshape(-1, *table.shape[1:])
    if reduction in REDUCTIONS:
        arguments += (REDUCTIONS[reduction],)
    name = {"none": "index_copy", "add": "index_add"}.get(reduction, "index_reduce")
    method = _method(name, in_place=in_place)
    return lambda: method(table, *arguments)


def scatter_elements(
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    axis: int = 0,
    reduction: str = "none",
    in_place: bool = False,
) -> Call:
    arguments = axis, indices, updates
    if reduction in REDUCTIONS:
        arguments += (REDUCTIONS[reduction],)
    name = {"none": "scatter", "add": "scatter_add"}.get(reduction, "scatter_reduce")
    method = _method(name, in_place=in_place)
    return lambda: method(data, *arguments)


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
    past_cache: Tensor,
    update: Tensor,
    write_indices: Tensor,
    mode: str = "linear",
    axis: int = -2,
    in_place: bool = False,
) -> Call:
    axis %= past_cache.ndim
    length, capacity = update.shape[axis], past_cache.shape[axis]
    starts = write_indices.repeat_interleave(math.prod(update.shape[1:axis]))
    lanes, steps = (torch.arange(n, device=starts.device) for n in (len(starts), length))
    rows = (lanes[:, None] * capacity + (starts[:, None] + steps) % capacity).flatten()
    table, update = past_cache.flatten(0, axis), update.flatten(0, axis)
    method = _method("index_copy", in_place=in_place)
    return lambda: method(table, 0, rows, update)


def slice_(
    data: Tensor, starts: Integers, ends: Integers, axes: Integers, steps: Integers | None = None
) -> Call:
    cuts = [slice(None)] * data.ndim
    for axis, *bounds in zip(axes, starts, ends, steps or [1] * len(axes), strict=True):
        cuts[axis] = slice(*bounds)
    return _copy_of(data[tuple(cuts)])


def pad(data: Tensor, pads: Integers, mode: str = "constant") -> Call:
    pairs = list(zip(pads[: data.ndim], pads[data.ndim :], strict=True))
    first = next(axis for axis, pair in enumerate(pairs) if any(pair))
    if mode != "constant":  # these pad all of an image's axes, if only by 0
        first = min(first, 2)
    last_axis_first = [amount for pair in reversed(pairs[first:]) for amount in pair]
    return lambda: functional.pad(data, last_axis_first, PAD_MODES[mode])


def concat(axis: int, **parts: Tensor) -> Call:
    return lambda: torch.cat(list(parts.values()), axis)


def split(input: Tensor, num_outputs: int, axis: int = 0) -> Call:
    return lambda: [part.contiguous() for part in input.chunk(num_outputs, axis)]


def tile(input: Tensor, repeats: Integers) -> Call:
    return lambda: input.repeat(repeats)


def expand(input: Tensor, shape: Integers) -> Call:
    return _copy_of(input.expand(shape))


def transpose(data: Tensor, perm: Integers) -> Call:
    return _copy_of(data.permute(perm))


def depth_to_space(input: Tensor, blocksize: int, mode: str = "DCR") -> Call:
    if mode == "CRD":
        return lambda: functional.pixel_shuffle(input, blocksize)
    return _copy_of(input.unflatten(1, (blocksize, blocksize, -1)).permute(0, 3, 4, 1, 5, 2))


def space_to_depth(input: Tensor, blocksize: int) -> Call:
    blocks = input.unflatten(3, (-1, blocksize)).unflatten(2, (-1, blocksize))
    return _copy_of(blocks.permute(0, 3, 5, 1, 2, 4))


def reverse_sequence(input: Tensor, sequence_lens: Tensor) -> Call:
    times, batch = (torch.arange(n, device=input.device) for n in input.shape[:2])
    mirrored = sequence_lens - 1 - times[:, None]
    rows = (torch.where(mirrored >= 0, mirrored, times[:, None]) * len(batch) + batch).flatten()
    table = input.flatten(0, 1)
    return lambda: table.index_select(0, rows)


def where(condition: Tensor, X: Tensor, Y: Tensor) -> Call:
    mask = condition.view(torch.bool)
    return lambda: torch.where(mask, X, Y)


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


class Peer:
    """A call on tensors of its own. The settings are its attributes and its lists of integers."""

    def __init__(
        self,
        op: str,
        inputs: Mapping[str, np.ndarray],
        settings: Mapping[str, Any],
        *,
        in_place: bool = False,
    ) -> None:
        tensors = {name: _upload(array) for name, array in inputs.items()}
        first = next(iter(inputs))
        settings = dict(settings)
        if inputs[first].dtype == bool and settings.get("reduction") in BOOL_REDUCTIONS:
            settings["reduction"] = BOOL_REDUCTIONS[settings["reduction"]]
        self._restore: Callable[[], object] = lambda: None
        if in_place:
            settings["in_place"] = True
            self._restore = partial(tensors[first].copy_, tensors[first].clone())
        self._call = CALLS[op](**tensors, **settings)

    def compile(self) -> None:
        torch.compiler.reset()  # or it would give up on a function that it has compiled too often
        self._call = torch.compile(self._call, dynamic=False, fullgraph=True)

    def results(self, dtype: np.dtype) -> list[np.ndarray]:
        self._restore()
        result = self._call()
        tensors = result if isinstance(result, list) else [result]
        if not all(tensor.is_contiguous() for tensor in tensors):
            raise ValueError("the result is a strided view, so its copy would go untimed")
        return [tensor.flatten().view(torch.uint8).cpu().numpy().view(dtype) for tensor in tensors]

    def loop_ms(self) -> float:
        return loop_ms(self._call, torch.cuda.synchronize)

    def gpu_ms(self) -> float:
        """The median time between two events around the call, each time after a cache flush."""
        self._call()
        (first,) = self._times(1)
        return statistics.median(self._times(repeats_for(first)))

    def _times(self, repeats: int) -> list[float]:
        scratch = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(repeats)]
        # The GPU is kept busy while Python queues the calls, so that it never waits for one.
        for _ in range(4 * REPEATS):
            scratch.zero_()
        for start, end in events:
            self._restore()
            scratch.zero_()
            start.record()
            self._call()
            end.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in events]


@contextmanager
def deterministic() -> Iterator[None]:
    torch.utils.deterministic.fill_uninitialized_memory = False  # which would only cost time
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def _upload(array: np.ndarray) -> Tensor:
    name = STAND_INS.get(array.dtype.name, array.dtype.name)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).cuda().view(getattr(torch, name))
