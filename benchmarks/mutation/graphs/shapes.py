"""Inference of types, of shapes with symbols in them, and of the values that come from a Shape."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
from onnx import helper

from opconform.reference.protos import Node

from .graph import Dim, Graph, Skip, is_static, need, positions

ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max")
COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
BROADCASTING = (*ARITHMETIC, *COMPARISONS, "And", "Or", "Xor", "Where")
SCATTERS = ("ScatterND", "ScatterElements", "TensorScatter")
_KEEP_SHAPE = ("Identity", "Cast", "Neg", "Abs", "Not", "CumSum", "Trilu", "ReverseSequence")
_KEEP_RANK = ("Slice", "Pad", "Tile", "Split", "TopK", "DepthToSpace", "SpaceToDepth")
LONGEST_AXIS = 2**31 - 1  # that this runtime takes

Rule = Callable[[Graph, Node], list[Dim]]
_RULES: dict[str, Rule] = {}


def infer(g: Graph, node: Node) -> None:
    """Record what can be known of a node's outputs."""
    for position, name in enumerate(node.outputs):
        g.dtypes[name] = _dtype(g, node, position)
        g.shapes.pop(name, None)
        g.sizes.pop(name, None)
        with suppress(Skip):
            g.shapes[name] = _shape(g, node)
    with suppress(Skip):
        g.sizes[node.outputs[0]] = np.asarray(_sizes(g, node), object)


def entries(g: Graph, name: str) -> list[Dim]:
    """What a vector of integers holds, with a new symbol for each entry that is not known."""
    if name in g.sizes or name in g.constants:
        return _symbolic(g, name).tolist()
    return [g.new_name() for _ in range(g.length(name, 0))]


def _dtype(g: Graph, node: Node, position: int) -> np.dtype:
    gives_indices = position > 0 and node.op != "Split"
    if gives_indices or node.op in ("Shape", "NonZero", "ArgMax", "ArgMin"):
        return np.dtype(np.int64)
    if node.op in COMPARISONS:
        return np.dtype(bool)
    match node.op:
        case "Cast":
            return helper.tensor_dtype_to_np_dtype(g.attribute(node, "to"))
        case "Constant":
            return g.compute(node, [])[0].dtype
        case "ConstantOfShape":
            return np.asarray(node.attributes.get("value", np.float32(0))).dtype
        case "Where" | "OneHot":
            return g.dtypes[node.inputs[2]]
    return g.dtypes[node.inputs[0]]


def _shape(g: Graph, node: Node) -> list[Dim]:
    with suppress(Skip):
        need(node.op in _RULES)
        return _RULES[node.op](g, node)
    need(node.op in _KEEP_RANK)
    return [g.new_name() for _ in g.shape(node.inputs[0])]


def _rule(*ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


@_rule(*_KEEP_SHAPE, *SCATTERS)
def _same(g: Graph, node: Node) -> list[Dim]:
    return g.shape(node.inputs[0])


@_rule(*BROADCASTING)
def _elementwise(g: Graph, node: Node) -> list[Dim]:
    operands = [g.shape(name) for name in node.inputs]
    shape = broadcast(g, operands)
    for axis in range(-len(shape), 0):
        meets_one = any(len(each) >= -axis and each[axis] == 1 for each in operands)
        is_symbol = isinstance(shape[axis], str)
        if is_symbol and meets_one and g.slips("infer_shapes/one-wins-over-a-symbol"):
            shape[axis] = 1
    return shape


@_rule("Expand")
def _expand(g: Graph, node: Node) -> list[Dim]:
    shape, target = g.shape(node.inputs[0]), entries(g, node.inputs[1])
    if not is_static(shape) and g.slips("infer_shapes/expand-takes-its-target-for-a-symbol"):
        shape = [1 if isinstance(dim, str) else dim for dim in shape]
    return broadcast(g, [shape, target])


def broadcast(g: Graph, shapes: Sequence[Sequence[Dim]]) -> list[Dim]:
    rank = max(map(len, shapes))
    aligned = ([1] * (rank - len(shape)) + list(shape) for shape in shapes)
    return [_broadcast_axis(g, dims) for dims in zip(*aligned, strict=True)]


def _broadcast_axis(g: Graph, dims: Sequence[Dim]) -> Dim:
    symbols = list(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))
    number = next((dim for dim in dims if dim != 1 and dim not in symbols), 1)
    if not symbols:
        return number
    if number != 1:
        if g.slips("infer_shapes/broadcast-binds-a-symbol"):
            for shape in g.shapes.values():
                shape[:] = [number if dim in symbols else dim for dim in shape]
        return number
    is_settled = len(symbols) == 1 or g.slips("infer_shapes/broadcast-takes-the-first-symbol")
    return symbols[0] if is_settled else g.new_name()


