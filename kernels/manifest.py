"""The format of manifest.json and metadata.json. docs/kernel-packages.md explains each key."""

# ruff: noqa: RUF012 - pydantic copies mutable defaults

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    StringConstraints,
    model_validator,
)

from .documents import Document, Model
from .dtypes import DTYPES, words_in_slots
from .expressions import MAX_EXPRESSION_LENGTH
from .functions import FUNCTIONS


def _number_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value


def _known_dtype(name: str) -> str:
    if name not in DTYPES:
        raise ValueError(f"{name!r} is none of {', '.join(DTYPES)}")
    return name


PLACEHOLDER = re.compile(r"{([^{}]+)}")
Expression = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_EXPRESSION_LENGTH),
    BeforeValidator(_number_as_text),
]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
FileName = Annotated[str, StringConstraints(pattern=r"^[\w-][\w.-]*$", max_length=100)]
Dtype = Annotated[str, AfterValidator(_known_dtype)]
AttributeValue = int | str | tuple[int, ...]
AttributeType = Literal["int", "string", "ints"]


def type_of(value: AttributeValue) -> AttributeType:
    if isinstance(value, tuple):
        return "ints"
    return "string" if isinstance(value, str) else "int"


class Range(Model):
    """Valid indices: `low <= index < high`. A list gives one bound for each last-axis column."""

    low: Expression
    high: Expression
    wrap: Expression = "false"  # take an index modulo the range, where otherwise it is refused


class Input(Model):
    new_in_format_2 = ("integers", "variadic")

    name: Name
    type: str
    optional: bool = False
    scalar: bool = False  # read on the host, as `values.<name>`
    integers: bool = False  # the same for a tensor of rank 1, which becomes a list
    variadic: bool = False
    range: Range | None = None

    @property
    def on_host(self) -> bool:
        return self.scalar or self.integers

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.variadic and (self.optional or self.on_host or self.range):
            raise ValueError("a variadic input takes no optional, scalar, integers or range")
        if self.scalar and self.integers:
            raise ValueError("scalar and integers exclude each other")
        return self


class Output(Model):
    new_in_format_2 = ("variadic", "view")

    name: Name
    shape: Expression  # for a variadic one, a list of shapes
    dtype: Expression
    in_place: Name | None = None  # the input that it overwrites when the caller asks
    view: Name | None = None  # the input whose elements it has, so that no pass writes it
    variadic: bool = False

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(map(bool, (self.in_place, self.view, self.variadic))) > 1:
            raise ValueError("inPlace, view and variadic exclude each other")
        return self


class Attribute(Model):
    new_in_format_2 = ("type", "required")

    default: int | str | None = None
    type: AttributeType | None = None  # for one without a default, which is none when left out
    required: bool = False

    @property
    def kind(self) -> AttributeType | None:
        return self.type if self.default is None else type_of(self.default)

    @model_validator(mode="after")
    def _has_a_kind(self) -> Self:
        if (self.default is None) == (self.type is None):
            raise ValueError("give either a default or a type")
        return self


class Constraint(Model):
    values: list[int | str]


class Requirement(Model):
    new_in_format_2 = ("unsupported",)

    holds: Expression
    message: str  # `{expression}` is replaced by its value
    unsupported: bool = False  # the calls that it refuses are valid


class Binding(Model):
    new_in_format_2 = ("ahead",)

    tensor: Name
    name: Name | None = None  # in WGSL; by default the tensor's
    access: Literal["read", "read_write"] = "read"
    element: str = "u32"  # a template over the pass's constants
    ahead: NonNegativeInt = 0  # of a variadic input, the part this many after the pass's own


class Pass(Model):
    new_in_format_2 = ("each", "then")

    shader: FileName
    bindings: list[str]
    dispatch: Expression  # workgroups; none skips the pass
    when: list[Expression] = []
    repeat: Expression = "1"  # `params.turn` counts the repeats from 0
    constants: dict[Name, Expression] = {}
    uniforms: dict[Name, Expression] = {}
    each: Name | None = None  # a variadic tensor: the pass runs for each of its parts
    then: str | None = None  # a pass that follows each of its turns

    def expressions(self) -> tuple[str, ...]:
        values = *self.constants.values(), *self.uniforms.values()
        return self.dispatch, self.repeat, *self.when, *values


