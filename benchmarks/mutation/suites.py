"""The suites, each as a stream of checks that does not depend on the executor."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import stock
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import seed as with_seed
from onnx import ModelProto

from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run import stored
from opconform.conformance.run.outcome import assess
from opconform.conformance.run.trial import Trial
from opconform.executors.protocol import Executor, Feeds, Unsupported
from opconform.executors.replies import answer, summarize
from opconform.reference.case import Case
from opconform.reference.dtypes import DTYPES

from .pages import DRAWN, each_trial

STOCK_EXAMPLES = 1000  # for each operator: ten times Hypothesis's default


class Complaint(NamedTuple):
    text: str
    fails: bool = True  # or else it is an advisory, which fails only under --pedantic


class Check(NamedTuple):
    case: Case
    # Runs the case on an executor, and judges the answer as the suite does.
    complaint: Callable[[Executor], Complaint | None]
    trial: Trial | None = None


# Hands the checks of an operator and a seed to a taker, until that returns False.
Suite = Callable[[str, int, Callable[[Check], bool]], None]


def opconform(
    op: str,
    seed: int,
    take: Callable[[Check], bool],
    *,
    dtypes: tuple[str, ...] = tuple(DTYPES),
    stages: Collection[str] = DRAWN,
    effort: str = "default",
) -> None:
    """The drawn cases of a run. Stored cases are left out: they could only add catches."""

    def offer(trial: Trial) -> bool:
        check = Check(trial.sent, partial(_assess, trial), trial)
        return all(take(check) for _ in range(trial.repeats))

    each_trial(Plan(SUBJECTS[op], EFFORTS[effort], dtypes), seed, offer, stages)


def node_tests(op: str, _seed: int, take: Callable[[Check], bool]) -> None:
    for trial in stored.node_tests(op):
        complaint = partial(_compare, trial.model, trial.case.feeds(), trial.stored)
        if not take(Check(trial.case, complaint)):
            return


def stock_hypothesis(op: str, seed: int, take: Callable[[Check], bool]) -> None:
    wanted = True

    @with_seed(seed)
    @settings(
        max_examples=STOCK_EXAMPLES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(stock.STRATEGIES[op])
    def each(example: stock.Example) -> None:
        nonlocal wanted
        complaint = partial(_compare, example.model, example.feeds, example.expected)
        wanted = wanted and take(Check(Case.from_model(example.model, example.feeds), complaint))

    each()  # pyright: ignore[reportCallIssue]


SUITES: dict[str, Suite] = {
    "opconform": opconform,
    "search alone": partial(opconform, stages=["search"]),
    "ONNX node tests": node_tests,
    "stock Hypothesis": stock_hypothesis,
}


def _copies(feeds: Feeds) -> Feeds:
    """One check serves many executors, and a faulty one may write to its inputs."""
    return {name: array.copy() for name, array in feeds.items()}


def _assess(trial: Trial, executor: Executor) -> Complaint | None:
    steps = answer(executor, trial.model.SerializeToString(), [_copies(trial.sent.feeds())], None)
    replies = [step.reply for step in steps if step.reply and step.same_as is None]
    complaints = [
        Complaint(f"{each.verdict.kind}: {each.verdict.summary}", each.verdict.outcome == "failed")
        for each in assess(trial, replies)
        if each.is_bad
    ]
    return max(complaints, key=lambda each: each.fails, default=None)


def _compare(
    model: ModelProto, feeds: Feeds, expected: Sequence[np.ndarray], executor: Executor
) -> Complaint | None:
    """A peer's check. It gets every variant too, so that only its cases and its verdict differ."""
    try:
        for variant in executor.variants(model, feeds) or [""]:
            stock.assert_close(executor.run_variant(model, _copies(feeds), variant), expected)
    except Unsupported:
        pass
    except Exception as error:
        return Complaint(summarize(error))
    return None
