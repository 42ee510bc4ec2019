"""All that follows from a call's shapes, types and attributes, before any data is looked at."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from .dtypes import STORAGE, words
from .errors import InvalidCall, UnsupportedCall
from .expressions import Named, Scope, ceil_div
from .indices import IndexRange
from .manifest import PLACEHOLDER, Manifest, Variant
from .package import Package
from .shaders import MAX_RANK, UNIFORM_BYTES, Shader, Shaders

MAX_DIMENSION = 2**31 - 1  # indices are int32 on the device
MAX_DISPATCHES = 32  # in one call
MAX_WORKGROUPS = 65535  # in one dimension of a dispatch

Attributes = tuple[tuple[str, int | str], ...]


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    @property
    def nbytes(self) -> int:
        """On the device."""
        return 4 * words(math.prod(self.shape), self.dtype)

    def require_fit(self, name: str, limit: int) -> None:
        if self.nbytes > limit or max(self.shape, default=0) > MAX_DIMENSION:
            raise UnsupportedCall(
                f"{name} ({self.dtype} {list(self.shape)}) takes {self.nbytes:,} bytes, but this "
                f"device's limit is {limit:,} bytes a tensor and {MAX_DIMENSION:,} a dimension"
            )


class Signature(NamedTuple):
    """What a schedule depends on, as name and value pairs."""

    inputs: tuple[tuple[str, TensorType], ...]
    values: tuple[tuple[str, Any], ...]
    attributes: Attributes
    in_place: bool


class Dispatch(NamedTuple):
    shader: Shader
    tensors: tuple[str, ...]
    grid: tuple[int, int]


@dataclass(frozen=True)
class Program:
    """One variant, ready to encode."""

    intermediates: dict[str, int]  # in bytes
    dispatches: list[Dispatch]
    uniforms: bytes  # UNIFORM_BYTES apart, in the order of the dispatches


class Schedule:
    """Checks a signature against the manifest, and derives the outputs and the variants."""

    def __init__(
        self, package: Package, shaders: Shaders, setting: Mapping[str, Any], signature: Signature
    ) -> None:
        manifest = self._manifest = package.manifest
        self._shaders = shaders
        self._limit = setting["device"]["maxBytes"]
        self._features = frozenset(setting["device"]["features"])
        self._programs: dict[str, Program] = {}
        self.inputs = dict(signature.inputs)
        _check_types(manifest, self.inputs)
        facts = {
            "device": Named(setting["device"]),
            "tunables": Named(setting["tunables"]),
            "shapes": Named({name: list(tensor.shape) for name, tensor in signature.inputs}),
            "ranks": Named({name: len(tensor.shape) for name, tensor in signature.inputs}),
            "dtypes": Named({name: tensor.dtype for name, tensor in signature.inputs}),
            "present": Named({spec.name: spec.name in self.inputs for spec in manifest.inputs}),
            "values": Named(signature.values),
            "attrs": Named(_attributes(manifest, dict(signature.attributes))),
            "inPlace": signature.in_place,
        }
        self._scope = Scope(facts, manifest.derive, str(package.file))
        self._check_requirements()
        self.outputs = {spec.name: self._type(spec.shape, spec.dtype) for spec in manifest.outputs}
        for name, tensor in (self.inputs | self.outputs).items():
            tensor.require_fit(name, self._limit)
        self.ranges: dict[str, IndexRange] = {}
        for spec in manifest.inputs:
            if spec.range and spec.name in self.inputs and not spec.scalar:
                label, shape = f"{manifest.name}: {spec.name}", self.inputs[spec.name].shape
                self.ranges[spec.name] = IndexRange(label, spec.range, shape, self._scope)
        pick = next(self._ranked_variants(), None)
        if pick is None:
            raise UnsupportedCall(f"no {manifest.name} variant takes this call on this device")
        self._pick = pick

    @cached_property
    def variants(self) -> dict[str, Variant]:
        return {variant.id: variant for variant in self._ranked_variants()}

    def _check_requirements(self) -> None:
        for requirement in self._manifest.requires:
            if not self._scope(requirement.holds):
                message = PLACEHOLDER.sub(lambda m: str(self._scope(m[1])), requirement.message)
                raise InvalidCall(f"{self._manifest.name}: {message}")

    def _type(self, shape_source: str, dtype_source: str) -> TensorType:
        shape, dtype = self._scope(shape_source), self._scope(dtype_source)
        if not isinstance(shape, list) or not all(isinstance(n, int) and n >= 0 for n in shape):
            raise self._scope.fault(shape_source, f"gives {shape!r}, not a shape")
        if not isinstance(dtype, str) or dtype not in STORAGE:
            raise self._scope.fault(dtype_source, f"gives {dtype!r}, not a dtype")
        if len(shape) > MAX_RANK:
            raise UnsupportedCall(f"the output has rank {len(shape)}; the limit is {MAX_RANK}")
        return TensorType(tuple(shape), dtype)

    def _ranked_variants(self) -> Iterator[Variant]:
        """The correct variants: the preferred ones first, and then by priority."""
        not_preferred = []
        by_priority = sorted(self._manifest.variants, key=lambda variant: -variant.priority)
        for variant in filter(self._is_correct, by_priority):
            if all(map(self._scope, variant.prefer)):
                yield variant
            else:
                not_preferred.append(variant)
        yield from not_preferred

    def _is_correct(self, variant: Variant) -> bool:
        scope = self._scope
        return (
            self._features.issuperset(variant.features)
            and all(map(scope, variant.when))
            and all(4 * scope.count(size) <= self._limit for size in variant.intermediates.values())
        )

    def program(self, variant: str | None) -> Program:
        """The named variant's program, or the best one's."""
        if variant and variant not in self.variants:
            choices = ", ".join(self.variants)
            raise InvalidCall(f"variant {variant!r} does not take this call; these do: {choices}")
        chosen = self.variants[variant] if variant else self._pick
        if chosen.id not in self._programs:
            self._programs[chosen.id] = self._build(chosen)
        return self._programs[chosen.id]

    def _build(self, variant: Variant) -> Program:
        scope, manifest = self._scope, self._manifest
        dispatches, uniforms = [], b""
        for name, turn in self._turns(variant):
            step = manifest.passes[name]
            workgroups = scope.count(step.dispatch)
            rows = ceil_div(workgroups, MAX_WORKGROUPS)
            if len(dispatches) == MAX_DISPATCHES or rows > MAX_WORKGROUPS:
                raise scope.fault(variant.id, f"the pass {name!r} is past the dispatch limits")
            shader = self._shaders.get(name, scope)
            tensors = tuple(manifest.bindings[binding].tensor for binding in step.bindings)
            uniforms = uniforms.ljust(UNIFORM_BYTES * len(dispatches), b"\0")
            uniforms += shader.pack_uniforms(scope, turn)
            dispatches.append(Dispatch(shader, tensors, (ceil_div(workgroups, rows), rows)))
        sizes = {name: 4 * scope.count(size) for name, size in variant.intermediates.items()}
        return Program(sizes, dispatches, uniforms)

    def _turns(self, variant: Variant) -> Iterator[tuple[str, int]]:
        """The pass and the `params.turn` of each dispatch, in order."""
        scope = self._scope
        rounds = scope.count(variant.repeat)
        if rounds > MAX_DISPATCHES:
            raise scope.fault(variant.repeat, f"gives {rounds}, which is past the dispatch limits")
        for finished_rounds in range(rounds):
            for name in variant.passes:
                step = self._manifest.passes[name]
                if all(map(scope, step.when)) and scope.count(step.dispatch):
                    turns = scope.count(step.repeat)
                    yield from ((name, finished_rounds * turns + turn) for turn in range(turns))


def _check_types(manifest: Manifest, inputs: Mapping[str, TensorType]) -> None:
    first_of_type: dict[str, str] = {}
    for spec in manifest.inputs:
        if spec.name not in inputs:
            if not spec.optional:
                raise InvalidCall(f"{manifest.name}: the input {spec.name!r} is missing")
            continue
        dtype, allowed = inputs[spec.name].dtype, manifest.type_constraints[spec.type]
        first = first_of_type.setdefault(spec.type, spec.name)
        if dtype != inputs[first].dtype:
            raise InvalidCall(
                f"{manifest.name}: {spec.name} is {dtype}, but {first} is {inputs[first].dtype}"
            )
        if dtype not in allowed:
            raise UnsupportedCall(
                f"{manifest.name}: {spec.name} is {dtype}; the kernel takes {', '.join(allowed)}"
            )


def _attributes(manifest: Manifest, given: Mapping[str, int | str]) -> dict[str, int | str]:
    for name, value in given.items():
        kind = type(manifest.attributes[name].default)
        constraint = manifest.attribute_constraints.get(name)
        if constraint and value not in constraint.values:
            choices = ", ".join(map(str, constraint.values))
            raise InvalidCall(f"{manifest.name}: {name} is {value!r}; choose from {choices}")
        if not isinstance(value, kind):
            raise InvalidCall(f"{manifest.name}: {name} is {value!r}, not of type {kind.__name__}")
    return {name: given.get(name, spec.default) for name, spec in manifest.attributes.items()}
