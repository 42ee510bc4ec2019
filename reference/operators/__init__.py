"""One module for each operator. Each defines `OPERATOR`, and is found by being here."""

from importlib import import_module
from math import prod
from pkgutil import iter_modules

from ..case import Case
from ..definition import Operator
from ..glue import GLUE
from ..schema import InvalidCase
from ..spelling import unknown

_FOUND: list[Operator] = [
    import_module(f"{__name__}.{module.name}").OPERATOR for module in iter_modules(__path__)
]
OPERATORS = {operator.name: operator for operator in _FOUND}


def operator_of(case: Case) -> Operator:
    if operator := OPERATORS.get(case.op) or GLUE.get(case.op):
        return operator
    raise InvalidCase(unknown("operator", case.op, OPERATORS))


def bulk(case: Case) -> int:
    """The elements in the inputs of a valid node, or in its output if that has more."""
    shape = operator_of(case).output_shape(case)
    return case.size if shape is None else max(case.size, prod(shape))
