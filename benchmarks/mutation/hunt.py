"""Run one suite against many executors at once, and note where it first fails each."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from time import process_time

from opconform.conformance.casebook import Casebook
from opconform.conformance.sender import Sender
from opconform.executors.protocol import Executor
from opconform.executors.runner import open_runner
from opconform.reference.case import Case
from opconform.reports.known import KnownFailures

from .faults import PLANTED, Faulty
from .kernels import NumPyExecutor
from .suites import Suite, Trial

_RIGHT = NumPyExecutor()
_HISTORY, _LARGEST_REMEMBERED = 2048, 2**16


@dataclass(frozen=True)
class Catch:
    cases: int  # tried, with the one that failed
    seconds: float  # of CPU time, that a run against this executor alone would have taken
    complaint: str
    shrunk: int | None = None  # the most elements in an input, once opconform has shrunk it


def hunt(
    suite: Suite, op: str, seed: int, faults: Iterable[str], *, shrink: bool = False
) -> dict[str, Catch]:
    """Draw each case once and show it to every fault not caught yet.

    The unchanged kernel runs first. It stands in for the faults whose path the case does not take,
    and a case that the suite fails it on is a false alarm, so it catches nothing.
    """
    alive = {name: Faulty(name) for name in faults}
    caught: dict[str, Catch] = {}
    history: deque[Case] = deque(maxlen=_HISTORY)
    cases, shared, resumed = 0, 0.0, process_time()

    def take(trial: Trial) -> bool:
        nonlocal cases, shared, resumed
        false_alarm = trial.complaint(_RIGHT)
        cases, shared = cases + 1, shared + process_time() - resumed
        right = _RIGHT.kernel(trial.case)
        for name, executor in list(alive.items()):
            exposed = not false_alarm and executor.is_exposed(right)
            if exposed and (complaint := trial.complaint(executor)):
                small = shrink and not PLANTED[name].needs_size
                shrunk = _shrunk(name, trial, list(history)) if small else None
                caught[name] = Catch(cases, shared, complaint, shrunk)
                del alive[name]
        if trial.case.size <= _LARGEST_REMEMBERED:
            history.append(trial.case)
        resumed = process_time()
        return bool(alive)

    suite(op, seed, take)
    return caught


def first_complaints(
    suite: Suite, op: str, seed: int, executors: Mapping[str, Executor]
) -> dict[str, Catch]:
    """Like `hunt`, for executors that must each run every case."""
    caught: dict[str, Catch] = {}
    own = dict.fromkeys(executors, 0.0)
    cases, started = 0, process_time()

    def take(trial: Trial) -> bool:
        nonlocal cases
        cases += 1
        for name in executors.keys() - caught.keys():
            before = process_time()
            complaint = trial.complaint(executors[name])
            own[name] += process_time() - before
            if complaint:
                others = sum(own.values()) - own[name]
                caught[name] = Catch(cases, process_time() - started - others, complaint)
        return len(caught) < len(executors)

    suite(op, seed, take)
    return caught


def _shrunk(fault: str, trial: Trial, history: list[Case]) -> int:
    assert trial.probe
    spec = f"{Faulty.__module__}:{Faulty.__name__}"
    with open_runner(spec, {"fault": fault}, in_process=True) as runner:
        sender = Sender(runner, timeout=20)
        (attempt,) = sender.run(trial.probe)
        if attempt.verdict.outcome != "failed":  # it needs the state that earlier cases left
            sender.restart(then=history)
            (attempt,) = sender.run(trial.probe)
        evidence = Casebook(sender, KnownFailures()).file(attempt, history).evidence
    assert evidence
    return max(tensor.size for case in evidence.cases for tensor in case.inputs.values())
