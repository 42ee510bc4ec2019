"""Ways to turn a valid case into one that ONNX does not allow."""

from collections.abc import Callable

import numpy as np

from ..reference.case import Case
from ..reference.operators import OPERATORS, operator_of
from ..reference.schema import schema
from .subject import Corruption, Subject


def corruptions(subject: Subject) -> dict[str, Corruption]:
    """Each way for an operator, by name. They suit a case drawn with `subject.corruptible`."""
    formal, choices = schema(subject.name), OPERATORS[subject.name].choices
    index = next(
        each.name for each in formal.inputs.formals if each.name not in subject.value_inputs
    )
    found: dict[str, Corruption] = {
        "unknown attribute": lambda case: case.with_attributes(colour=1),
        "extra input": lambda case: case.with_inputs(extra=case.data),
        "extra output": lambda case: case.replace(outputs=2),
        f"float {index}": _retyped(index),
    }
    if sum(not each.optional for each in formal.inputs.formals) > 1:
        found["missing input"] = lambda case: case.replace(
            inputs={formal.inputs.formals[0].name: case.data}
        )
    for name in subject.value_inputs[1:]:
        found[f"{name} of another type"] = _retyped(name)
    for name, since in choices.items():
        found[f"unknown {name}"] = lambda case, name=name: case.with_attributes(**{name: "median"})
        if len(set(since.values())) > 1:
            found[f"{name} too new for its opset"] = _too_new(name)
    if "axis" in formal.defaults:
        found["axis too high"] = lambda case: case.with_attributes(axis=case.data.ndim)
        found["axis too low"] = lambda case: case.with_attributes(axis=-case.data.ndim - 1)
    if subject.bounded:
        found |= {
            "index too high": _misindexed(lambda _low, stop, _value: stop),
            "index too low": _misindexed(lambda low, _stop, _value: low - 1),
            # These two fall back into range when cut to 32 bits.
            "index + 2^32": _misindexed(lambda _low, _stop, value: value + 2**32),
            "index - 2^32": _misindexed(lambda _low, _stop, value: value - 2**32),
        }
    return found | dict(subject.corruptions)


def _retyped(name: str) -> Corruption:
    def corrupt(case: Case) -> Case:
        other = np.int32 if case.inputs[name].dtype == np.float32 else np.float32
        return case.with_inputs(**{name: np.zeros(case.inputs[name].shape, other)})

    return corrupt


def _too_new(name: str) -> Corruption:
    def corrupt(case: Case) -> Case:
        since = operator_of(case).choices[name]
        oldest = min(since.values())
        newer = next(value for value, opset in since.items() if opset > oldest)
        return case.with_attributes(**{name: newer}).replace(opset=oldest)

    return corrupt


def _misindexed(wrong: Callable[[int, int, int], int]) -> Corruption:
    """Replace the last index: a check that looks only at the first would miss it."""

    def corrupt(case: Case) -> Case:
        allowed = operator_of(case).index_range(case)
        if allowed is None or not case.inputs[allowed.input].size:
            return case
        values = case.inputs[allowed.input].astype(np.int64)
        low, stop, value = (int(np.ravel(each)[-1]) for each in (allowed.low, allowed.stop, values))
        values.flat[-1] = wrong(low, stop, value)
        return case.with_inputs(**{allowed.input: values})

    return corrupt


def widened(name: str, axis: int = -1) -> Corruption:
    """A corruption that makes one input three entries longer along an axis."""

    def corrupt(case: Case) -> Case:
        tensor = case.inputs[name]
        longer = tensor.take(np.arange(tensor.shape[axis] + 3), axis, mode="wrap")
        return case.with_inputs(**{name: longer})

    return corrupt


def with_extra_axis(name: str) -> Corruption:
    """A corruption that gives one input a further axis, of length 2."""
    return lambda case: case.with_inputs(**{name: np.stack([case.inputs[name]] * 2, axis=-1)})
