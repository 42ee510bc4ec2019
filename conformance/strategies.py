"""Hypothesis strategies for ONNX cases. docs/strategies.md lists what can be pinned."""

from collections.abc import Mapping, Sequence
from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from ..reference.case import Case
from ..reference.contract import problem
from ..reference.schema import NEWEST_OPSET
from ..reference.spelling import unknown
from .generate import edits
from .generate.common import CLIFF, DTYPE, FORM, MAX_OPSET, OPSET
from .generate.features import Feature, Pins, Value, pinned
from .generate.searched import Searched
from .generate.subject import Subject
from .generate.twins import twin, twin_edits
from .operators import SUBJECTS

__all__ = ["cases", "invalid_cases", "twin_cases"]

# For each pinned feature, the values that it may take.
Options = Mapping[Feature[Any], Sequence[Value]]


def cases(op: str, **pins: Any) -> st.SearchStrategy[Case]:
    """Valid cases of an operator, such as `cases("ScatterND", dtype="int8", duplicates=True)`.

    A pin fixes a feature, or lists its options, and the rest are drawn. With `size="tuples",
    cliff=2**16` a case is large. Cases shrink toward a few elements that count 1, 2, 3.
    """
    subject = _subject(op)
    return _cases(subject, _options(subject, pins))


def twin_cases(op: str, **pins: Any) -> st.SearchStrategy[tuple[Case, Case]]:
    """Pairs of valid cases that differ in one respect, which a stale cache would confuse."""
    subject = _subject(op)
    permitted = {feature: [value] for feature, value in subject.permitted.items()}
    return _twins(subject, {**permitted, **_options(subject, pins)})


def invalid_cases(op: str, **pins: Any) -> st.SearchStrategy[Case]:
    """Cases that break one rule of ONNX, in the node, a shape or an index."""
    return spoilt_cases(op, **pins).map(lambda pair: SUBJECTS[op].corruptions[pair[1]](pair[0]))


def spoilt_cases(op: str, **pins: Any) -> st.SearchStrategy[tuple[Case, str]]:
    """A valid case, and the name of a corruption that makes it invalid."""
    subject = _subject(op)
    fixed = {DTYPE: "float32", FORM: "small", **subject.usual, **subject.corruptible}
    options = {**{feature: [value] for feature, value in fixed.items()}, **_options(subject, pins)}
    return st.tuples(_cases(subject, options), st.sampled_from(list(subject.corruptions)))


@st.composite
def _cases(draw: st.DrawFn, subject: Subject, options: Options) -> Case:
    choices = Searched(draw)
    pins: dict[Feature[Any], Value] = {}
    for feature, values in options.items():
        value = choices.pick(values) if len(values) > 1 else values[0]
        pins = {**feature.implies.get(value, {}), **pins, feature: value}
    try:
        case = subject.draw(choices, pins)
    except (LookupError, ValueError) as error:
        raise InvalidArgument(f"no {subject.name} case has all of {pins}") from error
    if pins.keys() - {DTYPE, MAX_OPSET} and (cause := problem(case)):
        raise InvalidArgument(f"no valid {subject.name} case has all of {pins}: {cause}")
    return _rewritten(choices, subject, case, pins)


def _rewritten(choices: Searched, subject: Subject, case: Case, pins: Pins) -> Case:
    """Now and then, a later opset than the node needs, or one input of all zeros or ones."""
    if OPSET not in pins and choices.one_in(6):
        newest = pinned(pins, MAX_OPSET, NEWEST_OPSET)
        opset = choices.pick([each for each in subject.opsets if case.opset <= each <= newest])
        case = edits.apply(edits.respell(opset=opset), case) or case
    if case.constants and pins.keys() <= {DTYPE, MAX_OPSET} and choices.one_in(4):
        case = choices.pick(list(subject.blanks.values()))(case)
    return case


@st.composite
def _twins(draw: st.DrawFn, subject: Subject, options: Options) -> tuple[Case, Case]:
    turn = draw(st.integers(0, 255))  # first, so that it keeps its place while the case shrinks
    case = draw(_cases(subject, options))
    dtypes = list(dict.fromkeys(map(str, options.get(DTYPE, DTYPE.values))))
    ways = [edit for _, edit in twin_edits(subject, case, dtypes)]
    start = turn % len(ways)
    # Other values always fit, so there is a twin.
    found = (twin(subject, edit, case) for edit in ways[start:] + ways[:start])
    return case, next(filter(None, found), case)


def _subject(op: str) -> Subject:
    if op not in SUBJECTS:
        raise InvalidArgument(unknown("operator", op, SUBJECTS))
    return SUBJECTS[op]


def _options(subject: Subject, pins: Mapping[str, Any]) -> Options:
    options = {}
    for name, given in pins.items():
        if name not in subject.pinnable:
            raise InvalidArgument(unknown("pin", name, subject.pinnable))
        feature = subject.pinnable[name]
        options[feature] = list(given) if isinstance(given, list | tuple | range) else [given]
        if not options[feature] or not all(map(feature.accepts, options[feature])):
            raise InvalidArgument(f"{name}={given!r} is not in {feature.values}")
    if (subject.size in options) != (CLIFF in options):
        raise InvalidArgument("size and cliff go together, as in size='total', cliff=2**16")
    if not subject.cells({feature: values[0] for feature, values in options.items()}):
        raise InvalidArgument(f"ONNX has no {subject.name} with all of {dict(pins)}")
    return options
