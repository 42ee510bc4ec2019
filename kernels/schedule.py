"""All that follows from a call's shapes, types and attributes, before any data is looked at."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from .dtypes import STORAGE, words
from .errors import InvalidCall, UnsupportedCall
from .expressions import FACTS, Named, PartScope, Scope
from .functions import FUNCTIONS, ceil_div
from .indices import IndexRange
from .manifest import PLACEHOLDER, AttributeValue, Manifest, Output, Pass, Variant, type_of
from .package import Package
from .shaders import MAX_RANK, Shader, Shaders
from .variadic import MAX_PARTS, numbered, part_name, parts_among, require_few

MAX_DIMENSION = 2**31 - 1  # indices are int32 on the device
MAX_DISPATCHES = MAX_PARTS  # in one call
MAX_WORKGROUPS = 65535  # in one dimension of a dispatch
OFFSET_ALIGNMENT = 256  # of a binding: the most that WebGPU lets a device ask for
_MAX_SIZE = 2**63 - 1  # of a tensor, in ONNX and in NumPy

Attributes = tuple[tuple[str, AttributeValue], ...]


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """On the device."""
        return 4 * words(self.size, self.dtype)

    def require_fit(self, name: str, limit: int) -> None:
        if self.nbytes > limit or max(self.shape, default=0) > MAX_DIMENSION:
            raise UnsupportedCall(
                f"{name} ({self.dtype} {list(self.shape)}) takes {self.nbytes:,} bytes, but this "
                f"device's limit is {limit:,} bytes a tensor and {MAX_DIMENSION:,} a dimension"
            )
        if 0 in self.shape and 8 * math.prod(filter(None, self.shape)) > _MAX_SIZE:
            raise UnsupportedCall(f"{name} is empty, but NumPy has no shape {list(self.shape)}")


class NodeFacts(NamedTuple):
    """What an ONNX node says beyond its inputs and attributes."""

    opset: int
    outputs: int


class Signature(NamedTuple):
    """What a schedule depends on, as name and value pairs."""

    inputs: tuple[tuple[str, TensorType], ...]
    values: tuple[tuple[str, Any], ...]
    attributes: Attributes
    in_place: bool
    node: NodeFacts | None


class Dispatch(NamedTuple):
    shader: Shader
    tensors: tuple[str, ...]
    grid: tuple[int, int]
    uniforms_at: int  # in bytes


@dataclass(frozen=True)
class Program:
    """One variant, ready to encode."""

    intermediates: dict[str, int]  # in bytes
    dispatches: list[Dispatch]
    uniforms: bytes


class Schedule:
    """Checks a signature against the manifest, and derives the outputs and the variants."""

    def __init__(
        self, package: Package, shaders: Shaders, setting: Mapping[str, Any], signature: Signature
    ) -> None:
        manifest = self._manifest = package.manifest
        self.operator = manifest.name
        self._shaders = shaders
        self._limit = setting["device"]["maxBytes"]
        self._features = frozenset(setting["device"]["features"])
        self._programs: dict[str, Program] = {}
        self.inputs = dict(signature.inputs)
        _check_types(manifest, self.inputs)
        facts = _tensor_facts(manifest, self.inputs) | {
            "device": Named(setting["device"]),
            "tunables": Named(setting["tunables"]),
            "values": _named(dict(signature.values)),
            "attrs": _named(_attributes(manifest, dict(signature.attributes))),
            "inPlace": signature.in_place,
            "node": signature.node and Named(signature.node._asdict()),
        }
        version = manifest.format_version
        given = FUNCTIONS[version] | {name: facts[name] for name in FACTS[version]}
        self._scope = Scope(given, manifest.derive, str(package.file))
        self._check_requirements()
        self.outputs: dict[str, TensorType] = {}
        for spec in manifest.outputs:
            self.outputs |= self._types_of(spec)
        # For each output that no pass writes, the input whose elements it has.
        self.views = {spec.name: spec.view for spec in manifest.outputs if spec.view}
        self._check_views()
        # For each output that replaces an input, that input.
        self.overwritten = manifest.in_place_outputs if signature.in_place else {}
        for name, tensor in (self.inputs | self.outputs).items():
            tensor.require_fit(name, self._limit)
        self.ranges: dict[str, IndexRange] = {}
        for spec in manifest.inputs:
            if spec.range and spec.name in self.inputs and not spec.on_host:
                label, shape = f"{manifest.name}: {spec.name}", self.inputs[spec.name].shape
                self.ranges[spec.name] = IndexRange(label, spec.range, shape, self._scope)
        pick = next(self._ranked_variants(), None)
        if pick is None:
            raise UnsupportedCall(f"no {manifest.name} variant takes this call on this device")
        self._pick = pick

    @cached_property
    def variants(self) -> dict[str, Variant]:
        return {variant.id: variant for variant in self._ranked_variants()}

    @property
    def has_empty_output(self) -> bool:
        return not all(kind.size for kind in self.outputs.values())

    def grouped(self, outputs: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs as a caller gets them, with the parts of a variadic one in a list."""
        result = {}
        for spec in self._manifest.outputs:
            if spec.variadic:
                result[spec.name] = [outputs[name] for name in parts_among(spec.name, outputs)]
            else:
                result[spec.name] = outputs[spec.name]
        return result

    def _check_requirements(self) -> None:
        for requirement in self._manifest.requires:
            if not self._scope(requirement.holds):
                message = PLACEHOLDER.sub(lambda m: str(self._scope(m[1])), requirement.message)
                raise InvalidCall(f"{self._manifest.name}: {message}")

    def _types_of(self, spec: Output) -> dict[str, TensorType]:
        shape = self._scope(spec.shape)
        if not spec.variadic:
            return {spec.name: self._type(spec, shape)}
        if not isinstance(shape, list) or not shape:
            raise self._scope.fault(spec.shape, f"gives {shape!r}, not a list of shapes")
        require_few(f"{self._manifest.name}: {spec.name}", len(shape))
        return numbered(spec.name, [self._type(spec, each) for each in shape])

    def _type(self, spec: Output, shape: Any) -> TensorType:
        dtype = self._scope(spec.dtype)
        if not isinstance(shape, list) or not all(isinstance(n, int) and n >= 0 for n in shape):
            raise self._scope.fault(spec.shape, f"gives {shape!r}, not a shape")
        if not isinstance(dtype, str) or dtype not in STORAGE:
            raise self._scope.fault(spec.dtype, f"gives {dtype!r}, not a dtype")
        if max([math.prod(shape), *shape]) > _MAX_SIZE:
            cause = f"{spec.name} would have the shape {shape}, whose size overflows int64"
            raise InvalidCall(f"{self._manifest.name}: {cause}")
        if len(shape) > MAX_RANK:
            raise UnsupportedCall(f"the output has rank {len(shape)}; the limit is {MAX_RANK}")
        return TensorType(tuple(shape), dtype)

    def _check_views(self) -> None:
        for name, source in self.views.items():
            view, base = self.outputs[name], self.inputs.get(source)
            if not base or (view.dtype, view.size) != (base.dtype, base.size):
                raise self._scope.fault(name, f"a view needs the dtype and size of {source}")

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
        dispatches, uniforms = [], bytearray()
        for name, scope, tensors, turn in self._turns(variant):
            workgroups = scope.count(self._manifest.passes[name].dispatch)
            rows = ceil_div(workgroups, MAX_WORKGROUPS)
            if len(dispatches) == MAX_DISPATCHES or rows > MAX_WORKGROUPS:
                raise scope.fault(variant.id, f"the pass {name!r} is past the dispatch limits")
            shader, grid = self._shaders.get(name, scope), (ceil_div(workgroups, rows), rows)
            uniforms += bytes(-len(uniforms) % OFFSET_ALIGNMENT)
            dispatches.append(Dispatch(shader, tensors, grid, len(uniforms)))
            uniforms += shader.pack_uniforms(scope, turn)
        sizes = {name: 4 * self._scope.count(size) for name, size in variant.intermediates.items()}
        return Program(sizes, dispatches, bytes(uniforms))

    def _turns(self, variant: Variant) -> Iterator[tuple[str, Scope, tuple[str, ...], int]]:
        """The pass, its scope, its tensors and the `params.turn` of each dispatch, in order."""
        rounds = self._scope.count(variant.repeat)
        if rounds > MAX_DISPATCHES:
            cause = f"gives {rounds}, which is past the dispatch limits"
            raise self._scope.fault(variant.repeat, cause)
        for finished_rounds, name in itertools.product(range(rounds), variant.passes):
            step = self._manifest.passes[name]
            for scope, tensors in self._parts(step):
                if all(map(scope, step.when)) and scope.count(step.dispatch):
                    turns = scope.count(step.repeat)
                    for turn in range(turns):
                        yield name, scope, tensors, finished_rounds * turns + turn

    def _parts(self, step: Pass) -> Iterator[tuple[Scope, tuple[str, ...]]]:
        """The scope and the tensors of a pass: once, or for each part of its variadic tensor."""
        bindings = [self._manifest.bindings[name] for name in step.bindings]
        if not step.each:
            yield self._scope, tuple(binding.tensor for binding in bindings)
            return
        for number in range(len(parts_among(step.each, self.inputs | self.outputs))):
            tensors = (
                part_name(b.tensor, number + b.ahead) if b.tensor == step.each else b.tensor
                for b in bindings
            )
            yield PartScope(self._scope, number), tuple(tensors)


