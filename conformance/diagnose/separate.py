"""Whether two groups of failures are the work of one fault or of two.

Seen from outside, one fault has many faces: a wrong address gives a misplaced value here and an
error there. But its failures share what makes the faulty code run, such as a negative index. So
two groups are one fault unless they have little in common, or differ both in where they lie and
in what happened to the answer.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from ...reference.effects import EFFECTS, MISPLACED
from ...reports.causes import EFFECT_SEPARATOR, Cause, covers, expression, is_integer
from ..generate.choices import Seeded
from ..generate.common import DTYPE
from ..generate.plan import Plan
from ..run.facts import facts_of
from .learn import Facts, Learner

# An effect belongs to a group if this share of its failures shows it.
_NEARLY_ALL = 0.8
# Conditions that a larger share of ordinary cases meets are little to have in common.
_WIDE = 0.6
# A group lies in a place of its own if that holds at most this share of the cases around both.
_NARROWER = 0.7
_MOSTLY, _FEW_CONDITIONS, _SMALL_LENGTH, _FEW_DTYPES = 0.7, 2, 32, 9
# Any wrong address shows as this under some modes, and under others not.
_VAGUE = (MISPLACED,)
_ORDINARY_CASES = 200
# With more, the message quotes something that changes from case to case.
_MOST_MESSAGES = 4


def are_two_faults(
    plan: Plan, first: Sequence[Facts], second: Sequence[Facts], passes: Sequence[Facts]
) -> bool:
    groups = [_Group(plan, each, passes) for each in (first, second)]
    both = _Group(plan, [*first, *second], passes)
    apart = sum(group.lies_apart_in(both) for group in groups)
    differences = _lacking(first, second) + _lacking(second, first)
    if set(shared_effects([*first, *second])) - set(_VAGUE):
        differences = 0
    # Two groups always lie in "this value or that one", which is nothing in common.
    common = {name: v for name, v in both.cause.items() if len(v) == 1 or name == DTYPE.name}
    if _is_one_refusal(first, second, both, common):
        return False
    if _share(plan, common) > _WIDE:
        return apart == 2 or (apart == 1 and differences > 0)
    in_own_code = sum(group.selects_within(both) for group in groups)
    if in_own_code == 2 and both.rate < _MOSTLY:
        return True
    return in_own_code > 0 and differences == 2


def _is_one_refusal(
    first: Sequence[Facts], second: Sequence[Facts], both: "_Group", common: Cause
) -> bool:
    """Errors that together fill one plain region, where each input trips a check of its own."""
    if first[0]["kind"] != second[0]["kind"] or "message" not in first[0]:
        return False
    is_plain = common == both.cause or first[0]["message"] == second[0].get("message")
    return bool(both.cause) and is_plain and both.rate >= _NEARLY_ALL


class _Group:
    """Some failures, and the conditions on shapes, types and spellings that they all meet."""

    def __init__(self, plan: Plan, failures: Sequence[Facts], passes: Sequence[Facts]) -> None:
        self.cause = Learner(plan.subject, failures, passes, with_values=False).necessary()
        self.share = _share(plan, self.cause)
        self.rate = len(failures) / (len(failures) + sum(covers(self.cause, x) for x in passes))
        # A kernel picks its code by type, mode, rank and large sizes, and seldom by much else.
        selectors = {name: v for name, v in self.cause.items() if _selects_code(plan, name, v)}
        if self.rate < _MOSTLY:  # then bounds only fence in what the words cannot say
            selectors = {name: v for name, v in selectors.items() if not expression(name)}
        self.share_of_code = _share(plan, selectors)

    def lies_apart_in(self, whole: "_Group") -> bool:
        is_plain = self.rate >= _NEARLY_ALL and len(self.cause) <= _FEW_CONDITIONS
        if is_plain and self.share <= _NARROWER * whole.share:
            return True
        return self.selects_within(whole)

    def selects_within(self, whole: "_Group") -> bool:
        return self.share_of_code <= _NARROWER * whole.share_of_code


def _selects_code(plan: Plan, name: str, values: Sequence[str]) -> bool:
    left, sign, right = expression(name) or (name, "", "")
    if sign in ("", "%"):
        return not sign and len(values) <= (_FEW_DTYPES if name == DTYPE.name else 2)
    counts = [feature.name for feature in plan.subject.features]
    return is_integer(right) and (abs(int(right)) > _SMALL_LENGTH or left in counts)


def common_to(plan: Plan, failures: Sequence[Facts], passes: Sequence[Facts]) -> Cause:
    """What some failures all have: conditions on the case, and a message or an effect."""
    cause = dict(Learner(plan.subject, failures, passes).necessary())
    messages = Counter(each.get("message", "") for each in failures)
    if "" not in messages and len(messages) <= _MOST_MESSAGES:
        return cause | {"message": list(messages)}
    # The least telling effect is the one that holds most surely of the next failure.
    always = [
        e for e in shared_effects(failures) if all(covers({"effect": [e]}, f) for f in failures)
    ]
    return cause | {"effect": always[-1:]} if always else cause


def shared_effects(failures: Sequence[Facts]) -> list[str]:
    """What happened to nearly all of some wrong answers, the most telling first."""
    counts = Counter(e for each in failures for e in each.get("effect", "").split(EFFECT_SEPARATOR))
    return [effect for effect in EFFECTS if counts[effect] >= _NEARLY_ALL * len(failures)]


def _lacking(first: Sequence[Facts], second: Sequence[Facts]) -> bool:
    """Whether nearly all of the first failures show something that few of the second do."""
    signs = [{"effect": [effect]} for effect in shared_effects(first) if effect not in _VAGUE]
    signs += [{name: [first[0][name]]} for name in ("kind", "message") if name in first[0]]

    def share(sign: Cause, failures: Sequence[Facts]) -> float:
        return sum(covers(sign, each) for each in failures) / len(failures)

    return any(share(s, first) >= _NEARLY_ALL > 1 - _NEARLY_ALL >= share(s, second) for s in signs)


def _share(plan: Plan, cause: Cause) -> float:
    """How many ordinary cases meet some conditions."""
    cases = _ordinary(plan)
    return (sum(covers(cause, each) for each in cases) + 1) / (len(cases) + 1)


@cache
def _ordinary(plan: Plan) -> list[Facts]:
    choices = Seeded("ordinary")
    drawn = (plan.draw(choices, {DTYPE: choices.pick(plan.dtypes)}) for _ in range(_ORDINARY_CASES))
    return [facts_of(plan.subject, case) for case in drawn]
