"""An optimising runtime that is correct, but for the one fault that it is asked to have.

Each place where `slips` is called is a fault, and `witnesses` has a graph that shows it.
"""

from collections.abc import Sequence

import numpy as np
from onnx import ModelProto

from opconform.executors.optimisers import Optimiser
from opconform.executors.protocol import Description, Executor, Feeds, Session

from .graph import Graph, Slips
from .optimise import REWRITES, optimise
from .session import SAVINGS, PlannedSession

PASSES = (*REWRITES, *SAVINGS)


class Runtime(Executor):
    def __init__(self, fault: str = "") -> None:
        self.slips = Slips(fault)

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        return self.prepare(model).run(feeds)

    def prepare(self, model: ModelProto) -> Session:
        return self.prepare_without(model, ())

    def prepare_without(self, model: ModelProto, passes: Sequence[str]) -> Session:
        graph = Graph(model, self.slips)
        optimise(graph, passes)
        return PlannedSession(graph, passes)

    def describe(self) -> Description:
        return Description("optimising NumPy", graphs=True, passes=PASSES)


def rewritten(model: ModelProto, without: Sequence[str] = (), fault: str = "") -> ModelProto:
    graph = Graph(model, Slips(fault))
    optimise(graph, without)
    return graph.model(model)


OPTIMISER = Optimiser(rewritten, tuple(REWRITES))