def _check_types(manifest: Manifest, inputs: Mapping[str, TensorType]) -> None:
    op, first_of_type = manifest.name, dict[str, str]()
    for spec in manifest.inputs:
        names = parts_among(spec.name, inputs) if spec.variadic else inputs.keys() & {spec.name}
        if not names and not spec.optional:
            raise InvalidCall(f"{op}: the input {spec.name!r} is missing")
        for name in names:
            dtype, allowed = inputs[name].dtype, manifest.type_constraints[spec.type]
            first = first_of_type.setdefault(spec.type, name)
            if dtype != inputs[first].dtype:
                raise InvalidCall(f"{op}: {name} is {dtype}, but {first} is {inputs[first].dtype}")
            if dtype not in allowed:
                cause = f"{name} is {dtype}; the kernel takes {', '.join(allowed)}"
                raise UnsupportedCall(f"{op}: {cause}")


def _tensor_facts(manifest: Manifest, inputs: Mapping[str, TensorType]) -> dict[str, Any]:
    shapes, ranks, dtypes, present = Named(), Named(), Named(), Named()
    for spec in manifest.inputs:
        name = spec.name
        present[name] = spec.variadic or name in inputs
        if spec.variadic:
            shapes[name] = [list(inputs[part].shape) for part in parts_among(name, inputs)]
            ranks[name] = [len(shape) for shape in shapes[name]]
            dtypes[name] = inputs[part_name(name, 0)].dtype
        elif name in inputs:
            shape, dtypes[name] = inputs[name]
            shapes[name], ranks[name] = list(shape), len(shape)
    return {"shapes": shapes, "ranks": ranks, "dtypes": dtypes, "present": present}


def _named(values: Mapping[str, Any]) -> Named:
    """A signature holds tuples, to be hashable, where expressions see lists."""
    return Named({name: list(x) if isinstance(x, tuple) else x for name, x in values.items()})


def _attributes(
    manifest: Manifest, given: Mapping[str, AttributeValue]
) -> dict[str, AttributeValue | None]:
    op = manifest.name
    for name, value in given.items():
        kind, constraint = manifest.attributes[name].kind, manifest.attribute_constraints.get(name)
        if constraint and value not in constraint.values:
            choices = ", ".join(map(str, constraint.values))
            raise InvalidCall(f"{op}: {name} is {value!r}; choose from {choices}")
        if type_of(value) != kind:
            raise InvalidCall(f"{op}: {name} is {value!r}, not of type {kind}")
    for name, spec in manifest.attributes.items():
        if spec.required and name not in given:
            raise InvalidCall(f"{op}: the attribute {name!r} is missing")
    return {name: given.get(name, spec.default) for name, spec in manifest.attributes.items()}
