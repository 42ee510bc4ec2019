"""Run one suite against many executors at once, and note where it first fails each."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from opconform.conformance.diagnose.reproduce import Reproduction
from opconform.conformance.run.link import Link
from opconform.executors.protocol import Executor
from opconform.executors.runner import open_runner
from opconform.reference.case import Case

from .faults import PLANTED, Faulty
from .kernels import NumPyExecutor
from .suites import Check, Complaint, Suite

_RIGHT = NumPyExecutor()
_HISTORY, _LARGEST_REMEMBERED = 2048, 2**16


@dataclass(frozen=True)
class Catch:
    cases: int  # tried, with the one that failed
    complaint: Complaint
    shrunk: int | None = None  # the most elements in an input, once opconform has shrunk it


def hunt(
    suite: Suite, op: str, seed: int, faults: Iterable[str], *, shrink: bool = False
) -> dict[str, Catch]:
    """Draw each case once and show it to every fault that has not failed yet.

    A fault that only ever earns an advisory is returned with the first of those.

    A complaint that the unchanged kernel gets too is a false alarm, and catches nothing.
    """
    alive = {name: Faulty(name) for name in faults}
    caught: dict[str, Catch] = {}
    history: deque[Case] = deque(maxlen=_HISTORY)
    cases = 0

    def take(check: Check) -> bool:
        nonlocal cases
        cases += 1
        right, alarm = _RIGHT.kernel(check.case), cache(lambda: check.complaint(_RIGHT))
        for name, executor in list(alive.items()):
            complaint = check.complaint(executor) if executor.is_exposed(right) else None
            if not complaint or (alarm() and alarm().fails >= complaint.fails):
                continue
            if complaint.fails:
                small = shrink and not PLANTED[name].needs_size
                shrunk = _shrunk(name, check, list(history)) if small else None
                caught[name] = Catch(cases, complaint, shrunk)
                del alive[name]
            else:
                caught.setdefault(name, Catch(cases, complaint))
        if check.case.size <= _LARGEST_REMEMBERED:
            history.append(check.case)
        return bool(alive)

    suite(op, seed, take)
    return caught


def failures(caught: Mapping[str, Catch]) -> dict[str, Catch]:
    """The catches that fail a run without --pedantic."""
    return {name: catch for name, catch in caught.items() if catch.complaint.fails}


def first_complaints(
    suite: Suite, op: str, seed: int, executors: Mapping[str, Executor]
) -> dict[str, Catch]:
    """The first failures of executors that must each run every case."""
    caught: dict[str, Catch] = {}
    cases = 0

    def take(check: Check) -> bool:
        nonlocal cases
        cases += 1
        for name in executors.keys() - caught.keys():
            if (complaint := check.complaint(executors[name])) and complaint.fails:
                caught[name] = Catch(cases, complaint)
        return len(caught) < len(executors)

    suite(op, seed, take)
    return caught


def _shrunk(fault: str, check: Check, history: list[Case]) -> int:
    assert check.trial
    spec = f"{Faulty.__module__}:{Faulty.__name__}"
    with open_runner(spec, {"fault": fault}, in_process=True) as runner:
        link = Link(runner, timeout=20)
        outcome = link.ask(check.trial).worst
        if outcome.verdict.outcome != "failed":  # it needs the state that earlier cases left
            link.restart(then=history)
            outcome = link.ask(check.trial).worst
        found = Reproduction(link, outcome, belongs=lambda _: True, seconds=10)
        found.establish(history)
        found.shrink()
    cases = [*found.predecessors, found.outcome.trial.sent]
    return max(tensor.size for case in cases for tensor in case.inputs.values())
