"""Results as data: what report.json holds. It imports neither NumPy nor onnx, to load quickly."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    FailFast,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    computed_field,
    model_validator,
)

FORMAT_VERSION = 2
# The name that graphs, open dimensions and sessions have among the operators.
GRAPHS = "graphs"
MAX_REASONS = 12
OTHER_REASONS = "other reasons"
MAX_TEXT = 40_000


def _storable(text: object) -> object:
    """Bound what an executor said, and spell out lone surrogates, which UTF-8 cannot hold."""
    if not isinstance(text, str):
        return text
    text = text.encode(errors="backslashreplace").decode()
    kept = MAX_TEXT // 2 - 2
    return text if len(text) <= MAX_TEXT else f"{text[:kept]}\n…\n{text[-kept:]}"


_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
# These stop at the first bad item: a list of every error takes a hundred times the file's size.
Items = Annotated[list[_Value], FailFast()]
Map = Annotated[dict[_Key, _Value], FailFast()]
Text = Annotated[str, BeforeValidator(_storable)]
# An id names a folder, so it can hold no separator and cannot start with a dot.
ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.+=-]{0,199}$"
FindingId = Annotated[str, StringConstraints(pattern=ID_PATTERN)]
_Symbols = Annotated[str, StringConstraints(pattern=r"^\S+$")]
Count = Annotated[int, Field(ge=0, lt=2**63)]
# Worst first. "internal" is an error in opconform or its oracle, never the executor's.
Severity = Literal["failed", "internal", "advisory", "known"]
Kind = Literal[
    "wrong-values",
    "wrong-shape",
    "wrong-dtype",
    "malformed",
    "input-changed",
    "invalid-model",
    "error",
    "crash",
    "hang",
    "accepted-invalid",
    "broken-law",
    "oracle-error",
    "declined",
]
Status = Literal["failed", "advisory", "known", "passed", "unsupported", "not reached"]
Conclusion = Literal["conforms", "fails", "internal error", "incomplete", "nothing compared"]
# What came of a node of the user's model, from the best that can be said of one.
Fate = Literal[
    "compared",
    "gave no output",
    "declined",
    "not run",
    "filtered out",
    "invalid",
    "without inputs",
    "inside control flow",
    "out of scope",
]
FATES: tuple[Fate, ...] = get_args(Fate)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
KINDS: tuple[Kind, ...] = get_args(Kind)
STATUSES: tuple[Status, ...] = get_args(Status)


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None


class Tally(BaseModel):
    """How the cases of one bin ended. All zero means that it was not reached."""

    passed: Count = 0
    failed: Count = 0
    advisory: Count = 0
    known: Count = 0
    unsupported: Count = 0
    findings: Items[FindingId] = []

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            passed=self.passed + other.passed,
            failed=self.failed + other.failed,
            advisory=self.advisory + other.advisory,
            known=self.known + other.known,
            unsupported=self.unsupported + other.unsupported,
            findings=sorted({*self.findings, *other.findings}),
        )

    @property
    def answered(self) -> int:
        """The cases that were not declined, whether or not they had an output to compare."""
        return self.passed + self.failed + self.advisory + self.known

    @property
    def counts(self) -> dict[Status, int]:
        """The counts that are not zero, worst first."""
        return {status: n for status in STATUSES[:-1] if (n := getattr(self, status))}

    @property
    def status(self) -> Status:
        counts = self.counts
        return next(iter(counts)) if counts else "not reached"


class CoverageTable(BaseModel):
    """One crossing of a coverage plan. A cell's key is its axis values joined by "|"."""

    name: str
    axes: Items[str] = Field(min_length=1, max_length=3)
    cells: Map[str, Tally] = {}

    @model_validator(mode="after")
    def _keys_fit_axes(self) -> Self:
        for key in self.cells:
            if len(self.coordinates(key)) != len(self.axes):
                raise ValueError(f"cell {key!r} does not have a value for each of {self.axes}")
        return self

    def coordinates(self, key: str) -> list[str]:
        return key.split("|", len(self.axes) - 1)

    def add(self, other: "CoverageTable") -> None:
        if other.axes != self.axes:
            raise ValueError(f"table {self.name!r} has axes {self.axes} and also {other.axes}")
        for key, tally in other.cells.items():
            self.cells[key] = self.cells.get(key, Tally()) + tally


