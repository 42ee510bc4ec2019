"""What came of a trial: the executor's reply, and the verdict on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...executors.runner import Reply
from ...reference.effects import effects
from ...reference.operators import operator_of
from ...reference.verdict import PASSED, Verdict, in_order_of, judge
from ...reports.causes import EFFECT_SEPARATOR, gist
from .trial import Trial

_RULES = {
    "crash": "No model and no input may crash a runtime.",
    "hang": "No model and no input may hang a runtime.",
    "input-changed": "An operator leaves its inputs as they were.",
    "malformed": "A model gives one tensor for each of its outputs, which no later run changes.",
    "invalid-model": "An optimiser makes a valid model, with the same inputs and outputs.",
    "error": "The case is valid ONNX. A runtime runs it, or declares that it does not support it.",
}
_UNSUPPORTED = Verdict("unsupported")


class Sighting(NamedTuple):
    """An outcome without its tensors."""

    symptom: tuple[str, str]
    facts: Mapping[str, str]
    needs: frozenset[str] | None = None  # if measured, as diagnose/needs.py describes


@dataclass(frozen=True, eq=False)
class Outcome:
    trial: Trial
    reply: Reply  # of one kernel variant
    verdict: Verdict
    at: int = 0  # which output the verdict is about

    @property
    def is_bad(self) -> bool:
        return self.verdict.outcome in ("failed", "advisory")

    @property
    def symptom(self) -> tuple[str, str]:
        return self.verdict.outcome, self.verdict.kind

    @cached_property
    def effects(self) -> Sequence[str]:
        """What happened to the answer, the most telling phrase first."""
        if self.verdict.wrong is None:
            return ()
        expectation = self.trial.expectation
        maker, expected = expectation.makers[self.at], expectation.outputs[self.at]
        return effects(maker, expected, self.reply.outputs[self.at], self.verdict.wrong)

    @cached_property
    def facts(self) -> dict[str, str]:
        """Those of the trial, and of how it failed."""
        own = {"kind": self.verdict.kind, "variant": self.reply.variant}
        own["effect"] = EFFECT_SEPARATOR.join(self.effects)
        ops = (node.op for node in self.trial.case.nodes)
        own["message"] = gist(self.reply.message, *ops) if own["kind"] != "hang" else ""
        return self.trial.facts | {name: word for name, word in own.items() if word}

    def sighting(self) -> Sighting:
        return Sighting(self.symptom, self.facts)


def assess(trial: Trial, replies: Sequence[Reply]) -> list[Outcome]:
    """Judge each variant's reply. Those that share their outputs are judged once."""
    outcomes: list[Outcome] = []
    for reply in replies:
        for earlier in outcomes:
            if reply.outputs and earlier.reply.outputs is reply.outputs:
                outcomes.append(Outcome(trial, reply, earlier.verdict, earlier.at))
                break
        else:
            outcomes.append(_assess(trial, reply))
    return outcomes


def _assess(trial: Trial, reply: Reply) -> Outcome:
    if reply.status != "ok" or trial.problem:
        return Outcome(trial, reply, _without_comparing(trial, reply))
    expectation = trial.expectation
    outputs = in_order_of(trial.sent, expectation.outputs, reply.outputs)
    if outputs is not reply.outputs:
        reply = reply._replace(outputs=tuple(outputs))
    worst = Outcome(trial, reply, PASSED)
    for at, got in enumerate(reply.outputs):
        verdict = judge(expectation.makers[at], expectation.outputs[at], got)
        if verdict.outcome == "failed":
            return Outcome(trial, reply, verdict, at)
        if verdict.outcome == "advisory" and not worst.is_bad:
            worst = Outcome(trial, reply, verdict, at)
    return worst


def _without_comparing(trial: Trial, reply: Reply) -> Verdict:
    if reply.status == "unsupported":
        return _UNSUPPORTED
    if reply.status in ("crash", "hang"):
        return Verdict("failed", reply.status, reply.message, _RULES[reply.status])
    if trial.problem:
        if reply.status in ("error", "invalid-model"):
            return PASSED
        rule = f"A runtime should refuse this case: {trial.problem}."
        return Verdict("advisory", "accepted-invalid", f"accepted though {trial.problem}", rule)
    forbidden = forbidding(trial)
    if forbidden and reply.status == "error":
        return PASSED
    outcome = "advisory" if forbidden else "failed"
    return Verdict(outcome, reply.status, reply.message, forbidden or _RULES[reply.status])


def forbidding(trial: Trial) -> str | None:
    """What ONNX forbids in a valid case, so that a runtime may refuse it."""
    return operator_of(trial.sent).forbidden(trial.sent) if trial.sent.is_single else None
