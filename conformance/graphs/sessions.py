"""Leave a graph's dimensions open, and find further feeds for one session to run on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from math import prod
from string import ascii_uppercase

import numpy as np

from ...reference import graphs
from ...reference.case import Case
from ...reference.definition import require
from ...reference.dtypes import dtype_name, zero_of
from ...reference.protos import Dims, Tensors
from ..generate import edits, values
from ..generate.builder import LARGEST, UNFIT
from ..generate.choices import Choices
from ..generate.twins import twin_edits
from ..operators import SUBJECTS

DIMENSIONS = ("fixed", "some open", "all open")
# How a run's feeds differ from those before them.
CHANGES = ("same shapes", "grow", "shrink", "empty", "return")
_TRIES_A_CHANGE, _MOST_ELEMENTS = 4, 4 * LARGEST


def with_session(choices: Choices, case: Case, dimensions: str, *, reruns: bool) -> Case:
    """With `reruns`, it runs on as many kinds of other feeds as fit, and on the first again."""
    feed_sets = [case.feed_sets[0]]
    if reruns:
        wanted = CHANGES[:1] * 2 if dimensions == "fixed" else CHANGES[:-1]
        (first,) = graphs.values(case)
        sides = sorted({side for tensor in feed_sets[0].values() for side in tensor.shape})
        # As in most models, often one size is open and the others are known.
        only = choices.pick(sides) if dimensions == "some open" and choices.below(3) else None
        found = (_changed(choices, case, first, change, only) for change in wanted)
        feed_sets = choices.shuffled([*feed_sets, *filter(None, found)])
        feed_sets.append(feed_sets[0])
    dims = _dims(choices, feed_sets, dimensions) if dimensions != "fixed" else {}
    require(reruns or bool(dims), "nothing is fed that has a dimension")
    return graphs.checked(case.nodes, case.opset, case.outputs, feed_sets, case.constants, dims)


def dimensions_of(case: Case) -> str:
    dims = graphs.open_dims(case)
    count = sum(not isinstance(dim, int) for each in dims.values() for dim in each)
    if not count:
        return "fixed"
    return "all open" if count == sum(x.ndim for x in case.feed_sets[0].values()) else "some open"


def changes_of(case: Case) -> set[str]:
    """The `CHANGES` between its runs."""
    shapes = [[tensor.shape for tensor in feeds.values()] for feeds in case.feed_sets]
    sizes = [[tensor.size for tensor in feeds.values()] for feeds in case.feed_sets]
    found = {"return"} if len(shapes) > 2 and shapes[-1] == shapes[0] != shapes[-2] else set()
    for (old_shapes, old), (new_shapes, new) in pairwise(zip(shapes, sizes, strict=True)):
        if new.count(0) > old.count(0):
            found.add("empty")
        elif new_shapes == old_shapes:
            found.add("same shapes")
        else:
            found.add("grow" if sum(new) > sum(old) else "shrink")
    return found


def _changed(
    choices: Choices, case: Case, first: Tensors, change: str, only: int | None
) -> Tensors | None:
    ranks = [first[name].ndim for name in case.outputs]
    candidates = _candidates(choices, case, first, change)
    if only is not None and change != "same shapes":
        resized = _resized(case.feed_sets[0], only, _other_length(choices, only, change))
        candidates = filter(None, [resized])
    for feeds in islice(candidates, _TRIES_A_CHANGE):
        feeds = _with_other_values(choices, case, feeds)
        with suppress(*UNFIT):
            run = graphs.checked_values(case, feeds, most=_MOST_ELEMENTS)
            if [run[name].ndim for name in case.outputs] == ranks:
                return feeds
    return None


def _candidates(choices: Choices, case: Case, run: Tensors, change: str) -> Iterator[Tensors]:
    """An operator knows which of its inputs change together. Equal lengths are a fair guess."""
    feeds = case.feed_sets[0]
    found: list[Tensors] = []
    for node in choices.shuffled([node for node in case.nodes if node.op in SUBJECTS])[:3]:
        own = graphs.alone(node, case.opset, run)
        names = dict(zip(own.inputs, filter(None, node.inputs), strict=True))
        for edited in islice(_edited(choices, own, change), _TRIES_A_CHANGE):
            new = {names[name]: x for name, x in edited.inputs.items() if name in names}
            new = {name: x for name, x in new.items() if not graphs.are_same(x, run[name])}
            if new and new.keys() <= feeds.keys() and _keeps_its_node(edited, own):
                found.append({**feeds, **new})
    if change == "same shapes":
        yield from [*choices.shuffled(found)[: 0 if choices.one_in(4) else 3], feeds]
        return
    sides = sorted({side for tensor in feeds.values() for side in tensor.shape})
    guesses = (_resized(feeds, side, _other_length(choices, side, change)) for side in sides)
    yield from choices.shuffled([*found, *filter(None, guesses)])


def _edited(choices: Choices, case: Case, change: str) -> Iterator[Case]:
    subject = SUBJECTS[case.op]
    if change == "same shapes":
        ways = [edit for respect, edit in twin_edits(subject, case, ()) if respect == "indices"]
    else:
        ways = [
            lambda now, axis=axis: axis.resize(
                now, _other_length(choices, axis.length(now), change)
            )
            for axis in subject.axes(case)
        ]
    for edit in choices.shuffled(ways):
        with suppress(*UNFIT), np.errstate(all="ignore"):
            yield edit(case)


def _other_length(choices: Choices, length: int, change: str) -> int:
    if change == "grow":
        return choices.pick((length + 1, length + 2, 2 * length + 2, 3 * length, length + 16))
    return choices.pick((1, length - 1, length // 2)) if change == "shrink" and length > 1 else 0


def _resized(feeds: Tensors, old: int, new: int) -> Tensors | None:
    """None where so many axes have that length that a tensor would be large."""
    shapes = {n: [new if side == old else side for side in x.shape] for n, x in feeds.items()}
    if any(prod(filter(None, shape)) > _MOST_ELEMENTS for shape in shapes.values()):
        return None
    return {n: np.resize(x if x.size else zero_of(x.dtype), shapes[n]) for n, x in feeds.items()}


def _with_other_values(choices: Choices, case: Case, feeds: Tensors) -> Tensors:
    """So that an answer which is left over from another run is a wrong one."""
    data, renewed = graphs.data_names(case), {}
    for name, tensor in feeds.items():
        if tensor.dtype == bool and tensor.size > 1:
            renewed[name] = choices.rng.random(tensor.shape) < choices.pick((0.2, 0.5, 0.8))
        elif name in data and tensor.ndim:
            counted = values.counting(dtype_name(tensor.dtype), tensor.size, choices.below(100))
            mixed = choices.rng.choice(counted, tensor.size) if choices.one_in(3) else counted
            renewed[name] = mixed.reshape(tensor.shape)
    return {**feeds, **renewed}


def _dims(choices: Choices, feed_sets: Sequence[Tensors], dimensions: str) -> Mapping[str, Dims]:
    """Those that vary are open in any case. Axes that always agree may share a name."""
    naming = choices.pick(("shared", "shared", "own", "none", "mixed"))
    names: dict[object, str] = {}
    varies = any(x.shape != feeds[n].shape for feeds in feed_sets for n, x in feed_sets[0].items())
    found, rarity = {}, 6 if varies else 2
    for name in feed_sets[0]:
        dims: list[int | str | None] = []
        for at, sides in enumerate(zip(*(feeds[name].shape for feeds in feed_sets), strict=True)):
            way = choices.pick(("shared", "own", "none")) if naming == "mixed" else naming
            if len(set(sides)) == 1 and dimensions == "some open" and not choices.one_in(rarity):
                dims.append(sides[0])
            elif way == "none":
                dims.append(None)
            else:
                letter, turn = ascii_uppercase[len(names) % 26], len(names) // 26
                key = sides if way == "shared" else (name, at)
                dims.append(names.setdefault(key, f"{letter}{turn or ''}"))
        if not all(isinstance(dim, int) for dim in dims):
            found[name] = tuple(dims)
    return found


def _keeps_its_node(edited: Case, case: Case) -> bool:
    ranks = [[tensor.ndim for tensor in each.inputs.values()] for each in (edited, case)]
    return edits.spelling(edited) == edits.spelling(case) and ranks[0] == ranks[1]
