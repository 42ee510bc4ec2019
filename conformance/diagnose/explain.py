"""Learn what a shrunk failure depends on, and test that on fresh cases in and around it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...reports.causes import Cause, covers
from ..generate import edits
from ..generate.choices import Seeded
from ..generate.common import OPSET, VALUE_FLAGS
from ..generate.features import LENGTHS, Count
from ..generate.plan import Plan
from ..run.outcome import Sighting
from ..run.trial import Trial
from .learn import Learner
from .reproduce import Reproduction
from .vary import Variations

# Fresh cases: at the start, for each round of testing a cause, and for the last count of its rate.
_FIRST, _INSIDE, _OUTSIDE, _ROUNDS, _FINAL = 80, 24, 12, 4, 48
# So many draws are made for each case that is wanted, since most miss a narrow region.
_DRAWS_A_CASE = 12
# An effect or a message is part of a cause if this share of its failures has it.
_TYPICAL = 0.6
_TELLING_LENGTH = 16


@dataclass
class Explanation:
    cause: dict[str, list[str]]
    # Of so many fresh cases inside the cause, so many failed. None if it was not tested.
    holds: tuple[int, int] | None = None
    effect: str = ""
    failing_dtypes: list[str] = field(default_factory=list)
    passing_dtypes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The failures and passes that it rests on.
    evidence: list[Sighting] = field(default_factory=list)


def explain(found: Reproduction, plan: Plan, is_new: Callable[[Sighting], bool]) -> Explanation:
    """`is_new` says whether no other finding explains a failure. The others are no evidence."""
    facts = found.outcome.facts
    result = Explanation(
        {name: [facts[name]] for name in ("op", "kind", "invalid") if name in facts}
    )
    if found.cut_short:
        result.notes.append("shrinking ran out of time, so a smaller case may fail too")
    if found.repeatable == "after other cases":
        result.cause["repeatable"] = [found.repeatable]
        count = len(found.predecessors)
        cases = "case" if count == 1 else "cases"
        result.notes.append(f"passes alone; needs the {count} {cases} before it")
    elif found.repeatable == "sometimes":
        _explain_race(found, result)
    elif found.outcome.trial.is_editable and "invalid" not in facts:
        _Inquiry(found, plan, is_new).complete(result)
    return result


def unexplained(found: Reproduction, reason: str) -> Explanation:
    facts = found.outcome.facts
    names = ("op", "kind", "invalid" if "invalid" in facts else "dtype")
    cause = {name: [facts[name]] for name in names if name in facts}
    return Explanation(cause, notes=[f"not fully shrunk: {reason}"])


def _explain_race(found: Reproduction, result: Explanation) -> None:
    """A fresh case that passes proves nothing here, so the cause is what survived shrinking."""
    facts = found.outcome.facts
    if found.wrong_runs:
        result.notes.append(f"wrong in {found.wrong_runs} of {found.runs} runs")
    else:
        result.notes.append(f"seen once, and not in {found.runs} more runs")
    result.cause["repeatable"] = [found.repeatable]
    if (size := LENGTHS.index(facts.get("elements", "0"))) > 3:
        result.cause["elements"] = list(LENGTHS[size - 1 :])


class _Inquiry:
    def __init__(self, found: Reproduction, plan: Plan, is_new: Callable[[Sighting], bool]) -> None:
        self._found, self._is_new, self._subject = found, is_new, plan.subject
        self._witness = found.outcome
        self._vary, self._choices = Variations(plan, found.outcome.trial.case), Seeded("inquiry")
        self._failing = [found.outcome.trial.case]
        self._evidence = [each for each in found.tried if self._counts(each)]
        self._sign: Cause = {}

    def complete(self, result: Explanation) -> None:
        self._found.allow(0.3)
        self._run(map(Trial, self._vary.one_at_a_time()))
        self._found.allow(0.2)
        self._run(self._fresh({}, _FIRST, lambda _: True))
        self._found.allow(0.6)
        cause = self._learn()
        for _ in range(_ROUNDS):
            self._test(cause)
            cause, tested = self._learn(), cause
            if cause == tested:
                break
        self._found.allow(0.3)
        inside = self._run(self._inside(cause, _FINAL, near=False))
        inside += self._run(self._inside(cause, _FINAL - len(inside), near=True))
        result.holds = len(inside), sum(each.symptom == self._witness.symptom for each in inside)
        result.cause |= {name: list(values) for name, values in {**cause, **self._sign}.items()}
        result.effect = next(iter(self._sign.get("effect", ())), "")
        result.evidence = self._evidence
        self._compare_dtypes(cause, result)
        self._compare_variants(result)
        result.notes += self._size_notes()

    def _test(self, cause: Cause) -> None:
        self._run(self._inside(cause, _INSIDE // 2, near=False))
        self._run(self._inside(cause, _INSIDE // 2, near=True))
        for name in cause:
            rest = {other: values for other, values in cause.items() if other != name}
            self._run(
                self._fresh(rest, _OUTSIDE, lambda f, r=rest: covers(r, f) and not covers(cause, f))
            )

    def _inside(self, cause: Cause, count: int, *, near: bool) -> Iterator[Trial]:
        return self._fresh(cause, count, lambda facts: covers(cause, facts), near=near)

    def _fresh(
        self,
        cause: Cause,
        count: int,
        wanted: Callable[[Mapping[str, str]], bool],
        near: bool | None = None,
    ) -> Iterator[Trial]:
        """Up to `count` cases, drawn near a failure or with no regard to one; by default both."""
        for turn in range(count * _DRAWS_A_CASE):
            if not count or not self._found.has_time:
                return
            if near or (near is None and turn % 2):
                case = self._vary.near(self._choices.pick(self._failing))
            else:
                case = self._vary.anywhere(cause)
            if case and wanted((trial := Trial(case)).facts):
                count -= 1
                yield trial

    def _run(self, trials: Iterator[Trial]) -> list[Sighting]:
        """Run cases while there is time, and return those that are evidence."""
        new = []
        for trial in trials:
            if not self._found.has_time:
                break
            sighting = self._found.run(trial)[0].sighting()
            if self._counts(sighting):
                new.append(sighting)
                if (
                    self._is_failure(sighting)
                    and trial.case.size <= 4 * self._failing[0].size + 512
                ):
                    self._failing.append(trial.case)
        self._evidence += new
        return new

    def _counts(self, sighting: Sighting) -> bool:
        if sighting.symptom == self._witness.symptom:
            return self._is_new(sighting)
        return sighting.symptom[0] == "passed"

    def _is_failure(self, sighting: Sighting) -> bool:
        return sighting.symptom == self._witness.symptom and covers(self._sign, sighting.facts)

    def _learn(self) -> Cause:
        """First what the failures look like, then where those that look so occur."""
        self._sign = self._typical_sign()
        usable = [e for e in self._evidence if self._is_failure(e) or e.symptom[0] == "passed"]
        subject = self._subject
        features = (*subject.features, subject.empty, *VALUE_FLAGS)
        words = [f.name for f in features if not isinstance(f, Count) and f is not OPSET]
        lengths = [*(extent.name for extent in subject.extents), "size", "last_axis"]
        facts, failed = [each.facts for each in usable], list(map(self._is_failure, usable))
        return Learner(self._witness.facts, facts, failed, words, lengths).cause()

    def _typical_sign(self) -> Cause:
        """The witness's message or effect, if the failures around it share that."""
        failures = [e.facts for e in self._evidence if e.symptom == self._witness.symptom]
        signs = [{"effect": [effect]} for effect in self._witness.effects]
        if message := self._witness.facts.get("message"):
            signs.append({"message": [message]})
        shares = [np.mean([1, *(covers(sign, each) for each in failures)]) for sign in signs]
        best = max(shares, default=0)
        typical = (
            s for s, share in zip(signs, shares, strict=True) if share >= max(best - 0.02, _TYPICAL)
        )
        return next(typical, {})

    def _compare_dtypes(self, cause: Cause, result: Explanation) -> None:
        rest = {name: values for name, values in cause.items() if name != "dtype"}
        failing = {self._witness.facts["dtype"]: None}
        passing = {}
        for each in self._evidence:
            if self._is_failure(each) and covers(cause, each.facts):
                failing[each.facts["dtype"]] = None
            elif each.symptom[0] == "passed" and covers(rest, each.facts):
                passing[each.facts["dtype"]] = None
        result.failing_dtypes = list(failing)
        result.passing_dtypes = [name for name in passing if name not in failing]

    def _compare_variants(self, result: Explanation) -> None:
        found = self._found
        if own := self._witness.reply.variant:
            outcomes = found.run(self._witness.trial, every_variant=True)
            if not all(map(found.matches, outcomes)):
                failing = {own, *(each.reply.variant for each in outcomes if found.matches(each))}
                result.cause["variant"] = sorted(failing)

    def _size_notes(self) -> Iterator[str]:
        """For each axis that stayed long, a shorter length at which the case passes."""
        case, subject = self._witness.trial.case, self._subject
        for axis in subject.axes(case):
            length = axis.length(case)
            if axis.extent is None or length <= _TELLING_LENGTH:
                continue
            for shorter in (length - 1, length - max(1, length // 64), length // 2):
                cut = edits.apply(lambda now, a=axis, n=shorter: a.keep(now, np.arange(n)), case)
                if cut and not self._found.matches(self._found.run(Trial(cut))[0]):
                    now, then = (subject.lengths(each)[axis.extent] for each in (case, cut))
                    name = axis.extent.name
                    yield f"size matters: fails with {name} = {now:,}, not with {then:,}"
                    break
