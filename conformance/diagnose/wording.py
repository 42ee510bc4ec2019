"""A cause as a sentence, in the words that its operator's features declare."""

from collections.abc import Mapping, Sequence

from ...reports.causes import Cause, expression, is_integer, where_of
from ..generate.common import FLAGS
from ..generate.features import LENGTHS
from ..generate.subject import Subject

# The headline or a note says these.
_UNSPOKEN = ("op", "kind", "repeatable", "effect", "message")
_SIGNS = {" >= ": " ≥ ", " <= ": " ≤ ", " == ": " = ", " != ": " ≠ "}
# Fewer fresh cases than this, though all failed, do not show that a cause always holds.
_CONVINCING = 20
# Fewer fresh failures than this do not show that the dtype plays no part.
_TELLING = 10
# With fewer, the cause is little more than a guess from the shrunk case.
_SUGGESTIVE = 4
_MOST_FLAWS = 3


def is_certain(holds: tuple[int, int] | None) -> bool:
    """Whether every fresh case inside a cause failed, of enough that were tried."""
    return holds is not None and holds[0] == holds[1] >= _CONVINCING


def sentence(subject: Subject, causes: Sequence[Cause], holds: tuple[int, int] | None) -> str:
    """Such as "only with a negative index, reduction add or mul; any dtype"."""
    features = {each.name: each for each in (*subject.features, subject.empty, *FLAGS)}
    phrases = {name: feature.phrase for name, feature in features.items() if feature.phrase}
    words = {name: feature.words() for name, feature in features.items()}
    if flaws := [name for cause in causes for name in cause.get("invalid", ())]:
        causes = [{**causes[0], "invalid": flaws}]
    widest = [c for c in causes if not any(_lies_within(c, other) for other in causes)]
    if causes[0] not in widest:  # the rate is of that one
        holds = None
    regions = [
        ", ".join(
            _term(n, values, phrases, words) for n, values in cause.items() if n not in _UNSPOKEN
        )
        for cause in widest
    ]
    only = "perhaps only" if holds is not None and holds[1] < _SUGGESTIVE else "only"
    parts = [f"{only} with {'; or with '.join(dict.fromkeys(regions))}"] if all(regions) else []
    if holds is not None:
        tried, failed = holds
        if failed >= _TELLING and not any("dtype" in cause for cause in causes):
            parts.append("any dtype")
        if not tried:
            parts.append("no fresh case was tried")
        elif not is_certain(holds):
            parts.append(f"fails in {failed} of {tried} such cases")
    return "; ".join(parts)


def graph_sentence(cause: Cause, facts: Mapping[str, str]) -> str:
    """What is left of a graph after shrinking. No fresh case was drawn to test it."""
    if "nodes" not in cause and "message" not in cause:
        return ""
    parts = [" + ".join(facts["nodes"].split())]
    parts += ["open dimensions"] if facts["dimensions"] == "open" else []
    parts += ["a session that runs again"] if facts["runs"] == "several" else []
    return f"shrunk to {', '.join(parts)}"


def _lies_within(cause: Cause, other: Cause) -> bool:
    """Whether it has all of the other's conditions, and more."""
    own, theirs = where_of(cause), where_of(other)
    return len(own) > len(theirs) and all(own.get(name) == theirs[name] for name in theirs)


def _term(
    name: str, values: Sequence[str], phrases: Mapping[str, str], words: Mapping[str, Sequence[str]]
) -> str:
    if name == "invalid":
        more = [f"{len(values) - _MOST_FLAWS} more"] if len(values) > _MOST_FLAWS else []
        return " or ".join([*values[:_MOST_FLAWS], *more])
    if name == "empty" and list(values) == ["no"]:
        return "nothing empty"
    if name == "empty" and set(words[name]) - set(values) == {"no"}:
        return "something empty"
    if name in phrases:
        return phrases[name] if "yes" in values else f"no {_bare(phrases[name])}"
    if expression(name) and "%" not in name:
        text = " ".join(map(_number, name.split(" ")))
        for plain, pretty in _SIGNS.items():
            text = text.replace(plain, pretty)
        return text if "yes" in values else f"not {text}"
    if len(values) > 1 and all(value in LENGTHS[2:] for value in values):
        return f"{name} ≥ {values[0].removesuffix('+')}"
    if "%" in name:
        words = {name: [str(n) for n in range(int(name.split()[-1]))]}
        name_is, name_is_not = f"{name} =", f"{name} ≠"
    else:
        name_is, name_is_not = name, f"{name} not"
    order = list(words.get(name, values))
    others = [word for word in order if word not in values]
    if 0 < len(others) < min(len(values), 4) and name != "empty":
        return f"{name_is_not} {' or '.join(others)}"
    listed = sorted(values, key=lambda value: order.index(value) if value in order else 0)
    if len(listed) > 3:
        return f"{name} in {{{', '.join(listed)}}}"
    return f"{name_is} {' or '.join(listed)}"


def _bare(phrase: str) -> str:
    return phrase.removeprefix("a ").removeprefix("an ")


def _number(word: str) -> str:
    """A large power of two reads better as one."""
    size = abs(int(word)) if is_integer(word) else 0
    if size > 2**12 and size.bit_count() == 1:
        return word.replace(str(size), f"2^{size.bit_length() - 1}")
    return word
