"""Unique's cases and coverage plan."""

from collections.abc import Iterator
from itertools import product
from typing import ClassVar

from ...reference.case import Case
from ..generate import edits
from ..generate.draft import Draft
from ..generate.features import Edit, Feature
from ..generate.outline import mode_feature
from .families.along import FLATTENED
from .families.ordered import ARRANGEMENT, Ordered
from .families.plain import flag

_OPTIONAL = ("indices", "inverse_indices", "counts")
_SUBSETS = {
    " ".join(filter(None, names)): names
    for names in (["Y", *rest] for rest in product(*((name, "") for name in _OPTIONAL)))
}


def _fewer_outputs(case: Case) -> list[Edit]:
    fewer = (
        names for names in _SUBSETS.values() if set(names) - {""} < set(case.output_names) - {""}
    )
    return [edits.respell(outputs=names) for names in sorted(fewer, key=lambda n: -n.count(""))][:4]


OUTPUTS = Feature[str](
    "wanted",
    tuple(_SUBSETS),
    lambda c: " ".join(filter(None, c.output_names)),
    simplify=_fewer_outputs,
)
BLANK_OUTPUT = flag("blank_output", 'an output spelt ""', lambda case: "" in case.node.outputs)


class Unique(Ordered):
    name = "Unique"
    mode = mode_feature("sorted", (1, 0))
    own_features: ClassVar = (FLATTENED, OUTPUTS, BLANK_OUTPUT, ARRANGEMENT)
    paths: ClassVar = (FLATTENED, OUTPUTS)

    def twins(self, case: Case) -> Iterator[tuple[str, Edit]]:
        for names in (["Y", "", "", "counts"], ["Y", "indices"]):
            yield "attribute", edits.respell(outputs=names)

    def build(self, draft: Draft) -> Case:
        lanes, choices = self.lanes(draft), draft.choices
        data = self.arranged(draft, lanes)
        if data.size and not choices.one_in(4):
            pool = choices.pick((2, 3, lanes.length // 2 + 1, lanes.length))
            odd_one = data.flat[-1]
            data = data.take(
                choices.rng.integers(min(pool, lanes.length), size=lanes.length), lanes.axis
            )
            # A slice that differs from its like in one element, and most often in the last.
            data.flat[choices.pick((-1, choices.below(data.size)))] = odd_one
        outputs = list(_SUBSETS[draft.pick(OUTPUTS, (*[OUTPUTS.values[0]] * 6, *OUTPUTS.values))])
        while not outputs[-1] and not choices.one_in(4):
            outputs.pop()
        return draft.finish({"X": data}, outputs=outputs, axis=lanes.spelt, sorted=draft.mode)


SUBJECT = Unique()
