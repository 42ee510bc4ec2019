"""Hypothesis finds no case, among the public strategies', that the executor gets wrong.

`share` is each test's part of the examples that the effort gives an operator.
"""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opconform.conformance.generate.plan import INVALID
from opconform.conformance.run.trial import Trial
from opconform.conformance.strategies import cases, spoilt_cases, twin_cases

# `search` is meant to last through all the examples of a test.
across_examples = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.draws("search", share=0.7)
@across_examples
@given(data=st.data())
def test_search_matches_reference(search, op, data):
    case = data.draw(search.strategy(cases))
    search.check(Trial(case))


@pytest.mark.draws("search", share=0.15)
@across_examples
@given(data=st.data())
def test_search_tells_near_twins_apart(search, op, data):
    case, twin = data.draw(search.strategy(twin_cases))
    search.check(Trial(case), Trial(twin))


@pytest.mark.draws("search", share=0.05)
@across_examples
@given(data=st.data())
def test_search_refuses_invalid_cases(search, op, data):
    case, corruption = data.draw(search.strategy(spoilt_cases))
    search.check(Trial(case, {INVALID: corruption}))
