"""A NumPy kernel as a chain of named steps, any of which a hook can change."""

from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import Any

import numpy as np

from opconform.reference.case import Case
from opconform.reference.dtypes import dtype_name

# Takes the kernel and a step's right value; returns the value to use instead.
Hook = Callable[[Any, Any], Any]


def step(compute: Callable[[Any], Any]) -> Any:
    @wraps(compute)
    def hooked(kernel: "Kernel") -> Any:
        right, hook = compute(kernel), kernel.hooks.get(compute.__name__)
        return hook(kernel, right) if hook else right

    return cached_property(hooked)


class Kernel:
    """One call of an operator. It computes nothing with `reference`, which judges it."""

    def __init__(self, case: Case, hooks: Mapping[str, Hook], memory: dict[Any, Any]) -> None:
        self.case, self.hooks = case, hooks
        self.memory = memory  # outlives the call, for caches
        self._values = values = next(iter(case.values.values()), np.zeros(1, np.float32))
        self.dtype, self.shape, self.rank = dtype_name(values.dtype), values.shape, values.ndim
        self.size = values.size
        self.floating = "float" in self.dtype
        self.integer = "int" in self.dtype
        self.zero = np.array("" if self.dtype == "string" else 0, values.dtype)

    def integers(self, name: str) -> list[int] | None:
        """A list that is an input or, at older opsets, an attribute. None if it is absent."""
        given = self.case.inputs.get(name, self.case.attributes.get(name))
        return None if given is None else np.ravel(given).tolist()

    @step
    def data(self) -> np.ndarray:
        return self._values

    @step
    def axis(self) -> int:
        return self.case.attribute("axis") % self.rank

    @step
    def flat(self) -> np.ndarray:
        """The output's elements in order."""
        raise NotImplementedError

    @step
    def output_shape(self) -> tuple[int, ...]:
        return self.shape

    @step
    def output(self) -> np.ndarray:
        return self.flat.reshape(self.output_shape)

    def run(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.output

    def outputs(self) -> list[np.ndarray]:
        return [self.run()]


class AxisOrFlat(Kernel):
    """It works along an axis or, where the node names none, on the flattened data."""

    @step
    def flattens(self) -> bool:
        return "axis" not in self.case.attributes

    @step
    def source(self) -> np.ndarray:
        return self.data.ravel() if self.flattens else self.data

    @step
    def axis(self) -> int:
        return 0 if self.flattens else self.case.attributes.get("axis", 0) % self.rank
