"""What a test works with: it runs trials on the executor, and checks the answers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from time import monotonic

import pytest

from ...reports.bundle import bundle_files
from ...reports.model import Finding, Run
from ...reports.terminal import finding_text
from ..diagnose.findings import OpenFinding, own_error
from ..diagnose.group import MOST_HANGS, Findings, Interrupted
from ..generate.plan import Plan
from ..run.counts import Counts, Ending
from ..run.link import Answer, Link
from ..run.outcome import Outcome
from ..run.trial import Trial
from .messages import CutShort, Results, Tell
from .settings import Settings

# A long test tells its results this often, so that the terminal can show progress.
_SECONDS_BETWEEN_RESULTS = 5


@dataclass(frozen=True)
class Shared:
    """What the tests of one process share."""

    settings: Settings
    run: Run
    link: Link
    findings: Findings
    tell: Tell


class Suite:
    """For one test, of one operator."""

    def __init__(self, shared: Shared, plan: Plan, deadline: float = inf) -> None:
        self.shared, self.plan, self._deadline = shared, plan, deadline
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
        self.conclude()

    def admits(self, trial: Trial) -> bool:
        """Whether a trial is within the run's limits, and worth the wait for a hang."""
        plan, findings = self.plan, self.shared.findings
        if trial.is_editable and trial.case.dtype not in plan.dtypes:
            return False
        if trial.sent.opset > plan.max_opset:
            return False
        if findings.hangs[trial.op] >= MOST_HANGS:
            self.shared.tell(CutShort(f"{trial.op} was given up after {MOST_HANGS} hangs"))
            return False
        if hang := findings.predicted_hang(trial):
            self._notes.add(
                f"cases inside the cause of {hang.finding.id} would hang, and were not run"
            )
            return False
        return True

    def record(self, answer: Answer, known_to_be: OpenFinding | None = None) -> list[Ending]:
        """Count an answer, and find what explains it if it is a bad one."""
        if answer.oracle_error:
            self._note(own_error(answer.trial, answer.oracle_error))
            return []
        endings = [self._ending(answer, each, known_to_be) for each in answer.outcomes]
        self._counts.count(answer, endings)
        if all(ending.status == "unsupported" for ending in endings):
            self._declined = answer.outcomes[0].reply.message
        else:
            self._was_answered = True
        if monotonic() > self._told + _SECONDS_BETWEEN_RESULTS:
            self.tell_results()
        return endings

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
        op, result = self.plan.subject.name, self._counts.result()
        self.shared.tell(Results(op, result, findings, rules, sorted(self._notes)))
        self._start_counting()

    def _start_counting(self) -> None:
        self._counts, self._told = Counts(self.plan), monotonic()
        self._explained: Counter[OpenFinding] = Counter()
        self._notes: set[str] = set()

    def _admitted(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        for trial in trials:
            if self.admits(trial):
                yield trial
            if not self.has_time:
                return

    def _ending(self, answer: Answer, outcome: Outcome, known_to_be: OpenFinding | None) -> Ending:
        if not outcome.is_bad:
            return Ending(outcome.verdict.outcome)
        if known_to_be and outcome is answer.worst:
            each = known_to_be
        else:
            each = self.shared.findings.file(outcome, answer.before)
        self._note(each)
        return Ending("known" if each.rule else outcome.verdict.outcome, each.finding.id)

    def _note(self, each: OpenFinding) -> None:
        self._explained[each] += 1
        if self.shared.run.is_failed_by(each.finding.severity):
            self._failing[each.finding.id] = each.finding
