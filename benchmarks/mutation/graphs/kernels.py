"""A node's kernel, with what it keeps from one run to the next."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from opconform.reference.protos import Node

from .graph import Graph, fingerprint, optional
from .shapes import BROADCASTING, SCATTERS

_OFTEN_IDLE = ("Slice", "Expand", "Tile", "Pad")  # on some runs they give their data back
_COUNTING = ("NonZero", "Compress", "Unique")  # their data decides the output's shape
# From this position on, the values of an operator's inputs decide it.
_SIZES_FROM = {"Range": 0, "ConstantOfShape": 0} | dict.fromkeys(
    (
        "Slice",
        "Pad",
        "Reshape",
        "Expand",
        "Tile",
        "Split",
        "Squeeze",
        "Unsqueeze",
        "TopK",
        "OneHot",
    ),
    1,
)


@dataclass(frozen=True)
class Plan:
    inputs: list[tuple[int, ...]]  # their shapes
    sizes: dict[str, Hashable]
    outputs: list[tuple[int, ...]]


class Kernel:
    def __init__(self, g: Graph, node: Node, off: Collection[str]) -> None:
        self._g, self._node, self._off = g, node, off
        self._plans: list[Plan] = []
        self._first_operands: dict[Hashable, np.ndarray] = {}
        self._was_idle = False
        self._was_all_true = False
        self._best: tuple[np.ndarray, np.ndarray] | None = None  # values and their positions
        self._empty_parts: set[int] = set()
        self._counts = np.zeros(0, np.int64)

    def run(self, tensors: dict[str, np.ndarray]) -> Sequence[np.ndarray]:
        inputs = [tensors[name] if name else None for name in self._node.inputs]
        if "prepare_operands" not in self._off:
            self._prepare(inputs)
        if "skip_idle_work" in self._off:
            results = list(self._g.compute(self._node, inputs))
        else:
            results = self._compute_lazily(inputs)
        if "keep_results" not in self._off:
            self._recall(tensors, results)
        if "cache_plans" in self._off:
            return results
        shapes = self._plan(tensors, results).outputs
        return [
            result if result.shape == shape else np.resize(result, shape)
            for result, shape in zip(results, shapes, strict=True)
        ]

    def _prepare(self, inputs: list[Any]) -> None:
        """Bring indices and bounds into the range of this run's data."""
        g, node = self._g, self._node
        if node.op in ("Gather", "GatherElements", "ScatterElements"):
            length = inputs[0].shape[g.attribute(node, "axis")]
            inputs[1] = np.where(inputs[1] < 0, inputs[1] + length, inputs[1])
            if node.inputs[1] in g.constants:
                inputs[1] = self._fresh(inputs[1], "prepare_operands/indices-wrapped-once")
        if node.op == "Slice" and node.inputs[2] in g.constants:
            axes = inputs[3] if optional(node, 3) else np.arange(inputs[2].size)
            ends = np.minimum(inputs[2], np.array(inputs[0].shape, np.int64)[axes])
            inputs[2] = self._fresh(ends, "prepare_operands/ends-clamped-once")
        if node.op == "Slice" and node.inputs[1] in g.constants:
            axes = inputs[3] if optional(node, 3) else np.arange(inputs[1].size)
            lengths = np.array(inputs[0].shape, np.int64)[axes]
            wraps = (-lengths <= inputs[1]) & (inputs[1] < 0)
            starts = inputs[1] + np.where(wraps, lengths, 0)
            inputs[1] = self._fresh(starts, "prepare_operands/starts-wrapped-once")
        if node.op == "CumSum":
            inputs[1] = self._fresh(inputs[1].copy(), "prepare_operands/axis-read-once")
        if node.op == "ReverseSequence":
            fault = "prepare_operands/lengths-kept-by-shape"
            inputs[1] = self._fresh(inputs[1].copy(), fault, inputs[0].shape)
        if node.op == "OneHot":
            inputs[2] = self._fresh(inputs[2].copy(), "prepare_operands/off-and-on-read-once")
        if node.op in SCATTERS:
            fault = "prepare_operands/data-copied-once-for-a-shape"
            inputs[0] = self._fresh(inputs[0].copy(), fault, inputs[0].shape)
        if node.op == "Trilu" and optional(node, 1):
            matrix = inputs[0].shape[-2:]
            inputs[1] = self._fresh(inputs[1].copy(), "prepare_operands/mask-kept-by-shape", matrix)
        if node.op == "Pad" and optional(node, 2):
            inputs[2] = self._fresh(inputs[2].copy(), "prepare_operands/fill-read-once")
        if node.op == "TensorScatter" and optional(node, 2):
            shapes = inputs[0].shape, inputs[1].shape
            inputs[2] = self._fresh(
                inputs[2].copy(), "prepare_operands/slots-kept-by-shape", shapes
            )
        if node.op in ("GatherND", "ScatterND") and not node.attributes.get("batch_dims"):
            inputs[1] = self._through_offsets(inputs[0], inputs[1])
        if node.op in BROADCASTING:
            inputs[:] = [self._strided(at, operand) for at, operand in enumerate(inputs)]

    def _through_offsets(self, data: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Turn coordinates into offsets in the data, and back."""
        if not indices.size or not data.size:
            return indices
        lengths = data.shape[: indices.shape[-1]]
        strides = np.array([prod(lengths[axis + 1 :]) for axis in range(len(lengths))])
        strides = self._fresh(strides, "prepare_operands/strides-kept", len(lengths))
        offsets = np.where(indices < 0, indices + lengths, indices) @ strides
        coordinates = np.unravel_index(np.ravel(offsets), lengths)
        return np.stack(coordinates, axis=-1).reshape(indices.shape)

    def _strided(self, position: int, operand: np.ndarray) -> np.ndarray:
        """An axis of length 1 is read with a stride of 0."""
        fault, key = "prepare_operands/broadcast-decided-once", (position, operand.ndim)
        are_units = self._fresh(np.equal(operand.shape, 1), fault, key)
        window = [slice(1 if is_unit else None) for is_unit in are_units]
        return np.broadcast_to(operand[(*window, ...)], operand.shape)

    def _compute_lazily(self, inputs: list[Any]) -> list[np.ndarray]:
        """Leave out empty parts, and note a node that changes nothing."""
        g, node = self._g, self._node
        if node.op == "Concat":
            empty = {
                at for at, part in enumerate(inputs) if not part.shape[g.attribute(node, "axis")]
            }
            if self._empty_parts - empty and g.slips("skip_idle_work/empty-part-stays-out"):
                empty |= self._empty_parts
            self._empty_parts = empty
            inputs = [part for at, part in enumerate(inputs) if at not in empty] or inputs
            node = replace(node, inputs=node.inputs[: len(inputs)])
        if node.op == "Where":
            if self._was_all_true and g.slips("skip_idle_work/condition-stays-uniform"):
                inputs[0] = np.ones_like(inputs[0])
            self._was_all_true = bool(inputs[0].size and inputs[0].all())
        results = list(g.compute(node, inputs))
        if node.op in _OFTEN_IDLE:
            is_idle = fingerprint(results[0]) == fingerprint(inputs[0])
            if self._was_idle and not is_idle and g.slips("skip_idle_work/node-stays-idle"):
                return inputs[:1]
            self._was_idle = is_idle
        return results

    def _recall(self, tensors: dict[str, np.ndarray], results: list[np.ndarray]) -> None:
        """Put in what an earlier run worked out, where that still holds."""
        g, node = self._g, self._node
        if node.op == "Range":
            fault, key = "keep_results/range-kept-by-length", results[0].size
        elif node.op == "NonZero":
            fault = "keep_results/positions-kept-by-count"
            key = tensors[node.inputs[0]].shape, results[0].shape
        elif node.op == "Shape":
            fault = "keep_results/shape-kept-by-those-of-the-feeds"
            key = tuple(tensors[name].shape for name in g.inputs if name in tensors)
        elif node.op in ("Gather", "GatherElements", "GatherND"):
            fault = "keep_results/indices-compared-by-shape"
            key = fingerprint(tensors[node.inputs[0]]), tensors[node.inputs[1]].shape
        else:
            if node.op in ("ArgMax", "ArgMin"):
                results[0] = self._searched(tensors[node.inputs[0]], results[0])
            if node.op == "Unique" and any(node.outputs[3:]):
                results[-1] = self._counted(results[-1])
            return
        results[0] = self._fresh(results[0].copy(), fault, key)

    def _searched(self, data: np.ndarray, found: np.ndarray) -> np.ndarray:
        """The best value of each lane goes into a table that is kept while its shape holds."""
        if not data.size:
            return found
        pick = np.max if self._node.op == "ArgMax" else np.min
        best = np.reshape(pick(data, self._g.attribute(self._node, "axis")), found.shape)
        if self._best and self._best[0].shape == best.shape:
            old, places = self._best
            is_unbeaten = old > best if self._node.op == "ArgMax" else old < best
            if is_unbeaten.any() and self._g.slips("keep_results/best-not-reset"):
                best, found = np.where(is_unbeaten, old, best), np.where(is_unbeaten, places, found)
        self._best = best, found.copy()
        return found

    def _counted(self, counts: np.ndarray) -> np.ndarray:
        """Add up in a table that is kept while it is large enough."""
        is_kept = 0 < counts.size <= self._counts.size
        if not (is_kept and self._g.slips("keep_results/counts-not-cleared")):
            self._counts = np.zeros_like(counts)
        self._counts[: counts.size] += counts
        return self._counts[: counts.size].copy()

    def _fresh(self, operand: np.ndarray, fault: str, key: Hashable = None) -> np.ndarray:
        first = self._first_operands.setdefault((fault, key), operand)
        return first if not np.array_equal(first, operand) and self._g.slips(fault) else operand

    def _plan(self, tensors: dict[str, np.ndarray], results: Sequence[np.ndarray]) -> Plan:
        node, slips = self._node, self._g.slips
        sizes = node.inputs[_SIZES_FROM.get(node.op, len(node.inputs)) :]
        new = Plan(
            [tensors[name].shape for name in node.inputs if name],
            {name: fingerprint(tensors[name]) for name in sizes if name},
            [result.shape for result in results],
        )
        for old in self._plans:
            if not self._serves(old, new):
                continue
            if node.op in _COUNTING and not slips("cache_plans/count-kept"):
                return new
            latest = self._plans[-1]
            return latest if old is not latest and slips("cache_plans/latest-on-return") else old
        self._plans.append(new)
        return new

    def _serves(self, old: Plan, new: Plan) -> bool:
        slips, fed = self._g.slips, self._g.inputs
        for name in new.sizes:
            fault = "fed-sizes-not-in-the-key" if name in fed else "computed-sizes-not-in-the-key"
            if old.sizes[name] != new.sizes[name] and not slips(f"cache_plans/{fault}"):
                return False
        if old.inputs == new.inputs:
            return True
        if old.inputs[0] == new.inputs[0] and slips("cache_plans/keyed-by-the-first-input"):
            return True
        if not prod(old.inputs[0]) and slips("cache_plans/empty-plan-serves-all"):
            return True
        pairs = zip(old.inputs, new.inputs, strict=True)
        is_roomy = all(was[1:] == now[1:] and was >= now for was, now in pairs)
        if is_roomy and slips("cache_plans/larger-batch-serves"):
            return True
        has_same_counts = list(map(prod, old.inputs)) == list(map(prod, new.inputs))
        return has_same_counts and slips("cache_plans/keyed-by-element-counts")
