"""The third set of faults.

A model wrote it without reading how opconform draws graphs, or which of the other sets it catches.
"""

from .witness import Witness, both, inner, one, resized, two

_NO_OPS = {
    "drop_slice/step-overlooked": inner("int64[2] x", "Slice(x, z, t, z, t)", z=[0], t=[2]),
    "drop_pad/only-the-beginnings-read": inner("int64[1] x", "Pad(x, p)", p=[0, 1]),
    "drop_trilu/lower-bound-off-by-one": inner("int64[2, 2] x", "Trilu<upper = 0>(x)"),
    "drop_arithmetic/broadcast": inner("int64[1] x", "Add(x, z)", z=[0, 0]),
    "drop_compress/flattening-lost": inner("int64[1, 2] x", "Compress(x, c)", c=[True, True]),
    "scatter_of_gather/reduction": two(
        "int64[1] x", "GatherElements(x, i)", 'ScatterElements<reduction = "add">(x, i, a)', i=[0]
    ),
}
_LOWERED = {
    "scatter_to_concat/reduction-lost": inner(
        "int64[2] x, int64[1] u", 'ScatterND<reduction = "add">(x, i, u)', i=[[0]]
    ),
    "top_k_to_extreme/absent-axis-is-zero": Witness(
        "(int64[2, 2] x) => (y) {a, b = TopK(x, k) y = Identity(a)}", k=[1]
    ),
    "where_to_extreme/branches-swapped": two(
        "int64[1] x, int64[1] w", "Less(x, w)", "Where(a, w, x)"
    ),
    "squeeze_of_slice/start-not-clamped": two(
        "int64[2] x", "Slice(x, s, e)", "Squeeze(a, k)", s=[-3], e=[1], k=[0]
    ),
}
_FUSED = {
    "fuse_slices/end-not-clamped-to-the-first": two(
        "int64[4] x", "Slice(x, z, t)", "Slice(a, s, e)", z=[0], t=[2], s=[1], e=[3]
    ),
    "fuse_pads/axes-not-compared": two(
        "int64[1, 1] x", 'Pad(x, p, "", k)', 'Pad(a, p, "", j)', p=[0, 1], k=[0], j=[1]
    ),
    "fuse_concats/inner-parts-go-last": two(
        "int64[1] x, int64[1] w", "Concat<axis = 0>(x, x)", "Concat<axis = 0>(a, w)"
    ),
    "fuse_flipped_sum/exclusive-lost": Witness(
        """(int64[2] x) => (y)
        {a = Slice(x, m, e, m, m) b = CumSum<exclusive = 1>(a, k) y = Slice(b, m, e, m, m)}""",
        m=[-1],
        e=[-3],
        k=0,
    ),
    "cancel_reversals/axes-differ": two(
        "int64[2, 2] x",
        "ReverseSequence(x, n)",
        "ReverseSequence<time_axis = 1, batch_axis = 0>(a, n)",
        n=[2, 2],
    ),
    "fuse_tiles/extra-copies-added-up": two("int64[2] x", "Tile(x, r)", "Tile(a, r)", r=[2]),
    "gather_of_concat/negative-index": two(
        "int64[1] x, int64[1] w", "Concat<axis = 0>(x, w)", "Gather(a, i)", i=-1
    ),
    "gather_of_slice/step-overlooked": two(
        "int64[3] x", "Slice(x, z, e, z, t)", "Gather(a, i)", z=[0], e=[3], t=[2], i=1
    ),
    "gather_before_trilu/rows-taken-for-a-batch": two(
        "int64[2, 2] x", "Trilu(x)", "Gather(a, i)", i=[1]
    ),
    "extreme_of_flip/ties-not-turned": two(
        "int64[2] x", "Slice(x, m, e, m, m)", "ArgMax(a)", {"x": [1, 1]}, m=[-1], e=[-3]
    ),
    "slice_of_top_k/start-overlooked": Witness(
        "(int64[2] x) => (y) {a, b = TopK(x, k) y = Slice(a, s, k)}", k=[2], s=[1]
    ),
    "slice_before_cum_sum/reverse": two(
        "int64[2] x", "CumSum<reverse = 1>(x, k)", "Slice(a, z, e)", k=0, z=[0], e=[1]
    ),
    "slice_of_tile/run-across-two-copies": two(
        "int64[2] x", "Tile(x, r)", "Slice(a, s, e)", r=[2], s=[1], e=[3]
    ),
    "flatten_of_unsqueeze/negative-axes-not-counted": two(
        "int64[2] x", "Unsqueeze(x, k)", "Flatten(a)", k=[-2]
    ),
    "fuse_scatters/reductions-differ": two(
        "int64[2] x, int64[1] u",
        'ScatterND<reduction = "mul">(x, i, u)',
        'ScatterND<reduction = "add">(a, j, u)',
        i=[[1]],
        j=[[0]],
    ),
    "unique_of_reordering/indices-overlooked": Witness(
        "(int64[2, 2] x) => (y, i) {a = Transpose(x) y, i = Unique(a)}"
    ),
}
_SIBLINGS = {
    "slices_to_split/axes-differ": both(
        "int64[2, 2] x", "Slice(x, z, s, z)", "Slice(x, s, t, s)", z=[0], s=[1], t=[2]
    ),
    "join_slices/gap-overlooked": Witness(
        "(int64[3] x) => (y) {a = Slice(x, z, e, z, t) y = Concat<axis = 0>(a)}",
        z=[0],
        e=[3],
        t=[2],
    ),
    "join_gathers/joined-along-another-axis": two(
        "int64[2, 1] x, int64[1] i", "Gather(x, i)", "Concat<axis = 1>(a, a)", {"i": [0]}
    ),
}
_PUSHED = {
    "push_through_pad/fill-lost": two(
        "int64[1, 2] x", "Transpose(x)", "Pad(a, p, v)", p=[1, 0, 0, 0], v=7
    ),
    "push_through_elementwise/perms-differ": Witness(
        """(int64[2, 2, 2] x) => (y)
        {a = Transpose<perm = [1, 2, 0]>(x) b = Transpose(x) y = Add(a, b)}"""
    ),
    "push_through_tile/repeats-not-turned": two(
        "int64[2, 2] x", "Transpose(x)", "Tile(a, r)", r=[1, 2]
    ),
    "push_through_extreme/remaining-axes-not-turned": two(
        "int64[1, 2, 2] x", "Transpose(x)", "ArgMax<keepdims = 0>(a)"
    ),
    "transpose_of_one_hot/other-axes-move-too": two(
        "int64[1, 2] x", "OneHot(x, n, v)", "Transpose(a)", n=3, v=[0, 1]
    ),
}
_FOLDED = {
    "fold_constants/absent-input-closes-up": two(
        "int64[1] x", 'Slice(c, m, e, "", m)', "Add(x, a)", c=[1, 2], m=[-1], e=[-3]
    ),
    "fold_shapes/maximum-takes-the-symbol": Witness(
        "(int64[N] x) => (y) {a = Shape(x) b = Max(a, n) y = Sub(b, a)}", {"x": (1,)}, n=2
    ),
    "fold_shapes/sum-keeps-its-symbol": Witness(
        "(int64[N] x) => (y) {a = Shape(x) b = Add(a, n) y = Sub(b, a)}", {"x": (1,)}, n=1
    ),
    "fold_shapes/symbol-divides-evenly": two(
        "int64[N] x", "Shape(x)", "Mod(a, n)", {"x": (1,)}, n=2
    ),
    "fold_shapes/concat-puts-constants-last": two(
        "int64[2] x", "Shape(x)", "Concat<axis = 0>(c, a)", c=[1]
    ),
    "shape_from_target/start-and-end-lost": two(
        "int64[2] s", "ConstantOfShape(s)", "Shape<start = 1>(a)"
    ),
    "drop_slice_to_length/start-overlooked": two(
        "int64[N] x", "Shape(x)", "Slice(x, s, a)", {"x": (2,)}, s=[1]
    ),
    "drop_range_gather/start-overlooked": Witness(
        "(int64[N] x) => (y) {s = Shape(x) n = Squeeze(s) r = Range(d, n, d) y = Gather(x, r)}",
        {"x": (2,)},
        d=1,
    ),
}
_SYMBOLIC = {
    "infer_shapes/tile-keeps-its-symbol": inner("int64[N] x", "Tile(x, r)", {"x": (1,)}, r=[2]),
    "infer_shapes/unique-keeps-its-symbol": two("int64[N] x", "Unique(x)", "Neg(a)", {"x": [1, 1]}),
    "infer_shapes/compress-as-long-as-its-condition": two(
        "int64[N] x, bool[N] c", "Compress(x, c)", "Neg(a)", {"x": (2,), "c": [True, False]}
    ),
    "infer_shapes/minus-one-taken-for-the-end": inner(
        "int64[N] x", "Slice(x, z, e)", {"x": (2,)}, z=[0], e=[-1]
    ),
    "infer_shapes/concat-adds-only-the-numbers": one(
        "int64[N] x, int64[1] w", "Concat<axis = 0>(x, w)", {"x": (1,)}
    ),
    "infer_shapes/blocks-keep-their-symbols": two(
        "int64[1, C, H, W] x", "DepthToSpace<blocksize = 2>(x)", "Neg(a)", {"x": (1, 4, 1, 1)}
    ),
    "infer_shapes/one-wins-over-a-symbol": one("int64[N] x, int64[1] w", "Add(x, w)", {"x": (2,)}),
    "infer_shapes/unknown-indices-as-long-as-the-data": one(
        "int64[2] x, int64[N] i", "GatherElements(x, i)", {"i": [0]}
    ),
}
_STATE = {
    "prepare_operands/axis-read-once": one(
        "int64[2, 2] x, int64 k", "CumSum(x, k)", {"k": 0}, {"k": 1}
    ),
    "prepare_operands/lengths-kept-by-shape": one(
        "int64[2, 1] x, int64[1] n", "ReverseSequence(x, n)", {"n": [1]}, {"n": [2]}
    ),
    "prepare_operands/starts-wrapped-once": one(
        "int64[N] x", "Slice(x, s, e)", *resized((1,), (2,)), s=[-1], e=[2]
    ),
    "prepare_operands/off-and-on-read-once": one(
        "int64[1] x, int64[2] v", "OneHot(x, n, v)", {"v": [0, 1]}, {"v": [2, 3]}, n=2
    ),
    "prepare_operands/data-copied-once-for-a-shape": one(
        "int64[2] x", "ScatterElements(x, i, u)", {"x": [1, 2]}, {"x": [3, 4]}, i=[0], u=[7]
    ),
    "skip_idle_work/condition-stays-uniform": one(
        "bool[1] c, int64[1] x, int64[1] w", "Where(c, x, w)", {"c": [True]}, {"c": [False]}
    ),
    "keep_results/positions-kept-by-count": one(
        "int64[2] x", "NonZero(x)", {"x": [0, 1]}, {"x": [1, 0]}
    ),
    "keep_results/best-not-reset": one("int64[2] x", "ArgMax(x)", {"x": [3, 1]}, {"x": [1, 2]}),
    "cache_plans/empty-plan-serves-all": one("int64[N] x", "Neg(x)", *resized((0,), (1,))),
    "cache_plans/larger-batch-serves": one("int64[N] x", "Neg(x)", *resized((2,), (1,))),
}
_BUFFERS = {
    "in_place/updates-share-the-buffer": two(
        "int64[2] x", "Neg(x)", "ScatterElements(a, i, a)", i=[1, 0]
    ),
    "in_place/exclusive-sum": two("int64[2] x", "Neg(x)", "CumSum<exclusive = 1>(a, k)", k=0),
    "in_place/strided-view-taken-for-contiguous": two(
        "int64[2, 2] x", "Transpose(x)", "Reshape(a, s)", s=[4]
    ),
    "keep_outputs/shared-buffer-delivered-once": both("int64[1] x", "Neg(x)", "Identity(a)"),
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
