"""What DepthToSpace and SpaceToDepth share."""

from .case import Case
from .definition import Shape, require


def image_and_block(case: Case) -> tuple[Shape, int]:
    """The input's shape, and the side of a block."""
    shape, side = case.data.shape, case.attribute("blocksize")
    require(len(shape) == 4, f"input must have rank 4, not {len(shape)}")
    require(side > 0, f"blocksize must be positive, not {side}")
    return shape, side
