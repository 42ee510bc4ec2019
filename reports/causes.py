"""A cause: the features that a failure depends on, each with the values at which it fails."""

from collections.abc import Mapping, Sequence

Cause = Mapping[str, Sequence[str]]
_UNSPOKEN = ("op", "kind", "repeatable")
_FLAGS = {
    "negative_index": "a negative index",
    "negative_axis": "a negative axis",
    "duplicates": "duplicate indices",
    "blank_input": 'an input spelt ""',
    "nan": "a NaN",
    "infinity": "an infinity",
    "subnormal": "a subnormal",
    "negative_zero": "a negative zero",
    "negative_value": "a negative value",
    "large_value": "a large value",
    "narrower": "indices smaller than data off the axis",
    "longer": "indices longer than data on the axis",
    "crowded": "more samples than positions",
}


def covers(cause: Cause, features: Mapping[str, str]) -> bool:
    return all(features.get(name) in values for name, values in cause.items())


def union(first: Cause, second: Cause) -> dict[str, list[str]]:
    """The narrowest cause that covers both."""
    shared = {
        name: sorted((first[name], second[name]), key=_longest_first)
        for name in first
        if name in second
    }
    return {name: list(dict.fromkeys([*a, *b])) for name, (a, b) in shared.items()}


def sentence(cause: Cause) -> str:
    """Such as "only with a negative index, reduction add or mul; any dtype"."""
    terms = [_term(name, values) for name, values in cause.items() if name not in _UNSPOKEN]
    parts = [f"only with {', '.join(terms)}"] if terms else []
    # These kinds of failure are not tried on other dtypes.
    untried = {"dtype", "invalid", "law", "repeatable"}
    return "; ".join(parts + ["any dtype"] * untried.isdisjoint(cause))


def _longest_first(values: Sequence[str]) -> tuple[int, list[str]]:
    return -len(values), list(values)


def _term(name: str, values: Sequence[str]) -> str:
    if name == "invalid":
        return " or ".join(values)
    if name in _FLAGS and list(values) == ["yes"]:
        return _FLAGS[name]
    if len(values) > 1 and all(value.endswith("+") for value in values):
        return f"{name} ≥ {values[0].removesuffix('+')}"
    if len(values) > 2 and all(map(str.isdecimal, values)):
        numbers = sorted(map(int, values))
        if numbers[-1] - numbers[0] < len(numbers):
            return f"{name} {numbers[0]} to {numbers[-1]}"
    if name == "dtype" and len(values) > 5:
        return f"one of {len(values)} dtypes"
    if len(values) > 3:
        return f"{name} in {{{', '.join(values)}}}"
    return f"{name} {' or '.join(values)}"
