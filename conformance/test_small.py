"""On small cases, the executor's answer is one that ONNX allows. These fill the plan's bins."""

import pytest

from opconform.conformance.generate.common import DEFAULTS, DTYPE
from opconform.conformance.generate.plan import Job, by_cell
from opconform.conformance.run.trial import Trial


def each_dtype_and_mode(plan):
    """A case for each bin that names the dtype, and some with everything else left to chance."""
    for name, cell, bins in by_cell(plan, "small"):
        wants = [{**plan.subject.usual, **pins} for pins in bins] + [cell] * plan.effort.draws
        yield Job(plan, name, lambda _, wants=wants: wants)


@pytest.mark.draws("small", jobs=each_dtype_and_mode, cost=2)
def test_matches_reference(suite, job):
    trials = (Trial(case, pins) for case, pins in job.draw())
    suite.check(suite.run(trials))


def each_table(plan):
    """For each other bin, a case that any runtime can take, and one of any dtype."""
    for table in plan.tables_of("small"):

        def wants(choices, table=table):
            for pins in choices.shuffled(list(table.bins.values())):
                yield plan.commonplace({DEFAULTS: "omitted", **pins}, choices.below(60))
                if plan.effort.thorough:
                    yield plan.with_any_dtype({DEFAULTS: "given", **pins}, choices)

        if DTYPE not in table.axes:
            yield Job(plan, "-".join(axis.name for axis in table.axes), wants)


@pytest.mark.draws("small", jobs=each_table, cost=4)
def test_matches_reference_in_every_bin(suite, job):
    """Shapes, index patterns, the smallest sizes and the ways to write a node down."""
    trials = (Trial(case, pins) for case, pins in job.draw())
    suite.check(suite.run(trials))
