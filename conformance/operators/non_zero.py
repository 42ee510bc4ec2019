"""NonZero's cases and coverage plan."""

from typing import ClassVar

import numpy as np

from ...reference.case import Case
from ..generate.draft import Draft
from .families.plain import MASK, mask
from .families.shaped import Shaped


class NonZero(Shaped):
    name = "NonZero"
    has_giants = False
    reads_values = True
    own_features: ClassVar = (MASK,)
    paths: ClassVar = (MASK,)

    def build(self, draft: Draft) -> Case:
        shape = self.shape(draft)
        kept = mask(draft, shape)
        if draft.dtype == "bool":
            return draft.finish({"X": kept})
        values = draft.tensor(shape)
        np.copyto(values, np.zeros_like(values), where=~kept)
        if values.dtype.kind == "c" and values.size:  # one part alone makes it other than zero
            parts = values.reshape(-1).view(np.real(values).dtype)
            parts[draft.choices.slots(values.size, parts.size)] = 0
        return draft.finish({"X": values})


SUBJECT = NonZero()
