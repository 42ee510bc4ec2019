"""The patterns of several operators. Each module defines some, and they are gathered here."""

from . import around, exported, glued, rewritten, sizes
from .pattern import Pattern

_FOUND = [
    each
    for module in (exported, sizes, rewritten, glued)
    for each in vars(module).values()
    if isinstance(each, Pattern)
]
PATTERNS = {each.name: each for each in (*_FOUND, *rewritten.READERS, *around.patterns())}
