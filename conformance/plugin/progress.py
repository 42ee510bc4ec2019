"""A line among pytest's dots, now and then: how far the run is, what it found and what is left."""

from math import inf
from time import monotonic

import pytest

from ...reports.wording import counted, listed
from .messages import Message, Progress, Results, Started

_SECONDS_BETWEEN_LINES = 15


class ProgressLine:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._started = self._shown = monotonic()
        self._cost = self._done = 0.0
        self._cases = 0
        self._failures: dict[str, None] = {}

    def take(self, message: Message) -> None:
        match message:
            case Started(cost=cost):
                self._cost = cost
            case Progress(cost=cost):
                self._done += cost
            case Results(result=result, findings=findings):
                self._cases += result.total.answered + result.total.unsupported
                self._failures |= {f.id: None for f, _ in findings if f.severity == "failed"}
        if self._done and monotonic() > self._shown + _SECONDS_BETWEEN_LINES:
            self._shown = monotonic()
            self._show(self.text(self._shown - self._started))

    def text(self, seconds: float) -> str:
        share = self._done / max(self._cost, self._done)
        budget = self._config.option.time_budget or inf
        left = max(0, min(seconds / share - seconds, budget - seconds))
        time = f"{left / 60:.0f} min" if left >= 90 else f"{left:.0f} s"
        found = counted(len(self._failures), "failure") + " so far"
        if self._failures:
            found += f" ({listed(list(reversed(self._failures)), 2)})"
        return f"{counted(self._cases, 'case')}, {share:.0%} done, about {time} left; {found}"

    def _show(self, text: str) -> None:
        plugins = self._config.pluginmanager
        terminal, capture = map(plugins.get_plugin, ("terminalreporter", "capturemanager"))
        if terminal and capture:
            # What `capsys.disabled()` does, which only a test can call. This is the one use of
            # pytest's internals, and the reason for its upper bound in pyproject.toml.
            with capture.global_and_fixture_disabled():
                terminal.write_line(f"\n{text}")
        elif terminal:
            terminal.write_line(f"\n{text}")
