"""Which trials are sent: those within a run's limits, unless they are known to hang."""

from dataclasses import replace

from ...reports import record
from ...reports.causes import covers, where_of
from ..diagnose.group import Findings
from ..diagnose.wording import is_certain
from ..generate.plan import Plan
from ..run.trial import Trial
from .baseline import Ledger
from .messages import CutShort, Note, Tell

# An operator is given up after so many hangs: each costs a full timeout, or a moment if foreseen.
_MOST_HANGS, _MOST_FORESEEN_HANGS = 8, 1000


class Admission:
    def __init__(self, plan: Plan, findings: Findings, ledger: Ledger, tell: Tell) -> None:
        self._plan, self._findings, self._ledger, self._tell = plan, findings, ledger, tell
        self._told: set[Note | CutShort] = set()

    def __call__(self, trial: Trial) -> Trial | None:
        """The trial as it is to be sent, or None."""
        plan, findings = self._plan, self._findings
        if trial.is_editable and trial.case.dtype not in plan.dtypes:
            return None
        if trial.sent.opset > plan.max_opset:
            return None
        # A case that was answered in the recorded run gets its full time, whatever a rule says.
        was_answered = self._ledger.then(trial) not in (record.HANG, record.UNJUDGED)
        hang = None if was_answered else findings.predicted_hang(trial)
        # Only a finding's first cause was tested, and only on valid cases.
        is_tested = hang and not trial.invalid and covers(where_of(hang.finding.cause), trial.facts)
        if hang and is_tested and is_certain(hang.finding.holds):
            self._ledger.enter(trial, record.HANG)
            self._say(Note(f"cases inside the cause of {hang.finding.id} were not run: all hang"))
            return None
        foreseen = findings.foreseen_hangs[trial.op]
        if findings.hangs[trial.op] >= _MOST_HANGS or foreseen >= _MOST_FORESEEN_HANGS:
            self._say(CutShort(f"{trial.op} was given up, as too many cases hang"))
            return None
        return replace(trial, may_hang=True) if hang else trial

    def _say(self, message: Note | CutShort) -> None:
        if message not in self._told:
            self._told.add(message)
            self._tell(message)