class OperatorResult(BaseModel):
    total: Tally = Tally()
    tables: Items[CoverageTable] = []
    unsupported: Map[Text, Count] = {}
    # Invalid cases that passed by being refused, which shows nothing about any output.
    refused: Count = 0
    # Valid cases that passed with no element in any output, which shows as little.
    empty: Count = 0
    # The cases of which an optimiser made another graph.
    rewritten: Count = 0
    # For each bin of the first table, the cases that were answered with no element to compare.
    uncompared: Map[str, Count] = {}
    # How each planned case ended, as record.py describes.
    record: Map[Annotated[str, StringConstraints(pattern=r"^\w+$")], _Symbols] = {}

    @property
    def matched(self) -> int:
        """The cases that passed on the elements of an output."""
        return self.total.passed - self.refused - self.empty

    def add(self, other: "OperatorResult") -> None:
        """Fold in a partial result. Tables and cells keep the order in which they first came."""
        self.total += other.total
        self.refused += other.refused
        self.empty += other.empty
        self.rewritten += other.rewritten
        self.uncompared = dict(Counter(self.uncompared) + Counter(other.uncompared))
        self.record |= other.record
        tables = {table.name: table for table in self.tables}
        for table in other.tables:
            blank = CoverageTable(name=table.name, axes=table.axes)
            tables.setdefault(table.name, blank).add(table)
        self.tables = list(tables.values())
        for reason, count in other.unsupported.items():
            # A reason may quote a shape, so a long run could bring any number of them.
            is_full = reason not in self.unsupported and len(self.unsupported) >= MAX_REASONS
            key = OTHER_REASONS if is_full else reason[:200]
            self.unsupported[key] = self.unsupported.get(key, 0) + count


class TensorView(BaseModel):
    """A box of a tensor's elements as exact text, in row-major order."""

    name: str
    dtype: str
    shape: Items[Count] = Field(max_length=64)
    origin: Items[Count]
    window: Items[Count]
    cells: Items[str]
    # Positions in `cells`.
    wrong: Items[NonNegativeInt] = []
    constant: bool = False

    @model_validator(mode="after")
    def _cells_fill_window(self) -> Self:
        if not len(self.shape) == len(self.origin) == len(self.window):
            raise ValueError("shape, origin and window differ in rank")
        if math.prod(self.window) != len(self.cells):
            raise ValueError("the cells do not fill the window")
        return self

    @property
    def is_whole(self) -> bool:
        return self.window == self.shape


class Difference(BaseModel):
    index: Items[Count]
    expected: str
    got: str


class View(BaseModel):
    """A picture of a case in text, whose size does not grow with the case."""

    # A case of one node has its attributes here. A graph has a line of ONNX text for each node.
    attributes: Map[str, str] = {}
    nodes: Items[str] = []
    signature: str = ""  # the graph's inputs and outputs, which stand before its nodes
    inputs: Items[TensorView] = []
    # Which output and which set of feeds these are, where the case has several.
    output: str = ""
    expected: TensorView | None = None
    got: TensorView | None = None
    # The first wrong elements, where the windows leave some out or a range of values is right.
    differences: Items[Difference] = []
    # For the first of them, if values are only moved: which input elements belong there, and are.
    origins: Items[str] = []
    # A large output as rows of "#" (a block with a wrong element) and ".", and what a block is.
    picture: Items[str] = []
    picture_caption: str = ""
    # Input elements, those of any predecessors included.
    size: Count = 0


