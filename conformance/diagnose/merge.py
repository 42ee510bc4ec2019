"""Tell whether two investigations have found one fault, and join them if so."""

from ...reports.causes import covers, subjects_of
from ..run.outcome import Outcome
from .findings import OpenFinding
from .wording import sentence

_SIGNS = ("kind", "effect", "message")


def is_same_fault(old: OpenFinding, new: OpenFinding) -> bool:
    before, now = old.finding.features, new.finding.features
    if before["op"] != now["op"] or old.outcome != new.outcome or old.rule is not new.rule:
        return False
    if "invalid" in before or "invalid" in now:
        # One missing check lets "index too high" and "index too low" through alike.
        first, second = (facts.get("invalid", "valid").split()[0] for facts in (before, now))
        return first == second and before["kind"] == now["kind"]
    if before["repeatable"] != "yes" or now["repeatable"] != "yes":
        return before["repeatable"] == now["repeatable"]
    where = {name: values for name, values in new.finding.cause.items() if name not in _SIGNS}
    return covers(where, before) or subjects_of(old.finding.cause) == subjects_of(new.finding.cause)


def absorb(fault: OpenFinding, other: OpenFinding | None, first: Outcome) -> None:
    """Add another's cause to a fault, and see that the failure which led to it is covered."""
    finding = fault.finding
    if other:
        finding.other_causes.append(other.finding.cause)
        fault.sightings += other.sightings
    last = finding.causes[-1]
    if "repeatable" not in last and not fault.covers(first.facts):
        finding.other_causes.append({n: v for n, v in last.items() if covers({n: v}, first.facts)})
    finding.depends = sentence(first.trial.subject, finding.causes, finding.holds)
