"""In words, how much of the user's model a run compared."""

from collections import Counter

from .model import FATES, ModelShare
from .wording import counted, one_line

_MOST_LISTED = 3


def lines(share: ModelShare) -> list[str]:
    """The inputs, the nodes that were not compared, and where in the model each finding showed."""
    found = [f"inputs: {_first(share.inputs)}"]
    if share.other_inputs:
        found.append(f"for neighbours: {_first(share.other_inputs)}")
    for fate in FATES[1:]:
        counts = Counter({op: n for op, each in share.fates.items() if (n := each.count(fate))})
        if counts:
            named = ", ".join(f"{one_line(op)} {n:,}" for op, n in counts.most_common())
            found.append(f"{counted(counts.total(), 'node')} {fate}: {named}")
    found += [f"{name} shows in {_first(places)}" for name, places in share.places.items()]
    return found


def _first(texts: list[str]) -> str:
    more = f"; and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return "; ".join(map(one_line, texts[:_MOST_LISTED])) + more
