"""Shapes for extents that are not small: near a tile's length, or past a cliff."""

from collections.abc import Mapping, Sequence
from math import ceil, isqrt, prod

from ...reference.definition import Shape
from .choices import Choices
from .features import Extent

TOTAL = "total"
# From this size on, time and memory leave no room for the other extents to be large too.
HUGE = 2**22
# Past this, only the first input can be large, and only in one-byte elements.
GIANT = 2**31
Ranks = Mapping[Extent, int]


def spread(choices: Choices, count: int, rank: int, *, split: bool = False) -> Shape:
    """A shape of `count` elements on one axis or, if `split`, of a few more on two."""
    sides = [1] * rank
    if split and rank > 1:
        first, second = choices.shuffled(range(rank))[:2]
        sides[first] = choices.pick([2, 3, max(1, isqrt(count))])
        sides[second] = ceil(count / sides[first])
    elif rank:
        sides[choices.below(rank)] = count
    return tuple(sides)


def near_a_tile(choices: Choices) -> int:
    """A length on or just off a multiple of a vector's or a workgroup's."""
    tile = choices.pick([4, 8, 8, 16, 16, 32, 64, 64, 128, 256])
    return tile * choices.pick([1, 1, 2, 3]) + choices.pick([0, 0, 0, 0, 1, -1, 2, 3])


def past(choices: Choices, cliff: int) -> int:
    """A length beyond the cliff, as often a round one as not."""
    count = cliff + choices.between(2, min(cliff // 2, 2**14))
    # An even length makes the last index odd, which float32 cannot hold past 2^24.
    step = choices.pick([1 if cliff < 2**24 else 2, 64])
    return ceil(count / step) * step


def pushed(
    choices: Choices, ranks: Ranks, extent: Extent, count: int, apart: Sequence[Extent]
) -> dict[Extent, Shape]:
    """One extent of `count` elements, and the others as large as that leaves room for.

    The two extents in `apart` never multiply in one tensor, so each gets the room in full.
    """
    room = choices.pick(_rooms(count))
    # Only a single long axis makes large indices.
    split = extent not in apart[:1] and choices.one_in(3)
    long = spread(choices, count, ranks[extent], split=split)
    if room > 1 and 1 in long:  # a long axis makes a long stride only after another axis
        at, room = long.index(1), room // 2
        long = (*long[:at], 2, *long[at + 1 :])
    shapes = {extent: long}
    if extent in apart:
        partner = apart[1] if extent is apart[0] else apart[0]
        lengths = [choices.between(2, 9), isqrt(count) + 1, count // 5 + 1, count + 3]
        length = choices.pick(lengths[:2] if count >= HUGE else lengths)
        shapes[partner] = spread(choices, length, ranks[partner], split=True)
    for other in choices.shuffled(list(ranks)):
        if other in shapes:
            continue
        group = apart if other in apart else (other,)
        for member in group:
            length = choices.pick([room, choices.between(1, room)])
            shapes[member] = spread(choices, length, ranks[member], split=length > 3)
        room = max(1, room // max(prod(shapes[member]) for member in group))
    return shapes


def balanced(
    choices: Choices, ranks: Ranks, count: int, apart: Sequence[Extent]
) -> dict[Extent, Shape]:
    """Extents that pass `count` elements only together."""
    factors = [extent for extent, rank in ranks.items() if rank and extent not in apart[1:]]
    weights = [choices.between(30, 100) for _ in factors]
    lengths = [max(2, round(count ** (weight / sum(weights)))) for weight in weights]
    longest = lengths.index(max(lengths))
    lengths[longest] = ceil(count / (prod(lengths) // lengths[longest]))
    wanted = dict.fromkeys(ranks, 1) | dict(zip(factors, lengths, strict=True))
    if apart:
        wanted[apart[1]] = wanted[apart[0]] if count < GIANT else 2
    return {
        extent: spread(choices, wanted[extent], rank, split=wanted[extent] > 64)
        for extent, rank in ranks.items()
    }


def _rooms(count: int) -> Sequence[int]:
    """By how much the other extents may multiply a tensor."""
    if count < 2**13:
        return 1, 4, 16, 64
    if count < 2**19:
        return 1, 2, 4
    return (1, 2, 3) if count < HUGE else (1,)
