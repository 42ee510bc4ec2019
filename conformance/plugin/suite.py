"""What a test works with: it runs trials on the executor, and checks the answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from time import monotonic

import pytest

from ...reports import record
from ...reports.bundle import bundle_files
from ...reports.known import KnownFailures
from ...reports.model import GRAPHS, Finding, Run
from ...reports.terminal import finding_text
from ..diagnose.findings import OpenFinding, own_error
from ..diagnose.graphs import GraphFindings
from ..diagnose.group import Findings, Interrupted
from ..diagnose.regressions import Regressions
from ..diagnose.reproduce import Reproduction
from ..graphs.plan import AnyPlan
from ..run.counts import Counts, Ending
from ..run.link import Answer, Link
from ..run.outcome import Outcome
from ..run.record import symbol
from ..run.trial import Trial
from .admission import Admission
from .baseline import Ledger
from .messages import Results, Tell
from .settings import Settings

# A long test tells its results this often, so that the terminal can show progress.
_SECONDS_BETWEEN_RESULTS = 5


@dataclass(frozen=True)
class Shared:
    """What the tests of one process share."""

    settings: Settings
    run: Run
    link: Link
    known: KnownFailures
    findings: Findings
    graph_findings: GraphFindings
    regressions: Regressions
    tell: Tell


class Suite:
    """For one test, of one operator."""

    def __init__(
        self, shared: Shared, plan: AnyPlan, deadline: float, *, keeps_record: bool
    ) -> None:
        self.shared, self.plan, self._deadline = shared, plan, deadline
        self._keeps_record = keeps_record
        self.ledger = Ledger(shared.known.worked.get(plan.name))
        self.admitted = Admission(
            plan, shared.findings, shared.graph_findings, self.ledger, shared.tell
        )
        self._failing: dict[str, Finding] = {}
        self._was_answered, self._declined = False, "no case to run"
        self._start_counting()

    @property
    def has_time(self) -> bool:
        return monotonic() < self._deadline

    def run(self, trials: Iterable[Trial]) -> Iterator[Answer]:
        """Send trials to the executor. The next are drawn, and the last judged, while it works."""
        return self.shared.link.stream(self._admitted(trials))

    def check(self, answers: Iterable[Answer]) -> None:
        """Fail the test if an answer is one that ONNX does not allow, after seeing them all."""
        __tracebackhide__ = True
        for answer in answers:
            self.record(answer)
            del answer  # or its tensors would stay in memory beside the next one's
        self.conclude()

    def record(self, answer: Answer, known_to_be: OpenFinding | None = None) -> list[Ending]:
        """Count an answer, and find what explains it if it is a bad one."""
        explained = self._explain(answer, known_to_be)
        self.ledger.enter(answer.trial, symbol(answer))
        if answer.outcomes:
            at, then = answer.outcomes.index(answer.worst), self.ledger.then(answer.trial)
            regression = self.shared.regressions.confirmed(answer, explained[at], then)
            explained[at] = regression or explained[at]
        return self._count(answer, explained)

    def record_begun(self, answer: Answer, begun: Reproduction) -> None:
        """Count a failure whose investigation has begun, and finish that."""
        self._count(answer, self._explain(answer, begun=begun))

    def record_regression(self, answer: Answer) -> None:
        """Count a declined case that is known to have been computed."""
        self.record(answer, self.shared.regressions.confirmed(answer, None, record.PASSED))

    def record_interrupted(self, interrupt: Interrupted) -> None:
        self._note(interrupt.finding)

    def conclude(self) -> None:
        __tracebackhide__ = True
        run, report = self.shared.run, self.shared.settings.report
        if self._failing:
            texts = (finding_text(each, run, report) for each in self._failing.values())
            pytest.fail("\n\n".join(texts), pytrace=False)
        if not self._was_answered:
            pytest.skip(f"unsupported: {self._declined}")

    def tell_results(self) -> None:
        findings = []
        for each, count in self._explained.items():
            finding = each.finding.model_copy(update={"count": count}, deep=True)
            files = bundle_files(finding, each.evidence, self.shared.run) if each.evidence else {}
            findings.append((finding, files))
            each.evidence = None
        rules = [each.rule.number for each in self._explained if each.rule]
        op, result = self.plan.name, self._counts.result()
        result.record = self.ledger.record if self._keeps_record else {}
        self.shared.tell(Results(op, result, findings, rules))
        self._start_counting()

    def _start_counting(self) -> None:
        self._counts, self._told = Counts(self.plan), monotonic()
        self._explained: Counter[OpenFinding] = Counter()

    def _admitted(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        for trial in self.ledger.placed(trials):
            if admitted := self.admitted(trial):
                yield admitted
            if not self.has_time:
                return

    def _explain(
        self,
        answer: Answer,
        known_to_be: OpenFinding | None = None,
        begun: Reproduction | None = None,
    ) -> list[OpenFinding | None]:
        """For each variant, the finding that explains its outcome if that is bad."""
        explained = []
        for outcome in answer.outcomes:
            each = known_to_be if outcome is answer.worst else None
            if outcome.is_bad and not each:
                own = begun if outcome is answer.worst else None
                if answer.trial.op == GRAPHS:
                    *others, each = self.shared.graph_findings.file(outcome, answer.before)
                else:
                    *others, each = self.shared.findings.file(outcome, answer.before, own)
                for other in others:
                    self._note(other)
            if each:  # told even if the run is stopped before the case is counted
                self._explained[each] += 0
            explained.append(each)
        return explained

    def _count(self, answer: Answer, explained: Sequence[OpenFinding | None]) -> list[Ending]:
        if answer.oracle_error:
            self._note(own_error(answer.trial, answer.oracle_error))
            return []
        endings = list(map(self._ending, answer.outcomes, explained))
        self._counts.count(answer, endings)
        if all(ending.status == "unsupported" for ending in endings):
            self._declined = answer.outcomes[0].reply.message
        else:
            self._was_answered = True
        if monotonic() > self._told + _SECONDS_BETWEEN_RESULTS:
            self.tell_results()
        return endings

    def _ending(self, outcome: Outcome, each: OpenFinding | None) -> Ending:
        if each is None:
            return Ending(outcome.verdict.outcome)
        self._note(each)
        if each.rule:
            return Ending("known", each.finding.id)
        return Ending(outcome.verdict.outcome if outcome.is_bad else "failed", each.finding.id)

    def _note(self, each: OpenFinding) -> None:
        self._explained[each] += 1
        if self.shared.run.is_failed_by(each.finding.severity):
            self._failing[each.finding.id] = each.finding
