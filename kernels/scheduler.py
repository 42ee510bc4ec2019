"""From a call's arguments to its schedule. It needs only the facts of a device."""

import math
import operator
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .dtypes import name_of
from .errors import InvalidCall, PackageError
from .manifest import AttributeValue, Input
from .package import Package
from .schedule import Attributes, Mode, NodeFacts, Schedule, Signature
from .shaders import Shaders
from .tensor import Tensor
from .tensor_type import TensorType
from .variadic import numbered, part_name, parts_among, require_few, whole_name

MAX_SCHEDULES = 256  # that a kernel keeps


class Scheduler:
    def __init__(
        self, package: Package, facts: Mapping[str, Any], tunables: Mapping[str, int] | None = None
    ) -> None:
        manifest = self.manifest = package.manifest
        tunables = manifest.tunables | dict(tunables or {})
        if unknown := sorted(tunables.keys() - manifest.tunables.keys()):
            raise PackageError(f"{package.file}: no tunable {unknown[0]!r}")
        setting = {"device": facts, "tunables": tunables}
        self._schedule = lru_cache(maxsize=MAX_SCHEDULES)(
            partial(Schedule, package, Shaders(package), setting)
        )
        self._inputs = {spec.name: spec for spec in manifest.inputs}
        self._variadic = {spec.name: spec for spec in manifest.inputs if spec.variadic}
        self._on_host = manifest.host_inputs
        self._indices = [spec.name for spec in manifest.inputs if spec.range]
        features = frozenset(facts["features"])
        self.variants = [v.id for v in manifest.variants if features.issuperset(v.features)]

    def sort_arguments(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Attributes]:
        """The inputs, as arrays or device tensors with a name for each part, and the attributes."""
        given, attributes = {}, []
        for name, value in arguments.items():
            if name in self.manifest.attributes:
                if value is not None:
                    attributes.append((name, self._attribute(name, value)))
            elif self._spec(name) and value is not None:
                given[name] = value
        for name in self._variadic:
            self._number_parts(name, given)
        return {name: self._input(name, given) for name in given}, tuple(attributes)

    def _spec(self, name: str) -> Input:
        if spec := self._inputs.get(name) or self._variadic.get(whole_name(name)):
            return spec
        known = ", ".join([*self._inputs, *self.manifest.attributes])
        raise self._invalid(f"unknown argument {name!r}; it takes {known}")

    def _invalid(self, cause: str) -> InvalidCall:
        return InvalidCall(f"{self.manifest.name}: {cause}")

    def _attribute(self, name: str, value: Any) -> AttributeValue:
        if isinstance(value, str):
            return value
        try:
            if isinstance(value, int | np.integer):
                return int(value)
            return tuple(map(operator.index, value))
        except TypeError:
            cause = f"{name} is {value!r}, not an integer, a string or a list of integers"
            raise self._invalid(cause) from None

    def _number_parts(self, whole: str, given: dict[str, Any]) -> None:
        """A variadic input comes as a list, or as parts that are numbered from 0."""
        names = [name for name in given if self._spec(name) is self._variadic[whole]]
        if names == [whole]:
            parts = given.pop(whole)
            if not isinstance(parts, list | tuple):
                raise self._invalid(f"{whole} is a {type(parts).__name__}, not a list of tensors")
            require_few(f"{self.manifest.name}: {whole}", len(parts))
            given |= numbered(whole, parts)
        elif len(parts_among(whole, given)) < len(names):
            raise self._invalid(f"give {whole} as a list, or as {part_name(whole, 0)} and onward")
        require_few(f"{self.manifest.name}: {whole}", len(names))

    def _input(self, name: str, given: Mapping[str, Any]) -> np.ndarray | Tensor:
        value = given[name]
        if isinstance(value, Tensor):
            return value
        if type(value) in (bool, int, float):
            return self._number(name, given)
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise self._invalid(f"{name} is not a tensor: {error}") from None
        spec = self._spec(name)
        if isinstance(value, list | tuple) and (spec.integers or spec.range):
            if not array.size:
                return array.astype(np.int64)  # NumPy makes an empty list float64
            if spec.integers and array.dtype.kind != "i":
                raise self._invalid(f"{name} is {value!r}, not a list of int64")
        return array

    def _number(self, name: str, given: Mapping[str, Any]) -> np.ndarray:
        """As in NumPy, a Python number takes the dtype of the tensors that it must match."""
        value, types = given[name], {each: self._spec(each).type for each in given}
        peers = [given[each] for each in given if types[each] == types[name]]
        dtypes = [peer.dtype for peer in peers if hasattr(peer, "dtype")]
        try:
            with np.errstate(over="raise"):
                number = np.asarray(value, np.result_type(*dtypes[:1], value))
            if math.isfinite(value) and np.isinf(number):  # bfloat16 overflows without a word
                raise OverflowError
            return number
        except (ArithmeticError, TypeError):
            raise self._invalid(f"{name} is {value}, which its type cannot hold") from None

    def schedule(
        self,
        given: Mapping[str, Any],
        attributes: Attributes,
        mode: Mode,
        node: NodeFacts | None = None,
    ) -> tuple[Schedule, dict[str, Any]]:
        """The schedule, and the inputs that its shaders read, with their indices checked."""
        types = tuple((name, TensorType(x.shape, name_of(x.dtype))) for name, x in given.items())
        inputs = {name: x for name, x in given.items() if name not in self._on_host}
        values = tuple((name, self._read(name, given[name])) for name in given.keys() - inputs)
        narrowed = tuple(name for name in self._indices if _is_int64_array(inputs.get(name)))
        schedule = self._schedule(Signature(types, narrowed, values, attributes, mode, node))
        for name, valid in schedule.ranges.items():
            if not isinstance(inputs[name], Tensor):
                inputs[name] = valid.admit(inputs[name])
            elif schedule.has_empty_output:
                valid.admit(inputs[name].numpy())  # no shader will look at them
        return schedule, inputs

    def _read(self, name: str, value: np.ndarray | Tensor) -> Any:
        """An input that is read on the host: a number, or a tuple of them."""
        shape = list(value.shape)
        if self._inputs[name].scalar:
            if math.prod(shape) != 1:
                raise self._invalid(f"{name} must be a scalar, but has shape {shape}")
            return np.asarray(value).item()
        if len(shape) != 1:
            raise self._invalid(f"{name} must have rank 1, but has shape {shape}")
        require_few(f"{self.manifest.name}: {name}", shape[0])
        return tuple(np.asarray(value).tolist())


def _is_int64_array(value: np.ndarray | Tensor | None) -> bool:
    return isinstance(value, np.ndarray) and name_of(value.dtype) == "int64"
