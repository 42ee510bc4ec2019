"""From a call's arguments to its schedule. It needs only the facts of a device."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .dtypes import name_of
from .errors import InvalidCall, PackageError
from .package import Package
from .schedule import Attributes, Schedule, Signature, TensorType
from .shaders import Shaders
from .tensor import Tensor


class Scheduler:
    def __init__(
        self, package: Package, facts: Mapping[str, Any], tunables: Mapping[str, int] | None = None
    ) -> None:
        manifest = self.manifest = package.manifest
        tunables = manifest.tunables | dict(tunables or {})
        if unknown := sorted(tunables.keys() - manifest.tunables.keys()):
            raise PackageError(f"{package.file}: no tunable {unknown[0]!r}")
        setting = {"device": facts, "tunables": tunables}
        self._schedule = lru_cache(maxsize=256)(
            partial(Schedule, package, Shaders(package), setting)
        )
        self._inputs = {spec.name: spec for spec in manifest.inputs}
        features = frozenset(facts["features"])
        self.variants = [v.id for v in manifest.variants if features.issuperset(v.features)]

    def sort_arguments(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Attributes]:
        inputs, attributes, op = {}, [], self.manifest.name
        for name, value in arguments.items():
            if name not in self._inputs and name not in self.manifest.attributes:
                known = ", ".join([*self._inputs, *self.manifest.attributes])
                raise InvalidCall(f"{op}: unknown argument {name!r}; it takes {known}")
            if value is None:
                continue
            if name in self.manifest.attributes:
                if not isinstance(value, str | int | np.integer):
                    raise InvalidCall(f"{op}: {name} is {value!r}, not an integer or a string")
                attributes.append((name, value if isinstance(value, str) else int(value)))
            else:
                inputs[name] = value if isinstance(value, Tensor) else np.asarray(value)
        return inputs, tuple(attributes)

    def schedule(
        self, given: Mapping[str, Any], attributes: Attributes, *, in_place: bool = False
    ) -> tuple[Schedule, dict[str, Any]]:
        """The schedule, and the inputs that its shaders read, with their indices checked."""
        inputs = dict(given)
        types = tuple((name, TensorType(x.shape, name_of(x.dtype))) for name, x in inputs.items())
        scalars = [name for name in inputs if self._inputs[name].scalar]
        values = tuple((name, self._scalar(name, inputs.pop(name))) for name in scalars)
        schedule = self._schedule(Signature(types, values, attributes, in_place))
        for name, valid in schedule.ranges.items():
            if not isinstance(inputs[name], Tensor):
                inputs[name] = valid.admit(inputs[name])
            elif not all(kind.nbytes for kind in schedule.outputs.values()):
                valid.admit(inputs[name].numpy())  # no shader will look at them
        return schedule, inputs

    def _scalar(self, name: str, value: np.ndarray | Tensor) -> Any:
        array = np.asarray(value)
        if array.size != 1:
            cause = f"{name} must be a scalar, but has shape {list(array.shape)}"
            raise InvalidCall(f"{self.manifest.name}: {cause}")
        return array.item()
