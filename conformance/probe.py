"""A case on its way to an executor, and the verdict on what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from onnx import ModelProto

from ..executors.runner import Reply
from ..reference.case import Case
from ..reference.contract import problem
from ..reference.operators import operator_of
from ..reference.oracle import Expectation, OracleError, expect
from ..reference.verdict import PASSED, Verdict, judge
from . import features
from .subject import Corruption, Law

_RULES = {
    "crash": "No model and no input may crash a runtime.",
    "hang": "No model and no input may hang a runtime.",
    "input-changed": "An operator leaves its inputs as they were.",
    "malformed": "A model with one output gives one tensor.",
    "error": "The case is valid ONNX. A runtime runs it, or declares that it does not support it.",
}
UNSUPPORTED = Verdict("unsupported")


@dataclass(frozen=True, eq=False)
class Probe:
    case: Case  # valid, unless it was read from a file
    # Features that cannot be measured on the case, such as the pattern it was drawn with.
    labels: Mapping[str, Any] = field(default_factory=dict)
    corrupt: Corruption | None = None  # applied before sending
    law: Law | None = None
    repeats: int = 1
    stored: np.ndarray | None = None  # the output that a test file gives

    @cached_property
    def sent(self) -> Case:
        return self.corrupt(self.case) if self.corrupt else self.case

    @cached_property
    def problem(self) -> str | None:
        """Why the case as sent is invalid."""
        return problem(self.sent) if "invalid" in self.labels else None

    @cached_property
    def model(self) -> ModelProto:
        return self.sent.model()

    @cached_property
    def model_bytes(self) -> bytes:
        return self.model.SerializeToString()

    @cached_property
    def expectation(self) -> Expectation:
        return expect(self.sent, self.model)

    @cached_property
    def bins(self) -> dict[str, Any]:
        """The features that decide which coverage bins it counts in."""
        if "invalid" in self.labels:
            return {"invalid": self.labels["invalid"]}
        return {**self.labels, **features.measure(self.case)}

    @cached_property
    def features(self) -> dict[str, str]:
        """The features that a cause or a known-failure rule can name."""
        named = {key: self.labels[key] for key in ("invalid", "law") if key in self.labels}
        if self.is_fixed:
            return {"op": self.case.op, **named}
        return features.describe(self.case) | named

    @property
    def is_fixed(self) -> bool:
        """Whether it is invalid with no valid case behind it, and so cannot be edited."""
        return "invalid" in self.labels and not self.corrupt

    def with_case(self, case: Case) -> "Probe":
        return Probe(case, self.labels, self.corrupt)

    def check_stored(self) -> None:
        """An output from a test file is a second opinion on the oracle."""
        if self.stored is not None and not self.problem:
            verdict = judge(self.case, self.expectation.output, self.stored)
            if verdict.outcome == "failed":
                source = self.labels["source"]
                raise OracleError(f"the output in {source} is not the oracle's: {verdict.summary}")

    def assess(self, reply: Reply) -> Verdict:
        if reply.status == "unsupported":
            return UNSUPPORTED
        if reply.status in ("crash", "hang"):
            return Verdict("failed", reply.status, reply.message, _RULES[reply.status])
        if self.problem:
            if reply.status == "error":
                return PASSED
            rule = f"A runtime should refuse this case: {self.problem}."
            return Verdict("advisory", "accepted-invalid", f"accepted though {self.problem}", rule)
        if reply.output is not None and reply.status == "ok":
            return judge(self.sent, self.expectation.output, reply.output)
        forbidden = operator_of(self.sent).forbidden(self.sent)
        if forbidden and reply.status == "error":
            return PASSED
        outcome = "advisory" if forbidden else "failed"
        return Verdict(outcome, reply.status, reply.message, forbidden or _RULES[reply.status])

    def assess_all(self, replies: list[Reply]) -> list["Attempt"]:
        """Judge each variant's reply. Those that share an output are judged once."""
        attempts: list[Attempt] = []
        for reply in replies:
            twins = (a for a in attempts if reply.status == "ok" and a.reply.output is reply.output)
            twin = next(twins, None)
            attempts.append(Attempt(self, reply, twin.verdict if twin else self.assess(reply)))
        return attempts


@dataclass(frozen=True)
class Attempt:
    probe: Probe
    reply: Reply
    verdict: Verdict

    @property
    def is_bad(self) -> bool:
        return self.verdict.outcome in ("failed", "advisory")

    @property
    def symptom(self) -> tuple[str, str]:
        return self.verdict.outcome, self.verdict.kind

    @property
    def features(self) -> dict[str, str]:
        variant = {"variant": self.reply.variant} if self.reply.variant else {}
        return self.probe.features | {"kind": self.verdict.kind} | variant


def probe_of(case: Case, labels: Mapping[str, Any] | None = None, **fields: Any) -> Probe:
    """A probe for a case from a file, which may be invalid."""
    invalid = {"invalid": "from a file"} if problem(case) else {}
    return Probe(case, invalid | dict(labels or {}), **fields)
