"""With `--known`: known faults are checked on their witnesses, and what worked still does."""

import pytest

from opconform.conformance.generate.choices import Seeded
from opconform.conformance.generate.common import CONSTANTS, DTYPE, FORM, RANK
from opconform.conformance.plugin.messages import Lapsed
from opconform.conformance.run.trial import Trial
from opconform.reports.model import GRAPHS

TRIES = 8


def has_witnesses(inherited, op):
    return any(rule.witnessed_op == op for rule in inherited.known.rules)


@pytest.mark.draws("earlier", only_if=has_witnesses)
def test_known_faults_are_there_or_fixed(suite, op):
    for each in suite.shared.findings.known.witnessed(op):
        if each.answer.outcomes and not each.finding:
            suite.shared.tell(Lapsed(each.rule.number, each.rule.id, each.is_fixed))
        if each.is_hidden:
            suite.record_regression(each.answer)
        else:
            suite.record(each.answer, each.finding)
    suite.conclude()


def has_cells(inherited, op):
    return op in inherited.known.worked and op != GRAPHS


@pytest.mark.draws("earlier", only_if=has_cells)
def test_what_was_computed_still_is(suite, op):
    """Each dtype under each mode, on plain cases. This holds whatever the plan draws."""
    plan, worked = suite.plan, suite.shared.known.worked[op]
    if plan.max_opset < worked.newest:
        pytest.skip("it may have been computed only at a newer opset")
    for cell in plan.tables[0].bins.values():
        mode = plan.subject.mode
        if cell[DTYPE] in worked.computed.get(mode.word(cell[mode]) if mode else "", ()):
            answers = plain_answers(suite, cell)
            if answers and answers[-1].is_declined:
                suite.record_regression(answers[-1])
            elif answers:
                suite.record(answers[-1])
    suite.conclude()


def plain_answers(suite, cell):
    """The answers to plain cases that have data, up to the first that is not declined."""
    plan, choices, answers = suite.plan, Seeded("computed"), []
    plain = {RANK: 2, FORM: "small", CONSTANTS: "none"}
    pins = plan.commonplace({**plan.subject.permitted, **cell, **plain})
    for _ in range(TRIES):
        if trial := suite.admitted(Trial(plan.draw(choices, pins))):
            answers.append(suite.shared.link.ask(trial))
            if not answers[-1].is_declined:
                break
    return answers
