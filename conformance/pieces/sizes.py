"""Choose sizes for the dimensions that a model's inputs leave open."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...reference.protos import Tensors
from ...reference.spelling import unknown
from .loading import Input

Sizes = Mapping[str, int]
# A batch size and a length, tried in turn until the model runs. Strides need round or long ones.
_GUESSES = ((2, 12), (1, 12), (1, 64), (1, 224), (1, 1))
_PAST, _CHANNELS = 3, 3
_NEIGHBOURS: Sequence[Callable[[int], int]] = (lambda n: n // 2, lambda n: n + 1, lambda _: 1)


def dimensions(wanted: Input) -> list[int | str]:
    """An open dimension without a name goes by its input and axis, as in "x:0"."""
    shape = enumerate(wanted.shape or ())
    return [f"{wanted.name}:{axis}" if dim is None else dim for axis, dim in shape]


def shape_of(wanted: Input, sizes: Sizes) -> tuple[int, ...]:
    return tuple(sizes[dim] if isinstance(dim, str) else dim for dim in dimensions(wanted))


def open_dimensions(inputs: Sequence[Input]) -> list[str]:
    names = (dim for each in inputs for dim in dimensions(each) if isinstance(dim, str))
    return list(dict.fromkeys(names))


def check_names(given: Sizes, inputs: Sequence[Input]) -> None:
    known = open_dimensions(inputs)
    for name in given:
        if name not in known:
            raise ValueError(f"--dim: {unknown('dimension', name, known)}")


def guesses(inputs: Sequence[Input], given: Sizes) -> Iterator[Sizes]:
    """Different sets of sizes, the likeliest first. Each has those that were given."""
    batches = {dimensions(each)[0] for each in inputs if len(each.shape or ()) > 1}
    seen = []
    for batch, length in _GUESSES:
        sizes = {}
        for name in open_dimensions(inputs):
            words = name.lower()
            if "past" in words:
                sizes[name] = _PAST
            elif "channel" in words:
                sizes[name] = _CHANNELS
            else:
                sizes[name] = batch if "batch" in words or name in batches else length
        sizes = {**_with_sums({**sizes, **given}), **given}
        if sizes not in seen:
            seen.append(sizes)
            yield sizes


def neighbours(sizes: Sizes) -> Iterator[Sizes]:
    """Smaller, larger and least. Without open dimensions they differ in their values alone."""
    for change in _NEIGHBOURS:
        yield _with_sums({name: max(change(size), 1) for name, size in sizes.items()})


def measured(inputs: Sequence[Input], feeds: Tensors) -> Sizes:
    return {
        dim: size
        for each in inputs
        for dim, size in zip(dimensions(each), feeds[each.name].shape, strict=False)
        if isinstance(dim, str)
    }


def sizes_text(sizes: Sizes) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


def _with_sums(sizes: Sizes) -> Sizes:
    """A decoder's mask spans its cache and its new tokens.

    Exporters call that "total_sequence_length", or spell a sum that says 1 for any new tokens.
    """
    plain = {name: n for name, n in sizes.items() if not re.search(r"\+|total", name.lower())}
    past = [n for name, n in plain.items() if "past" in name.lower()]
    new = [n for name, n in plain.items() if re.fullmatch(r"(decoder_)?seq\w*", name.lower())]
    if not new:
        return sizes
    return {name: plain.get(name, sum(past[:1]) + new[0]) for name in sizes}