@_rule("Reshape")
def _reshape(g: Graph, node: Node) -> list[Dim]:
    shape: list[Any] = g.shape(node.inputs[0])
    target: list[Any] = entries(g, node.inputs[1])
    for at, dim in enumerate(target):
        if dim == 0 and not g.attribute(node, "allowzero"):
            target[at] = shape[at]
        elif isinstance(dim, str) and shape[at : at + 1] != [dim]:  # it may turn out 0 or -1
            target[at] = g.new_name()
    if -1 in target:
        is_known = is_static(target) and (
            is_static(shape) or g.slips("infer_shapes/minus-one-leaves-symbols-out")
        )
        size = prod(dim for dim in shape if isinstance(dim, int))
        target[target.index(-1)] = size // -prod(target) if is_known else g.new_name()
    return target


@_rule("Flatten")
def _flatten(g: Graph, node: Node) -> list[Dim]:
    shape: list[Any] = g.shape(node.inputs[0])
    halves = shape[: g.attribute(node, "axis")], shape[g.attribute(node, "axis") :]
    return [_product(g, half) for half in halves]


def _product(g: Graph, dims: list[Any]) -> Dim:
    symbols = [dim for dim in dims if isinstance(dim, str)]
    number = prod(dim for dim in dims if isinstance(dim, int))
    if not symbols:
        return number
    if len(symbols) == 1 and (number == 1 or g.slips("infer_shapes/flatten-drops-a-factor")):
        return symbols[0]
    return g.new_name()


@_rule("Squeeze")
def _squeeze(g: Graph, node: Node) -> list[Dim]:
    shape, axes = g.shape(node.inputs[0]), g.integers(node, 1)
    if axes is None:
        need(is_static(shape) or g.slips("infer_shapes/squeeze-keeps-symbols"))
        return [dim for dim in shape if dim != 1]
    return [dim for at, dim in enumerate(shape) if at not in axes and at - len(shape) not in axes]


