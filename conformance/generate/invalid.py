"""Ways to turn a valid case into one that ONNX does not allow."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...reference.case import Case
from ...reference.definition import integers
from ...reference.operators import OPERATORS, operator_of
from ...reference.schema import holds_values, schema
from . import edits, fillings
from .axes import takes_an_axis
from .common import OPSET
from .features import Edit, Pins

_INT64 = np.iinfo(np.int64)


class Corruption(NamedTuple):
    """An edit that spoils only a case drawn with some pins."""

    edit: Edit
    given: Pins

    def __call__(self, case: Case) -> Case:
        return self.edit(case)


def given(pins: Pins, corruptions: Mapping[str, Edit]) -> dict[str, Corruption]:
    return {name: Corruption(edit, pins) for name, edit in corruptions.items()}


def of_the_node(op: str, with_every_input: Pins) -> dict[str, Edit]:
    """The breaches that an operator's schema shows to be possible, by name."""
    formal = schema(op)
    found: dict[str, Edit] = {"unknown attribute": lambda case: case.with_attributes(colour=1)}
    if not formal.inputs.formals[-1].variadic:
        found["extra input"] = lambda case: case.with_inputs(extra=case.data)
    if not formal.outputs.formals[-1].variadic:
        found["extra output"] = edits.respell(outputs=formal.outputs.counts.stop)
    if formal.inputs.counts.start > 1:
        found["missing input"] = _with_only_its_first_input
    values = [each for each in formal.inputs.formals if holds_values(op, each.name)]
    for each in formal.inputs.formals:
        if each in values[1:] or "float32" not in each.dtypes:
            name = f"{each.name} of another type" if each in values else f"float {each.name}"
            found[name] = Corruption(retyped(each.name), with_every_input)
    for name in sorted(formal.required):
        found[f"missing {name}"] = edits.without_attribute(name)
    for name, since in OPERATORS[op].choices.items():
        if isinstance(next(iter(since)), str):
            found[f"unknown {name}"] = lambda case, n=name: case.with_attributes(**{n: "median"})
        if len(set(since.values())) > 1:
            found[f"{name} too new for its opset"] = _too_new(name, since)
    if takes_an_axis(op):
        found["axis too high"] = with_axis(lambda rank: rank)
        found["axis too low"] = with_axis(lambda rank: -rank - 1)
    if "axis" in formal.attributes:
        found |= attribute_at_limits("axis")
    return found


def with_axis(of_rank: Callable[[int], int]) -> Edit:
    return lambda case: edits.with_integers(case, "axis", of_rank(operator_of(case).rank(case)))


def relisted(name: str, change: Callable[[list[int]], list[int]]) -> Edit:
    """Rewrite a list of integers, be it an input or an attribute."""
    return lambda case: edits.with_integers(case, name, change(integers(case, name) or []))


def of_a_list(name: str) -> dict[str, Edit]:
    """For an input that is a list of integers."""
    return {f"{name} of rank 2": with_extra_axis(name), f"{name} of rank 0": without_an_axis(name)}


def miscounted(name: str) -> dict[str, Edit]:
    """For a list whose length is fixed by the rest of the case."""
    return {
        f"{name} too long": relisted(name, lambda numbers: [*numbers, 1, 1]),
        f"{name} too short": relisted(name, lambda numbers: numbers[:-1]),
    }


def at_limits(name: str) -> dict[str, Edit]:
    """For an input of integers, none of which may be at a limit of its type."""
    return {f"{name} at its {end}": fillings.at_limit(name, end) for end in fillings.ENDS}


def attribute_at_limits(name: str) -> dict[str, Edit]:
    return {
        f"{name} at its lowest": edits.set_attribute(name, _INT64.min),
        f"{name} at its highest": edits.set_attribute(name, _INT64.max),
    }


def out_of_range(name: str) -> dict[str, Edit]:
    """For the input that holds indices. It spoils the last, which a check of the first misses."""
    return {
        "index too high": _misindexed(lambda _low, stop, _value: stop),
        "index too low": _misindexed(lambda low, _stop, _value: low - 1),
        # These two fall back into range when cut to 32 bits.
        "index + 2^32": _misindexed(lambda _low, _stop, value: value + 2**32),
        "index - 2^32": _misindexed(lambda _low, _stop, value: value - 2**32),
        "index at its lowest": fillings.at_limit(name, "lowest"),
        "index at its highest": fillings.at_limit(name, "highest"),
    }


def widened(*names: str, axis: int = -1) -> Edit:
    """Make some inputs three entries longer along an axis."""
    return _each(names, lambda x: x.take(np.arange(x.shape[axis] + 3), axis, mode="wrap"))


def outgrown(name: str, *, axis: int) -> Edit:
    """Make an input longer along an axis than the others have elements: their ratio is then 0."""

    def corrupt(case: Case) -> Case:
        tensor = case.inputs[name]
        length = tensor.shape[axis] + case.size - tensor.size
        return case.with_inputs(**{name: tensor.take(np.arange(length), axis, mode="wrap")})

    return corrupt


def with_extra_axis(*names: str) -> Edit:
    """Give some inputs a further axis, of length 2."""
    return _each(names, lambda x: np.stack([x, x], axis=-1))


def without_an_axis(*names: str) -> Edit:
    """Keep only the first entry along the last axis of some inputs."""
    return _each(names, lambda x: np.array(x[..., 0], x.dtype))


def scalar(name: str) -> Edit:
    return _each([name], lambda x: x.reshape(-1)[:1].reshape(()))


def retyped(name: str) -> Edit:
    return _each([name], lambda x: np.zeros(x.shape, "i4" if x.dtype == np.float32 else "f4"))


def _each(names: tuple[str, ...] | list[str], change: Callable[[np.ndarray], np.ndarray]) -> Edit:
    return lambda case: case.with_inputs(**{name: change(case.inputs[name]) for name in names})


def _with_only_its_first_input(case: Case) -> Case:
    """Nor does it keep an attribute that takes an input's place at an older opset."""
    first, *others = schema(case.op).inputs.formals
    names = case.attributes.keys() - {each.name for each in others}
    attributes = {name: value for name, value in case.attributes.items() if name in names}
    return case.replace(inputs={first.name: case.data}, attributes=attributes)


def _too_new(name: str, since: Mapping[str, int]) -> Corruption:
    oldest = min(since.values())
    newer = next(value for value, opset in since.items() if opset > oldest)
    return Corruption(lambda case: case.with_attributes(**{name: newer}), {OPSET: oldest})


def _misindexed(wrong: Callable[[int, int, int], int]) -> Edit:
    def corrupt(case: Case) -> Case:
        allowed = operator_of(case).index_range(case)
        if allowed is None or not case.inputs[allowed.input].size:
            return case
        values = case.inputs[allowed.input].astype(np.int64)
        low, stop, value = (int(np.ravel(each)[-1]) for each in (allowed.low, allowed.stop, values))
        values.flat[-1] = wrong(low, stop, value)
        return case.with_inputs(**{allowed.input: values})

    return corrupt
