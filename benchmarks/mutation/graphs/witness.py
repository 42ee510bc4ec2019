"""A short way to write a graph that shows a fault."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from onnx import parser

from opconform.reference.case import Case
from opconform.reference.graphs import checked
from opconform.reference.protos import Declared, declarations, read_model

Run = Mapping[str, Any]  # its feeds


class Witness:
    """A graph in ONNX's text, with a set of feeds for each run and its constants by name.

    A feed is a list of values, or else a shape in which the values count up. One of fixed shape
    may be left out.
    """

    def __init__(self, graph: str, *runs: Run, opset: int = 21, **constants: Any) -> None:
        self._text = f'<ir_version: 10, opset_import: ["" : {opset}]> witness {graph}'
        self._runs, self._constants = runs or [{}], constants

    def case(self) -> Case:
        model = parser.parse_model(self._text)
        declared = declarations(model)
        feed_sets = [
            {
                name: _feed(each, run.get(name), at)
                for at, (name, each) in enumerate(declared.items())
            }
            for run in self._runs
        ]
        constants = {name: np.array(value) for name, value in self._constants.items()}
        nodes, opset, outputs, _ = read_model(model, [feed_sets[0] | constants])
        dims = {name: each.dims for name, each in declared.items()}
        return checked(nodes, opset, outputs, feed_sets, constants, dims)


def _feed(declared: Declared, given: Any, position: int) -> np.ndarray:
    given = declared.dims if given is None else given
    if isinstance(given, tuple):
        given = np.arange(1, prod(given) + 1).reshape(given) + 100 * position
    return np.array(given, declared.dtype)


def inner(inputs: str, node: str, *runs: Run, **constants: Any) -> Witness:
    """A node that must have a reader, or a pass would spare it."""
    return Witness(f"({inputs}) => (y) {{a = {node} y = Identity(a)}}", *runs, **constants)


def one(inputs: str, node: str, *runs: Run, **constants: Any) -> Witness:
    return Witness(f"({inputs}) => (y) {{y = {node}}}", *runs, **constants)


def two(inputs: str, first: str, second: str, *runs: Run, **constants: Any) -> Witness:
    """The first node makes `a`."""
    return Witness(f"({inputs}) => (y) {{a = {first} y = {second}}}", *runs, **constants)


def both(inputs: str, first: str, second: str, *runs: Run, **constants: Any) -> Witness:
    """Like `two`, with `a` an output too."""
    return Witness(f"({inputs}) => (a, y) {{a = {first} y = {second}}}", *runs, **constants)


def resized(*shapes: tuple[int, ...]) -> list[Run]:
    return [{"x": shape} for shape in shapes]
