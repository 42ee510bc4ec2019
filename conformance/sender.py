"""Sends probes to an executor, and remembers what it has seen since it last started."""

from collections import deque
from collections.abc import Sequence
from time import monotonic

from ..executors.runner import Reply, Runner
from ..reference.case import Case
from .probe import Attempt, Probe

# A case gets the timeout once more for every so many input elements.
_ELEMENTS_PER_TIMEOUT = 2**21
_MOST_REMEMBERED_CASES, _MOST_REMEMBERED_ELEMENTS = 2048, 2**21


class Sender:
    def __init__(self, runner: Runner, timeout: float) -> None:
        self.runner, self.timeout = runner, timeout
        self.history: deque[Case] = deque()
        # The longest wait for an answer to a small case: a guide to what counts as a hang.
        self.longest_wait = 0.0
        self._elements = 0
        self._last: Case | None = None

    def submit(self, probe: Probe, variant: str | None = None) -> None:
        if self._last:  # an answer that nobody took must not pass for this case's
            self.runner.restart()
        case = self._last = probe.sent
        timeout = self.timeout * (1 + case.size // _ELEMENTS_PER_TIMEOUT)
        self.runner.submit(probe.model_bytes, [case.feeds()], variant, timeout)

    def receive(self) -> list[Reply]:
        started = monotonic()
        replies = self.runner.receive()
        case, self._last = self._last, None
        if replies[-1].status in ("crash", "hang"):
            self._forget()
        elif case and case.size <= _MOST_REMEMBERED_ELEMENTS:
            self.longest_wait = max(self.longest_wait, monotonic() - started)
            self.history.append(case)
            self._elements += case.size
            while (
                len(self.history) > _MOST_REMEMBERED_CASES
                or self._elements > _MOST_REMEMBERED_ELEMENTS
            ):
                self._elements -= self.history.popleft().size
        return replies

    def run(self, probe: Probe, variant: str | None = None) -> list[Attempt]:
        self.submit(probe, variant)
        return probe.assess_all(self.receive())

    def restart(self, then: Sequence[Case] = ()) -> None:
        """Start afresh, and run some cases only for the state they leave."""
        self.runner.restart()
        self._forget()
        for case in then:
            self.submit(Probe(case))
            self.receive()

    def _forget(self) -> None:
        self.history.clear()
        self._elements = 0
