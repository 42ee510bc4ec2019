"""One module for each operator. Each defines `OPERATOR`, and is found by being here."""

from importlib import import_module
from pkgutil import iter_modules

from ..definition import Operator

_FOUND: list[Operator] = [
    import_module(f"{__name__}.{module.name}").OPERATOR for module in iter_modules(__path__)
]
OPERATORS = {operator.name: operator for operator in _FOUND}
