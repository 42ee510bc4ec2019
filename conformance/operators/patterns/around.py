"""The patterns that every operator gets."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ....reference.definition import axis_of, require
from ....reference.schema import holds_values, schema
from ...generate import fitting
from ...generate.builder import Builder
from ...generate.subject import Subject
from ...generate.twins import twin, twin_edits
from .. import SUBJECTS
from .makers import make
from .pattern import Pattern
from .spelling import lengths_of, permutation, shape_of, signed, sliced, some_positions, unsqueezed

# Those that optimisers fuse with their like get more cases.
_FUSED = {"Slice": 4, "Pad": 5, "Gather": 3, "Transpose": 1, "Expand": 2, "Tile": 1, "Trilu": 1}
_FUSED |= {"ScatterND": 1, "ScatterElements": 1, "Split": 1, "Flatten": 1, "CumSum": 1}
# Optimisers push transposes through these.
_CROSSED = ("Slice", "Pad", "Gather", "Concat", "Split", "Tile", "Squeeze", "Unsqueeze", "Shape")
_CROSSED += ("ArgMax", "ArgMin", "TopK", "Where", "Flatten", "CumSum", "Trilu", "Expand")
_ALONG_AN_AXIS = ("ArgMax", "ArgMin", "TopK", "CumSum", "Gather", "GatherElements", "Split")
_FEW = 0.25


def patterns() -> Iterator[Pattern]:
    for op, subject in SUBJECTS.items():
        own = frozenset([op])
        yield Pattern(f"twins of {op}", own, partial(_twins, subject=subject), _FEW)
        shape = partial(_shape_after, subject=subject)
        yield Pattern(f"shape after {op}", own | {"Shape"}, shape, 1, is_dynamic=True)
        if holds_values(op, schema(op).inputs.name(0)) and any(subject.ranks):
            build = partial(_after_its_twin, subject=subject)
            yield Pattern(f"{op} after its twin", own, build, 2 * _FEW)
        if op in _FUSED:
            yield Pattern(f"{op} twice", own, partial(_twice, subject=subject), _FUSED[op])
        if op in _ALONG_AN_AXIS:
            yield Pattern(
                f"axis of {op}",
                own | {"Slice", "Squeeze", "Unsqueeze"},
                partial(_around_its_axis, subject=subject),
                2,
            )
        if op in _CROSSED:
            build = partial(_between_transposes, subject=subject)
            yield Pattern(f"transposes around {op}", own | {"Transpose"}, build, 1.5)


def add_twin(graph: Builder, at: int, *, in_a_row: bool = False) -> None:
    """Add a node that differs from another in one respect or in none: beside it, or after it."""
    choices, node = graph.choices, graph.nodes[at]
    subject, case = SUBJECTS[node.op], graph.alone(node)
    respects = ("indices", "mode", "attribute")
    ways = [edit for respect, edit in twin_edits(subject, case, ()) if respect in respects]
    twins = (twin(subject, edit, case, graph.opset) for edit in choices.shuffled(ways))
    other = case if choices.one_in(3 if in_a_row else 6) else next(filter(None, twins), case)
    names = dict(zip(case.inputs, filter(None, node.inputs), strict=True))
    shared = {own: name for own, name in names.items() if other.inputs.get(own) is case.inputs[own]}
    if in_a_row:
        shared[next(iter(case.inputs))] = choices.pick(node.made)
    elif len(shared) == len(names) > 1 and choices.one_in(2):  # the same inputs, in other places
        first, second = choices.shuffled(list(shared))[:2]
        if case.inputs[first].dtype == case.inputs[second].dtype:
            shared[first], shared[second] = shared[second], shared[first]
    graph.include(other, shared)


def _twins(graph: Builder, subject: Subject) -> None:
    """Common subexpressions are merged only where the outputs are no graph's, in some runtimes."""
    graph.include(fitting.drawn(graph, subject), {})
    add_twin(graph, -1)
    if graph.choices.one_in(2):
        for node in [each for each in graph.nodes if each.op == subject.name]:
            graph.node("Reshape", node.made[0], shape=[-1])


