"""Related cases in a row each get their own answer."""

import pytest

from opconform.conformance.generate.common import CLIFF, CONSTANTS, DTYPE, VALUES
from opconform.conformance.generate.plan import LAW, LAW_DTYPES, MEDIUM_CLIFFS, Job
from opconform.conformance.generate.shapes import TOTAL
from opconform.conformance.generate.twins import TWIN, twin, twin_edits
from opconform.conformance.run.trial import Trial
from opconform.reference.oracle import OracleError, expect


def cases_with_twins(plan):
    subject = plan.subject
    base = {**subject.permitted, **plan.with_every_input, VALUES: "counting"}

    def wants(choices):
        for turn in range(plan.effort.twins):
            pins = {**base, CONSTANTS: ("none", "indices", "none", "all")[turn % 4]}
            yield plan.commonplace(plan.with_any_dtype(pins, choices) if turn % 3 else pins, turn)
        if plan.effort.thorough:
            # A cache may serve one type or mode alone, and a pool of buffers large tensors alone.
            for cell in plan.tables[0].bins.values():
                yield plan.commonplace({**base, **cell, VALUES: "exact", TWIN: "indices bits"})
            large = {subject.size: TOTAL, CLIFF: MEDIUM_CLIFFS[-1], CONSTANTS: "none"}
            for turn in range(2):
                yield plan.commonplace({**base, **large, TWIN: "values indices"}, turn)

    yield Job(plan, "", wants)


@pytest.mark.draws("sequences", jobs=cases_with_twins, cost=40)
def test_tells_near_twins_apart(suite, job):
    """A case alternates with ones that differ in one respect, which a stale cache would confuse."""

    def trials():
        plan, subject = job.plan, job.plan.subject
        for case, pins in job.draw():
            respects = pins[TWIN].split() if TWIN in pins else TWIN.values
            yield Trial(case)
            for respect, edit in twin_edits(subject, case, plan.dtypes):
                if respect in respects and (other := twin(subject, edit, case, plan.max_opset)):
                    yield Trial(other, {TWIN: respect})
                    yield Trial(case)

    suite.check(suite.run(trials()))


def each_law(plan):
    for name, law in plan.subject.laws.items():
        pins = [{DTYPE: dtype, **law.given, LAW: name} for dtype in LAW_DTYPES]
        wants = [
            plan.commonplace(each, turn)
            for turn in range(1 + plan.effort.draws // 2)
            for each in filter(plan.fitting, pins)
        ]
        if wants:
            yield Job(plan, name, lambda _, wants=wants: wants)


@pytest.mark.draws("sequences", jobs=each_law, cost=2)
def test_obeys_law(suite, job):
    """The oracle's outputs obey a law, and the executor matches each, so it obeys the law too."""

    def trials():
        for case, pins in job.draw():
            related = []

            def compute(part, related=related):
                related.append(part)
                return expect(part).output

            if not job.plan.subject.laws[job.name].holds(case, compute):
                raise OracleError(f"the oracle breaks the law: {job.name}")
            yield from (Trial(part, {LAW: pins[LAW]}) for part in related)

    suite.check(suite.run(trials()))