class Finding(BaseModel):
    """One cause of failure, with the smallest case that shows it."""

    id: FindingId
    op: str
    opset: int
    severity: Severity
    kind: Kind
    summary: Text
    # What happened to the answer, as `reference.effects` words it. Empty if none was shown.
    effect: str = ""
    # The sentence of ONNX that was broken.
    rule: str = ""
    features: Map[str, str] = {}
    # Only the features that the failure was shown to depend on, each with the values that fail.
    cause: Map[str, Items[str]] = {}
    # Further regions in which the same fault shows.
    other_causes: Items[Map[str, Items[str]]] = []
    # How often its cause was learnt again, from more failures.
    revision: Count = 0
    depends: str = ""
    # How many fresh cases were drawn inside the cause, and how many of those failed.
    holds: tuple[Count, Count] | None = None
    also_fails_on: Items[str] = []
    passes_on: Items[str] = []
    notes: Items[Text] = []
    # The executor's passes, of which switching off any one mends the witness.
    passes: Items[Text] = []
    variant: str = ""
    source: Text = ""
    stderr: Text = ""
    oracle: str = ""
    # From the known-failure rule that excuses it.
    reason: str = ""
    # Whether it is a case that worked when the known failures were recorded.
    is_regression: bool = False
    count: Count = 1
    view: View = View()

    @property
    def causes(self) -> list[dict[str, list[str]]]:
        return [self.cause, *self.other_causes]

    @property
    def is_on_invalid_case(self) -> bool:
        return "invalid" in self.features

    @property
    def compared_elements(self) -> bool:
        """Whether its case gave an output and had elements to hold that against."""
        return bool(self.view.got and self.view.expected and self.view.expected.cells)

    @property
    def urgency(self) -> tuple[int, bool, int, str]:
        """Orders a report: worst first, then valid cases, then what explains the most."""
        return SEVERITIES.index(self.severity), self.is_on_invalid_case, -self.count, self.id

    @property
    def precedence(self) -> tuple[int, int, str]:
        """Orders the findings of one id, best witness first, whatever order they arrived in."""
        return SEVERITIES.index(self.severity), self.view.size, self.view.model_dump_json()


_OF_A_CAUSE = (
    "cause",
    "other_causes",
    "revision",
    "depends",
    "holds",
    "also_fails_on",
    "passes_on",
    "effect",
)


def _joined_causes(best: Finding, other: Finding) -> dict[str, Any]:
    """The fields that make one of two findings of an id cover what both do."""
    if best.revision != other.revision:
        later = max(best, other, key=lambda each: each.revision)
        return {name: getattr(later, name) for name in _OF_A_CAUSE}
    more = [cause for cause in other.causes if cause not in best.causes]
    if not more:
        return {}
    is_wider = all(cause in other.causes for cause in best.causes)
    sentences = [other.depends] if is_wider else dict.fromkeys([best.depends, other.depends])
    return {"other_causes": best.other_causes + more, "depends": "; or ".join(sentences)}


class Run(BaseModel):
    """What was tested and how, enough to do it again."""

    executor: Text
    options: Map[str, Text] = {}
    # The Python that ran the executor, if it was not opconform's own.
    python: Text = ""
    name: Text = ""
    version: Text = ""
    device: Text = ""
    # Source that defines `run(model, feeds)` without opconform, and may define `prepare(model)`,
    # which returns `run(feeds)`. Only repro.py needs it.
    standalone: str = Field(default="", exclude=True)
    rewrites: bool = False  # whether it is an optimiser
    model: Text = ""  # the user's own, if the run was of that and not of the suite's cases
    seed: int = 0
    effort: str = "default"
    max_opset: Count = 0
    pedantic: bool = False
    case_timeout: float = Field(default=60, gt=0, allow_inf_nan=False)
    command: Text = ""
    # A digest of the filters, which the shards of one run share.
    selection: str = ""
    # I and N of --shard I/N, counted from 1.
    shard: tuple[PositiveInt, PositiveInt] | None = None
    filtered: bool = False
    # Whether pytest's own options, such as -k, left out tests.
    picks_tests: bool = False
    # The operators, dtypes and opsets that the executor declares it lacks, which were not drawn.
    lacking: Items[Text] = []
    # Those of them that the known failures record as computed.
    withdrawn: Items[Text] = []
    complete: bool = True
    # Why the run could not start or go on.
    stopped: Text = ""
    started: str = ""
    seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
    versions: Map[str, str] = {}
    notes: Items[Text] = []
    unused_rules: Items[str] = []
    # The ids of the known faults whose witnesses passed.
    fixed: Items[FindingId] = []
    # And of those whose witnesses were declined, or failed in another way.
    lapsed: Items[FindingId] = []

    @property
    def title(self) -> str:
        return f"{self.name or self.executor} {self.version}".strip()

    @property
    def is_finished(self) -> bool:
        return self.complete and not self.stopped

    def has_executor_of(self, other: "Run") -> bool:
        """Whether both started their executor in the same way. Its version may differ."""
        fields = ("executor", "options", "python")
        return all(getattr(self, name) == getattr(other, name) for name in fields)

    def is_failed_by(self, severity: str) -> bool:
        return severity in ("failed", "internal") or (severity == "advisory" and self.pedantic)


def better(first: Fate, second: Fate) -> Fate:
    return first if FATES.index(first) <= FATES.index(second) else second


