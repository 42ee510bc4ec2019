"""Losses of precision. An answer that one gives exactly shows its cause, wherever it lies."""

from ...reference.precision import LOSSES
from ...reports.causes import EFFECT_SEPARATOR
from .learn import Facts


def losses_in(facts: Facts) -> list[str]:
    """The losses of precision that give exactly a wrong answer, the most telling first."""
    return [each for each in facts.get("effect", "").split(EFFECT_SEPARATOR) if each in LOSSES]


def share_a_loss(first: Facts, second: Facts) -> bool:
    """Most losses could also pass for a narrowing to 16 bits, so that alone shows nothing."""
    a, b = losses_in(first), losses_in(second)
    return bool(a and b) and (a[0] in b or b[0] in a)
