"""Count which of a model's nodes were compared, and note where each finding showed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...reference.case import Case
from ...reference.operators import OPERATORS
from ...reports.model import Fate, ModelShare, better
from ...reports.wording import counted
from ..run.counts import Ending
from ..run.link import Answer
from ..run.trial import Trial
from .loading import inner_nodes, label, operator_name
from .selection import Probe, Selection


class Census:
    def __init__(self, selection: Selection) -> None:
        self.selection, self._survey = selection, selection.survey
        self._own_findings: set[str] = set()
        self._under_way: dict[Case, Probe] = {}
        self._fates: list[Fate] = list(selection.fates)
        self._places: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def trials(self, probes: Iterable[Probe]) -> Iterator[Trial]:
        for probe in probes:
            self._under_way[probe.case] = probe
            yield Trial(probe.case)

    def count(self, answer: Answer, endings: Iterable[Ending]) -> None:
        probe = self._under_way.pop(answer.trial.case)
        for at in probe.places if answer.outcomes else ():
            self._fates[at] = better(self._fates[at], _fate(answer))
        for name in (ending.finding for ending in endings if ending.finding):
            self._places[name][probe.origin] = None
            if probe.places:
                self._own_findings.add(name)

    def share(self) -> ModelShare:
        survey, fates = self._survey, defaultdict[str, list[Fate]](list)
        for node, fate in zip(survey.model.nodes, self._fates, strict=True):
            fates[operator_name(node)].append(fate)
            for inner in inner_nodes(node):
                fates[operator_name(inner)].append("inside control flow")
        return ModelShare(
            inputs=[trace.data.source for trace in survey.own],
            other_inputs=list(dict.fromkeys(trace.data.source for trace in survey.near)),
            fates=fates,
            indexing=[op for op in fates if op in OPERATORS],
            own_findings=sorted(self._own_findings),
            places={name: list(found) for name, found in self._places.items()},
        )


def notes_on(selection: Selection) -> Iterator[str]:
    """What is known before any case has run."""
    model, trace = selection.survey.model, selection.survey.own[0]
    if reasons := selection.limits_met():
        yield f"some nodes were not sent to the executor: {'; '.join(reasons)}"
    if model.written_at != model.opset:
        yield f"the model has opset {model.written_at}, so it was converted to {model.opset}"
    if trace.unknown:
        first, lost = label(model.nodes[trace.unknown[0]]), counted(len(trace.starved), "node")
        yield f"opconform cannot compute the model's {first}, which leaves {lost} without inputs"
    for at, cause in list(trace.invalid.items())[:3]:
        yield f"the model's {label(model.nodes[at])} is not valid ONNX: {cause}"


def _fate(answer: Answer) -> Fate:
    if any(outcome.reply.outputs for outcome in answer.outcomes):
        return "compared"
    return "declined" if answer.is_declined else "gave no output"
