"""The plan for graphs: what is drawn, and the bins in which a graph counts."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np
from onnx import defs

from ...reference import graphs
from ...reference.case import Case
from ...reference.definition import require
from ...reference.dtypes import DTYPES, dtype_name
from ...reference.glue import GLUE
from ...reference.schema import NEWEST_OPSET
from ...reports.model import GRAPHS
from ..generate import fitting
from ..generate.builder import UNFIT, Builder, Scope
from ..generate.choices import Choices, Seeded, weights
from ..generate.common import DTYPE, MAX_OPSET, OPSET
from ..generate.features import BOTH, Count, Feature, Pins, Value, pinned
from ..generate.plan import Effort, Plan, Table
from ..operators import SUBJECTS
from ..operators.patterns import PATTERNS
from .compose import Edge, compose, draws_for, edges_into, extend, join
from .misses import near_miss
from .sessions import CHANGES, DIMENSIONS, changes_of, dimensions_of, with_session

FREE = "free"
MOST_NODES = 10
PATTERN = Feature[str]("pattern", (FREE, *PATTERNS))
NODES = Count("nodes", range(2, MOST_NODES + 1))  # at least so many, in a free composition
PRODUCER, CONSUMER, INPUT = (Feature[str](name, ()) for name in Edge._fields)
# The operator of a graph of one node.
OPERATOR = Feature[str]("operator", tuple(SUBJECTS))
OPEN = Feature[str]("dimensions", DIMENSIONS)
RERUNS = Feature("reruns", BOTH)
CHANGE = Feature[str]("feeds", CHANGES)
_PLAIN: Pins = {OPEN: DIMENSIONS[0], RERUNS: False}
# Rewrites seldom depend on the type, and every runtime has the first few.
_DTYPE_WEIGHTS = {"float32": 40, "int64": 8, "int32": 8, "float16": 3}
# The opsets that changed several operators, and those that exporters ask for.
_OPSETS = weights(
    {18: 8, 17: 3, 13: 3, 11: 2, 12: 1, 14: 1, 15: 1, 16: 1, 19: 2, 21: 2, 23: 1, 24: 1}
)
_TRIES, _TRIES_FOR_AN_EDGE = 40, 8


@dataclass(frozen=True)
class GraphPlan:
    effort: Effort
    ops: tuple[str, ...] = (*SUBJECTS, *GLUE)
    selected: tuple[str, ...] = tuple(DTYPES)  # for the data
    max_opset: int = NEWEST_OPSET
    held: tuple[str, ...] = tuple(DTYPES)  # those that the executor has, for indices too

    name = GRAPHS

    @cached_property
    def scope(self) -> Scope:
        glue = [op for op in self.ops if op in GLUE and _since(op) <= self.max_opset]
        return Scope([*self.operators, *glue], self.held)

    @cached_property
    def operators(self) -> list[str]:
        """Those that are no glue, and have cases."""
        return [op for op in self.ops if op in SUBJECTS and self._dtypes_of(op)]

    @cached_property
    def dtypes(self) -> tuple[str, ...]:
        used = {dtype for op in self.operators for dtype in self._dtypes_of(op)}
        return tuple(name for name in self.selected if name in used)

    @cached_property
    def patterns(self) -> list[str]:
        """Only drawing one tells whether the dtypes and opsets have room for it."""
        names = (name for name, each in PATTERNS.items() if each.ops.issubset(self.scope.ops))
        return [name for name in names if self.draw(Seeded(name), {PATTERN: name, **_PLAIN})]

    @property
    def searched(self) -> int:
        return round(len(self.operators) * (1 + self.effort.draws) * self.effort.rounds * 1.5)

    @cached_property
    def tables(self) -> list[Table]:
        """Shapes rule out some edges and changes, so their tables have only the bins met."""
        sessions = product(
            [op for op in self.operators if any(SUBJECTS[op].ranks)], DIMENSIONS[::2]
        )
        planned = {
            (DTYPE,): product(self.dtypes),
            (PATTERN,): product([FREE, *self.patterns]),
            (OPERATOR, OPEN): sessions if self.effort.thorough else (),
            (OPERATOR, CHANGE): (),
            (PRODUCER, CONSUMER, INPUT): (),
        }
        return [
            Table(GRAPHS, axes, {key: dict(zip(axes, key, strict=True)) for key in keys})
            for axes, keys in planned.items()
        ]

    def edges_into(self, consumer: str) -> Iterator[Pins]:
        """The pins of each graph that is drawn for them."""
        for edge in edges_into(consumer, self.scope, self.max_opset):
            for _ in range(draws_for(edge)):
                yield dict(zip((PRODUCER, CONSUMER, INPUT), edge, strict=True))

    def draw(self, choices: Choices, pins: Pins) -> Case | None:
        """None if no graph with these pins was found."""
        for _ in range(_TRIES_FOR_AN_EDGE if PRODUCER in pins else _TRIES):
            with suppress(*UNFIT), np.errstate(all="ignore"):
                return self._build(choices, pins)
        return None

    def _build(self, choices: Choices, pins: Pins) -> Case:
        pattern = PATTERNS.get(pinned(pins, PATTERN, FREE))
        named = [str(pins[each]) for each in (PRODUCER, CONSUMER, OPERATOR) if each in pins]
        ops = [*named, *(pattern.ops if pattern else ())]
        graph = Builder(
            choices, self.scope, self._opset(choices, pins, ops), self._dtype(choices, pins)
        )
        if OPERATOR in pins:
            graph.include(fitting.drawn(graph, SUBJECTS[named[0]]), {})
        elif PRODUCER in pins:
            join(graph, Edge(named[0], named[1], str(pins[INPUT])))
        elif pattern:
            pattern.build(graph)
        else:
            compose(graph, pinned(pins, NODES, 0) or choices.pick(NODES.values))
        if OPERATOR not in pins and NODES not in pins and choices.one_in(3):
            extend(graph)
        case = graph.finish()
        if pattern and choices.one_in(3):
            case = near_miss(choices, case)
        require(OPERATOR in pins or len(case.nodes) > 1, "a graph has several nodes")
        is_dynamic = pattern is not None and pattern.is_dynamic
        usual = DIMENSIONS + (
            (*DIMENSIONS[1:], DIMENSIONS[1], DIMENSIONS[1]) if is_dynamic else DIMENSIONS[:1] * 4
        )
        dimensions = pinned(pins, OPEN, "") or choices.pick(usual)
        reruns = pinned(pins, RERUNS, choices.one_in(8 if dimensions == "fixed" else 2))
        if dimensions != "fixed" or reruns:
            case = with_session(choices, case, dimensions, reruns=reruns)
        require(
            pinned(pins, OPEN, dimensions_of(case)) == dimensions_of(case), "no such dimensions"
        )
        return case

    def _opset(self, choices: Choices, pins: Pins, ops: list[str]) -> int:
        lowest = max(map(_since, ops), default=0)
        options = [each for each in (*_OPSETS, self.max_opset) if lowest <= each <= self.max_opset]
        return pinned(pins, OPSET, 0) or choices.pick(options)

    def _dtype(self, choices: Choices, pins: Pins) -> str:
        options = weights({name: _DTYPE_WEIGHTS.get(name, 1) for name in self.dtypes})
        return pinned(pins, DTYPE, "") or choices.pick(options)

    def _dtypes_of(self, op: str) -> set[str]:
        return SUBJECTS[op].cells({MAX_OPSET: self.max_opset}).keys() & set(self.selected)


def graph_bins(case: Case, pins: Pins) -> Iterator[tuple[int, tuple[Value, ...]]]:
    """Each bin of a graph, after the place of its table."""
    yield 0, (pinned(pins, DTYPE, "") or dtype_of(case),)
    if PATTERN in pins:
        yield 1, (pins[PATTERN],)
    if len(case.nodes) == 1 and case.op in SUBJECTS:
        yield 2, (case.op, dimensions_of(case))
        yield from ((3, (case.op, change)) for change in sorted(changes_of(case)))
    yield from ((4, edge) for edge in dict.fromkeys(graphs.links(case)))


def dtype_of(case: Case) -> str:
    """That of its first tensor of data."""
    tensors, data = case.tensors, graphs.data_names(case)
    ordered = sorted(tensors, key=lambda name: name not in data)
    return dtype_name(tensors[ordered[0]].dtype) if ordered else "int64"


AnyPlan = Plan | GraphPlan


@cache
def _since(op: str) -> int:
    if op in SUBJECTS:
        return SUBJECTS[op].operator.versions[0]
    return next(opset for opset in range(11, NEWEST_OPSET + 1) if defs.has(op, opset))
