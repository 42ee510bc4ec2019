"""Shapes. An extent is a named group of axes, such as the tuples or the slice width."""

from collections.abc import Mapping
from math import ceil, isqrt, prod
from random import Random

from ..reference.definition import Shape

TOTAL = "total"
# From this size on, time and memory leave no room for the other extents to be large too.
HUGE = 2**22
# Past this, only `data` can be large, and only in one-byte elements.
GIANT = 2**31


def small(random: Random, rank: int, longest: int, budget: int = 32) -> Shape:
    """Unequal sides, none over `longest`, whose product keeps to the budget."""
    sides = []
    for left in reversed(range(rank)):
        # Keep room for the other axes to be 2 long: an axis of 1 hides a wrong stride.
        most = min(longest, max(budget >> left, min(budget, 2)))
        side = 1 if most < 2 or random.random() < 0.12 else random.randint(2, most)
        sides.append(side)
        budget //= side
    random.shuffle(sides)
    return tuple(sides)


def spread(random: Random, count: int, rank: int, *, split: bool = False) -> Shape:
    """A shape of `count` elements on one axis or, if `split`, of a few more on two."""
    sides = [1] * rank
    if split and rank > 1:
        first, second = random.sample(range(rank), 2)
        sides[first] = random.choice([2, 3, max(1, isqrt(count))])
        sides[second] = ceil(count / sides[first])
    elif rank:
        sides[random.randrange(rank)] = count
    return tuple(sides)


def near_a_tile(random: Random) -> int:
    """A length on or just off a multiple of a vector's or a workgroup's."""
    tile = random.choice([4, 8, 8, 16, 16, 32, 64, 64, 128, 256])
    return tile * random.choice([1, 1, 2, 3]) + random.choice([0, 0, 0, 0, 1, -1, 2, 3])


def past(random: Random, cliff: int) -> int:
    """A length beyond the cliff, as often a round one as not."""
    count = cliff + random.randint(2, min(cliff // 2, 2**14))
    # An even length makes the last index odd, which float32 cannot hold past 2^24.
    step = random.choice([1 if cliff < 2**24 else 2, 64])
    return -(-count // step) * step


def pushed(
    random: Random, ranks: Mapping[str, int], name: str, count: int, apart: tuple[str, ...]
) -> dict[str, Shape]:
    """One extent of `count` elements, and the others as large as that leaves room for.

    The two extents in `apart` never multiply in one tensor, so each gets the room in full.
    """
    rooms = (1, 4, 16, 64) if count < 2**13 else (1, 2, 4) if count < 2**19 else (1, 2, 3)
    room = 1 if count >= HUGE else random.choice(rooms)
    split = name != "dimension" and random.random() < 0.3
    shapes = {name: spread(random, count, ranks[name], split=split)}
    if room > 1 and 1 in shapes[name]:  # a long axis makes a long stride only after another axis
        at, room = shapes[name].index(1), room // 2
        shapes[name] = (*shapes[name][:at], 2, *shapes[name][at + 1 :])
    if name in apart:
        (partner,) = set(apart) - {name}
        lengths = [random.randint(2, 9), isqrt(count) + 1, count // 5 + 1, count + 3]
        length = random.choice(lengths[:2] if count >= HUGE else lengths)
        shapes[partner] = spread(random, length, ranks[partner], split=True)
    others = [other for other in ranks if other not in shapes]
    random.shuffle(others)
    for other in others:
        if other in shapes:
            continue
        group = apart if other in apart else (other,)
        for member in group:
            length = random.choice([room, random.randint(1, room)])
            shapes[member] = spread(random, length, ranks[member], split=length > 3)
        room = max(1, room // max(prod(shapes[member]) for member in group))
    return shapes


def balanced(
    random: Random, ranks: Mapping[str, int], count: int, apart: tuple[str, ...]
) -> dict[str, Shape]:
    """Extents that pass `count` elements only together."""
    names = [name for name, rank in ranks.items() if rank and name not in apart[1:]]
    weights = [random.uniform(0.3, 1) for _ in names]
    lengths = [max(2, round(count ** (weight / sum(weights)))) for weight in weights]
    longest = lengths.index(max(lengths))
    lengths[longest] = ceil(count / (prod(lengths) // lengths[longest]))
    wanted = dict(zip(names, lengths, strict=True))
    if apart:
        wanted[apart[1]] = wanted[apart[0]] if count < GIANT else 2
    return {
        name: spread(random, wanted.get(name, 1), rank, split=wanted.get(name, 1) > 64)
        for name, rank in ranks.items()
    }
