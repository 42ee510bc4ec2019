"""A manifest's expressions: Jinja, in its sandbox, over the facts of one call."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from .errors import PackageError
from .functions import FUNCTIONS

MAX_EXPRESSION_LENGTH = 2000
_OF_TENSORS = ("shapes", "ranks", "dtypes", "values", "present")
_FIRST_FACTS = (*_OF_TENSORS, "attrs", "tunables", "device", "inPlace")
FACTS = {1: _FIRST_FACTS, 2: (*_FIRST_FACTS, "node")}  # by format version
PART = "part"  # in a pass that runs for each part of a variadic tensor, the part's number

# Jinja has none of its own, so a whole expression of this form is run as a Jinja loop.
COMPREHENSION = re.compile(r"\[(?P<item>.+?) (?P<loop>for \w+(?:, \w+)* in .+)\]")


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


class _ExpressionSandbox(Sandbox):
    """Spares our own facts and functions the sandbox's checks, which cost more than the rest."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is Named and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        if id(function) in _OWN_FUNCTIONS and not kwargs:
            return function(*args)
        return super().call(context, function, *args, **kwargs)


_OWN_FUNCTIONS = {id(function) for named in FUNCTIONS.values() for function in named.values()}
_SANDBOX = _ExpressionSandbox(extensions=["jinja2.ext.do"])
_SANDBOX.globals.clear()  # Jinja would copy them for each context
_BLANK = _SANDBOX.from_string("")


def _as_template(source: str) -> str:
    """A template that leaves the expression's value in `_value`."""
    if found := COMPREHENSION.fullmatch(source):
        loop = f"{{% {found['loop']} %}}{{% do _value.append(({found['item']})) %}}{{% endfor %}}"
        return "{% set _value = [] %}" + loop
    return f"{{% set _value = ({source}) %}}"


@lru_cache(maxsize=4096)
def names_in(source: str) -> frozenset[str]:
    """The variables that an expression reads. Raises ValueError on bad syntax."""
    try:
        names = list(_SANDBOX.parse(_as_template(source)).find_all(nodes.Name))
    except (TemplateSyntaxError, RecursionError) as error:
        raise ValueError(f"bad expression {source!r}: {error}") from None
    own = {name.name for name in names if name.ctx == "store"}
    return frozenset(name.name for name in names) - own


@lru_cache(maxsize=4096)
def _compile(source: str) -> Callable[[Context], Any]:
    render = _SANDBOX.from_string(_as_template(source)).root_render_func

    def evaluate(context: Context) -> Any:
        for _ in render(context):
            pass
        return context.vars.pop("_value")

    return evaluate


class Scope:
    """Evaluates expressions for one call. A derived name is worked out when first needed."""

    def __init__(self, given: Mapping[str, Any], derive: Mapping[str, str], file: str) -> None:
        self._derive = derive
        self._file = file
        # Keyed by expression; a name is the expression that stands for itself.
        self._known: dict[str, Any] = dict(given)
        self._context = _BLANK.new_context(self._known, shared=True)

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
            if name not in self._known:
                self._known[name] = self(name)
        try:
            result = _compile(source)(self._context)
            if isinstance(result, Undefined):
                str(result)  # raises, naming what is undefined
        except Exception as error:  # the package's code can raise anything
            raise self.fault(source, error) from None
        return result


class PartScope(Scope):
    """Adds `part` to a call's scope, which still works out all that does not depend on it."""

    def __init__(self, whole: Scope, part: int) -> None:
        super().__init__({PART: part}, {}, whole._file)
        self._whole = whole

    def __call__(self, source: str) -> Any:
        return super().__call__(source) if PART in names_in(source) else self._whole(source)
