"""How near Hypothesis alone, on the public strategies, comes to the smallest case that fits."""

from random import Random

import numpy as np
from hypothesis import Phase, find, settings

from opconform.conformance.operators import SUBJECTS
from opconform.conformance.strategies import cases
from opconform.reference.case import Case

SEEDS = range(5)


def indices(case: Case) -> np.ndarray:
    return case.inputs["indices"]


# Each with its operator, and the fewest input elements that it can hold on.
PREDICATES = {
    "a NaN update": (
        "ScatterND",
        3,
        lambda case: case.dtype == "float32" and np.isnan(case.inputs["updates"]).any(),
    ),
    "a negative index": ("ScatterND", 3, lambda case: (indices(case) < 0).any()),
    "a 3-tuple": (
        "ScatterND",
        5,
        lambda case: indices(case).shape[-1] == 3 and indices(case).size and case.data.size,
    ),
    "int8's lowest": ("ScatterND", 2, lambda case: case.dtype == "int8" and -128 in case.data),
    "a tail of 3": ("Trilu", 3, lambda case: case.data.shape[-1] % 4 == 3 and case.data.size),
    "a tall matrix": (
        "Trilu",
        6,
        lambda case: case.data.shape[-2] > case.data.shape[-1] > 1 and case.data.size,
    ),
    "k below int32": (
        "Trilu",
        2,
        lambda case: case.data.size and case.inputs.get("k", 0) < -(2**31),
    ),
    "an index of 2": ("Gather", 4, lambda case: case.data.size and (indices(case) >= 2).any()),
    "a sum of duplicates": (
        "ScatterElements",
        5,
        lambda case: (
            case.attribute("reduction") == "add" and SUBJECTS[case.op].operator.most_hits(case) > 1
        ),
    ),
    "an infinite float16": (
        "TensorScatter",
        2,
        lambda case: case.dtype == "float16" and np.isinf(case.inputs["update"]).any(),
    ),
    "two batches": (
        "GatherND",
        4,
        lambda case: (
            case.attribute("batch_dims") == 1 and indices(case).size and len(case.data) > 1
        ),
    ),
}


def excess(name: str, seed: int) -> int:
    """The elements that the case found has beyond the fewest."""
    op, fewest, holds = PREDICATES[name]
    patient = settings(max_examples=5000, database=None, phases=[Phase.generate, Phase.shrink])
    return find(cases(op), holds, random=Random(seed), settings=patient).size - fewest


if __name__ == "__main__":
    for name, (op, fewest, _) in PREDICATES.items():
        print(f"{op}, {name}: {fewest} +", [excess(name, seed) for seed in SEEDS], flush=True)
