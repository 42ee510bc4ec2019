"""Where's cases and coverage plan."""

from collections.abc import Iterator
from typing import ClassVar

from ...reference.case import Case
from ...reference.definition import Shape, broadcast
from ..generate import invalid
from ..generate.axes import Axis
from ..generate.common import CONSTANTS, DTYPE, RANK, VALUES
from ..generate.draft import Draft
from ..generate.features import Crossing, Feature, cross
from ..generate.shapes import HUGE
from .families.plain import MASK, mask, some
from .families.shaped import COLUMNS, ROWS, Shaped, extent_at

_FORMS = ("whole", "broadcast", "single")


def _output_shape(case: Case) -> Shape:
    return broadcast(*(tensor.shape for tensor in case.inputs.values()))


def _form_of(name: str) -> Feature[str]:
    def measure(case: Case) -> str:
        if case.inputs[name].shape == _output_shape(case):
            return "whole"
        return "single" if case.inputs[name].size == 1 else "broadcast"

    return Feature(f"{name.lower()}_shape", _FORMS, measure)


FORMS = CONDITION, X, Y = tuple(map(_form_of, ("condition", "X", "Y")))


class Where(Shaped):
    name = "Where"
    has_giants = False
    own_features: ClassVar = (*FORMS, MASK)
    own_corruptions: ClassVar = {
        **{f"{name} too wide": invalid.widened(name) for name in ("condition", "X", "Y")},
        **{f"{name} too tall": invalid.widened(name, axis=0) for name in ("condition", "X", "Y")},
        "Y of a higher rank": invalid.with_extra_axis("Y"),
        "Y of a lower rank": invalid.without_an_axis("Y"),
    }
    corruptible: ClassVar = {RANK: 2, ROWS: 2, COLUMNS: 3, **dict.fromkeys(FORMS, "whole")}

    def crossings(self) -> Iterator[Crossing]:
        yield from super().crossings()
        yield cross(*FORMS, where=lambda *forms: "whole" in forms or forms.count("broadcast") > 1)
        for branch in (X, Y):  # a single value may be passed as a number, of another type
            yield cross(
                DTYPE,
                (branch, ["single"]),
                given={VALUES: "exact", MASK: "half", CONDITION: "whole"},
            )
        yield cross(MASK, CONDITION, (CONSTANTS, ("none", "indices")))

    def build(self, draft: Draft) -> Case:
        whole = self.shape(draft)
        forms = [draft.pick(each, ("whole", "whole", "broadcast", *_FORMS)) for each in FORMS]
        is_fixed = RANK in draft.pins or self.is_sized(draft)
        if is_fixed and "whole" not in forms:
            forms[draft.choices.below(3)] = "whole"
        if draft.cliff >= HUGE:  # memory has no room for three such inputs
            forms = ["whole", *draft.choices.shuffled(["whole", "single"])]
        shapes = [_part_of(draft, whole, form) for form in forms]
        x, y = draft.tensors(*shapes[1:])
        return draft.finish({"condition": mask(draft, shapes[0]), "X": x, "Y": y})

    def axes(self, case: Case) -> list[Axis]:
        shape, axes = _output_shape(case), []
        for at, length in enumerate(shape):
            own = {name: at - len(shape) + tensor.ndim for name, tensor in case.inputs.items()}
            members = {n: a for n, a in own.items() if a >= 0 and case.inputs[n].shape[a] == length}
            axes.append(Axis(extent_at(at, len(shape)), members))
        return axes


def _part_of(draft: Draft, whole: Shape, form: str) -> Shape:
    if form == "whole":
        return whole
    axes = range(len(whole))
    ones = axes if form == "single" else some(draft, axes, len(whole) - 1)
    leading = next((at for at in axes if at not in ones), len(whole))
    left_off = draft.choices.pick((leading, draft.choices.between(0, leading)))
    return tuple(1 if at in ones else whole[at] for at in axes[left_off:])


SUBJECT = Where()
