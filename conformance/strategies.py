"""Hypothesis strategies for ONNX cases. docs/strategies.md lists what can be pinned."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from hypothesis import reject
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from ..reference.case import Case
from ..reference.contract import problem
from ..reference.schema import NEWEST_OPSET
from ..reference.spelling import unknown
from .generate import edits
from .generate.choices import Seeded
from .generate.common import CLIFF, DTYPE, FORM, MAX_OPSET, OPSET
from .generate.features import Feature, Pins, Value, pinned
from .generate.plan import EFFORTS, weighted
from .generate.searched import Searched, afresh
from .generate.subject import Subject
from .generate.twins import TWIN, twin, twin_edits
from .graphs.plan import FREE, NODES, OPEN, PATTERN, RERUNS, GraphPlan
from .operators import SUBJECTS

__all__ = ["cases", "graphs", "invalid_cases", "twin_cases"]

# For each pinned feature, the values that it may take.
Options = Mapping[Feature[Any], Sequence[Value]]
_TRIES = 10


def cases(op: str, **pins: Any) -> st.SearchStrategy[Case]:
    """Valid cases of an operator, such as `cases("ScatterND", dtype="int8", duplicates=True)`.

    A pin fixes a feature, or lists its options, and the rest are drawn. With `size="tuples",
    cliff=2**16` a case is large. Cases shrink toward a few elements that count 1, 2, 3.
    """
    subject = _subject(op)
    return _pinned_cases(subject, _options(subject, pins), {})


def twin_cases(op: str, **pins: Any) -> st.SearchStrategy[tuple[Case, Case]]:
    """Pairs of valid cases that differ in one respect, which a stale cache would confuse."""
    subject = _subject(op)
    options = _options(subject, pins)
    dtypes = list(dict.fromkeys(map(str, options.get(DTYPE, DTYPE.values))))
    newest = max(map(int, options.get(MAX_OPSET, [NEWEST_OPSET])))
    return _twins(subject, _pinned_cases(subject, options, subject.permitted), dtypes, newest)


def invalid_cases(op: str, **pins: Any) -> st.SearchStrategy[Case]:
    """Cases that break one rule of ONNX, in the node, a shape or an index."""
    return spoilt_cases(op, **pins).map(lambda pair: SUBJECTS[op].corruptions[pair[1]](pair[0]))


def graphs(
    ops: Collection[str] | None = None,
    *,
    dtype: str | Collection[str] | None = None,
    max_opset: int = NEWEST_OPSET,
    pattern: str | Collection[str] | None = None,
    dimensions: str | Collection[str] | None = None,
    reruns: bool | None = None,
) -> st.SearchStrategy[Case]:
    """Valid graphs of two nodes or more, such as `graphs(["Slice", "Concat"], dimensions="fixed")`.

    `ops` are the operators and the glue to make them of. With `reruns`, a case has several sets of
    feeds. They shrink toward few nodes, float32, fixed dimensions and one run.
    """
    every = GraphPlan(EFFORTS["default"])
    plan = replace(
        every,
        ops=_chosen("operator", ops, every.ops),
        selected=_chosen("dtype", dtype, every.selected),
        max_opset=min(max_opset, NEWEST_OPSET),
    )
    if not plan.operators:
        raise InvalidArgument(f"ONNX has none of {plan.ops} with {dtype=} and {max_opset=}")
    patterns = _chosen("pattern", pattern, [FREE, *plan.patterns])
    options = {OPEN: _chosen("kind of dimensions", dimensions, OPEN.values)}
    options |= {RERUNS: RERUNS.values if reruns is None else [reruns]}
    return graphs_of(plan, patterns, options).map(lambda pair: pair[0])


@st.composite
def graphs_of(
    draw: st.DrawFn, plan: GraphPlan, patterns: Sequence[str] = (), options: Options | None = None
) -> tuple[Case, Pins]:
    """A graph and its pins. Hypothesis chooses those, and a seed for all the rest."""
    choices, patterns = Searched(draw), patterns or [FREE, *plan.patterns]
    is_free = FREE in patterns and (len(patterns) == 1 or not choices.one_in(3))
    pins: dict[Feature[Any], Value] = {PATTERN: FREE if is_free else choices.pick(patterns)}
    pins |= {NODES: choices.pick(NODES.values)} if is_free else {}
    pins |= {DTYPE: choices.pick(weighted(plan.dtypes))}
    pins |= {feature: choices.pick(values) for feature, values in (options or {}).items()}
    case = plan.draw(Seeded(str(choices.below(2**32))), pins)
    return (case, pins) if case else reject()


def spoilt_cases(op: str, **pins: Any) -> st.SearchStrategy[tuple[Case, str]]:
    """A valid case, and the name of a corruption that makes it invalid."""
    subject = _subject(op)
    options = {DTYPE: ["float32"], **_options(subject, pins)}
    pairs = []
    for name, (_, needed) in subject.corruptions.items():
        given = {FORM: "small", **subject.usual, **needed}
        is_allowed = all(value in options.get(each, [value]) for each, value in needed.items())
        if is_allowed and _cells(subject, options, given):
            narrowed = options | {each: [needed[each]] for each in needed if each in options}
            pairs.append(st.tuples(_pinned_cases(subject, narrowed, given), st.just(name)))
    if not pairs:
        raise InvalidArgument(f"the invalid cases of {op} cannot have all of {pins}")
    return st.one_of(pairs)


def _pinned_cases(subject: Subject, options: Options, given: Pins) -> st.SearchStrategy[Case]:
    """`options` are the user's, and go before the pins that are `given`."""
    cells = _cells(subject, options, given)
    if not cells:
        raise InvalidArgument(f"ONNX has no {subject.name} with all of {options}")
    tied = _tied(subject)
    others = {feature: values for feature, values in options.items() if feature not in tied}
    return afresh(_cases(subject, cells, others, options.keys() - {DTYPE, MAX_OPSET}))


