"""A variadic input or output is a list of tensors, its parts: `inputs_0`, `inputs_1` and so on."""

import re
from collections.abc import Container, Mapping
from functools import lru_cache
from itertools import count, takewhile
from typing import Any

from .errors import UnsupportedCall

MAX_PARTS = 1024

_NUMBER = re.compile(r"_\d+$")


def part_name(whole: str, number: int) -> str:
    return f"{whole}_{number}"


@lru_cache(maxsize=256)
def part_names(whole: str, length: int) -> tuple[str, ...]:
    return tuple(part_name(whole, number) for number in range(length))


def whole_name(part: str) -> str:
    return _NUMBER.sub("", part)


def parts_among(whole: str, names: Container[str]) -> list[str]:
    """The names of the parts, from the first up to one that is missing."""
    return list(takewhile(names.__contains__, (part_name(whole, number) for number in count())))


def numbered(whole: str, parts: list[Any] | tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(part_names(whole, len(parts)), parts, strict=True))


def flattened(outputs: Mapping[str, Any]) -> dict[str, Any]:
    """A call's outputs, with each part under its own name."""
    result = {}
    for name, value in outputs.items():
        result |= numbered(name, value) if isinstance(value, list) else {name: value}
    return result


def require_few(label: str, length: int) -> None:
    if length > MAX_PARTS:
        raise UnsupportedCall(f"{label} is longer than the limit of {MAX_PARTS:,}")
