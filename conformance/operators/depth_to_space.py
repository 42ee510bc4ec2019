"""DepthToSpace's cases and coverage plan."""

from typing import ClassVar

from ..generate import invalid
from .families.blocks import Blocks


class DepthToSpace(Blocks):
    name = "DepthToSpace"
    powers = (0, 2, 0, 0)
    own_corruptions: ClassVar = {
        **Blocks.own_corruptions,
        "spare channels": invalid.widened("input", axis=1),
    }


SUBJECT = DepthToSpace()
