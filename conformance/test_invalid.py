"""An invalid case is refused with an error. Accepting it is an advisory, and a crash a failure."""

import pytest

from opconform.conformance.generate.common import CONSTANTS, FORM, VALUES
from opconform.conformance.generate.plan import Job
from opconform.conformance.run.trial import Trial


def each_corruption(plan):
    """On the smallest shapes too, where a size that is wrong soon divides by zero."""
    turns = [{FORM: "ones", CONSTANTS: "none"}, {FORM: "small", CONSTANTS: "none"}]
    if plan.effort.thorough:
        turns.append({FORM: "small", CONSTANTS: "indices"})
    wants = [
        plan.commonplace({**spelling, **pins, VALUES: "counting"}, turn)
        for turn, spelling in enumerate(turns)
        for table in plan.tables_of("invalid")
        for pins in table.bins.values()
    ]
    yield Job(plan, "", lambda _: wants)


@pytest.mark.draws("invalid", jobs=each_corruption, cost=5)
def test_refuses_invalid_cases(suite, job):
    trials = (Trial(case, pins) for case, pins in job.draw())  # the pins name the corruption
    suite.check(suite.run(trials))
