"""A node's kernel, with what it keeps from one run to the next."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from opconform.reference.protos import Node

from .graph import Graph, fingerprint, optional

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

    def run(self, tensors: dict[str, np.ndarray]) -> Sequence[np.ndarray]:
        inputs = [tensors[name] if name else None for name in self._node.inputs]
        if "prepare_operands" not in self._off:
            self._prepare(inputs)
        results = self._g.compute(self._node, inputs)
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
        if node.op == "Trilu" and optional(node, 1):
            matrix = inputs[0].shape[-2:]
            inputs[1] = self._fresh(inputs[1].copy(), "prepare_operands/mask-kept-by-shape", matrix)

    def _fresh(self, operand: np.ndarray, fault: str, key: Hashable = None) -> np.ndarray:
        first = self._first_operands.setdefault(key, operand)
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
        has_same_counts = list(map(prod, old.inputs)) == list(map(prod, new.inputs))
        return has_same_counts and slips("cache_plans/keyed-by-element-counts")
