"""Check and run the model that an optimiser made. docs/optimisers.md gives the rules."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, inliner, numpy_helper
from onnx.reference import ReferenceEvaluator

from ..reference.case import Case
from ..reference.contract import check, problem
from ..reference.dtypes import DTYPES, dtype_name
from ..reference.operators import operator_of
from ..reference.oracle import OracleError, expect
from ..reference.protos import Node
from ..reference.schema import InvalidCase, attribute_value
from .protocol import Feeds, Unsupported
from .replies import MAX_MESSAGE, Reply, summarize
from .runtimes.optimised import InvalidModel, Uninferable, check_declared, check_optimised
from .structure import opsets_of, same_graph

# A wrong rewrite can ask for a tensor that would fill the memory of the whole run. One is made if
# it has at most so many elements, or so many times those of the original's largest.
_SMALL, _GROWTH = 2**24, 4

Values = dict[str, np.ndarray]


def run_rewritten(original: bytes, feed_sets: Sequence[Feeds], reply: Reply) -> Reply:
    """Complete an optimiser's reply, which holds only its model."""
    try:
        model = ModelProto.FromString(reply.rewritten)
    except DecodeError:
        return reply._replace(status="malformed", message="it gave no ModelProto", rewritten=b"")
    before = _Original(ModelProto.FromString(original), feed_sets)
    changed = reply.rewritten != original and not same_graph(before.model, model)
    kept = reply._replace(rewritten=reply.rewritten if changed else b"")
    try:
        return kept._replace(outputs=_outputs(before, model, changed))
    except (InvalidModel, Unsupported) as error:
        cause = str(error)[:MAX_MESSAGE]
        if before.problem:
            return kept._replace(status="error", message=f"its model is refused: {cause}")
        if isinstance(error, Unsupported):
            return kept._replace(status="unsupported", message=cause)
        if before.flaw:
            return kept._replace(status="unsupported", message=before.flaw)
        return reply._replace(status="invalid-model", message=cause)
    except Exception as error:  # a model can be odd in ways that the oracle never met
        message = f"opconform cannot run the rewritten model: {summarize(error)}"
        return kept._replace(status="unsupported", message=message)


class _Original:
    """What an optimiser was given. Each question costs a run, so it is asked only when needed."""

    def __init__(self, model: ModelProto, feed_sets: Sequence[Feeds]) -> None:
        self.model, self.feed_sets = model, feed_sets

    @cached_property
    def problem(self) -> str | None:
        """Why the case is invalid."""
        try:
            return problem(Case.from_model(self.model, *self.feed_sets))
        except InvalidCase as error:
            return str(error)

    @cached_property
    def flaw(self) -> str:
        """Why a valid case would fail the checks with no optimiser, as where ONNX infers amiss."""
        try:
            _outputs(self, self.model, changed=False)
        except (InvalidModel, Unsupported) as error:
            return f"the original model does not pass the checks either: {error}"
        return ""

    @cached_property
    def largest(self) -> int:
        """The elements of its largest tensor."""
        if self.problem:
            return 0
        runs = (_run(self.model, feeds, _any_step) for feeds in self.feed_sets)
        return max(value.size for values in runs for value in values.values())

    def admit(self, step: Case | None) -> None:
        """Raise `Unsupported` for a rewritten node whose answer would prove nothing."""
        if step is None:
            if self.problem:  # onnx.reference takes much that is invalid
                raise Unsupported(self.problem)
            return
        operator = operator_of(step)
        size = prod(operator.output_shape(step) or ())
        if size > _SMALL and size > _GROWTH * self.largest:
            raise Unsupported(f"a {step.op} of the rewritten model makes {size:,} elements")
        if forbidden := operator.forbidden(step):
            raise Unsupported(f"a {step.op} of the rewritten model has no one answer. {forbidden}")


def _any_step(step: Case | None) -> None:
    pass


