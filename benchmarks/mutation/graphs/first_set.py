"""The first set of faults. A model wrote it before it had read how opconform draws graphs."""

from .graph import INT64_MAX, INT64_MIN
from .witness import Witness, both, inner, one, resized, two

_NO_OPS = {
    "drop_expand/new-axes-overlooked": inner("int64[2] x", "Expand(x, s)", s=[1, 2]),
    "drop_slice/reversal": inner(
        "int64[2] x", "Slice(x, m, e, k, m)", m=[-1], e=[INT64_MIN], k=[0]
    ),
    "drop_pad/shift": inner("int64[2] x", "Pad(x, p)", p=[1, -1]),
    "drop_transpose/equal-axes-swapped": inner("int64[2, 2] x", "Transpose(x)"),
    "drop_gather/permutation": inner("int64[2] x", "Gather(x, i)", i=[1, 0]),
    "drop_compress/short-condition": inner("int64[2] x", "Compress<axis = 0>(x, c)", c=[True]),
    "drop_cum_sum/exclusive": inner("int64[1] x", "CumSum<exclusive = 1>(x, k)", k=0),
    "drop_trilu/rows-for-columns": inner("int64[2, 1] x", "Trilu(x)"),
    "drop_scatter/reduction": inner(
        "int64[1] x, int64[1] u", 'ScatterND<reduction = "add">(x, i, u)', i=[[0]]
    ),
    "drop_where/broadcast": inner("int64[1] x, int64[2] w", "Where(c, x, w)", c=True),
    "drop_arithmetic/neutral-on-the-left": inner("int64[1] x", "Sub(z, x)", z=0),
    "drop_unused_outputs/split-into-fewer": Witness(
        "(int64[2] x) => (y) {y, b = Split(x)}", opset=13
    ),
    "drop_unused_outputs/later-ones-move-up": Witness(
        "(int64[2] x) => (y) {a, b, y = Unique(x)}", {"x": [1, 1]}
    ),
}
_LOWERED = {
    "gather_to_slice/only-the-ends-checked": inner("int64[3] x", "Gather(x, i)", i=[0, 0, 2]),
    "gather_to_slice/end-of-zero": inner("int64[2] x", "Gather(x, i)", i=[-1]),
    "gather_nd_to_gather/batch-taken-for-an-axis": inner(
        "int64[2, 2] x", "GatherND<batch_dims = 1>(x, i)", i=[[0], [1]]
    ),
    "scatter_to_concat/rows-out-of-order": inner(
        "int64[2] x, int64[2] u", "ScatterND(x, i, u)", i=[[1], [0]]
    ),
    "mask_to_compress/mask-of-lower-rank": Witness(
        "(int64[1, 2] x, bool[1] m) => (y) {a = NonZero(m) b = Transpose(a) y = GatherND(x, b)}"
    ),
}
_FUSED = {
    "fuse_transposes/absent-perm-is-identity": two("int64[1, 2] x", "Transpose(x)", "Transpose(a)"),
    "fuse_transposes/composed-backward": two(
        "int64[1, 2, 3] x", "Transpose<perm = [1, 0, 2]>(x)", "Transpose<perm = [0, 2, 1]>(a)"
    ),
    "fuse_transposes/returned-middle-edited": both("int64[1, 2] x", "Transpose(x)", "Transpose(a)"),
    "fuse_slices/axes-compared-as-spelt": two(
        "int64[3] x", "Slice(x, s, e)", "Slice(a, s, e, k)", s=[1], e=[3], k=[-1]
    ),
    "fuse_slices/start-not-scaled-by-the-step": two(
        "int64[3] x", "Slice(x, z, e, z, t)", "Slice(a, s, e)", z=[0], s=[1], e=[3], t=[2]
    ),
    "fuse_slices/end-before-the-front-is-minus-one": two(
        "int64[3] x", "Slice(x, m, e, k, m)", "Slice(a, s, t)", m=[-1], e=[-4], k=[0], s=[1], t=[3]
    ),
    "fuse_pads/first-mode-lost": two(
        "int64[1] x", 'Pad<mode = "edge">(x, p)', "Pad(a, p)", p=[0, 1]
    ),
    "fuse_pads/first-fill-lost": two("int64[1] x", "Pad(x, p, v)", "Pad(a, p)", p=[0, 1], v=7),
    "fuse_pads/crop-cancels-padding": two(
        "int64[2] x", "Pad(x, p)", "Pad(a, q)", p=[0, -1], q=[0, 1]
    ),
    "fuse_concats/axes-differ": two(
        "int64[1, 1] x", "Concat<axis = 0>(x, x)", "Concat<axis = 1>(a, a)"
    ),
    "fuse_concats/shared-part-deleted": Witness(
        """(int64[1] x) => (y, z)
        {a = Concat<axis = 0>(x, x) y = Concat<axis = 0>(a, x) z = Neg(a)}"""
    ),
    "fuse_reshapes/zero-copies-from-the-source": two(
        "int64[2] x", "Unsqueeze(x, k)", "Reshape(a, s)", k=[0], s=[0, -1]
    ),
    "fuse_reshapes/allowzero-lost": two(
        "int64[2, 0] x", "Unsqueeze(x, k)", "Reshape<allowzero = 1>(a, s)", k=[0], s=[0, 0]
    ),
    "fuse_squeezes/negative-axis-not-shifted": two(
        "int64[1, 1] x", "Squeeze(x, k)", "Squeeze(a, k)", k=[-1]
    ),
    "cancel_squeezes/axes-only-counted": two(
        "int64[1, 2] x", "Squeeze(x, k)", "Unsqueeze(a, j)", k=[0], j=[1]
    ),
    "fuse_extreme_squeeze/select-last-index-lost": two(
        "int64[2] x", "ArgMax<select_last_index = 1>(x)", "Squeeze(a, k)", {"x": [1, 1]}, k=[0]
    ),
    "fuse_gathers/scalar-index": two("int64[1, 2] x", "Gather(x, i)", "Gather(a, i)", i=0),
    "fuse_trilus/lower-takes-the-larger-k": two(
        "int64[2, 2] x", "Trilu<upper = 0>(x)", "Trilu<upper = 0>(a, k)", k=-1
    ),
    "fuse_expands/first-target-lost": two(
        "int64[1] x", "Expand(x, s)", "Expand(a, t)", s=[2], t=[1]
    ),
    "cancel_blocks/modes-differ": two(
        "int64[1, 2, 2, 2] x",
        "SpaceToDepth<blocksize = 2>(x)",
        'DepthToSpace<blocksize = 2, mode = "CRD">(a)',
    ),
    "slice_of_concat/taken-to-step-forward": two(
        "int64[1] x, int64[1] w",
        "Concat<axis = 0>(x, w)",
        "Slice(a, m, e, m, m)",
        m=[-1],
        e=[-3],
    ),
    "rejoin_split/parts-reordered": Witness(
        "(int64[2] x) => (y) {a, b = Split<num_outputs = 2>(x) y = Concat<axis = 0>(b, a)}"
    ),
    "rejoin_split/axes-differ": Witness(
        "(int64[2, 1] x) => (y) {a, b = Split<num_outputs = 2>(x) y = Concat<axis = 1>(a, b)}"
    ),
    "drop_overwritten_scatter/reduction": two(
        "int64[2] x, int64[1, 1] i, int64[1] u",
        "ScatterND(x, i, u)",
        'ScatterND<reduction = "add">(a, i, u)',
        {"i": [[0]]},
    ),
    "gather_of_scatter/reduction": two(
        "int64[1] x", 'ScatterElements<reduction = "add">(x, i, x)', "GatherElements(a, i)", i=[0]
    ),
    "fuse_flipped_sum/reverse-not-toggled": Witness(
        """(int64[2] x) => (y)
        {a = Slice(x, m, e, m, m) b = CumSum<reverse = 1>(a, k) y = Slice(b, m, e, m, m)}""",
        m=[-1],
        e=[-3],
        k=0,
    ),
    "negate_comparison/operands-swapped-instead": two("int64[1] x", "Less(x, x)", "Not(a)"),
}
_SIBLINGS = {
    "merge_twins/outputs-not-compared": Witness(
        "(int64[6] x) => (a, b, c, d, e) {a, b, c = Split(x) d, e = Split(x)}", opset=13
    ),
    "merge_twins/inputs-compared-as-sets": both("int64[1] x, int64[1] w", "Sub(x, w)", "Sub(w, x)"),
    "merge_twins/shapes-of-constants-not-compared": both(
        "int64[3] x", "Gather(x, i)", "Gather(x, j)", i=0, j=[0]
    ),
    "merge_twins/absent-attribute-matches-any": both(
        "int64[2] x", "Flatten<axis = 0>(x)", "Flatten(x)"
    ),
    "gathers_to_split/index-repeated": both(
        "int64[2] x", "Gather(x, i)", "Gather(x, j)", i=1, j=-1
    ),
    "gathers_to_split/parts-in-the-order-of-the-nodes": both(
        "int64[2] x", "Gather(x, i)", "Gather(x, j)", i=1, j=0
    ),
    "gathers_to_split/first-index-sets-every-rank": both(
        "int64[2] x", "Gather(x, i)", "Gather(x, j)", i=0, j=[1]
    ),
    "slices_to_split/steps-ignored": both(
        "int64[3] x", "Slice(x, z, t, z, t)", "Slice(x, t, e)", z=[0], t=[2], e=[3]
    ),
    "slices_to_split/only-the-sizes-added-up": both(
        "int64[3] x", "Slice(x, z, s)", "Slice(x, z, t)", z=[0], s=[1], t=[2]
    ),
    "join_slices/sources-differ": Witness(
        """(int64[2] x, int64[2] w) => (y)
        {a = Slice(x, z, s) b = Slice(w, s, t) y = Concat<axis = 0>(a, b)}""",
        z=[0],
        s=[1],
        t=[2],
    ),
}
_CYCLE = "Transpose<perm = [1, 2, 0]>(x)"
_PUSHED = {
    "push_through_gather/wrong-axis-leaves-the-perm": two(
        "int64[1, 2, 3] x", _CYCLE, "Gather<axis = 2>(a, i)", i=0
    ),
    "push_through_pad/perm-not-inverted": two(
        "int64[1, 2, 3] x", _CYCLE, "Pad(a, p)", p=[1, 0, 0, 0, 0, 0]
    ),
    "push_through_slice/shared-axes-edited": two(
        "int64[2, 3] x", "Transpose(x)", "Slice(a, k, e, k)", k=[1], e=[2]
    ),
    "push_through_concat/perms-differ": Witness(
        f"(int64[2, 2, 2] x) => (y) {{a = {_CYCLE} b = Transpose(x) y = Concat<axis = 0>(a, b)}}"
    ),
    "push_through_trilu/k-keeps-its-sign": two("int64[1, 2] x", "Transpose(x)", "Trilu(a, k)", k=1),
    "push_through_top_k/indices-not-turned": Witness(
        "(int64[1, 2] x) => (y, i) {a = Transpose(x) y, i = TopK(a, k)}", k=[1]
    ),
    "push_through_elementwise/lower-rank-left-as-it-is": two(
        "int64[2, 1] x, int64[2] w", "Transpose(x)", "Add(a, w)"
    ),
}
_FOLDED = {
    "fold_constants/scalar-becomes-a-vector": two("int64[2] x", "Neg(i)", "Gather(x, a)", i=1),
    "fold_shapes/gather-forgets-the-start": two(
        "int64[2, N] x", "Shape<start = 1>(x)", "Gather(a, i)", {"x": (2, 1)}, i=0
    ),
    "fold_shapes/slice-forgets-steps": two(
        "int64[1, 2] x", "Shape(x)", "Slice(a, z, t, z, t)", z=[0], t=[2]
    ),
    "fold_shapes/symbol-equals-nothing-else": two(
        "int64[N] x", "Shape(x)", "Equal(a, n)", {"x": (1,)}, n=1
    ),
    "fold_shapes/symbol-is-never-zero": two(
        "int64[N] x", "Shape(x)", "Greater(a, n)", {"x": (0,)}, n=0
    ),
    "settle_reshape/moved-length-copied": two(
        "int64[N, 2] x, int64[2, N] w", "Shape(w)", "Reshape(x, a)", {"x": (1, 2), "w": (2, 1)}
    ),
    "settle_reshape/several-unknowns": two(
        "int64[2] x, int64[N, M] w", "Shape(w)", "Reshape(x, a)", {"w": (1, 2)}
    ),
    "settle_reshape/unknown-beside-an-empty-axis": two(
        "int64[N, 2] x, int64[N, M] w", "Shape(w)", "Reshape(x, a)", {"x": (0, 2), "w": (0, 2)}
    ),
    "shape_of_transpose/start-and-end-lost": two(
        "int64[N, 2] x", "Transpose(x)", "Shape<start = 1>(a)", {"x": (1, 2)}
    ),
    "shape_from_target/broadcast-forgotten": two(
        "int64[N] x, int64[1] s", "Expand(x, s)", "Shape(a)", {"x": (2,), "s": [1]}
    ),
    "shape_from_target/zero-and-minus-one-kept": two(
        "int64[N] x", "Reshape(x, s)", "Shape(a)", {"x": (1,)}, s=[-1]
    ),
    "drop_range_gather/length-of-another-axis": Witness(
        """(int64[N, 2] x) => (y)
        {s = Shape(x) n = Gather(s, z) r = Range(z, n, d) y = Gather<axis = 1>(x, r)}""",
        {"x": (1, 2)},
        z=0,
        d=1,
    ),
}
_SYMBOLIC = {
    "infer_shapes/unnamed-dimensions-equal": two(
        "int64[?, ?] x", "Transpose(x)", "Neg(a)", {"x": (1, 2)}
    ),
    "infer_shapes/expand-takes-its-target-for-a-symbol": one(
        "int64[N] x", "Expand(x, s)", {"x": (2,)}, s=[1]
    ),
    "infer_shapes/broadcast-binds-a-symbol": both(
        "int64[N] x, int64[2] w", "Add(x, w)", "Shape(x)", {"x": (1,)}
    ),
    "infer_shapes/broadcast-takes-the-first-symbol": two(
        "int64[N] x, int64[M] w", "Add(x, w)", "Neg(a)", {"x": (1,), "w": (2,)}
    ),
    "infer_shapes/minus-one-leaves-symbols-out": one(
        "int64[N] x", "Reshape(x, s)", {"x": (2,)}, s=[-1]
    ),
    "infer_shapes/squeeze-keeps-symbols": two("int64[N] x", "Squeeze(x)", "Shape(a)", {"x": (1,)}),
    "infer_shapes/open-slice-keeps-its-symbol": inner(
        "int64[N] x", "Slice(x, z, e, z, t)", {"x": (2,)}, z=[0], e=[INT64_MAX], t=[2]
    ),
    "infer_shapes/slice-is-not-clamped": one(
        "int64[N] x", "Slice(x, z, e)", {"x": (1,)}, z=[0], e=[2]
    ),
    "infer_shapes/end-pad-keeps-its-symbol": inner(
        "int64[N] x", "Pad(x, p)", {"x": (1,)}, p=[0, 1]
    ),
    "infer_shapes/selections-share-a-symbol": Witness(
        """(int64[2] x, bool[2] c, bool[1] d) => (y)
        {a = Compress(x, c) b = Compress(a, d) y = Neg(b)}"""
    ),
    "drop_empty_parts/symbol-read-as-zero": one(
        "int64[N] x, int64[1] w", "Concat<axis = 0>(x, w)", {"x": (1,)}
    ),
    "tile_to_expand/symbol-taken-for-one": one("int64[N] x", "Tile(x, r)", {"x": (2,)}, r=[2]),
}
_STATE = {
    "cache_plans/count-kept": one("int64[1] x", "NonZero(x)", {"x": [0]}, {"x": [1]}),
    "cache_plans/latest-on-return": one("int64[N] x", "Neg(x)", *resized((1,), (2,), (1,))),
    "cache_plans/fed-sizes-not-in-the-key": one(
        "int64[2] x, int64[1] r", "Tile(x, r)", {"r": [1]}, {"r": [2]}
    ),
    "cache_plans/computed-sizes-not-in-the-key": two(
        "int64[2] x, int64[1] r", "Abs(r)", "Tile(x, a)", {"r": [1]}, {"r": [2]}
    ),
    "cache_plans/keyed-by-the-first-input": one(
        "int64[1] w, int64[N] x", "Concat<axis = 0>(w, x)", *resized((1,), (2,))
    ),
    "cache_plans/keyed-by-element-counts": one("int64[N, M] x", "Neg(x)", *resized((1, 2), (2, 1))),
    "prepare_operands/indices-wrapped-once": one(
        "int64[N] x", "Gather(x, i)", *resized((1,), (2,)), i=-1
    ),
    "prepare_operands/ends-clamped-once": one(
        "int64[N] x", "Slice(x, z, e)", *resized((1,), (2,)), z=[0], e=[2]
    ),
    "prepare_operands/mask-kept-by-shape": one(
        "int64[1, 1] x, int64 k", "Trilu(x, k)", {"k": 0}, {"k": 1}
    ),
    "keep_outputs/empty-run-skipped": one("int64[N] x", "Neg(x)", *resized((1,), (0,))),
    "keep_outputs/capacity-outlives-the-buffer": one(
        "int64[N] x", "Neg(x)", *resized((1,), (0,), (1,))
    ),
    "keep_outputs/buffer-handed-out": one("int64[1] x", "Neg(x)", {"x": [1]}, {"x": [2]}),
}
_PUT = {"i": [0], "u": [7]}
_AT_EACH = {"i": [0]}, {"i": [1]}
_BUFFERS = {
    "in_place/later-reader-overlooked": both(
        "int64[1] x", "ScatterElements(x, i, u)", "Neg(x)", **_PUT
    ),
    "in_place/graph-output-overlooked": both(
        "int64[1] x", "Neg(x)", "ScatterElements(a, i, u)", **_PUT
    ),
    "in_place/views-overlooked": both(
        "int64[1] x", "Identity(x)", "ScatterElements(x, i, u)", **_PUT
    ),
    "in_place/broadcast-view": two(
        "int64[1] x", "Expand(x, s)", "ScatterElements(a, i, u)", s=[2], **_PUT
    ),
    "in_place/initializer": one(
        "int64[1] i", "ScatterElements(x, i, u)", *_AT_EACH, x=[1, 2], u=[7]
    ),
    "in_place/cached-fill": two(
        "int64[1] s, int64[1] i, float[1] u",
        "ConstantOfShape(s)",
        "ScatterElements(a, i, u)",
        *({"s": [2], **run} for run in _AT_EACH),
    ),
    "reuse_buffers/later-reader-overlooked": Witness(
        "(int64[1] x) => (y) {a = Neg(x) b = Add(a, a) y = Add(x, b)}"
    ),
    "reuse_buffers/graph-output-overlooked": Witness(
        "(int64[1] x) => (a, y) {a = Neg(x) b = Add(a, a) y = Neg(b)}"
    ),
    "reuse_buffers/views-overlooked": both("int64[1] x, int64[1] w", "Identity(x)", "Neg(w)"),
    "reuse_buffers/zeros-not-written": two("int64[2, 2] x", "Neg(x)", "Trilu(a)"),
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
