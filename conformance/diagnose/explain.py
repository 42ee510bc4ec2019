"""Causes for the failures that cannot be varied: races, sequences, invalid cases and known ones."""

from ...reports.known import Rule
from ..generate.features import LENGTHS
from ..run.outcome import Outcome
from .findings import Explanation
from .reproduce import Reproduction


def as_it_stands(found: Reproduction) -> Explanation:
    """What survived shrinking. A fresh case that passes would prove nothing here."""
    facts = found.outcome.facts
    result = Explanation({n: [facts[n]] for n in ("op", "kind", "invalid") if n in facts})
    if found.repeatable == "after other cases":
        count = len(found.predecessors)
        cases = "case" if count == 1 else "cases"
        result.notes.append(f"passes alone; needs the {count} {cases} before it")
    elif found.repeatable == "sometimes":
        if found.wrong_runs:
            result.notes.append(f"wrong in {found.wrong_runs} of {found.runs} runs")
        else:
            result.notes.append(f"seen once, and not in {found.runs} more runs")
        if (size := LENGTHS.index(facts.get("elements", "0"))) > 3:
            result.cause["elements"] = list(LENGTHS[size - 1 :])
    if found.repeatable != "yes":
        result.cause["repeatable"] = [found.repeatable]
    return result


def unexplained(found: Reproduction, reason: str) -> Explanation:
    facts = found.outcome.facts
    names = ("op", "kind", "invalid" if "invalid" in facts else "dtype", "message")
    cause = {name: [facts[name]] for name in names if name in facts}
    return Explanation(cause, notes=[f"not fully shrunk: {reason}"])


def as_the_rule_says(rule: Rule, outcome: Outcome) -> Explanation:
    own = {name: [outcome.facts[name]] for name in ("op", "kind")}
    first, *others = ((own | cause if rule.id else cause | own) for cause in rule.causes)
    return Explanation(first, others, rule.holds)
