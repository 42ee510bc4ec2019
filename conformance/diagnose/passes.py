"""Name the passes of an executor without which a failure is gone."""

from collections.abc import Sequence

from ...reports.model import Finding
from ..run.link import Link
from ..run.outcome import Outcome

# Each pass takes a run of its own.
_LARGEST = 2**16
_MOST_SUSPECTS, _RERUNS = 6, 3


def is_mended(link: Link, outcome: Outcome, passes: Sequence[str]) -> bool:
    if not set(passes) <= set(link.runner.description.passes):  # as after an upgrade
        return False
    outcomes = link.ask(outcome.trial, without=passes).outcomes
    return bool(outcomes) and all(
        e.verdict.outcome == "passed" and e.reply.outputs for e in outcomes
    )


def blame(link: Link, outcome: Outcome, finding: Finding) -> None:
    """Put what the passes have to do with a failure that repeats into its finding."""
    every, trial = link.runner.description.passes, outcome.trial
    is_plain = outcome.verdict.outcome == "failed" and outcome.verdict.kind != "hang"
    if not every or not is_plain or trial.invalid or trial.size > _LARGEST:
        return
    if not is_mended(link, outcome, every):
        finding.notes.append("not mended by switching off its passes")
        return
    suspects = [name for name in every if is_mended(link, outcome, [name])]
    # A read of stray memory comes right by luck, under whichever pass happens to be off.
    is_steady = len(suspects) <= _MOST_SUSPECTS and all(
        not is_mended(link, outcome, []) and is_mended(link, outcome, [name])
        for name in suspects * _RERUNS
    )
    if not is_steady:
        finding.notes.append("it comes and goes as passes are switched off, so none is named")
    elif suspects:
        finding.passes = suspects
    else:
        finding.notes.append("right with all its passes off, but with no single one off")
