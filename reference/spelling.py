"""The message for a name that is not known, with the one that was most likely meant."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_NAME, _MOST_LISTED = 60, 40


def unknown(noun: str, name: str, known: Iterable[str]) -> str:
    """Such as "unknown dtype 'flaot32'; did you mean 'float32'? (one of float32, int32)"."""
    names, name = list(known), name[:_LONGEST_NAME]
    if not names:
        return f"unknown {noun} {name!r} (there is none)"
    spellings = {each.lower(): each for each in names}
    near = get_close_matches(name.lower(), spellings, 1)
    hint = f"; did you mean {spellings[near[0]]!r}?" if near else ""
    if len(names) > _MOST_LISTED:
        names[_MOST_LISTED:] = ["…"]
    return f"unknown {noun} {name!r}{hint} (one of {', '.join(names)})"
