"""All that follows from a call's shapes, types and attributes, before any data is looked at."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from .dtypes import DTYPES
from .errors import InvalidCall, UnsupportedCall
from .expressions import FACTS, Named, PartScope, Scope
from .indices import IndexRange
from .manifest import PLACEHOLDER, AttributeValue, Manifest, Output, Pass, Variant, type_of
from .package import Package
from .program import Program, Work
from .shaders import MAX_RANK, Shaders
from .slots import Slots
from .tensor_type import MAX_SIZE, TensorType
from .variadic import numbered, part_name, parts_among, require_few, whole_name

Attributes = tuple[tuple[str, AttributeValue], ...]


class NodeFacts(NamedTuple):
    """What an ONNX node says beyond its inputs and attributes."""

    opset: int
    outputs: int


class Mode(NamedTuple):
    """What a caller can ask of any kernel."""

    in_place: bool = False
    deterministic: bool = False


class Signature(NamedTuple):
    """What a schedule depends on, as name and value pairs."""

    inputs: tuple[tuple[str, TensorType], ...]
    narrowed: tuple[str, ...]  # int64 indices that the host checks, and sends as int32
    values: tuple[tuple[str, Any], ...]
    attributes: Attributes
    mode: Mode
    node: NodeFacts | None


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
        self._deterministic = signature.mode.deterministic
        given = dict(signature.inputs)
        _check_types(manifest, given)
        # As they are on the device.
        self.inputs = given | {x: given[x]._replace(dtype="int32") for x in signature.narrowed}
        is_packed = manifest.storage == "packed"
        facts = _tensor_facts(manifest, self.inputs if is_packed else given) | {
            "device": Named(setting["device"]),
            "tunables": Named(setting["tunables"]),
            "values": _named(dict(signature.values)),
            "attrs": _named(_attributes(manifest, dict(signature.attributes))),
            "inPlace": signature.mode.in_place,
            "node": signature.node and Named(signature.node._asdict()),
        }
        names = manifest.functions | {name: facts[name] for name in FACTS[manifest.format_version]}
        self._scope = Scope(names, manifest.derive, str(package.file))
        self._check_requirements()
        self.outputs: dict[str, TensorType] = {}
        for spec in manifest.outputs:
            self.outputs |= self._types_of(spec)
        self._has_parts = any(spec.variadic for spec in manifest.outputs)
        # For each output that no pass writes, the input whose elements it has.
        self.views = {spec.name: spec.view for spec in manifest.outputs if spec.view}
        self._check_views()
        # For each output that replaces an input, that input.
        self.overwritten = manifest.in_place_outputs if signature.mode.in_place else {}
        self._slots = Slots({}, {}, {}) if is_packed else self._slots_for_shaders()
        for name, tensor in (self.inputs | self.outputs | self._slots.copies).items():
            tensor.require_fit(name, self._limit)
        self.ranges: dict[str, IndexRange] = {}
        for spec in manifest.inputs:
            if spec.range and spec.name in self.inputs and not spec.on_host:
                label, shape = f"{manifest.name}: {spec.name}", self.inputs[spec.name].shape
                self.ranges[spec.name] = IndexRange(label, spec.range, shape, self._scope)
        # The inputs at whose values a shader may raise its flag.
        self.checked = {*self.ranges, *self._slots.wide_inputs}
        pick = next(self._ranked_variants(), None)
        if pick is None:
            kind = f"deterministic {manifest.name}" if self._deterministic else manifest.name
            raise UnsupportedCall(f"no {kind} variant takes this call on this device")
        self._pick = pick

    @cached_property
    def variants(self) -> dict[str, Variant]:
        return {variant.id: variant for variant in self._ranked_variants()}

    @property
    def has_empty_output(self) -> bool:
        return not all(kind.size for kind in self.outputs.values())

    def grouped(self, outputs: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs as a caller gets them, with the parts of a variadic one in a list."""
        if not self._has_parts:
            return dict(outputs)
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
                refusal = UnsupportedCall if requirement.unsupported else InvalidCall
                raise refusal(f"{self._manifest.name}: {message}")

    def _slots_for_shaders(self) -> Slots:
        bound = {binding.tensor for binding in self._manifest.bindings.values()}
        bound |= set(self.overwritten.values())
        inputs, outputs = (
            {name: kind for name, kind in tensors.items() if {name, whole_name(name)} & bound}
            for tensors in (self.inputs, self.outputs)
        )
        return Slots(inputs, outputs, self.overwritten)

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
        if not isinstance(dtype, str) or dtype not in DTYPES:
            raise self._scope.fault(spec.dtype, f"gives {dtype!r}, not a dtype")
        if max([math.prod(shape), *shape]) > MAX_SIZE:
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
            and (not self._deterministic or scope(variant.deterministic))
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
        sizes = {name: 4 * self._scope.count(size) for name, size in variant.intermediates.items()}
        sizes |= {name: kind.nbytes for name, kind in self._slots.copies.items()}
        work = (each for name in variant.passes for each in self._work(name))
        return Program.of(self._slots.around(work), sizes)

    def _work(self, name: str, first_turn: int = 0) -> Iterator[Work]:
        step = self._manifest.passes[name]
        for scope, tensors in self._parts(step):
            if all(map(scope, step.when)) and (workgroups := scope.count(step.dispatch)):
                for turn in range(first_turn, first_turn + scope.count(step.repeat)):
                    shader = self._shaders.get(name, scope)
                    yield Work(shader, tensors, workgroups, shader.pack_uniforms(scope, turn))
                    if step.then:
                        yield from self._work(step.then, turn)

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
