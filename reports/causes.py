"""A cause: the facts that a failure depends on, each with the values at which it fails.

A fact is a feature, such as `dtype`, or is worked out from a case's numbers: the remainder
`columns % 4`, or a comparison such as `rows > columns` and `abs(k) >= 256`, which is yes or no.
"""

import operator
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

Cause = Mapping[str, Sequence[str]]
# Among a case's facts, this goes before the name of a number.
NUMBER = "#"
# A wrong answer can show several effects. A cause names one of them.
EFFECT_SEPARATOR = "; "
_SIGNS = ("op", "kind", "effect", "message", "repeatable", "variant")
_COMPARISONS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
_EXPRESSION = re.compile(r"\s*([\w()]+)\s*(%|[<>]=?|[=!]=)\s*(-?\d{1,400}|[\w()]+)\s*")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>")
_FIGURE = re.compile(r"0x[0-9a-fA-F]+|-?\d+")
_DEEPEST_BRACKETS, _LONGEST_GIST = 4, 300
# With more, the message quotes something that changes from case to case, so its like match too.
_MOST_EXACT_MESSAGES = 4
_ALIKE = 0.8  # the share of their words that two messages of one check have in common


def covers(cause: Cause, facts: Mapping[str, str]) -> bool:
    for name, values in cause.items():
        if name == "effect":
            if set(values).isdisjoint(facts.get(name, "").split(EFFECT_SEPARATOR)):
                return False
        elif name == "message" and len(values) > _MOST_EXACT_MESSAGES:
            if not any(are_alike(each, facts.get(name, "")) for each in values):
                return False
        elif _word(name, facts) not in values:
            return False
    return True


@lru_cache(4096)
def are_alike(first: str, second: str) -> bool:
    """Whether two messages differ in a few words only, such as the name of a type."""
    return SequenceMatcher(None, first.split(), second.split()).ratio() >= _ALIKE


@lru_cache(4096)
def expression(name: str) -> tuple[str, str, str] | None:
    """The two sides of a remainder or a comparison, with its sign between them."""
    match = _EXPRESSION.fullmatch(name)
    return (match[1], match[2], match[3]) if match else None


def subjects_of(cause: Cause) -> set[str]:
    """The features and numbers that a cause speaks of, whatever it says of them."""
    names = set()
    for name in cause:
        left, _, right = expression(name) or (name, "", "0")
        names |= {left} if is_integer(right) else {left, right}
    return names


def where_of(cause: Cause) -> Cause:
    """The conditions on a case, without those on how it fails."""
    return {name: values for name, values in cause.items() if name not in _SIGNS}


def is_integer(word: str) -> bool:
    return word.removeprefix("-").isdecimal()


def gist(message: str, *ops: str) -> str:
    """A message without what changes from case to case: the operators, numbers and shapes."""
    for _ in range(_DEEPEST_BRACKETS):
        message = _BRACKETED.sub("", message)
    for op in ops:
        message = re.sub(rf"\b{re.escape(op)}\b", "", message)
    return " ".join(_FIGURE.sub("#", message).split())[:_LONGEST_GIST]


def _word(name: str, facts: Mapping[str, str]) -> str | None:
    parts = expression(name)
    if parts is None:
        return facts.get(name)
    left, sign, right = parts
    a, b = facts.get(NUMBER + left, ""), facts.get(NUMBER + right, right)
    if not (is_integer(a) and is_integer(b)):  # such as the size of an input that is absent
        return None
    if sign == "%":
        return str(int(a) % int(b)) if int(b) else None
    return "yes" if _COMPARISONS[sign](int(a), int(b)) else "no"
