"""The three suites, each as a stream of trials that does not depend on the executor."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np
import stock
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import seed as with_seed
from onnx import ModelProto

from opconform.conformance import stored
from opconform.conformance.jobs import jobs
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.plan import EFFORTS, Plan
from opconform.conformance.probe import Probe
from opconform.executors.protocol import Executor, Feeds, Unsupported
from opconform.executors.replies import answer, summarize
from opconform.reference.case import Case
from opconform.reference.dtypes import DTYPES

STOCK_EXAMPLES = 1000  # for each operator: ten times Hypothesis's default


class Trial(NamedTuple):
    case: Case
    # Runs the case on an executor. Returns what the suite fails it for, or "".
    complaint: Callable[[Executor], str]
    probe: Probe | None = None


# Hands the trials of an operator and a seed to a taker, until that returns False.
Suite = Callable[[str, int, Callable[[Trial], bool]], None]


def opconform(
    op: str,
    seed: int,
    take: Callable[[Trial], bool],
    *,
    dtypes: tuple[str, ...] = tuple(DTYPES),
    without: Collection[str] = (),
) -> None:
    """The drawn cases of a default run, less some groups of jobs.

    Stored cases and the relations that laws check are left out: they could only add catches.
    """
    wanted = True

    def offer(probe: Probe) -> bool:
        nonlocal wanted
        trial = Trial(probe.sent, partial(_assess, probe), probe)
        wanted = all(take(trial) for _ in range(probe.repeats))
        return wanted

    for job in jobs(Plan(SUBJECTS[op], EFFORTS["default"], dtypes)):
        if wanted and job.group not in without:
            job.each_probe(seed, offer)


def node_tests(op: str, _seed: int, take: Callable[[Trial], bool]) -> None:
    for probe in stored.node_tests(op):
        assert probe.stored is not None
        check = partial(_compare, probe.model, probe.case.feeds(), probe.stored)
        if not take(Trial(probe.case, check)):
            return


def stock_hypothesis(op: str, seed: int, take: Callable[[Trial], bool]) -> None:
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
        check = partial(_compare, example.model, example.feeds, example.expected)
        wanted = wanted and take(Trial(Case.from_model(example.model, example.feeds), check))

    each()  # pyright: ignore[reportCallIssue]


SUITES: dict[str, Suite] = {
    "opconform": opconform,
    "ONNX node tests": node_tests,
    "stock Hypothesis": stock_hypothesis,
}


def _copies(feeds: Feeds) -> Feeds:
    """One trial serves many executors, and a faulty one may write to its inputs."""
    return {name: array.copy() for name, array in feeds.items()}


def _assess(probe: Probe, executor: Executor) -> str:
    for step in answer(executor, probe.model_bytes, [_copies(probe.sent.feeds())], None):
        if step.reply and step.same_as is None:
            verdict = probe.assess(step.reply)
            if verdict.outcome == "failed":
                return f"{verdict.kind}: {verdict.summary}"
    return ""


def _compare(model: ModelProto, feeds: Feeds, expected: np.ndarray, executor: Executor) -> str:
    """A peer's check. It gets every variant too, so that only its cases and its verdict differ."""
    try:
        for variant in executor.variants(model, feeds) or [""]:
            stock.assert_close(executor.run_variant(model, _copies(feeds), variant)[0], expected)
    except Unsupported:
        pass
    except Exception as error:
        return summarize(error)
    return ""