class Variant(Model):
    new_in_format_2 = ("deterministic",)

    id: str
    description: str = ""
    priority: int = 0
    features: list[str] = []
    when: list[Expression] = []  # where it is correct
    prefer: list[Expression] = []  # where it is fast
    deterministic: Expression = "false"  # where it gives the same bits on every run
    intermediates: dict[Name, Expression] = {}  # sizes in words
    passes: list[str]


class Routes(Document):
    """The part of a manifest that says how to compute, which operators can share."""

    new_in_format_2 = ("include",)

    tunables: dict[Name, int] = {}
    derive: dict[Name, Expression] = {}
    bindings: dict[str, Binding] = {}
    passes: dict[str, Pass] = {}
    variants: list[Variant] = []
    include: FileName | None = None

    def expressions(self) -> Iterator[tuple[str, str]]:
        """Each expression outside `passes`, after its place in the file."""
        yield from ((f"derive.{name}", source) for name, source in self.derive.items())
        for variant in self.variants:
            sources = variant.deterministic, *variant.when, *variant.prefer
            sources += tuple(variant.intermediates.values())
            yield from ((f"variants.{variant.id}", source) for source in sources)


class Manifest(Routes):
    new_in_format_2 = ("element_type", "storage")

    domain: str
    name: str
    since_version: int
    inputs: list[Input] = Field(min_length=1)
    outputs: list[Output] = Field(min_length=1)
    attributes: dict[Name, Attribute] = {}
    attribute_constraints: dict[Name, Constraint] = {}
    type_constraints: dict[str, list[Dtype]]
    element_type: str | None = None  # the type of the data; by default the first input's
    requires: list[Requirement] = []
    storage: Literal["slots", "packed"] = "slots"  # how its shaders see integers and bool

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """Those that its expressions and templates can call."""
        functions = FUNCTIONS[self.format_version]
        return functions if self.storage == "packed" else functions | {"words": words_in_slots}

    @property
    def data_type(self) -> str:
        return self.element_type or self.inputs[0].type

    @property
    def variadic(self) -> list[str]:
        return [spec.name for spec in (*self.inputs, *self.outputs) if spec.variadic]

    @property
    def host_inputs(self) -> set[str]:
        return {spec.name for spec in self.inputs if spec.on_host}

    @property
    def in_place_outputs(self) -> dict[str, str]:
        """For each output that may overwrite an input, that input."""
        return {spec.name: spec.in_place for spec in self.outputs if spec.in_place}

    def expressions(self) -> Iterator[tuple[str, str]]:
        yield from super().expressions()
        for spec in self.inputs:
            if spec.range:
                sources = spec.range.low, spec.range.high, spec.range.wrap
                yield from ((f"inputs.{spec.name}", source) for source in sources)
        for spec in self.outputs:
            yield from ((f"outputs.{spec.name}", source) for source in (spec.shape, spec.dtype))
        for number, requirement in enumerate(self.requires):
            sources = requirement.holds, *PLACEHOLDER.findall(requirement.message)
            yield from ((f"requires.{number}", source) for source in sources)

    def including(self, routes: Routes) -> "Manifest":
        """Add shared routes. Where a name is in both, the manifest's own entry wins."""
        merged: dict[str, Any] = {
            key: getattr(routes, key) | getattr(self, key)
            for key in ("tunables", "derive", "bindings", "passes")
        }
        own = {variant.id for variant in self.variants}
        merged["variants"] = self.variants + [v for v in routes.variants if v.id not in own]
        return self.model_copy(update=merged)


class Metadata(Document):
    id: str
    version: int  # of the contract, independent of any opset
    provenance: str = ""
    digests: dict[str, str] = {}
