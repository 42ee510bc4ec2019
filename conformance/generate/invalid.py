"""Ways to turn a valid case into one that ONNX does not allow."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...reference.case import Case
from ...reference.operators import OPERATORS, operator_of
from ...reference.schema import schema
from . import edits, fillings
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
    first, *others = formal.inputs.formals
    found: dict[str, Edit] = {"unknown attribute": lambda case: case.with_attributes(colour=1)}
    if not formal.inputs.formals[-1].variadic:
        found["extra input"] = lambda case: case.with_inputs(extra=case.data)
    if not formal.outputs.formals[-1].variadic:
        found["extra output"] = edits.respell(outputs=formal.outputs.counts.stop)
    if formal.inputs.counts.start > 1:
        found["missing input"] = lambda case: case.replace(inputs={first.name: case.data})
    for each in others:
        holds_values = edits.holds_values(op, each.name)
        name = f"{each.name} of another type" if holds_values else f"float {each.name}"
        found[name] = Corruption(retyped(each.name), with_every_input)
    for name in sorted(formal.required):
        found[f"missing {name}"] = edits.without_attribute(name)
    for name, since in OPERATORS[op].choices.items():
        found[f"unknown {name}"] = lambda case, name=name: case.with_attributes(**{name: "median"})
        if len(set(since.values())) > 1:
            found[f"{name} too new for its opset"] = _too_new(name, since)
    if "axis" in formal.attributes:
        found["axis too high"] = lambda case: case.with_attributes(axis=case.data.ndim)
        found["axis too low"] = lambda case: case.with_attributes(axis=-case.data.ndim - 1)
        found |= attribute_at_limits("axis")
    return found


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


def retyped(name: str) -> Edit:
    return _each([name], lambda x: np.zeros(x.shape, "i4" if x.dtype == np.float32 else "f4"))


def _each(names: tuple[str, ...] | list[str], change: Callable[[np.ndarray], np.ndarray]) -> Edit:
    return lambda case: case.with_inputs(**{name: change(case.inputs[name]) for name in names})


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
