"""A pattern: some nodes that often stand together, with all else about them left to chance."""

from collections.abc import Callable
from dataclasses import dataclass

from ...generate.builder import Builder

Build = Callable[[Builder], object]


@dataclass(frozen=True)
class Pattern:
    name: str
    ops: frozenset[str]  # that it cannot do without
    build: Build
    weight: float = 1  # how many cases it gets, beside the usual number
    # Whether its point is a size that the graph works out, so that its dimensions are mostly open.
    is_dynamic: bool = False


def pattern(ops: str, weight: float = 1, *, is_dynamic: bool = False) -> Callable[[Build], Pattern]:
    """Make a function a pattern of its name."""

    def decorate(build: Build) -> Pattern:
        name = build.__name__.replace("_", " ")
        return Pattern(name, frozenset(ops.split()), build, weight, is_dynamic)

    return decorate