def _tied(subject: Subject) -> set[Feature[Any] | None]:
    """The features of which ONNX allows only some mixes."""
    return {DTYPE, OPSET, MAX_OPSET, subject.mode, *subject.opsets_with}


def _cells(subject: Subject, options: Options, given: Pins) -> list[Pins]:
    tied = {feature: values for feature, values in options.items() if feature in _tied(subject)}
    mixes = ({**given, **dict(zip(tied, mix, strict=True))} for mix in product(*tied.values()))
    return [pins for pins in mixes if subject.cells(pins)]


@st.composite
def _cases(
    draw: st.DrawFn,
    subject: Subject,
    cells: Sequence[Pins],
    others: Options,
    promised: Collection[Feature[Any]],
) -> Case:
    choices = Searched(draw)
    pins = {**choices.pick(cells), **{each: choices.pick(others[each]) for each in others}}
    for feature in promised:
        pins = {**feature.implies.get(pins[feature], {}), **pins}
    # Cases are built to their pins, but a free choice can leave no room for one.
    for _ in range(_TRIES):
        try:
            case = subject.draw(choices, pins)
        except (LookupError, ValueError) as error:
            raise InvalidArgument(f"no {subject.name} case has all of {pins}") from error
        if promised and (cause := problem(case)):
            raise InvalidArgument(f"no valid {subject.name} case has all of {pins}: {cause}")
        measured = subject.measure(case) if promised else {}
        if all(measured.get(each, pins[each]) == pins[each] for each in promised):
            return _rewritten(choices, subject, case, pins)
    return reject()


def _rewritten(choices: Searched, subject: Subject, case: Case, pins: Pins) -> Case:
    """Now and then, a later opset than the node needs, or one input of all zeros or ones."""
    if OPSET not in pins and choices.one_in(3):
        newest = pinned(pins, MAX_OPSET, NEWEST_OPSET)
        opset = choices.pick([each for each in subject.opsets if case.opset <= each <= newest])
        case = edits.apply(edits.respell(opset=opset), case) or case
    names = case.values.keys()
    may_blank = bool(subject.blanks and case.constant_inputs & names)
    may_blank = may_blank and pins.keys() <= {DTYPE, MAX_OPSET}
    # Blanking the only values hides every misplaced one, so that is rarer.
    if may_blank and choices.one_in(6 if len(names) > 1 else 16):
        case = choices.pick(list(subject.blanks.values()))(case)
    return case


@st.composite
def _twins(
    draw: st.DrawFn,
    subject: Subject,
    firsts: st.SearchStrategy[Case],
    dtypes: Sequence[str],
    max_opset: int,
) -> tuple[Case, Case]:
    # These come first, so that they keep their place while the case shrinks.
    respect, turn = draw(st.sampled_from(TWIN.values)), draw(st.integers(0, 63))
    case = draw(firsts)
    ways = list(twin_edits(subject, case, dtypes))
    ways = ways[turn % len(ways) :] + ways[: turn % len(ways)]
    ways.sort(key=lambda way: way[0] != respect)
    found = (twin(subject, edit, case, max_opset) for _, edit in ways)
    return case, next((each for each in found if each and not edits.are_equal(each, case)), case)


def _chosen(
    noun: str, given: str | Collection[str] | None, known: Sequence[str]
) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else known if given is None else given
    for name in names:
        if name not in known:
            raise InvalidArgument(unknown(noun, name, known))
    if not names:
        raise InvalidArgument(f"name at least one {noun}")
    return tuple(name for name in known if name in names)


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
    return options
