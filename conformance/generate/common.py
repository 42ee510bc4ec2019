"""The features that every operator has, and those of any that has an `axis`."""

from collections.abc import Callable, Iterable, Iterator

import ml_dtypes
import numpy as np

from ...reference.case import Case
from ...reference.contract import lowest_opset
from ...reference.definition import axis_of, spelt_axis
from ...reference.dtypes import DTYPES
from ...reference.operators import operator_of
from ...reference.schema import NEWEST_OPSET, schema
from . import edits, values
from .axes import Axis
from .features import BOTH, Count, Edit, Extent, Feature, Pins, Power, cross


def _constants(case: Case) -> str:
    stored = case.constant_inputs
    if not stored:
        return "none"
    if len(stored) == len(case.inputs):
        return "all"
    return "indices" if stored.isdisjoint(case.values) else "values"


def _fewer_constants(case: Case) -> Iterator[Edit]:
    yield edits.respell(constants=())
    for name in sorted(case.constant_inputs):
        yield lambda now, name=name: now.replace(constants=now.constant_inputs - {name})


def _spelt_out(case: Case) -> list[str]:
    """The attributes that are given their default."""
    defaults = schema(case.op).defaults
    return [name for name, value in case.attributes.items() if is_same(value, defaults.get(name))]


def _parts(case: Case) -> int:
    is_of_inputs = schema(case.op).inputs.formals[-1].variadic
    return len(case.node.inputs if is_of_inputs else case.node.outputs)


def _rank(case: Case) -> int:
    return operator_of(case).rank(case)


def is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default


DTYPE = Feature("dtype", tuple(DTYPES), lambda case: case.dtype)
OPSET = Feature(
    "opset",
    range(1, NEWEST_OPSET + 1),
    lambda case: case.opset,
    simplify=lambda _: [lowest_opset],
    is_spelling=True,
)
RANK = Count("rank", range(1, 9), _rank)
# The tensors of a variadic input or output. Runtimes bind, or pass by value, only so many at once.
PARTS = Count("parts", (1, 2, 3, 4, 5, 8, 9, 17, 33, 64), _parts)
CONSTANTS = Feature[str](
    "constants",
    ("none", "indices", "values", "all"),
    _constants,
    simplify=_fewer_constants,
    is_spelling=True,
)
DEFAULTS = Feature[str](
    "defaults",
    ("omitted", "given"),
    lambda case: "given" if _spelt_out(case) else "omitted",
    simplify=lambda case: map(edits.without_attribute, _spelt_out(case)),
    is_spelling=True,
)
BLANK_INPUT = Feature(
    "blank_input",
    BOTH,
    lambda case: case.blank,
    phrase='an input spelt ""',
    simplify=lambda _: [edits.respell(blank=False)],
    is_spelling=True,
)

# These are only pins.
VALUES = Feature[str]("values", values.STYLES)
CLIFF = Power("cliff", tuple(2**power for power in range(2, 32)))
FORM = Feature[str]("form", ("small", "ones", "tile", "empty"))
SIDES = Feature[str]("sides", ())  # the shape that the data should have, such as "2 3"
MAX_OPSET = Feature("max_opset", OPSET.values)


def _axis_place(case: Case) -> str:
    axis = _positive_axis(case)
    if axis == 0:
        return "first"
    return "last" if axis >= _rank(case) - 1 else "middle"


def _positive_axis(case: Case) -> int:
    axis = spelt_axis(case)
    return axis + _rank(case) if axis < 0 else axis


def _with_positive_axis(case: Case) -> Case:
    return edits.with_integers(case, "axis", _positive_axis(case)) if spelt_axis(case) < 0 else case


def axes_around(case: Case, names: Iterable[str]) -> list[Axis]:
    """The axes before and after `axis`, which some inputs of one rank share."""
    axis = axis_of(case)
    return [
        Axis(OUTER if at < axis else INNER, dict.fromkeys(names, at))
        for at in range(case.data.ndim)
        if at != axis
    ]


OUTER, INNER = Extent("outer"), Extent("inner")  # the axes before and after `axis`
AXIS_PLACE = Feature[str]("axis_place", ("first", "middle", "last"), _axis_place)
NEGATIVE_AXIS = Feature(
    "negative_axis",
    BOTH,
    lambda case: spelt_axis(case) < 0,
    phrase="a negative axis",
    simplify=lambda _: [_with_positive_axis],
    is_spelling=True,
)
FIRST_AXIS: Pins = {AXIS_PLACE: "first", NEGATIVE_AXIS: False}
# The rank that an axis in each place needs, to be in that place alone.
LEAST_RANK = {"first": 1, "middle": 3, "last": 2}
EVERY_AXIS = cross(
    RANK, AXIS_PLACE, NEGATIVE_AXIS, where=lambda rank, place, _: rank >= LEAST_RANK[place]
)


def numbers(case: Case) -> Iterator[np.ndarray]:
    """The values of each input that holds numbers, with complex ones as pairs."""
    for flat in map(np.ravel, case.values.values()):
        if flat.dtype.kind == "c":
            yield flat.view(np.real(flat).dtype)
        elif flat.dtype.kind not in "bOUT":
            yield flat


def _occurs(
    name: str, phrase: str, test: Callable[[np.ndarray], np.ndarray], *, in_integers: bool = False
) -> Feature[bool]:
    def measure(case: Case) -> bool:
        with np.errstate(invalid="ignore"):
            tensors = (x for x in numbers(case) if in_integers or x.dtype.kind not in "iu")
            return any(test(x).any() for x in tensors)

    return Feature(name, BOTH, measure, phrase)


def _is_large(x: np.ndarray) -> np.ndarray:
    return ((x > values.COUNTING_PERIOD) | (x < -values.COUNTING_PERIOD)) & np.isfinite(x)


def _is_subnormal(x: np.ndarray) -> np.ndarray:
    return (x != 0) & (abs(x) < ml_dtypes.finfo(x.dtype).tiny)


# Each takes a pass over the values, so they are measured only to explain a failure.
VALUE_FLAGS = (
    _occurs("nan", "a NaN", np.isnan),
    _occurs("infinity", "an infinity", np.isinf),
    _occurs("subnormal", "a subnormal", _is_subnormal),
    _occurs("negative_zero", "a negative zero", lambda x: (x == 0) & np.signbit(x)),
    _occurs("negative_value", "a negative value", lambda x: x < 0, in_integers=True),
    _occurs("large_value", "a large value", _is_large, in_integers=True),
)
EMPTY_CONSTANT = Feature(
    "empty_constant",
    BOTH,
    lambda case: any(not tensor.size for tensor in case.constants.values()),
    "an empty constant",
)
# What a cause may speak of, though no case is drawn with it as a pin.
FLAGS = (*VALUE_FLAGS, EMPTY_CONSTANT)
