"""A graph gives what its nodes give one by one, whatever is rewritten, left open or run again."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opconform.conformance.generate.common import DTYPE
from opconform.conformance.generate.plan import Job
from opconform.conformance.graphs.plan import (
    FREE,
    NODES,
    OPEN,
    OPERATOR,
    PATTERN,
    PRODUCER,
    RERUNS,
)
from opconform.conformance.operators.patterns import PATTERNS
from opconform.conformance.run.trial import Trial
from opconform.conformance.strategies import graphs_of


def each_pattern(plan):
    for name in plan.patterns:
        count = max(1, round(PATTERNS[name].weight * (3 * plan.effort.draws + 2)))
        yield Job(plan, name, lambda _, wants=[{PATTERN: name}] * count: wants)


@pytest.mark.draws("graphs", jobs=each_pattern, cost=4)
def test_matches_reference_on_a_pattern(suite, job):
    """What exporters write and optimisers look for, and their near misses."""
    suite.check(suite.run(Trial(case, pins) for case, pins in job.draw()))


def each_consumer(plan):
    for op in plan.scope.ops:

        def wants(choices, op=op):
            edges = list(plan.edges_into(op))
            if plan.effort.thorough:
                return edges
            return [pins for pins in edges if choices.one_in(3 if pins[PRODUCER] == op else 24)]

        if next(plan.edges_into(op), None):
            yield Job(plan, f"into {op}", wants)


@pytest.mark.draws("graphs", jobs=each_consumer, cost=15)
def test_matches_reference_on_each_edge(suite, job):
    """Each operator feeds each input of each other."""
    suite.check(suite.run(Trial(case, pins) for case, pins in job.draw()))


def each_length(plan):
    count = len(plan.operators) * (plan.effort.draws + 2) // 8 + 1
    for nodes in NODES.values[1:] if plan.operators else ():
        wants = [{PATTERN: FREE, NODES: nodes}] * count
        yield Job(plan, f"{nodes} nodes", lambda _, wants=wants: wants)
    every = [{PATTERN: FREE, NODES: 3, DTYPE: dtype} for dtype in plan.dtypes]
    yield Job(plan, "each dtype", lambda _: every * (1 + plan.effort.draws // 4))


@pytest.mark.draws("graphs", jobs=each_length, cost=20)
def test_matches_reference_on_free_compositions(suite, job):
    suite.check(suite.run(Trial(case, pins) for case, pins in job.draw()))


def each_operator(plan):
    for op in plan.operators:
        once = [{OPERATOR: op, OPEN: each, RERUNS: False} for each in OPEN.values[1:]]
        again = [{OPERATOR: op, OPEN: each, RERUNS: True} for each in OPEN.values]
        wants = (once + again * 2 + again[2:] * 2) * (plan.effort.draws // 4) or again
        yield Job(plan, op, lambda _, wants=wants: wants)


@pytest.mark.draws("graphs", jobs=each_operator, cost=10)
def test_keeps_sessions_apart(suite, job):
    """One node with open dimensions, on feeds that grow, shrink, go empty and return."""
    suite.check(suite.run(Trial(case, pins) for case, pins in job.draw()))


@pytest.mark.draws("graphs", share=1)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_search_matches_reference_on_graphs(search, op, data):
    search.check(Trial(*data.draw(graphs_of(search.plan))))
