"""The executor stays right where fast paths begin, threads collide and counters wrap."""

import pytest

from opconform.conformance.generate.common import CLIFF, DTYPE
from opconform.conformance.generate.plan import Job, by_cell
from opconform.conformance.generate.shapes import HUGE
from opconform.conformance.run.trial import Trial


def fast_paths(plan):
    """Runtimes pick them by dtype, mode and size together, and by the pattern of the indices."""
    subject, size = plan.subject, plan.subject.size
    sizes = [name for name in size.values if plan.fitting({size: name})]
    *lower, highest = plan.effort.medium or [0]
    for name, cell, bins in by_cell(plan, "medium"):

        def wants(choices, cell=cell):
            # A case past the highest cliff is past the others too, so every size gets that one.
            for at, long in enumerate(choices.shuffled(sizes)):
                for cliff in (lower[at % len(lower)], lower[(at + 1) % len(lower)], highest):
                    if plan.fitting(pins := {**cell, size: long, CLIFF: cliff}):
                        yield pins

        if bins:
            yield Job(plan, name, wants)

    for table in plan.tables_of("medium"):

        def patterns(choices, table=table):
            for pins in table.bins.values():
                yield plan.commonplace({**pins, size: subject.apart[1].name})
                yield plan.with_any_dtype({**pins, size: choices.pick(sizes)}, choices)

        if DTYPE not in table.axes:
            yield Job(plan, f"{table.axes[0].name}s", patterns)


@pytest.mark.draws("medium", jobs=fast_paths, cost=5)
def test_matches_reference_on_fast_paths(suite, job):
    trials = (Trial(case, pins) for case, pins in job.draw())
    suite.check(suite.run(trials))


def hot_spots(plan):
    for name, _, bins in by_cell(plan, "contended"):
        if bins:
            yield Job(plan, name, lambda _, bins=bins: bins)


@pytest.mark.draws("medium", jobs=hot_spots, cost=6)
def test_loses_no_update(suite, job):
    """Many updates at one place, with exact sums. A rare race needs the plain types' many runs."""
    plan = job.plan
    trials = (
        Trial(case, pins, repeats=plan.effort.repeats if case.dtype in plan.dtypes[:2] else 1)
        for case, pins in job.draw()
    )
    suite.check(suite.run(trials))


def cliffs(plan):
    """Each size on its own. Plain writes and a sum take different paths in nearly every runtime."""
    mode = plan.subject.mode
    for table in plan.tables_of("large"):
        for name in dict.fromkeys(key[0] for key in table.bins):

            def wants(choices, name=name, table=table):
                for pins in (pins for key, pins in table.bins.items() if key[0] == name):
                    yield plan.commonplace(pins)
                    if mode and mode not in pins:
                        yield plan.commonplace(pins, turn=1)
                    if pins.get(CLIFF, HUGE) < HUGE:
                        yield from (plan.with_any_dtype(pins, choices) for _ in range(2))

            yield Job(plan, name, wants)
    for table in plan.tables_of("giant"):
        giants = list(map(plan.commonplace, table.bins.values()))
        yield Job(plan, "past 2^31", lambda _, giants=giants: giants, rounds=1)


@pytest.mark.draws("large", jobs=cliffs, cost=60)
def test_matches_reference_past_size_cliffs(suite, job):
    trials = (Trial(case, pins) for case, pins in job.draw())
    suite.check(suite.run(trials))
