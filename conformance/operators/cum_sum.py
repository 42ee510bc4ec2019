"""CumSum's cases and coverage plan."""

from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate import invalid
from ..generate.draft import Draft
from ..generate.outline import mode_feature
from .families.along import Along
from .families.plain import at_limits_of, attribute, integer_type

REVERSE, INDEX_DTYPE = attribute("reverse", (0, 1)), integer_type("axis")


class CumSum(Along):
    name = "CumSum"
    mode = mode_feature("exclusive", (0, 1))
    own_features: ClassVar = (REVERSE, INDEX_DTYPE)
    paths: ClassVar = (REVERSE,)
    own_corruptions: ClassVar = {
        **at_limits_of(INDEX_DTYPE, "axis", {}),
        "two axes": invalid.with_extra_axis("axis"),
        "x of rank 0": invalid.scalar("x"),
    }

    def build(self, draft: Draft) -> Case:
        lanes = self.lanes(draft)
        (data,) = draft.tensors(lanes.shape, reduction="add", terms=max(lanes.length, 1))
        inputs = {"x": data, "axis": np.array(lanes.spelt, draft.pick(INDEX_DTYPE))}
        return draft.finish(inputs, exclusive=draft.mode, reverse=draft.pick(REVERSE))


SUBJECT = CumSum()
