"""All that a cause or a known-failure rule can say of a case, in the words of reports."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ...reference.case import Case
from ...reference.graphs import open_dims
from ...reference.schema import holds_values, schema
from ...reports.causes import NUMBER
from ...reports.model import GRAPHS, KINDS
from ..generate import common, edits
from ..generate.features import LENGTHS, Count, Feature, length_word
from ..generate.subject import Subject
from ..graphs.plan import dtype_of

REPEATABLE = ("yes", "sometimes", "after other cases")
_SIZES = ("elements", "size", "last_axis", "abs(values)")
_OF_INTEGERS = ("min", "max", "abs")


def facts_of(subject: Subject, case: Case) -> dict[str, str]:
    """The word for each feature of a valid case, and each number that comparisons can name."""
    measured = subject.measure(case)
    measured |= {flag: flag.measure(case) for flag in common.FLAGS if flag.measure}
    words = {feature.name: feature.word(value) for feature, value in measured.items()}
    numbers = {feature.name: measured[feature] for feature in _counted(subject)}
    last_axis = case.data.shape[-1] if case.data.ndim else 1
    sizes = (case.size, case.data.size, last_axis, _largest(common.numbers(case)))
    numbers |= dict(zip(_SIZES, sizes, strict=True))
    for name in edits.other_inputs(case):
        if (given := case.inputs[name]).size:
            low, high = int(given.min()), int(given.max())
            for how, number in zip(_OF_INTEGERS, (low, high, max(-low, high)), strict=True):
                numbers[f"{how}({name})"] = number
    words |= {NUMBER + name: str(number) for name, number in numbers.items()}
    return {"op": case.op, **words, "elements": length_word(case.size)}


def graph_facts(case: Case) -> dict[str, str]:
    """A Constant is only a way to write an input, and an Identity stands for any node."""
    ops = sorted(node.op for node in case.nodes)
    telling = [op for op in ops if op not in ("Constant", "Identity")]
    return {
        "op": GRAPHS,
        "dtype": dtype_of(case),
        "nodes": " ".join(telling or ops),
        "dimensions": "open" if open_dims(case) else "fixed",
        "runs": "several" if len(case.feed_sets) > 1 else "one",
    }


def vocabulary(subjects: Iterable[Subject]) -> Mapping[str, Sequence[str] | None]:
    """Every fact of a failure, with its words; None where they are open."""
    words: dict[str, dict[str, None]] = {}
    numbers = list(_SIZES)
    for subject in subjects:
        words.setdefault("op", {})[subject.name] = None
        every = (common.DEFAULTS, common.BLANK_INPUT, *common.FLAGS)
        for feature in (*subject.features, *subject.extents, subject.empty, *every):
            words.setdefault(feature.name, {}).update(dict.fromkeys(feature.words()))
        numbers += [feature.name for feature in _counted(subject)]
        for formal in schema(subject.name).inputs.formals:
            if not holds_values(subject.name, formal.name):
                numbers += [f"{how}({formal.name})" for how in _OF_INTEGERS]
    words["op"][GRAPHS] = None
    open_ended = ["variant", "invalid", "law", "effect", "message", "nodes", "pass"]
    open_ended += [NUMBER + name for name in numbers]
    return {
        **{name: tuple(values) for name, values in words.items()},
        "elements": LENGTHS,
        "dimensions": ("fixed", "open"),
        "runs": ("one", "several"),
        "kind": KINDS,
        "repeatable": REPEATABLE,
        **dict.fromkeys(open_ended),
    }


def _counted(subject: Subject) -> list[Feature[int]]:
    counts = [feature for feature in subject.features if isinstance(feature, Count)]
    return [*subject.extents, *counts, common.OPSET]


def _largest(tensors: Iterable[np.ndarray]) -> int:
    """The largest size of a finite value, cut to a whole number."""
    with np.errstate(invalid="ignore"):
        finite = (x if x.dtype.kind in "iu" else x[np.isfinite(x)] for x in tensors)
        return max((max(int(x.max()), -int(x.min())) for x in finite if x.size), default=0)