def _outputs(before: _Original, model: ModelProto, changed: bool) -> tuple[np.ndarray, ...]:
    try:
        check_optimised(before.model, model, before.feed_sets[0])
    except Uninferable as objection:
        if changed and _is_valid_all_the_same(before, model):
            raise Unsupported(f"ONNX's text allows its model, but {objection}") from None
        raise
    if model.functions:
        model = _inlined(model)
    outputs: list[np.ndarray] = []
    for feeds in before.feed_sets:
        values = _run(model, feeds, before.admit if changed else _any_step)
        check_declared(model.graph, values)
        outputs += [values[info.name] for info in model.graph.output]
    return tuple(outputs)


def _is_valid_all_the_same(before: _Original, model: ModelProto) -> bool:
    """Inference has faults of its own, such as on a Pad whose int32 axes were folded."""

    def admit(step: Case | None) -> None:
        if step is None:
            raise Unsupported
        before.admit(step)

    try:
        for feeds in before.feed_sets:
            check_declared(model.graph, _run(model, feeds, admit))
    except (InvalidModel, Unsupported):
        return False
    return True


def _inlined(model: ModelProto) -> ModelProto:
    try:
        return inliner.inline_local_functions(model, convert_version=True)
    except Exception as error:
        raise Unsupported(f"onnx cannot inline its functions: {summarize(error)}") from None


def _run(model: ModelProto, feeds: Feeds, admit: Callable[[Case | None], None]) -> Values:
    """Return every tensor. `admit` sees each valid node first, or None for one out of scope."""
    values, opsets = _stored(model.graph) | feeds, opsets_of(model)
    for node in model.graph.node:
        step = _step(node, opsets, values)
        try:
            if step:
                check(step)
        except InvalidCase as error:
            raise InvalidModel(f"its {node.op_type} node is invalid: {error}") from None
        admit(step)
        outputs = _by_oracle(step) if step else _by_reference(node, opsets, values)
        values.update(zip(filter(None, node.output), outputs, strict=True))
    return values


def _stored(graph: GraphProto) -> Values:
    if graph.sparse_initializer or any(tensor.external_data for tensor in graph.initializer):
        raise Unsupported("the rewritten model has sparse or external initializers")
    values = {}
    for tensor in graph.initializer:
        try:
            values[tensor.name] = numpy_helper.to_array(tensor)
        except ValueError as error:
            raise InvalidModel(f"its initializer {tensor.name!r} cannot be read: {error}") from None
    return values


def _step(node: NodeProto, opsets: Mapping[str, int], values: Values) -> Case | None:
    """The node as a case of its own, if the oracle knows its operator, opset and types."""
    read = {name: values[name] for name in node.input if name}
    if node.domain not in ("", "ai.onnx"):
        return None
    try:
        attributes = {each.name: attribute_value(each) for each in node.attribute}
        ours = Node(node.op_type, tuple(node.input), tuple(node.output), attributes)
        step = Case((ours,), opsets[""], ours.made, (read,))
        oldest = operator_of(step).versions[0]
    except InvalidCase:
        return None
    tensors = [*read.values(), *(x for x in attributes.values() if isinstance(x, np.ndarray))]
    known = all(dtype_name(tensor.dtype) in DTYPES for tensor in tensors)
    return step if known and step.opset >= oldest else None


def _by_oracle(step: Case) -> Sequence[np.ndarray]:
    try:
        return expect(step).outputs
    except OracleError as error:
        raise Unsupported(f"the oracle cannot run a {step.op} of its model: {error}") from None


def _by_reference(node: NodeProto, opsets: Mapping[str, int], values: Values) -> list[np.ndarray]:
    try:
        evaluator = ReferenceEvaluator(GraphProto(node=[node]), opsets=dict(opsets))
        with np.errstate(all="ignore"):
            # It gets every tensor, since a subgraph may read any.
            outputs = list(evaluator.run(list(filter(None, node.output)), values))
    except Exception as error:
        cause = summarize(error).partition("\n")[0]
        raise Unsupported(f"onnx.reference cannot run its {node.op_type}: {cause}") from None
    if not all(isinstance(each, np.ndarray | np.generic | str) for each in outputs):
        raise Unsupported(f"a {node.op_type} of the rewritten model makes what is no tensor")
    arrays = map(np.asarray, outputs)
    return [array.astype(object) if array.dtype.kind == "U" else array for array in arrays]
