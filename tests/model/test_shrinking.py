"""Graphs of a real model's size shrink in few runs, and few of those are large."""

import numpy as np

from opconform.conformance.diagnose.prune import Pruner
from opconform.conformance.diagnose.reduce import Reducer
from opconform.reference import graphs
from opconform.reference.protos import Node


def shrunk(case, is_wrong, *shrinkers):
    tried = []

    def fails(other):
        tried.append(other)
        return is_wrong(other)

    for kind in shrinkers:
        shrinker = kind(case, fails)
        shrinker.run()
        case = shrinker.case
    return case, tried


def test_a_table_loses_its_rows_first_and_its_values_last():
    rng = np.random.default_rng(0)
    nodes = [
        Node("Flatten", ("ids",), ("flat",), {}),
        Node("Gather", ("table", "flat"), ("rows",), {}),
        Node("Gather", ("scales", "flat"), ("factors",), {}),
    ]
    constants = {
        "table": rng.integers(120, 256, (30_000, 16), np.uint8),
        "scales": rng.random(30_000, np.float32),
    }
    feed_sets = [{"ids": rng.integers(30_000, size=(2, 5), dtype=np.int32)} for _ in range(2)]
    case = graphs.checked(nodes, 18, ["rows", "factors"], feed_sets, constants)

    def is_wrong(other):
        dtypes = {tensor.dtype.name for tensor in other.tensors.values()}
        return [n.op for n in other.nodes].count("Gather") == 2 and dtypes >= {"uint8", "float32"}

    case, tried = shrunk(case, is_wrong, Pruner, Reducer)
    assert max(each.size for each in tried) < 1000
    for name, weights in constants.items():
        assert not any(np.isin(tensor, weights).any() for tensor in case.tensors.values()), name


def test_hundreds_of_nodes_take_dozens_of_runs():
    nodes = [Node("Transpose", (f"t{at}",), (f"t{at + 1}",), {}) for at in range(200)]
    outputs = [node.made[0] for node in nodes]
    case = graphs.checked(nodes, 18, outputs, [{"t0": np.ones((2, 3), np.float32)}], {})
    case, tried = shrunk(case, lambda other: {*nodes[170:172]} <= {*other.nodes}, Pruner)
    assert list(case.nodes) == nodes[170:172]
    assert len(tried) < 80
