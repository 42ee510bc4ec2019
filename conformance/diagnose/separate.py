"""Whether two groups of failures that need the same things are the work of one fault or of two.

Seen from outside, one fault has many faces: a wrong address gives a misplaced value here and an
error there. But its failures share what makes the faulty code run, such as a high rank. So two
groups are one fault unless they lie far apart, or in different kernels.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from ...reference.effects import EFFECTS, MISPLACED
from ...reports.causes import EFFECT_SEPARATOR, Cause, are_alike, covers
from ..generate.choices import Seeded
from ..generate.common import DTYPE
from ..generate.plan import Plan
from ..run.facts import facts_of
from .learn import OF_VALUES, Facts, Learner

# An effect belongs to a group if this share of its failures shows it.
_NEARLY_ALL, _MOSTLY = 0.8, 0.6
# Two groups lie apart if what they have in common holds of many more ordinary cases than they do:
# so many times as many, and a further share of all.
_SLACK, _FAR, _A_LITTLE = 1.2, 0.3, 0.1
_PASSES_A_STRAY = 5
# Any wrong address shows as this under some modes, and under others not.
_VAGUE = (MISPLACED,)
# No wrong address leads to these.
_OWN_KINDS = {"wrong-dtype", "input-changed"}
_ORDINARY_CASES = 200
_MOST_MESSAGES = 8
# Fewer failures than this may all share a spelling by chance.
_TELLING = 8


def are_two_faults(
    plan: Plan,
    first: Sequence[Facts],
    second: Sequence[Facts],
    passes: Sequence[Facts],
    *,
    at_a_glance: bool = False,
) -> bool:
    """With `at_a_glance`, the second group has had no inquiry of its own, and may yet get one."""
    a, b, both = (_Group(plan, each, passes) for each in (first, second, [*first, *second]))
    if a.kind != b.kind and _OWN_KINDS & {a.kind, b.kind}:
        return True
    # Any two groups lie in "this value or that one", which is nothing in common.
    common = both.cause
    if apart := [name for name in common if _tells_apart(plan, name, first, second)]:
        left_out = [*OF_VALUES, *apart]
        common = Learner(plan.subject, [*first, *second], passes, left_out=left_out).necessary()
        common = {n: v for n, v in common.items() if not _tells_apart(plan, n, first, second)}
    differ = a.shows_more_than(b) and b.shows_more_than(a) and not a.effects & b.effects
    if a.kind == b.kind == "error":
        differ = not any(messages_like(each, second) for each in _messages(first))
    # A few failures do not show where their fault lies, and must not blur a clear cause.
    passes_between = sum(covers(both.cause, each) and not covers(a.cause, each) for each in passes)
    are_few = passes_between >= _PASSES_A_STRAY * len(second)
    are_strays = at_a_glance and are_few and a.rate >= _MOSTLY
    held = a.share if are_strays else a.share + b.share
    if _share(plan, common) >= _SLACK * held + (_A_LITTLE if differ else _FAR):
        return True
    if differ and a.kind == b.kind:
        # Errors that together fill one plain region are one fault, which trips several checks.
        is_filled = bool(common) and common == both.cause and both.rate >= _NEARLY_ALL
        return a.kind == "wrong-values" or not is_filled or _are_spelt_apart(plan, first, second)
    in_own_kernel = sum(each.share_of_kernels <= both.share_of_kernels / 2 for each in (a, b))
    return in_own_kernel == 2 or (in_own_kernel == 1 and differ)


def messages_like(message: str, failures: Sequence[Facts]) -> list[str]:
    return [other for other in _messages(failures) if are_alike(message, other)]


def with_message_of(witness: Facts, failures: Sequence[Facts]) -> list[Facts]:
    alike = messages_like(witness.get("message", ""), failures)
    return [each for each in failures if each.get("message", "") in alike] or [witness]


def _messages(failures: Sequence[Facts]) -> list[str]:
    return list(dict.fromkeys(each.get("message", "") for each in failures))


def _are_spelt_apart(plan: Plan, first: Sequence[Facts], second: Sequence[Facts]) -> bool:
    """Whether one problem gives one error when it is written one way, and else the other."""
    spellings = (each.name for each in plan.subject.features if each.is_spelling)
    is_telling = min(len(first), len(second)) >= _TELLING
    return is_telling and any(_tells_apart(plan, name, first, second) for name in spellings)


def _tells_apart(plan: Plan, name: str, first: Sequence[Facts], second: Sequence[Facts]) -> bool:
    """Whether two groups share no value of a feature. Which axis is empty matters little."""
    if name not in first[0] or name == plan.subject.empty.name:
        return False
    return {each[name] for each in first}.isdisjoint(each[name] for each in second)


class _Group:
    """Some failures, and the conditions on shapes, types and spellings that they all meet."""

    def __init__(self, plan: Plan, failures: Sequence[Facts], passes: Sequence[Facts]) -> None:
        subject, self._failures, self.kind = plan.subject, failures, failures[0]["kind"]
        self.effects = set(shared_effects(failures)) - set(_VAGUE)
        self.cause = cause = Learner(subject, failures, passes, left_out=OF_VALUES).necessary()
        self.share = _share(plan, cause)
        self.rate = len(failures) / (len(failures) + sum(covers(cause, each) for each in passes))
        # A runtime has a kernel for each type, and for each of several modes.
        modes = [subject.mode.name] if subject.mode and len(subject.mode.values) > 2 else []
        kernels = {name: cause[name] for name in (DTYPE.name, *modes) if name in cause}
        self.share_of_kernels = _share(plan, kernels)

    def shows_more_than(self, other: "_Group") -> bool:
        """Whether nearly all of its failures show something that few of the other's do."""
        first = self._failures[0]
        signs = [{"effect": [effect]} for effect in self.effects]
        signs += [{name: [first[name]]} for name in ("kind", "message") if name in first]
        return any(
            self._with(s) >= _NEARLY_ALL and other._with(s) <= 1 - _NEARLY_ALL for s in signs
        )

    def _with(self, sign: Cause) -> float:
        return sum(covers(sign, each) for each in self._failures) / len(self._failures)


