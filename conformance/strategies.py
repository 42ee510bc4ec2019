"""Hypothesis strategies for valid ONNX cases. docs/strategies.md lists what can be pinned."""

from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from ..reference.case import Case
from ..reference.contract import problem
from ..reference.dtypes import DTYPES
from ..reference.operators import OPERATORS
from ..reference.schema import NEWEST_OPSET
from . import features, indices, values
from .draft import Draft, Wanted
from .extents import TOTAL
from .indexed import Indexed
from .invalid import corruptions
from .operators import SUBJECTS
from .subject import RANKS, Subject

__all__ = ["cases", "invalid_cases"]


def cases(op: str, **pins: Any) -> st.SearchStrategy[Case]:
    """Valid cases of an operator, such as `cases("ScatterND", dtype="int8", duplicates=True)`.

    A pin fixes a feature, and the rest are drawn. With `size="tuples", cliff=2**16` a case is
    large. Cases shrink toward a few elements that count 1, 2, 3.
    """
    subject = _subject(op)
    _check_pins(subject, pins)
    return _cases(subject, pins)


def invalid_cases(op: str) -> st.SearchStrategy[Case]:
    """Cases that break one rule of ONNX, in the node, a shape or an index."""
    subject = _subject(op)
    valid = _cases(subject, {"dtype": "float32", "index_dtype": "int64", **subject.corruptible})
    ways = st.sampled_from(list(corruptions(subject).values()))
    return st.builds(lambda case, corrupt: corrupt(case), valid, ways)


@st.composite
def _cases(draw: st.DrawFn, subject: Subject, pins: Wanted) -> Case:
    try:
        case = subject.draw(Draft(lambda count: draw(st.integers(0, count - 1)), subject, pins))
    except (IndexError, ValueError) as error:
        raise InvalidArgument(f"no {subject.name} case has all of {dict(pins)}") from error
    if cause := problem(case):
        raise InvalidArgument(f"no valid {subject.name} case has all of {dict(pins)}: {cause}")
    return case


def _subject(op: str) -> Subject:
    if op not in SUBJECTS:
        raise InvalidArgument(f"unknown operator {op!r}; known: {', '.join(SUBJECTS)}")
    return SUBJECTS[op]


def _check_pins(subject: Subject, pins: Wanted) -> None:
    allowed = {
        "dtype": tuple(DTYPES),
        "opset": range(OPERATORS[subject.name].versions[0], NEWEST_OPSET + 1),
        "rank": RANKS,
        "constants": features.CONSTANTS,
        "values": values.STYLES,
        "size": (*subject.extents, TOTAL),
        "cliff": tuple(2**power for power in range(2, 32)),
        **dict.fromkeys(subject.extents, range(1, 2**31)),
        **subject.vocabulary(),
        **({"pattern": indices.PATTERNS} if isinstance(subject, Indexed) else {}),
    }
    for name, value in pins.items():
        if name not in allowed:
            raise InvalidArgument(f"{name!r} cannot be pinned; these can: {', '.join(allowed)}")
        options = allowed[name]
        if type(value) is not type(options[0]) or value not in options:
            raise InvalidArgument(f"{name}={value!r} is not in {options}")
    if ("size" in pins) != ("cliff" in pins):
        raise InvalidArgument("size and cliff go together, as in size='total', cliff=2**16")
    if not subject.dtypes(pins) or not subject.modes(pins):
        raise InvalidArgument(f"ONNX has no {subject.name} with all of {dict(pins)}")
