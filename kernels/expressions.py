"""A manifest's expressions: Jinja, in its sandbox, over the facts of one call."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from .dtypes import words
from .errors import PackageError

MAX_EXPRESSION_LENGTH = 2000
FACTS = ("shapes", "ranks", "dtypes", "values", "attrs", "present", "tunables", "device", "inPlace")


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


FUNCTIONS = {
    "all_at_most": lambda values, bounds: all(a <= b for a, b in zip(values, bounds, strict=True)),
    "ceil_div": ceil_div,
    "max": max,
    "min": min,
    "negated": lambda values: [-value for value in values],
    "product": math.prod,
    "range": lambda *bounds: list(range(*bounds)[:4096]),
    "strides": _strides,
    "words": words,
    "zip": lambda *lists: list(zip(*lists, strict=True)),
}


class Sandbox(SandboxedEnvironment):
    """Also refuses powers and repeats so large that working them out would hang."""

    intercepted_binops = frozenset({"*", "**"})

    def __init__(self, **options: Any) -> None:
        super().__init__(undefined=StrictUndefined, **options)
        self.globals.update(FUNCTIONS)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Keys come first, or `shapes.update` would be the method of a dict."""
        if type(obj) is dict and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            if abs(right) > 64 or abs(left) > 2**64:
                raise SecurityError("the power is too large")
            return left**right
        if type(left) is not type(right) and any(
            isinstance(items, str | list | tuple) and len(items) * count > 4096
            for items, count in ((left, right), (right, left))
        ):
            raise SecurityError("the repeated sequence is too long")
        return left * right


_SANDBOX = Sandbox()


@lru_cache(maxsize=4096)
def names_in(source: str) -> frozenset[str]:
    """The variables that an expression reads. Raises ValueError on bad syntax."""
    try:
        tree = _SANDBOX.parse(f"{{{{ ({source}) }}}}")
    except (TemplateSyntaxError, RecursionError) as error:
        raise ValueError(f"bad expression {source!r}: {error}") from None
    return frozenset(name.name for name in tree.find_all(nodes.Name))


@lru_cache(maxsize=4096)
def _compile(source: str) -> Template:
    return _SANDBOX.from_string(f"{{% set {_result_name(source)} = ({source}) %}}")


def _result_name(source: str) -> str:
    """Unique to the expression, so that threads that share a scope cannot mix up results."""
    return f"_{hash(source) % 2**64}"


class Scope:
    """Evaluates expressions for one call. A derived name is worked out when first needed."""

    def __init__(self, facts: Mapping[str, Any], derive: Mapping[str, str], file: str) -> None:
        self._derive = derive
        self._file = file
        # Keyed by expression; a name is the expression that stands for itself.
        self._known: dict[str, Any] = {**FUNCTIONS, **facts}
        # One context for all: `Environment.compile_expression` builds one each time, at five
        # times the cost of a typical expression.
        self._context = _compile("0").new_context(self._known, shared=True)

    def __call__(self, source: str) -> Any:
        known = self._known
        if source not in known:
            known[source] = self._evaluate(self._derive.get(source, source))
        return known[source]

    def count(self, source: str) -> int:
        """Evaluate an expression that must give a whole number, zero or more."""
        value = self(source)
        if not isinstance(value, int) or value < 0:
            raise self.fault(source, f"gives {value!r}, not a count")
        return value

    def fault(self, source: str, cause: object) -> PackageError:
        return PackageError(f"{self._file}: in {source!r}: {cause}")

    def _evaluate(self, source: str) -> Any:
        for name in names_in(source):
            if name in self._derive:
                self(name)
        try:
            for _ in _compile(source).root_render_func(self._context):
                pass
            result = self._context.vars[_result_name(source)]
            if isinstance(result, Undefined):
                str(result)  # raises, naming what is undefined
        except Exception as error:  # the package's code can raise anything
            raise self.fault(source, error) from None
        return result
