"""Runs probes on an executor, judges the replies and files what went wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..executors.runner import Reply
from ..reference.case import Case
from ..reference.oracle import OracleError, expect
from ..reports.known import KnownFailures
from ..reports.model import STATUSES
from .casebook import Casebook, Interrupted
from .findings import internal_entry
from .ledger import Ending, Ledger
from .probe import Attempt, Probe
from .sender import Sender

# A larger case is judged before the next is built, so that only one is in memory.
_LARGEST_OVERLAPPED = 2**20
_WORST_FIRST = {status: rank for rank, status in enumerate((*STATUSES, ""))}


class _Answer(NamedTuple):
    probe: Probe
    replies: list[Reply]


class _Inconclusive(Exception):
    """A case that a law needs did not pass, and is reported in its own right."""


class Examiner:
    """While the executor runs one probe, the caller draws the next and this judges the last."""

    def __init__(self, sender: Sender, known: KnownFailures) -> None:
        self.sender = sender
        self._casebook = Casebook(sender, known)
        self._outstanding: Probe | None = None

    def take(self, probe: Probe, ledger: Ledger) -> None:
        """Start on a probe. Its result is in the ledger after the next `take` or `finish`."""
        if reason := self._casebook.reason_to_skip(probe):
            ledger.notes.add(reason)
            return
        if probe.law:
            self.finish(ledger)
            self._check_law(probe, ledger)
            return
        for _ in range(probe.repeats):
            _ = probe.model_bytes  # built while the executor is still busy
            answer = self._collect()
            self.sender.submit(probe)
            self._outstanding = probe
            if answer:
                self._settle(answer, ledger)
            if probe.case.size > _LARGEST_OVERLAPPED:
                self.finish(ledger)

    def finish(self, ledger: Ledger) -> None:
        if answer := self._collect():
            self._settle(answer, ledger)

    def abandon(self) -> None:
        """Forget the probe under way, after an error, so that the next job does not count it."""
        self._outstanding = None

    def _collect(self) -> _Answer | None:
        probe, self._outstanding = self._outstanding, None
        return probe and _Answer(probe, self.sender.receive())

    def _settle(self, answer: _Answer, ledger: Ledger) -> list[Attempt]:
        probe, replies = answer
        try:
            attempts = probe.assess_all(replies)
            probe.check_stored()
        except OracleError as error:
            entry = internal_entry(probe, "oracle-error", "internal", str(error))
            ledger.count(probe, ledger.note(entry))
            return []
        history, later = (), None
        if any(attempt.is_bad for attempt in attempts):
            history = list(self.sender.history)
            if history and history[-1] is probe.sent:
                history.pop()
            later = self._collect()  # an investigation needs the executor to itself
        endings = [self._ending(attempt, history, ledger) for attempt in attempts]
        for reply, ending in zip(replies, endings, strict=True):
            if reply.variant and not probe.problem:
                ledger.count_variant(reply.variant, ending)
        worst = min(endings, key=lambda ending: _WORST_FIRST[ending[0]])
        ledger.count(probe, worst)
        if worst[0] == "unsupported":
            ledger.unsupported[replies[0].message] += 1
        if later:
            self._settle(later, ledger)
        return attempts

    def _ending(self, attempt: Attempt, history: Sequence[Case], ledger: Ledger) -> Ending:
        if not attempt.is_bad:
            return attempt.verdict.outcome, None
        try:
            return ledger.note(self._casebook.file(attempt, history), attempt.verdict.outcome)
        except Interrupted as interrupt:
            ledger.count(attempt.probe, ledger.note(interrupt.entry, attempt.verdict.outcome))
            raise

    def _check_law(self, probe: Probe, ledger: Ledger) -> None:
        """Each case of a law is judged as usual. A law that breaks all the same is news."""
        law, name = probe.law, probe.labels["law"]
        assert law

        def on_executor(case: Case) -> np.ndarray:
            part = Probe(case, probe.labels)
            self.sender.submit(part)
            attempts = self._settle(_Answer(part, self.sender.receive()), ledger)
            if not attempts or attempts[0].is_bad or attempts[0].reply.output is None:
                raise _Inconclusive
            return attempts[0].reply.output

        try:
            if not law.holds(probe.case, lambda case: expect(case).output):
                entry = internal_entry(
                    probe, "oracle-error", "internal", f"the oracle breaks: {name}"
                )
            elif not law.holds(probe.case, on_executor):
                entry = internal_entry(probe, "broken-law", "failed", f"does not hold: {name}")
            else:
                return
        except _Inconclusive:
            return
        except OracleError as error:
            entry = internal_entry(probe, "oracle-error", "internal", str(error))
        ledger.count(probe, ledger.note(entry))
