"""What a cliff is held against: a plain call that moves the same bytes."""

from opconform.kernels.bench_cases import BenchCase, Indices, Recipe

WIDEST_YARDSTICK = 1024


def yardstick(case: BenchCase, least_bytes: int) -> BenchCase:
    """A ScatterND that adds float32 at uniform indices and moves the same bytes as the case.

    It keeps a scatter's slice width and update count where it can. It has at least as many rows
    as tuples, because a crowded yardstick would be a cliff itself.
    """
    width, elements = WIDEST_YARDSTICK, least_bytes
    if "updates" in case.inputs:
        elements = case.inputs["updates"].size
        width = min(width, elements // case.inputs["indices"].shape[0])
    words = least_bytes // 4
    tuples = max(min(elements // width, words // (3 * width + 2)), 1)
    rows = max((words - tuples * (width + 2)) // (2 * width), 1)
    return BenchCase(
        name="yardstick",
        attributes={"reduction": "add"},
        inputs={
            "data": Recipe(dtype="float32", shape=[rows, width]),
            "indices": Recipe(dtype="int64", shape=[tuples, 1], indices=Indices(below=[rows])),
            "updates": Recipe(dtype="float32", shape=[tuples, width]),
        },
    )
