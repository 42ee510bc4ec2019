"""Which trials are sent: those within a run's limits, unless they are known to hang."""

from dataclasses import replace

from ...reports import record
from ...reports.causes import covers, where_of
from ...reports.model import GRAPHS
from ..diagnose.findings import OpenFinding
from ..diagnose.graphs import GraphFindings
from ..diagnose.group import Findings
from ..diagnose.wording import is_certain
from ..graphs.plan import AnyPlan, GraphPlan
from ..run.trial import Trial
from .baseline import Ledger
from .messages import CutShort, Note, Tell

# An operator is given up after so many hangs: each costs a full timeout, or a moment if foreseen.
_MOST_HANGS, _MOST_FORESEEN_HANGS = 8, 1000


class Admission:
    def __init__(
        self, plan: AnyPlan, findings: Findings, graphs: GraphFindings, ledger: Ledger, tell: Tell
    ) -> None:
        self._plan, self._findings, self._ledger, self._tell = plan, findings, ledger, tell
        self._graphs = graphs
        self._told: set[Note | CutShort] = set()

    def __call__(self, trial: Trial) -> Trial | None:
        """The trial as it is to be sent, or None."""
        plan, findings = self._plan, self._findings
        if trial.is_editable and trial.case.dtype not in plan.dtypes:
            return None
        if trial.sent.opset > plan.max_opset:
            return None
        if isinstance(plan, GraphPlan) and any(n.op not in plan.ops for n in trial.case.nodes):
            return None
        # A case that was answered in the recorded run gets its full time, whatever a rule says.
        was_answered = self._ledger.then(trial) not in (record.HANG, record.UNJUDGED)
        hang, inside = (None, trial) if was_answered else self._predicted_hang(trial)
        # Only a finding's first cause was tested, and only on valid cases.
        is_tested = (
            hang and not trial.invalid and covers(where_of(hang.finding.cause), inside.facts)
        )
        if hang and is_tested and is_certain(hang.finding.holds):
            self._ledger.enter(trial, record.HANG)
            self._say(Note(f"cases inside the cause of {hang.finding.id} were not run: all hang"))
            return None
        foreseen = findings.foreseen_hangs[trial.op]
        if findings.hangs[trial.op] >= _MOST_HANGS or foreseen >= _MOST_FORESEEN_HANGS:
            self._say(CutShort(f"{trial.op} was given up, as too many cases hang"))
            return None
        return replace(trial, may_hang=True) if hang else trial

    def _predicted_hang(self, trial: Trial) -> tuple[OpenFinding | None, Trial]:
        """The hang, and what lies inside its cause: the trial, or a node of it."""
        of_a_node = self._graphs.predicted_hang(trial) if trial.op == GRAPHS else None
        return of_a_node or (self._findings.predicted_hang(trial), trial)

    def _say(self, message: Note | CutShort) -> None:
        if message not in self._told:
            self._told.add(message)
            self._tell(message)