def common_to(plan: Plan, failures: Sequence[Facts], passes: Sequence[Facts]) -> Cause:
    """What some failures all have: conditions on the case, and a message or an effect."""
    cause = dict(Learner(plan.subject, failures, passes).necessary())
    messages, unlike = _messages(failures), list[str]()
    for message in messages:
        if not any(are_alike(message, each) for each in unlike):
            unlike.append(message)
    if "" not in messages and len(unlike) <= _MOST_MESSAGES:
        return cause | {"message": list(dict.fromkeys([*unlike, *messages]))[:_MOST_MESSAGES]}
    # The least telling effect is the one that holds most surely of the next failure.
    always = [
        e for e in shared_effects(failures) if all(covers({"effect": [e]}, f) for f in failures)
    ]
    return cause | {"effect": always[-1:]} if always else cause


def shared_effects(failures: Sequence[Facts]) -> list[str]:
    """What happened to nearly all of some wrong answers, the most telling first."""
    counts = Counter(e for each in failures for e in each.get("effect", "").split(EFFECT_SEPARATOR))
    return [effect for effect in EFFECTS if counts[effect] >= _NEARLY_ALL * len(failures)]


def _share(plan: Plan, cause: Cause) -> float:
    """How many ordinary cases meet some conditions."""
    cases = _ordinary(plan)
    return (sum(covers(cause, each) for each in cases) + 1) / (len(cases) + 1)


@cache
def _ordinary(plan: Plan) -> list[Facts]:
    choices = Seeded("ordinary")
    drawn = (plan.draw(choices, {DTYPE: choices.pick(plan.dtypes)}) for _ in range(_ORDINARY_CASES))
    return [facts_of(plan.subject, case) for case in drawn]
