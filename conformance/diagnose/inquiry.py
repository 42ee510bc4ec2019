"""Learn what a shrunk failure depends on, and test that on fresh cases in and around it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...reports.causes import Cause, covers, where_of
from ..generate import edits
from ..generate.choices import Seeded
from ..generate.plan import Plan
from ..run.outcome import Sighting, forbidding
from ..run.trial import Trial
from .findings import Explanation, OpenFinding
from .learn import Facts, Learner
from .losses import losses_in, share_a_loss
from .needs import are_of_two_faults, needs_of_both
from .reproduce import Reproduction
from .separate import are_two_faults, common_to, messages_like, shared_effects, with_message_of
from .vary import Variations

# Fresh cases: at the start, for each round of testing a cause, and for the last count of its rate.
_FIRST, _INSIDE, _OUTSIDE, _ROUNDS, _FINAL = 80, 24, 16, 4, 64
# So many draws are made for each case that is wanted, since most miss a narrow region.
_DRAWS_A_CASE = 10
_TELLING_LENGTH = 16
_WITHOUT_AN_ANSWER = {"error", "crash", "hang"}
_ONLY_OPEN_CASES = "tried only on cases that ONNX forbids or leaves open, as it does this one"


class Inquiry:
    def __init__(self, found: Reproduction, plan: Plan, others: Sequence[OpenFinding]) -> None:
        self._found, self._plan, self._others = found, plan, others
        self._witness = found.outcome
        self._vary, self._choices = Variations(plan, found.outcome.trial.case), Seeded("inquiry")
        self._hidden = self._hidden_regions()
        # Most runtimes earn many advisories, and none of them fails a run.
        self._brevity = 2 if self._witness.verdict.outcome == "advisory" else 1
        self._needs = found.sighting(found.outcome).needs
        self._failures: list[Facts] = [self._witness.facts]
        self._passes: list[Facts] = []
        self._has_joined = False  # a finding on file
        self._near = [found.outcome.trial.case]  # failing cases to vary further
        for sighting in found.tried:
            self._take(sighting)

    def explain(self) -> tuple[Explanation, OpenFinding | None]:
        """The failure's cause. If it is a fault on file, that finding and the cause of both."""
        self._found.allow(0.3)
        self._run(map(Trial, self._vary.one_at_a_time()))
        self._found.allow(0.2)
        self._run(self._fresh({}, _FIRST, lambda _: True))
        own, cause = self._refine()
        same = next((each for each in self._others if self._is_same_fault(each, own, cause)), None)
        if same:
            self._failures, self._passes = [*same.failures, *own], [*same.passes, *self._passes]
            self._others = [each for each in self._others if each is not same]
            self._hidden, self._has_joined = self._hidden_regions(), True
            self._needs = needs_of_both(same.needs, self._needs)
            own, cause = self._refine()
        self._found.allow(0.3)
        where = where_of(cause)
        inside = self._run(self._inside(where, 3 * _FINAL // 4, near=False))
        inside += self._run(self._inside(where, _FINAL - len(inside) * self._brevity, near=True))
        kinds = list(dict.fromkeys(each["kind"] for each in own))
        result = Explanation(
            {"op": [self._plan.subject.name], "kind": kinds}
            | {n: list(v) for n, v in cause.items()},
            holds=(len(inside), sum(not self._is_absent(each) for each in inside)),
            notes=list(self._size_notes()),
            failures=own,
            passes=self._passes,
            needs=self._needs,
        )
        if self._witness.verdict.outcome == "failed" and forbidding(self._witness.trial):
            result.notes.append(_ONLY_OPEN_CASES)
        if variants := self._failing_variants():
            older = same.finding.cause.get("variant", ()) if same else variants
            result.cause |= {"variant": sorted({*variants, *older})} if older else {}
        return result, same

    def _refine(self) -> tuple[list[Facts], Cause]:
        """Learn a cause and test it, until the test no longer changes it."""
        self._found.allow(0.6)
        own, cause = self._learn()
        for _ in range(_ROUNDS):
            self._test(where_of(cause))
            (own, cause), tested = self._learn(), cause
            if cause == tested:
                break
        return own, cause

    def _is_same_fault(self, other: OpenFinding, own: Sequence[Facts], cause: Cause) -> bool:
        if not other.failures or other.outcome != self._witness.verdict.outcome:
            return False
        facts, theirs = self._witness.facts, other.finding.features
        if losses_in(facts) and losses_in(theirs):
            return share_a_loss(facts, theirs)
        causes = where_of(cause), where_of(other.finding.cause)
        is_one_place = covers(causes[0], theirs) and covers(causes[1], facts)
        if are_of_two_faults(other.needs, self._needs, in_one_place=is_one_place):
            return False
        # A crash is too grave to stand behind another kind, and a wrong answer behind an error.
        old, new = other.finding.kind, self._witness.verdict.kind
        if old != new and (old in _WITHOUT_AN_ANSWER or new in ("crash", "hang")):
            return False
        older = other.failures
        if old == new == "error":  # a few strays with the other's message are no tie between them
            older, own = with_message_of(theirs, older), with_message_of(facts, own)
        return not are_two_faults(self._plan, older, own, [*other.passes, *self._passes])

    def _hidden_regions(self) -> list[Cause]:
        """Where another fault may hide this one, neither a pass nor a failure tells anything."""
        steady = (each for each in self._others if each.finding.severity != "advisory")
        causes = (c for each in steady for c in each.finding.causes if "repeatable" not in c)
        return [each for each in map(where_of, causes) if not covers(each, self._witness.facts)]

    def _test(self, cause: Cause) -> None:
        """Run fresh cases inside a cause, and ones that miss it by one condition."""
        self._run(self._inside(cause, _INSIDE // 2, near=False))
        self._run(self._inside(cause, _INSIDE // 2, near=True))
        for name in cause:
            rest = {other: values for other, values in cause.items() if other != name}

            def is_just_outside(facts: Facts, rest: Cause = rest) -> bool:
                return covers(rest, facts) and not covers(cause, facts)

            self._run(self._fresh(rest, _OUTSIDE, is_just_outside))

    def _inside(self, cause: Cause, count: int, *, near: bool) -> Iterator[Trial]:
        return self._fresh(cause, count, lambda facts: covers(cause, facts), near=near)

    def _fresh(
        self, cause: Cause, count: int, wanted: Callable[[Facts], bool], near: bool | None = None
    ) -> Iterator[Trial]:
        """Up to `count` cases, drawn near a failure or with no regard to one; by default both."""
        count //= self._brevity
        for turn in range(count * _DRAWS_A_CASE):
            if not count or not self._found.has_time:
                return
            if near or (near is None and turn % 2):
                case = self._vary.near(self._choices.pick(self._near))
            else:
                case = self._vary.anywhere(cause)
            if case and wanted((trial := Trial(case)).facts):
                count -= 1
                yield trial

    def _run(self, trials: Iterator[Trial]) -> list[Sighting]:
        """Run cases while there is time, and return those that were judged."""
        judged = []
        for trial in trials:
            if not self._found.has_time:
                break
            outcome = self._found.run(trial)[0]
            sighting = outcome.sighting() if self._needs is None else self._found.sighting(outcome)
            if sighting.symptom[0] != "unsupported":
                judged.append(sighting)
            if self._take(sighting) and trial.size <= 4 * self._witness.trial.size + 512:
                self._near.append(trial.case)
        return judged

    def _take(self, sighting: Sighting) -> bool:
        """Add a sighting to the evidence. Return whether it is a failure like the witness."""
        if self._is_hidden(sighting):
            return False
        if self._is_absent(sighting):
            self._passes.append(sighting.facts)
            return False
        is_like = (
            sighting.symptom[0] == self._witness.symptom[0] and sighting.symptom[1] in self._kinds
        )
        if self._needs is not None and sighting.symptom[1] == "wrong-values":
            is_like = is_like and sighting.needs == self._needs
        if self._has_joined and sighting.symptom[1] == "error":  # `_learn` can no longer part them
            is_like = is_like and bool(
                messages_like(sighting.facts.get("message", ""), self._failures)
            )
        if is_like and not any(each.explains(sighting, self._others) for each in self._others):
            self._failures.append(sighting.facts)
            return True
        return False

    @property
    def _kinds(self) -> set[str]:
        """The witness's, and that of the finding which it has joined."""
        return {self._witness.verdict.kind, self._failures[0]["kind"]}

    def _is_hidden(self, sighting: Sighting) -> bool:
        return any(covers(region, sighting.facts) for region in self._hidden)

    def _is_absent(self, sighting: Sighting) -> bool:
        """Whether this fault does not show on a case, though another may."""
        outcome, kind = sighting.symptom
        if outcome in ("passed", "unsupported"):
            return outcome == "passed"
        if self._needs is not None and sighting.needs is not None:
            return not self._needs <= sighting.needs
        # An error or a crash could hide a wrong value, and nothing hides those.
        return kind not in self._kinds and self._kinds <= _WITHOUT_AN_ANSWER

    def _learn(self) -> tuple[list[Facts], Cause]:
        """The failures that are this fault's, and what they all have in common."""
        own, passes = self._failures, self._passes
        if share_a_loss(self._witness.facts, own[0]):
            own = [each for each in own if share_a_loss(self._witness.facts, each)]
            losses = list(dict.fromkeys(losses_in(each)[0] for each in own))
            return own, {**common_to(self._plan, own, passes), "effect": losses}
        # Once it has joined a finding, both witnesses stay together.
        for part in (each for each in self._parts() if covers(each, self._witness.facts)):
            inside = [each for each in own if covers(part, each)]
            outside = [each for each in own if not covers(part, each)]
            if outside and are_two_faults(self._plan, inside, outside, passes, at_a_glance=True):
                own = inside
                # The other fault reaches across the divide, and its failures there would blur this.
                around = [each for each in passes if not covers(where_of(part), each)]
                theirs = Learner(self._plan.subject, outside, around).necessary()
                if not covers(theirs, self._witness.facts) and not covers(theirs, own[0]):
                    own = [each for each in own if not covers(theirs, each)]
        return own, common_to(self._plan, own, passes)

    def _parts(self) -> Iterator[Cause]:
        """Ways to set the witness's like apart from the failures of a second fault."""
        learner = Learner(self._plan.subject, self._failures, self._passes)
        likeliest = learner.likeliest()
        yield from ({name: values} for name, values in learner.likeliest(in_words=True).items())
        yield from ({name: values} for name, values in likeliest.items())
        if len(likeliest) > 1:
            yield likeliest
        first = self._failures[0]
        yield from ({"effect": [effect]} for effect in shared_effects([first]))
        if message := first.get("message"):
            yield {"message": messages_like(message, self._failures)}

    def _failing_variants(self) -> set[str]:
        """The kernel variants that fail on the witness, if some others do not."""
        found, own = self._found, self._witness.reply.variant
        outcomes = found.run(self._witness.trial, every_variant=True) if own else []
        if all(map(found.matches, outcomes)):
            return set()
        return {own, *(each.reply.variant for each in outcomes if found.matches(each))}

    def _size_notes(self) -> Iterator[str]:
        """For each axis that stayed long, a shorter length at which the case passes."""
        case, subject = self._witness.trial.case, self._plan.subject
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
