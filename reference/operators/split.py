"""Split: cut a tensor into parts along one axis."""

from itertools import accumulate

import numpy as np

from ..case import Case
from ..definition import Mover, axis_of, require, require_shape


class Split(Mover):
    name = "Split"
    versions = (11, 13, 18)
    rule = "The outputs are consecutive parts of the input along axis, each of its own size."

    def check(self, case: Case) -> None:
        length, count = case.data.shape[axis_of(case)], len(case.node.outputs)
        if "split" in case.inputs:
            require_shape(case, "split", (count,), "a size for each output")
        if "num_outputs" in case.attributes:
            require("split" not in case.inputs, "split and num_outputs exclude each other")
            require(case.attribute("num_outputs") == count, f"num_outputs must be {count}")
        elif "split" not in case.inputs and "split" not in case.attributes:
            require(case.opset < 18, "from opset 18, a Split needs split or num_outputs")
            require(length % count == 0, f"{length} does not divide into {count} equal parts")
        sizes = part_sizes(case)
        require(len(sizes) == count, f"split has {len(sizes)} sizes for {count} outputs")
        require(min(sizes) >= 0, f"a part cannot have the size {min(sizes)}")
        require(sum(sizes) == length, f"the sizes add up to {sum(sizes)}, not {length}")

    def forbidden(self, case: Case) -> str | None:
        sizes = part_sizes(case)
        if "num_outputs" in case.attributes and sizes[0] and not sizes[-1]:
            return "ONNX lets the last part be smaller, but does not say that it can be empty."
        return None

    def compute(self, case: Case) -> list[np.ndarray]:
        return np.split(case.data, list(accumulate(part_sizes(case)))[:-1], axis_of(case))


def part_sizes(case: Case) -> list[int]:
    """Where none are given, they are equal, but for a last one that takes what is left."""
    if (given := case.inputs.get("split", case.attribute("split"))) is not None:
        return [int(size) for size in given]
    length, count = case.data.shape[axis_of(case)], len(case.node.outputs)
    size = -(-length // count)
    return [size] * (count - 1) + [length - size * (count - 1)]


OPERATOR = Split()
