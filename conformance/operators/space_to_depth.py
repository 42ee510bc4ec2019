"""SpaceToDepth's cases and coverage plan."""

from functools import cached_property
from typing import ClassVar

from ..generate import invalid
from ..generate.outline import OpsetsWith, from_opset
from .families.blocks import ORDER, Blocks


class SpaceToDepth(Blocks):
    name = "SpaceToDepth"
    powers = (0, 0, 1, 1)
    own_corruptions: ClassVar = {
        **Blocks.own_corruptions,
        "spare rows": invalid.widened("input", axis=2),
        "spare columns": invalid.widened("input", axis=3),
    }

    @cached_property
    def opsets_with(self) -> OpsetsWith:
        return {ORDER: {"CRD": from_opset(28)}}


SUBJECT = SpaceToDepth()
