"""Which cases a run makes of a model, and which of its nodes each stands for."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...executors.protocol import Description
from ...reference import graphs
from ...reference.case import Case
from ...reference.operators import OPERATORS
from ...reference.protos import Node, Tensors
from ...reports.model import Fate
from ..generate.plan import Effort, Plan
from ..run.limits import outside_limits
from ..run.record import digest
from . import neighbours
from .cutting import Piece, pieces
from .loading import label
from .survey import Survey
from .tracing import Trace, tensors_of


@dataclass(frozen=True, eq=False)
class Probe:
    case: Case
    # The nodes that an answer to it speaks for: none, if it is only near to what the model does.
    places: Sequence[int]
    origin: str  # where in the model it is from, in words


class Selection:
    """`ops`, `dtypes` and `max_opset` are the user's filters."""

    def __init__(
        self,
        survey: Survey,
        executor: Description,
        ops: Collection[str],
        dtypes: Collection[str],
        max_opset: int,
    ) -> None:
        self.survey, self._model, self._executor = survey, survey.model, executor
        self._ops, self._dtypes, self._max_opset = ops, dtypes, max_opset

    def of_nodes(self, plan: Plan) -> Iterator[Probe]:
        """Each node of an operator alone. Nodes that are equal to the bit run once for all."""
        survey, seen = self.survey, set()
        rng = np.random.default_rng([survey.seed, *plan.subject.name.encode()])
        for case, places in self._distinct_nodes(plan.subject.name, survey.own):
            origin = label(self._model.nodes[places[0]])
            if len(places) > 1:
                origin += f" and {len(places) - 1:,} equal to it"
            widely = _goes_widely(plan.effort, _form(case.nodes, case.tensors), seen)
            for near in neighbours.of_node(case, plan, rng, widely=widely):
                yield _probe(near, places, origin)
            for trace in survey.near if widely else ():
                if places[0] in trace.judged and case.size < neighbours.HEAVY:
                    yield _probe((self._alone(places[0], trace), False), places, origin)

    def of_pieces(self, effort: Effort) -> Iterator[Probe]:
        """The smallest first: what they show is quick to shrink, and explains the larger."""
        seen, rng = set(), np.random.default_rng(self.survey.seed)
        for piece in sorted(self._pieces, key=lambda piece: len(piece.nodes)):
            last = label(self._model.nodes[piece.places[-1]])
            origin = f"the piece of {len(piece.nodes):,} that ends with {last}"
            tensors = {**piece.feed_sets[0], **piece.constants}
            widely = _goes_widely(effort, _form(piece.nodes, tensors), seen)
            for near in neighbours.of_piece(piece, self._model.opset, rng, widely=widely):
                if not near.case.is_single:  # or it has run among its operator's nodes
                    yield _probe(near, piece.places, origin)

    @cached_property
    def fates(self) -> Sequence[Fate]:
        """For each node, what is known before any case has run."""
        in_pieces = {at for piece in self._pieces for at in piece.places}
        return [self._fate(at, at in in_pieces) for at in range(len(self._model.nodes))]

    def _fate(self, at: int, is_in_a_piece: bool) -> Fate:
        own, op = self.survey.own, self._model.nodes[at].op_type
        if is_in_a_piece and op not in OPERATORS:
            return "not run" if self._executor.graphs else "declined"
        if op not in OPERATORS:
            return "out of scope"
        if at in self._bars:
            return self._bars[at] or "not run"
        if at in own[0].starved and not self._model.nodes[at].domain:
            return "without inputs"
        return "invalid" if at in own[0].invalid else "out of scope"

    @cached_property
    def _bars(self) -> dict[int, Fate | None]:
        """For each node that the oracle computed, what keeps it from the executor, if anything."""
        traces = {at: trace for trace in self.survey.own for at in trace.judged}
        return {at: self._bar(self._alone(at, trace)) for at, trace in traces.items()}

    def _bar(self, case: Case) -> Fate | None:
        is_wanted = case.op not in OPERATORS or (
            case.op in self._ops and case.dtype in self._dtypes
        )
        if not is_wanted or case.opset > self._max_opset:
            return "filtered out"
        return "declined" if outside_limits(self._executor, case) else None

    def limits_met(self) -> list[str]:
        """The executor's declarations that keep nodes from it."""
        own = self.survey.own[0]
        declined = (at for at in own.judged if self._bars[at] == "declined")
        reasons = (outside_limits(self._executor, self._alone(at, own)) for at in declined)
        return list(dict.fromkeys(filter(None, reasons)))

    @cached_property
    def _pieces(self) -> Sequence[Piece]:
        own = self.survey.own
        places = [at for at in own[0].exact if not self._bars[at]]
        near = self.survey.near if self._executor.graphs else ()
        return list(pieces(self._model, [*own, *near], places))

    def _distinct_nodes(self, op: str, traces: Sequence[Trace]) -> list[tuple[Case, list[int]]]:
        cases: dict[str, Case] = {}
        places: defaultdict[str, dict[int, None]] = defaultdict(dict)
        for trace in traces:
            for at, node in trace.judged.items():
                if node.op == op and not self._bars[at]:
                    case = self._alone(at, trace)
                    cases.setdefault(name := digest([case]), case)
                    places[name][at] = None
        return [(case, list(places[name])) for name, case in cases.items()]

    def _alone(self, at: int, trace: Trace) -> Case:
        model = self._model
        return graphs.alone(trace.judged[at], model.opset, tensors_of(trace, model), model.weights)


def _probe(near: tuple[Case, bool], places: Sequence[int], origin: str) -> Probe:
    case, is_real = near
    return Probe(case, places, origin) if is_real else Probe(case, (), f"a neighbour of {origin}")


def _form(nodes: Sequence[Node], tensors: Tensors) -> str:
    """What the same part of a model's every layer has in common."""
    kinds = [(tensor.dtype.name, tensor.ndim) for tensor in tensors.values()]
    return repr(([(node.op, node.attributes) for node in nodes], kinds))


def _goes_widely(effort: Effort, form: str, seen: set[str]) -> bool:
    """All its neighbours go to no part at quick effort, to each at deep, and else to one a form."""
    is_new = form not in seen
    seen.add(form)
    return effort.thorough and (is_new or effort.rounds > 1)
