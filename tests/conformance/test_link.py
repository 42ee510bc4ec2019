"""How trials of each size take their turns on the executor."""

import numpy as np
import pytest

from opconform.conformance.run import link
from opconform.conformance.run.trial import Trial
from opconform.executors.runner import open_runner
from opconform.reference.case import Case

SMALL, LARGE, HUGE = 1, 11, 101


@pytest.fixture
def events(monkeypatch):
    """Stream trials of some sizes, and list the draws, the answers and the restarts."""
    monkeypatch.setattr(link, "_LARGEST_QUEUED", LARGE - 1)
    monkeypatch.setattr(link, "_HUGE", HUGE - 1)
    monkeypatch.setattr(link, "_MOST_ANSWERED_BEFORE_HUGE", 2)
    seen = []

    def drawn(sizes):
        for size in sizes:
            seen.append("draw")
            yield Trial(Case.of("Transpose", 13, {"data": np.zeros(size, np.float32)}))

    def stream(*sizes):
        with open_runner("reference", {}, in_process=True) as runner:
            monkeypatch.setattr(runner, "restart", lambda: seen.append("restart"))
            for answer in link.Link(runner, 20).stream(drawn(sizes)):
                seen.append(answer.trial.size)
        return seen

    return stream


def test_one_case_is_drawn_beside_a_large_one_and_none_beside_a_huge_one(events):
    assert events(LARGE, HUGE, SMALL) == ["draw", "draw", LARGE, HUGE, "draw", SMALL]


def test_a_huge_case_gets_a_fresh_executor_in_place_of_a_worn_one(events):
    seen = [event for event in events(SMALL, SMALL, SMALL, HUGE, HUGE) if event != "draw"]
    assert seen == [SMALL, SMALL, SMALL, "restart", HUGE, HUGE]
