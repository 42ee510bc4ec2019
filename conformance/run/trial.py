"""A case on its way to an executor."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from onnx import ModelProto

from ...reference.case import Case
from ...reference.contract import problem
from ...reference.graphs import settled
from ...reference.operators import bulk
from ...reference.oracle import Expectation, OracleError, expect
from ...reference.schema import InvalidCase
from ...reference.verdict import in_order_of, judge
from ...reports.model import GRAPHS
from ..generate.features import Feature, Pins, Value
from ..generate.plan import INVALID
from ..generate.subject import Subject
from ..operators import SUBJECTS
from .facts import facts_of, graph_facts


@dataclass(frozen=True, eq=False)
class Trial:
    case: Case  # valid, unless it was read from a file
    # What it was drawn with. With `INVALID`, that corruption is applied before it is sent.
    pins: Pins = field(default_factory=dict)
    repeats: int = 1
    may_hang: bool = False  # as a finding predicts, so that it is not waited for long
    # In a record: the digest of its stretch of cases, and its position there.
    place: tuple[str, int] | None = None
    # For a case from a file: where it is, the outputs stored there, and how it is invalid.
    source: str = ""
    stored: tuple[np.ndarray, ...] = ()
    flaw: str = ""

    @cached_property
    def op(self) -> str:
        """The operator that it counts for. Glue has no row of its own."""
        return self.case.op if self.case.is_single and self.case.op in SUBJECTS else GRAPHS

    @property
    def subject(self) -> Subject:
        return SUBJECTS[self.op]

    @property
    def invalid(self) -> str:
        """The name of the way in which it is invalid, if it is."""
        return self.flaw or str(self.pins.get(INVALID, ""))

    @property
    def is_editable(self) -> bool:
        """Whether a valid case of one node stands behind it, to measure and to shrink."""
        return self.op != GRAPHS and not self.flaw

    @cached_property
    def size(self) -> int:
        """The elements in its inputs, or in its output if that has more."""
        return bulk(self.case) if self.is_editable else self.case.size

    @cached_property
    def sent(self) -> Case:
        if INVALID in self.pins:
            return self.subject.corruptions[self.invalid](self.case)
        return self.case

    @cached_property
    def problem(self) -> str | None:
        """Why the case as sent is invalid."""
        return problem(self.sent) if self.invalid else None

    @cached_property
    def broken_rule(self) -> str:
        """Its `problem` without the figures. One missing check lets all such cases through."""
        return "".join(filter(str.isalpha, self.problem or ""))

    @cached_property
    def model(self) -> ModelProto:
        return self.sent.model()

    @cached_property
    def expectation(self) -> Expectation:
        """Raises `OracleError` where the oracle fails, or outputs from a file contradict it."""
        expectation = expect(self.sent)
        stored = in_order_of(self.sent, expectation.outputs, self.stored)
        for maker, ours, theirs in zip(
            expectation.makers, expectation.outputs, stored, strict=False
        ):
            if (verdict := judge(maker, ours, theirs)).outcome == "failed":
                raise OracleError(
                    f"the output in {self.source} is not the oracle's: {verdict.summary}"
                )
        if self.source and not self.case.is_single:  # a drawn graph was checked as it was made
            self.case.evaluate(self._settled_outputs)
        return expectation

    def _settled_outputs(self, step: Case) -> tuple[np.ndarray, ...]:
        """Nothing can be said of a node that reads an output with several right values."""
        outputs = expect(step).outputs
        try:
            settled(step, outputs, {name for node in self.case.nodes for name in node.inputs})
        except InvalidCase as error:
            raise OracleError(str(error)) from None
        return outputs

    @cached_property
    def bins(self) -> dict[Feature[Any], Value]:
        """The features that decide which coverage bins it counts in."""
        if self.invalid:
            return {INVALID: self.invalid}
        if not self.is_editable:
            return {}
        return {**self.pins, **self.subject.measure(self.case)}

    @cached_property
    def facts(self) -> dict[str, str]:
        """What a cause or a known-failure rule can say of it."""
        if self.op == GRAPHS:
            facts = graph_facts(self.case)
        else:
            facts = facts_of(self.subject, self.case) if self.is_editable else {"op": self.op}
        return facts | {"invalid": self.invalid} if self.invalid else facts

    def with_case(self, case: Case) -> "Trial":
        """Another case, spoilt in the same way if this one is."""
        return Trial(case, {INVALID: self.invalid} if INVALID in self.pins else {})
