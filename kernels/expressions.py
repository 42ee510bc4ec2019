"""A manifest's expressions: Jinja, in its sandbox, over the facts of one call."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, nodes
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

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            if abs(right) > 64 or abs(left) > 2**64:
                raise SecurityError("the power is too large")
            return left**right
        for items, count in ((left, right), (right, left)):
            if isinstance(items, str | list | tuple) and len(items) * count > 4096:
                raise SecurityError("the repeated sequence is too long")
        return left * right


class Named(dict[str, Any]):
    """Values by name. Keys come first, or `shapes.update` would be the method of a dict."""

    def __getattribute__(self, name: str) -> Any:
        return self[name] if name in self else super().__getattribute__(name)


_SANDBOX = Sandbox()
_SANDBOX.globals.clear()  # Jinja would copy them for each evaluation


@lru_cache(maxsize=4096)
def names_in(source: str) -> frozenset[str]:
    """The variables that an expression reads. Raises ValueError on bad syntax."""
    try:
        tree = _SANDBOX.parse(f"{{{{ ({source}) }}}}")
    except (TemplateSyntaxError, RecursionError) as error:
        raise ValueError(f"bad expression {source!r}: {error}") from None
    return frozenset(name.name for name in tree.find_all(nodes.Name))


@lru_cache(maxsize=4096)
def _compile(source: str) -> Callable[[dict[str, Any]], Any]:
    return _SANDBOX.compile_expression(f"({source})", undefined_to_none=False)


class Scope:
    """Evaluates expressions for one call. A derived name is worked out when first needed."""

    def __init__(self, facts: Mapping[str, Any], derive: Mapping[str, str], file: str) -> None:
        self._derive = derive
        self._file = file
        # Keyed by expression; a name is the expression that stands for itself.
        self._known: dict[str, Any] = {**FUNCTIONS, **facts}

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
        names = {name: self(name) for name in names_in(source)}
        try:
            result = _compile(source)(names)
            if isinstance(result, Undefined):
                str(result)  # raises, naming what is undefined
        except Exception as error:  # the package's code can raise anything
            raise self.fault(source, error) from None
        return result
