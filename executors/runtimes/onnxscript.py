"""Optimise a model with `onnxscript.optimizer.optimize`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import onnx
import onnx_ir as ir
import onnxscript
from onnx_ir.passes import common
from onnxscript import optimizer, rewriter
from onnxscript.rewriter.rules import common as rules

FOLDING, INFERENCE = "fold_constants", "onnx_shape_inference"
# The default rules in their order, as far as they match indexing or the glue around it.
RULES = (
    *("mul_by_1_rule", "add_0_rule", "sub_0_rule", "div_by_1_rule"),
    *("cast_constant_of_shape_rule", "cast_constant_of_shape_without_value_rule"),
    *("collapse_slice_rule", "collapse_slice2_rule", "materialize_reshape_shape_rule"),
    *("min_min_rule", "max_max_rule", "min_max_rule", "max_min_rule"),
    *("successive_clip_rule", "cast_cast_rule", "no_op_cast_rule", "no_op_expand_rule"),
    *("flatten_to_reshape_rule", "reshape_reshape_rule", "slice_split_rule"),
    *("no_op_transpose_rule", "transpose_transpose_rule", "unsqueeze_unsqueeze_rule"),
    *("squeeze_reshape_1d_rule", "no_op_dynamic_scatter_nd_rule", "no_op_static_scatter_nd_rule"),
)
COMMUTED = ("mul_by_1_rule", "add_0_rule")
IR_PASSES = (
    "RemoveUnusedNodesPass",
    "LiftConstantsToInitializersPass",
    "DeduplicateInitializersPass",
    "CommonSubexpressionEliminationPass",
    "OutputFixPass",
    "NameFixPass",
)


class OnnxScript:
    def __init__(self) -> None:
        self.version = onnxscript.__version__
        self.device = "CPU"
        self.passes = [FOLDING, INFERENCE, *RULES, *IR_PASSES]

    def optimise(self, model: onnx.ModelProto, without: Sequence[str] = ()) -> onnx.ModelProto:
        if not without:
            with _cause_first():
                return optimizer.optimize(model)
        if not _is_rebuilt_faithfully(model):
            raise NotImplementedError("this onnxscript's passes are not those that can be left out")
        with _cause_first():
            return _rebuilt(model, without)


def _is_rebuilt_faithfully(model: onnx.ModelProto) -> bool:
    """Whether all the passes together do what `optimize` does, or fail as it fails."""
    results = []
    for optimise in (optimizer.optimize, _rebuilt):
        try:
            with _cause_first():
                results.append(optimise(onnx.ModelProto.FromString(model.SerializeToString())))
        except Exception as error:
            results.append(str(error))
    return results[0] == results[1]


def _rebuilt(model: onnx.ModelProto, without: Sequence[str] = ()) -> onnx.ModelProto:
    """`optimize` has no switches, so this puts its pipeline together again from public parts."""

    def kept(*passes: ir.passes.PassBase) -> list[ir.passes.PassBase]:
        return [each for each in passes if type(each).__name__ not in without]

    chosen = []
    for name in RULES:
        if name not in without:
            rule = getattr(rules, name)
            chosen += rule.commute() if name in COMMUTED else [rule]
    repeated: list[ir.passes.PassBase] = []
    if FOLDING not in without:
        repeated.append(_Folding(infer_shapes=INFERENCE not in without))
    if chosen:
        repeated.append(rewriter.RewritePass(chosen))
    repeated += kept(
        common.RemoveUnusedNodesPass(),
        common.RemoveUnusedFunctionsPass(),
        common.RemoveUnusedOpsetsPass(),
    )
    pipeline = kept(
        common.InlinePass(),
        ir.passes.PassManager(repeated, steps=2),
        common.RemoveUnusedNodesPass(),
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        common.LiftSubgraphInitializersToMainGraphPass(),
        common.DeduplicateInitializersPass(),
        common.CommonSubexpressionEliminationPass(),
        common.OutputFixPass(),
        common.NameFixPass(),
    )
    return ir.to_proto(ir.passes.Sequential(*pipeline)(ir.from_proto(model)).model)


class _Folding(ir.passes.InPlacePass):
    def __init__(self, infer_shapes: bool) -> None:
        self.infer_shapes = infer_shapes

    def call(self, model: ir.Model) -> ir.passes.PassResult:
        return optimizer.fold_constants(model, onnx_shape_inference=self.infer_shapes)


@contextmanager
def _cause_first() -> Iterator[None]:
    """Its own errors say only which step failed."""
    try:
        yield
    except (ir.passes.PassError, ir.serde.SerdeError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise RuntimeError(f"{type(cause).__name__}: {cause}") from error