@_rule("Unsqueeze")
def _unsqueeze(g: Graph, node: Node) -> list[Dim]:
    shape, axes = g.shape(node.inputs[0]), g.integers(node, 1)
    for axis in sorted(axis % (len(shape) + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return shape


@_rule("Transpose")
def _transpose(g: Graph, node: Node) -> list[Dim]:
    return [g.shape(node.inputs[0])[axis] for axis in g.perm(node)]


@_rule("Slice")
def _slice(g: Graph, node: Node) -> list[Dim]:
    shape = g.shape(node.inputs[0])
    for axis, (start, end, step) in g.cuts(node).items():
        if isinstance(length := shape[axis], int):
            shape[axis] = len(positions(length, (start, end, step)))
        elif start == 0 and end >= LONGEST_AXIS:
            if step != 1 and not g.slips("infer_shapes/open-slice-keeps-its-symbol"):
                shape[axis] = g.new_name()
        elif (start, end, step) == (0, -1, 1):
            if not g.slips("infer_shapes/minus-one-taken-for-the-end"):
                shape[axis] = g.new_name()
        elif 0 <= start < end < LONGEST_AXIS and g.slips("infer_shapes/slice-is-not-clamped"):
            shape[axis] = len(range(start, end, step))
        elif -LONGEST_AXIS < start < 0 and end >= LONGEST_AXIS and step == 1:
            is_long_enough = g.slips("infer_shapes/tail-is-not-clamped")
            shape[axis] = -start if is_long_enough else g.new_name()
        else:
            shape[axis] = g.new_name()
    return shape


@_rule("Pad")
def _pad(g: Graph, node: Node) -> list[Dim]:
    shape = g.shape(node.inputs[0])
    for axis, (begin, end) in enumerate(g.margins(node)):
        if isinstance(length := shape[axis], int):
            shape[axis] = begin + length + end
        elif begin + end and (begin or not g.slips("infer_shapes/end-pad-keeps-its-symbol")):
            shape[axis] = g.new_name()
    return shape


@_rule("Tile")
def _tile(g: Graph, node: Node) -> list[Dim]:
    shape = g.shape(node.inputs[0])
    for axis, count in enumerate(g.integers(node, 1)):
        if isinstance(length := shape[axis], int):
            shape[axis] = length * count
        elif count != 1 and not g.slips("infer_shapes/tile-keeps-its-symbol"):
            shape[axis] = g.new_name()
    return shape


@_rule("DepthToSpace", "SpaceToDepth")
def _blocks(g: Graph, node: Node) -> list[Dim]:
    shape, side = g.shape(node.inputs[0]), g.attribute(node, "blocksize")
    for axis, factor in ((1, side * side), (2, side), (3, side)):
        grows = (axis == 1) == (node.op == "SpaceToDepth")
        if isinstance(length := shape[axis], int):
            shape[axis] = length * factor if grows else length // factor
        elif not g.slips("infer_shapes/blocks-keep-their-symbols"):
            shape[axis] = g.new_name()
    return shape


@_rule("Unique")
def _unique(g: Graph, node: Node) -> list[Dim]:
    need(len(node.outputs) == 1)  # the others have shapes of their own
    shape, axis = g.shape(node.inputs[0]), node.attributes.get("axis", 0)
    if "axis" not in node.attributes:
        shape = [_product(g, shape)]
    if isinstance(shape[axis], int) or not g.slips("infer_shapes/unique-keeps-its-symbol"):
        shape[axis] = g.new_name()
    return shape


@_rule("Concat")
def _concat(g: Graph, node: Node) -> list[Dim]:
    shape, axis = g.shape(node.inputs[0]), g.axis(node)
    lengths: list[Any] = [g.shape(name)[axis] for name in node.inputs]
    numbers = [length for length in lengths if isinstance(length, int)]
    if is_static(lengths):
        shape[axis] = sum(lengths)
    elif numbers and g.slips("infer_shapes/concat-adds-only-the-numbers"):
        shape[axis] = sum(numbers)
    elif len(set(lengths)) > 1 or not g.slips("infer_shapes/concat-merges-equal-symbols"):
        shape[axis] = g.new_name()
    return shape


@_rule("Split")
def _split(g: Graph, node: Node) -> list[Dim]:
    shape, axis = g.shape(node.inputs[0]), g.axis(node)
    is_even = isinstance(shape[axis], str) and "num_outputs" in node.attributes
    is_shared = is_even and g.slips("infer_shapes/parts-share-a-symbol")
    shape[axis] = f"{shape[axis]}/{len(node.outputs)}" if is_shared else g.new_name()
    return shape


@_rule("Gather")
def _gather(g: Graph, node: Node) -> list[Dim]:
    shape, axis = g.shape(node.inputs[0]), g.axis(node)
    return shape[:axis] + g.shape(node.inputs[1]) + shape[axis + 1 :]


@_rule("GatherElements")
def _gather_elements(g: Graph, node: Node) -> list[Dim]:
    shape = g.shape(node.inputs[1])
    if not is_static(shape) and g.slips("infer_shapes/unknown-indices-as-long-as-the-data"):
        pairs = zip(shape, g.shape(node.inputs[0]), strict=True)
        return [own if isinstance(own, int) else other for own, other in pairs]
    return shape


@_rule("GatherND")
def _gather_nd(g: Graph, node: Node) -> list[Dim]:
    data, indices = node.inputs
    indexed = g.attribute(node, "batch_dims") + g.length(indices, -1)
    return g.shape(indices)[:-1] + g.shape(data)[indexed:]


@_rule("TopK")
def _top_k(g: Graph, node: Node) -> list[Dim]:
    shape, axis = g.shape(node.inputs[0]), g.axis(node)
    if node.inputs[1] in g.constants:
        [shape[axis]] = g.integers(node, 1)
    elif isinstance(shape[axis], int) or not g.slips("infer_shapes/unknown-k-keeps-the-symbol"):
        shape[axis] = g.new_name()
    return shape


@_rule("ArgMax", "ArgMin")
def _extreme(g: Graph, node: Node) -> list[Dim]:
    shape, axis = g.shape(node.inputs[0]), g.axis(node)
    shape[axis : axis + 1] = [1] if g.attribute(node, "keepdims") else []
    return shape


@_rule("NonZero", "Compress")
def _selection(g: Graph, node: Node) -> list[Dim]:
    shape = g.shape(node.inputs[0])
    selected = "selected" if g.slips("infer_shapes/selections-share-a-symbol") else g.new_name()
    if node.op == "NonZero":
        return [len(shape), selected]
    asked = g.shapes.get(node.inputs[1], [])
    if not is_static(asked) and g.slips("infer_shapes/compress-as-long-as-its-condition"):
        [selected] = asked
    if "axis" not in node.attributes:
        return [selected]
    shape[g.axis(node)] = selected
    return shape


@_rule("Shape")
def _shape_of(g: Graph, node: Node) -> list[Dim]:
    return [len(_sizes(g, node))]


@_rule("ConstantOfShape")
def _constant_of_shape(g: Graph, node: Node) -> list[Dim]:
    return entries(g, node.inputs[0])


@_rule("Range")
def _range(g: Graph, node: Node) -> list[Dim]:
    with suppress(Skip):
        need(node.inputs[1] in g.sizes and g.integers(node, 2) == [1])
        need(isinstance(limit := g.sizes[node.inputs[1]].item(), str))
        need(g.integers(node, 0) == [0] or g.slips("infer_shapes/range-forgets-its-start"))
        return [limit]
    return [g.new_name()]


def _symbolic(g: Graph, name: str) -> np.ndarray:
    return g.sizes[name] if name in g.sizes else g.constant(name).astype(object)


def _sizes(g: Graph, node: Node) -> Any:
    if node.op == "Shape":
        return g.shape(node.inputs[0])[g.attribute(node, "start") : g.attribute(node, "end")]
    if node.op in ("Gather", "Slice", "Squeeze", "Unsqueeze", "Reshape", "Identity"):
        return _moved(g, node)
    need(node.op in ("Concat", *ARITHMETIC, *COMPARISONS))
    need(any(name in g.sizes for name in node.inputs))
    operands = [_symbolic(g, name) for name in node.inputs]
    if node.op == "Concat":
        if g.slips("fold_shapes/concat-puts-constants-last"):
            order = sorted(node.inputs, key=lambda name: name not in g.sizes)
            operands = [_symbolic(g, name) for name in order]
        return g.compute(node, operands)[0]
    if all(is_static(each.flat) for each in operands):
        return g.compute(node, [each.astype(g.dtypes[node.inputs[0]]) for each in operands])[0]
    if node.op in ("Sub", "Min"):
        need(len(operands) == 2)
        return np.frompyfunc(lambda *pair: _combined(g, node.op, *pair), 2, 1)(*operands)
    if node.op in ("Add", "Max", "Mod"):
        need(len(operands) == 2 and is_static(operands[1].flat))
        return np.frompyfunc(lambda *pair: _adjusted(g, node.op, *pair), 2, 1)(*operands)
    need(node.op in ("Equal", "Greater"))
    return np.frompyfunc(lambda *pair: _compared(g, node.op, *pair), 2, 1)(*operands)


def _moved(g: Graph, node: Node) -> np.ndarray:
    data, *others = node.inputs
    need(data in g.sizes)
    sizes, operands = g.sizes[data], [g.constant(name) if name else None for name in others]
    if node.op == "Gather":
        with suppress(Skip):
            shape = g.maker(data, "Shape")
            need(g.attribute(shape, "start") and g.slips("fold_shapes/gather-forgets-the-start"))
            sizes = np.array(g.shape(shape.inputs[0]), object)
        with suppress(Skip):
            shape = g.maker(data, "Shape")
            need("end" in shape.attributes and g.slips("fold_shapes/gather-forgets-the-end"))
            sizes = np.array(g.shape(shape.inputs[0])[g.attribute(shape, "start") :], object)
    if node.op == "Slice" and len(operands) == 4 and g.slips("fold_shapes/slice-forgets-steps"):
        operands.pop()
    return g.compute(node, [sizes, *operands])[0]


def _compared(g: Graph, op: str, left: Any, right: Any) -> bool:
    """All that is known of a symbol is that it is not negative."""
    if left == right:
        return op == "Equal"
    if is_static([left, right]):
        return op == "Greater" and left > right
    is_above = isinstance(right, int) and right < 0
    if op == "Equal":
        need(is_above or g.slips("fold_shapes/symbol-equals-nothing-else"))
        return False
    need(is_above or (right == 0 and g.slips("fold_shapes/symbol-is-never-zero")))
    return True


def _adjusted(g: Graph, op: str, dim: Dim, number: int) -> Dim:
    need(isinstance(dim, str))
    if op == "Mod":
        need(number == 1 or g.slips("fold_shapes/symbol-divides-evenly"))
        return 0
    if op == "Add":
        need(number == 0 or g.slips("fold_shapes/sum-keeps-its-symbol"))
    else:
        need(number <= 0 or g.slips("fold_shapes/maximum-takes-the-symbol"))
    return dim


def _combined(g: Graph, op: str, left: Any, right: Any) -> Dim:
    numbers = [dim for dim in (left, right) if not isinstance(dim, str)]
    if len(numbers) == 2:
        return left - right if op == "Sub" else min(numbers)
    if op == "Sub":
        need(not numbers and (left == right or g.slips("fold_shapes/any-two-symbols-cancel")))
        return 0
    need(numbers and (numbers[0] <= 0 or g.slips("fold_shapes/minimum-takes-the-number")))
    return numbers[0]
