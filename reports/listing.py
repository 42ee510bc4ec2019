"""The list of faults in words, as the terminal, the summary and the page all show it."""

from collections import defaultdict
from dataclasses import dataclass

from .model import Finding, Kind, Report, Severity
from .triage import Fault, Harm, faults_of
from .wording import counted, effect_title, listed, one_line

_HARMS = {
    Harm.CRASH: "crash",
    Harm.WRONG_ANSWER: "wrong answer",
    Harm.CRASH_WHILE_REFUSING: "crash, refusing",
    Harm.WRONG_ON_EDGE_CASE: "wrong, edge case",
    Harm.ERROR: "error",
    Harm.ERROR_ON_EDGE_CASE: "error, edge case",
    Harm.ACCEPTS_INVALID: "invalid accepted",
}
_TITLES: dict[Kind, str] = {
    "wrong-values": "Wrong values",
    "wrong-shape": "Wrong shape",
    "wrong-dtype": "Wrong dtype",
}


@dataclass(frozen=True)
class Entry:
    fault: Fault
    harm: str  # such as "crash"
    title: str  # what happened
    condition: str  # on which cases, if all its findings agree on that
    operators: str
    extent: str  # such as "9 findings, 113 cases"


def entries_of(report: Report) -> list[Entry]:
    return [_entry(fault) for fault in faults_of(report)]


def title_of(finding: Finding) -> str:
    """What happened, in a line. The count of wrong elements says too little to be a title."""
    if finding.kind == "accepted-invalid" and finding.is_on_invalid_case:
        return one_line(f"Accepted: {finding.features['invalid']}")
    if finding.is_regression and finding.kind != "declined":
        return "A case got worse, inside a known fault's cause"
    # An error's last sentence is its cause; those before it tell where it arose.
    sentences = [line for line in finding.summary.splitlines() if len(line.split()) > 2]
    message = sentences[-1] if sentences else finding.summary
    title = effect_title(finding) or _TITLES.get(finding.kind) or one_line(message)
    return f"{title}, in some runs" if finding.features.get("repeatable") == "sometimes" else title


def _entry(fault: Fault) -> Entry:
    lead = fault.lead
    title, harm = title_of(lead), _HARMS[fault.harm]
    if fault.harm is Harm.CRASH_WHILE_REFUSING:
        refusing = "while refusing a type that it otherwise declines"
        when = "on an invalid case" if lead.is_on_invalid_case else refusing
        title = f"{lead.kind.capitalize()} {when}: {title}"
    if lead.kind == "hang":
        harm = harm.replace("crash", "hang")
    is_shared = len({finding.depends for finding in fault.findings}) == 1
    extent = counted(fault.cases, "case")
    if len(fault.findings) > 1:
        extent = f"{len(fault.findings):,} findings, {extent}"
    return Entry(
        fault=fault,
        harm="in opconform" if fault.severity == "internal" else harm,
        title=title,
        condition=one_line(lead.depends) if is_shared and lead.kind != "accepted-invalid" else "",
        operators=one_line(listed(fault.operators, 3)),
        extent=extent,
    )


def by_severity(entries: list[Entry]) -> dict[Severity, list[Entry]]:
    groups: defaultdict[Severity, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.fault.severity].append(entry)
    return dict(groups)
