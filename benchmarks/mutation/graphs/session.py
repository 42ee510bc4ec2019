"""Run an optimised graph in as few buffers as will do."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from opconform.executors.protocol import Feeds, Session
from opconform.reference.dtypes import zero_of
from opconform.reference.protos import Node

from .graph import Graph, is_static
from .kernels import Kernel
from .shapes import SCATTERS

# What can be switched off, beside the rewrites.
SAVINGS = (
    "prepare_operands",
    "skip_idle_work",
    "keep_results",
    "cache_plans",
    "in_place",
    "reuse_buffers",
    "keep_outputs",
)
_VIEWS = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand")
_REORDERING = ("Transpose", "Slice", "Gather", "GatherElements", "ReverseSequence")
_MOSTLY_ZEROS = ("Trilu", "Pad", "OneHot")


@dataclass
class _Staging:
    """The buffer through which an output leaves. It grows at need, and an empty run frees it."""

    buffer: np.ndarray
    capacity: int
    last: np.ndarray


class PlannedSession(Session):
    def __init__(self, g: Graph, off: Collection[str]) -> None:
        self._g, self._off = g, off
        self._kernels = [Kernel(g, node, off) for node in g.nodes]
        self._constants = {name: tensor.copy() for name, tensor in g.constants.items()}
        self._fills: dict[Hashable, np.ndarray] = {}
        self._stagings: dict[str, _Staging] = {}
        self._last_reads = {name: at for at, node in enumerate(g.nodes) for name in node.inputs}
        # These last for one run.
        self._tensors: dict[str, np.ndarray] = {}
        self._owners: dict[str, str] = {}  # of each tensor's buffer
        self._free: list[str] = []

    def run(self, feeds: Feeds) -> Sequence[np.ndarray]:
        self._tensors = self._constants | {name: tensor.copy() for name, tensor in feeds.items()}
        self._owners, self._free = {name: name for name in self._tensors}, []
        for at, node in enumerate(self._g.nodes):
            for name, result in zip(node.made, self._kernels[at].run(self._tensors), strict=True):
                planned = self._g.shapes.get(name, result.shape)
                _check_fit(result, planned if is_static(planned) else result.shape)
                self._tensors[name], self._owners[name] = self._place(at, node, name, result)
            if "reuse_buffers" not in self._off:
                self._release(at, node)
        return [self._deliver(name, self._fetched(name)) for name in self._g.outputs]

    def _fetched(self, name: str) -> np.ndarray:
        """Each output is read from its buffer, even one that an earlier output shares."""
        g, tensor = self._g, self._tensors[name]
        earlier = [self._owners[each] for each in g.outputs[: g.outputs.index(name)]]
        is_shared = "keep_outputs" not in self._off and self._owners[name] in earlier
        if is_shared and g.slips("keep_outputs/shared-buffer-delivered-once"):
            return np.full_like(tensor, zero_of(tensor.dtype))
        return tensor

    def _place(self, at: int, node: Node, name: str, result: np.ndarray) -> tuple[np.ndarray, str]:
        """Return the tensor in its buffer, and that buffer's owner."""
        if node.op == "ConstantOfShape":
            return self._fills.setdefault((name, result.shape), result), name
        if node.op in _VIEWS:
            data = self._contiguous(node)
            is_broadcast = node.op == "Expand" and data.shape != result.shape
            view = (
                np.broadcast_to(data, result.shape) if is_broadcast else data.reshape(result.shape)
            )
            return view, self._owners[node.inputs[0]]
        if node.op in SCATTERS and self._may_overwrite(at, node.inputs[0]):
            if self._reads_its_own_writes(node):
                result = self._scattered_in_place(node)
            data = self._tensors[node.inputs[0]]
            data.setflags(write=True)
            data[...] = result
            return data, self._owners[node.inputs[0]]
        if "in_place" not in self._off:
            result = self._assembled(node, result) if node.op == "Concat" else result
            if node.op in _REORDERING and self._may_reorder(at, node.inputs[0], result):
                result = self._reordered_in_place(node)
            is_exclusive = node.op == "CumSum" and self._g.attribute(node, "exclusive")
            is_spent = is_exclusive and self._is_spent(at, node.inputs[0])
            if is_spent and self._g.slips("in_place/exclusive-sum"):
                result = np.zeros_like(result)  # each term is overwritten before it is read
        return self._buffered(node, name, result.copy()), name

    def _contiguous(self, view: Node) -> np.ndarray:
        """A Transpose only changes strides, so a new shape needs its elements put in order."""
        g, data = self._g, self._tensors[view.inputs[0]]
        if "in_place" in self._off or view.op not in ("Reshape", "Flatten"):
            return data
        for node in g.nodes:
            is_strided = node.op == "Transpose" and node.outputs[0] == view.inputs[0]
            if is_strided and g.slips("in_place/strided-view-taken-for-contiguous"):
                perm = g.attribute(node, "perm")
                return data.transpose(perm and np.argsort(perm)).reshape(data.shape)
        return data

    def _reads_its_own_writes(self, scatter: Node) -> bool:
        """Never: updates that lie in the data's buffer are copied first."""
        if scatter.op == "TensorScatter" or self._g.attribute(scatter, "reduction") != "none":
            return False
        data, _, updates = scatter.inputs
        is_shared = self._is_computed(data) and self._owners[data] == self._owners[updates]
        is_whole = self._tensors[data].size == self._tensors[updates].size
        return is_shared and is_whole and self._g.slips("in_place/updates-share-the-buffer")

    def _scattered_in_place(self, scatter: Node) -> np.ndarray:
        data, indices, updates = (self._tensors[name].copy() for name in scatter.inputs)
        places = np.arange(data.size)
        numbered = [places.reshape(data.shape), indices, places.reshape(updates.shape)]
        [sources] = self._g.compute(scatter, numbered)
        return _moved_one_by_one(data, sources)

    def _is_spent(self, at: int, name: str) -> bool:
        is_last = self._last_reads[name] == at and name not in self._g.outputs
        return is_last and self._is_computed(name)

    def _is_computed(self, name: str) -> bool:
        return name not in self._constants and name not in self._g.inputs

    def _assembled(self, node: Node, result: np.ndarray) -> np.ndarray:
        """A node writes straight into its place in a Concat. A second place needs a copy."""
        axis, start = self._g.attribute(node, "axis"), 0
        for at, part in enumerate(node.inputs):
            end = start + self._tensors[part].shape[axis]
            is_repeated = part in node.inputs[:at] and self._is_computed(part)
            if is_repeated and self._g.slips("in_place/repeated-part-written-once"):
                result = result.copy()
                np.moveaxis(result, axis, 0)[start:end] = zero_of(result.dtype)
            start = end
        return result

    def _may_reorder(self, at: int, data: str, result: np.ndarray) -> bool:
        """Never: such a node would read elements that it has already overwritten."""
        fits = self._is_spent(at, data) and self._tensors[data].shape == result.shape
        return fits and self._g.slips("in_place/reordering-taken-for-elementwise")

    def _reordered_in_place(self, node: Node) -> np.ndarray:
        data, others = self._tensors[node.inputs[0]].copy(), map(self._tensors.get, node.inputs[1:])
        [sources] = self._g.compute(node, [np.arange(data.size).reshape(data.shape), *others])
        return _moved_one_by_one(data, sources)

    def _may_overwrite(self, at: int, data: str) -> bool:
        slips, owner = self._g.slips, self._owners[data]
        if "in_place" in self._off or self._is_needed(at, data, "in_place"):
            return False
        if not self._tensors[data].flags.writeable and not slips("in_place/broadcast-view"):
            return False
        if owner in self._constants:
            return slips("in_place/initializer")
        return not self._is_fill(owner) or slips("in_place/cached-fill")

    def _is_fill(self, owner: str) -> bool:
        return (owner, self._tensors[owner].shape) in self._fills

    def _is_needed(self, at: int, name: str, saving: str) -> bool:
        """Whether anything after this node wants what is in a tensor's buffer."""
        slips = self._g.slips
        for sharer, owner in self._owners.items():
            if owner != self._owners[name]:
                continue
            is_returned, is_read = sharer in self._g.outputs, self._last_reads.get(sharer, 0) > at
            if sharer != name:
                if (is_returned or is_read) and not slips(f"{saving}/views-overlooked"):
                    return True
            elif (is_returned and not slips(f"{saving}/graph-output-overlooked")) or (
                is_read and not slips(f"{saving}/later-reader-overlooked")
            ):
                return True
        return False

    def _release(self, at: int, node: Node) -> None:
        for name in filter(None, node.inputs):
            owner = self._owners[name]
            if owner in self._free or self._is_fill(owner):
                continue
            if owner in self._constants and not self._g.slips("reuse_buffers/initializer-released"):
                continue
            if not self._is_needed(at, name, "reuse_buffers"):
                self._free.append(owner)

    def _buffered(self, node: Node, name: str, result: np.ndarray) -> np.ndarray:
        """Move a result into the latest free buffer that was planned for the same shape."""
        g = self._g
        for owner in reversed(self._free) if name in g.shapes else ():
            if g.shapes.get(owner) == g.shapes[name] and self._holds(owner, name):
                self._free.remove(owner)
                buffer, written = self._tensors[owner], np.True_
                _check_fit(result, buffer.shape)
                if node.op in _MOSTLY_ZEROS and g.slips("reuse_buffers/zeros-not-written"):
                    written = result.astype(bool)
                np.copyto(buffer, result, where=written)
                return buffer
        return result

    def _holds(self, owner: str, name: str) -> bool:
        old, new = self._g.dtypes[owner], self._g.dtypes[name]
        if old == new:
            return True
        return old.kind == new.kind and self._g.slips("reuse_buffers/widths-not-compared")

    def _deliver(self, name: str, tensor: np.ndarray) -> np.ndarray:
        if "keep_outputs" in self._off:
            return tensor.copy()
        slips = self._g.slips
        staging = self._stagings.setdefault(name, _Staging(np.empty(0, tensor.dtype), 0, tensor))
        if staging.capacity and not tensor.size:
            if slips("keep_outputs/empty-run-skipped"):
                return staging.last.copy()
            staging.buffer = np.empty(0, tensor.dtype)
            if not slips("keep_outputs/capacity-outlives-the-buffer"):
                staging.capacity = 0
        if tensor.size > staging.capacity:
            staging.buffer, staging.capacity = np.empty(tensor.size, tensor.dtype), tensor.size
        staging.last = staging.buffer[: tensor.size].reshape(tensor.shape)
        staging.last[...] = tensor
        return staging.last if slips("keep_outputs/buffer-handed-out") else staging.last.copy()


def _moved_one_by_one(data: np.ndarray, sources: np.ndarray) -> np.ndarray:
    for place, source in enumerate(sources.flat):
        data.flat[place] = data.flat[source]
    return data


def _check_fit(result: np.ndarray, shape: Sequence[object]) -> None:
    if list(result.shape) != list(shape):
        raise RuntimeError("a tensor does not fit the buffer that was planned for it")