def _after_its_twin(graph: Builder, subject: Subject) -> None:
    graph.include(fitting.drawn(graph, subject), {})
    add_twin(graph, -1, in_a_row=True)


def _twice(graph: Builder, subject: Subject) -> None:
    data = graph.data()
    if graph.choices.one_in(3):
        data = graph.choices.pick(graph.include(fitting.drawn(graph, subject), {}))
    else:
        data = graph.choices.pick(fitting.after(graph, subject, data))
    fitting.after(graph, subject, data)


def _between_transposes(graph: Builder, subject: Subject) -> None:
    """Mostly the second undoes the first, which is when it pays to push one through."""
    choices, case = graph.choices, fitting.drawn(graph, subject)
    rank = max(tensor.ndim for tensor in case.values.values())
    require(rank > 1, "there is nothing to transpose")
    perm = permutation(choices, rank)
    undone, bound = np.argsort(perm).tolist(), {}
    for name, tensor in case.inputs.items():
        is_moved = holds_values(case.op, name) or name == schema(case.op).inputs.name(0)
        if is_moved and tensor.ndim == rank and not (bound and choices.one_in(4)):
            source = graph.given(tensor.transpose(undone))
            bound[name] = graph.node("Transpose", source, perm=perm)
        if bound and choices.one_in(4):
            perm = permutation(choices, rank)
            undone = np.argsort(perm).tolist()
    for output in graph.include(case, bound):
        own = graph[output].ndim
        if own > 1 and not choices.one_in(4):
            is_undone = own == rank and not choices.one_in(4)
            graph.node("Transpose", output, perm=undone if is_undone else permutation(choices, own))


def _around_its_axis(graph: Builder, subject: Subject) -> None:
    """Its axis is reversed before it and after it, or is removed or put back after it."""
    choices, case = graph.choices, fitting.drawn(graph, subject)
    if choices.one_in(2):  # with other axes of length 1, to mistake for its own
        sides = [choices.pick((1, side)) for side in graph.shape(2)]
        case = fitting.fitted(graph, subject, graph.fresh(sides))[0]
    name, axis, bound = next(iter(case.inputs)), axis_of(case), {}
    is_reversed = choices.one_in(2)
    if is_reversed:
        source = graph.given(np.flip(case.data, axis))
        bound[name] = sliced(graph, source, axis, range(case.data.shape[axis])[::-1])
    for output in graph.include(case, bound):
        shape = graph[output].shape
        ones = [at for at, side in enumerate(shape) if side == 1]
        if len(shape) < case.data.ndim:
            unsqueezed(graph, output, choices.pick((axis, choices.below(len(shape) + 1))))
        elif axis in ones and not (is_reversed and choices.one_in(2)):
            graph.node("Squeeze", output, axes=[signed(choices, choices.pick(ones), len(shape))])
        else:
            kept = range(shape[axis])[::-1] if is_reversed else some_positions(choices, shape[axis])
            sliced(graph, output, axis, kept)


def _shape_after(graph: Builder, subject: Subject) -> None:
    """A runtime may answer from its own shape inference, and never run the node."""
    choices = graph.choices
    made = choices.pick(graph.include(fitting.drawn(graph, subject), {}))
    if choices.one_in(3):
        graph.keep(made)
    match choices.pick(("whole", "whole", "part", "fill", "back")):
        case "part" if graph[made].ndim:
            lengths_of(graph, made, some_positions(choices, graph[made].ndim))
        case "fill":
            graph.node("ConstantOfShape", shape_of(graph, made), value=graph.fresh([1]))
        case "back":
            graph.node("Reshape", make(graph, "Transpose", graph[made].T), shape_of(graph, made))
        case _:
            shape_of(graph, made)
