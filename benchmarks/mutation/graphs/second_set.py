"""The second set of faults.

A model wrote it without reading how opconform draws graphs, or which of the first set it catches.
"""

from .graph import INT64_MAX
from .witness import Witness, both, inner, one, resized, two

_CYCLE = "Transpose<perm = [1, 2, 0]>(x)"
_NO_OPS = {
    "drop_cast/sign-not-compared": inner("uint64[1] x", "Cast<to = 7>(x)"),
    "drop_reshape/matrix-taken-for-flat": inner("int64[2, 1] x", "Flatten<axis = 0>(x)"),
    "drop_cache_write/circular-offset": inner(
        "int64[1, 2, 1] x, int64[1, 2, 1] u",
        'TensorScatter<mode = "circular">(x, u, i)',
        i=[1],
        opset=24,
    ),
}
_LOWERED = {
    "gather_to_slice/run-across-zero": inner("int64[2] x", "Gather(x, i)", i=[-1, 0]),
    "gather_nd_to_gather/every-unit-axis-squeezed": inner("int64[2] x", "GatherND(x, i)", i=[[0]]),
    "compress_to_gather/absent-axis-is-zero": inner("int64[1, 2] x", "Compress(x, c)", c=[True]),
    "top_k_to_extreme/largest-not-read": Witness(
        "(int64[2] x) => (y) {a, b = TopK<largest = 0>(x, k) y = Identity(a)}", k=[1]
    ),
    "concat_to_pad/only-the-first-value-read": inner(
        "int64[1] x", "Concat<axis = 0>(x, c)", c=[2, 3]
    ),
}
_FUSED = {
    "fuse_pads/reflections-added-up": two(
        "int64[3] x", 'Pad<mode = "reflect">(x, p)', 'Pad<mode = "reflect">(a, p)', p=[0, 1]
    ),
    "fuse_extreme_squeeze/another-axis-squeezed": two(
        "int64[1, 2, 2] x", "ArgMax<axis = 2>(x)", "Squeeze(a, k)", k=[0]
    ),
    "fuse_gathers/axis-lost": two(
        "int64[2, 2] x", "Gather<axis = 1>(x, i)", "Gather<axis = 1>(a, i)", i=[0, 0]
    ),
    "fuse_trilus/sides-differ": two("int64[2, 2] x", "Trilu(x)", "Trilu<upper = 0>(a)"),
    "cancel_blocks/sizes-differ": two(
        "int64[1, 1, 2, 2] x", "SpaceToDepth<blocksize = 2>(x)", "DepthToSpace<blocksize = 1>(a)"
    ),
    "slice_of_concat/offset-not-taken-off": two(
        "int64[1] x, int64[1] w", "Concat<axis = 0>(x, w)", "Slice(a, s, e)", s=[1], e=[2]
    ),
    "drop_overwritten_scatter/indices-compared-by-shape": two(
        "int64[2] x, int64[1, 1] i, int64[1] u",
        "ScatterND(x, i, u)",
        "ScatterND(a, j, u)",
        {"i": [[0]]},
        j=[[1]],
    ),
    "gather_of_scatter/axes-differ": two(
        "int64[2, 2] x",
        "ScatterElements(x, i, u)",
        "GatherElements<axis = 1>(a, i)",
        i=[[1]],
        u=[[7]],
    ),
    "fuse_casts/narrow-middle": two("int64[2] x", "Cast<to = 9>(x)", "Cast<to = 7>(a)"),
    "fuse_unsqueezes/first-axes-not-shifted": two(
        "int64[2] x", "Unsqueeze(x, k)", "Unsqueeze(a, j)", k=[1], j=[0]
    ),
    "unsqueeze_of_gather/another-axis-restored": two(
        "int64[2, 2] x", "Gather(x, i)", "Unsqueeze(a, k)", i=0, k=[1]
    ),
    "slice_of_pad/only-the-length-compared": two(
        "int64[1] x", "Pad(x, p)", "Slice(a, s, e)", p=[1, 0], s=[0], e=[1]
    ),
    "split_of_concat/parts-only-counted": Witness(
        "(int64[1] x, int64[2] w) => (y, z) {a = Concat<axis = 0>(x, w) y, z = Split(a, s)}",
        s=[2, 1],
    ),
    "cancel_reversals/lengths-differ": two(
        "int64[2, 1] x", "ReverseSequence(x, n)", "ReverseSequence(a, m)", n=[2], m=[1]
    ),
    "gather_of_range/negative-index": two(
        "int64 n", "Range(z, n, d)", "Gather(a, i)", z=0, d=1, i=-1
    ),
    "extreme_of_negation/ties-turned-too": two("int64[2] x", "Neg(x)", "ArgMax(a)", {"x": [1, 1]}),
    "swap_branches/shared-not-bypassed": both(
        "bool[1] c, int64[1] x, int64[1] w", "Not(c)", "Where(a, x, w)"
    ),
    "absorb_expand/only-the-rank-compared": two("int64[1] x", "Expand(x, s)", "Add(a, x)", s=[2]),
    "slice_before_elementwise/broadcast-operand-cut": two(
        "int64[2] x, int64[1] w", "Add(x, w)", "Slice(a, s, e)", s=[1], e=[2]
    ),
    "slice_before_trilu/diagonal-not-moved": two(
        "int64[2, 2] x", "Trilu(x)", "Slice(a, s, e, k)", s=[1], e=[2], k=[0]
    ),
}
_SIBLINGS = {
    "merge_twins/tensor-attributes-compared-by-type": both(
        "int64[1] s",
        "ConstantOfShape<value = int64[1] {1}>(s)",
        "ConstantOfShape<value = int64[1] {2}>(s)",
    ),
    "gathers_to_split/axes-differ": both(
        "int64[2, 2] x", "Gather(x, i)", "Gather<axis = 1>(x, j)", i=0, j=1
    ),
    "join_slices/order-of-the-parts-lost": Witness(
        """(int64[3] x) => (y)
        {a = Slice(x, m, e, m, m) y = Concat<axis = 0>(a)}""",
        m=[-1],
        e=[0],
    ),
}
_PUSHED = {
    "push_through_gather/indices-add-axes": two(
        "int64[1, 2] x", "Transpose(x)", "Gather(a, i)", i=[[0]]
    ),
    "push_through_split/axis-mapped-backward": Witness(
        f"(int64[2, 2, 2] x) => (y, z) {{a = {_CYCLE} y, z = Split<num_outputs = 2>(a)}}"
    ),
    "push_through_scatter/reduction-lost": two(
        "int64[1, 2] x",
        "Transpose(x)",
        'ScatterElements<reduction = "add">(a, i, u)',
        i=[[0]],
        u=[[7]],
    ),
}
_FOLDED = {
    "fold_shapes/gather-forgets-the-end": two(
        "int64[N, 2] x", "Shape<end = 1>(x)", "Gather(a, i)", {"x": (1, 2)}, i=-1
    ),
    "fold_shapes/any-two-symbols-cancel": Witness(
        "(int64[N] x, int64[M] w) => (y) {a = Shape(x) b = Shape(w) y = Sub(a, b)}",
        {"x": (2,), "w": (1,)},
    ),
    "fold_shapes/minimum-takes-the-number": two(
        "int64[N] x", "Shape(x)", "Min(a, n)", {"x": (1,)}, n=2
    ),
    "settle_reshape/allowzero-kept": two(
        "int64[N] x", "Shape(x)", "Reshape<allowzero = 1>(x, a)", {"x": (1,)}
    ),
    "shape_of_transpose/perm-inverted": two(
        "int64[N, 2, 3] x", _CYCLE, "Shape(a)", {"x": (1, 2, 3)}
    ),
    "shape_of_source/data-for-indices": two(
        "int64[2] x, int64[N] i", "GatherElements(x, i)", "Shape(a)", {"i": [0]}
    ),
    "drop_range_gather/step-overlooked": Witness(
        """(int64[N] x) => (y)
        {s = Shape(x) n = Gather(s, z) r = Range(z, n, d) y = Gather(x, r)}""",
        {"x": (2,)},
        z=0,
        d=2,
    ),
    "drop_slice_to_length/length-of-another-tensor": two(
        "int64[N] x, int64[M] w", "Shape(w)", "Slice(x, z, a)", {"x": (2,), "w": (1,)}, z=[0]
    ),
}
_SYMBOLIC = {
    "drop_reshape/any-symbols-match": inner("int64[N] x", "Tile(x, r)", {"x": (1,)}, r=[2]),
    "fuse_slices/symbol-counted-from-the-back": two(
        "int64[N] x", "Slice(x, s, e)", "Slice(a, m, e)", {"x": (3,)}, s=[1], m=[-1], e=[9]
    ),
    "infer_shapes/flatten-drops-a-factor": Witness(
        """(int64[N, 2] x, int64[N, 1] w) => (b, y)
        {a = Flatten<axis = 2>(x) b = Shape(w) y = Neg(a)}""",
        {"x": (1, 2), "w": (1, 1)},
    ),
    "infer_shapes/tail-is-not-clamped": one(
        "int64[N] x", "Slice(x, s, e)", {"x": (1,)}, s=[-2], e=[INT64_MAX]
    ),
    "infer_shapes/concat-merges-equal-symbols": two(
        "int64[N] x", "Concat<axis = 0>(x, x)", "Neg(a)", {"x": (1,)}
    ),
    "infer_shapes/parts-share-a-symbol": Witness(
        "(int64[N] x) => (y, z) {a, b = Split<num_outputs = 2>(x) y = Neg(a) z = Neg(b)}",
        {"x": (3,)},
    ),
    "infer_shapes/unknown-k-keeps-the-symbol": Witness(
        "(int64[N] x, int64[1] k) => (y) {a, b = TopK(x, k) y = Neg(a)}", {"x": (2,), "k": [1]}
    ),
    "infer_shapes/range-forgets-its-start": Witness(
        "(int64[N] x) => (y) {s = Shape(x) n = Squeeze(s) y = Range(d, n, d)}", {"x": (2,)}, d=1
    ),
}
_AT_EACH = {"i": [0]}, {"i": [1]}
_STATE = {
    "prepare_operands/fill-read-once": one(
        "int64[1] x, int64 v", "Pad(x, p, v)", {"v": 7}, {"v": 8}, p=[0, 1]
    ),
    "prepare_operands/slots-kept-by-shape": one(
        "int64[1, 2, 1] x, int64[1, 1, 1] u, int64[1] i",
        "TensorScatter(x, u, i)",
        *_AT_EACH,
        opset=24,
    ),
    "prepare_operands/strides-kept": one(
        "int64[2, N] x", "GatherND(x, i)", *resized((2, 1), (2, 2)), i=[1, 0]
    ),
    "prepare_operands/broadcast-decided-once": one(
        "int64[N] x, int64[2] w", "Add(x, w)", *resized((1,), (2,))
    ),
    "skip_idle_work/empty-part-stays-out": one(
        "int64[N] x, int64[1] w", "Concat<axis = 0>(x, w)", *resized((0,), (1,))
    ),
    "skip_idle_work/node-stays-idle": one(
        "int64[N] x", "Slice(x, z, e)", *resized((1,), (2,)), z=[0], e=[1]
    ),
    "keep_results/range-kept-by-length": one(
        "int64 s, int64 e", "Range(s, e, d)", {"s": 0, "e": 1}, {"s": 1, "e": 2}, d=1
    ),
    "keep_results/shape-kept-by-those-of-the-feeds": two(
        "int64[1] x", "NonZero(x)", "Shape(a)", {"x": [0]}, {"x": [1]}
    ),
    "keep_results/indices-compared-by-shape": one(
        "int64[2] x, int64[1] i", "Gather(x, i)", *_AT_EACH
    ),
    "keep_results/counts-not-cleared": Witness(
        "(int64[1] x) => (y) {a, b, c, y = Unique(x)}", {}, {}
    ),
}
_BUFFERS = {
    "in_place/repeated-part-written-once": two("int64[1] x", "Neg(x)", "Concat<axis = 0>(a, a)"),
    "in_place/reordering-taken-for-elementwise": two("int64[2, 2] x", "Neg(x)", "Transpose(a)"),
    "reuse_buffers/initializer-released": two("int64[1] x", "Add(x, c)", "Neg(a)", {}, {}, c=[7]),
    "reuse_buffers/widths-not-compared": two("int32[1] x", "Cast<to = 7>(x)", "Neg(a)"),
}
TABLES = [
    ("rewrites", "Removed as a no-op", _NO_OPS),
    ("rewrites", "A cheaper operator", _LOWERED),
    ("rewrites", "Two nodes fused", _FUSED),
    ("rewrites", "Siblings fused", _SIBLINGS),
    ("rewrites", "Transposes pushed", _PUSHED),
    ("shape handling", "Folded shape arithmetic", _FOLDED),
    ("shape handling", "Symbolic dimensions", _SYMBOLIC),
    ("session state", "State between runs", _STATE),
    ("session state", "Shared buffers", _BUFFERS),
]