class ModelShare(BaseModel):
    """How much of the user's model a run compared."""

    # The inputs that the model ran on, in words, and those that only its neighbours did.
    inputs: Items[Text] = []
    other_inputs: Items[Text] = []
    # For each operator in the model, what came of each of its nodes.
    fates: Map[Text, Items[Fate]] = {}
    # Those of its operators that the suite is for.
    indexing: Items[Text] = []
    # For each finding, the parts of the model that showed it.
    places: Map[FindingId, Items[Text]] = {}
    # The findings that showed on the model's own values, and not only on neighbours.
    own_findings: Items[FindingId] = []

    @computed_field
    @property
    def nodes(self) -> int:
        return sum(map(len, self.fates.values()))

    @computed_field
    @property
    def compared(self) -> int:
        return sum(fates.count("compared") for fates in self.fates.values())

    @property
    def indexing_fates(self) -> list[Fate]:
        return [fate for op in self.indexing for fate in self.fates.get(op, ())]

    def add(self, other: "ModelShare") -> None:
        """Fold in what another test, worker or shard made of the same model."""
        for op, fates in other.fates.items():
            pairs = zip(self.fates.get(op, fates), fates, strict=True)
            self.fates[op] = [better(*pair) for pair in pairs]
        self.own_findings = sorted({*self.own_findings, *other.own_findings})
        for name, places in other.places.items():
            self.places[name] = list(dict.fromkeys(self.places.get(name, []) + places))


class Report(BaseModel):
    format: Literal["opconform-report"] = "opconform-report"
    version: Literal[1, 2] = FORMAT_VERSION
    run: Run
    operators: Map[str, OperatorResult] = {}
    findings: Items[Finding] = []
    model: ModelShare | None = None
    # Bundles of earlier runs that are still in the folder, though this run did not find them.
    kept: Items[FindingId] = []

    def absorb(
        self, operators: Mapping[str, OperatorResult], findings: Iterable[Finding]
    ) -> set[str]:
        """Fold in partial results. Return the ids whose case, and so bundle, is the new one."""
        for name, result in operators.items():
            self.operators.setdefault(name, OperatorResult()).add(result)
        by_id = {finding.id: finding for finding in self.findings}
        taken = set()
        for new in findings:
            old = by_id.get(new.id)
            best = old if old and old.precedence <= new.precedence else new
            if best is new:
                taken.add(new.id)
            update: dict[str, Any] = {"count": new.count + (old.count if old else 0)}
            if old:
                update |= _joined_causes(best, new if best is old else old)
            by_id[new.id] = best.model_copy(update=update)
        self.findings = sorted(by_id.values(), key=lambda finding: finding.urgency)
        return taken

    def absorb_share(self, share: ModelShare | None) -> None:
        if self.model and share:
            self.model.add(share)
        elif share:
            self.model = share

    @property
    def total(self) -> Tally:
        return sum((result.total for result in self.operators.values()), Tally())

    def compared_in(self, op: str) -> int:
        """The cases of an operator in which elements of an output were compared."""
        wrong = sum(f.count for f in self.findings if f.op == op and f.compared_elements)
        return self.operators[op].matched + wrong

    @property
    def compared(self) -> int:
        return sum(map(self.compared_in, self.operators))

    @property
    def verdict(self) -> Conclusion:
        seen = {finding.severity for finding in self.findings} | set(self.total.counts)
        if "failed" in seen or self.run.withdrawn or (self.run.pedantic and "advisory" in seen):
            return "fails"
        if "internal" in seen:
            return "internal error"
        if not self.run.is_finished:
            return "incomplete"
        if self.model and not self.model.compared:
            return "nothing compared"
        return "conforms" if self.compared > 0 else "nothing compared"

    @property
    def exit_status(self) -> int:
        return 0 if self.verdict == "conforms" else 1


class BundleRecord(BaseModel):
    """bundle.json: how to run a failure again, and which files in its folder are opconform's."""

    format: Literal["opconform-bundle"] = "opconform-bundle"
    version: Literal[1, 2] = FORMAT_VERSION
    run: Run
    finding: Finding
    repeats: int = Field(default=1, ge=1, le=100_000)
    predecessors: int = Field(default=0, ge=0, le=10_000)
    files: Items[Annotated[str, StringConstraints(pattern=r"^(\w+/)*\w+\.\w+$")]] = []
