"""The cases that test a piece or a node: itself, and its near neighbours."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...reference import graphs
from ...reference.case import Case
from ...reference.dtypes import dtype_name
from ...reference.protos import Tensors
from ...reference.schema import InvalidCase
from ..generate import edits, values
from ..generate.features import Edit
from ..generate.plan import Plan
from ..generate.twins import twin, twin_edits
from .cutting import Piece

# Elements from which a case is slow to send, and gets only its nearest neighbours.
HEAVY = 2**22
# Bytes from which weights are fed, and sent but once: a model is copied often, and ends at 2 GB.
_TOO_LARGE_TO_STORE = 2**28
# A smaller tensor is more likely a bound, a scale or a fill than data.
_LEAST_DATA = 5
_OF_INDICES = ("int64", "int32", "bool")


class Neighbour(NamedTuple):
    case: Case
    is_real: bool  # whether it computes what the model does, on the model's own values


def of_piece(piece: Piece, opset: int, rng: Generator, *, widely: bool) -> Iterator[Neighbour]:
    for each, is_real in _near_pieces(piece, rng, widely=widely):
        # Other values may lead out of scope, and ONNX's inference may object to a spelling.
        with suppress(InvalidCase):
            tensors = each.feed_sets, each.constants, each.dims
            yield Neighbour(graphs.checked(each.nodes, opset, each.outputs, *tensors), is_real)


def of_node(case: Case, plan: Plan, rng: Generator, *, widely: bool) -> Iterator[Neighbour]:
    def edited(edit: Edit) -> Sequence[Neighbour]:
        other = twin(plan.subject, edit, case, plan.max_opset)
        return [Neighbour(other, False)] if other else []

    if _are_too_large(case.constants):
        yield Neighbour(case.replace(constants=()), True)
        return
    # First, so that a fault which needs none of the weights is found without them.
    if any(map(_is_data, case.constants.values())):
        yield from edited(edits.recount())
    yield Neighbour(case, True)
    if widely and case.size < HEAVY:
        for constants in ((), tuple(case.inputs)):
            if set(constants) != case.constant_inputs:
                yield Neighbour(case.replace(constants=constants), True)
        if special := _refilled(case.values, "special", rng):
            yield from edited(lambda _: case.with_tensors(**special))
        for _, edit in twin_edits(plan.subject, case, [case.dtype]):
            yield from edited(edit)


def _near_pieces(piece: Piece, rng: Generator, *, widely: bool) -> Iterator[tuple[Piece, bool]]:
    first, *others = piece.feed_sets
    tensors = {**first, **piece.constants}
    once = replace(piece, feed_sets=[first])
    static = replace(once, dims={})
    all_fed = replace(once, feed_sets=[tensors], constants={})
    if _are_too_large(piece.constants):
        yield all_fed, True
        return
    if any(map(_is_data, (tensors if widely else piece.constants).values())):
        yield _with_values(once, "exact", rng), False  # first, as for a node
    # One session shrinks, grows and returns.
    yield replace(piece, feed_sets=[first, *others, first]) if others else piece, True
    yield replace(static, outputs=[name for node in piece.nodes for name in node.made]), True
    if widely and sum(x.size for x in tensors.values()) < HEAVY:
        yield static, True
        if any(map(_is_data, tensors.values())):
            yield _with_values(once, "special", rng), False
        if piece.constants:
            yield all_fed, True
        if first:
            yield replace(static, feed_sets=[{}], constants=tensors), True


def _with_values(piece: Piece, style: str, rng: Generator) -> Piece:
    feed_sets = [{**feeds, **_refilled(feeds, style, rng)} for feeds in piece.feed_sets]
    constants = {**piece.constants, **_refilled(piece.constants, style, rng)}
    return replace(piece, feed_sets=feed_sets, constants=constants)


def _refilled(tensors: Mapping[str, np.ndarray], style: str, rng: Generator) -> Tensors:
    return {
        name: values.fill(rng, dtype_name(x.dtype), style, x.size).reshape(x.shape)
        for name, x in tensors.items()
        if _is_data(x)
    }


def _is_data(tensor: np.ndarray) -> bool:
    return tensor.size >= _LEAST_DATA and dtype_name(tensor.dtype) not in _OF_INDICES


def _are_too_large(constants: Tensors) -> bool:
    return sum(tensor.nbytes for tensor in constants.values()) >= _TOO_LARGE_TO_STORE
