"""With `--known`: known faults are checked on their witnesses, and what worked still does."""

import pytest

from opconform.conformance.generate.choices import Seeded
from opconform.conformance.generate.common import CONSTANTS, DTYPE, FORM, RANK
from opconform.conformance.plugin.messages import Fixed
from opconform.conformance.run.trial import Trial

TRIES = 8


def has_witnesses(inherited, op):
    return any(rule.needs_witness and rule.witness[-1].op == op for rule in inherited.known.rules)


@pytest.mark.draws("earlier", only_if=has_witnesses)
def test_known_faults_are_there_or_fixed(suite, op):
    for each in suite.shared.findings.witnessed(op):
        if each.is_fixed:
            suite.shared.tell(Fixed(each.rule.number, each.rule.id))
        # It ran before, and to decline it now hides the fault without mending it.
        was_computed = each.rule.causes[0].get("kind", [""])[0].startswith("wrong")
        if was_computed and is_declined(each.answer):
            suite.record_regression(each.answer)
        else:
            suite.record(each.answer, each.finding)
    suite.conclude()


@pytest.mark.draws("earlier", only_if=lambda inherited, op: op in inherited.known.worked)
def test_what_was_computed_still_is(suite, op):
    """Each dtype under each mode, on plain cases. This holds whatever the plan draws."""
    plan, choices = suite.plan, Seeded("computed")
    computed = suite.shared.known.worked[op].computed
    for key, cell in plan.tables[0].bins.items():
        if cell[DTYPE] in computed.get(plan.tables[0].bin_name(key).partition("|")[2], ()):
            pins = {**plan.subject.permitted, **cell, RANK: 2, FORM: "small", CONSTANTS: "none"}
            for _ in range(TRIES):
                trial = suite.admitted(Trial(plan.draw(choices, plan.commonplace(pins))))
                answer = trial and suite.shared.link.ask(trial)
                if not answer or not is_declined(answer):
                    break
            if answer and is_declined(answer):
                suite.record_regression(answer)
            elif answer:
                suite.record(answer)
    suite.conclude()


def is_declined(answer):
    return bool(answer.outcomes) and answer.worst.verdict.outcome == "unsupported"
