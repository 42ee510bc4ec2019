"""Unique's cases and coverage plan."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import ClassVar

from ...reference.case import Case
from ..generate import edits
from ..generate.choices import weights
from ..generate.draft import Draft
from ..generate.features import Edit, Feature
from ..generate.outline import mode_feature
from .families.along import FLATTENED
from .families.ordered import ARRANGEMENT, Ordered
from .families.plain import flag

# Every subset of the optional outputs, with "" for those that are left out.
_SPELLINGS = product(["Y"], ("indices", ""), ("inverse_indices", ""), ("counts", ""))
_SUBSETS = {" ".join(filter(None, names)): names for names in _SPELLINGS}


def _subset(case: Case) -> str:
    return " ".join(filter(None, case.output_names))


def _fewer_outputs(case: Case) -> list[Edit]:
    def without(name: str) -> Edit:
        return lambda now: now.replace(
            outputs=_trimmed([n if n != name else "" for n in now.output_names])
        )

    return [without(name) for name in reversed(case.output_names[1:])]


def _trimmed(names: Sequence[str]) -> Sequence[str]:
    return names if names[-1] else _trimmed(names[:-1])


OUTPUTS = Feature[str]("wanted", tuple(_SUBSETS), _subset, simplify=_fewer_outputs)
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
        if data.size and not choices.one_in(4):  # repeat whole slices
            kinds = min(choices.pick((2, 3, lanes.length // 2 + 1, lanes.length)), lanes.length)
            odd_one = data.flat[-1]
            data = data.take(choices.rng.integers(kinds, size=lanes.length), lanes.axis)
            # One differs from its like in a single element, most often the last.
            data.flat[choices.pick((-1, choices.below(data.size)))] = odd_one
        names = _SUBSETS[draft.pick(OUTPUTS, (*weights({OUTPUTS.values[0]: 6}), *OUTPUTS.values))]
        outputs = names if choices.one_in(4) else _trimmed(names)
        return draft.finish({"X": data}, outputs=outputs, axis=lanes.spelt, sorted=draft.mode)


SUBJECT = Unique()
