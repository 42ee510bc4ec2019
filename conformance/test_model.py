"""The executor is right on the indexing in the user's model. With a model, nothing else runs."""

import pytest


@pytest.mark.draws("small", of_model=True)
def test_each_node_matches_reference(suite, op, census):
    """Alone, on its real values; and on other values, sizes and spellings."""
    check(suite, census, census.selection.of_nodes(suite.plan))


@pytest.mark.draws("graphs", of_model=True, cost=20)
def test_each_piece_matches_reference(suite, op, census):
    """The connected nodes together, with the model's open dimensions; and their neighbours."""
    check(suite, census, census.selection.of_pieces(suite.plan.effort))


def check(suite, census, probes):
    __tracebackhide__ = True
    for answer in suite.run(census.trials(probes)):
        census.count(answer, suite.record(answer))
    suite.conclude()
