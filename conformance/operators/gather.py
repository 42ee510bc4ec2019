"""Gather's cases and coverage plan."""

from typing import ClassVar

from ...reference.case import Case
from ...reference.definition import axis_of
from ..draft import Draft
from ..indexed import AXIS_CROSSING, INDEX_RANKS, Gathers
from ..subject import AXIS_PLACES, Axis, Crossing


class Gather(Gathers):
    name = "Gather"
    extents = ("dimension", "entries", "outer", "inner")
    apart = ("dimension", "entries")
    crossings = (
        *Gathers.crossings,
        AXIS_CROSSING,
        Crossing({"index_rank": (0, *INDEX_RANKS), "axis_place": AXIS_PLACES}),
        Crossing({"index_rank": (0,), "rank": (1, 2), "negative_index": (False, True)}),
    )
    corruptible: ClassVar = {"rank": 2, "index_rank": 1}

    def draw(self, draft: Draft) -> Case:
        rank, axis, spelt = draft.axis("outer", "inner")
        index_rank = draft.pick("index_rank", (1, 1, 1, 2, 2, 3) + (0,) * draft.is_free)
        shapes = draft.extents(dimension=1, entries=index_rank, outer=axis, inner=rank - axis - 1)
        pattern, (size,), entries, chosen = self.line(draft, shapes["dimension"], shapes["entries"])
        inputs = {
            "data": draft.tensor((*shapes["outer"], size, *shapes["inner"])),
            "indices": draft.spell(chosen.reshape(entries), size, pattern),
        }
        return draft.finish(inputs, axis=spelt)

    def axes(self, case: Case) -> list[Axis]:
        axis = axis_of(case)
        return [
            *(Axis("entries", {"indices": at}) for at in range(case.inputs["indices"].ndim)),
            *(Axis("outer", {"data": at}) for at in range(axis)),
            *(Axis("inner", {"data": at}) for at in range(axis + 1, case.data.ndim)),
            Axis("dimension", {"data": axis}, (...,)),
        ]


SUBJECT = Gather()
